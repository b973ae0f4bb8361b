"""Which samples go into the next task, and the tasks in flight on a Dask cluster."""

import asyncio
import math
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

import numpy as np
from distributed import Client, Future
from numpy.typing import NDArray

from taxosim.simulation.batch import Work
from taxosim.simulation.driver.task import Delivery, Payload, perform
from taxosim.simulation.runner.pool import dismiss

_GROUP_SECONDS = 0.25
_DISMISSAL_SECONDS = 2.0


@dataclass(frozen=True)
class Task:
    samples: NDArray[np.int64]
    patience: float = math.inf
    """The seconds after which a step is set aside."""
    retry: bool = False
    """Whether its sample was set aside before."""


class Window:
    """Results are fetched on the client's own thread, so that a lost worker never blocks ours."""

    def __init__(self, client: Client, payload: Payload) -> None:
        self._client, self._payload = client, payload
        self._submitted = 0.0
        self._loop: asyncio.AbstractEventLoop = client.loop.asyncio_loop  # type: ignore[union-attr]
        self._flying: dict[futures.Future[Delivery | Exception], tuple[Task, Future[Delivery]]] = {}

    def __len__(self) -> int:
        return len(self._flying)

    def only_retries(self) -> bool:
        return all(task.retry for task, _ in self._flying.values())

    def room(self, slots: int) -> int:
        """How many tasks to submit now: enough for one running and one ready in each slot.

        A submission costs the scheduler several times what a task does, so they go in groups.
        """
        free = 2 * slots - len(self)
        overdue = time.monotonic() - self._submitted > _GROUP_SECONDS
        return free if free >= slots // 4 or overdue else 0

    def submit(self, tasks: list[Task], wanted: list[NDArray[np.bool_]]) -> None:
        """``wanted`` says for each task which steps of its samples to compute."""
        submitted = self._client.map(
            _perform,
            tasks,
            [self._payload] * len(tasks),
            wanted,
            key=[f"taxosim-{uuid4().hex}" for _ in tasks],
        )
        for task, future in zip(tasks, submitted, strict=True):
            fetch = asyncio.run_coroutine_threadsafe(_fetch(future), self._loop)
            self._flying[fetch] = task, future
        self._submitted = time.monotonic()

    def collect(self, timeout: float) -> list[tuple[Task, Delivery | Exception]]:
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

    def dismiss_runners(self) -> None:
        """On a cluster that outlives the run. One that misses this ends when it has been idle."""
        if self._client.status == "running":
            token = self._payload.study.token
            with suppress(Exception):
                sent = asyncio.run_coroutine_threadsafe(self._on_all_workers(token), self._loop)
                sent.result(_DISMISSAL_SECONDS)

    async def _on_all_workers(self, token: str) -> None:
        await self._client.run(dismiss, token, on_error="ignore")


def _perform(task: Task, payload: Payload, wanted: NDArray[np.bool_]) -> Delivery:
    return perform(payload, Work(task.samples, wanted), task.patience)


async def _fetch(future: "Future[Delivery]") -> Delivery | Exception:
    try:
        delivery: Delivery = await future
    except Exception as error:
        return error
    return delivery


TASK_SECONDS = 1.0
# Shorter tasks at the end of a run would cost more to schedule than their balance gains.
_SHORTEST_SECONDS = 0.05
_GROWTH = 8
_MEMORY = 0.9


class Pacer:
    """Sizes tasks from the measured cost of a sample, up to ``largest`` samples."""

    def __init__(self, largest: int) -> None:
        self._largest = largest
        self._trusted = 1
        self._samples = self._seconds = 0.0

    def observe(self, samples: int, seconds: float) -> None:
        self._samples = _MEMORY * self._samples + samples
        self._seconds = _MEMORY * self._seconds + seconds
        # A few samples say little about the next thousand, so sizes grow by steps.
        self._trusted = max(self._trusted, _GROWTH * samples)

    def size(self, left: int, slots: int, seconds: float = TASK_SECONDS) -> int:
        """About ``seconds`` of work, but less near the end, so that all slots finish together."""
        rate = self._samples / max(self._seconds, 1e-9)
        share = max(math.ceil(left / (2 * slots)), rate * _SHORTEST_SECONDS)
        return max(1, round(min(rate * seconds, share, self._trusted, self._largest)))


class Backlog:
    """The samples not yet handed out, read from the store as they are needed."""

    def __init__(self, pending: Iterator[NDArray[np.int64]], count: int) -> None:
        self._source = pending
        self._next: NDArray[np.int64] = np.empty(0, dtype=np.int64)
        self.left = count

    def take(self, size: int) -> NDArray[np.int64]:
        """Up to ``size`` samples, in order; none when all are out."""
        while len(self._next) < size and (more := next(self._source, None)) is not None:
            self._next = np.concatenate([self._next, more])
        taken, self._next = self._next[:size], self._next[size:]
        self.left = max(self.left - len(taken), 0)
        return taken

    def put_back(self, samples: NDArray[np.int64]) -> None:
        self._next = np.concatenate([samples, self._next])
        self.left += len(samples)
