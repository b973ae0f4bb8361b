import base64
import getpass
import pickle
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import taxosim
from tests.cli.commands import invoke
from tests.simulation.specs import spec, write
from tests.systems import require, require_r

CODE = """
import os, socket, warnings
import numpy as np
import platformdirs
import taxosim
from helpers import SHIFT

@taxosim.block
def draw(rng, *, n):
    return rng.choice(np.loadtxt("../data/population.csv"), n) + SHIFT

@taxosim.block(outputs=["mean"])
def mean(x):
    if x[0] > 3:
        raise OSError(f"no /opt/Some One/place/model.bin on {socket.gethostname()}")
    return {"mean": x.mean()}

@taxosim.block(outputs=["median"])
def median(x):
    return {"median": np.median(x)}
"""
SPEC = """
title = "Means"
seed = 3
replications = 20
files = ["../data/population.csv"]
design = { n = [5, 10] }
labels = { n = "Size" }
data = { use = "../code/sim.py:draw" }
tables.t = { use = "performance", of = "mean", truth = 2 }
[[analysis]]
use = "../code/sim.py:mean"
may_fail = true
timed = true
"""
STORED = Path(__file__).parents[1] / "store"


@pytest.fixture(scope="module")
def amended(tmp_path_factory, client):
    home = tmp_path_factory.mktemp("author")
    files = {
        "code/sim.py": CODE,
        "code/helpers.py": "SHIFT = 0.5",
        "data/population.csv": "0\n1\n2\n3",
    }
    write(home, files | {"specs/means.toml": SPEC})
    taxosim.run(home / "specs/means.toml", out=home / "run", client=client, progress=False)
    later = SPEC.replace("[5, 10]", "[5, 7, 10]") + '[[analysis]]\nuse = "../code/sim.py:median"'
    write(home, {"specs/means.toml": later})
    run = taxosim.run(home / "specs/means.toml", out=home / "run", client=client, progress=False)
    return run, taxosim.archive(run, home / "means.zip")


def contents(archive):
    with zipfile.ZipFile(archive) as zipped:
        return {name.partition("/")[2]: zipped.read(name) for name in zipped.namelist()}


def unpacked(archive, into):
    shutil.unpack_archive(archive, into)
    (folder,) = into.iterdir()
    return folder, re.search("```sh\n(.*?)```", (folder / "README.md").read_text(), re.S)[1]


def repeated(archive, into, *, installing=False):
    """What the archive's own instructions print last."""
    folder, script = unpacked(archive, into)
    if installing:
        script = script.replace("python3 -m venv", f"uv venv -q -p {sys.executable}")
        script = script.replace("pip install", "uv pip install -q")
    else:
        script = f"PATH={Path(sys.executable).parent}:$PATH\ncd " + script.partition("\ncd ")[2]
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_it_holds_the_study_and_nothing_of_the_machine(amended):
    run, archive = amended
    files = contents(archive)
    assert {
        *("README.md", "methods.md", "results.csv", "codebook.csv", "report.html"),
        *("study/spec/means.toml", "study/code/sim.py", "study/code/helpers.py"),
        *("study/data/population.csv", "run/cube.zarr/zarr.json"),
    } <= files.keys()
    assert b"platformdirs==" in files["requirements.txt"]
    assert b"no model.bin on [name]" in files["results.csv"]
    private = {
        str(run.path.parent),
        sys.prefix,
        f" on {socket.gethostname()}",
        f"/{getpass.getuser()}/",
    }
    for name, content in files.items():
        assert not any(text.encode() in content for text in private), name
        assert not re.search(r"log|lock|trial|driver", name)
    header = files["results.csv"].decode().partition("\n")[0].replace('"', "").split(",")
    assert [x.partition(",")[0] for x in files["codebook.csv"].decode().splitlines()[1:]] == header


def test_commands_read_it_in_place(amended, tmp_path):
    run, archive = amended
    before = set(archive.parent.rglob("*"))
    assert pickle.loads(pickle.dumps(taxosim.open(archive).cube)).equals(run.cube)
    assert invoke("table", archive).out == invoke("table", run.path).out
    for words in (
        ["status", archive],
        ["describe", archive],
        ["report", archive, "--out", tmp_path / "r.html"],
        ["plot", archive, "--out", tmp_path / "f.pdf"],
        ["export", archive, tmp_path / "e.csv", "--long"],
        ["merge", archive, "--out", tmp_path / "merged"],
        ["archive", archive, tmp_path / "again.zip"],
    ):
        assert invoke(*words).code == 0, words
    for words in (["resume", archive], ["replay", archive, 0]):
        assert "unpack it" in invoke(*words).err
    assert set(archive.parent.rglob("*")) == before


def test_its_instructions_give_the_same_cube(amended, tmp_path):
    assert repeated(amended[1], tmp_path) == "True"


@pytest.mark.slow
def test_they_do_in_a_fresh_environment(amended, tmp_path, monkeypatch):
    require("uv")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert repeated(amended[1], tmp_path, installing=True) == "True"


@pytest.mark.slow
def test_a_study_in_r(tmp_path, client):
    require_r("stats")
    code = 'source("lib/more.R")\nmake <- function(n) rnorm(n)\nfit <- function(x) c(m = centre(x))'
    write(tmp_path, {"sim.R": code, "lib/more.R": "centre <- function(x) mean(x)"})
    fit = {"use": f"{tmp_path}/sim.R:fit", "outputs": ["m"]}
    study = spec(fit, data=f"{tmp_path}/sim.R:make", design={"n": [4, 8]})
    run = taxosim.run(study, out=tmp_path / "run", client=client, progress=False)
    archive = taxosim.archive(run, tmp_path / "r.zip")
    assert not any(str(tmp_path).encode() in content for content in contents(archive).values())
    assert b"\n- R 4" in contents(archive)["README.md"]
    assert repeated(archive, tmp_path / "there") == "True"


