import io
import json
import math

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from taxosim.errors import InputError
from taxosim.pages.formats import TEXT_WIDTH
from taxosim.pages.tables import with_error
from taxosim.tables import compute_table, render
from tests.simulation.tables.cubes import make_cube, paper_cube, paper_spec

ODD = "=a|*b* _c_ <i>&$\\x{%}\x1b[2J"


@pytest.fixture(scope="module")
def frame():
    cube = make_cube(arm=[ODD, ODD, "b", "b", "b"], x=[1 / 3, 1, 2, 3, 4], status=[1, 1, 1, 2, 0])
    cube.attrs["spec"] = {"design": {"arm": [ODD, "b"]}}
    return compute_table(cube, {"t": {"use": "summary", "of": "x", "by": "arm", "title": ODD}})


@pytest.mark.parametrize(
    ("value", "mcse", "expected"),
    [
        (94.4321, 0.2312, "94.4 ± 0.2"),
        (94.4321, 0.1312, "94.43 ± 0.13"),
        (-0.0001, 0.004, "0.000 ± 0.004"),
        (12345.6, 312, "12300 ± 300"),
        (1.23456e-9, 3e-12, "1.235e-09 ± 3.0e-12"),
        (2, 0, "2 ± 0"),
        (2, 1e-17, "2 ± 0"),
        (2.5, math.nan, "2.5"),
        (math.nan, math.nan, ""),
    ],
)
def test_rounding_follows_the_error(value, mcse, expected):
    assert with_error(value, mcse) == expected


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_an_unfinished_run_says_how_much_it_covers(frame, format):
    assert "Unfinished run: 4 of 5 samples" in " ".join(render(frame, format).split())


def test_csv_is_unrounded_and_holds_no_formula(frame):
    read = pd.read_csv(io.StringIO(render(frame, "csv")))
    assert read["arm"].tolist() == [f"'{ODD}", "b"]
    assert read["mean"][0] == pytest.approx(2 / 3, abs=1e-15)
    assert read.loc[1, ["samples", "failed", "run_done", "run_target"]].tolist() == [1, 1, 4, 5]


def test_several_tables_are_one_csv_file(frame):
    other = compute_table(paper_cube("study2", 20), paper_spec("study2")["tables"], "accuracy")
    read = pd.read_csv(io.StringIO(render([frame, other], "csv")))
    assert read.groupby("table")["correct"].count().to_dict() == {"t": 0, "accuracy": 4}


def test_json_has_null_for_what_is_undefined(frame):
    read = json.loads(render(frame, "json"))
    assert read["coverage"] == {"target": 5, "done": 3, "failed": 1, "pending": 1}
    assert (read["rows"][0]["arm"], read["rows"][1]["mean_mcse"]) == (ODD, None)


def test_users_text_stays_text(frame):
    page = MarkdownIt().enable("table").render(render(frame, "markdown"))
    assert "<td>=a|*b* _c_ &lt;i&gt;&amp;$\\x{%} [2J</td>" in page
    latex = r"=a\textbar{}{*}b{*} \_c\_ \textless{}i\textgreater{}\&\$\textbackslash{}x\{\%\} {[}2J"
    assert f"\n{latex} & 2 & " in render(frame, "latex")
    assert "\x1b" not in render(frame, "text")


def test_a_wide_table_goes_on_below_and_loses_no_column():
    cube, tables = paper_cube("study3", 400), paper_spec("study3")["tables"]
    text = render(compute_table(cube, tables, "base_rate", by="k"))
    assert max(map(len, text.splitlines())) <= TEXT_WIDTH
    headers = [line for line in text.splitlines() if line.startswith("k  result")]
    assert len(headers) > 1
    assert {"samples", "median", "Q1", "RMSE", "difference"} <= set(" ".join(headers).split())


def test_an_unknown_format_gets_the_choices(frame):
    with pytest.raises(InputError, match="Valid: text, csv"):
        render(frame, "xlsx")


def test_a_long_latex_table_is_no_float_and_repeats_its_header(frame):
    cube, tables = paper_cube("study3", 400), paper_spec("study3")["tables"]
    long = render(compute_table(cube, tables, "accuracy", by="k"), "latex")
    assert r"\begin{table}" not in long
    assert long.count(r"\begin{longtable}") == long.count(r"\endhead") > 0
    assert long.count(r"\caption") == 1
    assert "longtable" not in render(frame, "latex")
