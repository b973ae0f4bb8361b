"""Time and peak memory of ``table`` on a synthetic cube of Study 3's size, and ten times that.

python -m benchmarks.tables [--samples N] [--times 1 10]

Ten times the size takes 1.6 GB in the temporary folder.
"""

import argparse
import tempfile
from pathlib import Path

import taxosim
from benchmarks.startup import synthetic_run
from benchmarks.usage import measure
from tests.simulation.support import TAXOSIM

REQUESTS = {
    "accuracy": ["accuracy"],
    "all five tables": [],
    "summary of every point of the profiles": ["--set=use=summary", "--set=of=profile"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100_000)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    options = parser.parse_args()
    first = {}
    for times in options.times:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run")
            synthetic_run(taxosim.load_study("study3", samples=options.samples * times), path)
            print(f"{options.samples * times:,} samples")
            for name, words in REQUESTS.items():
                seconds, _, megabytes, _ = measure(TAXOSIM, "table", path, *words)
                growth = seconds / first.setdefault(name, seconds)
                print(
                    f"  {name:40}{seconds:6.1f} s ({growth:4.1f} ×){megabytes:7,.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()
