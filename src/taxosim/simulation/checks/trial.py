"""The trial: what is wrong with a study's blocks is found before its first sample is stored.

Some samples are computed, and then again in another process: in reverse order, with their analyses
in reverse order, and where sets have another order too. Whatever a block depends on besides its
arguments then shows.
"""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from taxosim import environment
from taxosim.durations import format_duration
from taxosim.errors import InputError
from taxosim.progress import Progress
from taxosim.simulation.batch import DONE, GENERATOR, Batch, Place, Work, sample_at
from taxosim.simulation.checks.recompute import recompute
from taxosim.simulation.checks.seeds import SEEDING, cell_with_fixed_data, reseeding_function
from taxosim.simulation.results import Difference, Results
from taxosim.simulation.runner.pool import borrowed, dismiss
from taxosim.simulation.runner.process import Interrupted
from taxosim.simulation.runner.runner import PackedStudy, Runner
from taxosim.simulation.runner.serving import Server
from taxosim.simulation.study import Study
from taxosim.simulation.usercode.r.functions import RFunction
from taxosim.stopping import Stop

NEEDED_SECONDS = 5.0
"""For one sample at each level of each factor. The first is computed whatever it costs."""
EXTRA_SECONDS = 0.2
"""For each kind of further samples, which make a check finer."""
_MOST_CELLS, _MOST_KEPT = 2000, 64
_PATIENCE = (10.0, 100.0, math.inf)
"""For the first samples, until each block has finished once. It may have to compile."""
_SHORTEST_PATIENCE, _FAR_SLOWER = 3.0, 10
_NAMED_AFTER = 5.0
_LEAST_CHECKED = 300
"""Replications for the test of a vectorised analysis, where its tiles are small."""


@dataclass(frozen=True)
class Trial:
    """What a trial hands on to the run."""

    study: PackedStudy
    """With what the trial has learnt of its blocks."""
    results: Results
    """For the run to keep, and for a merge to compare."""
    for_workers: Results
    seconds: float
    """What those for workers cost."""
    slowest: float
    """The seconds of the slowest sample."""


def patience_after(slowest: float) -> float:
    """The seconds after which a step is far slower than the slowest that has finished."""
    return max(_SHORTEST_PATIENCE, _FAR_SLOWER * slowest)


@contextmanager
def checking(
    study: Study, stop: Stop | None = None, display: Progress | None = None
) -> Iterator[Runner]:
    """A runner for checks, which names a slow step and ends with the context."""
    named_after = _NAMED_AFTER

    def watch(place: Place | None, seconds: float) -> None:
        nonlocal named_after
        if stop:
            stop.check()
        if display and place and seconds > named_after:
            named_after *= 3
            display.say(
                f"Trying the study: {study.pipeline.steps[place[1]].key} has been working on "
                f"{study.design.describe(sample_at(place))} for {format_duration(seconds)}."
            )

    try:
        with borrowed(study.packed, watch) as runner:
            runner.show = lambda _: None
            yield runner
    finally:
        dismiss(study.packed.token)


def try_study(study: Study, runner: Runner, display: Progress | None = None) -> Trial:
    """Refuse wrong outputs, numbers that cannot be repeated, and a fixed seed.

    An exception, a crash or a hang refuses nothing: workers will meet it again, and record it.
    """
    pipeline = study.pipeline
    thorough = bool(pipeline.codes and pipeline.repeatable_outputs)
    with closing(Runner(study.packed, hash_seed=2)) as second:
        if thorough:
            second.watch, second.show, second.set_ups = runner.watch, runner.show, runner.set_ups
            second.start()
        import_module("zarr")  # The run will need it, and the runners are busy loading.
        singles = _each_level(study, runner, NEEDED_SECONDS if thorough else EXTRA_SECONDS)
        costs = [batch.wall_seconds for batch in singles]
        slowest = max(each.wall_seconds * (each.status == DONE).any() for each in singles)
        more = _further(study, runner, singles, patience_after(slowest)) if thorough else []
        sightings = runner.call(Server.sightings)
        batch = Batch.joined([*singles, *more])
        results = Results.of(batch, pipeline.repeatable_outputs, environment.machine()).done()
        if thorough and (batch.status == DONE).any():
            _repeat(study, second, results, batch, _PATIENCE[0] + patience_after(slowest))
            _refuse_reseeding(study, runner, _PATIENCE[0] + patience_after(slowest))
            _refuse_fixed_seed(study, runner, _PATIENCE[0] + patience_after(slowest), display)
    # A first call costs more than later ones.
    costs[0] = min(costs)
    affordable = max(int((np.cumsum(costs) <= EXTRA_SECONDS).sum()), 1)
    seconds = sum(costs[:affordable])
    packed = replace(study.packed, set_ups=runner.set_ups, sightings=sightings)
    return Trial(packed, results[:_MOST_KEPT], results[:affordable], seconds, slowest)


def not_repeatable(study: Study, found: Difference) -> str:
    """The message for a sample that has come out in two ways."""
    return (
        f"{found.step} is not repeatable: computed twice, {study.design.describe(found.sample)} "
        f"gave {found.what}. The usual causes, in it or in the generator:\n"
        "  It draws from a generator of its own, or from Python's random. Draw from rng instead.\n"
        "  Its file draws numbers when it is imported. Seed that draw: np.random.default_rng(1).\n"
        "  It keeps a value from one call to the next, or reads one that another analysis set.\n"
        "  It draws something once for each cell, and keeps it. Use the spec's setup for that.\n"
        "  It loops over a set, whose order differs between processes. Use sorted(...).\n"
        "If a result is meant to differ, as a timing is, declare "
        "@taxosim.block(..., repeatable=False)."
    )


