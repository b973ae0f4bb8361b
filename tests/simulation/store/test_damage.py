"""No damaged chunk passes for results, and resuming remakes just what was lost."""

import random
import shutil

import numpy as np
import pytest

import taxosim
from taxosim.errors import TaxosimError
from taxosim.simulation.store.chunks import MAX_LENGTH
from tests.simulation.support import (
    assert_done_samples_equal,
    counts,
    cube_files,
    cut,
    delete,
    flip,
    toy,
)

SAMPLES, LAST_CHUNK = MAX_LENGTH + 104, 104


@pytest.fixture(scope="module")
def intact(client, tmp_path_factory):
    out = tmp_path_factory.mktemp("intact")
    return taxosim.run(toy(fault="raise", below=0.01), samples=SAMPLES, out=out, client=client)


@pytest.fixture
def run(intact, tmp_path):
    return taxosim.open(shutil.copytree(intact.path, tmp_path / "run"))


def zero(path, rng):
    """What a power cut can leave, and the one content whose checksum is its own."""
    path.write_bytes(bytes(4))


@pytest.mark.parametrize("harm", [delete, cut, flip, zero])
@pytest.mark.parametrize("name", ["ends/c.1.0", "group/c.1", "status/c.1", "analysis_status/c.1.0"])
def test_a_damaged_chunk_is_pending_until_resumed(client, intact, run, name, harm):
    harm(run.path / "cube.zarr" / name, random.Random(name))
    assert run.status()["damaged"] == [f"cube.zarr/{name}"]
    assert counts(run.path)[2] == LAST_CHUNK
    cube = run.cube.load()
    assert (cube.status[MAX_LENGTH:] == 0).all()
    assert cube["mean"][MAX_LENGTH:].isnull().all()
    assert_done_samples_equal(cube, intact.cube)

    taxosim.resume(run.path, client=client)
    assert run.provenance["legs"][-1]["samples"] == LAST_CHUNK
    assert cube_files(run.path) == cube_files(intact.path)
    assert run.status()["failures"] == intact.status()["failures"]


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("sample/c.0", flip),
        ("sample/c.0", delete),
        ("end/c.0", cut),
        ("mean/zarr.json", cut),
        ("zarr.json", delete),
    ],
)
def test_damaged_coordinates_and_metadata_cost_no_sample(intact, run, name, harm):
    harm(run.path / "cube.zarr" / name, random.Random(name))
    assert run.status()["damaged"] == [f"cube.zarr/{name}"]
    assert run.cube.identical(intact.cube)
    taxosim.resume(run.path)
    assert len(run.provenance["legs"]) == 1
    assert cube_files(run.path) == cube_files(intact.path)


def test_a_table_leaves_out_a_damaged_chunk(client, run, tmp_path):
    flip(run.path / "cube.zarr/mean/c.1", random.Random(0))
    spec = toy(fault="raise", below=0.01)
    shorter = taxosim.run(spec, samples=MAX_LENGTH, out=tmp_path / "shorter", client=client)
    assert run.table().select_dtypes(np.number).equals(shorter.table().select_dtypes(np.number))


@pytest.mark.parametrize("harm", [delete, flip])
def test_damage_after_opening_is_an_error_and_never_a_number(run, harm):
    cube = run.cube
    harm(run.path / "cube.zarr/mean/c.0", random.Random(0))
    with pytest.raises(TaxosimError, match=r"mean/c\.0 was damaged"):
        cube["mean"].load()


def test_lost_tracebacks_leave_the_failures_counted(intact, run):
    cut(run.path / "incidents/0.json", random.Random(0))
    assert counts(run.path) == counts(intact.path)
    causes = run.status()["failures"]
    assert "lost" in causes[0]["cause"]
    assert sum(cause["count"] for cause in causes) == counts(run.path)[1]