def test_functions_from_a_script(tmp_path, client):
    run = taxosim.run(spec(), out=tmp_path / "run", client=client, progress=False)
    files = contents(archive := taxosim.archive(run, tmp_path / "a.zip"))
    files["pickle"] = base64.b64decode(files["study/functions.pickle.txt"])
    assert not any(str(STORED.parents[2]).encode() in content for content in files.values())
    assert repeated(archive, tmp_path / "there") == "True"


def test_an_option_that_toml_cannot_say(tmp_path, client):
    @taxosim.block(outputs=["top"])
    def top(x, *, cap=0):
        return {"top": x.clip(-9, cap).max()}

    run = taxosim.run(
        spec({"use": top, "cap": None}), out=tmp_path / "run", client=client, progress=False
    )
    assert repeated(taxosim.archive(run, tmp_path / "a.zip"), tmp_path / "there") == "True"


@pytest.mark.parametrize("where", ["the values of file", "functions.pickle.txt"])
def test_a_path_that_cannot_be_taken_out_is_refused(tmp_path, client, where):
    home = Path.home() / "data" if "pickle" in where else Path()

    @taxosim.block(outputs=["v"])
    def draw(rng, *, file):
        return {"v": rng.random() + len(home.name)}

    levels = ["a"] if home.name else [f"{Path.home()}/a.csv", f"{Path.home()}/b.csv"]
    study = spec(data=draw, design={"file": levels}) | {"analysis": []}
    run = taxosim.run(study, out=tmp_path / "run", client=client, progress=False)
    with pytest.raises(taxosim.InputError, match=where):
        taxosim.archive(run, tmp_path / "a.zip")
    assert (
        taxosim.open(taxosim.archive(run, tmp_path / "a.zip", allow_paths=True))
        .table()
        .equals(run.table())
    )


def test_a_failing_generator_is_not_blamed_on_the_methods(tmp_path, client):
    @taxosim.block
    def draw(rng, *, n):
        return rng.random(n - 2)

    study = spec(data=draw, design={"n": [5, 1]})
    text = taxosim.describe(taxosim.run(study, out=tmp_path, client=client, progress=False))
    assert "The generator failed in 6 replications" in text
    assert "describe failed" not in text


def test_files_that_the_spec_does_not_list(tmp_path, client, capsys):
    reading = "float(open(Path(__file__).parent / name).read())"
    code = f"""import taxosim
from pathlib import Path
@taxosim.block(outputs=["v"])
def draw(rng):
    return {{"v": rng.random() + sum({reading} for name in ("shift.txt", ".key"))}}
"""
    study = 'seed = 1\nsamples = 4\ndata.use = "s.py:draw"'
    write(tmp_path, {"s.py": code, "s.toml": study, "shift.txt": "1", ".key": "12345"})
    run = taxosim.run(tmp_path / "s.toml", out=tmp_path / "run", client=client, progress=False)
    files = contents(taxosim.archive(run, tmp_path / "a.zip"))
    assert {name for name in files if name.startswith("study/")} == {
        "study/s.py",
        "study/s.toml",
        "study/shift.txt",
    }
    assert ".key, which is not included" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["format1", "format2_files", "format2_shard"])
def test_runs_of_earlier_releases(name, tmp_path):
    archive = taxosim.archive(STORED / name, tmp_path / "a.zip")
    assert taxosim.open(archive).cube.equals(taxosim.open(STORED / name).cube)


@pytest.mark.parametrize("damage", ["cut", "flipped", "text", "empty", "climbing"])
def test_a_damaged_archive_gets_one_error(amended, tmp_path, damage):
    content, copy = bytearray(amended[1].read_bytes()), tmp_path / "a.zip"
    at = content.index(b"run/cube.zarr/mean/c.0") + 30
    content[at] ^= 0xFF * (damage == "flipped")
    copy.write_bytes({"cut": content[:-500], "text": b"<html>"}.get(damage, content))
    if damage in ("empty", "climbing"):
        with zipfile.ZipFile(copy, "w" if damage == "empty" else "a") as zipped:
            zipped.writestr("notes.txt" if damage == "empty" else "../outside.txt", "")
    result = invoke("table", copy)
    words = {"empty": "holds 0 runs", "climbing": "leads out of it"}.get(damage, "damaged archive")
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert words in result.err
    assert list(tmp_path.iterdir()) == [copy]


def test_the_methods_text_states_what_happened(amended):
    run = amended[0]
    text, failed = taxosim.describe(run), run.status()["failed"]
    for words in (
        "Size (n): 5, 7, 10",
        "60 data sets were computed, 20 in each condition",
        "The true value for mean was 2.",
        f"mean failed in {failed} of 60 data sets",
        "add the analysis median",
        "the seed 3",
        "[Author: state the question",
    ):
        assert words in text
    bound = float(re.search(r"at most ([\d.]+) for bias", text)[1])
    assert bound / 1.1 < run.table()["bias_mcse"].max() <= bound


def test_the_methods_text_of_a_run_to_a_precision(tmp_path, client):
    study = spec(tables={"t": {"use": "performance", "of": "mean", "truth": 0}})
    run = taxosim.run(study, out=tmp_path / "r", until="bias=0.1", client=client, progress=False)
    assert "a Monte Carlo error of at most 0.1 for bias" in taxosim.describe(run)
    assert "No analysis ended in an error" in taxosim.describe(run)
