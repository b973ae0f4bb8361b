import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from taxosim.taxometrics.method import generation
from taxosim.taxometrics.method.ccfi import DataCurves
from taxosim.taxometrics.method.indicators import Indicators
from taxosim.taxometrics.method.kernels.normals import fill_normals
from taxosim.taxometrics.method.kernels.sampling import padded
from taxosim.taxometrics.method.populations import categorical, comparison_seeds, dimensional
from taxosim.taxometrics.method.settings import Settings
from taxosim.taxometrics.method.skew import cross_moments, skewed_dimension
from tests.taxometrics.method import twins
from tests.taxometrics.method.examples import drawn, one_factor, quick, seeds


@numba.njit
def normals_and_uniforms(seed, normals, uniforms):
    fill_normals(seed, normals, uniforms)
    return normals, uniforms


def draws(seed, normals, uniforms=16):
    return normals_and_uniforms(seed, np.empty(normals, "f4"), np.empty(uniforms, "f4"))


def first_seed(seed):
    return comparison_seeds(np.random.default_rng(seed), 1)


def test_normal_draws_equal_their_twin_and_are_normal():
    seed = first_seed(1)[0]
    z = draws(seed, 2**20)[0].astype(float)
    assert_allclose(z[:4096], twins.normals(seed, 4096), rtol=0, atol=2e-5)
    assert stats.kstest(z, "norm").pvalue > 0.001
    for lag in 1, 16, 32:
        assert abs(np.corrcoef(z[lag:] ** 2, z[:-lag] ** 2)[0, 1]) < 4 / 2**10


@quick(15)
@given(seed=seeds, n=st.integers(100, 400), k=st.integers(2, 5), rate=st.floats(0.02, 0.98))
def test_mixture_samples_equal_their_twin(seed, n, k, rate):
    data = Indicators(one_factor(seed, n, k))
    taxon = data.classify(rate)
    population = categorical(data, taxon)
    z, uniforms = draws(first_seed(seed)[0], k * padded(n), padded(n))
    z, size = z.reshape(k, -1)[:, :n], (uniforms[:n] < taxon.mean()).sum()
    expected = []
    for members, root, cases in zip(
        (taxon, ~taxon), population.roots[0], np.split(z, [size], 1), strict=True
    ):
        ranks = (special.ndtr(root @ cases.astype(float)) * members.sum()).astype(int)
        expected.append(np.take_along_axis(np.sort(data.z[:, members]), ranks, axis=1))
    differs = np.abs(drawn(population, n, 1, seed)[0].T - np.hstack(expected)) > 1e-6
    assert differs.sum() <= 2  # a draw may fall within rounding of the step between two ranks


@quick(8)
@given(
    seed=seeds,
    k=st.integers(2, 5),
    ratings=st.sampled_from([0, 2, 5]),
    sign=st.sampled_from([1, -1]),
)
def test_copula_equals_its_twin(seed, k, ratings, sign):
    x = one_factor(seed, 150, k, ratings=ratings)
    x[:, 0] *= sign
    root = dimensional(Indicators(x)).roots[0, 1]
    assert_allclose(root @ root.T, twins.copula(x), rtol=0, atol=5e-3)


def test_two_factors_are_fitted_where_two_eigenvalues_exceed_one():
    x = np.hstack([one_factor(1, 300, 3), one_factor(2, 300, 3)])
    root = dimensional(Indicators(x)).roots[0, 1]
    assert_allclose(root @ root.T, twins.copula(x), rtol=0, atol=5e-3)


@pytest.mark.parametrize("ratings", [0, 2, 5])
@pytest.mark.parametrize("fit", [dimensional, skewed_dimension])
def test_populations_have_the_observed_marginals_and_correlations(fit, ratings):
    data = Indicators(one_factor(3, 500, 3, ratings=ratings))
    cases = drawn(fit(data), 500, 400).reshape(-1, 3)
    assert_allclose(np.corrcoef(cases.T), np.corrcoef(data.z), rtol=0, atol=0.012)
    for j in range(3):
        assert set(cases[:, j]) <= set(data.ordered[j].astype(float))
        assert stats.ks_2samp(cases[:, j], data.ordered[j].astype(float)).statistic < 0.005


@pytest.mark.parametrize("k", [3, 8])
def test_populations_that_are_simulated_together_equal_those_simulated_alone(k):
    comparison = DataCurves(Indicators(one_factor(9, 300, k)), Settings(comparison_samples=3))
    seeds, rates = comparison.seeds(np.random.default_rng(0)), np.linspace(0.05, 0.95, 11)
    alone = [
        comparison.fit(comparison.simulate(categorical(comparison.data, taxon), seeds))
        for taxon in map(comparison.data.classify, rates)
    ]
    assert_array_equal(comparison.fit_at(seeds, None, rates), alone)


def test_the_taxon_of_a_sample_is_binomial():
    taxon = np.arange(400) < 100
    data = Indicators(one_factor(4, 400, 3) + 100 * taxon[:, None])
    sizes = (drawn(categorical(data, taxon), 400, 2000)[:, :, 0] > 0).sum(axis=1)
    assert sizes.mean() == pytest.approx(100, abs=0.7)
    assert sizes.var() == pytest.approx(75, rel=0.12)


@pytest.mark.parametrize("size", [1, 2, 8, 299])
def test_tiny_and_constant_groups_work(size):
    x = one_factor(5, 300, 8, ratings=5)
    x[:size, :2] = 4
    comparison = DataCurves(Indicators(x), Settings(comparison_samples=10))
    found = comparison.ccfis(
        comparison.simulate_both(np.arange(300) < size, np.random.default_rng(0))
    )
    assert ((found > 0) & (found < 1)).all()


def test_trait_skew_is_the_least_squares_estimate():
    z = stats.zscore(one_factor(6, 200, 4)).T
    loadings, skew = cross_moments(z, 1 / 200, np.ones(4))
    triples = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]]
    moments = [z[each].prod(axis=0).mean() for each in triples]
    expected = np.linalg.lstsq(loadings[triples].prod(axis=1)[:, None], moments)[0][0]
    assert skew == pytest.approx(expected)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("ratings", [False, True])
def test_the_skewed_population_shows_the_third_cross_moment(sign, ratings):
    x = generation.shaped_dimension(
        np.random.default_rng(7), n=800, k=3, r=0.5, trait="half_normal"
    )
    data = Indicators(sign * (generation.ratings(x, 5, 1.2) if ratings else x))
    observed = data.z.prod(axis=0).mean()
    skewed, classic = (
        drawn(fit(data), 800, 400).prod(axis=2).mean() for fit in (skewed_dimension, dimensional)
    )
    assert skewed == pytest.approx(observed, abs=0.015)
    assert abs(classic - observed) > 0.1


def test_trait_samples_equal_their_twin():
    population = skewed_dimension(data := Indicators(one_factor(8, 300, 3)))
    z, uniforms = draws(first_seed(0)[0], 3 * padded(300), padded(300))
    trait = population.trait[(uniforms[:300] * population.trait.size).astype(int)]
    for j, (loading, errors) in enumerate(zip(population.loadings, z.reshape(3, -1), strict=True)):
        latent = loading * trait + np.sqrt(1 - loading**2) * errors[:300]
        expected = data.ordered[j, np.searchsorted(population.thresholds[j], latent)]
        assert_array_equal(drawn(population, 300, 1)[0, :, j], expected)
