"""Whole commands on all cores against one, in wall time. Needs idle cores.

python -m benchmarks.cores
"""

import statistics
import tempfile
from pathlib import Path

import taxosim
from benchmarks.usage import measure
from taxosim.clusters import usable_cores
from tests.simulation.support import TAXOSIM


def main():
    with tempfile.TemporaryDirectory() as folder:

        def analyze(n, k, *options):
            data = taxosim.generate("categorical", n=n, k=k, base_rate=0.3).drop(columns="group")
            data.to_csv(file := Path(folder, f"{n}-{k}.csv"), index=False)
            return "analyze", file, f"--columns=x1:x{k}", *options

        measure(TAXOSIM, *analyze(200, 12))  # It may have to compile.
        rows = {
            "power": ("power",),
            "A bootstrap of 100, N = 650, k = 5": analyze(650, 5, "--bootstrap=100"),
            "30 indicators, N = 650": analyze(650, 30),
            "30 indicators, N = 2,000": analyze(2000, 30),
            "--sensitivity, N = 2,000, k = 10": analyze(2000, 10, "--sensitivity"),
        }
        cores = usable_cores()
        for label, words in rows.items():
            turns = [
                [measure(TAXOSIM, *words, f"--workers={count}").wall for count in (1, cores)]
                for _ in range(2)
            ]
            one, every = map(statistics.mean, zip(*turns, strict=True))
            print(f"{label:36}{one:6.1f} s; {cores} cores {every:6.1f} s: {one / every:.2f} times")


if __name__ == "__main__":
    main()
