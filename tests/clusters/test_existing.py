"""On a `dask scheduler` and a `dask worker` that were started separately, with TLS."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client, Security

import taxosim
from taxosim.clusters import Where, connect, existing
from taxosim.errors import InputError, Stopped
from tests.clusters.studies import TAXOSIM, assert_same_cube
from tests.clusters.watching import free_port, running, until

pytestmark = pytest.mark.slow

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]

# The worker shares this machine's disk, so it is barred from the study's files.
BLINDFOLD = """
import sys

def refuse(event, arguments):
    if event == "open" and any(name in str(arguments[0]) for name in ("mine", "means.toml")):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(refuse)
"""


def write_keys(folder):
    keys = Security.temporary()
    (folder / "cert.pem").write_text(keys.tls_ca_file)
    (folder / "key.pem").write_text(keys.tls_client_key)
    certificate = str(folder / "cert.pem")
    return {"tls_ca": certificate, "tls_cert": certificate, "tls_key": str(folder / "key.pem")}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The options that reach it."""
    folder = tmp_path_factory.mktemp("dask")
    keys, file = write_keys(folder), folder / "scheduler.json"
    (folder / "blindfold.py").write_text(BLINDFOLD)
    common = [*LOOPBACK, "--scheduler-file", file, "--protocol", "tls"]
    common += ["--tls-ca-file", keys["tls_ca"], "--tls-cert", keys["tls_cert"]]
    common += ["--tls-key", keys["tls_key"]]
    worker = ["--no-nanny", "--nthreads", "2", "--preload", "blindfold.py"]
    with ExitStack() as stack:
        for command in (["scheduler", "--port", "0"], ["worker", *worker]):
            stack.enter_context(running([DASK, *command, *common], cwd=folder))
        until(lambda: file.exists() and file.read_text().endswith("}"))
        yield {"scheduler": file, **keys}


@pytest.fixture(scope="module")
def own_client(cluster):
    security = Security(
        require_encryption=True,
        tls_ca_file=cluster["tls_ca"],
        tls_client_cert=cluster["tls_cert"],
        tls_client_key=cluster["tls_key"],
    )
    file = str(cluster["scheduler"])
    with Client(scheduler_file=file, security=security, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=90)
        yield client


def state(client):
    def of_scheduler(dask_scheduler):
        names = ("tasks", "plugins", "worker_plugins", "workers", "clients")
        return {name: sorted(getattr(dask_scheduler, name)) for name in names}

    def of_worker(dask_worker):
        return sorted(dask_worker.data), sorted(dask_worker.plugins), sys.path

    return client.run_on_scheduler(of_scheduler), client.run(of_worker)


def test_a_run_equals_the_local_one_and_leaves_the_cluster_clean(
    cluster, own_client, spec, local_cube, tmp_path
):
    with pytest.raises(FileNotFoundError):
        own_client.run(spec.with_name("mine.py").read_text)
    before = state(own_client)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in cluster.items()]

    subprocess.run([TAXOSIM, "run", spec, "--out", tmp_path, *options], check=True)

    assert_same_cube(tmp_path, local_cube)
    until(lambda: state(own_client) == before, seconds=20)


def test_a_users_client_is_left_open_and_clean(own_client, spec, local_cube, tmp_path):
    before = state(own_client)
    taxosim.run(spec, out=tmp_path, client=own_client)
    assert_same_cube(tmp_path, local_cube)
    until(lambda: state(own_client) == before, seconds=20)


def test_an_address_needs_no_scheme(cluster, own_client):
    address = own_client.scheduler.address.removeprefix("tls://")
    with connect(Where(**cluster | {"scheduler": address})) as pool:
        assert (pool.slots(), pool.waiting()) == (2, None)


def test_what_cannot_connect_is_refused_with_the_cause(cluster, own_client, tmp_path, monkeypatch):
    monkeypatch.setattr(existing, "_CONNECT_SECONDS", 1)
    address, other = own_client.scheduler.address, write_keys(tmp_path)
    refusals = {
        "needs `tls_ca`": {"scheduler": address},
        "cannot connect.*CERTIFICATE_VERIFY_FAILED": {"scheduler": address, **other},
        "matching key": cluster | {"tls_key": other["tls_key"]},
        "not a tls:// address": cluster | {"scheduler": address.replace("tls", "tcp")},
        "cannot connect.*(ConnectionRefused|did not answer)": {
            "scheduler": f"127.0.0.1:{free_port()}"
        },
        "neither an address": {"scheduler": tmp_path / "absent.json"},
        "must be a distributed.Client": {"client": address},
    }
    for message, options in refusals.items():
        with pytest.raises(InputError, match=message), connect(Where(**options)):
            pass


def test_a_scheduler_without_workers_is_reported_and_so_is_its_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(existing, "_CONNECT_SECONDS", 2)
    file = tmp_path / "scheduler.json"
    command = [DASK, "scheduler", "--port", "0", "--scheduler-file", file, *LOOPBACK]
    with running(command) as scheduler:
        until(lambda: file.exists() and file.read_text().endswith("}"))
        with connect(Where(scheduler=file)) as pool:
            assert pool.waiting() == "waiting for workers to join the scheduler"
            scheduler.kill()
            with pytest.raises(Stopped, match="was lost"):
                until(lambda: pool.waiting() is None)
