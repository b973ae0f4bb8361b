"""Shards, and merging them."""

import shutil

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.shards import Shard
from taxosim.simulation.store.writer import Writer
from tests.cli.commands import invoke
from tests.simulation.support import counts, cube_files, files, toy

SPEC = toy(fault="raise", below=0.05) | {"samples": 8300}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 12), st.integers(1, 12), st.integers(12, 400))
def test_shards_divide_a_study_evenly(count, cells, size):
    shards = [Shard(number, count, cells) for number in range(1, count + 1)]
    parts = [shard.samples(np.arange(shard.share(size))) for shard in shards]
    assert sorted(np.concatenate(parts)) == list(range(size))
    assert np.ptp([len(part) for part in parts]) <= 1
    for part in parts:
        assert np.ptp(np.bincount(part % cells, minlength=cells)) <= 1


@pytest.fixture(scope="module")
def whole(client, tmp_path_factory):
    return taxosim.run(SPEC, out=tmp_path_factory.mktemp("whole"), client=client)


@pytest.fixture(scope="module")
def shards(client, tmp_path_factory):
    return [
        taxosim.run(SPEC, shard=shard, out=tmp_path_factory.mktemp("shard"), client=client).path
        for shard in ("1/2", "2/2")
    ]


def test_a_shard_is_an_ordinary_run_of_its_own_samples(shards, whole):
    shard = taxosim.open(shards[1])
    cube = shard.cube.load()
    assert cube.sample[:4].values.tolist() == [1, 2, 5, 6]
    xr.testing.assert_identical(cube, whole.cube.load().sel(sample=cube.sample))
    xr.testing.assert_identical(cube, xr.open_zarr(shard.path / "cube.zarr").load())
    assert (shard.status()["target"], shard.status()["pending"]) == (4150, 0)
    failed = int(cube.sample[cube.status == 2][-1])
    assert shard.failure(failed) == whole.failure(failed)
    assert invoke("replay", shard.path, 5).code == 0
    assert "has no sample 4" in invoke("replay", shard.path, 4).err


def test_shards_merge_into_the_undivided_run(shards, whole, tmp_path):
    before = [files(shard) for shard in shards]
    half = invoke("merge", shards[0], "--out", tmp_path)
    assert (half.code, counts(tmp_path)[2]) == (0, 4150)
    merged = taxosim.merge([shards[1], whole], tmp_path)
    assert cube_files(tmp_path) == cube_files(whole.path)
    assert merged.status()["analyses"] == whole.status()["analyses"]
    assert [files(shard) for shard in shards] == before
    assert sum(leg["samples"] for leg in merged.provenance["legs"]) == 2 * 8300


def test_resuming_computes_what_no_shard_had(shards, whole, client, tmp_path):
    taxosim.merge(shards[:1], tmp_path)
    assert taxosim.resume(tmp_path, client=client).provenance["legs"][-1]["samples"] == 4150
    assert cube_files(tmp_path) == cube_files(whole.path)


def test_a_shard_takes_new_analyses_but_no_new_cells(shards, client, tmp_path):
    copy = shutil.copytree(shards[0], tmp_path / "copy")
    with pytest.raises(InputError, match="merge the shards first"):
        taxosim.run(SPEC | {"design": {"group": ["a", "b", "c"]}}, shard="1/2", out=copy)
    more = SPEC | {"analysis": [*SPEC["analysis"], {**toy()["analysis"][0], "prefix": "b_"}]}
    cube = taxosim.run(more, shard="1/2", out=copy, client=client).cube.load()
    assert cube["mean"].equals(taxosim.open(shards[0]).cube["mean"])
    assert (cube["mean"] == cube.b_mean)[cube.status == 1].all()


def test_a_merge_keeps_each_amendment_once_even_where_two_read_alike(client, tmp_path):
    for number in (1, 2):
        for redo in (None, "describe", "describe"):
            taxosim.run(
                toy(), shard=f"{number}/2", redo=redo, out=tmp_path / str(number), client=client
            )
    copy = shutil.copytree(tmp_path / "1", tmp_path / "copy")
    merged = taxosim.merge([tmp_path / "1", tmp_path / "2", copy], tmp_path / "all")
    changes = [entry["changes"] for entry in merged.provenance["amendments"]]
    assert changes == [["redo the analysis describe"]] * 4 + [["merge 3 runs"]]


def partial_run(path, spec, change=0.0):
    study = taxosim.load_study(spec)
    (manifest := study.manifest()).save(Folder(path))
    writer, batch = Writer(Folder(path), manifest, 10), study.compute(range(10))
    batch.values["mean"][7:] += change
    writer.add(batch)
    return path


@pytest.mark.parametrize(
    ("spec", "change", "message"),
    [
        (SPEC | {"seed": 8}, 0, "seed: 7 in the first, 8 in this one"),
        (SPEC | {"design": {"group": ["a", "c"]}}, 0, "design.group"),
        (toy(fault="raise", below=0.06), 0, "analysis.describe.below"),
        (SPEC, 1e-9, "another mean for sample [789] "),
    ],
)
def test_another_study_or_other_results_are_refused(shards, tmp_path, spec, change, message):
    with pytest.raises(InputError, match=message):
        taxosim.merge([*shards, partial_run(tmp_path / "other", spec, change)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_merge_writes_over_nothing(shards, tmp_path):
    with pytest.raises(InputError, match="is among the runs to merge"):
        taxosim.merge(shards, shards[0])
    (tmp_path / "thesis.docx").touch()
    with pytest.raises(InputError, match="neither a run nor an empty folder"):
        taxosim.merge(shards, tmp_path)


@pytest.mark.parametrize("shard", ["0/4", "5/4", "3", "1/9000"])
def test_a_bad_shard_is_refused(shard, tmp_path):
    with pytest.raises(InputError, match=r"takes I/N|too few"):
        taxosim.run(SPEC, shard=shard, out=tmp_path / "run")
