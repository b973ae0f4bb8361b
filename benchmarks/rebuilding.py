"""What merging and amending cost, on synthetic cubes of Study 3's size and layout.

python -m benchmarks.rebuilding [--samples N] [--shards N] [--only merge|amend]
"""

import argparse
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import taxosim
from benchmarks.startup import synthetic_run
from benchmarks.usage import measure
from taxosim.simulation.spec.reading import bundled_specs
from taxosim.simulation.store import metadata
from taxosim.simulation.store.shards import Shard
from tests.simulation.support import TAXOSIM, counts

CHEAP = """
import taxosim


@taxosim.block(outputs=["first_mean"])
def first_mean(data):
    return {"first_mean": data["indicators"][:, 0].mean()}
"""
TIMED_SAMPLES = 2000


def merge(study, folder, count):
    shards = [folder / str(number) for number in range(1, count + 1)]
    describe, by_size = metadata._describe, {}

    def described_once(manifest):
        """Shards of one size have the same metadata, which take Zarr a minute to make for all."""
        if manifest.target not in by_size:
            by_size[manifest.target] = describe(manifest)
        return by_size[manifest.target]

    with mock.patch.object(metadata, "_describe", described_once):
        for number, path in enumerate(shards, 1):
            synthetic_run(study, path, shard=Shard(number, count, len(study.design.cells)))
    wall, used, megabytes, _ = measure(TAXOSIM, "merge", *shards, "--out", folder / "merged")
    assert counts(folder / "merged") == (study.samples, 0, 0)
    print(
        f"Merging {count:,} shards, {study.samples:,} samples in all: {wall:.1f} s, "
        f"{used:.1f} s of processor, {megabytes:,.0f} MB"
    )


def amend(study, folder):
    synthetic_run(study, out := folder / "run")
    (folder / "cheap.py").write_text(CHEAP)
    added = '\n[[analysis]]\nuse = "cheap.py:first_mean"\n'
    (spec := folder / "study3.toml").write_text(
        bundled_specs()["study3"].read_text("utf-8") + added
    )
    # The stored results are noise, which the check of a continued run would refuse.
    options = f"--samples={study.samples}", "--workers=1", "--allow-differences"
    used = measure(TAXOSIM, "run", spec, "--out", out, *options).processor
    assert counts(out) == (study.samples, 0, 0)
    study.compute([0])
    no_analysis = np.zeros((TIMED_SAMPLES, len(study.pipeline.steps)), dtype=bool)
    data = (
        study.compute(range(TIMED_SAMPLES), no_analysis).processor_seconds
        * study.samples
        / TIMED_SAMPLES
    )
    print(
        f"Adding a cheap analysis to {study.samples:,} samples on one worker: {used:.1f} s of "
        f"processor, which is {used / data:.2f} times the {data:.1f} s of generating the data alone"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=100_000, help="half as many are amended")
    parser.add_argument("--shards", type=int, default=1000)
    parser.add_argument("--only", choices=["merge", "amend"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "amend":
            merge(
                taxosim.load_study("study3", samples=options.samples), Path(folder), options.shards
            )
        if options.only != "merge":
            amend(taxosim.load_study("study3", samples=options.samples // 2), Path(folder))


if __name__ == "__main__":
    main()
