"""The driver's loop: keep a bounded window of tasks in flight, and book what comes back."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import takewhile

import numpy as np

from taxosim.environment import WorkerRefused
from taxosim.errors import Stopped, TaxosimError
from taxosim.progress import Progress
from taxosim.simulation.checks.trial import not_repeatable
from taxosim.simulation.driver.bookkeeping import Bookkeeper
from taxosim.simulation.driver.scheduling import Backlog, Pacer
from taxosim.simulation.driver.stragglers import Stragglers
from taxosim.simulation.driver.task import Delivery, Differs
from taxosim.simulation.driver.window import Lost, Task, Window
from taxosim.simulation.results import other_machine
from taxosim.simulation.runner.runner import Outcome
from taxosim.stopping import Stop

_CHUNKS_PER_TASK, _MOST_PER_TASK = 8, 1 << 17
"""They bound the memory of a task of light samples, whose results take up to 4 MiB a chunk."""
_POLL_SECONDS = 0.2
_SPLIT = 4
"""A task that has lost its workers is cut into so many, until one sample or tile is left."""
_MOST_LOSSES = 3
_FAILURES_TO_GIVE_UP = 50


class Driver:
    """Computes the samples that the books show as pending."""

    def __init__(self, books: Bookkeeper, slowest: float, stop: Stop, progress: Progress) -> None:
        """``slowest`` is the trial's slowest sample, in seconds."""
        self._books, self._stop, self._progress = books, stop, progress
        self._stragglers = Stragglers(slowest, books.study.timeout)
        self._backlog = Backlog(
            books.writer.pending(), books.tally.pending, books.study.pipeline.tiling
        )
        self._pacer = Pacer(min(_CHUNKS_PER_TASK * books.manifest.chunk_length, _MOST_PER_TASK))
        self._suspects: deque[Task] = deque()
        self._losses: Counter[int] = Counter()
        self._next_report = 0.0

    def run(self, windows: Iterable[Window]) -> None:
        """In each window in turn, while work is left. Whatever ends it, all results are stored."""
        for self._window in windows:
            with closing(self._window):
                try:
                    self._loop()
                finally:
                    self._books.flush()
            if not self._books.tally.pending:
                break
        self._check_losses()

    def _loop(self) -> None:
        while self._fill_window():
            ended = self._window.collect(_POLL_SECONDS)
            if self._stop.reason:
                self._salvage(ended)
                self._stop.check()
            # Results come first, so that another task's error loses none of them.
            for task, result in sorted(ended, key=lambda pair: not isinstance(pair[1], Delivery)):
                if isinstance(result, Delivery):
                    self._book(task, result)
                else:
                    self._recover(task, result)
            self._check_some_succeed()
            self._books.flush_if_due()
            self._report()

    def _fill_window(self) -> bool:
        """Returns whether any work remains for this window."""
        slots = self._window.slots()
        seconds = self._pacer.seconds(self._backlog.left)
        if (math.inf if self._stragglers else seconds) > self._window.most_seconds:
            return len(self._window) > 0
        # A straggler may never end, so nothing that could be waiting behind it is in flight.
        others_done = not (self._backlog.left or self._suspects) and self._window.only_retries()
        room = range(self._window.room(slots, seconds))
        wanted = (self._next_task(slots, others_done=others_done) for _ in room)
        if tasks := list(takewhile(lambda task: len(task.samples), wanted)):
            self._window.submit(tasks, [self._books.writer.wanted(t.samples) for t in tasks])
        return len(self._window) > 0

    def _next_task(self, slots: int, *, others_done: bool) -> Task:
        if self._suspects:
            return self._suspects.popleft()
        if retry := self._stragglers.retry(slots, others_done=others_done):
            return Task(np.array(retry[:1], dtype=np.int64), retry[1], retry=True)
        size = self._pacer.size(self._backlog.left, slots)
        return Task(self._backlog.take(size), self._stragglers.patience)

    def _book(self, task: Task, delivery: Delivery) -> None:
        outcome, batch = delivery.outcome, delivery.outcome.batch
        self._note_stragglers(task, outcome)
        self._books.book(delivery, self._stragglers.listed())
        troubled = {sample for sample, _ in outcome.interrupted}
        self._pacer.observe(len(batch.samples) - len(troubled), batch.wall_seconds)
        if len(batch.samples) < len(task.samples):
            self._backlog.put_back(task.samples[~np.isin(task.samples, batch.samples)])

    def _note_stragglers(self, task: Task, outcome: Outcome) -> None:
        first = outcome.overdue and not self._stragglers and not task.retry
        self._stragglers.note(outcome, task.patience)
        if first:
            study, (sample, column) = self._books.study, outcome.overdue[0]
            advice = ' To fail such samples, add a line such as timeout = "30s" to the spec.'
            self._progress.say(
                f"{study.pipeline.steps[column].key} takes far longer on "
                f"{study.design.describe(sample)} than on others, which go first."
                f"{advice if study.timeout == math.inf else ''}"
            )

    def _salvage(self, ended: list[tuple[Task, Delivery | BaseException]]) -> None:
        """A queue's signal may reach the runners too, so a failure now proves nothing."""
        for task, result in ended:
            if isinstance(result, Delivery) and not result.outcome.batch.failures:
                self._book(task, result)

    def _recover(self, task: Task, error: BaseException) -> None:
        if isinstance(error, Lost):
            self._suspect(task)
        elif isinstance(error, CancelledError):
            self._backlog.put_back(task.samples)
        elif isinstance(error, WorkerRefused | Differs):
            message = self._explain(error) if isinstance(error, Differs) else str(error)
            raise Stopped(message) if self._books.record.samples else WorkerRefused(message)
        else:
            raise self._window.explain(error) from error

    def _explain(self, error: Differs) -> str:
        found, study = error.found, self._books.study
        if not error.of_the_trial:
            return f"{not_repeatable(study, found)} Mend it before you use any of its results."
        return (
            f"A worker on {error.host} does not compute what the driver did at the start: "
            f"{found.step} gives {found.what} in {study.design.describe(found.sample)}. A data "
            "file, script or library that the study uses is missing or different there, or has "
            "been changed since. Files that the spec lists under `files` are sent to every worker."
            f"{'' if found.same_machine else other_machine()}"
        )

    def _suspect(self, task: Task) -> None:
        """Dask has lost several workers with this task. That alone fails no sample."""
        tiles = self._books.study.pipeline.tiling.of(task.samples)
        if len(distinct := np.unique(tiles)) > 1:
            parts = np.array_split(distinct, min(_SPLIT, len(distinct)))
            self._suspects.extend(
                Task(task.samples[np.isin(tiles, x)], task.patience) for x in parts
            )
        else:
            self._losses.update(task.samples.tolist())
            if self._losses[int(task.samples[0])] < _MOST_LOSSES:
                self._suspects.append(task)

    def _check_losses(self) -> None:
        if lost := sorted(s for s, times in self._losses.items() if times >= _MOST_LOSSES):
            raise Stopped(
                f"Every worker that took sample {lost[0]} was lost before it finished; "
                f"{len(lost):,} such samples stay pending. They may need more wall time or memory."
            )

    def _check_some_succeed(self) -> None:
        books = self._books
        if books.any_success or not books.tally.pending or books.last_failure is None:
            return
        # A design may begin with cells in which a method always fails.
        if books.record.samples >= max(_FAILURES_TO_GIVE_UP, books.study.pipeline.tiling.stride):
            raise TaxosimError(
                f"Stopped early, because all {books.record.samples:,} samples so far have failed. "
                f"The last: {books.last_failure.cause}\n{books.last_failure.traceback.rstrip()}"
            )

    def _report(self) -> None:
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + 1
            tally = self._books.tally
            note = ", ".join(filter(None, [self._window.waiting(), self._stragglers.describe()]))
            stuck = bool(self._stragglers)
            self._progress.update(tally.done, tally.total, tally.failed, note or None, stuck=stuck)
