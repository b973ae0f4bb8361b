"""The trial refuses studies that cannot be repeated, names the cause, and lets honest ones pass."""

import re
import textwrap

import pytest

import taxosim
from taxosim import InputError
from tests.simulation.specs import in_notebook, tried

DESIGN = {"dist": ["normal", "t"], "n": [10, 20]}
BLOCKS = """
import functools, random, time
import numpy as np, taxosim
{top}

@taxosim.block
def draw(rng, *, dist, n):
{draw}

@taxosim.block(outputs="m")
def fit(x, rng, *, dist):
{fit}
"""


def blocks(top="", draw="return rng.normal(size=n)", fit="return {'m': np.mean(x)}"):
    return BLOCKS.format(
        top=top, draw=textwrap.indent(draw, " " * 4), fit=textwrap.indent(fit, " " * 4)
    )


def spec_of(folder, text, *, frozen=False, **keys):
    (folder / "b.py").write_text(text)
    names = in_notebook(text) if frozen else {n: f"{folder}/b.py:{n}" for n in ("draw", "fit")}
    uses = {"data": {"use": names["draw"]}, "analysis": [{"use": names["fit"]}]}
    return {"name": "s", "seed": 1, "replications": 50, "design": DESIGN, **uses, **keys}


KEPT = "RNG = np.random.default_rng(42)"
TWICE = r"is not repeatable: computed twice, sample \d+ \(dist = t, n = {}\)"
FIXED = r"data: Every replication in the cell of sample \d \(dist = {}.*fixed seed"
FAULTY = {
    "kept for one level": (
        "data " + TWICE.format(r"\d+"),
        blocks(KEPT, "return (rng if dist == 'normal' else RNG).normal(size=n)"),
    ),
    "kept for one cell": (
        "data " + TWICE.format(10),
        blocks(KEPT, "return (RNG if (dist, n) == ('t', 10) else rng).normal(size=n)"),
    ),
    "Python's random": (
        "analysis.fit " + TWICE.format(r"\d+"),
        blocks("random.seed(1)", fit="return {'m': random.random() if dist == 't' else 0}"),
    ),
    "unseeded, and no output shows it": (
        "data is not repeatable.*other data",
        blocks(draw="return {'x': np.random.default_rng().random(3)}", fit="return {'m': 1}"),
    ),
    "drawn at import": (
        "data is not repeatable",
        blocks("X = np.random.normal(size=20)", "return X[:n] + rng.normal(size=n)"),
    ),
    "drawn at import for an analysis": (
        "analysis.fit is not repeatable.*other values of m",
        blocks("W = np.random.default_rng().random()", fit="return {'m': W * x[0]}"),
    ),
    "drawn in a default": (
        "analysis.fit is not repeatable",
        blocks("def cut(at=random.random()): return at", fit="return {'m': cut()}"),
    ),
    "a set in the generator": (
        r"data is not repeatable",
        blocks(
            draw="groups = {g: rng.normal(size=n) for g in set('abcdefgh')}\nreturn groups['a']"
        ),
    ),
    "a set in an analysis": (
        r"analysis.fit is not repeatable",
        blocks(fit="return {'m': x[list(set('abcdef')).index('a')]}"),
    ),
    "a cache": (
        "data is not repeatable",
        blocks("FIRST = {}", "return FIRST.setdefault(n, rng.normal(size=n))"),
    ),
    "the global seed": (
        FIXED.format("normal"),
        blocks(draw="np.random.seed(123)\nreturn np.random.normal(size=n)"),
    ),
    "a seed for one level": (
        FIXED.format("t"),
        blocks(draw="return (rng if dist == 'normal' else np.random.default_rng(1)).random(n)"),
    ),
    "a seed for discrete data": (
        FIXED.format("normal"),
        blocks(draw="return np.random.RandomState(n).binomial(1, 0.5, n)"),
    ),
}
HONEST = {
    "rare events": blocks("np.random.seed(1)", "return np.random.binomial(1, 1e-4, n)"),
    "no noise": blocks(KEPT + "\nX = RNG.random(20)", "return X + rng.normal(0, 0, 20)"),
    "one data set, resampled": blocks(
        draw="return np.random.default_rng(0).normal(size=n)",
        fit="return {'m': rng.choice(x).item() > -9}",
    ),
    "a probability of 0": blocks(
        "from scipy import stats",
        "return np.arange(n), stats.bernoulli.rvs((dist == 't') / 2, size=n, random_state=rng)",
    ),
    "a standard deviation of 0, apart": blocks(
        "np.random.seed(1)", "return np.random.normal(size=n) if dist == 't' else np.ones(n)"
    ),
    "a probability of 1": blocks(
        draw="return np.random.default_rng(rng).binomial(1, 1, n) + np.arange(n)"
    ),
    "one data set as a control": blocks(
        draw="return np.sqrt(np.arange(n)) if dist == 't' else rng.normal(size=n)"
    ),
    "seeds taken from rng": blocks(
        "np.random.seed(3)\nX = np.random.random()",
        "random.seed(int(rng.integers(2**32)))\nreturn [X, random.random(), np.random.random()]",
    ),
    "a sum over a set": blocks(fit="return {'m': sum(ord(c) * x[0] / 7 for c in set('abcdef'))}"),
    "a timing": blocks(fit="return {'m': time.time_ns() % 9973}").replace(
        '"m")', '"m", repeatable=False)'
    ),
    "failures and crashes": blocks(
        "import os", fit="assert dist == 't'\nos._exit(3) if len(x) == 20 else 0\nreturn {'m': 1}"
    ),
}
QUICK = {"kept for one cell", "drawn at import", "the global seed", "one data set, resampled"}


