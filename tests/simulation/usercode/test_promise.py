"""A block gives what importing its file and calling it gives, whatever its neighbours do."""

import itertools
import json
import os
import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pytest

import taxosim
from taxosim.simulation.blocks.streams import BatchStreams
from taxosim.simulation.usercode.python.digests import digest_of
from tests.simulation.specs import in_notebook, study, values, write

SAMPLES = 24
COMMON = """
import enum, warnings
import numpy as np

class Scale(enum.Enum):
    RAW = 1
    LOG = 2

class Record:
    def __init__(self, value):
        self.value = value

class NoFit(UserWarning):
    pass

MISSING = object()
"""
GENERATOR = """
from scipy.stats import norm
import taxosim
from common import *

@taxosim.block
def draw(rng):
    x = rng.normal(size=3) + norm.rvs(size=3)
    return {"x": x, "scale": Scale.LOG, "record": Record(MISSING if x[0] > 0 else x[0])}
"""
HEAD = "import functools, importlib, subprocess, time, taxosim\nfrom common import *\n"
TOPS = [
    "",
    "warnings.simplefilter('error')",
    "warnings.simplefilter('ignore')",
    "warnings.simplefilter('error', NoFit)",
    "warnings.filterwarnings('ignore', message='no fit')",
    "np.seterr(all='raise')",
    "np.seterr(divide='ignore')",
    "import strict",
    "import strict\nnp.seterr(divide='warn')",
]
STRICT = "from common import *\nwarnings.simplefilter('error', NoFit)\nnp.seterr(divide='raise')"
BODIES = [
    "y = d['scale'] is Scale.LOG and isinstance(d['record'], Record)",
    "y = d['record'].value is MISSING",
    "y = importlib.import_module('common').Scale is type(d['scale'])",
    "y = x[0] > 0 and not warnings.warn('no fit', NoFit)",
    "y = x[1] > 0 and not warnings.warn('old', DeprecationWarning)",
    "y = 1 / np.maximum(x[0], 0)",
    "warnings.simplefilter('ignore'); y = x[0]",
    "y = np.log(x[2]); warnings.simplefilter('error'); np.seterr(all='raise')",
    "np.random.seed(3); x.sort(); y = x[0] + np.random.random()",
    "y = rng.random() + np.random.random()",
]
BLOCK = """
def body(d, rng, shift):
    x = d["x"]
    try:
        {body}
    except (Warning, FloatingPointError):
        y = -1
    return {{"y": float(y) + shift}}

@taxosim.block(outputs="y")
def plain(d, rng, *, shift=0):
    return body(d, rng, shift)

fit = functools.update_wrapper(functools.partial(plain, shift={shift}), plain)
"""
DIRECTLY = """
import importlib, json, pickle, sys, warnings
import numpy as np
warnings.resetwarnings()
warnings.simplefilter("always")
with warnings.catch_warnings():
    import gen
block = importlib.import_module(sys.argv[1]).fit
found = []
for streams in pickle.load(sys.stdin.buffer):
    np.random.seed(streams[0])
    data = gen.draw(streams[1])
    np.random.seed(streams[2])
    with warnings.catch_warnings(record=True) as caught, np.errstate():
        found.append([block(data, streams[3])["y"], bool(caught)])
print(json.dumps(found))
"""


def directly(folder, loaded, module, key):
    """What a plain script gets that imports only the generator and this block."""
    addresses = loaded.pipeline.addressing.of(np.arange(SAMPLES))
    streams = [
        [
            part
            for each in (BatchStreams(addresses, "data"), BatchStreams(addresses, key))
            for part in (each.words("global")[row].view(np.uint32), each.of(row)("rng"))
        ]
        for row in range(SAMPLES)
    ]
    words = [sys.executable, "-c", DIRECTLY, module]
    done = subprocess.run(words, input=pickle.dumps(streams), cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return np.array(json.loads(done.stdout)).T


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 6))]
)
def test_blocks_among_random_neighbours(seed, client, tmp_path):
    rng, names = random.Random(seed), [f"m{at}" for at in range(5)]
    write(tmp_path, {"common.py": COMMON, "gen.py": GENERATOR, "strict.py": STRICT})
    for name, top, body in zip(names, rng.sample(TOPS, 5), rng.sample(BODIES, 5), strict=True):
        write(tmp_path, {f"{name}.py": HEAD + top + BLOCK.format(body=body, shift=rng.random())})
    spec = {
        "name": "s",
        "seed": seed,
        "samples": SAMPLES,
        "data": {"use": f"{tmp_path}/gen.py:draw"},
    }
    spec["analysis"] = [{"use": f"{tmp_path}/{name}.py:fit", "prefix": name} for name in names]
    cube, loaded = (
        taxosim.run(spec, out=tmp_path / "run", client=client).cube,
        taxosim.load_study(spec),
    )
    for name in names:
        y, warned = directly(tmp_path, loaded, name, key := f"analysis.{name}fit")
        np.testing.assert_array_equal(cube[f"{name}y"], y, err_msg=name)
        assert cube.encoding["warned"][key].tolist() == np.flatnonzero(warned).tolist(), name


