"""The whole analysis of one data set: classic and skew-adjusted CCFIs, base rate and verdict."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from taxosim.taxometrics.method.ccfi import DataCurves, Misfit, ccfi, joined, with_mean
from taxosim.taxometrics.method.classifier.evidence import Evidence
from taxosim.taxometrics.method.curves import CurveSet
from taxosim.taxometrics.method.indicators import (
    Floats,
    Group,
    Indicators,
    Seeds,
    canonical_order,
    resampled_rows,
)
from taxosim.taxometrics.method.populations import (
    CATEGORICAL,
    DIMENSIONAL,
    SKEWED,
    Population,
    Structure,
)
from taxosim.taxometrics.method.profile import (
    height,
    peak,
    profile_parts,
    smooth_profile,
    triangular,
    weighted_base_rate,
)
from taxosim.taxometrics.method.settings import Settings
from taxosim.taxometrics.method.verdict import Verdict

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in ``map``. The calls are independent and can be pickled, so they may run on any
threads or workers."""

Source = Literal["given", "peak", "weighted", "formula"]
"""Of a base rate. ``formula`` is for a profile that shows no taxon: it only cuts the groups."""

SMALLEST_GROUP = 50
LOWEST_BASE_RATE = 0.10
"""The least that taxometrics asks of a putative group, as a count and as a share."""
_REDRAWS = 30
_WORK_OF_AN_ITEM = 10_000_000
PEAK_RANGE = (0.10, 0.90)
"""The base rates at which a profile's height counts. Beyond them the categorical population is
hardly different from one dimension, and any profile drifts towards .5."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """A data set, and where its putative groups come from.

    A ``profile`` (its base rates) decides the CCFIs if there is one; else ``taxon`` does, or else
    ``base_rate``. ``skew_adjust`` adds the skew-adjusted CCFI, and takes the verdict from the
    probability of a taxon; both need three indicators. ``diagnose`` prepares for the Monte Carlo
    errors, and changes nothing else.
    """

    x: Floats
    settings: Settings
    taxon: Group | None = None
    base_rate: float | None = None
    profile: Floats | None = None
    skew_adjust: bool = True
    diagnose: bool = False

    @property
    def dimensions(self) -> tuple[Structure, ...]:
        """The dimensional populations that the data are compared with."""
        adjusts = self.skew_adjust and self.x.shape[1] > 2
        return (DIMENSIONAL, SKEWED) if adjusts else (DIMENSIONAL,)

    @property
    def profile_parts(self) -> list[Floats]:
        """The profile's base rates, as the items of a ``Map``."""
        if self.profile is None:
            return []
        return profile_parts(self.profile, self._work, self.settings.comparison_samples)

    @property
    def sample_parts(self) -> int:
        """The items of a ``Map`` among which one population's samples are shared out."""
        samples = self.settings.comparison_samples
        return min(math.ceil(samples * self._work / _WORK_OF_AN_ITEM), samples)

    @property
    def items(self) -> int:
        """All that ``assess`` hands to its ``Map``."""
        return (len(self.dimensions) + 1) * self.sample_parts + len(self.profile_parts)

    @property
    def _work(self) -> int:
        """For one sample: each indicator sorts all values."""
        return int(self.x.size * self.x.shape[1])

    def putative_taxon(self, data: Indicators) -> Group:
        """The given taxon, or the classification at the given base rate."""
        if self.taxon is not None:
            return self.taxon
        assert self.base_rate is not None
        return data.classify(self.base_rate)

    def rows(self, rows: Any) -> "Setup":
        """The same setup for these cases."""
        taxon = None if self.taxon is None else self.taxon[rows]
        return replace(self, x=self.x[rows], taxon=taxon)


class Index(NamedTuple):
    """CCFIs against one kind of dimension: one for each procedure, and then their mean.

    With a ``profile`` (procedures and mean, base rates), ``ccfi`` holds its triangular
    aggregates, ``peaks`` the base rates at its smoothed peaks, and ``at_peak`` the smoothed mean
    profile's height within ``PEAK_RANGE``.
    """

    ccfi: Floats
    profile: Floats | None = None
    peaks: Floats | None = None
    at_peak: float | None = None


