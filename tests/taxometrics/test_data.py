"""What the taxometric blocks make of a generator's data."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import taxosim
from taxosim.taxometrics.blocks.data import unpack
from tests.taxometrics.method.examples import one_factor

X = one_factor(0, 200, 3)
TAXON = X.sum(axis=1) > 4
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
GAP = np.arange(200) == 7


@pytest.mark.parametrize(
    "data",
    [
        {"indicators": X, "taxon": TAXON, "true_taxon": ~TAXON},
        {"Indicators": X.tolist(), "TAXON": TAXON * 1},
        {"indicators": np.ma.array(X), "taxon": pd.Series(TAXON)},
        pd.DataFrame(X).assign(taxon=TAXON),
        FRAME.assign(Taxon=TAXON * 1.0)[["a", "Taxon", "b", "c"]],
        FRAME.assign(taxon=TAXON, trueTaxon=~TAXON).convert_dtypes(),
        FRAME.assign(taxon=TAXON).astype(object),
        {"indicators": FRAME.assign(taxon=TAXON)},
        {"indicators": FRAME.assign(taxon=TAXON), "taxon": TAXON},
        {"indicators": FRAME, "taxon": pd.Series(TAXON)[::-1]},
        pa.table(FRAME.assign(taxon=TAXON)),
        xr.DataArray(FRAME.assign(taxon=TAXON * 1)),
    ],
)
def test_every_form_gives_the_same_indicators_and_taxon(data):
    x, taxon = unpack(data)
    assert_array_equal(x, X, strict=True)
    assert_array_equal(taxon, TAXON, strict=True)


@pytest.mark.parametrize("name", ["true_taxon", "True Taxon", "TRUE.TAXON"])
def test_the_true_taxon_is_hidden(name):
    x, taxon = unpack(FRAME.assign(**{name: TAXON}))
    assert_array_equal(x, X)
    assert taxon is None


def test_items_may_all_be_true_or_false():
    assert_array_equal(unpack(FRAME > 1)[0], X > 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.assign(group=TAXON + 1), "'group' looks like no indicator"),
        (FRAME.assign(subjectID=range(200)), "'subjectID' looks like no indicator"),
        (FRAME.assign(patient_no=range(200)), "'patient_no' looks like no indicator"),
        (FRAME.reset_index(), "'index' looks like no indicator"),
        (FRAME.assign(is_taxon=TAXON * 1), "'is_taxon' looks like no indicator"),
        (FRAME.assign(true_score=X[:, 0]), "'true_score' looks like no indicator"),
        (FRAME.assign(diagnosed=TAXON), "'diagnosed' looks like no indicator"),
        (FRAME.assign(note="1"), "'note' must hold numbers"),
        (FRAME.assign(day=pd.Timestamp(0)), "'day' must hold numbers"),
        (FRAME.assign(b=FRAME.b.mask(GAP)), "'b' must have no missing"),
        (FRAME.assign(b=FRAME.b.mask(GAP).astype("Float64")), "'b' must .* missing"),
        (FRAME.assign(taxon=pd.Series(TAXON, dtype="boolean").mask(GAP)), "'taxon' .* missing"),
        (FRAME.assign(taxon=TAXON + 1), "'taxon' must be true or false"),
        (FRAME.assign(taxon=TAXON, Taxon=~TAXON), "given twice"),
        (pd.DataFrame({"taxon": TAXON}), "no indicators"),
        ({"indicators": FRAME, "taxon": pd.Series(TAXON, range(1, 201))}, "index of 'taxon'"),
        (np.ma.masked_greater(X, 2), "masked"),
        (list(np.ma.masked_greater(X, 2)), "masked"),
        ({"indicators": X, "taxon": np.ma.array(TAXON, mask=GAP)}, "'taxon' must have no masked"),
        (np.where(X > 2, np.inf, X), "infinite"),
        (X * 1j, "numbers only"),
        (X[:, 0], "cases by indicators"),
        ({"x": X}, "mapping with 'indicators'"),
    ],
)
def test_what_could_be_misread_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        unpack(data)


@taxosim.block
def draw(rng, *, frame):
    trait = rng.standard_normal(300)
    x = trait[:, None] + rng.standard_normal((300, 3))
    if frame:
        return pd.DataFrame(x).assign(taxon=trait > 1)
    return {"indicators": x, "taxon": trait > 1}


@pytest.mark.parametrize("use", ["ccfi", "bootstrap_se", "base_rate_formula", "profile", "verdict"])
def test_a_study_gets_from_a_dataframe_what_it_gets_from_the_dictionary(use):
    spec = {
        "name": "x",
        "seed": 1,
        "samples": 1,
        "analysis": [{"use": use, "comparison_samples": 3}],
    }
    first, second = (
        taxosim.load_study(spec | {"data": {"use": draw, "frame": frame}}).compute(np.arange(1))
        for frame in (True, False)
    )
    assert not first.failures
    np.testing.assert_equal(first.values, second.values)
