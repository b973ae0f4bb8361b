"""A real, private SLURM with one node on loopback, or with two in a private network."""

import ipaddress
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.clusters.network import ADDRESSES, NODES
from tests.clusters.watching import free_port, running, until
from tests.systems import unavailable

PROGRAMS = ["mungekey", "munged", "slurmctld", "slurmd", "sbatch", "squeue", "scancel", "scontrol"]
PATH = os.environ["PATH"] + ":/usr/sbin"
NSS_WRAPPER = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None)
NODE_PORT = 6818

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
NodeName={nodes} NodeAddr={node_addresses} CPUs=4 RealMemory=16000
PartitionName=main Nodes={nodes} Default=YES MaxTime=24:00:00 State=UP
"""


def own_loopback_address():
    """SLURM's daemons listen on the address of the host name, whatever they are told."""
    try:
        address = socket.gethostbyname(socket.gethostname())
    except OSError:
        return None
    return address if ipaddress.ip_address(address).is_loopback else None


class Slurm:
    def __init__(self, folder):
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = []

    def __call__(self, *command, **options):
        environment = os.environ | self.environment
        done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs(self, states="PENDING,RUNNING,COMPLETING"):
        return self("squeue", "--noheader", "--format=%i", f"--states={states}").split()

    def clear(self):
        if jobs := self.jobs():
            self("scancel", *jobs)
        until(lambda: not self.jobs())


def configure(folder, host, address, nodes, **ports):
    """Write the configuration and the key. Returns the command that starts munged."""
    places = {"nodes": ",".join(nodes), "node_addresses": ",".join(nodes.values())}
    text = CONFIGURATION.format(host=host, address=address, folder=folder, **places, **ports)
    (folder / "slurm.conf").write_text(text)
    subprocess.run(["mungekey", f"--keyfile={folder}/munge.key"], env={"PATH": PATH}, check=True)
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    return ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]


@contextmanager
def private_slurm(folder):
    slurm = Slurm(folder)
    host, address = socket.gethostname().partition(".")[0], own_loopback_address()
    environment = os.environ | slurm.environment | {"PATH": PATH}
    if address is None:  # give the daemons a hosts file of their own
        if NSS_WRAPPER is None:
            unavailable("SLURM would listen beyond loopback: install libnss-wrapper")
        address = "127.0.0.1"
        (folder / "hosts").write_text(f"{address} {socket.gethostname()} {host}\n")
        environment["LD_PRELOAD"] = str(NSS_WRAPPER)
        environment["NSS_WRAPPER_HOSTS"] = str(folder / "hosts")
    ports = {"controller_port": free_port(), "node_port": free_port()}
    munged = configure(folder, host, address, {host: address}, **ports)

    with ExitStack() as stack:

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            daemon = running(command, env=environment, cwd=folder, stdout=log, stderr=log)
            slurm.daemons.append(stack.enter_context(daemon))

        start(*munged)
        until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: "State=IDLE " in slurm("scontrol", "show", "node"))
        stack.callback(slurm.clear)
        yield slurm


@contextmanager
def slurm_in_network(folder, network):
    nodes = {node: ADDRESSES[node] for node in NODES}
    ports = {"controller_port": NODE_PORT - 1, "node_port": NODE_PORT}
    munged = configure(folder, "head", ADDRESSES["head"], nodes, **ports)
    network.environment["SLURM_CONF"] = str(folder / "slurm.conf")
    with ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("a"))
        stack.enter_context(network.start("head", *munged, stderr=log))
        until((folder / "munge.socket").exists)
        for host, daemon in {"head": "slurmctld", **dict.fromkeys(NODES, "slurmd")}.items():
            stack.enter_context(network.start(host, daemon, "-D", stderr=log))
        until(lambda: network("head", "scontrol", "show", "node").count("State=IDLE ") == 2)
        yield