def _each_level(study: Study, runner: Runner, seconds: float) -> list[Batch]:
    """One sample at a time, and a few more while some step has not worked."""
    first, *others = study.design.covering_cells()
    some = np.arange(min(study.samples, max(len(study.design.cells), _MOST_CELLS)))
    covering = list(dict.fromkeys([first, *study.pipeline.first_applying(some), *others]))
    if any(step.checked for step in study.pipeline.steps):  # A leak may show in few samples.
        stride = study.pipeline.tiling.stride
        covering += range(first + stride, _LEAST_CHECKED * study.pipeline.tiling.cells, stride)[:8]
    spare = sorted({*range(len(covering) + 2)} - {*covering})
    untried = np.ones(len(study.pipeline.steps), dtype=bool)
    batches, deadline, slowest, troubles = list[Batch](), math.inf, 0.0, 0
    for count, sample in enumerate(s for s in (*covering, *spare) if s < study.samples):
        lacking = untried.any() and count < len(_PATIENCE)
        if not lacking and (count >= len(covering) or time.monotonic() > deadline):
            break
        patience = max(_PATIENCE[count if lacking else 0], patience_after(slowest))
        work = Work.of([sample], np.ones_like(untried), checking=True, strict=True)
        outcome = runner.compute(work, patience)
        batches.append(batch := outcome.batch)
        untried &= batch.status[0] != DONE
        slowest = max(slowest, batch.wall_seconds)
        # The first may have had to compile, and says little of the cost unless it is very long.
        if not count:
            deadline = time.monotonic() + (seconds if batch.wall_seconds < 4 * seconds else 0)
        if (troubles := troubles + bool(outcome.interrupted)) >= len(_PATIENCE):
            break
    return batches


def _further(study: Study, runner: Runner, singles: list[Batch], patience: float) -> list[Batch]:
    """As far as they are cheap: the other cells, and then the data of more replications."""
    cells, steps = len(study.design.cells), np.arange(len(study.pipeline.steps))
    tried = {int(batch.samples[0]) for batch in singles}
    firsts = list(range(min(cells, _MOST_CELLS)))
    seconds = [sample + cells for sample in sorted(tried)[: study.samples // 500]]
    later = [*(cell + cells for cell in firsts), *range(min(_MOST_KEPT, study.samples // 50))]
    cheap = min(batch.wall_seconds for batch in singles) < EXTRA_SECONDS
    batches = []
    for samples, wanted in (([*firsts, *seconds], steps >= 0), ([*firsts, *later], steps == 0)):
        samples = [s for s in dict.fromkeys(samples) if s not in tried and s < study.samples]
        if samples and (cheap or not wanted.all()):
            work = Work.of(samples, wanted, checking=True, seconds=EXTRA_SECONDS)
            batches.append(runner.compute(work, patience).batch)
            tried.update(batches[-1].samples.tolist())
    return batches


def _repeat(study: Study, second: Runner, results: Results, first: Batch, patience: float) -> None:
    """Twice where that is cheap: a generator that one sample uses starts alike in any process."""
    for _ in range(2):
        found, again = recompute(second, results[::-1], patience=patience, backwards=True)
        if found:
            raise InputError(not_repeatable(study, found[0]))
        if not first.strayed and again.wall_seconds > NEEDED_SECONDS / 4:
            break


def _refuse_reseeding(study: Study, runner: Runner, limit: float) -> None:
    codes, cells = study.pipeline.codes.values(), study.design.covering_cells()
    seeded = any("seed" in name.lower() for name in study.parameters)
    if seeded or not any(isinstance(code, RFunction) and code.mentions(SEEDING) for code in codes):
        return
    with suppress(Interrupted):
        if name := runner.call(reseeding_function, cells, NEEDED_SECONDS, limit=limit):
            raise InputError(
                f"{name} sets a fixed seed, as with set.seed(123), so its replications share their "
                "random numbers. Remove that: taxosim seeds R afresh for each sample. Draw what "
                "should stay fixed in the spec's setup."
            )


def _refuse_fixed_seed(
    study: Study, runner: Runner, limit: float, display: Progress | None
) -> None:
    code, count = study.pipeline.codes.get(GENERATOR), len(study.design.cells)
    seeded = any(word in name.lower() for name in study.parameters for word in ("seed", "state"))
    if not code or isinstance(code, RFunction):
        return
    if seeded or study.samples <= count or not code.mentions(SEEDING):
        return
    cells = list(dict.fromkeys([*study.design.covering_cells(), *range(min(count, _MOST_CELLS))]))
    with suppress(Interrupted):
        if found := runner.call(cell_with_fixed_data, cells, NEEDED_SECONDS / 4, limit=limit):
            where = (
                f"Every replication in the cell of {study.design.describe(found[0])} has the same"
            )
            if found[1]:
                raise InputError(
                    f"{GENERATOR}: {where} data and the same results. The code probably sets a "
                    "fixed seed, as in np.random.seed(123) or default_rng(123). Remove it, and "
                    "draw from the rng argument, which taxosim seeds afresh for each sample. If "
                    "that cell is meant to be fixed, call rng.random() in it."
                )
            if display:
                display.say(f"Note: {where} data. If that is not meant, look for a fixed seed.")