@pytest.mark.parametrize("top", TOPS[:7:2] + TOPS[1:6:4])
def test_a_python_spec_gives_what_its_files_do(top, tmp_path):
    bodies = [body for body in BODIES if "import_module" not in body]
    blocks = [BLOCK.format(body=body, shift=at) for at, body in enumerate(bodies)]
    text = COMMON + (GENERATOR + HEAD).replace("from common import *", "") + top
    for at, block in enumerate(blocks):
        text += block.replace("body", f"body{at}").replace("fit =", f"fit{at} =")
    write(tmp_path, {"script.py": text})

    def computed(uses):
        entries = [
            {"use": uses(f"fit{at}"), "prefix": f"m{at}", "name": f"m{at}"}
            for at in range(len(blocks))
        ]
        return study(*entries, data=uses("draw")).compute(range(SAMPLES))

    with warnings.catch_warnings(), np.errstate():
        frozen = computed(in_notebook(text).get)
    in_a_file = computed(lambda name: f"{tmp_path}/script.py:{name}")
    assert not frozen.failures
    np.testing.assert_equal(frozen.values, in_a_file.values)
    np.testing.assert_array_equal(frozen.warned, in_a_file.warned)


@pytest.mark.parametrize(
    "draw", ["norm.rvs(size=2)", "FROZEN.rvs(size=2)", "normal(size=2)", "RVS(size=2)"]
)
def test_a_frozen_function_draws_from_the_global_generator_itself(draw):
    names = in_notebook(
        "import taxosim\nfrom numpy.random import normal\nfrom scipy.stats import norm\n"
        f"FROZEN, RVS = norm(0, 1), norm.rvs\n@taxosim.block\ndef draw(rng): return {draw}\n"
        "@taxosim.block\ndef plain(rng): return __import__('numpy').random.normal(size=2)"
    )
    np.testing.assert_array_equal(*(values(data=names[n])["mean"] for n in ("draw", "plain")))


def test_frozen_functions_share_their_globals_and_the_modules_of_blocks_in_files(
    tmp_path, monkeypatch
):
    write(tmp_path, {"common.py": COMMON, "gen.py": GENERATOR})
    monkeypatch.syspath_prepend(tmp_path)
    names = in_notebook(
        "import taxosim\nfrom common import Scale\nTRUTH = 0\n"
        "@taxosim.block\ndef draw(rng):\n    global TRUTH\n"
        "    TRUTH = rng.random()\n    return TRUTH\n"
        "@taxosim.block(outputs='y')\ndef error(x): return {'y': x - TRUTH}\n"
        "@taxosim.block(outputs='y')\ndef same(d): return {'y': d['scale'] is Scale.LOG}\n"
    )
    try:
        assert not values(names["error"], data=names["draw"])["y"].any()
        assert values(names["same"], data=f"{tmp_path}/gen.py:draw")["y"].all()
        assert (
            study(names["same"], data=f"{tmp_path}/gen.py:draw").data(0)["scale"]
            is names["Scale"].LOG
        )
    finally:
        del sys.modules["common"]


def test_modules_of_one_name_stay_apart(tmp_path):
    block = "import taxosim, helper, signal\n@taxosim.block(outputs='y')\n"
    block += "def f(x): return {'y': helper.Y * signal.Y}"
    for folder, y in (("a", 2), ("b", 3)):
        write(tmp_path / folder, {"m.py": block, "helper.py": f"Y = {y}", "signal.py": f"Y = {y}"})
    found = values(*({"use": f"{tmp_path}/{name}/m.py:f", "prefix": name} for name in "ab"))
    assert (found["ay"][0], found["by"][0]) == (4, 9)


