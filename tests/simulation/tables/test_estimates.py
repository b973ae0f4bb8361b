"""Monte Carlo errors, against closed forms and against the spread over repeated simulations."""

import math

import numpy as np
import pytest

from taxosim.simulation.tables import estimates
from taxosim.simulation.tables.kinds.classification import Tradeoff
from taxosim.simulation.tables.table import RowInput


def percentage_difference(ours, theirs):
    return estimates.difference(estimates.percentage(ours), estimates.percentage(theirs))


def test_a_percentage_has_the_binomial_error():
    found = estimates.percentage(np.arange(100) < 80)
    assert (found.value, found.mcse) == pytest.approx((80, 4))


def test_no_error_is_zero_just_because_all_samples_agree():
    flags = np.ones(10, dtype=bool)
    assert estimates.percentage(flags).value == 100
    assert estimates.percentage(flags).mcse == pytest.approx(100 * math.sqrt(0.09 / 10))
    assert percentage_difference(flags, flags).mcse == 10


@pytest.mark.parametrize("size", [0, 1])
def test_too_few_samples_give_no_error(size):
    x = np.ones(size)
    found = [
        estimates.mean(x),
        estimates.standard_deviation(x),
        estimates.root_mean_square(x),
        estimates.quantile(x, 0.25),
        estimates.percentage(x > 0),
        percentage_difference(x > 0, x > 0),
        estimates.median_size_difference(x, x),
    ]
    assert all(math.isnan(estimate.mcse) for estimate in found)


def test_errors_for_normal_values_are_those_of_theory():
    n = 200_000
    x = np.random.default_rng(1).normal(0, 2, n)
    assert estimates.quantile(x, 0.5).mcse == pytest.approx(2 * math.sqrt(math.pi / 2 / n), rel=0.1)
    assert estimates.standard_deviation(x).mcse == pytest.approx(2 / math.sqrt(2 * n), rel=0.02)


def _against_fixed_widths(rng, n):
    taxon = np.arange(n) % 2 == 0
    values = {
        "of": rng.normal(np.where(taxon, 0.58, 0.42), 0.1),
        "truth": taxon,
        "threshold": np.full(n, 0.5),
        "se": rng.uniform(0.01, 0.1, n),
    }
    table = Tradeoff(use="tradeoff", of="x", above=True, se="se", widths=0, multiples=1.5)
    return list(table.rows(RowInput(values)))[-1].statistics["difference"]


def _medians(rng, n, shift):
    shared = rng.normal(size=n)
    return estimates.median_size_difference(shared + 1, shared + rng.normal(shift, 0.5, n))


def _percentages(rng, n):
    shared = rng.normal(size=n)
    return percentage_difference(shared > -1, shared + rng.normal(0, 0.5, n) > -1)


@pytest.mark.parametrize(
    "simulate",
    [
        lambda rng, n: estimates.quantile(rng.exponential(size=n), 0.25),
        lambda rng, n: estimates.quantile(rng.exponential(size=n), 0.5),
        lambda rng, n: estimates.quantile(rng.exponential(size=n), 0.75),
        lambda rng, n: estimates.standard_deviation(rng.exponential(size=n)),
        lambda rng, n: estimates.root_mean_square(rng.normal(1, 1, n)),
        lambda rng, n: _medians(rng, n, 2),
        lambda rng, n: _medians(rng, n, -2),
        _percentages,
        _against_fixed_widths,
    ],
    ids=["q1", "median", "q3", "sd", "rms", "medians", "opposed", "percentages", "tradeoff"],
)
def test_an_error_is_the_spread_over_repeated_simulations(simulate):
    rng = np.random.default_rng(0)
    found = [simulate(rng, 1000) for _ in range(800)]
    spread = np.std([estimate.value for estimate in found])
    assert np.mean([estimate.mcse for estimate in found]) == pytest.approx(spread, rel=0.1)
