import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from taxosim.taxometrics.method import populations
from taxosim.taxometrics.method.ccfi import DataCurves
from taxosim.taxometrics.method.indicators import Indicators
from taxosim.taxometrics.method.kernels.factors import one_factor as loadings_of
from taxosim.taxometrics.method.kernels.lmode import lmode_curves
from taxosim.taxometrics.method.kernels.lowess import lowess
from taxosim.taxometrics.method.kernels.nearest import nearest_fits
from taxosim.taxometrics.method.procedures.lmode import GRID
from taxosim.taxometrics.method.procedures.maxslope import slope_curves, smooth
from taxosim.taxometrics.method.settings import Settings
from tests.taxometrics.method import twins
from tests.taxometrics.method.examples import (
    FROM_R,
    ORACLE,
    drawn,
    one_factor,
    oracle_set,
    quick,
    seeds,
)

SORTED = ("mambac_pairs", "mambac_composite", "maxeig_each", "maxeig_triplets", "maxeig_composite")


def curves_of(x, panels=False, **settings):
    return DataCurves(Indicators(x), Settings(**settings), panels=panels).observed


@pytest.mark.parametrize("name", FROM_R["sets"])
def test_curves_equal_those_of_r(name):
    x, expected = oracle_set(name)[0], FROM_R["sets"][name]
    found = curves_of(x, procedures=(*SORTED, "lmode"), lmode_fit="grid")
    for procedure in SORTED:
        assert_allclose(found[procedure].mean(), expected[procedure], rtol=0, atol=1e-4)
    assert_allclose(found["maxeig_each"].x, expected["maxeig_each_x"], rtol=0, atol=1e-4)
    assert_allclose(found["lmode"].mean()[::5], expected["density"], rtol=0, atol=2e-3)
    assert_allclose(loadings_of(np.corrcoef(x.T)), expected["loadings"], rtol=0, atol=2e-3)
    assert_allclose(twins.bartlett_scores(x)[:10], expected["scores_head"], rtol=0, atol=2e-3)
    grid = np.empty((1, 3))
    lmode_curves(Indicators(x).samples.values, len(x), 0.0, 0.0, np.zeros((1, 512), "f4"), grid)
    assert grid[0, 2] == pytest.approx(expected["bandwidth"], abs=2e-3)


@quick(25)
@given(
    seed=seeds,
    n=st.sampled_from([200, 256, 1024, 1025, 2500]) | st.integers(200, 700),
    k=st.integers(3, 6),
    ratings=st.sampled_from([0, 0, 2, 5]),
    lowest_loading=st.sampled_from([-0.8, 0.0, 0.5]),
    cuts=st.sampled_from([7, 64, 70]),
    windows=st.sampled_from([5, 30, 65]),
    overlap=st.sampled_from([0.7, 0.75]),
)
def test_every_curve_equals_its_twin(seed, n, k, ratings, lowest_loading, cuts, windows, overlap):
    x = one_factor(seed, n, k, ratings=ratings, loadings=(lowest_loading, 0.8))
    options = {"cuts": cuts, "end_cases": 10, "windows": windows, "overlap": overlap}
    panels = curves_of(x, panels=True, procedures=SORTED, **options)
    averaged = curves_of(x, procedures=SORTED, **options)
    for procedure in SORTED:
        expected = twins.sorted_curves(Indicators(x).z.T, procedure, Settings(**options))
        assert_allclose(panels[procedure].y[0], expected, rtol=0, atol=5e-5)
        assert_allclose(averaged[procedure].mean(), expected.mean(axis=0), rtol=0, atol=5e-5)


