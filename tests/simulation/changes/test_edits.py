"""Whatever is edited, following the printed advice ends in the cube of a fresh run."""

import ast
import random
import re
from pathlib import Path

import numpy as np
import pytest

import taxosim
from taxosim import InputError
from taxosim.simulation.changes.edits import find_edits
from taxosim.simulation.checks import stored
from taxosim.simulation.usercode.python.statements import statements
from tests.cli.commands import invoke
from tests.simulation.specs import in_notebook, write
from tests.simulation.support import counts, files

SAMPLES = 900
HELPERS = """
CUT = 101
def helper(u):
    return u + 102 * (0.10 < u < 0.104)
"""
BLOCKS = """
import functools, os
import numpy as np
import taxosim
import helpers

def rare(u, at):
    return at < u < at + 0.004

class Estimator:
    pass

class Ratio(Estimator):
    def fit(self, u):
        return 103 * rare(u, 0.2)

KINDS = Estimator.__subclasses__()
RULES = {}

def register(function):
    RULES[len(RULES)] = function
    return function

@register
def rule(u):
    return 104 * rare(u, 0.3)

def guarded(function):
    @functools.wraps(function)
    def inner(u):
        return 105 if rare(u, 0.4) else function(u)
    return inner

root = guarded(np.sqrt)
TABLE = {"a": 1}
TABLE["a"] += 106
WEIGHTS = np.ones(2)
WEIGHTS[1] = 107
LIMIT = 108
SHIFT = functools.partial(max, 109)

def read(path):
    return float(np.loadtxt(path))

def fragile(u):
    if rare(u, 0.5):
        raise ValueError("singular")
    return u

def by_name(u):
    return 110 * rare(u, 0.6)

@taxosim.block
def draw(rng, *, population):
    u = rng.random()
    return {"u": u, "x": read(population) * rare(u, 0.7) + WEIGHTS[1] * rare(u, 0.72)}

@taxosim.block(outputs="a")
def first(d):
    u = d["u"]
    return {"a": d["x"] + KINDS[0]().fit(u) + RULES[0](u) + root(u) + LIMIT * rare(u, 0.8)}

@taxosim.block(outputs="b")
def second(d):
    u = d["u"]
    y = fragile(u)
    try:
        z = helpers.helper(u)
    except ValueError:
        y = z = 0
    return {"b": y + z + TABLE["a"] * rare(u, 0.82) + helpers.CUT * rare(u, 0.84)}

@taxosim.block(outputs="c")
def third(d, *, a):
    u, lookup = d["u"], globals().get("by_" + "name", abs)
    return {"c": a + lookup(u) + SHIFT(0) * rare(u, 0.86) + (rare(u, 0.9) and read(UNLISTED))}
"""
EDITS = [
    *((str(number), "0") for number in range(101, 113)),
    ("    y = fragile(u)\n    try:", "    try:\n        y = fragile(u)"),
    ("KINDS =", "class Unused: pass\nKINDS ="),
    ("class Ratio", "class Early(Estimator):\n    def fit(self, u): return 0\n\nclass Ratio"),
    ("import taxosim", "import taxosim\nfrom math import *"),
    ("def read(", "def float(x): return x + 1\n\ndef read("),
    ("def rare(u, at):", "def rare(u, at):  # Four in a thousand."),
    ("def fragile", "MEAN = WEIGHTS.mean()\n\ndef fragile"),
]


