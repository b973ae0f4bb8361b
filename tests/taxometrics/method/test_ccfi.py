import csv

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from taxosim.taxometrics.method import generation, profile
from taxosim.taxometrics.method.assessment import Setup, assess, bootstrap_errors
from taxosim.taxometrics.method.ccfi import (
    DataCurves,
    curve_ccfis,
    subset_ccfi,
    trimmed_means,
    with_mean,
)
from taxosim.taxometrics.method.indicators import Indicators, resampled_rows
from taxosim.taxometrics.method.procedures import PROCEDURES
from taxosim.taxometrics.method.settings import Settings
from tests.taxometrics.method.examples import FROM_R, ORACLE, one_factor, oracle_set

RATES = profile.profile_base_rates(0.025, 0.975, 39)
FEW = Settings(comparison_samples=10)


def test_ccfis_agree_with_rtaxometrics():
    differences = []
    for row in csv.DictReader((ORACLE / "ccfi.csv").read_text().splitlines()):
        x, taxon = oracle_set(row["set"])
        comparison = DataCurves(Indicators(x), Settings())
        ours = np.mean(
            [
                comparison.ccfis(comparison.simulate_both(taxon, np.random.default_rng(s)))
                for s in range(3)
            ],
            0,
        )
        theirs = [float(row[name]) for name in ("mambac", "maxeig", "lmode", "mean")]
        differences.append(np.abs(with_mean(ours) - theirs))
    assert len(differences) == 20
    assert (np.mean(differences, axis=0) <= [0.03, 0.03, 0.03, 0.015]).all()
    assert (np.max(differences, axis=0) <= [0.10, 0.10, 0.10, 0.05]).all()


def test_ccfis_of_single_curves_and_of_subsets():
    comparison = DataCurves(
        Indicators(one_factor(1, 300, 3)), Settings(procedures=("mambac_pairs",)), panels=True
    )
    both = comparison.simulate_both(comparison.data.classify(0.3), np.random.default_rng(0))
    curves = comparison.observed["mambac_pairs"], both["mambac_pairs"]
    fits = [np.linalg.norm(curves[0].y[0, 4] - each[:, 4].mean(axis=0)) for each in curves[1].y]
    assert curve_ccfis(*curves)[4] == pytest.approx(fits[0] / sum(fits), abs=1e-5)
    assert subset_ccfi(*curves, [4]) == pytest.approx(fits[0] / sum(fits), abs=1e-5)
    whole = comparison.ccfis(both)
    assert subset_ccfi(*curves, range(6)) == pytest.approx(whole[0])


@pytest.mark.parametrize("count", [3, 6, 20, 30])
def test_trimmed_means_run_from_the_mean_to_the_median(count):
    values = np.random.default_rng(count).random(count)
    expected = [stats.trim_mean(values, trim) for trim in (0, 0.1, 0.2, 0.4)] + [np.median(values)]
    assert_allclose(trimmed_means(values, [0, 0.1, 0.2, 0.4, 0.5]), expected)


def test_classification_cuts_at_the_nearest_boundary_between_totals():
    data = Indicators(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [45, 20, 20, 15], axis=0))
    sizes = [data.classify(rate).sum() for rate in (0.001, 0.34, 0.36, 0.999)]
    assert sizes == [15, 15, 55, 55]
    assert data.classify(0.01, smallest=20).sum() == 55
    untied = Indicators(one_factor(2, 200, 3))
    assert [untied.classify(rate, smallest=10).sum() for rate in (0, 0.253, 1)] == [10, 51, 190]


def test_a_resample_keeps_both_groups():
    rare, rng = np.arange(200) < 1, np.random.default_rng(0)
    for x, taxon in (one_factor(0, 200, 3), rare), (rare[:, None] * np.ones(3), None):
        assert all(rare[resampled_rows(x, taxon, rng)].any() for _ in range(20))


def formula(key, y, x=None):
    return PROCEDURES[key].base_rate(x, y, Settings())


