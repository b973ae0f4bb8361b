"""Processor time of reading a user's file: a large CSV beside pandas, and each format at two sizes.

python -m benchmarks.reading [ROWS] [COLUMNS]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import rdata

from benchmarks.timing import seconds
from taxosim.files import numbers, read_table
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.screening.table import Table

SCALE = ["Never", "Rarely", "Sometimes", "Often", "Always"]


def large(folder, rows, columns):
    path = folder / "data.csv"
    values = np.random.default_rng(0).normal(size=(1000, columns)).round(4)
    block = pd.DataFrame(values).to_csv(index=False, header=False)
    with path.open("w") as file:
        file.write(",".join(f"x{column}" for column in range(columns)) + "\n")
        file.writelines([block] * (rows // 1000))

    start = time.process_time()
    table = read_table(path)
    found = [numbers(table, column) for column in table]
    ours = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    start = time.process_time()
    pd.read_csv(path)
    plain = time.process_time() - start
    print(f"{len(table):,} rows by {len(found)} columns, {path.stat().st_size / 1e6:.0f} MB")
    print(f"{ours:.1f} s, {ours / plain:.1f} times pandas.read_csv; peak {peak / 1e9:.2f} GB")


def survey(rows):
    """An ID, and 20 ratings from 1 to 5."""
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 20))
    frame = pd.DataFrame(1.0 + np.digitize(levels, [-1.5, -0.5, 0.5, 1.5])).add_prefix("x")
    return frame.assign(id=pd.Series([f"R_{row}" for row in range(rows)], dtype=object))


def qualtrics(frame, path):
    words = frame.replace(dict(enumerate(SCALE, 1)))
    further = pd.DataFrame([["How often?"] * 21, ['{"ImportId":"Q"}'] * 21], columns=frame.columns)
    pd.concat([further, words]).to_csv(path, index=False)


FORMATS = {
    "qualtrics.csv": (qualtrics, {"scale": SCALE}),
    "bare.csv": (lambda frame, path: frame.to_csv(path, header=False), {"no_header": True}),
    "data.parquet": (pd.DataFrame.to_parquet, {}),
    "data.xpt": (pyreadstat.write_xport, {}),
    "data.rds": (lambda frame, path: rdata.write_rds(path, frame), {}),
    "data.RData": (lambda frame, path: rdata.write_rda(path, {"survey": frame}), {}),
}


def read_and_screen(path, rows):
    write, options = FORMATS[path.name]
    write(survey(rows), path)
    return seconds(lambda: Table(AnalyzeOptions(path, **options)).cases(), budget=0.3)


def main(rows=1_000_000, columns=50):
    with tempfile.TemporaryDirectory() as folder:
        large(Path(folder), rows, columns)
        print("Reading and screening 20 items, of 3,000 and of 30,000 cases:")
        for name in FORMATS:
            usual, tenfold = (read_and_screen(Path(folder, name), n) for n in (3000, 30_000))
            print(f"{name:15} {usual:.2f} s {tenfold:.2f} s  {tenfold / usual:.1f} times")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
