"""No finite data hang a kernel, and no result depends on an indicator's unit."""

import faulthandler

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from taxosim.taxometrics.method.assessment import Setup, assess
from taxosim.taxometrics.method.indicators import Indicators
from taxosim.taxometrics.method.kernels.lmode import POINTS, lmode_curves
from taxosim.taxometrics.method.kernels.nearest import nearest_fits
from taxosim.taxometrics.method.procedures import PROCEDURES
from taxosim.taxometrics.method.settings import Settings
from tests.taxometrics.method.examples import one_factor, quick, seeds

N = 120
sizes = st.integers(2, 5)
fits = st.sampled_from(["nearest", "grid"])


@pytest.fixture(autouse=True)
def _end_a_hang():
    """No signal reaches a compiled loop, so a hang has to end the process."""
    faulthandler.dump_traceback_later(900, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


def ccfis(x, lmode_fit="nearest", taxon=np.arange(N) < 40):  # noqa: B008
    """Of every procedure, against every kind of dimension."""
    k = x.shape[1]
    keys = [key for key, p in PROCEDURES.items() if k >= p.fewest_indicators]
    keys = tuple(key for key in keys if k == 2 or key != "maxslope")
    settings = Settings(procedures=keys, comparison_samples=3, lmode_fit=lmode_fit)
    found = assess(Setup(x=x, settings=settings, taxon=taxon), np.random.default_rng(0))
    return np.array([index.ccfi for index in (found.classic, found.skew_adjusted) if index])


@quick(30)
@given(seeds, sizes, st.sampled_from([0, 2, 5]), fits)
def test_units_that_are_powers_of_two_change_no_bit(seed, k, ratings, fit):
    x = one_factor(seed, N, k, ratings=ratings) - 1
    powers = np.random.default_rng(seed).integers(-960, 1020, k)
    assert_array_equal(ccfis(np.ldexp(x, powers), fit), ccfis(x, fit))


@pytest.mark.parametrize("ratings", [0, 5])
@pytest.mark.parametrize("unit", [1e-170, 1e-310, 1e170, 2e307, [1e-300, 0.1, 1e300]])
def test_any_unit_gives_the_same_ccfis(unit, ratings):
    x = one_factor(1, N, 3, ratings=ratings)
    assert_allclose(ccfis(x * unit), ccfis(x), atol=1e-4)


def test_the_smallest_and_largest_numbers_are_standardised():
    x = one_factor(1, N, 3, ratings=3) - 1
    limits = np.finfo(float)
    units = [limits.smallest_subnormal, limits.max, 1]
    assert_allclose(Indicators(x * units).z, Indicators(x).z, atol=1e-12)


def awkward_column(rng, x):
    """Outliers, ties and mixed magnitudes, which no one unit can mend."""
    huge, few = 10.0 ** rng.choice([rng.uniform(3, 46), rng.uniform(46, 306)]), rng.choice(N, 2)
    match rng.integers(8):
        case 0:
            x[few] = huge, -huge
        case 1:
            x[few[0]] = huge
        case 2:
            x *= 10.0 ** rng.uniform(-320, 306, N)
        case 3:
            x[:40] /= huge
            x[40:] = np.resize([1, -1], N - 40)
        case 4:
            x = 1 + (x > 1) * np.finfo(float).eps
        case 5:
            x[:] = huge
        case 6:
            x = (np.arange(N) == few[0]) / huge
    return x


@quick(150)
@given(seeds, sizes, fits, st.booleans())
def test_any_finite_data_give_ccfis(seed, k, fit, alike):
    x = one_factor(seed, N, k)
    for j in range(k):
        x[:, j] = awkward_column(np.random.default_rng([seed, 0 if alike else j]), x[:, j])
    found = ccfis(x, fit)
    assert ((found >= 0) & (found <= 1)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_lmode_ends_even_on_values_that_are_not_finite(bad):
    values = Indicators(one_factor(1, N, 3)).samples.values
    values[0, 0, 0] = bad
    y, grids = np.zeros((1, POINTS), np.float32), np.zeros((1, 3))
    lmode_curves(values, N, 0.0, 0.0, y, grids)
    assert np.isnan(y).all()
    x = np.linspace(-3, 3, POINTS)
    assert np.isnan(nearest_fits(x, np.exp(-x * x), x[None], np.full((1, POINTS), bad)))
