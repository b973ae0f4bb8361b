"""Labels pooled within a sample, and paired cells, are not independent draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from taxosim.simulation.spec.design import parse_design
from taxosim.tables import compute_table
from tests.simulation.tables.cubes import make_cube

STUDIES, REPLICATIONS = 1000, 200
NORMAL = stats.norm()
TRUE = {
    "bias": 0.3,
    "relative_bias": 15,
    "empirical_se": 1,
    "model_se_error": 0,
    "mse": 1.09,
    "rmse": 1.09**0.5,
    "median_bias": 0.3,
    "median_absolute_error": stats.foldnorm(0.3).median(),
    "coverage": 100 * (NORMAL.cdf(NORMAL.ppf(0.75) - 0.3) - NORMAL.cdf(NORMAL.ppf(0.25) - 0.3)),
}
TABLE = {"use": "performance", "of": "x", "truth": 2, "se": "1", "level": 0.5, "by": "study"}


def estimates(count):
    """For each draw so many estimates, with bias 0.3 and SD 1, that correlate by 0.64."""
    rng, size = np.random.default_rng(count), STUDIES * REPLICATIONS
    return 2.3 + 0.8 * rng.normal(size=(size, 1)) + 0.6 * rng.normal(size=(size, count))


def pooled():
    spec, study = {"design": {"study": [*range(STUDIES)]}}, np.tile(range(STUDIES), REPLICATIONS)
    return make_cube(spec=spec, study=study, x=(["item"], estimates(4)), coords={"item": [*"abcd"]})


def paired():
    """The cells in the order that a run gives them."""
    spec = {"design": {"study": [*range(STUDIES)], "trim": [0, 1, 2]}, "paired": ["trim"]}
    samples = np.arange(3 * STUDIES * REPLICATIONS)
    levels = parse_design(spec).values(samples)
    draw = samples // (3 * STUDIES) * STUDIES + levels["study"]
    return make_cube(spec=spec, x=estimates(3)[draw, levels["trim"]], **levels)


def assert_covered(table, true):
    hits = {x: abs(table[x] - value) <= 1.96 * table[f"{x}_mcse"] for x, value in true.items()}
    shares = pd.DataFrame(hits).mean()
    assert shares.between(0.93, 0.97).all(), shares


@pytest.mark.slow
@pytest.mark.parametrize(("cube", "keys"), [(pooled, {"pool": "item"}), (paired, {})])
def test_errors_cover_the_true_values(cube, keys):
    assert_covered(compute_table(cube(), {}, **TABLE, **keys, measures=[*TRUE]), TRUE)


@pytest.mark.slow
def test_errors_cover_the_true_difference_from_a_factors_level():
    measures = ["bias", "empirical_se", "mse", "median_bias", "median_absolute_error", "coverage"]
    table = compute_table(paired(), {}, **TABLE, against={"trim": 0}, measures=measures)
    true = dict.fromkeys([name for name in table if name.endswith("_difference")], 0)
    assert len(true) >= 5
    assert_covered(table[table["trim"] > 0], true)


def test_the_error_of_a_pooled_mean_is_that_of_the_samples_means():
    x = np.random.default_rng(0).normal(size=(50, 1)) + np.random.default_rng(1).random((50, 3))
    cube = make_cube(x=(["item"], x), coords={"item": [1, 2, 3]})
    table = compute_table(cube, {}, use="summary", of="x", pool="item", measures=["mean", "sd"])
    assert table.loc[0, ["samples", "values"]].tolist() == [50, 150]
    assert (table["mean"].item(), table["sd"].item()) == pytest.approx((x.mean(), x.std(ddof=1)))
    assert table["mean_mcse"].item() == pytest.approx(stats.sem(x.mean(axis=1)))


@pytest.mark.parametrize("paired", [["trim"], []])
def test_a_factors_level_as_the_baseline(paired):
    x = np.random.default_rng(0).normal(size=(80, 1)) + np.random.default_rng(1).random((80, 2))
    spec = {"design": {"trim": [0.0, 0.1]}, "paired": paired}
    cube = make_cube(spec=spec, trim=np.tile([0.0, 0.1], 80), x=x.ravel())
    keys = {"use": "performance", "of": "x", "truth": 0, "measures": "bias"}
    row = compute_table(cube, {}, **keys, against={"trim": 0.0}).iloc[1]
    gaps = x[:, 1] - x[:, 0]
    assert row["bias_difference"] == pytest.approx(gaps.mean())
    assert row["bias_difference_mcse"] == pytest.approx(stats.sem(gaps))
