"""How a worker computes samples in a ``Runner``, and what it does when they go wrong.

A lost worker proves nothing: its job may have been cancelled. But a step that ends the runner, and
ends it again when its sample is alone in a fresh one, is at fault, and only that step fails.
"""

import math
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import numpy as np
import psutil
from numpy.typing import NDArray

from taxosim.simulation.agreement import Known, disagreement
from taxosim.simulation.batch import Batch, Failure, Handling
from taxosim.simulation.engine import environment
from taxosim.simulation.engine.observation import Observation, Request, compute_watched, observe
from taxosim.simulation.engine.runner import Interrupted, Overdue, Place, Runner
from taxosim.simulation.engine.task import OVERRUN_SECONDS, Outcome, Payload
from taxosim.simulation.engine.witness import Witness

_DEATHS_TO_CONVICT = 2
_IDLE_SECONDS = 10.0
_LEAK_BYTES = 100_000_000, 500_000_000
_EXHAUSTED = re.compile(r"\w*MemoryError|OSError: \[Errno (12|23|24)\]|.*can't start new thread")
_CHECKING_SHARE, _LEAST_COST = 0.01, 0.005
_JOINING_PATIENCE = 600.0
"""Many machines that load libraries from one disk can take minutes."""


def compute_isolated(
    payload: Payload, samples: NDArray[np.int64], wanted: NDArray[np.bool_], patience: float
) -> Outcome:
    """Some of the samples. A step that takes longer than ``patience`` is left pending."""
    environment.check_worker(payload.numerics)
    payload.fetch_files()
    with _SUPERVISORS.one() as supervisor:
        return supervisor.compute(payload, Request(samples, wanted), patience)


