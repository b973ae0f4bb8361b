"""How soon ``--help`` and ``status`` answer; the latter on a cube of Study 3's size and layout.

python -m benchmarks.startup [--samples N]
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

import taxosim
from benchmarks.usage import measure
from taxosim.simulation.batch import DONE, Batch
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.writer import Writer
from tests.simulation.support import TAXOSIM

REPEATS = 5


@mock.patch("os.fsync", id)  # No syncing: a thousand shards would wait minutes for the disk.
def synthetic_run(study, path, **changes):
    """A finished run whose results are noise, which compresses no better than real ones."""
    folder, manifest = Folder(path), replace(study.manifest(), **changes)
    manifest.save(folder)
    writer, rng = Writer(folder, manifest, study.samples), np.random.default_rng(0)
    writer.mend()
    for samples in writer.pending():
        noise = {v.name: rng.random((len(samples), *v.shape)) for v in study.variables}
        batch = Batch.blank(samples, manifest.steps, [])
        batch.values, batch.status[:] = noise | study.pipeline.conditions(samples), DONE
        writer.add(batch)


def seconds(*words):
    return statistics.median(measure(*words).wall for _ in range(REPEATS))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--study", default="study3")
    parser.add_argument("--samples", type=int, help="default: the study's own size")
    options = parser.parse_args()
    study = taxosim.load_study(options.study, samples=options.samples)
    print(f"Medians of {REPEATS}; the target is under a second.")
    print(f"python alone    {seconds(sys.executable, '-c', ''):.2f} s")
    print(f"taxosim --help  {seconds(TAXOSIM, '--help'):.2f} s")
    with tempfile.TemporaryDirectory() as out:
        synthetic_run(study, Path(out))
        assert taxosim.open(out).status()["done"] == study.samples
        sizes = [path.stat().st_size for path in Path(out).rglob("*") if path.is_file()]
        print(
            f"taxosim status  {seconds(TAXOSIM, 'status', out):.2f} s, checking {study.samples:,} "
            f"samples in {len(sizes):,} files of {sum(sizes) / 1e6:,.0f} MB"
        )


if __name__ == "__main__":
    main()
