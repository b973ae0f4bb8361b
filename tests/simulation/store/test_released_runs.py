"""Runs that taxosim 0.2.0 stored, whole and unfinished. They are frozen: never make them again."""

import shutil
import sys
from pathlib import Path

import pytest
import xarray as xr

import taxosim
from tests.cli.commands import invoke

HERE = Path(__file__).parent
BYTECODE = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="frozen by Python 3.11")
KINDS = ["files", pytest.param("python", marks=BYTECODE), "shard"]


def copy(name, folder):
    return shutil.copytree(HERE / f"format2_{name}", folder / name)


def assert_as_released(run, kind):
    released = taxosim.open(HERE / f"format2_{kind}")
    xr.testing.assert_allclose(run.cube.load(), released.cube.load(), rtol=1e-12)
    for key in ("done", "failed", "pending", "warnings", "damaged"):
        assert run.status()[key] == released.status()[key]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("files", [27, 3, 0]),
        ("files_unfinished", [11, 1, 18]),
        ("python", [30, 0, 0]),
        ("python_unfinished", [12, 0, 18]),
        ("shard", [10, 0, 0]),
        ("shard_unfinished", [4, 0, 6]),
    ],
)
def test_each_opens_whole(name, counts):
    run = taxosim.open(HERE / f"format2_{name}")
    assert [run.status()[key] for key in ("done", "failed", "pending")] == counts
    assert run.status()["damaged"] == []
    xr.testing.assert_identical(run.cube.load(), xr.open_zarr(run.path / "cube.zarr").load())


@pytest.mark.parametrize("kind", KINDS)
def test_an_unfinished_one_ends_with_the_releases_numbers(kind, client, tmp_path):
    path = copy(f"{kind}_unfinished", tmp_path)
    assert invoke("replay", path, taxosim.open(path).cube.sample.values[0]).code == 0
    assert_as_released(taxosim.resume(path, client=client, progress=False), kind)


def test_its_shard_merges_with_todays(client, tmp_path, monkeypatch):
    old = copy("shard", tmp_path)
    for file in [*old.glob("sources/*.py"), *old.glob("files/*/*")]:
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    spec = taxosim.open(old).spec
    new = [taxosim.run(spec, shard=shard, client=client) for shard in ("1/3", "3/3")]
    assert_as_released(taxosim.merge([old, *new], "merged"), "files")
