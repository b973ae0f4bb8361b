"""The tasks in flight on a Dask cluster, and what its workers do to take one."""

import asyncio
import math
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

import numpy as np
from dask.system import CPU_COUNT
from distributed import Future, KilledWorker, Worker, get_worker
from distributed.client import ClosedClientError
from distributed.system import MEMORY_LIMIT
from distributed.utils import sync
from filelock import FileLock
from numpy.typing import NDArray

from taxosim import environment
from taxosim.clusters import Pool
from taxosim.errors import Stopped, TaxosimError
from taxosim.processes.scratch import scratch
from taxosim.simulation.batch import Work
from taxosim.simulation.driver.scheduling import TASK_SECONDS
from taxosim.simulation.driver.task import Delivery, Payload, perform
from taxosim.simulation.driver.window import Flight, Lost, Window
from taxosim.simulation.runner.pool import borrowed, dismiss
from taxosim.simulation.runner.runner import PackedStudy

_GROUP_SECONDS = 0.25
_DISMISSAL_SECONDS = 2.0
_DEPTH, _DEPTH_TO_GROW = 2, 12
"""Tasks for each slot. An adaptive cluster wants a worker for every five seconds of waiting work,
and a task takes about one."""
_MOST_WAITING = 2_000_000
"""Samples, for each of which the scheduler holds a few bytes."""
_SCHEDULER_LOST = "The connection to the Dask scheduler was lost."


class OnCluster(Window):
    """Results are fetched on the client's own thread, so that a lost worker never blocks ours."""

    def __init__(
        self, pool: Pool, payload: Payload, files: Mapping[str, bytes], *, may_grow: bool
    ) -> None:
        """The contents of ``files`` wait at the scheduler, for each machine to fetch once."""
        super().__init__()
        self._pool, self._client, self._payload, self._files = pool, pool.client, payload, files
        self._may_grow, self._submitted = may_grow, 0.0
        self._loop: asyncio.AbstractEventLoop = pool.client.loop.asyncio_loop  # type: ignore[union-attr]
        self._futures: dict[Flight, Future[Delivery]] = {}
        if files:
            self._client.set_metadata(payload.study.token, dict(files))

    def slots(self) -> int:
        if self._client.status != "running":
            raise Stopped(_SCHEDULER_LOST)
        # Even with no worker yet: an adaptive cluster starts its first only when a task waits.
        return max(self._pool.slots(), 1)

    def waiting(self) -> str | None:
        return self._pool.waiting()

    def room(self, slots: int, seconds: float) -> int:
        """A submission costs the scheduler several times what a task does, so they go in groups."""
        largest = max((len(task.samples) for task in self._flying.values()), default=_MOST_WAITING)
        # Never more than is held back, from which the tasks are cut that balance the end.
        more = int(min(_DEPTH_TO_GROW * slots, _MOST_WAITING // largest, seconds / TASK_SECONDS))
        free = max(_DEPTH * slots, more if self._may_grow else 0) - len(self)
        overdue = time.monotonic() - self._submitted > _GROUP_SECONDS
        return free if free >= slots // 4 or overdue else 0

    def close(self) -> None:
        """Leave nothing of ours on a cluster that outlives the run."""
        for flight, future in self._futures.items():
            if not self._loop.is_closed():
                flight.cancel()
            future.release()
        if self._client.status == "running":
            with suppress(Exception):  # A runner that misses this ends when it has been idle.
                if self._files:
                    self._client.set_metadata(self._payload.study.token, None)
                sent = asyncio.run_coroutine_threadsafe(self._dismiss_runners(), self._loop)
                sent.result(_DISMISSAL_SECONDS)

    def explain(self, error: BaseException) -> BaseException:
        if self._client.status != "running":
            return Stopped(_SCHEDULER_LOST)
        return TaxosimError(
            f"The cluster could not run the study ({type(error).__name__}: {error}). "
            "Its scheduler and workers need the same taxosim and libraries as the driver."
        )

    def _launch(self, works: list[Work], patiences: list[float]) -> list[Flight]:
        arguments = [x.samples for x in works], [x.wanted for x in works], patiences
        keys = [f"taxosim-{uuid4().hex}" for _ in works]
        try:
            sent = self._client.map(on_a_worker, [self._payload] * len(keys), *arguments, key=keys)
        except ClosedClientError:
            raise Stopped(_SCHEDULER_LOST) from None
        flights = {asyncio.run_coroutine_threadsafe(_fetch(x), self._loop): x for x in sent}
        self._futures |= flights
        self._submitted = time.monotonic()
        return list(flights)

    def _landed(self, flight: Flight) -> Delivery | BaseException:
        self._futures.pop(flight).release()
        return super()._landed(flight)

    async def _dismiss_runners(self) -> None:
        await self._client.run(dismiss, self._payload.study.token, on_error="ignore")


async def _fetch(future: "Future[Delivery]") -> Delivery:
    try:
        delivery: Delivery = await future
    except KilledWorker:
        raise Lost from None
    return delivery


def on_a_worker(
    payload: Payload, samples: NDArray[np.int64], wanted: NDArray[np.bool_], patience: float
) -> Delivery:
    environment.check_worker(payload.numerics)
    worker = get_worker()
    _fetch_files(worker, payload.study)
    with borrowed(payload.study, lambda *_: _end_if_cancelled(worker)) as runner:
        # Dask holds a worker to its memory limit, but not the worker's children.
        runner.memory_limit = worker.memory_manager.memory_limit or math.inf
        return perform(runner, payload, Work(samples, wanted), patience, MEMORY_LIMIT / CPU_COUNT)


def _end_if_cancelled(worker: Worker) -> None:
    task = worker.state.tasks.get(worker.get_current_task())
    if task is None or task.state == "cancelled":
        raise CancelledError("the driver no longer wants this task")


def _fetch_files(worker: Worker, study: PackedStudy) -> None:
    if not study.files.unpacked:
        with FileLock(scratch() / "files.lock"):
            if not study.files.unpacked:
                contents = sync(worker.loop, worker.scheduler.get_metadata, keys=[study.token])
                replace(study.files, contents=contents).unpack()
