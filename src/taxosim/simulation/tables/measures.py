"""The performance measures of Morris, White and Crowther (2019), with their Monte Carlo errors."""

from dataclasses import replace

import numpy as np

from taxosim.simulation.tables import estimates
from taxosim.simulation.tables.estimates import (
    Estimate,
    Flags,
    Floats,
    Unit,
    percentage,
    root_mean_square,
    standard_deviation,
    undefined,
)


def mean(x: Floats, unit: Unit = "") -> Estimate:
    return (
        replace(estimates.mean(x), unit=unit) if np.isfinite(x).all() else undefined(x.size, unit)
    )


def relative_bias(errors: Floats, truth: Floats) -> Estimate:
    return undefined(errors.size, "%") if np.any(truth == 0) else mean(100 * errors / truth, "%")


def model_se_error(se: Floats, errors: Floats) -> Estimate:
    """100 (model SE / empirical SE − 1)."""
    return _excess(root_mean_square(se), standard_deviation(errors), power=1)


def relative_precision(errors: Floats, baseline: Floats) -> Estimate:
    """100 ((empirical SE of the baseline / empirical SE)² − 1)."""
    gain = _excess(standard_deviation(baseline), standard_deviation(errors), power=2)
    return replace(gain, paired=True)


def bias_eliminated_coverage(errors: Floats, lower: Floats, upper: Floats) -> Estimate:
    """The share of intervals that hold the bias; the truth is taken from all three arguments.

    The bias is itself estimated. That matters where more intervals miss on one side than on the
    other, so a sample's influence includes its pull on the bias times the slope of the coverage.
    """
    if errors.size < 2:
        return undefined(errors.size, "%")

    def holds(point: float) -> Flags:
        return (lower <= point) & (point <= upper)

    bias, step = float(errors.mean()), float(errors.std()) * errors.size**-0.2 / 2
    fixed = percentage(holds(bias))
    slope = 100 * (holds(bias + step).mean() - holds(bias - step).mean()) / (2 * step or 1)
    influence = fixed.influence + slope * errors
    mcse = max(estimates.mean(influence).mcse, fixed.least_error)
    return replace(fixed, mcse=mcse, influence=influence)


def _excess(top: Estimate, bottom: Estimate, power: int) -> Estimate:
    """By how many percent a power of top / bottom exceeds 1."""
    a, b = top.value, bottom.value
    if not b > 0:
        return undefined(top.influence.size, "%")
    ratio = a / b
    influence = 100 * power * ratio ** (power - 1) * (top.influence - ratio * bottom.influence) / b
    return Estimate(100 * (ratio**power - 1), estimates.mean(influence).mcse, "%", influence)
