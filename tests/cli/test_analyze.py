import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import taxosim
from taxosim.taxometrics.analysis.report import ANALYSIS
from tests.cli.commands import invoke

NAMES = ["<script>alert(1)</script>", "=1+1", r"$\frac{[bold]$", "Größe, in cm"]
QUICK = ("--comparison-samples", 5)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"
    assert invoke("generate", "categorical", "--n", 300, "--k", 5, "--out", path).code == 0
    return path


def test_the_summary_of_a_generated_file(file):
    done = invoke("analyze", file)
    assert done.code == 0
    assert re.match(r"CCFI = \.\d{3}, which points to a taxon", done.out)
    assert "\nVerdict: categorical." in done.out
    assert done.out.count("base rate") == 1
    assert "300 cases, 5 indicators" in done.out
    assert len(done.out.splitlines()) < 25
    assert "--group group" in done.err
    assert "Correlations in the taxon" in invoke("analyze", file, "--check", *QUICK).out


def test_json_is_the_result_of_the_same_call_in_python(file):
    options = {"columns": "x1,x2,x3", "group": "group", "bootstrap": 2, "seed": 5, "cuts": 30}
    options |= {"maxeig": "triplets", "lmode_fit": "grid", "missing": "-9,99", "workers": 1}
    words = [word for key, value in options.items() for word in (f"--{key}", value)]
    words = [word.replace("_", "-") if isinstance(word, str) else word for word in words]
    done = invoke("analyze", file, "--json", "--no-skew-adjust", "--sum", "s=x4+x5", *words)
    expected = taxosim.analyze(file, skew_adjust=False, sums={"s": ["x4", "x5"]}, **options)
    assert json.loads(done.out, parse_constant=pytest.fail) == expected.to_dict()


@pytest.mark.slow
def test_the_dashboard_is_announced_and_changes_no_number(file):
    pytest.importorskip("bokeh")
    words = "analyze", file, "--json", "--no-skew-adjust", "--workers", 1, *QUICK
    watched = invoke(*words, "--dashboard")
    assert re.match(r"Dashboard: http://127.0.0.1:\d+/", watched.err)
    assert (watched.code, watched.out) == (0, invoke(*words).out)


def test_only_a_report_loads_the_libraries_for_figures_and_pages():
    code = "import sys, taxosim.cli.app, taxosim.taxometrics.analysis.api; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "jinja2", "distributed", "xarray"} & set(loaded)


def test_a_refusal_is_one_line_and_creates_nothing(file, tmp_path):
    done = invoke("analyze", file, "--reverse", "x2", "--out", tmp_path / "out")
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def data():
    data = taxosim.generate("categorical", n=300, validity=3)
    data.columns = [*NAMES, "@dx"]
    data.iloc[3, 0] = None
    return data.assign(group=[f"=case {number}" for number in range(300)])


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    data.to_csv(file := folder / "<b>.csv", index=False)
    options = "--group", "@dx", "--profile", "--seed", 77, *QUICK
    assert invoke("analyze", file, *options, "--out", folder).code == 0
    return folder


def test_every_file_is_there(folder):
    assert {file.name for file in folder.glob("[!.<]*")} == {
        name for name in ANALYSIS.names if not name.startswith(("sensitivity", "subgroups"))
    }
    assert (folder / "curves.pdf").read_bytes().startswith(b"%PDF")
    assert (folder / "profile.png").read_bytes().startswith(b"\x89PNG")
    stored = json.loads((folder / "result.json").read_text())
    profile = pd.read_csv(folder / "profile.csv")
    assert profile.classic_mean.tolist() == pytest.approx(stored["profile"]["classic"]["mean"])
    points = pd.read_csv(folder / "curves.csv").procedure.value_counts()
    assert points.to_dict() == {"mambac": 50, "maxeig": 50, "lmode": 512}


def test_names_stay_text_in_the_page(folder):
    page = BeautifulSoup((folder / "report.html").read_text("utf-8"), "html.parser")
    assert not page.select("script, b")
    assert set(NAMES) <= {cell.text for cell in page.select("td")}
    assert len(page.select("img")) == 5
    assert f"taxosim (Version {taxosim.__version__})" in page.text


def test_names_stay_text_in_a_spreadsheet(folder):
    assert "'=1+1" in set(pd.read_csv(folder / "panels.csv").input)
    for name in ("panels.csv", "cases.csv"):
        cells = pd.read_csv(folder / name, header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith(("=", "@")).any()


def test_each_case_has_its_line_id_and_group(folder, data):
    cases = pd.read_csv(folder / "cases.csv")
    assert list(cases) == ["line", "group_", "group", "given_group"]
    assert cases.loc[cases.group.isna(), ["line", "group_"]].values.tolist() == [[5, "'=case 3"]]
    assert (cases.given_group == data["@dx"]).sum() == 299
    assert (cases.group == data["@dx"]).mean() > 0.9


def test_the_methods_give_the_settings(folder):
    text = (folder / "methods.txt").read_text("utf-8")
    for words in ("seed 77", "299 cases", "50 cuts", "overlap of 0.9", "5 samples", "39 base"):
        assert words in text