class _Supervisor:
    """One runner, and what is known of the process that it has now."""

    def __init__(self) -> None:
        from dask.system import CPU_COUNT
        from distributed import get_worker
        from distributed.system import MEMORY_LIMIT

        self.runner, self._worker = Runner(), get_worker()
        self._memory_limit = self._worker.memory_manager.memory_limit or math.inf
        share = min(self._memory_limit, MEMORY_LIMIT / CPU_COUNT)
        self._leak = float(np.clip(share / 6, *_LEAK_BYTES))
        self._joined: tuple[str, int | None] | None = None
        self._tasks, self._usual_memory, self._credit = 0, math.inf, 0.0
        self._limit, self._slowest = math.inf, 0.0

    def compute(self, payload: Payload, request: Request, patience: float) -> Outcome:
        handling = Handling(seconds=OVERRUN_SECONDS)
        skip: dict[Place, Failure | None] = {}
        deaths: Counter[Place | None] = Counter()
        so_far = request
        while True:
            self._join(payload)
            self._limit, self._slowest = min(patience, payload.timeout), 0.0
            try:
                batch, seconds, drew = self.runner.call(
                    compute_watched, request, handling, watch=self._watch
                )
                if finished := self._before_exhaustion(batch):
                    break
            except Interrupted as ended:
                deaths[place := ended.place] += 1
                if place is None:
                    if deaths[None] > _DEATHS_TO_CONVICT:
                        raise RuntimeError(f"the blocks cannot be loaded: {ended}") from None
                    continue
                so_far = so_far[: so_far.samples.tolist().index(place[0]) + 1]
                if isinstance(ended, Overdue):
                    skip[place] = (
                        _timed_out(payload.timeout) if patience >= payload.timeout else None
                    )
                elif deaths[place] == _DEATHS_TO_CONVICT:
                    skip[place] = Failure(f"killed its worker: {ended.how}", ended.output)
                request, handling = so_far if place in skip else so_far[-1:], Handling(skip=skip)
        batch = batch.part(slice(finished))
        met = {place: why for place, why in skip.items() if place[0] in batch.samples}
        outcome = Outcome(
            batch,
            seconds,
            crashes=len({sample for sample, _ in met}),
            slowest=self._slowest,
            overdue=[place for place, why in met.items() if why is None],
        )
        if self.runner.pid:
            self._check_again(payload, outcome, drew_elsewhere=drew)
            self._replace_if_leaking()
        return outcome

    def _watch(self, place: Place | None, seconds: float) -> None:
        task = self._worker.state.tasks.get(self._worker.get_current_task())
        if task is None or task.state == "cancelled":
            raise RuntimeError("the driver no longer wants this task")
        if (memory := self._memory()) > self._memory_limit:
            # Dask holds the worker to its limit, but not the worker's children.
            raise Interrupted(place, "out of memory")
        if memory > self._usual_memory + self._leak:
            self.runner.wind_up()
        if place and seconds > self._limit:
            raise Overdue(place)
        self._slowest = max(self._slowest, seconds if place else 0.0)

    def _memory(self) -> float:
        with suppress(psutil.Error):
            return psutil.Process(self.runner.pid).memory_info().rss if self.runner.pid else 0
        return 0

    def _replace_if_leaking(self) -> None:
        """What the first task adds may be a cache that the blocks need."""
        self._tasks += 1
        if self._tasks == 1:
            self._usual_memory = self._memory()
        elif self._memory() > self._usual_memory + self._leak:
            self.runner.close()

    def _before_exhaustion(self, batch: Batch) -> int:
        """How many samples count. Lack of memory or files may be the fault of earlier ones."""
        if not (exhausted := self._end_if_exhausted(batch.incidents.failures)):
            return len(batch.samples)
        return int(np.isin(batch.samples, exhausted).argmax()) or int(not self._tasks)

    def _end_if_exhausted(self, failures: Mapping[tuple[int, str], Failure]) -> list[int]:
        """Returns the samples that found the process out of memory, files or threads."""
        exhausted = [sample for (sample, _), why in failures.items() if _EXHAUSTED.match(why.cause)]
        if exhausted:
            self.runner.close()
        return exhausted

    def _join(self, payload: Payload) -> None:
        """Check a new process. This also has it compile and import before any timeout counts."""
        if self._joined == (payload.token, self.runner.pid):
            return
        self.runner.load(payload.study)
        self._tasks, self._usual_memory, self._joined = 0, math.inf, None
        if witness := payload.witness:
            whole = witness.affordable(nearby=payload.nearby) or payload.timeout < math.inf
            self._limit = _JOINING_PATIENCE + 10 * witness.seconds
            try:
                witness.check(self._observe, lambda: payload.unpack().design, whole=whole)
            except Interrupted:
                # Too little memory here, say. The samples will show it, each with its cause.
                self.runner.load(payload.study)
        self._usual_memory = self._memory() or math.inf
        self._joined = payload.token, self.runner.pid

    def _observe(self, request: Request) -> Observation:
        seen = self.runner.call(observe, request, watch=self._watch)
        if self._end_if_exhausted(seen.failures):
            # What earlier samples leaked says nothing about whether these repeat.
            raise Interrupted(None, "out of memory or files")
        return seen

    def _check_again(self, payload: Payload, outcome: Outcome, *, drew_elsewhere: bool) -> None:
        """Spend a little on computing samples again: files change, and the trial saw only a few."""
        if not (witness := payload.witness):
            return
        self._credit += _CHECKING_SHARE * outcome.wall_seconds
        spot = 1 + outcome.finished // 300
        cost = max(witness.seconds + spot * outcome.wall_seconds / outcome.finished, _LEAST_COST)
        suspicious = drew_elsewhere and not witness.draws_elsewhere
        if self._credit < cost and not suspicious:
            return
        self._credit = max(self._credit - cost, 0.0)
        self._limit += 10 * witness.seconds
        with suppress(Interrupted):
            witness.check(self._observe, lambda: payload.unpack().design)
            self._repeat(payload, witness, outcome.batch.part(slice(None if suspicious else spot)))

    def _repeat(self, payload: Payload, witness: Witness, batch: Batch) -> None:
        done = Request.done_in(batch)
        again = self._observe(done).known if len(done) else Known("")
        first = Known.of(batch, witness.outputs, again.machine)
        if found := disagreement(first, again, witness.cells):
            raise environment.WorkerRefused(
                f"{found.step} is not repeatable: computed twice, "
                f"{payload.unpack().design.describe(found.sample)} gave {found.what}. It probably "
                "draws, in some samples only, from a random generator other than its rng argument. "
                "Mend that before you use any of its results."
            )


def _timed_out(timeout: float) -> Failure:
    return Failure(f"timeout: took longer than {timeout:g}s", "")


class _Supervisors:
    """One for each busy thread of a worker. An idle one soon ends its process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[_Supervisor, threading.Timer] = {}

    @contextmanager
    def one(self) -> Iterator[_Supervisor]:
        with self._lock:
            supervisor, timer = self._idle.popitem() if self._idle else (_Supervisor(), None)
        if timer:
            timer.cancel()
        try:
            yield supervisor
        finally:
            with self._lock:
                timer = threading.Timer(_IDLE_SECONDS, self._dismiss, [supervisor])
                timer.daemon = True
                self._idle[supervisor] = timer
                timer.start()

    def _dismiss(self, supervisor: _Supervisor) -> None:
        with self._lock:
            if self._idle.pop(supervisor, None):
                supervisor.runner.close()


_SUPERVISORS = _Supervisors()
