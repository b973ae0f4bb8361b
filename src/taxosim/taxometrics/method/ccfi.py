"""The Comparison Curve Fit Index (Ruscio, Ruscio and Meron 2007).

The data's curve is compared with the average curve of samples from a dimensional and from a
categorical population. With ``fit`` the root mean square distance to each,

    CCFI = fit_dimensional / (fit_dimensional + fit_categorical).

Methods here return one value for each procedure of the settings, in their order.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxosim.taxometrics.method.curves import Curves, CurveSet, root_mean_square
from taxosim.taxometrics.method.indicators import Floats, Group, Indicators, Seeds
from taxosim.taxometrics.method.kernels.compiling import load_kernels
from taxosim.taxometrics.method.populations import (
    Population,
    categorical,
    comparison_seeds,
)
from taxosim.taxometrics.method.procedures import (
    PROCEDURES,
    all_curves,
    check_cases,
    check_indicators,
    chosen,
    for_estimating_groups,
)
from taxosim.taxometrics.method.settings import Settings

SMALLEST_GROUP = 10
"""Cases in each putative group when their base rate is estimated."""
_BLOCK_VALUES = 500_000
"""Values drawn at once: enough to dwarf the cost of a call, and few enough for the cache."""


def ccfi(fit_dimensional: Floats, fit_categorical: Floats) -> Floats:
    """From 0, dimensional, to 1, categorical. Two perfect fits are equally good: .5."""
    both = fit_dimensional + fit_categorical
    index = np.full(both.shape, 0.5)
    np.divide(fit_dimensional, both, out=index, where=both != 0)
    return index


def with_mean(values: Floats) -> Floats:
    """The values of the procedures, along the first axis, followed by their mean."""
    return np.concatenate([values, values.mean(axis=0, keepdims=True)])


def joined(blocks: Sequence[CurveSet]) -> CurveSet:
    """The curves of all their samples."""
    if len(blocks) == 1:
        return blocks[0]
    return {name: Curves.join([block[name] for block in blocks]) for name in blocks[0]}


def prepare(*settings: Settings, cores: int) -> None:
    """Load the kernels that these settings need, before threads or workers wait for them."""
    own = [name for each in settings for used in chosen(each) for name in used.kernels]
    slowest_first = *own[:1], "copula", *own[1:], "sampling", "factors", "ranking"
    load_kernels(*slowest_first, cores=cores)


class Misfit(NamedTuple):
    """For each procedure, the data's distance from a population's mean curve over its samples'
    median distance, and the share of curves that lie as far, the data's included.
    """

    ratio: Floats
    p: Floats


class DataCurves:
    """A data set's curves, and their fit to any population's.

    With ``panels`` every curve of a procedure is kept, and not only their average.
    """

    def __init__(self, data: Indicators, settings: Settings, *, panels: bool = False) -> None:
        check_indicators(settings, data.k)
        check_cases(settings, data.n)
        self.data, self.settings, self._panels = data, settings, panels
        self.observed = all_curves(data.samples, data, settings, panels)
        self._averaged = {key: (curves.x, curves.mean()) for key, curves in self.observed.items()}

    def seeds(self, rng: np.random.Generator, *populations: int) -> Seeds:
        """Seeds for as many comparison samples as the settings ask for, of one or so many."""
        return comparison_seeds(rng, *populations, self.settings.comparison_samples)

    def simulate(self, population: Population, seeds: Seeds) -> CurveSet:
        """The curves of one sample for each seed, analysed exactly as the data were."""
        size = max(_BLOCK_VALUES // (self.data.n * self.data.k * math.prod(population.shape)), 1)
        blocks = [
            all_curves(
                population.draw(seeds[..., at : at + size, :, :]),
                self.data,
                self.settings,
                self._panels,
            )
            for at in range(0, seeds.shape[-3], size)
        ]
        return joined(blocks)

    def fit(self, simulated: CurveSet, redraws: Floats | None = None) -> Floats:
        """The distance from each averaged curve of the data to the samples' average.

        ``redraws`` has the samples' weights in other averages, whose distances follow in rows.
        """
        fits = []
        for key, curves in simulated.items():
            means = curves.mean()
            if redraws is not None:
                others = redraws.astype(np.float32) @ curves.y[..., 0, :]
                means = np.concatenate([means[..., None, :], others], axis=-2)
            fits.append(PROCEDURES[key].fit(self._averaged[key], (curves.x, means), self.settings))
        return np.stack(fits, axis=-1)

    def fit_at(self, seeds: Seeds, redraws: Floats | None, base_rates: Floats) -> Floats:
        """Some points of a profile: a ``fit`` to the categorical population at each base rate."""
        populations = categorical(self.data, self.data.classify(base_rates))
        return self.fit(self.simulate(populations, seeds), redraws)

    def misfit(self, simulated: CurveSet) -> Misfit:
        """Are the data's curves as near a population's mean curve as its own samples' are?"""
        rows = []
        for key, curves in simulated.items():
            mean, count = curves.mean(), len(curves.y)
            # Each sample is set against the mean of the others, as the data are not in it either.
            own = root_mean_square(curves.y[:, 0] - mean) * count / max(count - 1, 1)
            data = root_mean_square(self._averaged[key][1] - mean)
            ratio = data / typical if (typical := np.median(own)) else np.nan
            rows.append((ratio, (1 + (own >= data).sum()) / (1 + count)))
        return Misfit(*np.array(rows).T)

    def simulate_both(self, taxon: Group, rng: np.random.Generator) -> CurveSet:
        """Independent samples of two populations: the dimensional, and the categorical."""
        populations = categorical(self.data, taxon & np.array([[False], [True]]))
        return self.simulate(populations, self.seeds(rng, 2))

    def ccfis(self, both: CurveSet) -> Floats:
        """The CCFIs from averaged curves, against those of ``simulate_both``."""
        return ccfi(*self.fit(both))

    def base_rates(self) -> Floats:
        """The base rate by each procedure's formula."""
        return np.array([self._base_rate(key) for key in self.observed])

    def _base_rate(self, key: str) -> float:
        return PROCEDURES[key].base_rate(*self._averaged[key], self.settings)

    def estimated_taxon(self) -> Group:
        """The putative taxon where no groups are known: cut at the mean of two formulas."""
        settings = for_estimating_groups(self.settings, self.data.k)
        drawn = self.observed.keys() >= set(settings.procedures)
        source = self if drawn else DataCurves(self.data, settings)
        estimates = [source._base_rate(key) for key in settings.procedures]
        defined = [estimate for estimate in estimates if not math.isnan(estimate)] or [0.5]
        return self.data.classify(sum(defined) / len(defined), smallest=SMALLEST_GROUP)


def _residuals(observed: Curves, both: Curves) -> Floats:
    residuals: Floats = observed.y[0] - both.y.mean(axis=1, dtype=np.float64)
    return residuals


def curve_ccfis(observed: Curves, both: Curves) -> Floats:
    """A CCFI for each curve of the panel, against its own curves from ``simulate_both``."""
    return ccfi(*root_mean_square(_residuals(observed, both)))


def subset_ccfi(observed: Curves, both: Curves, kept: Sequence[int]) -> float:
    """The CCFI from the average of the curves ``kept``."""
    return float(ccfi(*root_mean_square(_residuals(observed, both)[:, list(kept)].mean(axis=1))))


def trimmed_means(values: Floats, trims: Sequence[float]) -> list[float]:
    """The mean without ⌊count · trim⌋ values at each end; at .5 that is the median."""
    ordered, count = sorted(values.tolist()), len(values)
    dropped = (min(int(count * trim + 1e-9), (count - 1) // 2) for trim in trims)
    return [sum(ordered[each : count - each]) / (count - 2 * each) for each in dropped]
