"""Tables whose methods or conditions go across the page."""

import io
import json
import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import taxosim
from taxosim.errors import InputError
from taxosim.tables import compute_table, render
from tests.simulation.support import toy
from tests.simulation.tables.cubes import make_cube, paper_cube
from tests.simulation.tables.stored import store

TESTS = ["F", "Levene", "<b>&_"]
TABLES = {"t": {"use": "performance", "p": "p", "columns": "test"}}


@pytest.fixture
def cube():
    """Five conditions of 40 samples. The first level of each factor never meets the other's."""
    design = {"n": [80, 20, 60], "shape": ["skewed", "normal"]}
    n, shape = zip(*list(product(*design.values()))[1:] * 40, strict=True)
    p = np.random.default_rng(0).uniform(0, 0.2, (200, 3))
    variables = {"n": list(n), "shape": list(shape), "p": (["test"], p)}
    return make_cube(spec={"design": design}, coords={"test": TESTS}, **variables)


@pytest.mark.parametrize("columns", [["test"], ["n"], ["shape", "test"], ["test", "n", "shape"]])
def test_a_wide_table_has_each_figure_of_the_long_one_and_no_other(cube, columns):
    long, wide = (compute_table(cube, TABLES, columns=c) for c in ([], columns))
    down = [key for key in ("test", "n", "shape") if key not in columns]
    assert wide.drop(columns=down).notna().sum().sum() == 5 * len(long) == 75
    for row in long.to_dict("records"):
        (found,) = [r for r in wide.to_dict("records") if all(r[k] == row[k] for k in down)]
        label = ".".join(str(row[key]) for key in columns)
        assert found[f"rejection.{label}"] == row["rejection"]
        assert found[f"rejection.{label}_mcse"] == row["rejection_mcse"]
        assert found[f"samples.{label}"] == 40


def test_rows_and_columns_keep_the_order_of_the_design(cube):
    wide = compute_table(cube, TABLES, columns="shape")
    assert list(wide)[2:6:2] == ["rejection.skewed", "rejection.normal"]
    wide = compute_table(cube, TABLES, columns="n")
    assert list(wide)[2:8:2] == ["rejection.80", "rejection.20", "rejection.60"]
    assert wide["shape"].tolist() == ["skewed", "normal"] * 3


def test_a_variable_that_goes_across_needs_no_grouping(cube):
    wide = compute_table(cube, TABLES, by=[], columns="n:20,50,80")
    assert wide[["samples.[20, 50)", "samples.[50, 80]"]].to_numpy().tolist() == [[80, 120]] * 3


def test_a_label_selected_twice_gets_one_column(cube):
    wide = compute_table(cube, TABLES, select={"test": ["Levene", "F", "F"]})
    assert list(wide)[2:7:2] == ["rejection.Levene", "rejection.F", "samples.Levene"]


def test_every_format_is_wide(cube):
    wide = compute_table(cube, TABLES)
    assert pd.read_csv(io.StringIO(render(wide, "csv")))["rejection.F"].size == 5
    assert json.loads(render(wide, "json"))["rows"][4]["samples.Levene"] == 40
    text = render(wide).splitlines()
    assert (text[2].strip(), text[4].split()) == ("rejection %", ["n", "shape", *TESTS])
    assert [line.count("±") for line in text[6:12]] == [3] * 5 + [0]
    assert "Each cell: 40 samples, 0 undefined, 0 failed." in " ".join(text)
    page = MarkdownIt().enable("table").render(render(wide, "markdown"))
    assert (page.count("<tr>"), page.count("&lt;b&gt;&amp;_</th>")) == (6, 1)
    latex = render(wide, "latex")
    assert "\\multicolumn{3}{c}{rejection \\%} \\\\\n\\cmidrule(lr){3-5}\n" in latex


def test_counts_go_across_only_where_the_methods_differ_in_them(cube):
    cube["status"][0] = 2
    lines = render(compute_table(cube, TABLES)).splitlines()
    assert lines[4].split()[-2:] == ["samples", "failed"]
    cube["p"][5, 1] = math.nan
    rows = render(compute_table(cube, TABLES), "markdown").splitlines()
    assert "| undefined: Levene |" in rows[2]
    assert rows[4].endswith("| 39 | 38 | 39 | 0 | 1 | 0 | 1 |")


