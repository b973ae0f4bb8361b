"""The probability of a taxon in one data set, and what these data could have shown."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from taxosim.taxometrics.method.classifier.lookalikes import BATCH, Lookalikes
from taxosim.taxometrics.method.classifier.network import bundled
from taxosim.taxometrics.method.classifier.statistics import (
    FEWEST_CASES,
    MEAN_R,
    SD_OF_R,
    Array,
    statistics_of,
)
from taxosim.taxometrics.method.indicators import canonical_order

TAXON_ABOVE = 0.80
"""This and ``Evidence.dimension_below`` were chosen on other seeds than the reported rates'."""

MOST_FALSE_TAXA = 0.20
WANTED_POWER = 0.80
BASE_RATES = (0.05, 0.10, 0.25, 0.50)
_EASIEST_FIRST = sorted(BASE_RATES, key=lambda rate: abs(rate - 0.25))
SEPARATIONS = (2.0, 3.0, 4.0, 6.0, 10.0)
"""Between the groups on the common factor, in its SDs within them."""
ROUNDS = 5
"""Of ``lookalikes.BATCH`` dimensions each."""
Check = int | tuple[float, float]
"""A round of dimensions, or a taxon's base rate and separation."""
CHECKS: list[Check] = [*range(ROUNDS), *product(BASE_RATES, SEPARATIONS)]
_GLANCE = 15
_MOST_SD_OF_R = 0.3
"""Correlations vary more in one training set of a thousand. A circumplex would pass for a taxon."""


class Detectable(NamedTuple):
    """The least separation that is found with ``WANTED_POWER``, and the indicators' d there."""

    base_rate: float
    separation: float | None
    validity: float | None


def _simulate(lookalikes: Lookalikes, check: Check) -> Any:
    return lookalikes.dimensions(check) if isinstance(check, int) else lookalikes.taxa(*check)


class Evidence:
    """For cases by three or more indicators. Each simulation runs when it is first needed.

    ``quick`` is for studies: a check ends early where its first samples leave little doubt.
    """

    def __init__(self, x: Array, *, quick: bool = False) -> None:
        self._x, self._quick = np.ascontiguousarray(x[canonical_order(x)].T), quick
        found = statistics_of(self._x[None])
        self.probability = float(bundled().probability(found)[0])
        self.few_cases = len(x) < FEWEST_CASES
        self.binary = bool(((x == x.min(axis=0)) | (x == x.max(axis=0))).all())
        self.unfamiliar = bundled().is_unfamiliar(found)[0] or found[0, SD_OF_R] > _MOST_SD_OF_R
        # The less the data can show, the more taxa get a middling probability.
        self.dimension_below = min(0.24, len(x) * float(found[0, MEAN_R]) / 650)
        self._simulated: dict[Check, Any] = {}

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self._x)

    def simulate_all(self, parallel_map: Callable[..., Iterable[Any]]) -> None:
        """All ``CHECKS`` now, side by side."""
        found = parallel_map(partial(_simulate, self._lookalikes), CHECKS)
        self._simulated = dict(zip(CHECKS, found, strict=True))

    def _result(self, check: Check) -> Any:
        if check not in self._simulated:
            self._simulated[check] = _simulate(self._lookalikes, check)
        return self._simulated[check]

    def _taxa(self, base_rate: float, separation: float) -> tuple[float, float]:
        """The share of such taxa that are found, and their indicators' d."""
        probabilities, validity = self._result((base_rate, separation))
        return float((probabilities > TAXON_ABOVE).mean()), validity

    @cached_property
    def false_taxon_rate(self) -> float:
        """The share of dimensions like these data whose probability would make them taxa."""
        return float(np.mean([self._result(at) > TAXON_ABOVE for at in range(ROUNDS)]))

    def found(self, base_rate: float) -> list[float]:
        """The share of such taxa that are found, at each of the ``SEPARATIONS``."""
        return [self._taxa(base_rate, separation)[0] for separation in SEPARATIONS]

    @cached_property
    def detectable(self) -> list[Detectable]:
        """For each base rate, by interpolation, the separation from which on taxa are found."""
        return [self._least(base_rate) for base_rate in BASE_RATES]

    def _least(self, base_rate: float) -> Detectable:
        found, validities = np.transpose([self._taxa(base_rate, each) for each in SEPARATIONS])
        if found[-1] < WANTED_POWER:
            return Detectable(base_rate, None, None)
        least = SEPARATIONS[0]
        if (missed := np.flatnonzero(found < WANTED_POWER)).size:
            around = slice(missed[-1], missed[-1] + 2)
            least = float(np.interp(WANTED_POWER, found[around], SEPARATIONS[around]))
        return Detectable(base_rate, least, float(np.interp(least, SEPARATIONS, validities)))

    @cached_property
    def tells_dimensions_apart(self) -> bool:
        """Whether few enough dimensions like these data would pass for taxa."""
        for count in (_GLANCE, BATCH) if self._quick else ():
            called = self._lookalikes.dimensions(0, count) > TAXON_ABOVE
            if called.sum() <= (count - _GLANCE) // 8:
                return True
        return self.false_taxon_rate <= MOST_FALSE_TAXA

    @cached_property
    def could_show_a_taxon(self) -> bool:
        """Whether the clearest taxon would be found at some base rate."""
        return any(map(self._could_show, _EASIEST_FIRST))

    def _could_show(self, base_rate: float) -> bool:
        clearest = base_rate, SEPARATIONS[-1]
        if self._quick and (self._lookalikes.taxa(*clearest, _GLANCE)[0] > TAXON_ABOVE).all():
            return True
        return self._taxa(*clearest)[0] >= WANTED_POWER
