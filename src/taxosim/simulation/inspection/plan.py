"""What a study will cost, from a few timed samples."""

import math
from dataclasses import dataclass, replace

import numpy as np

from taxosim.simulation.batch import Batch, Failure, Work
from taxosim.simulation.checks.trial import checking, try_study
from taxosim.simulation.driver.precision import Until
from taxosim.simulation.driver.scheduling import TASK_SECONDS
from taxosim.simulation.runner.runner import Runner
from taxosim.simulation.study import Study

_TIMING_SECONDS = 1.5
_FEWEST, _MOST = 4, 20_000


@dataclass(frozen=True)
class Plan:
    """Estimates for a whole study, on cores like this one."""

    study: Study
    """At the size that its goals will take, if it has any."""
    forecast: str | None
    timed: int
    failures: dict[int, Failure]
    """Among the timed samples."""
    sample_seconds: float
    core_seconds: float
    tasks: int
    disk_bytes: int
    """Before compression, which gains little on results and much on factors."""
    files: int


def plan_study(study: Study, until: Until | None = None) -> Plan:
    """Time the first samples on one core, once the trial has warmed the blocks."""
    with checking(study) as runner:
        try_study(study, runner)
        size, forecast = until.forecast(study, runner) if until else (study.samples, None)
        batch = _first_samples(study := study.sized(size), runner)
    timed, seconds, manifest = len(batch.samples), batch.wall_seconds, study.manifest()
    # A seal has two words of four bytes for each step.
    sample_bytes = sum(v.blank(1).nbytes for v in manifest.arrays) + 8 * len(manifest.steps)
    core_seconds = study.samples * seconds / timed
    return Plan(
        study=study,
        forecast=forecast,
        timed=timed,
        failures=batch.failures,
        sample_seconds=seconds / timed,
        core_seconds=core_seconds,
        tasks=min(math.ceil(core_seconds / TASK_SECONDS), study.samples),
        disk_bytes=study.samples * sample_bytes,
        files=(len(manifest.arrays) + 1) * (1 + len(manifest.chunks)),
    )


def _first_samples(study: Study, runner: Runner) -> Batch:
    size = (tiling := study.pipeline.tiling).size
    tiles = np.arange(min(-(-study.samples // size), max(_MOST // size, 10 * _FEWEST)))
    work = Work.of(tiling.samples(tiles), [True] * len(study.packed.steps))
    fewest = replace(work[: _FEWEST * size], seconds=math.inf if size == 1 else _TIMING_SECONDS)
    first = runner.compute_all(fewest).batch
    if len(tiles) <= _FEWEST or first.wall_seconds > _TIMING_SECONDS:
        return first
    rest = replace(work[_FEWEST * size :], seconds=_TIMING_SECONDS - first.wall_seconds)
    return Batch.joined([first, runner.compute_all(rest).batch])
