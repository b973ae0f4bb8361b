"""The program of one job: it keeps the job's workers until they retire or the driver is gone."""

import argparse
import socket
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from distributed.comm.addressing import get_address_host_port

from taxosim.clusters.local.processes import WorkerProcesses
from taxosim.clusters.pool import Invitation
from taxosim.clusters.queue.keys import CERTIFICATE, KEY
from taxosim.clusters.servers import worker_security
from taxosim.errors import TaxosimError

_RETIREMENT_SECONDS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler")
    parser.add_argument("--keys", type=Path, required=True)
    parser.add_argument("--name", required=True)
    parser.add_argument("--workers", type=int, required=True)
    parser.add_argument("--lifetime", type=float, required=True)
    parser.add_argument("--watched", action="store_true")
    arguments = parser.parse_args()
    try:
        _work(arguments)
    except TaxosimError as error:
        sys.exit(f"taxosim on {socket.gethostname()}: {error}")


def _work(arguments: argparse.Namespace) -> None:
    retire_at = time.time() + arguments.lifetime
    if arguments.lifetime <= 0:
        raise TaxosimError("the setup used up the job's wall time")
    try:
        certificate, key = ((arguments.keys / name).read_text() for name in (CERTIFICATE, KEY))
    except OSError as error:
        raise TaxosimError(
            f"cannot read the keys ({error}). The run is over, or this node does not see the "
            "profile's shared_folder"
        ) from None
    invitation = Invitation(
        scheduler=arguments.scheduler,
        certificate=certificate,
        key=key,
        job=arguments.name,
        retire_at=retire_at,
        watched=arguments.watched,
    )
    _check_driver(invitation)
    with closing(WorkerProcesses(arguments.workers, partial(print, flush=True))) as processes:
        processes.invite(invitation)
        while time.time() < retire_at:
            if processes.alive() < arguments.workers:
                _check_driver(invitation)
                processes.replace_dead(invitation)
            time.sleep(0.2)
        while processes.alive() and time.time() < retire_at + _RETIREMENT_SECONDS:
            time.sleep(0.2)
    print("the workers retired before the wall time")


def _check_driver(invitation: Invitation) -> None:
    """A handshake tells at once what a worker would take a minute of retries to find."""
    context = worker_security(invitation).get_connection_args("worker")["ssl_context"]
    try:
        with socket.create_connection(
            get_address_host_port(invitation.scheduler), timeout=30
        ) as plain:
            context.wrap_socket(plain).close()
    except OSError as error:
        raise TaxosimError(
            f"cannot reach the driver at {invitation.scheduler} ({error}). The run is over, or the "
            "profile needs a host or an interface that the nodes can reach. If a firewall is in "
            "the way, split the study into shards: `taxosim run SPEC --shard I/N`"
        ) from None


if __name__ == "__main__":
    main()