SCRATCH = """
import os, subprocess, tempfile, time, taxosim
from pathlib import Path

@taxosim.block(outputs="u")
def draw(rng):
    time.sleep(0.01 * rng.random())
    return {{"u": rng.random()}}

@taxosim.block(outputs="back")
def fit(d):
    path = {path}
    {write}
    time.sleep(0.01)
    return {{"back": float(Path(path).read_text())}}
"""
BY_PYTHON = "Path(path).write_text(repr(d['u']))"
BY_A_PROGRAM = "os.system(f'echo {d[\"u\"]!r} > {path}')"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "how", "files"),
    [
        *itertools.product(
            ["'in.txt'", "Path(__file__).with_name('in.txt')"],
            [BY_PYTHON, BY_A_PROGRAM],
            [[], ["b.py"]],
        ),
        ("os.environ['FIXED']", BY_PYTHON, ["b.py"]),
    ],
)
def test_no_sample_reads_the_scratch_file_of_another(path, how, files, tmp_path, monkeypatch):
    write(tmp_path, {"b.py": SCRATCH.format(path=path, write=how), "in.txt": "0"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FIXED", str(tmp_path / "fixed.txt"))
    spec = {"name": "s", "seed": 1, "samples": 100, "files": files, "data": {"use": "b.py:draw"}}
    cube = taxosim.run(spec | {"analysis": [{"use": "b.py:fit"}]}, workers=2).cube
    np.testing.assert_array_equal(cube.back, cube.u)


MEDDLING = """
import os, sys, warnings, numba, numpy as np, taxosim
os.environ["PYTHONHOME"] = "/nowhere"
os.chdir("/")
sys.setrecursionlimit(5000)
warnings.simplefilter("error")
np.seterr(all="raise")
np.random.seed(1)

@taxosim.block(outputs="y")
def fit(x):
    return {"y": 1}
"""


def test_neither_loading_nor_running_a_study_changes_this_process(tmp_path, monkeypatch):
    def state():
        python = sys.path[:], sys.meta_path[:], sys.getrecursionlimit(), "meddling" in sys.modules
        return dict(os.environ), os.getcwd(), python, np.geterr(), np.random.get_state()[1][0]  # noqa: NPY002

    write(tmp_path, {"meddling.py": MEDDLING})
    names = in_notebook(
        "import taxosim\nclass A:\n  def f(self): return 1\n"
        "@taxosim.block\ndef draw(rng): return A()"
    )
    taxosim.run("study1a", samples=1, out=tmp_path / "first", workers=1)  # It imports libraries.
    monkeypatch.setattr(sys.modules["__main__"], "A", names["A"], raising=False)
    before, method = state(), names["A"].f
    loaded = study(f"{tmp_path}/meddling.py:fit", data=names["draw"])
    assert type(loaded.data(0)) is names["A"]
    spec = loaded.spec | {"data": {"use": names["draw"]}}
    assert taxosim.run(spec, out=tmp_path / "run", workers=1).status()["done"] == 12
    assert (state(), names["A"].f) == (before, method)


@pytest.mark.parametrize("text", ["WARNING:\n  {}", "\n\n{}\n", "long " * 300 + "{}"])
def test_warnings_and_errors_keep_their_whole_text(text):
    @taxosim.block(outputs="y")
    def fit(x):
        warnings.warn(text.format("negative" if x[0] > 0 else "singular"), stacklevel=1)
        raise ValueError(text.format("negative" if x[0] > 0 else "singular"))

    batch = study(fit).compute(range(12))
    expected = {" ".join(text.format(word).split()) for word in ("negative", "singular")}
    assert {causes[0] for causes in batch.warnings.values()} == {
        f"UserWarning: {x}" for x in expected
    }
    assert {why.cause for why in batch.failures.values()} == {f"ValueError: {x}" for x in expected}


def test_the_parts_of_the_data_go_on_sharing_what_they_share():
    names = in_notebook("""
import numpy as np, taxosim
from scipy import stats
class Unit: ...
@taxosim.block
def draw(rng):
    units = [Unit() for _ in range(10)]
    return {"units": units, "treated": units[:3], "a": stats.norm(), "b": stats.norm()}
@taxosim.block(outputs=["controls", "gap"])
def look(d):
    controls = sum(unit not in d["treated"] for unit in d["units"])
    return {"controls": controls, "gap": d["a"].rvs() - d["b"].rvs()}
""")
    found = values(names["look"], data=names["draw"])
    assert set(found["controls"]) == {7}
    assert found["gap"].all()


def test_labels_may_be_members_of_the_users_enum(tmp_path):
    write(tmp_path, {"b.py": """
import enum, taxosim
Test = enum.StrEnum("Test", ["t", "sign"])
@taxosim.block(outputs=[taxosim.Output("p", "p", {"test": list(Test)})])
def fit(x):
    return {"p": [0.1, 0.2]}
"""})  # fmt: skip
    assert study(f"{tmp_path}/b.py:fit").variables[-1].dims == {"test": ("t", "sign")}


@pytest.mark.parametrize(
    "text",
    [
        "import numba\nTOTAL = numba.njit(lambda x: x.sum() + 1)",
        "TOTAL = {'uuid': 1}",
        "class Node: ...\nTOTAL = Node()\nTOTAL.near, TOTAL.size = {TOTAL}, 1",
    ],
)
def test_a_frozen_value_has_one_digest_until_it_changes(text):
    texts = text, text, text.replace("1", "2")
    first, again, other = (digest_of(in_notebook(each)["TOTAL"]) for each in texts)
    assert first == again != other
