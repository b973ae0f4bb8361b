"""Reading a CCFI profile: its base rate and its aggregates (Ruscio et al. 2018, Study 3)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from taxosim.errors import InputError
from taxosim.taxometrics.method.indicators import Floats

AGGREGATIONS = ("random", "extreme", "mean", "vertical", "triangular")
_DEGREE = 6
_MOST_POINTS = 999
_POWER = 6
_WORK_TOGETHER, _SAMPLES_TOGETHER = 1_600_000, 800
_NEAR_CERTAIN = 1e-12
"""CCFIs are kept this far from 0 and 1, so that their odds are finite."""


def profile_base_rates(low: float, high: float, points: int) -> Floats:
    """The evenly spaced base rates of a profile's categorical populations."""
    if not 0 < low < high < 1:
        raise InputError(f"a profile's base rates must rise within 0 to 1, not {low} to {high}")
    if not _DEGREE + 2 <= points <= _MOST_POINTS:
        raise InputError(f"a profile needs {_DEGREE + 2} to {_MOST_POINTS} points, not {points}")
    return np.linspace(low, high, points).round(12)


def profile_parts(base_rates: Floats, work: int, samples: int) -> list[Floats]:
    """The base rates in parts whose populations are computed together.

    Eight fill the kernels' vectors. But where a sample is much ``work`` (its values times its
    indicators), many parts gain more, as they run side by side. And the curves of many comparison
    ``samples`` would take much memory.
    """
    size = max(min(_WORK_TOGETHER // work, _SAMPLES_TOGETHER // samples, 8), 1)
    return np.array_split(base_rates, -(-len(base_rates) // size))


@lru_cache(maxsize=8)
def _smoother(base_rates: tuple[float, ...]) -> tuple[Floats, Floats, Floats]:
    low, high = base_rates[0], base_rates[-1]
    x = (low + 0.001 * np.arange(int((high - low) / 0.001 + 1e-6) + 1)).round(12)
    given, wanted = (
        np.polynomial.chebyshev.chebvander((2 * at - low - high) / (high - low), _DEGREE)
        for at in (np.array(base_rates), x)
    )
    return x, np.linalg.pinv(given), wanted


def smooth_profile(base_rates: ArrayLike, ccfis: ArrayLike) -> tuple[Floats, Floats]:
    """The least squares polynomial of degree six, in steps of .001 across the profile."""
    x, solve, evaluate = _smoother(tuple(np.asarray(base_rates, dtype=float).tolist()))
    return x, evaluate @ (solve @ np.asarray(ccfis, dtype=float))


def peak(base_rates: Floats, ccfis: Floats) -> float:
    """The profile's estimate of the base rate: where its smoothed curve is highest."""
    x, y = smooth_profile(base_rates, ccfis)
    return float(x[y.argmax()])


def weighted_base_rate(base_rates: ArrayLike, ccfis: ArrayLike) -> float:
    """The mean of the base rates, each weighted by how much better than a dimension it fits.

    ``ccfis`` is (procedures, base rates), without their mean. A CCFI's odds, CCFI / (1 − CCFI), are
    the ratio of its two fits. A weight is the sixth power of their geometric mean over procedures.
    """
    inside = np.atleast_2d(np.asarray(ccfis, dtype=float)).clip(_NEAR_CERTAIN, 1 - _NEAR_CERTAIN)
    weights = np.exp(_POWER * np.log(inside / (1 - inside)).mean(axis=0))
    return float(np.average(np.asarray(base_rates, dtype=float), weights=weights))


def height(base_rates: Floats, ccfis: Floats, low: float, high: float) -> float:
    """The smoothed profile's highest value from ``low`` to ``high``, or nearest to that range."""
    x, y = smooth_profile(base_rates, ccfis)
    outside = np.abs(x - x.clip(low, high))
    return float(y[outside == outside.min()].max())


def triangular(base_rates: Floats, ccfis: Floats, estimate: float) -> float:
    """The mean with weights that fall from 1 at the estimated base rate to 0 at 0 and at 1."""
    weights = np.minimum(base_rates / estimate, (1 - base_rates) / (1 - estimate))
    return float((weights * ccfis).sum() / weights.sum())


def aggregates(base_rates: Floats, ccfis: Floats, estimate: float, point: int) -> list[float]:
    """One CCFI for each of ``AGGREGATIONS``; ``point`` is the randomly chosen position."""
    distances = np.abs(ccfis - 0.5)
    vertical = (distances * ccfis).sum() / distances.sum() if distances.any() else 0.5
    chosen = ccfis[point], ccfis[distances.argmax()], ccfis.mean(), vertical
    return [*map(float, chosen), triangular(base_rates, ccfis, estimate)]
