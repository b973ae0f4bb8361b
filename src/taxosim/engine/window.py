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

Compute = Callable[[Parcel, NDArray[np.int64]], Outcome]


@dataclass(frozen=True)
class Task:
    compute: Compute
    samples: NDArray[np.int64]


class Window:
    """Results are fetched on the client's own thread, so that a lost worker never blocks ours."""

    def __init__(self, client: Client, parcel: Parcel) -> None:
        self._client, self._parcel = client, parcel
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._flying: dict[futures.Future[Outcome | Exception], tuple[Task, Future[Outcome]]] = {}

    def __len__(self) -> int:
        return len(self._flying)

    def submit(self, task: Task) -> None:
        key = f"taxosim-{uuid4().hex}"
        future = self._client.submit(task.compute, self._parcel, task.samples, key=key)
        self._flying[asyncio.run_coroutine_threadsafe(_fetch(future), self._loop)] = task, future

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


async def _fetch(future: "Future[Outcome]") -> Outcome | Exception:
    try:
        outcome: Outcome = await future
    except Exception as error:
        return error
    return outcome
