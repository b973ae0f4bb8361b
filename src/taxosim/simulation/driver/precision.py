"""The rounds in which a run grows until its Monte Carlo errors are small enough.

Each size follows from the results of the first samples up to the size before it. So every run of
a spec and seed passes through the same sizes, and one that is resumed finds them again.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from taxosim.errors import InputError, TaxosimError
from taxosim.options import named
from taxosim.simulation.batch import Batch, Work
from taxosim.simulation.runner.runner import Runner
from taxosim.simulation.store.reader import assemble
from taxosim.simulation.study import Study
from taxosim.simulation.tables.goals import FEWEST, Goal, Standing, parse_goals, standing
from taxosim.simulation.tables.requests import default_tables
from taxosim.simulation.tables.source import Source
from taxosim.simulation.variables import MAX_SAMPLES

LEAST_GROWTH, MOST_GROWTH = 1.05, 4
"""A long jump from a rough estimate of the error would overshoot."""
UNASKED_SAMPLES = 10_000_000
"""A goal that takes more than this needs a cap, since it is more likely a slip."""
PILOT_SECONDS = (1.0, 15.0)
"""A pilot doubles until the first has passed; if its rows are still too small, the second."""


@dataclass(frozen=True)
class Until:
    """The goals of a run, in a design of so many cells."""

    goals: Sequence[Goal]
    cells: int
    cap: int | None = None

    @classmethod
    def of(cls, study: Study, texts: Sequence[str], *, capped: bool = False) -> "Until":
        """With ``capped``, the study's size is the cap. Otherwise it plays no part."""
        default = default_tables(study.pipeline.variables, list(study.factors))
        variables = {variable.name: variable for variable in study.variables}
        goals = parse_goals(texts, study.spec.get("tables") or default, variables)
        return cls(goals, len(study.design.cells), study.samples if capped else None)

    @property
    def first(self) -> int:
        return self._size(FEWEST)

    def sizes(
        self, stored: int, read: Callable[[], xr.Dataset], say: Callable[[str], None]
    ) -> Iterator[int]:
        """The size of each round, which the caller computes before asking for the next.

        ``stored`` is the size that the run has already, which is finished first. ``read`` opens it.
        """
        size, limit = self.first, self.cap or MAX_SAMPLES
        yield (have := max(min(stored, limit), size))
        cube = read()
        while True:
            found = _furthest(standings := self._standings(cube.isel(sample=slice(size))))
            if found.factor <= 1 and size < have:
                # The run is past where it would have stopped, and all of it will be shown.
                size = have
            elif found.factor <= 1 or size == limit:
                if missed := [each for each in standings if each.unusable]:
                    raise TaxosimError(
                        f"Not precise enough: with {_told(missed[0], size)} The run is intact."
                    )
                verdict = "Precise enough" if found.factor <= 1 else "Not precise enough at the cap"
                say(f"{verdict}: with {_told(found, size)}")
                return
            else:
                growth = min(max(found.factor, LEAST_GROWTH), MOST_GROWTH)
                judged, size = size, self._size(size * growth)
                if size > have:
                    self._check_within_reach(found, judged)
                    say(f"With {_told(found, judged)}")
                    yield (have := size)
                    cube = read()

    def forecast(self, study: Study, runner: Runner) -> tuple[int, str]:
        """The size that the goals will take, from a pilot; and that in words."""
        batches: list[Batch] = []
        size, start = 0, time.perf_counter()
        while True:
            work = Work.of(range(size, size := max(2 * size, 4)), [True] * len(study.packed.steps))
            batches.append(runner.compute_all(work).batch)
            found = _furthest(self._standings(_cube(study.sized(size), Batch.joined(batches))))
            seconds = PILOT_SECONDS[found.fewest < found.enough]
            if found.factor <= 1 or time.perf_counter() - start > seconds:
                break
        pilot = f"in a pilot of {size:,} samples {found}"
        if not found.known:
            raise InputError(f"Cannot forecast {named('until')}: {pilot}.")
        needed = _rough(size * found.factor / self.cells)
        more = ", which is past the cap" if needed * self.cells > (self.cap or MAX_SAMPLES) else ""
        words = f"about {needed:,} replications{more}; {pilot}"
        return self._size(max(needed * self.cells, FEWEST)), words

    def _size(self, samples: float) -> int:
        """Rounded up to whole replications, as far as the cap allows."""
        return min(math.ceil(samples / self.cells) * self.cells, self.cap or MAX_SAMPLES)

    def _standings(self, cube: xr.Dataset) -> list[Standing]:
        source = Source(cube)
        return [standing(source, goal) for goal in self.goals]

    def _check_within_reach(self, found: Standing, size: int) -> None:
        if not found.known:
            if size >= FEWEST * max(self.cells, 10):
                raise TaxosimError(f"Gave up: with {_told(found, size)} The run is intact.")
        elif self.cap is None and size * found.factor > UNASKED_SAMPLES:
            raise TaxosimError(
                f"With {_told(found, size)} To go on, give a cap with {named('samples')}. "
                "The error of a share is in percentage points: 0.5, not 0.005."
            )


def _furthest(standings: Sequence[Standing]) -> Standing:
    """That of the goal which takes the most samples."""
    return max(standings, key=lambda own: own.factor)


def _told(found: Standing, size: int) -> str:
    known = 1 < found.factor < math.inf
    forecast = f" It takes about {_rough(size * found.factor):,}." if known else ""
    return f"{size:,} samples {found}.{forecast}"


def _rough(count: float) -> int:
    """Rounded up to two significant digits."""
    step = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return int(math.ceil(count / step) * step)


def _cube(study: Study, batch: Batch) -> xr.Dataset:
    """The cube that a run of these samples would have."""
    manifest = study.manifest()
    cube = assemble(manifest, manifest.arrays_of(batch))
    warned = map(np.flatnonzero, batch.warned.T)
    cube.encoding["warned"] = dict(zip(manifest.steps, warned, strict=True))
    return cube
