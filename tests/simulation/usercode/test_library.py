"""Users' code: how it is found, sent, fingerprinted and restored."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.changes.edits import find_edits
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.study import load_study, restore_study
from tests.simulation.specs import assert_same, in_notebook, spec, study, write

BLOCKS = """
from dataclasses import dataclass
import taxosim

@dataclass
class Scale:
    by: "float"

@taxosim.block(outputs="y")
def scaled(x, *, n=5):
    IMPORT
    return {"y": x.sum() * Scale(factor()).by / (n - 3)}
"""
HELPER = "def factor():\n    return 2.0\n"
NOTEBOOK = """
import functools, numpy as np, taxosim
WEIGHTS = np.array([1.0, 2.0])

class Rule:
    def apply(self, x):
        return x[:2] @ WEIGHTS

@functools.cache
def offset(n):
    return n + 0.5

@taxosim.block(outputs="y")
def weighted(x):
    return {"y": Rule().apply(x) + offset(len(x))}
"""


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A file with a helper beside it, in the current folder."""
    folder = tmp_path / "work"
    write(folder, {"mine.py": BLOCKS.replace("IMPORT", "from helper import factor")})
    write(folder, {"helper.py": HELPER, "unrelated.py": "1 / 0"})
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "site"
    write(folder / "lab", {"__init__.py": "", "tools/__init__.py": "from lab.helper import factor"})
    write(folder / "lab", {"mine.py": BLOCKS.replace("IMPORT", "from .tools import factor")})
    write(folder / "lab", {"helper.py": HELPER})
    monkeypatch.syspath_prepend(folder)
    yield folder
    sys.modules.pop("lab", None)


def restored(loaded, **options):
    return restore_study(Folder(Path("absent")), loaded.manifest(), **options)


def in_doubt(before, after):
    return find_edits(before.manifest(), after.manifest()).steps


def test_code_of_every_kind_runs_in_a_process_without_it(files, package, tmp_path):
    entries = [
        {"use": "lab.mine:scaled", "prefix": "a_"},
        {"use": "mine.py:scaled", "prefix": "b_"},
    ]
    loaded = study(in_notebook(NOTEBOOK)["weighted"], *entries, design={"n": [5, 3]})
    payload = cloudpickle.dumps(loaded)
    shutil.rmtree(package)
    shutil.rmtree(files)
    worker = (
        "import pickle, sys, warnings; study = pickle.load(sys.stdin.buffer); "
        "assert not any('mine' in name for name in sys.modules); "
        "pickle.dump(study.compute(range(4)), sys.stdout.buffer)"
    )
    result = subprocess.run(
        [sys.executable, "-c", worker], input=payload, capture_output=True, cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr.decode()
    batch = pickle.loads(result.stdout)
    assert not batch.failures
    assert set(batch.warnings) == {1, 3}
    assert_same(batch.values, loaded.compute(range(4)).values)
    assert batch.values["a_y"][0] == batch.values["b_y"][0] == loaded.data(0).sum()


def test_a_traceback_shows_the_users_line_after_the_file_is_gone(files):
    write(files, {"helper.py": "def factor():\n    return {}['wanted']\n"})
    loaded = study("mine.py:scaled")
    loaded.compute([0])
    (files / "helper.py").unlink()
    assert "return {}['wanted']" in loaded.compute([0]).failures[0].traceback


@pytest.mark.parametrize(
    ("use", "file"),
    [("mine.py:scaled", "work/helper.py"), ("lab.mine:scaled", "site/lab/helper.py")],
)
def test_an_edited_helper_is_noticed_and_changes_the_numbers(files, package, use, file):
    before = study(use)
    write(files.parent, {file: HELPER.replace("2.0", "4.0"), "work/unrelated.py": ""})
    after = study(use)
    assert in_doubt(before, after) == ["analysis.scaled"]
    assert after.compute([0]).values["y"] == 2 * before.compute([0]).values["y"]


@pytest.mark.parametrize("place", ["mine.py", "../work/mine.py", "{files}/mine.py"])
def test_restoring_reads_changed_files_and_replaces_lost_ones(files, place):
    loaded = study(place.format(files=files) + ":scaled")
    assert all(".." not in name and not name.startswith("/") for name in loaded.sources)
    write(files, {"helper.py": HELPER.replace("2.0", "3.0")})
    assert in_doubt(loaded, restored(loaded))
    for path in files.iterdir():
        path.unlink()
    again = restored(loaded, samples=20)
    assert (again.samples, in_doubt(loaded, again)) == (20, [])
    assert_same(again.compute(range(3)).values, loaded.compute(range(3)).values)


@pytest.mark.parametrize(
    ("use", "text", "message"),
    [
        ("absent.py:f", "", "there is no file .*absent.py"),
        ("absent:f", "", "no Python module 'absent'"),
        ("mine.py:scaeld", "", "did you mean 'scaled'"),
        ("helper.py:factor", "", "must be decorated"),
        ("bad.py:f", "def f(:", r"SyntaxError.*bad.py, line 1"),
        ("bad.py:f", "\nimport absent", r"No module named 'absent' \(bad.py, line 2\)"),
        ("bad.py:f", "import taxosim\ntaxosim.block(['y'])", "by keyword"),
    ],
)
def test_code_that_cannot_load_is_refused(files, use, text, message):
    write(files, {"bad.py": text})
    with pytest.raises(InputError, match=rf"analysis\.\w+\.use: .*{message}"):
        study(use)


def test_a_notebooks_function_is_known_by_its_content():
    def fingerprint(text):
        return study(in_notebook(text)["weighted"]).pipeline.steps[1].description.digest

    assert fingerprint("\n\n# another cell\n" + NOTEBOOK) == fingerprint(NOTEBOOK)
    documented = NOTEBOOK.replace("(x):\n", '(x):\n    """Weighted."""\n')
    assert fingerprint(documented + "\ndef apply(): ...") == fingerprint(NOTEBOOK)
    for old, new in [("2.0", "3.0"), ("0.5", "0.6"), ("x[:2]", "x[3:]"), ("+ offset", "- offset")]:
        assert fingerprint(NOTEBOOK.replace(old, new)) != fingerprint(NOTEBOOK), old


def test_a_notebooks_function_is_frozen_and_can_be_restored():
    names = in_notebook(NOTEBOOK)
    loaded = load_study(spec(names["weighted"]))
    expected = [names["weighted"](loaded.data(0))["y"]]
    names["WEIGHTS"] *= 2
    assert loaded.compute([0]).values["y"].tolist() == expected
    assert restored(loaded).compute([0]).values["y"].tolist() == expected


def test_a_scripts_function_is_refused_once_it_is_edited(files):
    write(files, {"script.py": NOTEBOOK})
    names = {"__name__": "__main__"}
    exec(compile(NOTEBOOK, files / "script.py", "exec"), names)
    loaded = study(names["weighted"])
    write(files, {"script.py": NOTEBOOK.replace("weighted(x):", "weighted(x):  # a comment")})
    assert not in_doubt(loaded, restored(loaded))
    write(files, {"script.py": NOTEBOOK.replace("+ offset", "- offset")})
    with pytest.raises(InputError, match=r"weighted in .*script\.py has changed"):
        restored(loaded)


def test_a_function_that_cannot_travel_is_refused():
    numbers = (number for number in range(3))

    @taxosim.block(outputs="y")
    def counting(x):
        return {"y": next(numbers)}

    with pytest.raises(InputError, match="cannot be sent to workers"):
        study(counting)
