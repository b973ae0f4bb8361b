"""A copy made during a run, or half a sync, leaves samples pending and never wrong."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import taxosim
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.seals import digests
from taxosim.simulation.store.writer import Writer
from tests.simulation.support import assert_counted_equal, counts, cube_files, mix, toy


@pytest.fixture(scope="module")
def ages(client, tmp_path_factory):
    old, new = (tmp_path_factory.mktemp("ages") / name for name in ("old", "new"))
    taxosim.run(toy(fault="raise", below=0.05), samples=1000, out=old, client=client)
    taxosim.resume(shutil.copytree(old, new), samples=5000, client=client)
    return old, new


@pytest.mark.parametrize("late", ["mean", "n", "sign", "status", "analysis_status", "seals"])
def test_what_has_not_arrived_is_pending_and_the_rest_is_kept(ages, client, tmp_path, late):
    copy = shutil.copytree(ages[0], tmp_path / "copy")
    shutil.copytree(ages[1], copy, dirs_exist_ok=True, ignore=shutil.ignore_patterns(late))
    done, _, pending = counts(copy)
    assert done == counts(ages[0])[0]
    # A failure has no values, so it needs no file of results to arrive.
    assert pending == 4000 or late in ("mean", "sign")
    if late == "mean":
        assert taxosim.open(copy).cube["mean"][1000:].isnull().all()
        assert taxosim.resume(copy, client=client).provenance["legs"][-1]["samples"] == pending
        assert cube_files(copy) == cube_files(ages[1])


def test_no_mixture_of_ages_is_wrong_and_a_driver_makes_it_right_for_xarray_too(ages, tmp_path):
    right = taxosim.open(ages[1]).cube.load()
    for seed in range(6):
        mix(ages[1], copy := shutil.copytree(ages[0], tmp_path / str(seed)), random.Random(seed))
        run = taxosim.open(copy)
        assert_counted_equal(cube := run.cube.load(), right)
        Writer(Folder(copy), run.manifest, run.manifest.size).mend()
        xr.testing.assert_identical(xr.open_zarr(copy / "cube.zarr").load(), cube)


def test_a_digest_notices_signs_swaps_and_last_digits():
    rows = [[1, 2], [2, 1], [-1, -2], [1, np.nextafter(2, 3)], [0, 0], [-0.0, -0.0], [np.nan] * 2]
    assert len(set(digests([np.array(rows)], len(rows)))) == len(rows)


def test_a_run_of_the_largest_size_begins_with_few_files(tmp_path):
    manifest = taxosim.load_study(toy()).manifest()
    manifest = replace(manifest, spec={**manifest.spec, "samples": 100_000_000})
    manifest.save(Folder(tmp_path))
    writer = Writer(Folder(tmp_path), manifest, manifest.size)
    writer.mend()
    assert next(writer.pending())[0] == 0
    assert len(cube_files(tmp_path)) < 120
    assert sum(map(len, cube_files(tmp_path).values())) < 5e6
    plain = xr.open_zarr(tmp_path / "cube.zarr", chunks=None, create_default_indexes=False)
    assert plain["sample"].variable[-2:].values.tolist() == [99_999_998, 99_999_999]