def test_base_rate_formulas_recover_ideal_curves():
    assert formula("mambac_pairs", np.array([0.5, 0.9, 1.5])) == 0.25
    assert formula("mambac_pairs", np.array([-0.1, 0.9, 1.5])) == 0
    shares = np.array([0, 0, 0.1, 0.3, 0.5, 0.8, 1])
    assert formula("maxeig_each", 4 * shares * (1 - shares)) == pytest.approx(shares.mean())
    assert np.isnan(formula("maxeig_each", np.zeros(5)))
    x = np.linspace(-4, 4, 801)
    left, right = stats.norm.pdf(x, -0.5, 0.2), stats.norm.pdf(x, 2, 0.2)
    for density in 0.8 * left + 0.2 * right, left, right:
        assert formula("lmode", density, x) == pytest.approx(0.2)
    assert formula("maxslope", np.array([1, 1, 1, 2, 2, 2, 3, 1, 1.0])) == pytest.approx(0.3)


@pytest.mark.parametrize("example", FROM_R["profiles"])
def test_profile_summary_equals_that_of_r(example):
    ccfis = np.array(example["ccfi"])
    estimate = profile.peak(RATES, ccfis)
    assert estimate == pytest.approx(example["base_rate"], abs=1e-6)
    assert profile.triangular(RATES, ccfis, estimate) == pytest.approx(
        example["triangular"], abs=1e-6
    )


@pytest.mark.parametrize(
    ("work", "samples", "largest"), [(12_000, 100, 8), (12_000, 10_000, 1), (2_000_000, 10, 1)]
)
def test_large_work_is_not_kept_in_memory_for_several_populations(work, samples, largest):
    parts = profile.profile_parts(RATES, work, samples)
    assert max(map(len, parts)) == largest
    assert_array_equal(np.concatenate(parts), RATES)


def test_five_aggregates():
    found = profile.aggregates(np.array([0.25, 0.5, 0.75]), np.array([0.6, 0.7, 0.2]), 0.25, 1)
    assert_allclose(
        found, [0.7, 0.2, 0.5, (0.06 + 0.14 + 0.06) / 0.6, (0.6 + 1.4 / 3 + 0.2 / 3) / 2]
    )


def test_height_looks_only_inside_its_range():
    assert profile.height(RATES, RATES, 0.1, 0.9) == pytest.approx(0.9)
    assert profile.height(RATES / 20, RATES, 0.1, 0.9) == pytest.approx(0.975, abs=0.02)


def test_a_profile_finds_a_taxon_and_is_not_fooled_by_skew():
    rng, size = np.random.default_rng(3), {"n": 800, "k": 5}
    design = {"base_rate": 0.25, "validity": 2, "within_r": 0, "g": 0, "h": 0, "variance_ratio": 1}
    x, taxon = generation.categorical(rng, **size, **design)
    found = assess(Setup(x=x, settings=FEW, profile=RATES), rng)
    assert found.verdict.label == "categorical"
    assert found.base_rate == pytest.approx(0.25, abs=0.04)
    assert (found.taxon == taxon).mean() > 0.95

    skewed = 0.7 * stats.zscore(rng.lognormal(0, 0.5, (800, 1))) + 0.7 * rng.normal(size=(800, 5))
    found = assess(Setup(x=skewed, settings=FEW, profile=RATES), rng)
    assert found.classic.ccfi[-1] > 0.55
    assert found.verdict.label == "dimensional"


def test_the_skew_check_leaves_the_classic_ccfi_alone():
    with_it, without = (
        assess(
            Setup(x=one_factor(4, 300, 3), settings=FEW, base_rate=0.3, skew_adjust=adjust),
            np.random.default_rng(0),
        )
        for adjust in (True, False)
    )
    assert_array_equal(with_it.classic.ccfi, without.classic.ccfi)
    assert without.skew_adjusted is None


def test_row_order_changes_no_bit_of_an_analysis_or_its_bootstrap():
    x, taxon = oracle_set("s09")
    first = Setup(x=x, settings=FEW, taxon=taxon)
    results = [
        (
            assess(each, np.random.default_rng(0)).classic.ccfi,
            bootstrap_errors(each, 3, np.random.default_rng(0)),
        )
        for each in (first, first.rows(np.random.default_rng(1).permutation(len(x))))
    ]
    np.testing.assert_equal(*results)
    assert (results[0][1].ccfi > 0).all()
