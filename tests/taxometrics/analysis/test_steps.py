"""Choosing rows, splitting them, prorating, covariates and wildcards."""

import json

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from taxosim import InputError
from tests.cli.commands import invoke
from tests.taxometrics.analysis.support import indicators, quick, warned, with_cells

N = 400
SCORES = indicators()
DATA = SCORES.assign(**{"age (years)": np.arange(N) % 40 + 10, "site": ["North", "south"] * 200})
ITEMS = indicators(k=9, categories=4)
SUMS = {"a": "x1:x3", "b": "x4:x6", "c": "x7:x9"}


def test_where_keeps_rows_and_the_flow_counts_them():
    data = with_cells(with_cells(DATA, "age (years)", [np.nan]), "x1", [0] * 8 + [np.nan])
    result = quick(data, where="`Age (years)` >= 18 and site == 'north'")
    kept = (data["age (years)"] >= 18) & (data.site == "North") & data.x1.notna()
    assert result.ccfi == quick(SCORES[kept]).ccfi
    assert result.group.notna().tolist() == kept.tolist()
    assert result.flow[["left_out", "remaining"]].values.tolist() == [[0, N], [240, 160], [1, 159]]
    assert result.dropped == 1
    assert warned(result, "lack of a value for `where`: 1 row.")
    assert "we left out 240 that did not meet" in result.methods()


def test_where_reads_scales_and_flags_and_cuts_given_groups():
    flags, group = np.arange(N) % 4 > 0, (SCORES.sum(axis=1) > 3).to_numpy()
    data = SCORES.assign(done=flags.astype(str), check=np.where(flags, "High", "Low"))
    expected = quick(SCORES[flags], group=group[flags]).ccfi
    for where in ("done", "done == 'TRUE'", "check >= 2", "check != 'Low'"):
        assert quick(data, where=where, scale="Low,High", group=group).ccfi == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site == 'Nort'", "No row meets.*'North', 'south'"),
        ("sit == 'North'", "Did you mean 'site'"),
        ("site > 3", "mix text with numbers"),
        ("x1 = 3", "cannot read the filter"),
        ("open('made', 'w') == 1", "not allowed"),
    ],
)
def test_a_bad_filter_is_refused_and_runs_nothing(where, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        quick(DATA, columns="x*", where=where)
    assert not list(tmp_path.iterdir())


def test_each_subgroup_is_as_if_analysed_alone():
    data = DATA.assign(site=["tiny"] * 6 + ["", "north", *DATA.site[8:]])
    results = quick(data, columns="x*", by="site")
    assert list(results) == list(results.to_dict()["subgroups"]) == ["North", "south"]
    for name, result in results.items():
        assert result.ccfi == quick(SCORES[data.site.str.lower() == name.lower()]).ccfi
    assert results.table.n.tolist() == [197, 196]
    assert warned(results, "'tiny' is left out", "too few")
    assert list(quick(SCORES.assign(dose=[10, 2.5] * 200), by="dose")) == ["2.5", "10"]
    with pytest.raises(InputError, match="1 to 50 values"):
        quick(DATA, columns="x2:x4", by="x1")


@pytest.mark.slow
def test_subgroups_names_stay_text_and_inside_the_folder(tmp_path):
    names = ["../<script>", "=1+1"]
    SCORES.assign(site=names * 200).to_csv(tmp_path / "a.csv", index=False)
    options = "--base-rate", 0.4, "--comparison-samples", 3, "--procedures", "mambac", "--json"
    done = invoke("analyze", tmp_path / "a.csv", "--by", "site", *options, "--out", tmp_path / "o")
    assert list(json.loads(done.out)["subgroups"]) == names
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "o"}
    page = BeautifulSoup((tmp_path / "o" / "report.html").read_text("utf-8"), "html.parser")
    linked = [(tmp_path / "o" / link["href"]).read_text("utf-8") for link in page.select("a")]
    assert len(linked) == 2
    assert not any("<script>" in text for text in [str(page), *linked])
    assert pd.read_csv(tmp_path / "o" / "subgroups.csv").subgroup[1] == "'=1+1"


def test_prorating_fills_in_the_mean_of_the_answered_items():
    data = with_cells(with_cells(ITEMS, "x1", [np.nan] * 5), "x2", [np.nan] * 2)
    result = quick(data.assign(x3=3 - data.x3), sums=SUMS, reverse="x3", prorate=0.67)
    assert result.dropped == 2
    assert result.cases.x[:, 0] == pytest.approx(3 * data.loc[2:, "x1":"x3"].mean(axis=1))
    assert "3 in a (2 of 3)" in result.methods()
    assert quick(data, sums=SUMS, prorate=0.7).dropped == 5
    assert "Skipped" not in quick(ITEMS, sums=SUMS, prorate=0.67).methods()


