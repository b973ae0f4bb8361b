"""Statistics over samples, each with its Monte Carlo standard error.

Arguments hold defined values only. What too few samples cannot give is NaN.

Each statistic also gives every sample's *influence*: n times how far the sample moves it. The SD of
the influences over √n is the error by the delta method. Influences combine as the statistics do,
which gives the errors of ratios, of paired differences and of values that are not independent.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Unit = Literal["", "%"]
REACH = 1.96
"""The errors that a 95% interval reaches either way."""


@dataclass(frozen=True)
class Estimate:
    """A statistic and its Monte Carlo standard error."""

    value: float = math.nan
    mcse: float = math.nan
    unit: Unit = ""
    influence: Floats = field(default_factory=lambda: np.empty(0), compare=False, repr=False)
    least_error: float = field(default=0.0, compare=False)
    """A share moves in steps of one sample, and no error of a difference is smaller."""
    paired: bool = field(default=False, compare=False)
    """Whether the influences are those of a row's pairs."""


def clustered(estimate: Estimate, draws: NDArray[np.intp]) -> Estimate:
    """The error where the values of each draw go together: from their summed influences."""
    groups = np.unique(draws, return_inverse=True)[1]
    count = int(groups.max(initial=-1)) + 1
    if count == draws.size or math.isnan(estimate.mcse):
        return estimate
    if count < 2:
        return replace(estimate, mcse=math.nan)
    sums = np.bincount(groups, estimate.influence - estimate.influence.mean())
    mcse = math.sqrt((sums @ sums) * count / (count - 1)) / draws.size
    # Where no value differs, as if one draw had gone the other way.
    least = estimate.least_error * (1 if np.ptp(estimate.influence) else draws.size / count)
    return replace(estimate, mcse=max(mcse, least))


def percentage(flags: Flags, among: Flags | None = None) -> Estimate:
    """The share of true flags, ``among`` some or all, with the binomial error.

    At 0% and 100% that error would be 0, however few the samples, so it is taken as if one
    sample had gone the other way.
    """
    counted = flags if among is None else flags[among]
    n, hits = counted.size, int(counted.sum())
    if n < 2:
        return Estimate(
            100.0 * hits if n else math.nan, unit="%", influence=np.full(flags.size, math.nan)
        )
    p, influence = min(max(hits, 1), n - 1) / n, 100 * flags.astype(np.float64)
    if among is not None:
        influence = (influence - 100 * hits / n) * among * flags.size / n
    return Estimate(100 * hits / n, 100 * math.sqrt(p * (1 - p) / n), "%", influence, 100 / n)


def difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """One statistic less another, both of the same pairs."""
    influence = ours.influence - theirs.influence
    mcse = float(np.maximum(mean(influence).mcse, ours.least_error))
    return Estimate(ours.value - theirs.value, mcse, "", influence, ours.least_error, paired=True)


def mean(x: Floats) -> Estimate:
    if x.size < 2:
        return Estimate(float(x[0]), influence=x) if x.size else Estimate()
    return Estimate(float(x.mean()), float(x.std(ddof=1)) / math.sqrt(x.size), influence=x)


def root_mean_square(x: Floats) -> Estimate:
    return _root(mean(x**2))


def standard_deviation(x: Floats) -> Estimate:
    """From Var(s²) = (m₄ − s⁴(n − 3)/(n − 1))/n; for normal x the error is s/√(2(n − 1))."""
    n = x.size
    if n < 2:
        return undefined(n)
    squares = (x - x.mean()) ** 2
    variance, fourth = float(x.var(ddof=1)), float(np.mean(squares**2))
    spread = max(fourth - variance * variance * (n - 3) / (n - 1), 0) / n
    return _root(Estimate(variance, math.sqrt(spread), influence=squares))


def quantile(x: Floats, p: float) -> Estimate:
    """The error is √(p(1 − p)/n) times the slope of the quantile function."""
    if x.size < 2:
        return mean(x)
    value, slope = float(np.quantile(x, p)), _slope(x, p)
    influence = slope * np.sign(x - value) / 2
    return Estimate(value, slope * math.sqrt(p * (1 - p) / x.size), influence=influence)


def median_size_difference(x: Floats, baseline: Floats) -> Estimate:
    """|median of x| − |median of baseline| on the same samples."""
    if x.size < 2:
        return Estimate()
    a, b = quantile(x, 0.5), quantile(baseline, 0.5)
    # A median that may lie on either side of 0 takes the larger of the two possible errors.
    settled = all(abs(median.value) > 2 * median.mcse for median in (a, b))
    signs = [np.sign(a.value * b.value)] if settled else [1, -1]
    widest = max((mean(a.influence - sign * b.influence) for sign in signs), key=lambda x: x.mcse)
    return replace(widest, value=abs(a.value) - abs(b.value), paired=True)


def undefined(size: int, unit: Unit = "") -> Estimate:
    return Estimate(unit=unit, influence=np.full(size, math.nan))


def _slope(x: Floats, p: float) -> float:
    """The slope of the quantile function across the distribution-free 95% interval at p."""
    reach = REACH * math.sqrt(p * (1 - p) / x.size)
    low, high = max(p - reach, 0), min(p + reach, 1)
    return float(np.ptp(np.quantile(x, [low, high]))) / (high - low)


def _root(square: Estimate) -> Estimate:
    """The square root, with its error by the delta method."""
    root = math.sqrt(square.value)
    slope = 1 / (2 * root or 1)
    return Estimate(root, square.mcse * slope, influence=square.influence * slope)
