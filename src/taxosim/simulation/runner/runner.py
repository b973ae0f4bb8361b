"""The one way to compute samples: in a watched process, whatever they do to it.

A step that ends the process, and ends it again when its sample is alone in a fresh one, is at
fault, and only that step fails.
"""

import math
import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np

from taxosim import environment
from taxosim.errors import TaxosimError
from taxosim.simulation.batch import Batch, Failure, Place, Work, sample_at
from taxosim.simulation.blocks.tiling import Tiling
from taxosim.simulation.runner.process import (
    Interrupted,
    Overdue,
    Process,
    Show,
    Watch,
    private_folder,
)
from taxosim.simulation.runner.serving import Server
from taxosim.simulation.usercode.data_files import DataFiles
from taxosim.simulation.usercode.turns import Sightings

_ABOVE = "_/_/_/_/_"
"""Room for blocks that write to ``../results``, up to five folders above the spec's."""
_DEATHS_TO_CONVICT = 2
_SET_UP_SECONDS, _SET_UP_FACTOR = 60.0, 10
"""A block's one-off set-up may take a minute, or ten times its limit."""
_MEMORY_SECONDS = 0.25
"""Between two looks at the memory, for each of which all the machine's processes are listed."""
_EXHAUSTED = re.compile(r"\w*MemoryError|OSError: \[Errno (12|23|24)\]|.*can't start new thread")

Result = TypeVar("Result")
SetUps = dict[tuple[int, int], int | None]
"""By cell and step: a sample that does the step's one-off set-up, or None if it has none."""


@dataclass(frozen=True)
class PackedStudy:
    """A study as runners get it. It stays pickled, so nobody else needs its libraries."""

    files: DataFiles
    pipeline: bytes = field(default=b"", repr=False)
    steps: tuple[str, ...] = ()
    tiling: Tiling = field(default_factory=Tiling)
    timeout: float = math.inf
    set_ups: SetUps = field(default_factory=dict)
    sightings: Sightings = field(default_factory=dict)
    """Like the set-ups, what the trial has found."""
    token: str = field(default_factory=lambda: uuid4().hex)
    """A runner serves only studies with one token, since blocks may leave anything behind."""


@dataclass(frozen=True)
class Outcome:
    """The results of some of the samples, usually all."""

    batch: Batch
    interrupted: Mapping[Place, Failure | None]
    """The steps that ended their process or used it up, and those that were left pending."""
    slowest: float = 0.0
    """The seconds of the slowest step that finished."""
    processor: str = field(default_factory=environment.processor)

    @property
    def overdue(self) -> list[Place]:
        """The steps that took longer than the patience."""
        return [place for place, failure in self.interrupted.items() if failure is None]


