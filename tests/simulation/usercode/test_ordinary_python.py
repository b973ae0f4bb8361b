"""Idioms that work in a script work in a block."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.simulation.specs import in_notebook, study, values, write

COMPILED = """
import numba, taxosim
from constants import POWER

@numba.njit(cache=True)
def total(y):
    return (y**POWER).sum()

@taxosim.block(outputs="y")
def fit(y):
    return {"y": total(y)}
"""
POOLED = """
import multiprocessing, taxosim
from dataclasses import dataclass

@dataclass
class Part:
    value: float

def double(part):
    return Part(2 * part.value)

@taxosim.block(outputs="y")
def fit(x):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return {"y": sum(part.value for part in pool.map(double, map(Part, x)))}
"""
LAYERED = """
import os, numpy as np, pure, mine, taxosim
from taxosim.simulation.usercode.python.pickling import is_users
assert "layer" in np.__file__
print([is_users(name) for name in ("numpy.linalg", "pure", "mine")])

@taxosim.block(outputs="y")
def draw(rng):
    return {"y": np.median(rng.random(3))}

print(taxosim.load_study({"name": "x", "seed": 1, "samples": 1, "data": {"use": draw}}).samples)
"""


def python(program, folder):
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    "files",
    [
        {"m.py": COMPILED},
        {"m.py": COMPILED.replace("njit(", 'njit("f8(f8[:])", ')},
        {"m.py": "from beside import fit", "beside.py": COMPILED},
    ],
    ids=["on first use", "on import", "in a module beside it"],
)
def test_numbas_cache_neither_goes_stale_nor_meets_that_of_direct_calls(tmp_path, files):
    write(tmp_path, files)
    for power in (2, 4):
        write(tmp_path, {"constants.py": f"POWER = {power}"})
        loaded = study(f"{tmp_path}/m.py:fit")
        assert loaded.compute([0]).values["y"] == pytest.approx((loaded.data(0) ** power).sum())
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_block_can_spawn_a_pool(tmp_path, frozen):
    write(tmp_path, {"m.py": POOLED})
    use = in_notebook(POOLED)["fit"] if frozen else f"{tmp_path}/m.py:fit"
    assert values(use, samples=1)["y"] == pytest.approx(2 * study(use).data(0).sum())


def test_libraries_are_told_from_the_users_code_wherever_they_lie(tmp_path):
    layer = tmp_path / "layer"
    write(layer, {"pure.py": "", "pure-1.dist-info/RECORD": "pure.py,,\n", "mine.py": ""})
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        if not part.name.endswith("-info"):
            (layer / part.name).symlink_to(part)
    program = f"import sys; sys.path.insert(0, {str(layer)!r})\n{LAYERED}"
    assert python(program, tmp_path) == "[False, False, True]\n1"


def test_helpers_that_all_call_each_other_are_frozen_at_once():
    calls = " + ".join(f"f{i}(x - 1)" for i in range(14))
    helpers = "".join(f"def f{i}(x): return x > 0 and {calls}\n" for i in range(14))
    block = "import taxosim\n@taxosim.block(outputs='y')\ndef fit(x): return {'y': f0(0)}\n"
    assert values(in_notebook(helpers + block)["fit"], samples=1)["y"] == 0
