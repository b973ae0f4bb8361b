"""Computing a run's stored samples again, before anything is added to them or deleted."""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from taxosim import environment
from taxosim.simulation.batch import DONE, Batch, Failure, Work
from taxosim.simulation.checks.recompute import recompute
from taxosim.simulation.checks.trial import EXTRA_SECONDS, NEEDED_SECONDS
from taxosim.simulation.results import Difference, Results
from taxosim.simulation.runner.runner import Runner
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.rebuilding import Stored
from taxosim.simulation.study import Study

ALL_SECONDS = 20.0
"""The most that computing all results in doubt may take."""
_MOST = 200
"""The samples to try from each end of a large run. A smaller one tries one in a hundred."""
_TRIES = 20
"""New code that fails in so many of a cell's samples, all of which worked before, does not work."""


def spot_check(study: Study, runner: Runner, run: Stored, manifest: Manifest) -> list[Difference]:
    """In some of the first and last samples. This sees what no rule can, as a changed library."""
    count = max(len(study.design.covering_cells()), min(2 + manifest.target // 100, _MOST))
    ends = [
        _by_turns(study, chunk).part(slice(count))
        for last in (False, True)
        for chunk in islice(_chunks(run, manifest, last=last), 1)
    ]
    if not ends:
        return []
    batch, turns = Batch.joined(ends), np.concatenate([np.arange(len(x.samples)) for x in ends])
    rows = np.unique(batch.samples, return_index=True)[1]
    batch = batch.part(rows[np.argsort(turns[rows], kind="stable")])
    expected = Results.of(batch, study.pipeline.repeatable_outputs, _machine(run)).done()
    needed = 2 * len(study.design.covering_cells()) if study.pipeline.codes else 2
    found, again = recompute(runner, expected[:needed], seconds=NEEDED_SECONDS)
    if found or again.wall_seconds > NEEDED_SECONDS:
        return found
    return recompute(runner, expected, seconds=again.wall_seconds + EXTRA_SECONDS).differences


def compare_all(
    study: Study, runner: Runner, run: Stored, manifest: Manifest, steps: Collection[str]
) -> list[Difference] | None:
    """How the stored results of these steps differ now, bit for bit. None if that takes long."""
    outputs = {
        key: names for key, names in study.pipeline.repeatable_outputs.items() if key in steps
    }
    found: dict[str, Difference] = {}
    deadline, forecast = time.monotonic() + ALL_SECONDS, 0.0
    for number, chunk in enumerate(_chunks(run, manifest), 1):
        rest = Results.of(chunk, outputs, _machine(run), exact=True)
        while (rest := rest.only(outputs.keys() - found.keys())).status and len(rest.samples):
            if time.monotonic() + forecast >= deadline:
                return None
            differing, again = recompute(runner, rest, seconds=1.0, patience=ALL_SECONDS)
            found = {each.step: each for each in differing} | found
            if not len(again.samples):
                break
            rest = rest[~np.isin(rest.samples, again.samples)]
            left = len(rest.samples) + (len(run.begun) - number) * len(chunk.samples)
            # By half, since the first samples may have had to compile.
            forecast = left * again.wall_seconds / max(len(again.samples), 2) / 2
    return list(found.values())


def first_breakage(
    study: Study, runner: Runner, run: Stored, steps: Collection[str]
) -> tuple[int, str, Failure] | None:
    """A sample and step that fails now, as in all of that cell's first samples that had worked."""
    chunk = next(_chunks(replace(run, without=()), run.manifest), None)
    if chunk is None:
        return None
    chunk, keys = _by_turns(study, chunk), list(study.pipeline.outputs)
    marks = dict(zip(chunk.steps, (chunk.status == DONE).T, strict=True))
    wanted = np.column_stack(
        [marks[k] if k in steps else np.zeros_like(chunk.warned[:, 0]) for k in keys]
    )
    cells, deadline = chunk.samples % len(study.design.cells), math.inf
    for cell in dict.fromkeys(cells.tolist()):
        failures: dict[str, tuple[int, str, Failure]] = {}
        worked = np.zeros(len(keys), dtype=bool)
        for row in np.flatnonzero(cells == cell)[:_TRIES]:
            if (untried := wanted[row] & ~worked).any():
                batch = runner.compute(Work.of(chunk.samples[[row]], untried, checking=True)).batch
                worked |= batch.status[0] == DONE
                failures = {
                    key: (s, key, why) for (s, key), why in batch.incidents.failures.items()
                } | failures
        for key in (key for key in failures if key in steps and not worked[keys.index(key)]):
            return failures[key]
        deadline = min(deadline, time.monotonic() + NEEDED_SECONDS)
        if time.monotonic() > deadline:
            break
    return None


def _machine(run: Stored) -> str:
    legs = run.manifest.legs
    machines = {environment.machine(each, leg.versions) for leg in legs for each in leg.processors}
    return machines.pop() if len(machines) == 1 else "several"


def _chunks(run: Stored, manifest: Manifest, *, last: bool = False) -> Iterator[Batch]:
    """The samples that have results, under their new numbers: from the first, or from the last."""
    direction = -1 if last else 1
    for index in run.begun[::direction]:
        chunk = run.read(index, manifest)
        chunk.samples = run.renumbering.forward(chunk.samples)
        rows = np.flatnonzero(chunk.status.any(axis=1) & (chunk.samples >= 0))
        if len(rows):
            yield chunk.part(rows[::direction])


def _by_turns(study: Study, chunk: Batch) -> Batch:
    """A sample at each level of each factor first, and then one of each cell in turn."""
    cells = chunk.samples % len(study.design.cells)
    order, turn = np.argsort(cells, kind="stable"), np.empty(len(cells), dtype=np.int64)
    turn[order] = np.arange(len(cells)) - np.searchsorted(cells[order], cells[order])
    return chunk.part(np.lexsort((~np.isin(cells, study.design.covering_cells()), turn)))
