"""Time and memory of reading a user's CSV file, beside pandas on the same clean file.

python -m tests.benchmarks.reading [ROWS] [COLUMNS]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from taxosim.files import numbers, read_table


def main(rows=1_000_000, columns=50):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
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
        size = path.stat().st_size
    print(f"{len(table):,} rows by {len(found)} columns, {size / 1e6:.0f} MB")
    print(f"{ours:.1f} s, {ours / plain:.1f} times pandas.read_csv; peak {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
