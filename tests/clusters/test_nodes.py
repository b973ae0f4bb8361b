"""On real queues with separate nodes, which the driver and the jobs reach over a network."""

import subprocess

import pytest

import taxosim
from tests.clusters import grid_engine, slurm
from tests.clusters.network import NODES, private_network
from tests.clusters.studies import SAMPLES, TAXOSIM, assert_same_cube
from tests.clusters.watching import until
from tests.systems import require, short_folder

pytestmark = pytest.mark.slow


@pytest.fixture
def folder():
    with short_folder() as folder:
        yield folder


@pytest.fixture
def network(folder):
    require("unshare", "nsenter", "ip", "nft", root=True)
    with private_network(folder) as network:
        yield network


@pytest.fixture
def two_nodes(folder, network):
    require(*slurm.PROGRAMS)
    with slurm.slurm_in_network(folder, network):
        yield


@pytest.fixture
def sge(folder, network):
    require(*grid_engine.PROGRAMS)
    with grid_engine.private_grid_engine(folder, network):
        yield


@pytest.fixture
def drive(network, spec, profile, tmp_path):
    """Starts a run on the head, which listens on the address of its host name."""

    def start(**changes):
        options = ["--out", tmp_path / "run", "--cluster", profile(host=None, **changes)]
        return network.start("head", TAXOSIM, "run", spec, *options, stderr=subprocess.PIPE)

    return start


@pytest.mark.usefixtures("two_nodes")
def test_a_study_with_a_node_cut_off_midway_equals_the_local_one(
    network, drive, gate, local_cube, tmp_path
):
    with drive(jobs=2, directives=["--exclusive"]) as driver:
        until(lambda: len(list(tmp_path.glob("gate.*"))) == 2)
        assert sorted(network("head", "squeue", "--noheader", "--format=%N").split()) == NODES
        assert taxosim.open(tmp_path / "run").status()["done"] < SAMPLES
        network.connect("node1", "down")
        gate.unlink()
        _, errors = driver.communicate(timeout=240)
    assert driver.returncode == 0, errors
    assert_same_cube(tmp_path / "run", local_cube)
    assert not network("head", "squeue", "--noheader", "--states=PENDING,RUNNING")


# Nodes may call out, but take no calls except SLURM's own.
FIREWALL = f"""
table ip firewall {{
    chain input {{
        type filter hook input priority 0
        iifname net tcp flags == syn tcp dport != {slurm.NODE_PORT} reject with tcp reset
    }}
}}
"""


@pytest.mark.usefixtures("two_nodes")
def test_workers_behind_a_firewall_end_the_run_with_the_cause(network, drive):
    for node in NODES:
        network(node, "nft", "--file", "-", input=FIREWALL)
    with drive() as driver:
        _, errors = driver.communicate(timeout=240)
    assert driver.returncode == 1, errors
    assert "The driver cannot reach job 3 at tls://10.77.0." in errors
    assert "--shard I/N" in errors
    assert not network("head", "squeue", "--noheader", "--states=PENDING,RUNNING")


@pytest.mark.usefixtures("sge")
def test_a_study_on_grid_engine_says_why_it_waits_and_equals_the_local_one(
    network, drive, local_cube, tmp_path, shared
):
    network("head", "qmod", "-d", "all.q")
    with drive(system="sge", cores=2, parallel_environment="smp") as driver:
        assert any("waiting in the queue as qw (" in each for each in driver.stderr)
        network("head", "qmod", "-e", "all.q")
        _, errors = driver.communicate(timeout=240)
    assert driver.returncode == 0, errors
    assert_same_cube(tmp_path / "run", local_cube)
    until(lambda: not network("head", "qstat"))
    assert not list(shared.iterdir())


@pytest.mark.usefixtures("sge")
def test_jobs_in_grid_engines_error_state_end_the_run_in_its_words(network, drive):
    with drive(system="sge", omit=["-cwd"], directives=["-wd /no/such/folder"]) as driver:
        _, errors = driver.communicate(timeout=240)
    assert driver.returncode == 1, errors
    assert "as Eqw (" in errors
    assert "/no/such/folder" in errors
    until(lambda: not network("head", "qstat"))