class Project:
    def __init__(self, client, frozen=False):
        self.client, self.frozen = client, frozen
        blocks = f"UNLISTED = {str(Path('unlisted.txt').absolute())!r}{BLOCKS}"
        texts = {"b.py": blocks, "helpers.py": HELPERS, "data/p.txt": "111", "unlisted.txt": "112"}
        write(Path(), texts)
        self.files = list(map(Path, texts))
        self.analyses = ["first", "second", "third"]

    def edit(self, old, new):
        (file,) = (
            f for f in self.files if re.search(rf"(?<![\w./-]){re.escape(old)}", f.read_text())
        )
        file.write_text(
            re.sub(rf"(?<![\w./-]){re.escape(old)}", lambda _: new, file.read_text(), count=1)
        )

    def spec(self):
        uses = {name: f"b.py:{name}" for name in ["draw", *self.analyses]}
        if self.frozen:
            text = Path("helpers.py").read_text() + Path("b.py").read_text()
            uses = in_notebook(re.sub(r"import helpers|helpers\.", "", text))
        return {
            "name": "s", "seed": 1, "samples": SAMPLES, "files": ["data"],
            "parameters": {"population": "data/p.txt"}, "data": {"use": uses["draw"]},
            "analysis": [{"use": uses[name]} for name in self.analyses],
        }  # fmt: skip

    def run(self, **options):
        return taxosim.run(self.spec(), client=self.client, progress=False, **options)

    def follow_the_advice(self):
        try:
            return self.run()
        except InputError as refusal:
            message = str(refusal)
        advice = re.search(r"with `redo=(.*?)`", message)
        assert advice, message
        return self.run(redo=ast.literal_eval(advice[1]))

    def assert_fresh(self, run, why=""):
        fresh, cube = taxosim.load_study(self.spec()).compute(range(SAMPLES)), run.cube.load()
        np.testing.assert_array_equal(cube.analysis_status, fresh.status[:, 1:], why)
        for name, values in fresh.values.items():
            np.testing.assert_array_equal(cube[name], values, why)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def long(monkeypatch):
    """No run is short enough to be computed again."""
    monkeypatch.setattr(stored, "ALL_SECONDS", 0)


@pytest.mark.slow
@pytest.mark.parametrize("too_long", [False, True], ids=["short", "long"])
@pytest.mark.parametrize("frozen", [False, True], ids=["files", "functions"])
def test_random_edits(client, request, frozen, too_long):
    if too_long:
        request.getfixturevalue("long")
    rng, project = random.Random(2 * frozen + too_long), Project(client, frozen)
    edits = rng.sample(EDITS, len(EDITS))
    project.run()
    while edits:
        # One at a time where the rule alone decides, so that none hides behind another.
        now = [edits.pop() for _ in range(min(len(edits), 1 if too_long else rng.randint(2, 4)))]
        for old, new in now:
            project.edit(old, new)
        project.assert_fresh(project.follow_the_advice(), str(now))


@pytest.mark.parametrize("frozen", [False, True], ids=["files", "functions"])
def test_local_edits_are_free_however_long_the_run(client, long, frozen):
    project = Project(client, frozen)
    project.edit('globals().get("by_" + "name", abs)', "by_name")
    project.analyses.remove("second")
    project.run()
    project.edit("def rare(u, at):", '# A few.\n\ndef rare(\n    u, at\n):\n    """Four."""')
    project.edit("class Estimator:", 'class Estimator:\n    """Any."""')
    project.edit("LIMIT = 108", "import json\nHALF = 0.5\nLIMIT = 108\ndef sqrt(x): return x**HALF")
    project.edit("CUT = 101", "CUT = 1")
    project.analyses.append("second")
    run = project.run()
    assert [entry["changes"] for entry in run.provenance["amendments"]] == [
        ["add the analysis second"]
    ]
    project.edit("LIMIT = 108", "LIMIT = 0")
    with pytest.raises(InputError, match=r"with `redo=\['first', 'third'\]`"):
        project.run()


def test_an_analysis_in_a_file_of_its_own_is_free(client, long):
    project = Project(client)
    project.run()
    top = "import taxosim\nZ = round(1.96)\n@taxosim.block(outputs=['z'])\n"
    Path("new.py").write_text(top + "def added(d): return {'z': Z}")
    spec = project.spec()
    spec["analysis"].append({"use": "new.py:added"})
    assert set(taxosim.run(spec, client=client).cube.z.values) == {2}
    Path("newer.py").write_text(
        f"import helpers\nhelpers.CUT = 0\n{top}def last(d): return {{'z': 0}}"
    )
    spec["analysis"].append({"use": "newer.py:last", "prefix": "x"})
    with pytest.raises(InputError, match="redo="):
        taxosim.run(spec, client=client)


