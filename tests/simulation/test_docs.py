"""The code of the pages on specs and on users' studies, run from top to bottom."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import taxosim
from tests.cli.commands import invoke
from tests.simulation.specs import spec
from tests.systems import require_r

DOCS = Path(__file__).parents[2] / "docs"


def code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S)


def follow(page):
    """Save each block that starts with a file's name, run the others, and return TOML fragments."""
    fragments = []
    for language, code in code_blocks(page):
        if excerpt := re.match(r"# from (\S+)\n", code):
            assert code[excerpt.end() :] in Path(excerpt[1]).read_text()
        elif named := re.match(r"# (\w+\.\w+)\n", code):
            Path(named[1]).write_text(code)
        elif language == "toml":
            fragments.append(tomllib.loads(code))
        elif language == "python":
            exec(compile(code, "<cell>", "exec"), {"__name__": "__main__"})
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                command, _, target = line.partition(" > ")
                result = invoke(*shlex.split(command)[1:])
                assert result.code == 0, result.err
                if target:
                    Path(target).write_text(result.out)
    return fragments


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_reference():
    design, rows, analyses = follow("specs.md")
    assert set(taxosim.open("runs/small").cube["n"].values) == {300}
    assert len(pd.read_csv("sample3.csv")) == 300
    assert Path("sample3.png").read_bytes().startswith(b"\x89PNG")
    assert taxosim.load_study(spec(**design)).samples == 7 * 500
    assert taxosim.load_study(spec(**rows)).samples == 6 * 500
    twice = taxosim.load_study("example.toml", overrides=analyses)
    assert {"ccfi", "fine_ccfi"} <= {variable.name for variable in twice.variables}


def test_the_vectorised_interval_is_the_tutorials():
    follow("vectorised.md")
    run = taxosim.open("runs/tiled")
    x = taxosim.load_study("tiled.toml").data(1234)
    stored = run.cube.isel(sample=1234)
    expected = stats.ttest_1samp(x, 1).confidence_interval()
    assert [float(stored["lower"]), float(stored["upper"])] == pytest.approx(expected)


def test_the_tutorial():
    assert follow("own-studies.md") == [{"files": ["population.csv", "fit.R"]}]
    assert sum(len(path.read_text().splitlines()) for path in Path().glob("t_interval.*")) < 30

    cube = taxosim.open("runs/t_interval").unstack().compute()
    coverage = ((cube["lower"] <= 1) & (cube["upper"] >= 1)).mean("replication")
    error = (0.95 * 0.05 / 5000) ** 0.5
    assert np.abs(coverage.sel(shape=100) - 0.95).max() < 4 * error
    assert coverage.sel(shape=1, n=10) < 0.95 - 10 * error

    ccfi = taxosim.open("runs/admixture").unstack()["ccfi"].sel(procedure="mean").compute()
    assert ccfi.sel(arm="admixed").min() > ccfi.sel(arm="unselected").max()
    logistic, cell = taxosim.open("runs/logistic"), "n == 15 and slope == 2"
    own, common = (logistic.table(where=cell, complete=x) for x in (False, True))
    assert own["usable"][0] == pytest.approx(86, abs=1)
    assert (own["bias"][1], common["bias"][1]) == pytest.approx((-0.1, -0.4), abs=0.05)
    assert taxosim.open("runs/centres").status()["done"] == 2000


@pytest.mark.slow
def test_the_page_on_manuscripts():
    follow("manuscript.md")
    printed = next(code for language, code in code_blocks("manuscript.md") if language == "text")
    assert printed in invoke("table", "means.zip", "matters").out
    assert {"zip.pdf", "tables.docx", "methods.md"} <= {path.name for path in Path().iterdir()}


@pytest.mark.slow
def test_the_page_for_r_users():
    require_r("lme4")
    follow("r.md")
    rates = pd.read_csv("mixed.csv").groupby(["schools", "tau"])["singular"].mean()
    assert rates[10, 0.1] > 0.3 > 0.1 > rates[40, 0.5]
    assert taxosim.open("runs/mixed").table()["usable"].tolist() == pytest.approx(
        [*100 - 100 * rates]
    )
    reading = code_blocks("r.md")[-1][1]
    assert "singular" in subprocess.check_output(
        ["Rscript", "-e", reading.replace("\n", ";")], text=True
    )


def test_admixture_draws_what_selecting_from_a_population_gives():
    study = taxosim.load_study("admixture")
    admixed, unselected = study.data(0), study.data(1)
    assert admixed["indicators"].shape == unselected["indicators"].shape == (2000, 3)
    assert admixed["taxon"][1000:].all()
    assert stats.binomtest(int(unselected["taxon"].sum()), 2000, 0.01).pvalue > 0.001

    rng = np.random.default_rng(0)
    trait = rng.standard_normal(500_000)
    totals = (1.25 * trait[:, None] + rng.standard_normal((len(trait), 3))).sum(axis=1)
    patients = totals[trait > np.quantile(trait, 0.99)]
    assert stats.ks_2samp(admixed["indicators"][1000:].sum(axis=1), patients).pvalue > 0.001
    assert stats.ks_2samp(unselected["indicators"].sum(axis=1), totals[:20_000]).pvalue > 0.001