@pytest.mark.parametrize("options", [{}, {"prorate": 0.5}, {"range": "0,3"}])
def test_a_reversed_item_that_lacks_an_answer_keeps_the_scale(options):
    data = ITEMS.assign(x3=ITEMS.x3.clip(1))
    result = quick(data.assign(x3=3 - data.x3), sums=SUMS, reverse="x3", **options)
    assert result.cases.items["a"][:, 2].tolist() == data.x3.tolist()
    assert "x3 were reversed, on a scale from 0 to 3" in result.methods()


def test_single_indicators_and_sums_are_reversed_on_their_scale():
    data = ITEMS.assign(x3=ITEMS.x3.clip(1))
    turned = data.assign(x3=3 - data.x3)
    assert quick(turned, reverse="x3").cases.x[:, 2].tolist() == data.x3.tolist()
    wider = quick(turned, reverse="x3", range=(0, 4))
    assert wider.cases.x[:, 2].tolist() == (data.x3 + 1).tolist()
    assert quick(turned, **wider.settings).to_dict() == wider.to_dict()
    whole = data.assign(**(3 - data.loc[:, :"x3"]))
    total = quick(whole, sums=SUMS, reverse="a").cases.x[:, 0]
    assert total.tolist() == data.loc[:, :"x3"].sum(axis=1).tolist()


@pytest.mark.parametrize("names", [["x2", "x5", "x9"], ["x1", "x2", "x9"]])
def test_all_that_needs_reversing_is_named_at_once(names):
    data = ITEMS.assign(**{name: 3 - ITEMS[name] for name in names})
    for given in ([], names[-1:], ["x4"]):
        with pytest.raises(InputError) as refusal:
            quick(data, sums=SUMS, reverse=given)
        remedy = str(refusal.value).partition("`reverse=")[2].partition("`")[0]
        assert sorted(json.loads(remedy.replace("'", '"'))) == names


def test_covariates_leave_their_residuals():
    age, north = DATA["age (years)"], DATA.site == "North"
    data = DATA.assign(**{name: DATA[name] + 0.1 * age + 5 * north for name in SCORES})
    result = quick(data, covariates="age*,site")
    design = np.column_stack([np.ones(N), age, north])
    expected = SCORES - design @ np.linalg.solve(design.T @ design, design.T @ SCORES)
    assert result.cases.x == pytest.approx(expected.to_numpy())
    assert "age (years) (linear) and site (2 categories)" in result.methods()
    assert quick(data[::-1], covariates="age*,site").ccfi == result.ccfi
    assert quick(with_cells(data, "age (years)", [np.nan]), covariates="age*").dropped == 1


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"columns": "x*", "covariates": "x1"}, "is a covariate"),
        (DATA.assign(c=2 * DATA.x1), {"columns": "x*", "covariates": "c"}, "leave nothing"),
        (with_cells(DATA, "age (years)", [999] * 3), {"covariates": "age*"}, "missing='999'"),
        (
            DATA.assign(x1=DATA.x1.clip(2)),
            {"columns": "x*", "covariates": "site"},
            "one score on 'x1'.*false taxon",
        ),
        (DATA, {"columns": "y*"}, "No column matches"),
        (DATA, {"prorate": 0.8}, "goes with `sums`"),
        (ITEMS, {"range": "0,3"}, "goes with `reverse`"),
        (ITEMS, {"reverse": "x1", "range": "1,5"}, "runs from 0 to 3"),
        (ITEMS, {"reverse": "x1", "range": "5"}, "lowest and highest"),
        (ITEMS, {"reverse": "x1", "range": (3, 0)}, "lowest and highest"),
        (DATA, {"first_per": "site", "frequency": "age (years)"}, "only one"),
        (DATA, {"scale": "Never"}, "two or more"),
        (DATA, {"scale": 5}, "two or more"),
    ],
)
def test_bad_steps_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        quick(data, **options)


@pytest.mark.parametrize(
    "columns", ["*[item ?]", "Sad, or low: how often?*", "{0}:{3}", "{0},{1},{2},{3}"]
)
def test_questions_can_be_named_despite_their_signs(columns):
    names = [f"Sad, or low: how often? [item {number}]" for number in range(4)]
    data = DATA.rename(columns=dict(zip(SCORES, names, strict=True)))
    assert quick(data, columns=columns.format(*names)).cases.names == names


def test_a_file_without_a_header(tmp_path):
    SCORES.to_csv(tmp_path / "a.csv", index=False, header=False)
    with pytest.raises(InputError, match="no_header=True"):
        quick(tmp_path / "a.csv")
    assert quick(tmp_path / "a.csv", no_header=True).ccfi == quick(SCORES).ccfi