@dataclass(frozen=True)
class Findings:
    """What ``assess`` finds.

    ``simulated`` has the curves of the comparison samples: ``dimensional``, ``skewed`` where
    computed, and ``categorical``, which is fitted to ``taxon``. With a profile, that is the
    classification at ``base_rate``, which comes from its ``source``.
    """

    classic: Index
    skew_adjusted: Index | None
    verdict: Verdict
    base_rate: float
    taxon: Group
    source: Source
    formula_base_rates: Floats
    weighted_base_rates: Floats | None
    observed: CurveSet
    simulated: dict[str, CurveSet]
    diagnostics: "Diagnostics"


def _redraws(setup: Setup) -> Floats:
    """Each comparison sample's weight in each bootstrap resample of them.

    All populations share the weights, as a profile's points share their seeds. The CCFIs then
    vary as they would with other seeds, jumps of the peak included.
    """
    count = setup.settings.comparison_samples
    size = _REDRAWS if setup.diagnose and count > 1 else 0
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size) / count


def _index(base_rates: Floats | None, dimensional: Floats, categorical: Floats) -> Index:
    """From the fits to both populations."""
    if base_rates is None:
        return Index(with_mean(ccfi(dimensional, categorical)))
    profile = with_mean(ccfi(dimensional, categorical).T)
    peaks = [peak(base_rates, row) for row in profile]
    aggregates = [triangular(base_rates, *each) for each in zip(profile, peaks, strict=True)]
    at_peak = height(base_rates, profile[-1], *PEAK_RANGE)
    return Index(np.array(aggregates), profile, np.array(peaks), at_peak)


@dataclass(frozen=True)
class Diagnostics:
    """How far the CCFIs can be trusted. Each answer is computed when it is first asked for.

    ``profile`` has the fits at the base rates, for the samples and then for each redraw of them.
    The populations are large, so they are not kept, but fitted again to ``taxon``.
    """

    setup: Setup
    taxon: Group
    seeds: dict[str, Seeds]
    simulated: dict[str, CurveSet]
    profile: Floats | None

    @cached_property
    def errors(self) -> dict[str, Floats]:
        """The CCFIs' Monte Carlo errors against each dimension; none from one sample."""
        if not len(weights := _redraws(self.setup)):
            return {}
        curves = DataCurves(Indicators(self.setup.x), self.setup.settings)

        def fits(structure: Structure) -> Floats:
            return curves.fit(self.simulated[structure.name], weights)[1:]

        categorical = fits(CATEGORICAL) if self.profile is None else self.profile[1:]
        index = partial(_index, self.setup.profile)
        return {
            each.name: np.std([x.ccfi for x in map(index, fits(each), categorical)], 0, ddof=1)
            for each in self.setup.dimensions
        }

    @cached_property
    def misfits(self) -> dict[str, Misfit]:
        """The absolute fit of each population."""
        curves, found = DataCurves(Indicators(self.setup.x), self.setup.settings), {}
        for each in (*self.setup.dimensions, CATEGORICAL):
            drawn = each.fit(curves.data, self.taxon), self.seeds[each.name]
            found[each.name] = _misfit(curves, self.simulated[each.name], *drawn)
        return found


def assess(
    setup: Setup,
    rng: np.random.Generator,
    parallel_map: Map = map,
    evidence: Evidence | None = None,
) -> Findings:
    """Analyse a data set. The order of its rows changes nothing, not even by rounding.

    ``evidence`` is that of the same data, where it is at hand already.
    """
    order = canonical_order(setup.x, setup.taxon)
    setup = setup.rows(order)
    curves = DataCurves(Indicators(setup.x), setup.settings)
    data, seeds, rates = curves.data, curves.seeds(rng), setup.profile
    used: dict[str, Seeds] = {}
    simulated: dict[str, CurveSet] = {}

    def simulate(structure: Structure, taxon: Group | None, seeds: Seeds) -> CurveSet:
        draw = partial(curves.simulate, structure.fit(data, taxon))
        parts = list(parallel_map(draw, np.array_split(seeds, setup.sample_parts)))
        used[structure.name], simulated[structure.name] = seeds, joined(parts)
        return simulated[structure.name]

    fits = {each.name: curves.fit(simulate(each, None, seeds)) for each in setup.dimensions}
    if rates is None:
        taxon, profile = setup.putative_taxon(data), None
        categorical = curves.fit(simulate(CATEGORICAL, taxon, curves.seeds(rng)))
    else:
        fit_at = partial(curves.fit_at, seeds, _redraws(setup))
        points = parallel_map(fit_at, setup.profile_parts)
        profile = np.concatenate(list(points)).swapaxes(0, 1)
        categorical = profile[0]
    indices = {name: _index(rates, fit, categorical) for name, fit in fits.items()}

    classic, adjusted = indices[DIMENSIONAL.name], indices.get(SKEWED.name)
    if adjusted is None:
        verdict = Verdict(classic.ccfi[-1], withheld=setup.skew_adjust)
    else:
        verdict = Verdict(classic.ccfi[-1], adjusted.ccfi[-1], evidence or Evidence(setup.x))

    formulas, weighted = with_mean(curves.base_rates()), None
    source: Source = "given"
    if rates is None:
        base_rate = float(taxon.mean())
    else:
        assert classic.peaks is not None
        assert classic.profile is not None
        own = classic.profile[:-1]
        weighted = np.array([weighted_base_rate(rates, rows) for rows in [*own, own]])
        source = _source(rates, classic.profile[-1], verdict)
        if source == "formula":
            taxon = _usable_taxon(data, formulas[:-1])
            base_rate = float(taxon.mean())
        else:
            base_rate = float(classic.peaks[-1] if source == "peak" else weighted[-1])
            taxon = data.classify(base_rate)
        simulate(CATEGORICAL, taxon, seeds)
    return Findings(
        classic=classic,
        skew_adjusted=adjusted,
        verdict=verdict,
        base_rate=base_rate,
        taxon=taxon[order.argsort()],
        source=source,
        formula_base_rates=formulas,
        weighted_base_rates=weighted,
        observed=curves.observed,
        simulated=simulated,
        diagnostics=Diagnostics(setup, taxon, used, simulated, profile),
    )


