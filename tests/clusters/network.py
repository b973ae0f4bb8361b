"""Three machines in one: network namespaces with names of their own, and no way out."""

import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.clusters.watching import running

ADDRESSES = {"head": "10.77.0.1", "node1": "10.77.0.2", "node2": "10.77.0.3"}
NODES = ["node1", "node2"]


class Network:
    def __init__(self):
        self.pids = {}
        self.environment = {"PATH": os.environ["PATH"] + ":/usr/sbin"}

    def on(self, host, *command):
        """The command, made to run on this host."""
        return ["nsenter", f"--target={self.pids[host]}", "--net", "--uts", "--mount", *command]

    def __call__(self, host, *command, check=True, **options):
        environment = os.environ | self.environment
        done = subprocess.run(
            self.on(host, *command), env=environment, capture_output=True, text=True, **options
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    def start(self, host, *command, **options):
        return running(self.on(host, *command), env=os.environ | self.environment, **options)

    def connect(self, node, state):
        self("head", "ip", "link", "set", node, state)


def _namespace(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()


def _end_all_inside(pid):
    ours = _namespace(pid)
    assert ours not in (None, _namespace(os.getpid()))
    for process in psutil.process_iter():
        if _namespace(process.pid) == ours:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def private_network(folder):
    network, hosts = Network(), folder / "hosts"
    lines = [f"{address} {host}\n" for host, address in ADDRESSES.items()]
    hosts.write_text("127.0.0.1 localhost\n" + "".join(lines))
    script = 'hostname "$1" && mount --bind "$2" /etc/hosts && echo ready && exec cat'
    with ExitStack() as stack:
        for host in ADDRESSES:
            command = ["unshare", "--net", "--uts", "--mount", "sh", "-c", script, "-", host, hosts]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            holder = stack.enter_context(running(command, **pipes))
            assert holder.stdout.readline() == "ready\n"
            network.pids[host] = holder.pid
            stack.callback(_end_all_inside, holder.pid)
        network("head", *["ip", "link", "add", "net", "type", "bridge"])
        for node in NODES:
            cable = f"{node} up master net type veth peer name net netns {network.pids[node]}"
            network("head", "ip", "link", "add", *cable.split())
        for host, address in ADDRESSES.items():
            steps = f"link set lo up\naddress add {address}/24 dev net\nlink set net up\n"
            network(host, "ip", "-batch", "-", input=steps)
        yield network