def cases(names):
    return [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", cases(FAULTY))
def test_a_faulty_study_is_refused_before_anything_is_stored(name, tmp_path):
    message, text = FAULTY[name]
    with pytest.raises(InputError, match=re.compile(message, re.DOTALL)):
        taxosim.run(spec_of(tmp_path, text), out=tmp_path / "run", workers=1)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["kept for one level", "a set in the generator", "the global seed"]
)
def test_so_it_is_in_a_notebook(name, tmp_path):
    message, text = FAULTY[name]
    with pytest.raises(InputError, match=message):
        tried(taxosim.load_study(spec_of(tmp_path, text, frozen=True)))


@pytest.mark.parametrize("name", cases(HONEST))
def test_an_honest_study_passes(name, tmp_path):
    study = taxosim.load_study(spec_of(tmp_path, HONEST[name]))
    tried(study)
    assert len(study.data(1))


@pytest.mark.slow
def test_drawn_parameters_hide_no_fixed_seed_but_one_may_be_the_seed(tmp_path):
    def with_seed(seed):
        text = blocks(draw=f"return np.random.default_rng({seed}).normal(size=n)")
        keys = {"design": {"dist": ["t"]}, "parameters": {"n": {"integers": [20, 500]}}}
        if seed == "seed":
            text = text.replace("dist, n", "dist, n, seed")
            keys["parameters"]["seed"] = {"integers": [0, 999]}
        tried(taxosim.load_study(spec_of(tmp_path, text, **keys)))

    with_seed("seed")
    with pytest.raises(InputError, match="fixed seed"):
        with_seed(123)


def test_an_analysis_that_rests_on_what_its_neighbour_leaves_behind_is_refused(tmp_path):
    text = blocks("import os", fit="os.environ['SCALE'] = '2'\nreturn {'m': 1}")
    text += "@taxosim.block(outputs='y')\ndef late(x): return {'y': int(os.getenv('SCALE', 1))}"
    spec = spec_of(tmp_path, text)
    spec["analysis"].append({"use": f"{tmp_path}/b.py:late"})
    with pytest.raises(InputError, match=r"(?s)analysis.late is not repeatable.*another analysis"):
        tried(taxosim.load_study(spec))


def test_a_generator_kept_for_rare_samples_stops_the_run(client, tmp_path):
    text = blocks(KEPT, "return (RNG if rng.random() < 0.02 else rng).normal(size=n)")
    with pytest.raises(taxosim.TaxosimError, match="data is not repeatable"):
        taxosim.run(spec_of(tmp_path, text, replications=500), out=tmp_path / "run", client=client)
