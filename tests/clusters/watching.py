"""Starting processes, and watching them and their sockets."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil


def until(condition, seconds=90):
    """The first true value of ``condition()``."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def listening(*pids):
    """The (host, port) of every socket on which these processes listen."""
    sockets = [each for pid in pids for each in psutil.Process(pid).net_connections()]
    return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def workers_of(pid):
    """The worker processes among a process's children."""
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.Error):
            if child.cmdline()[-1:] == ["taxosim.clusters.local.worker"]:
                found.append(child)
    return found
