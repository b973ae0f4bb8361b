"""The trial: what is wrong with a study's blocks is found before its first sample is stored.

Some samples are computed, and then again in another process, in another order, where sets have
another order too. Whatever a block depends on besides its arguments then shows.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from taxosim.errors import InputError
from taxosim.simulation.agreement import DATA, Disagreement, Known, disagreement
from taxosim.simulation.batch import GENERATOR, Failure, Handling
from taxosim.simulation.blocks.steps import FunctionStep, Step
from taxosim.simulation.durations import format_duration
from taxosim.simulation.engine import environment
from taxosim.simulation.engine.observation import Observation, Request, draws_from_rng, observe
from taxosim.simulation.engine.progress import Progress
from taxosim.simulation.engine.runner import Interrupted, Overdue, Place, Runner, Watch
from taxosim.simulation.engine.stopping import Stop
from taxosim.simulation.engine.stragglers import patience_after
from taxosim.simulation.engine.task import Payload
from taxosim.simulation.engine.witness import Witness
from taxosim.simulation.study import Study

NEEDED_SECONDS = 5.0
"""For one sample at each level of each factor. The first is computed whatever it costs."""
EXTRA_SECONDS = 0.2
"""For each kind of further samples, which make a check finer."""
_MOST_EXTRA, _REPLICATIONS = 2000, 64
_PATIENCE = (10.0, 100.0, math.inf)
"""For the first samples, until each block has finished once. It may have to compile."""
_SETS = r"\b(set|frozenset|Set|SetComp|BUILD_SET)\b"
_SEEDS = r"(?i:seed|random_?state)|default_rng|\bRandom\b|PCG64|MT19937|Philox|subprocess"
_HASH_SEEDS = range(2, 7)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Findings:
    """What a trial hands on to the run."""

    known: Known
    witness: Witness
    slowest: float


class _Here:
    """Bundled blocks neither crash nor hang, and need no process of their own."""

    def __init__(self, study: Study) -> None:
        self._study = study

    def call(self, function: Callable[..., Result], *arguments: Any, watch: Watch) -> Result:
        watch(None, 0.0)
        # Workers have one thread for linear algebra, and another number can change the last bit.
        with threadpool_limits(1):
            return function(self._study, *arguments)


def try_study(study: Study) -> Findings:
    """Refuse a study as a run would, without one."""
    with trying(study, Stop(None), Progress(study.name, visible=False)) as trial:
        return trial.run()


@contextmanager
def trying(study: Study, stop: Stop, display: Progress) -> Iterator["Trial"]:
    """A trial, whose processes end with the context."""
    with ExitStack() as stack:
        yield Trial(study, stop, display, stack)


class Trial:
    """Computes samples of a study in order to check it."""

    def __init__(self, study: Study, stop: Stop, display: Progress, stack: ExitStack) -> None:
        self.study, self._stop, self._display, self._stack = study, stop, display, stack
        self._cells, self._steps = len(study.design.cells), study.pipeline.steps
        self._first = self._runner(1) if study.needs_runner else _Here(study)
        self._seen: list[Observation] = []
        self._skip: dict[Place, Failure | None] = {}
        self._limit, self._slowest, self._named = math.inf, 0.0, 5.0

    def run(self) -> Findings:
        """Refuse wrong outputs, numbers that cannot be repeated, and a fixed seed."""
        pipeline = self.study.pipeline
        thorough = pipeline.has_functions and self._steps[0].repeatable
        second = self._runner(_HASH_SEEDS[0]) if thorough else None
        with suppress(Interrupted):
            self._first.call(Study.prepare, watch=self._watch)
        whole = self._try_each_level(NEEDED_SECONDS if thorough else EXTRA_SECONDS, twins=thorough)
        if second and whole:
            self._try_more(whole)
            whole = self._repeat(second, whole)
            self._refuse_fixed_seed()
        affordable = np.cumsum([seen.seconds for seen in whole]) <= EXTRA_SECONDS
        whole = whole[: max(affordable.sum(), 1)]
        request = _joined([seen.done for seen in whole], len(self._steps))
        witness = Witness(
            request,
            _known(whole),
            sum(seen.seconds for seen in whole),
            pipeline.repeatable_outputs,
            self._cells,
            draws_elsewhere=any(seen.drew_elsewhere for seen in self._seen),
        )
        known = _known(self._seen)
        kept = list(dict.fromkeys(sample for sample, _, _ in known.values))[:_REPLICATIONS]
        return Findings(known.only(kept), witness, self._slowest)

    def compute_again(self, request: Request, seconds: float) -> Observation | None:
        """Samples that are known to finish, or as many as are begun within so many seconds."""
        return self._observe(self._first, request, math.inf, Handling(seconds=seconds))

    def _runner(self, hash_seed: int) -> Runner:
        runner = self._stack.enter_context(closing(Runner(hash_seed=hash_seed, quiet=True)))
        runner.load(Payload.of(self.study).study)
        return runner

    def _watch(self, place: Place | None, seconds: float) -> None:
        self._stop.check()
        if place is None:
            return
        if seconds > self._limit:
            raise Overdue(place)
        if seconds > self._named:
            self._named *= 3
            self._display.say(
                f"Trying the study: {self._steps[place[1]].key} has been working on "
                f"{self.study.design.describe(place[0])} for {format_duration(seconds)}."
            )

    def _observe(
        self, runner: Runner | _Here, request: Request, limit: float, handling: Handling
    ) -> Observation | None:
        """A crash or a hang refuses nothing: the workers will meet it again, and record it."""
        self._limit = limit
        for _ in self._steps if len(request) == 1 else range(min(len(request), 1)):
            try:
                handling = replace(handling, skip=self._skip)
                return runner.call(observe, request, handling, watch=self._watch)
            except Interrupted as ended:
                if ended.place is None:
                    break
                self._skip[ended.place] = None
        return None

    def _look(self, samples: Any, limit: float, *, whole: bool, **handling: Any) -> None:
        samples = np.array([s for s in samples if s < self.study.samples], dtype=np.int64)
        wanted = np.tile(whole | (np.arange(len(self._steps)) == 0), (len(samples), 1))
        seen = self._observe(self._first, Request(samples, wanted), limit, Handling(**handling))
        if seen and len(seen.done):
            self._seen.append(seen)
            self._slowest = max(self._slowest, seen.seconds / len(seen.done))

    def _try_each_level(self, seconds: float, *, twins: bool) -> list[Observation]:
        """One sample at a time. With ``twins``, also the data of its cell's next replication."""
        covering = self.study.design.covering_cells()
        spare = [sample for sample in range(len(covering) + 2) if sample not in covering]
        untried, deadline = np.ones(len(self._steps), dtype=bool), math.inf
        whole: list[Observation] = []
        for count, sample in enumerate([*covering, *spare]):
            # An exception is no reason to refuse a study: it may be that sample's bad luck.
            lacking = untried.any() and count < len(_PATIENCE)
            if not lacking and (count >= len(covering) or time.monotonic() > deadline):
                break
            limit = max(_PATIENCE[count if lacking else 0], patience_after(self._slowest))
            limit, before = min(limit, max(self.study.timeout, _PATIENCE[0])), len(self._seen)
            self._look([sample], limit, whole=True, trial=True)
            for seen in self._seen[before:]:
                whole.append(seen)
                untried &= ~seen.done.wanted[0]
                self._look([sample + self._cells] * twins, limit, whole=False)
                # The first may have had to compile, and says little of the cost unless it is long.
                deadline = min(deadline, time.monotonic() + seconds * (seen.seconds < 4 * seconds))
            if len({troubled for troubled, _ in self._skip}) >= len(_PATIENCE):
                break
        return whole

    def _try_more(self, whole: list[Observation]) -> None:
        """As far as they are cheap: all other cells, and more replications."""
        cells, limit = self._cells, patience_after(self._slowest)
        if min(seen.seconds for seen in self._seen) < EXTRA_SECONDS:
            pairs = [s for cell in range(min(cells, _MOST_EXTRA)) for s in (cell, cell + cells)]
            more = range(2 * cells, min(_REPLICATIONS, self.study.samples // 50))
            self._look([*pairs, *more], limit, whole=False, seconds=EXTRA_SECONDS)
        if min(seen.seconds for seen in whole) < EXTRA_SECONDS:
            tried = [int(seen.done.samples[0]) for seen in whole]
            others = [cell for cell in range(min(cells, _MOST_EXTRA)) if cell not in tried]
            twins = [sample + cells for sample in tried[: self.study.samples // 500]]
            self._look([*others, *twins], limit, whole=True, seconds=EXTRA_SECONDS)

    def _repeat(self, second: Runner, whole: list[Observation]) -> list[Observation]:
        """Returns those observations with their least cost, since a first call costs more."""
        known, costs = _known(self._seen), {id(seen): seen.seconds for seen in self._seen}

        def repeat(runner: Runner) -> None:
            for seen in reversed(self._seen):
                limit = _PATIENCE[0] + patience_after(max(seen.seconds, self._slowest))
                if again := self._observe(runner, seen.done[::-1], limit, Handling()):
                    costs[id(seen)] = min(costs[id(seen)], again.seconds)
                    if found := disagreement(known, again.known, self._cells):
                        raise self._unrepeatable(found, runner, again)

        repeat(second)
        cheap = sum(costs.values()) < NEEDED_SECONDS / 4
        # A generator that only one sample uses gives the same numbers in any fresh process.
        if cheap or any(seen.drew_elsewhere for seen in self._seen):
            repeat(second)
        # A set of two has the same order in every other process.
        if cheap and _mentions(self._steps, _SETS):
            for runner in [self._runner(seed) for seed in _HASH_SEEDS[1:]]:
                repeat(runner)
        return [replace(seen, seconds=costs[id(seen)]) for seen in whole]

    def _unrepeatable(self, found: Disagreement, runner: Runner, again: Observation) -> InputError:
        def differs(runner: Runner, known: Known, requests: list[Request]) -> bool:
            seen = [self._observe(runner, request, math.inf, Handling()) for request in requests]
            return bool(disagreement(known, _known(filter(None, seen)), self._cells))

        known, in_order = _known(self._seen), [seen.done for seen in self._seen]
        if differs(runner, again.known, [again.done]):
            cause = (
                "it draws from a random generator that is kept in a module, or from Python's random"
                if any(seen.drew_elsewhere for seen in self._seen)
                else "it draws from a generator of its own, reads the clock, or keeps a value from "
                "one call to the next"
            ) + ". Draw only from the rng argument, and pass it on to libraries"
        elif differs(self._runner(1), known, in_order):
            cause = (
                "random numbers are drawn when its file is imported, so each process has others. "
                "Give that draw a seed, as in np.random.default_rng(1).normal(size=50)"
            )
        elif differs(self._runner(runner.hash_seed), known, in_order):
            cause = "it goes through a set, whose order differs between processes. Use sorted(...)"
        else:
            cause = "it keeps a value from one sample to the next, as a cache does"
        return InputError(
            f"{found.step} is not repeatable: computed twice, "
            f"{self.study.design.describe(found.sample)} gave {found.what}. Probably {cause}. If a "
            "result is meant to differ, as a timing is, declare "
            "@taxosim.block(..., repeatable=False)."
        )

    def _refuse_fixed_seed(self) -> None:
        """Equal data alone are no fault: they may be discrete, or one data set to resample."""
        known, cells = _known(self._seen).values, self._cells
        data = {sample: values for (sample, _, name), values in known.items() if name == DATA}
        same = [s for s in data if s < cells and np.array_equal(data[s], data.get(s + cells, []))]
        suspects = same if _mentions(self._steps, _SEEDS) else []
        # Drawn parameters make data differ despite a fixed seed, unless one of them is the seed.
        drawn = self.study.design_values(np.arange(2 * cells)[::cells])
        if _mentions(self._steps[:1], _SEEDS) and not any(map(_may_be_a_seed, drawn.items())):
            varying = any(first != second for first, second in drawn.values())
            suspects = [*suspects, *(s for s in data if varying and s < cells and s not in same)]
        deadline = time.monotonic() + NEEDED_SECONDS / 4
        for cell in suspects if isinstance(self._steps[0], FunctionStep) else ():
            # Few values can agree by chance in more replications than many can.
            samples = np.arange(cell, self.study.samples, cells)[: 4 if data[cell][0] > 9 else 16]
            wanted = np.ones((len(samples), len(self._steps)), dtype=bool)
            request = Request(samples, wanted, alike=cell not in same)
            generator = Request(samples[:2], ~wanted[:2], alike=True)
            with suppress(Interrupted):
                if not self._first.call(draws_from_rng, generator, watch=self._watch):
                    self._refuse_if_identical(request)
            if time.monotonic() > deadline:
                break

    def _refuse_if_identical(self, request: Request) -> None:
        if self._slowest > NEEDED_SECONDS:
            request = request[:2]
        seen = self._observe(self._first, request, self._limit, Handling())
        first = int(request.samples[0])
        values = seen.known.values if seen else {}
        differing = {
            name
            for (_, step, name), found in values.items()
            if not np.array_equal(found, values.get((first, step, name), []), equal_nan=True)
        }
        if DATA in differing or not seen or len(seen.done) < 2:
            return
        where = f"Every replication in the cell of {self.study.design.describe(first)} has the same"
        timed = not all(step.repeatable for step in self._steps)
        pair = replace(request[:2], alike=True)
        if differing or timed or self._first.call(draws_from_rng, pair, watch=self._watch):
            self._display.say(f"Note: {where} data. If that is not meant, look for a fixed seed.")
            return
        raise InputError(
            f"{GENERATOR}: {where} data and the same results. The code probably sets a fixed seed, "
            "as in np.random.seed(123) or default_rng(123). Remove it, and draw from the rng "
            "argument, which taxosim seeds afresh for each sample."
        )


def _mentions(steps: Sequence[Step], pattern: str) -> bool:
    return any(step.code.mentions(pattern) for step in steps if isinstance(step, FunctionStep))


def _may_be_a_seed(parameter: tuple[str, Any]) -> bool:
    name, values = parameter
    large = values.dtype.kind == "i" and values[0] != values[1] and values.max() > 100_000
    return bool(large or re.search("(?i)seed|state|rng", name))


def _known(observations: Any) -> Known:
    values = {key: found for seen in observations for key, found in seen.known.values.items()}
    return Known(environment.machine(), values)


def _joined(requests: list[Request], steps: int) -> Request:
    return Request(
        np.array([sample for each in requests for sample in each.samples], dtype=np.int64),
        np.array([row for each in requests for row in each.wanted], dtype=bool).reshape(-1, steps),
    )