@pytest.mark.parametrize(
    "mixing",
    [
        np.eye(5),  # covariances near zero
        np.eye(5) - 0.19,  # all negative: the largest eigenvalue is the smallest in size
        np.kron(np.eye(3), [[1, 0.5], [0.5, 1]]),  # the two largest nearly equal
        np.random.default_rng(1).normal(size=(18, 18)),
        # Lanczos's method takes over from twelve indicators on.
        np.eye(11) + 0.2,
        np.eye(12) + 0.2,
        np.eye(30),  # where the method often pauses at the second largest
        np.eye(12) - 0.08,
        np.kron(np.eye(2), np.eye(7) + 0.3),
        (np.eye(14) + 0.3) * (-1) ** np.arange(14),  # orthogonal to a vector of ones
        np.ones((1, 12)).repeat(12, axis=0) + 1e-3 * np.eye(12),  # nearly of rank one
    ],
)
def test_maxeig_takes_the_algebraically_largest_eigenvalue(mixing):
    x = np.random.default_rng(2).normal(size=(3000, len(mixing))) @ mixing
    found = curves_of(x, panels=True, procedures=("maxeig_each",))["maxeig_each"].y[0]
    expected = twins.sorted_curves(twins.standardise(x), "maxeig_each", Settings())
    assert_allclose(found, expected, rtol=0, atol=5e-5)


@pytest.mark.parametrize("ratings", [0, 2])
@pytest.mark.parametrize("k", [7, 8, 11, 17, 64])
def test_any_number_of_products_equals_its_twin(k, ratings):
    x = one_factor(k, 203, k, ratings=ratings, loadings=(-0.3, 0.8))
    x[:150, 1] = x[:, 1].min()
    options = {"procedures": ("mambac_pairs", "maxeig_each"), "windows": 6, "cuts": 3}
    for procedure, found in curves_of(x, panels=True, **options).items():
        expected = twins.sorted_curves(twins.standardise(x), procedure, Settings(**options))
        assert_allclose(found.y[0], expected, rtol=1e-5, atol=5e-5)


