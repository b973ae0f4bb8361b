import asyncio
import http.client
import logging
import os
import re
import signal
import ssl
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
from distributed import Security
from distributed.comm import connect as open_comm
from distributed.comm.addressing import get_address_host_port

from taxosim.clusters import Where, connect
from taxosim.clusters.local.processes import WorkerProcesses
from taxosim.clusters.pool import Invitation
from taxosim.errors import TaxosimError
from tests.clusters.watching import gone, listening, running, until, workers_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="class")
def pool(logs):
    before = listening(os.getpid())
    with connect(Where(workers=2), logs=logs) as pool:
        until(lambda: pool.slots() == 2)
        pool.ports = listening(os.getpid()) - before
        yield pool


class TestRunningCluster:
    def test_only_tls_ports_are_open_and_only_on_loopback(self, pool):
        workers = pool.client.run(os.getpid)
        addresses = [pool.client.scheduler.address, *workers]
        assert all(address.startswith("tls://127.0.0.1:") for address in addresses)
        open_ports = pool.ports | listening(*workers.values())
        assert open_ports == set(map(get_address_host_port, addresses))

    @pytest.mark.parametrize("target", ["scheduler", "worker"])
    def test_only_a_holder_of_the_key_gets_an_answer(self, pool, target):
        client = pool.client
        address = client.scheduler.address if target == "scheduler" else min(client.nthreads())

        async def identity(address, context, timeout):
            options = {"ssl_context": context} if context else {}
            comm = await open_comm(address, timeout=timeout, **options)
            try:
                await comm.write({"op": "identity"})
                return await comm.read()
            finally:
                comm.abort()

        ours = client.security.get_connection_args("client")["ssl_context"]
        # These two trust any server, so it is the server that has to turn them away.
        keyless = ssl.create_default_context()
        other_key = Security.temporary().get_connection_args("client")["ssl_context"]
        for context in (keyless, other_key):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

        assert target in asyncio.run(identity(address, ours, 30))["id"].lower()
        plain = address.replace("tls", "tcp")
        for attempt in [(address, keyless), (address, other_key), (plain, None)]:
            with pytest.raises(OSError, match=r"Timed out|closed|TLS"):
                asyncio.run(identity(*attempt, 0.5))

    def test_each_worker_has_one_thread_in_dask_and_in_the_libraries(self, pool):
        def library_threads():
            import numba
            import numpy  # noqa: F401
            from threadpoolctl import threadpool_info

            blas = [library["num_threads"] for library in threadpool_info()]
            return {*blas, numba.config.NUMBA_NUM_THREADS}

        assert list(pool.client.nthreads().values()) == [1, 1]
        assert pool.client.submit(library_threads).result() == {1}

    def test_what_a_task_prints_goes_to_the_log(self, pool, logs, capfd):
        pool.client.submit(print, "a word from a block").result()
        log = logs / "cluster.log"
        until(lambda: log.exists() and "a word from a block" in log.read_text())
        assert capfd.readouterr() == ("", "")

    def test_a_task_that_reads_its_input_does_not_hang(self, pool):
        assert pool.client.submit(lambda: sys.stdin.read()).result(timeout=30) == ""

    def test_a_dead_worker_is_replaced_and_its_task_finished(self, pool):
        victims = list(pool.client.run(os.getpid).values())
        task = pool.client.submit(lambda: time.sleep(0.5) or os.getpid())
        for pid in victims:
            os.kill(pid, signal.SIGKILL)
        assert task.result(timeout=60) not in victims
        until(lambda: pool.slots() == 2)
        assert pool.waiting() is None


def test_closing_does_not_wait_for_tasks_and_leaves_nothing_behind():
    handlers, ports = logging.getLogger("distributed").handlers, listening(os.getpid())
    with connect(Where(workers=1)) as pool:
        pid = pool.client.submit(os.getpid).result()
        task = pool.client.submit(subprocess.run, ["sleep", "600"])
        (child,) = until(psutil.Process(pid).children)
        assert not task.done()
    assert gone(pid)
    until(lambda: gone(child.pid), seconds=20)
    assert listening(os.getpid()) == ports
    assert logging.getLogger("distributed").handlers == handlers


