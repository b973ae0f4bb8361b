"""A seed that is left over from a script gives every replication of a cell the same data."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from taxosim.simulation.batch import DATA, GENERATOR, Work
from taxosim.simulation.blocks import summaries
from taxosim.simulation.blocks.pipeline import Pipeline
from taxosim.simulation.blocks.streams import BatchStreams
from taxosim.simulation.results import Results, differences
from taxosim.simulation.runner.serving import Server
from taxosim.simulation.usercode.python.generators import global_state, seed_global
from taxosim.simulation.usercode.r.functions import RFunction, endings

SEEDING = r"(?i:seed|random_?state)|default_rng|\bRandom\b|PCG64|MT19937|Philox|subprocess"
"""Code that has none of these words is taken to mean its fixed data."""
_REPLICATIONS = 16
"""Counts from numpy's global generator may agree by chance in fewer."""


def cell_with_fixed_data(
    server: Server, cells: Sequence[int], seconds: float
) -> tuple[int, bool] | None:
    """In a runner: a cell whose generator ignores its streams, and whether all analyses do too."""
    pipeline = replace(server.pipeline, streams=_Listening, uses_global=True)
    deadline, found = time.monotonic() + seconds, None
    for cell in cells:
        if _has_fixed_data(pipeline, cell):
            if _has_fixed_results(pipeline, cell):
                return cell, True
            found = found or (cell, False)
        if time.monotonic() > deadline:
            break
    return found


def reseeding_function(server: Server, cells: Sequence[int], seconds: float) -> str | None:
    """In a runner: an R function that leaves R's generator in one state in two replications, or a
    generator that mentions a seed and gives them the same data.
    """
    pipeline, deadline = server.pipeline, time.monotonic() + seconds
    code = pipeline.codes.get(GENERATOR)
    suspect = code.name if isinstance(code, RFunction) and code.mentions(SEEDING) else None
    for cell in cells:
        conditions, ends, data = pipeline.conditions(np.array([cell])), [], list[Any]()
        endings()
        for sample in cell + len(pipeline.addressing.design.cells) * np.arange(_REPLICATIONS):
            work = Work.of([sample], [len(data) < 2] * len(pipeline.steps), checking=True)
            data.append(pipeline.compute(work, conditions).values[DATA][0])
            ends.append(endings())
            if len(data) > 1 and not (suspect and (data[-1] == data[0]).all() and data[0][0] > 1):
                break
        else:
            return suspect
        if same := dict(ends[0].items() & ends[1].items()):
            return min(same)
        if time.monotonic() > deadline:
            break
    return None


def _has_fixed_data(pipeline: Pipeline, cell: int) -> bool:
    samples = np.array([cell, cell + pipeline.tiling.stride])
    streams = BatchStreams(pipeline.addressing.of(samples), pipeline.steps[0].key)
    conditions, ends = pipeline.conditions(samples[:1]), set()
    _Heard.used = False
    for sample, words in zip(samples.tolist(), streams.words("global"), strict=True):
        pipeline.position[1], pipeline.position[2] = sample, 0
        try:
            parts = list(summaries.numbers(pipeline.data(sample, conditions)))
        except (Exception, SystemExit):
            return False
        finally:
            pipeline.position[2] = -1
        end = global_state()
        seed_global(words)
        ends |= {end} - {global_state()}  # After np.random.seed(123), it always ends in one place.
        if _Heard.used:
            return False
    constant = all(len(np.unique(part)) <= 1 for part in parts) and any(len(x) > 1 for x in parts)
    return len(ends) < 2 and not constant


def _has_fixed_results(pipeline: Pipeline, cell: int) -> bool:
    """With the drawn parameters held at those of the first replication."""
    samples = cell + pipeline.tiling.stride * np.arange(_REPLICATIONS)
    work = Work.of(samples, [True] * len(pipeline.steps), seconds=1.0)
    batch = pipeline.compute(work, pipeline.conditions(samples[:1].repeat(len(samples))))
    results = Results.of(batch, pipeline.outputs, "", exact=True)
    first = replace(results[np.zeros_like(batch.samples)], samples=batch.samples)
    varies = any(differences(first, results, 1)) or not all(s.repeatable for s in pipeline.steps)
    return not (_Heard.used or varies) and not batch.failures


class _Heard(Generator):
    """Notes whether it is used at all. Drawing with a probability of 0 takes no number from it."""

    used = False

    def __getattribute__(self, name: str) -> Any:
        _Heard.used |= name != "__class__"
        return super().__getattribute__(name)


class _Listening(BatchStreams):
    kind = _Heard
