import json

import pytest

import taxosim
from tests.clusters.slurm import PROGRAMS, private_slurm
from tests.clusters.studies import write_study
from tests.systems import require, short_folder


@pytest.fixture(scope="module")
def slurm_daemons():
    require(*PROGRAMS, root=True)
    with short_folder() as folder, private_slurm(folder) as slurm:
        yield slurm


@pytest.fixture
def slurm(slurm_daemons, monkeypatch):
    """SLURM's commands reach the private cluster, whose queue is empty."""
    monkeypatch.setenv("SLURM_CONF", slurm_daemons.environment["SLURM_CONF"])
    yield slurm_daemons
    slurm_daemons.clear()


@pytest.fixture
def shared(tmp_path):
    return tmp_path / "shared $(folder) it's"


@pytest.fixture
def profile(tmp_path, shared):
    """Writes a small profile on loopback. A change to None removes the key."""

    def write(**changes):
        keys = {"system": "slurm", "jobs": 1, "cores": 1, "memory": "1 GB", "walltime": "00:10:00"}
        keys |= {"host": "127.0.0.1", "shared_folder": str(shared)} | changes
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
        path = tmp_path / "profile.toml"
        path.write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """Holds a study midway. ``gate.JOB`` appears when that job is stuck in a sample."""
    (tmp_path / "gate").touch()
    monkeypatch.setenv("GATE", str(tmp_path / "gate"))
    return tmp_path / "gate"


@pytest.fixture(scope="session")
def spec(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def local_cube(spec, tmp_path_factory):
    return taxosim.run(spec, out=tmp_path_factory.mktemp("local"), workers=1).cube.load()