def test_it_works_inside_a_running_event_loop_as_in_a_notebook():
    async def cell():
        with connect(Where(workers=1)) as pool:
            return pool.client.submit(lambda: 6 * 7).result()

    assert asyncio.run(cell()) == 42


def test_workers_that_cannot_start_end_in_an_error_with_their_log(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os; print('broken install'); os._exit(1)")
    monkeypatch.syspath_prepend(tmp_path)
    with connect(Where(workers=1)) as pool, pytest.raises(TaxosimError, match="broken install"):
        until(pool.waiting)


def test_an_invitation_to_a_dead_worker_is_dropped():
    before = workers_of(os.getpid())
    with closing(WorkerProcesses(1, print)) as processes:
        (worker,) = until(lambda: set(workers_of(os.getpid())) - set(before))
        worker.kill()
        until(lambda: not processes.alive())
        processes.invite(Invitation(scheduler="", certificate="", key=""))
    assert processes.alive() == 0


def test_a_job_starts_its_own_cores_and_they_print_any_letter(monkeypatch, tmp_path):
    monkeypatch.setenv("NSLOTS", "1")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    before = workers_of(os.getpid())
    with connect(Where(), logs=tmp_path) as pool:
        assert len(set(workers_of(os.getpid())) - set(before)) == 1
        pool.client.submit(print, "μ = 0").result()
    assert "μ = 0" in (tmp_path / "cluster.log").read_text(encoding="utf-8")


def test_the_dashboard_is_on_loopback_and_answers_only_at_its_printed_address(capsys):
    def status(path):
        with closing(http.client.HTTPConnection("127.0.0.1", int(port))) as connection:
            connection.request("GET", path)
            return connection.getresponse().status

    before = listening(os.getpid())
    with connect(Where(workers=1, dashboard=True)):
        printed = capsys.readouterr().err
        port, page = re.fullmatch(r"Dashboard: http://127.0.0.1:(\d+)(\S+)\n", printed).groups()
        assert [host for host, _ in listening(os.getpid()) - before] == ["127.0.0.1"] * 2
        assert status(page) == 200
        assert {status(path) for path in ("/", "/status", "/sitemap.json", "/health")} == {404}
    assert listening(os.getpid()) == before


# No __main__ guard, and a module that lies beside the script.
SCRIPT = """
import os, signal, sys, threading, time

def audit(event, arguments):
    if event == "socket.connect" and arguments[1][0] != "127.0.0.1":
        print("left loopback:", arguments[1], file=sys.stderr)
        raise OSError("not loopback")

sys.addaudithook(audit)
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import beside
from taxosim.clusters import Where, connect

stop = threading.Event()
signal.signal(signal.SIGINT, lambda *_: stop.set())
with connect(Where()) as pool:
    print(pool.client.submit(beside.pid, pure=False).result(), flush=True)
    stop.wait()
    print(pool.client.submit(beside.pid, pure=False).result())
"""


@pytest.fixture
def script(tmp_path):
    if not hasattr(os, "sched_setaffinity"):
        pytest.skip("needs an affinity mask")
    (tmp_path / "beside.py").write_text("import os\ndef pid(): return os.getpid()")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        yield process


def test_ctrl_c_reaches_only_the_script_which_is_quiet_and_uses_its_own_cores(script):
    worker = script.stdout.readline()
    assert [child.pid for child in workers_of(script.pid)] == [int(worker)]
    os.killpg(script.pid, signal.SIGINT)
    assert script.communicate(timeout=60) == (worker, "")
    assert script.returncode == 0


def test_workers_go_when_the_driver_is_killed(script):
    worker = int(script.stdout.readline())
    assert not gone(worker)
    script.kill()
    until(lambda: gone(worker), seconds=20)
