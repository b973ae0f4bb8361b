"""Filters and groupings."""

import math

import dask.array
import numpy as np
import pytest

from taxosim.errors import InputError
from taxosim.simulation.tables import source
from taxosim.tables import compute_table
from tests.simulation.tables.cubes import make_cube, paper_cube, paper_spec

TABLES = {"t": {"use": "summary", "of": "x", "measures": "mean"}}


@pytest.fixture
def cube():
    return make_cube(
        spec={"design": {"arm": ["z", "a"]}, "parameters": {"n": {}, "rate": {}}},
        arm=["z", "a"] * 3,
        n=[10, 20, 30, 40, 50, 69],
        rate=[0.101, 0.2, 0.25, 0.3, 0.4, 0.499],
        x=[1.0, 2, 4, 8, 16, 32],
        y=[1.0, math.nan, 1, 0, 0, math.nan],
    )


def members(frame):
    """The samples of each row, as the bits of the sum of x."""
    return (frame["mean"].fillna(0) * frame["samples"]).round().astype(int).tolist()


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("n < 30", 3),
        ("20 <= n < 50 and arm == 'a'", 10),
        ("n == 10 or not rate < .4", 49),
        ("n in [10, 40] ", 9),
        ("arm not in ('z',)", 42),
        ("abs(n * rate - 10) <= 2.5", 12),
        ("-n / 10 + 1 > -2.5", 7),
    ],
)
def test_filters(cube, where, expected):
    assert members(compute_table(cube, TABLES, where=where)) == [expected]


@pytest.mark.parametrize(
    ("where", "expected", "undefined"),
    [
        ("y", 5, 2),
        ("y != 1", 24, 2),
        ("not y", 24, 2),
        ("y and n < 50", 5, 1),
        ("y or n < 30", 7, 1),
    ],
)
def test_a_sample_that_the_filter_cannot_place_is_counted(cube, where, expected, undefined):
    frame = compute_table(cube, TABLES, where=where)
    assert (members(frame), frame["undefined"].item()) == ([expected], undefined)


def test_any_name_can_be_quoted_in_backticks(cube):
    cube = cube.rename(n="How old, 'really'?", rate="true", y="Q1.2")
    cube["note"] = "sample", ["`a`", "b"] * 3
    where = "`How old, 'really'?`<50 and`true`>0.11 and note == '`a`' and `Q1.2` == true"
    assert members(compute_table(cube, TABLES, where=where)) == [4]


def test_a_filter_narrows_the_tables_own(cube):
    tables = {"t": TABLES["t"] | {"where": "n == 10 or n == 20"}}
    assert members(compute_table(cube, tables, where="arm == 'a' or n == 69")) == [2]


@pytest.mark.parametrize(
    "where",
    [
        "open('{path}', 'w') == 1",
        "abs(open('{path}', 'w')) > 1",
        "n.real > 1",
        "[n for n in [1]] == 1",
        "(lambda: 1)() == 1",
        "n << 9 > 1",
        "'a' * 9999999999 == arm",
        "n > 1" + "0" * 400,
        "n > 1) or (n < 1",
        "n = 10",
        "n is 1",
        "n + 1",
        "arm < 'b'",
        "arm == 1",
        "n in 3",
        "(" * 240 + "n" + ")" * 240,
        "-" * 490 + "n > 1",
        "n > 1 and " * 100 + "n > 1",
    ],
    ids=lambda where: where[:24],
)
def test_a_filter_is_never_run_as_code(cube, where, tmp_path):
    tables = {"t": TABLES["t"] | {"where": where.format(path=tmp_path / "ran")}}
    with pytest.raises(InputError, match=r"tables\.t\.where"):
        compute_table(cube, tables)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "u"}, "unknown table 'u'.*Valid: t"),
        ({"where": "rat < 1"}, "did you mean 'rate'.*Valid: arm, n, rate"),
        ({"where": "arm == 'b'"}, "level of arm 'b'.*Valid: z, a"),
        ({"where": "n > 100"}, "no finished sample matches 'n > 100'"),
        ({"by": "m"}, "unknown variable 'm'.*Valid: arm"),
        ({"by": "arm:2"}, "cannot be binned"),
        ({"by": "n:0"}, "cannot read the bins"),
        ({"by": "n:3,2"}, "cannot read the bins"),
    ],
)
def test_mistakes_get_the_valid_choices(cube, options, message):
    with pytest.raises(InputError, match=message):
        compute_table(cube, TABLES, **options)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("arm", {"z": 21, "a": 42}),
        ("n:3", {"10 to 29": 3, "30 to 49": 12, "50 to 69": 48}),
        ("rate:2", {"[0.1, 0.3)": 7, "[0.3, 0.5]": 56}),
        ("n:20,30,50", {"below 20": 1, "[20, 30)": 2, "[30, 50]": 28, "above 50": 32}),
        ("y", {0: 24, 1: 5, "undefined": 34}),
    ],
)
def test_groups(cube, by, expected):
    frame = compute_table(cube, TABLES, by=by)
    assert list(zip(frame.iloc[:, 0], members(frame), strict=True)) == list(expected.items())