def test_a_long_run_shows_the_edit_and_takes_the_users_word(client, long):
    project = Project(client)
    before = files((run := project.run()).path)
    project.edit("class Estimator:", "class Estimator(object):")
    refused = invoke("resume", run.path)
    assert (refused.code, files(run.path)) == (2, before)
    assert re.search(r"b.py, line 10: \+ class Estimator\(object\):", refused.err)
    assert re.search(r"with --redo data\. .* overrule the doubt with --keep-rest", refused.err)
    project.edit("106", "0")
    project.assert_fresh(project.run(redo="second", keep_rest=True))
    assert "first, third after an edit, on the user's word" in taxosim.report(
        run, "r.html"
    ).read_text().replace("&#39;", "'")


@pytest.mark.parametrize(
    ("old", "new", "redo"),
    [
        ("helpers.helper(u)", "helpers.hepler(u)", "second"),
        ("u = rng.random()", "u = rng.rnadom()", "data"),
    ],
)
def test_a_redo_deletes_nothing_for_code_that_does_not_work(client, old, new, redo):
    project = Project(client)
    before = files((run := project.run()).path)
    project.edit(old, new)
    with pytest.raises(InputError, match=r"now fails .* AttributeError"):
        project.run(redo=redo, keep_rest=True)
    assert files(run.path) == before


def test_nor_for_code_that_fails_in_one_cell(client):
    def run(last, **options):
        names = in_notebook(
            "import taxosim\n@taxosim.block\ndef draw(rng): return rng.random()\n"
            f"@taxosim.block(outputs='y')\ndef fit(x, *, k): return {{'y': x if k < 3 else {last}}}"
        )
        spec = {"name": "s", "seed": 1, "replications": 30, "design": {"k": [1, 2, 3]}}
        spec |= {"data": {"use": names["draw"]}, "analysis": [{"use": names["fit"]}]}
        return taxosim.run(spec, client=client, **options)

    run("x")
    with pytest.raises(InputError, match=r"\(k = 3\).*NameError"):
        run("typo", redo="fit")
    assert counts(run("typo", redo="fit", discard=True).path) == (60, 30, 0)


UNREPEATABLE = """
import numpy as np, taxosim

@taxosim.block(outputs="mu", repeatable=False)
def draw(rng):
    return {"mu": np.random.default_rng().random()}

@taxosim.block(outputs="seen")
def look(d):
    return {"seen": d["mu"]}
"""


def test_data_that_cannot_be_made_again_never_meet_other_results(client):
    write(Path(), {"b.py": UNREPEATABLE})
    spec = {"name": "s", "seed": 1, "samples": 20, "data": {"use": "b.py:draw"}}
    one, other = {"use": "b.py:look"}, {"use": "b.py:look", "prefix": "also_"}
    run = taxosim.run(spec | {"analysis": [one]}, client=client)
    for analyses, options in [([one, other], {}), ([one], {"redo": "look"})]:
        with pytest.raises(InputError, match=r"cannot be made again.*redo='data'"):
            taxosim.run(spec | {"analysis": analyses}, client=client, **options)
    with pytest.raises(InputError, match="cannot be made again"):
        taxosim.resume(run.path, retry_failed=True, client=client)
    taxosim.run(spec | {"analysis": [one, other]}, redo="data", client=client)
    (run.path / "cube.zarr/seen/c.0").unlink()
    cube = taxosim.resume(run.path, samples=30, client=client).cube
    assert cube.mu.values.tolist() == cube.seen.values.tolist() == cube.also_seen.values.tolist()


def test_a_hundred_analyses_in_one_file_are_compared_without_reading_it_for_each():
    block = "@taxosim.block(outputs='y{0}')\ndef a{0}(x): return {{'y{0}': x + {0}}}\n"
    text = "import taxosim\n@taxosim.block\ndef draw(rng): return 1\n"
    write(Path(), {"b.py": text + "".join(map(block.format, range(100)))})
    spec = {"name": "s", "seed": 1, "samples": 1, "data": {"use": "b.py:draw"}}
    spec["analysis"] = [{"use": f"b.py:a{at}"} for at in range(100)]
    before, parses = taxosim.load_study(spec).manifest(), statements.cache_info().misses
    Path("b.py").write_text(Path("b.py").read_text().replace("x + 57", "x"))
    assert find_edits(before, taxosim.load_study(spec).manifest()).steps == ["analysis.a57"]
    assert statements.cache_info().misses - parses == 2
