import base64
import re

import numpy as np
import pytest

import taxosim
from taxosim.pages.figures import figure_style
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.spec import parse_table
from taxosim.simulation.tables.table import ChartContext
from tests.simulation.tables.cubes import make_cube, paper_cube
from tests.simulation.tables.stored import store

ODD = "<script>$\\frac$ &"
PERFORMANCE = {"use": "performance", "of": "estimate", "se": "se", "truth": 0}


def users_cube(status=None):
    rng, size = np.random.default_rng(0), 200
    arm = np.resize(np.array([ODD, "b"], dtype=object), size)
    tables = {
        "../../up": PERFORMANCE | {"title": ODD, "measures": ["bias", "coverage"]},
        "verdicts": {"use": "shares", "of": "verdict", "by": "arm"},
        "none": {"use": "summary", "of": "se", "where": "se < 0"},
    }
    return make_cube(
        spec={"title": ODD, "design": {"arm": [ODD, "b"]}, "tables": tables},
        status=status,
        arm=arm,
        estimate=rng.normal(np.where(arm == "b", 1, 0)),
        se=np.ones(size),
        verdict=rng.choice(np.array([ODD, "_no"], dtype=object), size),
    )


def headings(page):
    return re.findall(r'class="heading">(.*?)</', page)


def test_the_report_of_study_3(tmp_path):
    page = taxosim.report(store(paper_cube("study3", 120), tmp_path / "run"), tmp_path / "r.html")
    text = page.read_text(encoding="utf-8")
    assert {
        "Parameters",
        "The figures of Ruscio, Carney, Dever, Pliskin and Wang (2018)",
        "Accuracy of five ways to aggregate a CCFI profile",
        "Example CCFI profiles",
        "Distributions by structure",
        "Accuracy along each drawn parameter",
        "Bias and precision",
        "Accuracy against ambiguity",
    } <= set(headings(text))
    assert "whole numbers from 300 to 1000" in text
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', text))


def test_the_report_of_a_users_study(tmp_path):
    run = store(users_cube([2, 0] + [1] * 198), tmp_path / "run")
    out = taxosim.report(run, tmp_path / "r.html", figures=tmp_path / "figures")
    text = out.read_text(encoding="utf-8")
    assert {"Nested-loop plot", "Zip plot", "Shares of the outcomes"} <= set(headings(text))
    for words in (
        "an analysis failed in",
        "1 × ValueError: made up",
        "table none is empty",
    ):
        assert words in text
    assert "Comparison with the paper" not in text
    assert "<script" not in text
    assert "&lt;script&gt;$\\frac$ &amp;" in text
    drawing = base64.b64decode(re.findall('base64,(.*?)"', text)[-1]).decode()
    assert " _no -->" in drawing
    assert {path.name for path in tmp_path.glob("[!.]*")} == {"run", "r.html", "figures"}
    for ending, start in {"pdf": b"%PDF", "png": b"\x89PNG", "svg": b"<?xml"}.items():
        saved = list((tmp_path / "figures").glob(f"*.{ending}"))
        assert [path.read_bytes().startswith(start) for path in saved] == [True] * 3


@pytest.mark.parametrize("done", [0, 1])
def test_a_run_that_has_hardly_begun_has_a_report(tmp_path, done):
    cubes = [users_cube(), paper_cube("study2", 10)]
    for cube in cubes:
        cube["status"][done:] = 0
    runs = [store(cube, tmp_path / str(n)) for n, cube in enumerate(cubes)]
    text = taxosim.report(runs, tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"Unfinished run: {done} of 10 samples" in text


@figure_style()
def test_figures_show_the_numbers_of_their_table():
    cube = users_cube()
    source = Source(cube)
    table = parse_table("t", PERFORMANCE | {"measures": "coverage"}, source.variables)
    covered = (abs(cube["estimate"].to_numpy()) <= 1.959964).reshape(-1, 2).sum(axis=0).tolist()
    loop, zips = table.charts(ChartContext(source))
    assert loop.figure.axes[0].lines[0].get_ydata()[::2].tolist() == pytest.approx(covered)
    for axes, count in zip(zips.figure.axes, covered, strict=True):
        covers, misses = (line.get_ydata()[::3] for line in axes.lines[:2])
        assert len(covers) == count
        assert covers.max() < misses.min()


def test_a_report_says_what_a_figure_leaves_out(tmp_path):
    rng, levels = np.random.default_rng(0), list(range(70))
    tables = {
        "p": PERFORMANCE | {"measures": "coverage"},
        "s": {"use": "summary", "of": "se", "by": "n"},
    }
    spec = {"design": {"n": levels}, "tables": tables}
    cube = make_cube(spec=spec, n=levels * 3, estimate=rng.normal(size=210), se=rng.random(210))
    text = taxosim.report(store(cube, tmp_path / "run"), tmp_path / "r.html").read_text("utf-8")
    assert "Only 24 of 70 conditions" in text
    assert "Only the first 48 of the table&#39;s 70 rows" in text


@pytest.mark.parametrize("options", [{"out": "run.json"}, {"formats": ["gif"]}])
def test_bad_options_are_refused_before_any_work(options):
    with pytest.raises(taxosim.InputError, match=r"\.html|Valid: pdf"):
        taxosim.report("no run", **options)
