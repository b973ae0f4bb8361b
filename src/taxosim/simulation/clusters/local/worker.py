"""The program of one worker process. It gets its orders on standard input."""

import asyncio
import faulthandler
import json
import logging
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from typing import IO, NoReturn

import dask
import psutil
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from taxosim.simulation.clusters.local.processes import READY
from taxosim.simulation.clusters.pool import Orders
from taxosim.simulation.clusters.servers import UNMONITORED, PrivateWorker, worker_security
from taxosim.simulation.scratch import scratch


def main() -> None:
    faulthandler.enable()
    logging.getLogger("distributed").setLevel(logging.WARNING)
    pipe = _take_standard_input()
    if line := pipe.readline():
        message = json.loads(line)
        asyncio.run(_serve(message["name"], Orders(**message["orders"]), pipe))


def _take_standard_input() -> IO[str]:
    """Keep the pipe to ourselves, so that a block that reads its input gets an end of file."""
    pipe = os.fdopen(os.dup(sys.stdin.fileno()))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    return pipe


async def _serve(name: str, orders: Orders, pipe: IO[str]) -> None:
    dask.config.set({} if orders.watched else UNMONITORED)
    worker = PrivateWorker(
        orders.scheduler,
        name=name,
        # Listen only on the address that leads to the scheduler.
        host=get_ip(get_address_host(orders.scheduler)),
        security=worker_security(orders),
        nthreads=1,
        local_directory=str(scratch()),
        # Results are small, so spilling frees nothing, and a paused worker would never resume.
        memory_limit=0,
        death_timeout=60,
        lifetime=None if orders.retire_at is None else max(1, orders.retire_at - time.time()),
        lifetime_stagger=0,
    )
    threading.Thread(target=_follow_parent, args=(pipe, worker), daemon=True).start()
    await worker
    print(READY)
    await worker.finished()  # type: ignore[no-untyped-call]
    _exit(worker)


def _follow_parent(pipe: IO[str], worker: PrivateWorker) -> None:
    pipe.read()
    _exit(worker)


def _exit(worker: PrivateWorker) -> NoReturn:
    """Leave at once: an ordinary exit would wait for the task in hand."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    shutil.rmtree(worker.local_directory, ignore_errors=True)
    os._exit(0)