def test_float32_is_enough_where_most_of_a_million_cases_are_alike():
    x = one_factor(8, 1_000_000, 3)
    x[:700_000] = x.min(axis=0)
    expected = twins.sorted_curves(twins.standardise(x), "maxeig_each", Settings()).mean(axis=0)
    found = curves_of(x, procedures=("maxeig_each",))["maxeig_each"]
    assert_allclose(found.mean(), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("ratings", [0, 5])
def test_float32_is_enough_for_100_000_cases(ratings):
    x = one_factor(3, 100_000, 4, ratings=ratings)
    found = curves_of(x)
    for procedure in "mambac_pairs", "maxeig_each":
        expected = twins.sorted_curves(twins.standardise(x), procedure, Settings()).mean(axis=0)
        assert_allclose(found[procedure].mean(), expected, rtol=0, atol=1e-4)
    assert_allclose(found["lmode"].mean()[::8], twins.lmode(x, found["lmode"].x[::8])[1], atol=5e-4)


def test_row_order_changes_nothing_on_ratings():
    x = one_factor(4, 500, 4, ratings=5)
    shuffled = np.random.default_rng(0).permutation(x)
    first, second = (curves_of(each, procedures=(*SORTED, "lmode")) for each in (x, shuffled))
    for procedure in first:
        assert_allclose(first[procedure].mean(), second[procedure].mean(), rtol=0, atol=1e-5)


def test_composite_maxeig_of_three_ratings_is_maxeig_each():
    found = curves_of(one_factor(5, 400, 3, ratings=5), procedures=SORTED)
    assert_allclose(found["maxeig_composite"].mean(), found["maxeig_each"].mean(), atol=1e-6)


def test_comparison_samples_are_analysed_like_data_but_not_standardised_again():
    comparison = DataCurves(Indicators(one_factor(6, 300, 4)), Settings(comparison_samples=3))
    population = populations.categorical(comparison.data, comparison.data.classify(0.3))
    found = comparison.simulate(population, comparison.seeds(np.random.default_rng(0)))
    for s, z in enumerate(drawn(population, 300, count=3)):
        for procedure in "mambac_pairs", "maxeig_each":
            expected = twins.sorted_curves(z, procedure, Settings()).mean(axis=0)
            assert_allclose(found[procedure].y[s, 0], expected, rtol=0, atol=2e-5)
        assert_allclose(found["lmode"].y[s, 0], twins.lmode(z)[1], rtol=0, atol=2e-4)


@quick(25)
@given(
    seed=seeds, n=st.integers(100, 1500), k=st.integers(3, 8), ratings=st.sampled_from([0, 2, 5])
)
def test_lmode_equals_its_twin(seed, n, k, ratings):
    x = one_factor(seed, n, k, ratings=ratings)
    x[:, 0] *= -1
    points, expected = twins.lmode(x)
    found = curves_of(x, procedures=("lmode",))["lmode"]
    assert_allclose(found.x, points, rtol=0, atol=2e-3)
    assert_allclose(found.mean(), expected, rtol=0, atol=1e-3)
    on_grid = curves_of(x, procedures=("lmode",), lmode_fit="grid")["lmode"]
    assert_allclose(on_grid.mean(), twins.lmode(x, GRID)[1], rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", ["outlier", "no_iqr", "heywood"])
def test_lmode_of_awkward_data(kind):
    x = one_factor(7, 800, 3)
    if kind == "outlier":
        x[0] += 40
    elif kind == "no_iqr":
        x[:700] = 0
    else:
        errors = np.random.default_rng(0).normal(size=(800, 2))
        x = np.column_stack([errors.sum(axis=1) + 0.3 * x[:, 0], errors])
    found, (points, expected) = curves_of(x, procedures=("lmode",))["lmode"], twins.lmode(x)
    assert_allclose(found.x, points, rtol=0, atol=2e-3)
    assert_allclose(found.mean(), expected, rtol=0, atol=2e-3 * expected.max())


@quick(8)
@given(seed=seeds, separation=st.sampled_from([0, 1.5, 4]), ratings=st.sampled_from([0, 5]))
def test_nearest_fit_equals_a_full_search(seed, separation, ratings):
    x = one_factor(seed, 500, 4, ratings=ratings) + separation * (np.arange(500) < 120)[:, None]
    comparison = DataCurves(Indicators(x), Settings(procedures=("lmode",), comparison_samples=5))
    taxon, data = comparison.data.classify(0.7), comparison.observed["lmode"]
    both = comparison.simulate_both(taxon, np.random.default_rng(seed))["lmode"]
    expected = [
        twins.nearest_fit(data.x, data.mean(), x, y)
        for x, y in zip(both.x, both.mean(), strict=True)
    ]
    assert_allclose(nearest_fits(data.x, data.mean(), both.x, both.mean()), expected, rtol=2e-3)


@quick(10)
@given(seed=seeds, n=st.integers(60, 300))
def test_lowess_equals_its_twin(seed, n):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.integers(0, 40, n)) / 10  # no two distinct values within range / 100
    y, robustness = np.sin(x) + rng.normal(size=n), rng.random(n)
    assert_allclose(lowess(x, y, robustness), twins.lowess(x, y, robustness), rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["s00", "s09"])
def test_robust_lowess_equals_that_of_r(name):
    x = oracle_set(name)[0]
    x = x[np.argsort(x[:, 0], kind="stable")]
    expected = np.loadtxt(ORACLE / f"lowess_{name}.txt")
    assert_allclose(smooth(x[:, 0].copy(), x[:, 1].copy()), expected, rtol=0, atol=1e-4)


def test_between_tied_cases_the_nearest_slope_stands():
    x = np.repeat([0.0, 1.0, 2.0, 3.0], 10)
    slopes = slope_curves(np.array([[x, x**2]], np.float32))[1][0, 0]
    defined = np.diff(smooth(x, x**2))[[9, 19, 29]]
    assert len(set(defined)) == 3
    assert_allclose(slopes, np.repeat(defined, [15, 10, 14]), rtol=1e-6)
