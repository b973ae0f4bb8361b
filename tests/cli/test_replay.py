import shutil
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.inspection.replay import data_frame
from tests.cli.commands import invoke

CODE = """
import os, taxosim

@taxosim.block
def draw(rng, *, n):
    return {"indicators": rng.random((n, 2)), "taxon": rng.random(n) < 0.5, "note": "=1+1"}

@taxosim.block(outputs="total")
def total(data):
    if len(data["taxon"]) == 1 and "MENDED" not in os.environ:
        raise ValueError("one case")
    return {"total": data["indicators"].sum() + ("DRIFT" in os.environ) * 1e-12}
"""
SPEC = """
seed = 1
samples = 4
design = { n = [5, 1] }
data = { use = "sums.py:draw" }
analysis = [{ use = "sums.py:total" }]
"""


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    (folder / "sums.py").write_text(CODE)
    (folder / "sums.toml").write_text(SPEC)
    return taxosim.run(folder / "sums.toml", out=folder / "run", client=client, progress=False)


def test_a_sample_is_equal_and_its_saved_data_give_its_result(run, tmp_path):
    result = invoke("replay", run.path, 2, "--data", tmp_path / "data.csv")
    assert result.code == 0, result.err
    assert "equals what is stored" in result.out
    saved = pd.read_csv(tmp_path / "data.csv")
    assert list(saved) == ["indicators_1", "indicators_2", "taxon", "note"]
    assert set(saved["note"]) == {"'=1+1"}
    total = saved[["indicators_1", "indicators_2"]].sum().sum()
    assert total == pytest.approx(run.cube["total"].values[2], rel=1e-13)


def test_a_difference_in_the_last_digits_is_found(run, monkeypatch):
    monkeypatch.setenv("DRIFT", "1")
    result = invoke("replay", run.path, 0)
    assert result.code == 1
    assert f"stored: {run.cube['total'].values[0]}" in result.out
    assert "differs from the stored one in total" in result.err


def test_a_failed_sample_shows_its_traceback_or_that_it_runs_now(run, monkeypatch):
    result = invoke("replay", run.path, 1)
    assert result.code == 0
    assert 'raise ValueError("one case")' in result.out
    monkeypatch.setenv("MENDED", "1")
    result = invoke("replay", run.path, 1)
    assert result.code == 1
    assert "It runs now, but failed in the run: ValueError: one case" in result.out


@pytest.mark.parametrize("block", ['@taxosim.block(outputs="total"', "@taxosim.block("])
def test_what_is_declared_not_to_repeat_is_not_compared(client, tmp_path, block):
    code = CODE.replace("@taxosim.block\n", "@taxosim.block()\n").replace("os, ", "os, time, ")
    code = code.replace(f"{block})", f"{block}, repeatable=False)".replace("(, ", "("))
    (tmp_path / "sums.py").write_text(code.replace('("DRIFT" in os.environ)', "time.time_ns()"))
    (tmp_path / "sums.toml").write_text(SPEC)
    taxosim.run(tmp_path / "sums.toml", out=tmp_path / "run", client=client)
    result = invoke("replay", tmp_path / "run", 0)
    assert result.code == 0
    assert "Not compared, as declared not to repeat" in result.out


def test_a_sample_that_is_not_stored_is_not_called_equal(run, tmp_path):
    shutil.copytree(run.path, tmp_path / "run")
    (tmp_path / "run/cube.zarr/total/c.0").unlink()
    result = invoke("replay", tmp_path / "run", 0)
    assert result.code == 0
    assert "not stored yet" in result.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([4], "samples 0 to 3"),
        ([0, "--data", "data.xlsx"], "must end in .csv"),
        ([0, "--data", "absent/data.csv"], "no folder absent"),
        ([0, "--plot", "curves.gif"], "must end in .pdf or .svg or .png"),
        ([0, "--plot", "curves.png"], "no analysis of sums draws a figure"),
    ],
)
def test_bad_input_is_refused(run, words, message):
    result = invoke("replay", run.path, *words)
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_changed_code_is_refused_but_the_run_stays_readable(run):
    code = run.path.parent / "sums.py"
    code.write_text(CODE.replace(".sum() +", ".max() +"))
    try:
        for words in (["replay", run.path, 0], ["resume", run.path]):
            result = invoke(*words)
            assert result.code == 2
            assert "sums.py, line 12: + return" in result.err
        assert invoke("status", run.path).code == invoke("table", run.path).code == 0
    finally:
        code.write_text(CODE)


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (np.ones(3), {"x": 3}),
        (np.ones((3, 2)), {"x1": 3, "x2": 3}),
        ((np.ones(3), np.ones(2)), {"x1": 3, "x2": 2}),
        (namedtuple("Data", "a b")([1, 2], 0.5), {"a": 2, "b": 2}),
        ({"wave": pd.DataFrame({"a": [1, 2]}), "taxon": None}, {"wave_a": 2}),
    ],
)
def test_data_of_any_usual_form_become_a_table(data, columns):
    assert data_frame(data).count().to_dict() == columns


def test_data_that_are_no_table_are_refused():
    with pytest.raises(InputError, match="cube is no vector"):
        data_frame({"cube": np.ones((2, 2, 2))})
