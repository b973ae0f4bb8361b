import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats

import taxosim
from taxosim import InputError
from tests.taxometrics.analysis.support import indicators, quick, warned


@pytest.fixture(scope="module")
def taxon_data():
    return taxosim.generate("categorical", base_rate=0.3)


@pytest.fixture(scope="module")
def by_default(taxon_data):
    return taxosim.analyze(taxon_data)


def test_the_default_is_a_profile_that_finds_the_taxon(by_default, taxon_data):
    assert by_default.verdict == "categorical"
    assert by_default.base_rate == pytest.approx(0.3, abs=0.05)
    assert list(by_default.ccfi) == ["mambac", "maxeig", "lmode", "mean"]
    assert list(by_default.skew_adjusted_ccfi) == list(by_default.ccfi)
    assert by_default.profile.shape == (39, 8)
    assert (by_default.group == taxon_data.group).mean() > 0.93
    assert warned(by_default, "'group'", "left out", "group='group'")


def test_a_skewed_dimension_fools_only_the_classic_ccfi():
    result = taxosim.analyze(indicators("dimensional", n=1000, trait="half_normal", r=0.5))
    assert result.ccfi["mean"] > 0.5 > result.skew_adjusted_ccfi["mean"]
    assert result.verdict != "categorical"


def test_a_dimension_is_called_one():
    assert taxosim.analyze(indicators("dimensional", n=800)).verdict == "dimensional"


def test_the_seed_decides_and_has_a_default():
    data = indicators()
    assert quick(data).ccfi == quick(data).ccfi != quick(data, seed=2).ccfi


def test_the_classic_ccfi_is_the_same_without_the_adjusted_one_or_with_a_bootstrap():
    data = indicators()
    plain, full = quick(data, skew_adjust=False), quick(data, bootstrap=8)
    assert plain.skew_adjusted_ccfi is plain.taxon_probability is plain.power is None
    assert full.to_dict()["taxon_probability"] > 0.5
    assert plain.ccfi == full.ccfi
    assert 0.003 < full.ccfi_se["mean"] < 0.15
    assert full.skew_adjusted_ccfi_se != full.ccfi_se


@pytest.mark.parametrize("options", [{"group": "group"}, {"base_rate": 0.3}, {"profile": True}])
@pytest.mark.parametrize("k", [2, 4])
def test_row_order_changes_nothing(options, k):
    data = taxosim.generate("categorical", n=300, k=k, categories=5)
    options = {"bootstrap": 2, **options} | ({"profile_points": 8} if "profile" in options else {})
    first, second = quick(data, **options), quick(data.sample(frac=1, random_state=0), **options)
    assert first.to_dict() == second.to_dict()
    assert first.group.equals(second.group.sort_index())
    assert first.panels.equals(second.panels)


@pytest.mark.parametrize("k", [2, 5])
def test_units_and_column_order_change_nothing(k):
    data = indicators(categories=7, k=k)
    expected = quick(data).ccfi
    rescaled = data.assign(x1=1000 * data.x1 + 1e6, x2=1e-4 * data.x2)
    assert quick(rescaled).ccfi == pytest.approx(expected, abs=1e-4)
    assert quick(data.iloc[:, ::-1]).ccfi == expected


def test_frames_arrays_and_files_agree(tmp_path):
    data = indicators(categories=9)
    data.to_csv(tmp_path / "a.csv", index=False)
    data.to_excel(tmp_path / "a.xlsx", index=False)
    sources = [data.to_numpy(), data.to_numpy().tolist(), tmp_path / "a.csv", f"{tmp_path}/a.xlsx"]
    for source in sources:
        assert quick(source).to_dict() == quick(data).to_dict()


def test_two_indicators_get_maxslope_and_are_told():
    result = quick(indicators(k=2), windows=20)
    assert list(result.ccfi) == ["mambac", "maxslope", "mean"]
    assert result.skew_adjusted_ccfi is None
    assert warned(result, "MAMBAC and MAXSLOPE")
    assert warned(result, "No effect", "`windows`")


@pytest.mark.parametrize(
    ("option", "value", "changed"),
    [
        ("mambac", "composite", "mambac"),
        ("cuts", 30, "mambac"),
        ("end_cases", 10, "mambac"),
        ("maxeig", "triplets", "maxeig"),
        ("maxeig", "composite", "maxeig"),
        ("windows", 25, "maxeig"),
        ("overlap", 0.5, "maxeig"),
        ("lmode_fit", "grid", "lmode"),
    ],
)
def test_a_setting_reaches_its_procedure_alone(option, value, changed):
    data = indicators()
    usual, other = quick(data), quick(data, **{option: value})
    moved = {name for name, ccfi in usual.ccfi.items() if abs(ccfi - other.ccfi[name]) > 1e-4}
    assert moved - {"mean"} == {changed}
    assert other.settings[option] == value


def test_mode_positions_move_the_base_rate_estimate():
    data = indicators(validity=3)
    found = [quick(data, **given).base_rate_estimates for given in ({}, {"right_mode": 5})]
    assert found[0]["formula"]["lmode"] != found[1]["formula"]["lmode"]


def test_the_stated_settings_repeat_the_analysis():
    data = indicators(k=5).assign(x2=lambda frame: -frame.x2)
    options = {"procedures": "lmode,MAMBAC", "profile_low": 0.2, "profile_points": 9, "seed": 7}
    first = quick(data, profile=True, columns="x1:x3", sums={"s": "x4+x5"}, reverse="x2", **options)
    assert list(first.ccfi) == ["mambac", "lmode", "mean"]
    assert first.profile.index[[0, -1]].tolist() == [0.2, 0.975]
    assert taxosim.analyze(data, **first.settings).to_dict() == first.to_dict()


