"""Which steps run on which samples of a batch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from taxosim.expressions import Filter
from taxosim.simulation.batch import (
    DONE,
    PENDING,
    SKIPPED,
    Batch,
    Work,
)
from taxosim.simulation.blocks.binding import Values
from taxosim.simulation.blocks.steps import Step


def mark_planned(batch: Batch, steps: Sequence[Step], work: Work, tile: int) -> None:
    """In a blank batch of whole tiles, mark each step that is to run as done already."""
    status, keys, conditions = batch.status, list(batch.steps), batch.values
    status[work.wanted], status[:, 0] = DONE, DONE
    uses = [(at, keys.index(key)) for at, step in enumerate(steps) for key in step.needs]
    for column, step in reversed(list(enumerate(steps))):
        if step.tile > 1:
            status[:, column] = status[:, column].reshape(-1, tile).any(axis=1).repeat(tile)
        for key in step.needs:
            status[:, keys.index(key)] |= status[:, column]
    for column, step in enumerate(steps):
        if step.where:
            status[~np.broadcast_to(applies(step.where, conditions), len(work)), column] = SKIPPED
    for later, earlier in uses:
        status[status[:, earlier] == SKIPPED, later] = SKIPPED
    for (sample, column), failure in work.skip.items():
        for row in np.flatnonzero(batch.samples == sample).tolist():
            columns = [column] if column else np.flatnonzero(status[row] == DONE).tolist()
            status[row, columns] = PENDING
            if failure:
                batch.fail(row, columns, failure)
    for later, earlier in uses:
        status[(status[:, earlier] == PENDING) & (status[:, later] == DONE), later] = PENDING


def applies(where: Filter, conditions: Values) -> NDArray[np.bool_]:
    values = {name: conditions[name] for name in where.names}
    values = {name: x if x.dtype == object else x.astype(float) for name, x in values.items()}
    return np.asarray(where.matches(values) == 1)
