"""The program of one worker process."""

import asyncio
import logging
import os
import time

import dask
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from taxosim.clusters.pool import Invitation
from taxosim.clusters.servers import UNMONITORED, PrivateWorker, worker_security
from taxosim.processes.child import Receive, Reply
from taxosim.processes.scratch import scratch


def main(receive: Receive, reply: Reply) -> None:
    logging.getLogger("distributed").setLevel(logging.WARNING)
    name, invitation = receive()
    asyncio.run(_serve(name, invitation, reply))


async def _serve(name: str, invitation: Invitation, reply: Reply) -> None:
    dask.config.set({} if invitation.watched else UNMONITORED)
    worker = PrivateWorker(
        invitation.scheduler,
        name=name,
        # Listen only on the address that leads to the scheduler.
        host=get_ip(get_address_host(invitation.scheduler)),
        security=worker_security(invitation),
        nthreads=1,
        local_directory=str(scratch()),
        # Results are small, so spilling frees nothing, and a paused worker would never resume.
        memory_limit=0,
        death_timeout=60,
        lifetime=None
        if invitation.retire_at is None
        else max(1, invitation.retire_at - time.time()),
        lifetime_stagger=0,
    )
    await worker
    reply("joined")
    await worker.finished()  # type: ignore[no-untyped-call]
    os._exit(0)  # An ordinary exit would wait for the task in hand.
