"""The one check that samples repeat. Its callers only choose what to expect."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from taxosim import environment
from taxosim.simulation.batch import PENDING, Batch, Work
from taxosim.simulation.results import Difference, Results, differences
from taxosim.simulation.runner.runner import Runner

_PATIENCE = 600.0
"""These samples have finished before, but a busy machine may need minutes to load a library."""
_UNKNOWN = -1


class Recomputed(NamedTuple):
    differences: list[Difference]
    """Those of the generator come first."""
    batch: Batch


def recompute(
    runner: Runner,
    expected: Results,
    *,
    seconds: float = math.inf,
    patience: float = _PATIENCE,
    backwards: bool = False,
) -> Recomputed:
    """Compute the samples again in their order, as many as are begun within so many seconds."""
    steps, absent = runner.study.steps, np.full(len(expected.samples), PENDING)
    wanted = np.column_stack([expected.status.get(key, absent) != PENDING for key in steps])
    work = Work(expected.samples, wanted, seconds, checking=True, backwards=backwards)
    outcome = runner.compute_all(work[wanted.any(axis=1)], patience)
    batch = outcome.batch
    if expected.exact:  # What is not shown to be the same counts as different.
        for sample, column in outcome.overdue:
            batch.status[batch.samples == sample, column:] = _UNKNOWN
    else:  # Too little time or memory here says nothing of the numbers.
        batch = batch.part(~np.isin(batch.samples, [sample for sample, _ in outcome.interrupted]))
    outputs = {key: list(own) for key, own in expected.values.items()}
    now = Results.of(batch, outputs, environment.machine(), exact=expected.exact)
    found = []
    for each in differences(expected, now, runner.study.tiling.cells):
        failure = batch.incidents.failures.get((each.sample, each.step))
        found.append(replace(each, cause=failure.cause) if failure else each)
    return Recomputed(found, outcome.batch)