def test_a_failed_sample_is_counted_in_its_condition(cube):
    cube["status"][1] = 2
    assert compute_table(cube, TABLES, by="arm")["failed"].tolist() == [0, 1]
    assert compute_table(cube, TABLES, where="n > 20")["failed"].tolist() == [0]
    assert compute_table(cube, TABLES, where="x > 20")["failed"].tolist() == [1]


def test_a_factor_may_have_the_name_of_a_column():
    frame = compute_table(make_cube(mean=[1, 2], x=[5.0, 7]), TABLES, by="mean")
    assert (frame["by_mean"].tolist(), frame["mean"].tolist()) == ([1, 2], [5, 7])


def test_performance_is_given_per_condition_unless_told_otherwise(cube):
    tables = {"t": {"use": "performance", "of": "x", "truth": 0}}
    assert compute_table(cube, tables)["bias"].tolist() == [7, 14]
    assert compute_table(cube, tables, by=[])["bias"].tolist() == [10.5]


def test_a_continuous_parameter_is_binned_unasked():
    frame = compute_table(paper_cube("study2", 200), paper_spec("study2")["tables"], by="validity")
    assert frame["validity"].nunique() == 4


def test_each_procedure_is_grouped_by_its_own_number_of_curves():
    cube, tables = paper_cube("study1a", 300), paper_spec("study1a")["tables"]
    frame = compute_table(cube, tables, "curves", where="procedure == 'maxeig_triplets'")
    assert frame["curves"].unique().tolist() == [3, 12, 30, 60, 105, 168]
    chosen = cube.sel(procedure="maxeig_triplets", trim=0).isel(sample=cube["k"] == 4)
    right = (chosen["curve_ccfi"] > 0.5) == (chosen["structure"] == "categorical")
    assert frame["correct.averaged CCFIs"][1] == pytest.approx(100 * right.mean().item())


def test_a_variable_too_large_to_hold_gives_the_same_table(monkeypatch):
    cube = paper_cube("study3", 50)
    options = {"use": "summary", "of": "aggregate_ccfi"}
    whole = compute_table(cube, {}, **options)
    for limit in (300, 10):
        monkeypatch.setattr(source, "SLAB_VALUES", limit)
        assert compute_table(cube, {}, **options).equals(whole)


def test_only_the_needed_variables_are_read(cube):
    def unreadable():
        raise AssertionError("y was read")

    cube["y"] = "sample", dask.array.from_delayed(dask.delayed(unreadable)(), (6,), np.float64)
    assert members(compute_table(cube, TABLES, by="arm")) == [21, 42]


def test_a_study_without_tables_gets_a_summary(cube):
    frame = compute_table(cube, None)
    assert frame[["arm", "result"]].to_numpy().tolist()[:2] == [["z", "x"], ["z", "y"]]
