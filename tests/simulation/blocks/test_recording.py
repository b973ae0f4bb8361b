"""Outputs are stored by their labels, or refused."""

import pandas as pd
import pytest
import xarray as xr

import taxosim
from taxosim import InputError, Output
from tests.simulation.specs import computed, study, values

TERM = {"term": ["intercept", "slope"]}
TABLE = TERM | {"stat": ["est", "se"]}
SQUARE = {"row": ["a", "b"], "column": ["a", "b"]}
FRAME = pd.DataFrame({"slope": [20, 2], "intercept": [10, 1]}, index=["se", "est"])


def returning(value, dims, dtype="float64"):
    @taxosim.block(outputs=[Output("b", "coefficient", dims, dtype)])
    def fit(x):
        return {"b": value}

    return fit


@pytest.mark.parametrize(
    ("value", "dims", "stored"),
    [
        (pd.Series({"slope": 2, "intercept": 1}), TERM, [1, 2]),
        (xr.DataArray([2, 1], coords={"term": ["slope", "intercept"]}), TERM, [1, 2]),
        (pd.Series([2, 1], index=[0.9, 0.1]), {"q": [0.1, 0.9]}, [1, 2]),
        (FRAME, TABLE, [[1, 10], [2, 20]]),
        (xr.DataArray(FRAME), TABLE, [[1, 10], [2, 20]]),
        ([FRAME["intercept"], FRAME["slope"]], TABLE, [[1, 10], [2, 20]]),
        (pd.DataFrame([[2, 1], [4, 3]], ["a", "b"], ["b", "a"]), SQUARE, [[1, 2], [3, 4]]),
        (xr.DataArray([[1, 3], [2, 4]], SQUARE, ("column", "row")), SQUARE, [[1, 2], [3, 4]]),
    ],
)
def test_labelled_values_are_aligned(value, dims, stored):
    assert values(returning(value, dims), samples=1)["b"][0].tolist() == stored


@pytest.mark.parametrize(
    ("value", "dims"),
    [
        (pd.Series({"slope": 2, "const": 1}), TERM),
        (pd.Series([1, 2]), TERM),
        (pd.Series([1, 2], index=["slope", "slope"]), TERM),
        (pd.Series({"slope": 2}), TERM),
        (xr.DataArray([1, 2], dims="term"), TERM),
        (FRAME.reset_index(drop=True), TABLE),
    ],
)
def test_other_labels_are_refused(value, dims):
    with pytest.raises(InputError, match=r"declared with the labels \['intercept', 'slope'\]"):
        computed(study(returning(value, dims)), [0], strict=True)


@pytest.mark.parametrize(("value", "dims"), [("caf\udce9", {}), (["caf\udce9", "é"], TERM)])
def test_text_that_is_no_unicode_is_escaped(value, dims):
    stored = values(returning(value, dims, "str"), samples=1)["b"]
    assert stored.ravel().tolist() == ["caf\\udce9", "é"][: stored.size]


@pytest.mark.parametrize(
    "dims", [{"i": range(10**12)}, {"i": range(90_000), "j": range(90_000), "k": range(90_000)}]
)
def test_an_output_past_the_limit_is_refused_before_its_labels_are_listed(dims):
    with pytest.raises(InputError, match="past the limit of 100,000"):
        study(returning(0, dims))
