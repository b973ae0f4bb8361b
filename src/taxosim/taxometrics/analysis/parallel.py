"""Where an analysis is computed: on threads, in helping processes, or on a cluster's workers.

Every item carries its own seeds, so the place and the order of computing change no number.
"""

import pickle
import queue
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from operator import call
from typing import Any, Self

import psutil
from threadpoolctl import ThreadpoolController

from taxosim import environment
from taxosim.clusters import Pool, Where, connect, usable_cores
from taxosim.errors import TaxosimError
from taxosim.processes.helper import Helper
from taxosim.progress import Progress
from taxosim.taxometrics.method.assessment import Map

_QUIET_SECONDS = 2.0
_GLANCE_SECONDS = 0.25
_MOST_TASKS = 1000
_LONG_SECONDS = 4.0
_HELPER_BYTES = 400_000_000
_LARGE_VALUES = 100_000
_BYTES_PER_VALUE = 100
"""What a thread needs for each value of the data, in a bootstrap."""
_BYTES_PER_CASE = 12_000
"""What all threads may take by default: with the rest, under 2 GB for 100,000 cases."""


class Workers(ExitStack):
    """The means to compute on data of this size, for the length of a ``with`` block."""

    def __init__(self, where: Where, *, cases: int, indicators: int) -> None:
        super().__init__()
        self._where, self._values = where, cases * indicators
        self._pool: Pool | None = None
        self._helped = False
        self._free = queue.SimpleQueue[Callable[..., Any]]()
        """This process and its helpers, if it has any, while they have no task."""
        self._cores = where.workers or _affordable_cores(cases, indicators)

    def __enter__(self) -> Self:
        where = self._where
        # The kernels release the GIL, so threads use several cores, and they start at once.
        self._executor: futures.Executor = self.enter_context(
            futures.ThreadPoolExecutor(self._cores)
        )
        if any(place is not None for place in (where.cluster, where.scheduler, where.client)):
            self._connect(where)
        elif where.dashboard:
            self._connect(Where(workers=self._cores, dashboard=True))
        self.enter_context(_libraries().limit(limits=1))
        return self

    def _connect(self, where: Where) -> None:
        self._pool = self.enter_context(connect(where))
        self._executor = self._pool.client.get_executor(pure=False)

    def _expect(self, seconds: float, items: int) -> None:
        """Start local processes if work of so many processor seconds will repay them.

        On small data a sixth to two thirds of the time goes to Python between the kernels, which
        threads cannot share. Large data spend it in the kernels, and processes would copy them.
        """
        if self._pool or self._helped or seconds < _LONG_SECONDS or self._values >= _LARGE_VALUES:
            return
        count = min(self._cores, items, psutil.virtual_memory().available // _HELPER_BYTES) - 1
        if count > 0:
            self._helped = True
            for _ in range(count):
                self._free.put(self.enter_context(closing(Helper())))
            self._free.put(call)

    def _here(self, function: Callable[[Any], Any], batch: Sequence[Any]) -> Any:
        if not self._helped:
            return _compute(function, batch)
        place = self._free.get()
        try:
            return place(_compute, function, batch)
        finally:
            self._free.put(place)

    @contextmanager
    def stage(
        self, name: str, *, items: int, visible: bool, total: int = 0, of: str = "samples"
    ) -> Iterator[Map]:
        """A parallel map that shows its progress through ``items`` items, of ``total`` samples.

        Without that number, each item is a whole analysis, and processes may come to help.
        """
        done, start, whole, total = 0, time.process_time(), not total, total or items

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if whole and done:
                self._expect((time.process_time() - start) / done * (items - done), items - done)
            note = self._pool.waiting() if self._pool and not count else None
            progress.update(done * total // items, total, note=note)

        with closing(Progress(name, visible=visible, delay=_QUIET_SECONDS, of=of)) as progress:
            yield partial(self._map, advance)
            progress.finish(done * total // items, total)

    def _map(
        self, advance: Callable[[int], None], function: Callable[[Any], Any], items: Sequence[Any]
    ) -> list[Any]:
        size, results = -(-len(items) // _MOST_TASKS), []
        if self._pool is None and 1 in (self._cores, len(items)):  # a thread would only cost time
            for item in items:
                results.append(function(item))
                advance(1)
            return results
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        with self._submitted(function, batches) as tasks:
            for task, batch in zip(tasks, batches, strict=True):
                while not futures.wait([task], _GLANCE_SECONDS).done:
                    advance(0)
                results += self._result(task)
                advance(len(batch))
        return results

    @contextmanager
    def _submitted(
        self, function: Callable[[Any], Any], batches: list[Sequence[Any]]
    ) -> Iterator[list[futures.Future[list[Any]]]]:
        """A task for each batch. However the block ends, none is left waiting or on a cluster."""
        submit = self._executor.submit
        with ExitStack() as cleanup:
            if self._pool is None:
                tasks = [submit(self._here, function, batch) for batch in batches]
                for task in tasks:
                    cleanup.callback(task.cancel)
            else:
                # The function holds the data, so it is sent once. As a task, unlike scattered
                # data, it waits for the first worker and outlives the last.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    sent: Any = self._pool.client.submit(bytes, pickle.dumps(function), pure=False)
                    cleanup.callback(_cancel_with_dependents, sent)
                    ours = environment.numerics()
                    tasks = [submit(_on_worker, ours, sent, pickle.dumps(b)) for b in batches]
            yield tasks

    def _result(self, task: futures.Future[list[Any]]) -> list[Any]:
        try:
            return task.result()
        except Exception as error:
            if self._pool is None or isinstance(error, TaxosimError):
                raise
            raise TaxosimError(
                f"The cluster could not finish the analysis ({type(error).__name__}: {error}). Its "
                "workers need this version of taxosim, and the memory and time for the data."
            ) from error


def _cancel_with_dependents(task: Any) -> None:
    """Dask's executor by itself frees its tasks only when they are garbage collected."""
    if task.client.status == "running":
        task.cancel()


def _compute(function: Callable[[Any], Any], batch: Sequence[Any]) -> list[Any]:
    return [function(item) for item in batch]


def _on_worker(numerics: dict[str, str], function: bytes, batch: bytes) -> list[Any]:
    """Nothing is unpickled until the worker is found fit."""
    environment.check_worker(numerics)
    return _compute(pickle.loads(function), pickle.loads(batch))


@cache
def _libraries() -> ThreadpoolController:
    """Finding the libraries that have thread pools takes as long as a small analysis."""
    return ThreadpoolController()


def _affordable_cores(cases: int, indicators: int) -> int:
    budget = min(psutil.virtual_memory().available, _BYTES_PER_CASE * max(cases, 100_000))
    return int(max(min(usable_cores(), budget // (cases * indicators * _BYTES_PER_VALUE)), 1))
