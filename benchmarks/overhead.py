"""The engine against a plain loop, and two workers against one. Needs two idle cores.

    python -m benchmarks.overhead [STUDY ...] [--seconds 40]

Each run is timed whole, from the call to its return, with its cluster's start and all its writes.
"""

import argparse
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

import taxosim

BATCH = 1000


def plain_loop(study, samples):
    """Seconds to compute the samples in this process, storing nothing."""
    start = time.perf_counter()
    with threadpool_limits(1):
        for first in range(0, samples, BATCH):
            study.compute(np.arange(first, min(first + BATCH, samples)))
    return time.perf_counter() - start


def engine(name, samples, workers):
    """Seconds in all; from the first task's start to the last result; and inside samples."""
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        run = taxosim.run(name, samples=samples, out=out, workers=workers, progress=False)
        spent = run.provenance["wall_seconds"], run.provenance["processor_seconds"]
        return np.array([time.perf_counter() - start, *spent])


def measure(name, seconds):
    study = taxosim.load_study(name)
    study.pipeline.prepare()
    samples = 2
    while (taken := plain_loop(study, samples)) < 1:
        samples *= 2
    samples = round(samples * seconds / taken)
    loop, one, two = plain_loop(study, samples), engine(name, samples, 1), engine(name, samples, 2)
    print(f"{name}: {samples:,} samples, plain loop {loop:.1f} s")
    for column, label in enumerate(["whole run", "without start-up"]):
        print(
            f"  {label:16}  one worker {one[column]:.1f} s, {one[column] / loop - 1:+.1%} "
            f"(target: at most +10%); two {two[column]:.1f} s, "
            f"{one[column] / two[column]:.2f} times as fast (target: at least 1.8)"
        )
    # Unlike the above, this does not suffer when the machine's speed drifts between runs.
    busy = [each[2] / each[1] for each in (one, two)]
    print(f"  cores busy with samples: {busy[0]:.2f} with one worker, {busy[1]:.2f} with two")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", default=["study3"])
    parser.add_argument("--seconds", type=float, default=40, help="of the plain loop")
    options = parser.parse_args()
    for name in options.studies:
        measure(name, options.seconds)


if __name__ == "__main__":
    main()
