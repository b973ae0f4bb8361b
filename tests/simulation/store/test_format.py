"""The formats on disk. The ``format*`` folders are frozen runs: never make them again."""

import json
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.store.chunks import chunk_length, encode
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.study import restore_study
from tests.cli.commands import invoke
from tests.simulation.support import counts, files

STORED = Path(__file__).with_name("format1")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_a_run_of_format_1_opens_whole():
    before = files(STORED)
    run = taxosim.open(STORED)
    status, cube = run.status(), run.cube.load()
    assert [status[key] for key in ("target", "done", "failed", "pending")] == [12, 6, 2, 4]
    assert (status["damaged"], status["running"]) == ([], False)
    assert [(entry["cause"], entry["count"]) for entry in status["warnings"]] == [
        ("UserWarning: nearly singular", 1)
    ]
    assert cube.status.values.tolist() == [1, 1, 1, 1, 2, 2, 1, 1, 0, 0, 0, 0]
    assert cube.colour.values.tolist() == ["red", "grün"] * 4 + [""] * 4
    assert cube.step.values.tolist() == [1, 2, 3, 4, 2, 3, 4, 1, 0, 0, 0, 0]
    assert cube.power.values.tolist() == [0.5, 2.0]
    np.testing.assert_array_equal(cube.raised[:8, 1], [1, 4, 9, 16, np.nan, np.nan, 16, 1])
    assert "ArithmeticError: no convergence" in run.failure(4).traceback
    assert run.table()["mean"].tolist() == [2.5]
    assert (run.spec["name"], run.provenance["versions"]["taxosim"]) == ("stored", "0.1.0")
    assert files(STORED) == before


def test_xarray_alone_reads_the_same_cube_without_a_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        plain = xr.open_zarr(STORED / "cube.zarr").load()
    xr.testing.assert_identical(plain, taxosim.open(STORED).cube.load())
    assert (plain.attrs["format_version"], plain.attrs["seed"]) == (1, 1)
    assert (plain.status.dtype, plain.step.dtype) == (np.int8, np.int64)
    assert all(variable.attrs["long_name"] for variable in plain.variables.values())


@pytest.mark.parametrize("name", ["run.json", "cube.zarr/zarr.json"])
def test_a_newer_format_is_refused(copy, name):
    edit(copy / name, lambda found: found.get("attributes", found).update(format_version=4))
    before = files(copy)
    for use in (taxosim.open, taxosim.resume):
        with pytest.raises(InputError, match=r"format version 4.*Upgrade taxosim"):
            use(copy)
    assert files(copy) == before


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest: manifest.pop("spec"),
        lambda manifest: manifest.update(chunk_length=0),
        lambda manifest: manifest["spec"].update(samples=10**15),
        lambda manifest: manifest["variables"][0].update(name="../elsewhere"),
        lambda manifest: manifest["variables"][0].update(dtype="float63"),
    ],
)
def test_a_broken_manifest_gets_one_message(copy, change):
    edit(copy / "run.json", change)
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        taxosim.open(copy)


def test_study_3_fits_in_fewer_than_2000_files():
    study = taxosim.load_study("study3")
    chunks = -(-study.samples // chunk_length(study.variables))
    # Beside the variables: two arrays of status, a seal and a file of incidents.
    assert (chunks + 2) * (len(study.variables) + 4) < 2000


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="it holds bytecode of Python 3.11")
def test_a_notebooks_run_of_format_1_goes_on_with_the_first_releases_numbers(client, tmp_path):
    """Its pickled functions name modules of ours that have moved since."""
    copy = shutil.copytree(STORED.with_name("format1_notebook"), tmp_path / "run")
    run = taxosim.resume(copy, samples=8, client=client, progress=False)
    released = [-0.0159338, 0.0548163, -1.0263549, -0.6576255, -2.2995161, -0.6978754, 0.7968528]
    np.testing.assert_allclose(run.cube["z"][:7, 0], released, atol=1e-7)


@pytest.fixture
def unfinished(tmp_path):
    """It has parameters, an exclusion, failures, warnings, and numpy's global generator."""
    return shutil.copytree(STORED.with_name("format1_unfinished"), tmp_path / "run")


def test_an_unfinished_run_of_format_1_ends_with_the_first_releases_numbers(client, unfinished):
    before = taxosim.open(unfinished)
    old, warned = before.cube.load(), before.status()["warnings"]
    assert invoke("replay", unfinished, 1).code == invoke("replay", unfinished, 0).code == 0
    run = taxosim.resume(unfinished, client=client)
    cube = run.cube.load()
    xr.testing.assert_equal(cube[list(old)].isel(sample=slice(15)), old.isel(sample=slice(15)))
    assert cube.status[15:].values.tolist() == [1, 1, 1, 2, 1, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2]
    released = [1.803200414047907, 1.5953310864343728, 0.29748204444372767]
    np.testing.assert_allclose(cube["mean"][15:18], released, rtol=1e-12)
    assert run.status()["warnings"][0]["samples"] == warned[0]["samples"]
    assert "no convergence" in run.failure(0, "describe").cause

    # Format 1 lost these to the other analysis's exception.
    assert taxosim.resume(unfinished, retry_failed=True, client=client).cube["mean"].notnull().all()


def test_a_run_of_format_1_takes_no_new_level_and_no_edited_code(unfinished, monkeypatch):
    monkeypatch.chdir(unfinished.parent)
    code = Path(shutil.copy(unfinished / "sources/drawn.py", "drawn.py"))
    before, spec = files(unfinished), taxosim.open(unfinished).spec
    with pytest.raises(InputError, match="begun in format 1 cannot change"):
        taxosim.run(spec, out=unfinished, overrides={"design.n": [4, 8, 16]})
    code.write_text(code.read_text().replace("mu + ", "mu - "))
    with pytest.raises(InputError, match="redo='data'"):
        taxosim.resume(unfinished)
    assert files(unfinished) == before


def test_a_run_of_format_2_opens_whole_and_has_todays_numbers(tmp_path):
    copy = shutil.copytree(STORED.with_name("format2"), tmp_path / "run")
    run = taxosim.open(copy)
    status, cube = run.status(), run.cube.load()
    xr.testing.assert_identical(cube, xr.open_zarr(copy / "cube.zarr").load())
    assert (status["pending"], status["damaged"]) == (15, [])
    assert status["analyses"]["describe"]["done"] == 15 > status["analyses"]["fragile"]["done"]
    assert status["failures"][0]["cause"] == "ArithmeticError: no convergence"
    study = restore_study(Folder(copy), run.manifest)
    np.testing.assert_allclose(cube["mean"][:15], study.compute(range(15)).values["mean"], 1e-12)

    # With other checksums, it is the stored digests that must vouch for the samples.
    before = counts(copy)
    for variable in run.manifest.variables:
        values = variable.blank(run.manifest.chunk_length)
        values[:15] = cube[variable.name].values[:15]
        values[20] = values[1]
        Folder(copy).chunk(variable.name, 0, len(variable.dims)).write_bytes(encode(values))
    assert counts(copy) == before
