"""Recomputing one sample of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.simulation.batch import FAILED, GENERATOR, Batch, Failure, Work
from taxosim.simulation.changes.edits import find_edits
from taxosim.simulation.results import WARNED, Results, differences
from taxosim.simulation.runner.pool import borrowed
from taxosim.simulation.runs import Run
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.verification import read_chunk
from taxosim.simulation.study import Study, restore_study


@dataclass(frozen=True)
class Replay:
    """A sample as it comes out now, beside what the run holds."""

    study: Study
    batch: Batch
    stored: Batch
    stored_failure: Failure | None

    @property
    def failure(self) -> Failure | None:
        return next(iter(self.batch.failures.values()), None)

    def differing(self) -> list[str]:
        """The variables that are not what the run holds, among those that are stored and repeat."""
        if self.stored.status[0, 0] == FAILED and self.failure:
            return []  # The whole sample has failed, as it does in format 1 for any of its steps.
        outputs = self.study.pipeline.repeatable_outputs
        outputs |= {key: [*self.stored.steps[key]] for key in outputs if key == GENERATOR}
        old, new = (Results.of(each, outputs, "", exact=True) for each in (self.stored, self.batch))
        return [*{each.name: None for each in differences(old, new, 1) if each.name != WARNED}]


def replay_sample(run: Run, sample: int) -> Replay:
    """Recompute a sample. This executes the blocks that the run names."""
    manifest, stored_failure = load_manifest(folder := Folder(run.path)), run.failure(sample)
    study = restore_study(folder, manifest)
    found = manifest.differences(now := replace(study.manifest(), unlisted=manifest.unlisted))
    changes = [f"{key} is {old} in the run, {new} now" for key, old, new in found]
    if (edits := find_edits(manifest, now)).certain:
        changes += edits.lines
    if changes:
        raise InputError(
            f"{run.path} was made by other code, which has changed since, so it cannot be "
            "replayed:\n  " + "\n  ".join(changes)
        )
    index, row = divmod(manifest.shard.rows(sample), manifest.chunk_length)
    stored = read_chunk(folder, manifest, index)[1].part(slice(row, row + 1))
    with borrowed(study.packed) as runner:
        batch = runner.compute(Work.of([sample], [True] * len(study.packed.steps))).batch
    return Replay(study, batch, stored, stored_failure)


def data_frame(data: Any) -> pd.DataFrame:
    """A sample's data with one row a case. A matrix gives numbered columns; a flag is 0 or 1."""
    if isinstance(data, pd.DataFrame):
        return data
    columns = dict(_columns(data, ""))
    cases = max((len(column) for column in columns.values() if column.ndim), default=1)
    return pd.DataFrame(
        {
            name: pd.Series(column if column.ndim else column.repeat(cases))
            for name, column in columns.items()
        }
    )


def _columns(data: Any, name: str) -> list[tuple[str, NDArray[Any]]]:
    if is_dataclass(data):
        data = {field.name: getattr(data, field.name) for field in fields(data)}
    elif isinstance(data, tuple):
        names = getattr(data, "_fields", [f"x{at + 1}" for at in range(len(data))])
        data = dict(zip(names, data, strict=True))
    if isinstance(data, Mapping | pd.DataFrame):
        prefix = f"{name}_" if name else ""
        return [found for key in data for found in _columns(data[key], f"{prefix}{key}")]
    if data is None:
        return []
    try:
        values = np.asarray(data)
    except ValueError:
        return _columns(tuple(data), name)
    if values.ndim > 2 or (values.dtype == object and not values.ndim):
        raise InputError(f"--data: {name or 'the data'} is no vector, matrix or table of cases")
    values = values.astype(int) if values.dtype == bool else values
    if values.ndim < 2:
        return [(name or "x", values)]
    stem = f"{name}_" if name else "x"
    return [(f"{stem}{at + 1}", column) for at, column in enumerate(values.T)]