class Runner:
    """Computes a study's samples, in a process that is replaced whenever that is needed."""

    def __init__(self, study: PackedStudy, *, hash_seed: int = 1) -> None:
        self.study, self._hash_seed = study, hash_seed
        self.watch: Watch = lambda *_: None
        """Whatever it raises ends the process."""
        self.show: Show = sys.stderr.write
        """Gets what samples print."""
        self.memory_limit = self.leak = math.inf
        """In bytes. A process that has grown by ``leak`` is replaced."""
        self.set_ups = dict(study.set_ups)
        self.read: dict[str, bool] = {}
        """The files that its blocks have read."""
        self.processes = 0
        self._process: Process | None = None
        self.folder: Path | None = None
        """Holds its copy of the study's files."""

    @property
    def home(self) -> Path | None:
        """What stands for the spec's folder, in which its blocks work."""
        return self.folder and self.folder / _ABOVE / self.study.files.home

    def start(self) -> Process:
        """The process begins to load the study, so that several can do so side by side."""
        if self._process is None:
            if self.study.files.digests and not self.folder:
                self.folder = private_folder() / "files"
                self.study.files.copy_into(self.folder / _ABOVE)
            self._process = Process(self.home, self._hash_seed, self.study.sightings)
            self._loaded = b""
            self._process.read = self.read
            self._warm: set[tuple[int, int]] = set()
            self._seconds: float | None = None
            self._tasks, self._usual_memory = 0, math.inf
            self.processes += 1
        self._process.show = self.show
        if self._loaded != self.study.pipeline:
            self._process.begin(Server.load, pipeline := self.study.pipeline)
            self._loaded = pipeline
        return self._process

    def call(
        self, function: Callable[..., Result], *arguments: Any, limit: float = math.inf
    ) -> Result:
        """``function(server, *arguments)``. No step of a sample may take over ``limit`` seconds."""
        process, looked = self.start(), time.monotonic()
        self._slowest = 0.0

        def watch(place: Place | None, seconds: float) -> None:
            nonlocal looked
            self.watch(place, seconds)
            if self.leak < math.inf and time.monotonic() - looked > _MEMORY_SECONDS:
                looked, memory = time.monotonic(), process.child.usage()[1]
                if memory > self.memory_limit:
                    raise Interrupted(place, "out of memory")
                if memory > self._usual_memory + self.leak:
                    process.wind_up()
            if place and seconds > limit:
                raise Overdue(place)
            self._slowest = max(self._slowest, seconds if place else 0.0)

        try:
            process.begin(function, *arguments)
            return cast(Result, process.result(watch))
        except BaseException:
            self._end_process()
            raise

    def compute(self, work: Work, patience: float = math.inf) -> Outcome:
        """At least one of the samples. A step that outlasts ``patience`` is left pending.

        A tile cannot be left in part, so with vectorised blocks only the timeout counts.
        """
        timeout, skip, deaths = self.study.timeout, dict(work.skip), Counter[Place | None]()
        tiling, so_far = self.study.tiling, work
        limit = timeout if tiling.size > 1 else min(patience, timeout)
        while True:
            try:
                self._warm_up(work, limit)
                if outcome := self._attempt(replace(work, skip=skip), limit):
                    return outcome
            except Interrupted as ended:
                deaths[place := ended.place] += 1
                work, so_far = replace(work, singly=True), replace(so_far, singly=True)
                if place is None:
                    if deaths[None] > _DEATHS_TO_CONVICT:
                        raise TaxosimError(f"The blocks cannot be loaded: {ended}") from None
                    continue
                there = tiling.of(so_far.samples) == tiling.of(sample_at(place))
                so_far = so_far[there if tiling.size > 1 else slice(there.argmax() + 1)]
                if not isinstance(ended, Overdue):
                    if deaths[place] >= _DEATHS_TO_CONVICT:
                        skip[place] = Failure(f"killed its worker: {ended.how}", ended.output)
                elif not self._has_set_up(place, limit):
                    timed_out = Failure(f"timeout: took longer than {timeout:g}s", "")
                    skip[place] = timed_out if limit == timeout else None
                again = so_far if place in skip or tiling.size > 1 else so_far[-1:]
                work = replace(again, seconds=math.inf)

    def compute_all(self, work: Work, patience: float = math.inf) -> Outcome:
        """All the samples in their order, or as many as are begun within ``work.seconds``."""
        outcomes, rest = [self.compute(work, patience)], work
        deadline = time.monotonic() - outcomes[0].batch.wall_seconds + work.seconds
        while len(rest := rest[~np.isin(rest.samples, outcomes[-1].batch.samples)]):
            if (seconds := deadline - time.monotonic()) <= 0:
                break
            outcomes.append(self.compute(replace(rest, seconds=seconds), patience))
        batch = Batch.joined([outcome.batch for outcome in outcomes])
        if len(outcomes) > 1:
            rows = {sample: row for row, sample in enumerate(batch.samples.tolist())}
            batch = batch.part(np.array([rows[s] for s in work.samples.tolist() if s in rows]))
        interrupted = {place: why for each in outcomes for place, why in each.interrupted.items()}
        return Outcome(batch, interrupted, max(outcome.slowest for outcome in outcomes))

    def close(self) -> None:
        self._end_process()
        if self.folder:
            shutil.rmtree(self.folder.parent, ignore_errors=True)
        self.folder = None

    def _end_process(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _attempt(self, work: Work, limit: float) -> Outcome | None:
        """None if earlier samples had used the process up."""
        child, fresh = self.start().child, self._seconds is None
        if self._seconds is None:
            self.call(Server.wait)  # Loading is no part of the samples' time.
            self._seconds = child.usage()[0]
        batch: Batch = self.call(Server.compute, work, limit=limit)
        before, (self._seconds, memory) = self._seconds, child.usage()
        # The system counts in hundredths of a second, and the process only its own time.
        batch.processor_seconds = max(batch.processor_seconds, self._seconds - before)
        met = dict(work.skip)
        for (sample, key), failure in batch.incidents.failures.items():
            if _EXHAUSTED.match(failure.cause):
                met.setdefault((sample, self.study.steps.index(key)), failure)
        if exhausted := [sample for sample, _ in met.keys() - work.skip.keys()]:
            tiles = self.study.tiling.of(batch.samples)
            its = tiles == tiles[np.isin(batch.samples, exhausted).argmax()]
            self._end_process()
            if its[0] and not fresh:
                return None
            batch = batch.part(its if its[0] else slice(its.argmax()))
        elif self._tasks == 0:  # What the first task adds may be a cache that the blocks need.
            self._usual_memory = memory
        elif memory > self._usual_memory + self.leak:
            self._end_process()
        self._tasks += not work.checking
        met = {place: why for place, why in met.items() if place[0] in batch.samples}
        return Outcome(batch, met, self._slowest)

    def _has_set_up(self, place: Place, limit: float) -> bool:
        """Whether an overdue step is slow only at first, going by the cell's next replication."""
        sample, column = sample_at(place) + self.study.tiling.stride, place[1]
        if (key := (sample % self.study.tiling.cells, column)) in self.set_ups:
            return False
        try:
            first = self._alone(sample, column, _allowance(limit))
            slow = first.wall_seconds > limit / 2
            slow = slow and self._alone(sample, column, limit).wall_seconds < first.wall_seconds / 2
        except Interrupted:
            slow = False
        self.set_ups[key] = sample if slow else None
        if slow:
            self._warm.add(key)
        return slow

    def _warm_up(self, work: Work, limit: float) -> None:
        self.start()
        for key, sample in self.set_ups.items():
            cell, column = key
            needed = sample is not None and key not in self._warm
            if needed and (work.samples % self.study.tiling.cells == cell).any():
                try:
                    self._alone(cast(int, sample), column, _allowance(limit))
                except Interrupted:
                    self.set_ups[key] = None
                    return self._warm_up(work, limit)
                self._warm.add(key)

    def _alone(self, sample: int, column: int, limit: float) -> Batch:
        work = Work.of([sample], np.arange(len(self.study.steps)) == column, singly=True)
        return self.call(Server.compute, work, limit=limit)


def _allowance(limit: float) -> float:
    return max(_SET_UP_SECONDS, _SET_UP_FACTOR * limit)