def _source(base_rates: Floats, profile: Floats, verdict: Verdict) -> Source:
    """A profile that is highest at an end has no peak, and its end estimates nothing.

    That is usual for a dimension, whose profile also stays below .5.
    """
    at, grid = peak(base_rates, profile), smooth_profile(base_rates, profile)[0]
    at_an_end = at in (grid[0], grid[-1])
    if verdict.leans_categorical:
        return "weighted" if at_an_end else "peak"
    real = PEAK_RANGE[0] < at < PEAK_RANGE[1] and height(base_rates, profile, at, at) > 0.5
    return "peak" if real and not at_an_end else "formula"


def _usable_taxon(data: Indicators, formula_base_rates: Floats) -> Group:
    """Cut at the mean of the formulas' estimates, but leave each group large enough to describe."""
    defined = formula_base_rates[np.isfinite(formula_base_rates)]
    smallest = min(max(SMALLEST_GROUP, math.ceil(LOWEST_BASE_RATE * data.n)), data.n // 2)
    return data.classify(float(defined.mean()) if defined.size else 0.5, smallest=smallest)


def _misfit(
    curves: DataCurves, simulated: CurveSet, population: Population, seeds: Seeds
) -> Misfit:
    """Single L-Mode curves can be compared only on a common grid, so they are drawn on one."""
    if "lmode" in simulated and curves.settings.lmode_fit != "grid":
        settings = replace(curves.settings, procedures=("lmode",), lmode_fit="grid")
        on_grid = DataCurves(curves.data, settings)
        found, at = np.array(curves.misfit(simulated)), list(simulated).index("lmode")
        found[:, at] = np.ravel(on_grid.misfit(on_grid.simulate(population, seeds)))
        return Misfit(*found)
    return curves.misfit(simulated)


class Errors(NamedTuple):
    """Bootstrap standard errors. ``ccfi`` has a row for the classic and the skew-adjusted CCFIs."""

    ccfi: Floats
    base_rate: float


def _resample(setup: Setup, seed: int) -> tuple[Floats, float]:
    rng = np.random.default_rng(seed)
    found = assess(setup.rows(resampled_rows(setup.x, setup.taxon, rng)), rng)
    ccfis = [index.ccfi for index in (found.classic, found.skew_adjusted) if index]
    return np.array(ccfis), found.base_rate


def bootstrap_errors(
    setup: Setup, resamples: int, rng: np.random.Generator, parallel_map: Map = map
) -> Errors:
    """The SD of each estimate over resamples of the cases, each put through the whole analysis."""
    setup = replace(setup.rows(canonical_order(setup.x, setup.taxon)), diagnose=False)
    seeds = rng.integers(2**63, size=resamples).tolist()
    ccfis, base_rates = zip(*parallel_map(partial(_resample, setup), seeds), strict=True)
    return Errors(np.std(ccfis, axis=0, ddof=1), float(np.std(base_rates, ddof=1)))
