"""A few edits are local, and touch the blocks that can name them. All others touch every block."""

from itertools import permutations

import pytest

from taxosim.simulation.usercode.python.sources import FileFunction

MAIN = """
import numpy as np, os
import taxosim
import scipy.stats
import tools
from lab.deep import *
from tools import shift as moved

LEVEL = 0.95
NAMES = ["a", "b"]
RNG = np.random.default_rng(1)
FIRST = RNG.normal()
SECOND = RNG.normal()
RULES = {}
np.seterr(all="ignore")

def register(function):
    RULES[function.__name__] = function
    return function

@register
def halve(x):
    return x / 2

class Model:
    def fit(self, x):
        return f"{x:>{LEVEL}}", scipy.stats.t, "y ~ centred(x)"

def centred(x):
    return x - 11

@taxosim.block(outputs=NAMES)
def block(x):
    from lazy import late
    median = tools.scale(x).mean() + moved(x) + starred() + late()
    return Model().fit(median), SECOND, RULES["halve"](x)

def in_the_spec(x):
    return x + 19

def other(x):
    return os.sep * 13

if __name__ == "__main__":
    print(other(17))
"""
FILES = {
    "main.py": MAIN,
    "tools.py": "def scale(x): return x * 3\ndef shift(x): return x + 4\ndef idle(): return 5\n",
    "lazy.py": "def late(): return 6\ndef never(): return 7\n",
    "lab/__init__.py": "",
    "lab/deep.py": "from .base import K\ndef starred(): return K\ndef dark(): return 8\n",
    "lab/base.py": "K = 21\nL = 22\n",
}


def fingerprint(old="", new="", files=FILES):
    assert any(old in text for text in files.values())
    edited = {path: text.replace(old, new) for path, text in files.items()}
    return FileFunction("", edited, "main", "block").fingerprint(["y ~ in_the_spec(x)"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def block(x):", 'def block(\n    x,\n):  # why\n    """What."""'),
        ("class Model:", 'class Model:\n    "A ~ other."'),
        ("import scipy.stats", '"""Doc."""\nimport json, scipy.linalg, scipy.stats'),
        ("numpy as np, os", "os\nimport numpy as np"),
        ("def other", "def median(x): ...\ndef mean(x): ...\ndef other"),
        ("def other", "CUTS = {'a': (1, -2 / 3)}\nfrom tools import idle\ndef other"),
        ("def other", "@taxosim.block(outputs=[taxosim.Output('p', 'p')])\ndef other"),
        ("def scale(x)", "import json\ndef block(): ...\ndef scale(x)"),
        ("def other", "@taxosim.block(outputs=NAMES)\ndef other"),
        *[(f"return {n}", "return 0") for n in (5, 7, 8)],
        *[(n, "0") for n in ("13", "17", "22")],
        ("def other(x)", "def other(x, cap=float('inf'))"),
    ],
)
def test_what_the_function_does_not_reach_changes_nothing(old, new):
    assert fingerprint(old, new) == fingerprint()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"b"', '"c"'),
        ("x + 19", "x + 0"),
        ("x * 3", "x * 0"),
        ("x + 4", "x + 0"),
        ("return 6", "return 0"),
        ("21", "0"),
        ("def other", "def starred(): return 0\ndef other"),
    ],
)
def test_a_plain_function_or_constant_touches_only_the_blocks_that_can_name_it(old, new):
    assert fingerprint(old, new).own != fingerprint().own
    assert fingerprint(old, new).common == fingerprint().common


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0.95", "0.9"),
        ("x / 2", "x / 2.0"),
        ("x - 11", "x - 0"),
        ('"ignore"', '"raise"'),
        ("FIRST = RNG.normal()", ""),
        ("numpy as np", "cupy as np"),
        ("def other", "NAMES[0] = 'z'\ndef other"),
        ("def other", "LEVEL = 0.5\ndef other"),
        ("def other", "if os.sep:\n    LEVEL = 1\ndef other"),
        ("def other", "class Wider(Model): ...\ndef other"),
        ("def other", "@register\ndef other"),
        ("def other(x)", "def other(x=RNG.normal())"),
        ("def other", "from math import *\ndef other"),
        ("def other", "def __getattr__(name): ...\ndef other"),
    ],
)
def test_whatever_runs_on_import_touches_all_blocks_with_all_that_it_names(old, new):
    assert fingerprint(old, new).common != fingerprint().common


@pytest.mark.parametrize(
    ("lookup", "old"),
    [
        ("globals()[x]", "13"),
        ("eval(x)", "13"),
        ("getattr(tools, x)", "5"),
        ("tools.__dict__[x]", "5"),
        ("locals()", "13"),
        ("pd.eval('other')", "13"),
        ("x.query('a > other')", "13"),
    ],
)
def test_a_name_that_is_looked_up_could_be_any(lookup, old):
    files = {**FILES, "main.py": MAIN.replace("late()", lookup)}
    assert fingerprint(old, "0", files) != fingerprint(files=files)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("CUT = 3", "from tools import *"),
        ("from tools import CUT", "settings.CUT = 3"),
        ("import tools", "settings.CUT = 3"),
    ],
)
def test_moving_a_line_past_one_that_runs_is_an_edit(first, second):
    files = {"settings.py": "CUT = 1", "tools.py": "from settings import CUT\nlist()"}
    texts = (
        f"import settings\n{a}\n{b}\ndef block(): CUT" for a, b in permutations([first, second])
    )
    assert len({fingerprint(files={**files, "main.py": text}) for text in texts}) == 2