def test_a_condition_that_the_design_lacks_is_blank(cube):
    wide = compute_table(cube, TABLES, columns="shape")
    assert json.loads(render(wide, "json"))["rows"][0]["samples.skewed"] is None
    assert "| F | 80 |  | " in render(wide, "markdown")


def test_a_wide_frame_may_be_cut_before_it_is_written(cube):
    wide = compute_table(cube, TABLES).iloc[[3, 1]].drop(columns="rejection.F")
    lines = render(wide).splitlines()
    assert lines[4].split() == ["n", "shape", *TESTS[1:]]
    assert [line.split()[0] for line in lines[6:8]] == ["60", "20"]


def test_a_result_that_lacks_the_dimension_has_one_column():
    options = {"use": "accuracy", "of": ["ccfi", "curve_ccfi"], "against": {"result": "ccfi"}}
    options |= {"columns": ["result", "trim"], "measures": ["correct", "difference"]}
    wide = compute_table(paper_cube("study1a", 100), {}, **options)
    assert list(wide)[1:7:2] == ["correct.ccfi", "correct.curve_ccfi.0", "correct.curve_ccfi.0.1"]
    first, second = render(wide).split("difference by trim")
    assert (first.count("±"), second.split("Accuracy of")[0].count("±")) == (5 * 7, 5 * 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "tests"}, "columns: .*did you mean 'test'"),
        ({"columns": "test:2"}, "columns: test has labels"),
        ({"columns": ["test", "n", "p:100"]}, "columns: .* labels would go across"),
        ({"use": "ambiguity", "of": "p", "truth": "n", "above": 20, "measures": "x"}, "measures"),
    ],
)
def test_mistakes(cube, options, message):
    with pytest.raises(InputError, match=message):
        compute_table(cube, TABLES, **options)


@pytest.fixture(scope="module")
def two_methods(tmp_path_factory):
    """One method warns where u < 0.5, and the other fails where u < 0.2."""
    spec = toy(fault="warn", below=0.5)
    spec["analysis"].append(spec["analysis"][0] | {"fault": "raise", "below": 0.2, "prefix": "b_"})
    out = tmp_path_factory.mktemp("run")
    run = taxosim.run(spec, out=out, workers=1, progress=False)
    return run, run.cube["u"].to_numpy()


@pytest.mark.slow
def test_each_method_has_its_own_failures_and_a_pair_needs_both(two_methods):
    run, u = two_methods
    of, failed = {"a": "mean", "b": "2 * b_mean", "both": "mean - b_mean"}, np.sum(u < 0.2)
    options = {"use": "performance", "of": of, "truth": 0, "by": [], "against": {"result": "b"}}
    (row,) = run.table(**options, columns="result").to_dict("records")
    assert [row[f"failed.{name}"] for name in of] == [0, failed, failed]
    assert (row["samples.a"], row["pairs.a"]) == (200, 200 - failed)
    means = run.cube["mean"].to_numpy()
    assert row["bias_difference.a"] == pytest.approx(-means[u >= 0.2].mean())


@pytest.mark.slow
def test_warned_is_about_the_analyses_of_the_row(two_methods):
    run, u = two_methods
    options = {"use": "summary", "of": ["mean", "b_mean"]}
    frame = run.table(**options, where="not warned")
    assert frame["samples"].tolist() == [np.sum(u >= 0.5), np.sum(u >= 0.2)]
    frame = run.table(**options, columns="warned")
    assert frame["samples.true"].fillna(0).tolist() == [np.sum(u < 0.5), 0]


def test_a_report_has_the_wide_table_and_its_figures(cube, tmp_path):
    tables = {"t": TABLES["t"] | {"alpha": [0.01, 0.05], "against": {"test": "F"}}}
    cube.attrs["spec"] = json.dumps(json.loads(cube.attrs["spec"]) | {"tables": tables})
    page = taxosim.report(store(cube, tmp_path / "run"), tmp_path / "page.html").read_text("utf-8")
    assert '<th colspan="3" class="over"><div>rejection at 0.01 %</div>' in page
    assert '<th colspan="2" class="over"><div>rejection at 0.05 difference</div>' in page
    assert ("Nested-loop plot" in page, "<b>" in page) == (True, False)
