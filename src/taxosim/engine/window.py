"""The tasks in flight on a Dask cluster."""

import asyncio
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from uuid import uuid4

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from taxosim.engine.task import Outcome, Parcel

_GROUP_SECONDS = 0.25

Compute = Callable[[Parcel, NDArray[np.int64]], Outcome]


@dataclass(frozen=True)
class Task:
    compute: Compute
    samples: NDArray[np.int64]


class Window:
    """Results are fetched on the client's own thread, so that a lost worker never blocks ours."""

    def __init__(self, client: Client, parcel: Parcel) -> None:
        self._client, self._parcel = client, parcel
        self._submitted = 0.0
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._flying: dict[futures.Future[Outcome | Exception], tuple[Task, Future[Outcome]]] = {}

    def __len__(self) -> int:
        return len(self._flying)

    def room(self, slots: int) -> int:
        """How many tasks to submit now: enough for one running and one ready in each slot.

        A submission costs the scheduler several times what a task does, so they go in groups.
        """
        free = 2 * slots - len(self)
        overdue = time.monotonic() - self._submitted > _GROUP_SECONDS
        return free if free >= slots // 4 or overdue else 0

    def submit(self, tasks: list[Task]) -> None:
        submitted = self._client.map(
            _perform,
            [task.compute for task in tasks],
            [self._parcel] * len(tasks),
            [task.samples for task in tasks],
            key=[f"taxosim-{uuid4().hex}" for _ in tasks],
        )
        for task, future in zip(tasks, submitted, strict=True):
            fetch = asyncio.run_coroutine_threadsafe(_fetch(future), self._loop)
            self._flying[fetch] = task, future
        self._submitted = time.monotonic()

    def collect(self, timeout: float) -> list[tuple[Task, Outcome | Exception]]:
        """The tasks that have ended, after waiting up to ``timeout`` seconds for the first."""
        if not self._flying:
            time.sleep(timeout)
        ended = []
        for fetch in futures.wait(self._flying, timeout, futures.FIRST_COMPLETED).done:
            task, future = self._flying.pop(fetch)
            future.release()
            ended.append((task, futures.CancelledError() if fetch.cancelled() else fetch.result()))
        return ended

    def abandon(self) -> None:
        """Leave nothing of ours on the scheduler."""
        for fetch, (_, future) in self._flying.items():
            if not self._loop.is_closed():
                fetch.cancel()
            future.release()
        self._flying.clear()


def _perform(compute: Compute, parcel: Parcel, samples: NDArray[np.int64]) -> Outcome:
    return compute(parcel, samples)


async def _fetch(future: "Future[Outcome]") -> Outcome | Exception:
    try:
        outcome: Outcome = await future
    except Exception as error:
        return error
    return outcome