def test_the_panels_average_to_the_curves(by_default):
    panels = by_default.panels
    for procedure, count in {"mambac": 12, "maxeig": 4, "lmode": 1}.items():
        own = panels[panels.procedure == procedure]
        assert own.groupby(["input", "output"]).ngroups == count
        averaged = own.groupby("point").y.mean().to_numpy()
        assert averaged == pytest.approx(by_default.curves[procedure].data.to_numpy(), abs=1e-5)


def test_a_panel_curve_belongs_to_the_indicators_that_it_names(by_default, taxon_data):
    output = stats.zscore(taxon_data.sort_values("x3").x1, ddof=1)
    curve = by_default.panels.query("input == 'x3' and output == 'x1'")
    assert curve.y.iloc[0] == pytest.approx(output[25:].mean() - output[:25].mean(), abs=1e-4)


def test_the_data_check_agrees_with_scipy():
    data = taxosim.generate("categorical", n=250, base_rate=0.08, validity=1, within_r=0.4, g=0.3)
    result = quick(data, group="group")
    members, others = data.x2[data.group == 2], data.x2[data.group == 1]
    d = stats.ttest_ind(members, others).statistic * np.sqrt(1 / 20 + 1 / 230)
    shape = [stats.skew(data.x2, bias=False), stats.kurtosis(data.x2, bias=False)]
    expected = [data.x2.mean(), data.x2.std(), *shape, d]
    assert result.check.indicators.loc["x2"].tolist() == pytest.approx(expected)
    within = result.check.correlations["taxon"].loc["x1", "x2"]
    assert within == pytest.approx(members.corr(data.x1))
    assert warned(result, "N = 250", "0.080", "taxon has 20", "validity", "within the complement")


def test_what_is_undefined_is_null_in_json():
    data = indicators(categories=2)
    # Every case of this taxon has the top score on every indicator.
    found = json.loads(json.dumps(quick(data, base_rate=0.02).to_dict(), allow_nan=False))
    assert found["data_check"]["correlations"]["taxon"][0][1] is None


def test_ties_that_move_the_base_rate_are_reported():
    result = quick(indicators(categories=2, k=3), base_rate=0.02)
    assert warned(result, f"{result.base_rate:.3f} instead of 0.02")


def test_with_a_profile_given_groups_serve_the_data_check(taxon_data):
    result = quick(taxon_data, group="group", profile=True)
    assert result.ccfi == quick(taxon_data, profile=True).ccfi
    assert result.check.sizes["taxon"] == 180
    assert warned(result, "come from the profile")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"base_rate": 30}, "between 0 and 1"),
        ({"base_rate": float("nan")}, "between 0 and 1"),
        ({"base_rate": 0.001}, "at least 2"),
        ({"base_rate": 0.3, "group": "x1"}, "only one"),
        ({"taxon": "yes"}, "goes with `group`"),
        ({"bootstrap": 1}, "2 to 10,000"),
        ({"seed": -1}, "seed"),
        ({"cuts": 2.5}, "whole number"),
        ({"cuts": 400}, "fewer cuts"),
        ({"overlap": 1}, "overlap"),
        ({"maxeig": "triples"}, "did you mean 'triplets'"),
        ({"lmode_fit": "best"}, "nearest, grid"),
        ({"procedures": "maxcov"}, "Valid: mambac"),
        ({"procedures": ["maxslope"]}, "exactly 2"),
        ({"profile_points": 20}, "goes with `profile=True`"),
        ({"baserate": 0.3}, "did you mean 'base_rate'"),
        ({"columns": "x1"}, "at least 2 indicators"),
        ({"columns": "x1,x2,X1"}, "twice"),
        ({"columns": "x1,y2"}, "no column 'y2'"),
        ({"columns": "x1:x3", "reverse": "x4"}, "neither"),
        ({"sums": {"s": ""}}, "needs a name and items"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        quick(indicators(), **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros(500), "cases by indicators"),
        (None, "cases by indicators"),
        (np.zeros((0, 3)), "indicators|too few"),
        (np.broadcast_to(0.0, (2_000_001, 3)), "limit"),
        (pd.DataFrame(np.zeros((100, 65))), "limit of 64"),
        (np.random.default_rng(0).normal(size=(10, 3)), "too few"),
        (np.random.default_rng(0).normal(size=(200, 3)) * 1e200, "Rescale"),
    ],
)
def test_unusable_data_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        quick(data)


def test_columns_without_names_are_named_by_their_place():
    result = quick(indicators().set_axis(["", "b", " ", "d"], axis="columns"))
    assert result.cases.names == ["column 1", "b", "column 3", "d"]


def test_an_arrow_table_keeps_its_names(taxon_data):
    assert quick(pa.table(taxon_data), group="group").ccfi == quick(taxon_data, group="group").ccfi


def test_generators_outlast_the_preview_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr("taxosim.files.grid._LONG", 100)
    indicators().assign(age=np.arange(400) % 37).to_csv(file := tmp_path / "a.csv", index=False)

    def settings(kind):
        lists = {"columns": ["x1", "x2"], "covariates": ["age"], "procedures": ["mambac"]}
        given = {name: kind(each) for name, each in lists.items()}
        return quick(file, sums={"s": kind(["x3", "x4"])}, **given).settings

    assert settings(iter) == settings(list)
