import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from taxosim import disks
from taxosim.taxometrics.method.kernels import cache, factors
from taxosim.taxometrics.method.kernels.compiling import load_kernels

NAME = f"factors.{factors.one_factor.__name__}"
SCRIPT = """
import numpy as np
from taxosim.taxometrics.method.kernels.factors import one_factor
print(one_factor(np.full((3, 3), 0.25) + 0.75 * np.eye(3)).round(3))
"""


def compilations(processes, home, temporary):
    """Start processes side by side, check their results, and count those that compiled."""
    environment = os.environ | {"TAXOSIM_CACHE": str(home), "TMPDIR": str(temporary)}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", SCRIPT]
    started = [subprocess.Popen(command, env=environment, **options) for _ in range(processes)]
    results = [process.communicate() for process in started]
    assert [out for out, _ in results] == ["[0.5 0.5 0.5]\n"] * processes
    return sum("Compiling" in err for _, err in results)


@pytest.fixture
def filled(tmp_path):
    """A cache in ``tmp_path`` that holds one kernel, whose file this is."""
    load_kernels("factors")
    (tmp_path / cache._version()).mkdir()
    source = next(each / NAME for each in cache._folders() if (each / NAME).exists())
    return Path(shutil.copy(source, tmp_path / cache._version()))


def test_loading_takes_no_lock(filled, tmp_path):
    assert compilations(1, tmp_path, tmp_path) == 0
    assert list(filled.parent.iterdir()) == [filled]


def test_a_lock_that_is_never_released_only_delays_compiling(filled, tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOSIM_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_TURN_SECONDS", 0.1)
    lock = filled.with_name("lock")
    with disks.locked(lock, seconds=1), cache.turn_to_compile():
        pass
    with cache.turn_to_compile():
        assert disks.is_locked(lock)


@pytest.mark.parametrize("kept", [0, 0.5, 1], ids=["empty", "cut", "one bit"])
def test_damaged_code_is_never_loaded(filled, tmp_path, monkeypatch, kept):
    monkeypatch.setenv("TAXOSIM_CACHE", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cache.KernelCache(NAME).stored()
    content = bytearray(filled.read_bytes())
    content[len(content) // 3] ^= 1
    filled.write_bytes(content[: int(kept * len(content))])
    assert cache.KernelCache(NAME).stored() is None


def test_a_temporary_folder_that_others_can_write_is_not_trusted(filled, tmp_path, monkeypatch):
    monkeypatch.setenv("TAXOSIM_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (spare := tmp_path / f"taxosim-{os.getuid()}").mkdir(mode=0o700)
    shutil.move(filled.parent, spare)
    assert cache.KernelCache(NAME).stored()
    spare.chmod(0o777)
    assert cache.KernelCache(NAME).stored() is None


@pytest.mark.slow
def test_of_two_processes_one_mends_a_damaged_cache_and_says_so(filled, tmp_path):
    filled.write_bytes(filled.read_bytes()[:-4000] + bytes(4000))
    assert compilations(2, tmp_path, tmp_path) == 1


@pytest.mark.slow
def test_without_a_writable_home_processes_share_one_compilation_and_folder(tmp_path):
    (tmp_path / "file").touch()
    assert compilations(2, tmp_path / "file" / "cache", tmp_path) == 1
    assert {path.name for path in tmp_path.iterdir()} == {"file", f"taxosim-{os.getuid()}"}


NEEDED = """
import numpy as np, taxosim
from taxosim.taxometrics.method.kernels import compiling

def compile_here(modules, queue, compile=compiling._compile):
    compile(modules, queue)
    print(sum(bool(each.overloads) for each, _ in compiling._kernels_of(modules)))

compiling._compile = compile_here
x = np.random.default_rng(0).normal(size=(300, 4))
taxosim.analyze(x + x[:, :1], comparison_samples=2, workers=2)
"""


@pytest.mark.slow
def test_kernels_are_compiled_where_no_other_process_can_start(tmp_path):
    script = f"""
import sys
from taxosim.taxometrics.method.kernels.compiling import load_kernels
sys.executable = "missing"
load_kernels("factors", "ranking", cores=2)
{SCRIPT}"""
    empty = {"TAXOSIM_CACHE": str(tmp_path), "TMPDIR": str(tmp_path)}
    shown = subprocess.check_output([sys.executable, "-c", script], env=os.environ | empty)
    assert shown == b"[0.5 0.5 0.5]\n"


@pytest.mark.slow
def test_an_analysis_compiles_what_it_needs_at_once_and_shares_the_work(tmp_path):
    empty = {"TAXOSIM_CACHE": str(tmp_path), "TMPDIR": str(tmp_path)}
    command = [sys.executable, "-c", NEEDED]
    (own,) = subprocess.check_output(command, env=os.environ | empty, text=True).split()
    stored = [path.stem for path in (tmp_path / cache._version()).glob("*.*")]
    assert 0 < int(own) < len(stored)
    assert "sorted_curves" in stored
    assert not {"composites", "lowess"} & set(stored)


OVERRUN = """
import numpy as np, pytest
from taxosim.taxometrics.method.kernels import compiling, vectors as v

def scalar(a, i): a[0, i] = 1
def load(a, i): a[0, 0] = v.total(v.load(a, (0, i)))
def store(a, i): v.store(a, (0, i), v.full_wide(1.0))
def tile(a, i): v.transpose(a, (0, 0), 64, a, (i, 0), 64)

for function, last in (scalar, 63), (load, 48), (store, 0), (tile, 16):
    compiled = compiling.numba.njit(**compiling._OPTIONS)(function)
    compiled(np.zeros((32, 64), "f4"), last)
    with pytest.raises(IndexError):
        compiled(np.zeros((32, 64), "f4"), last + 1)
"""
CHECKED = os.environ | {"TAXOSIM_BOUNDSCHECK": "1"}


@pytest.mark.slow
def test_the_checked_mode_catches_one_value_too_far():
    subprocess.run([sys.executable, "-c", OVERRUN], env=CHECKED, check=True)


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays_in_the_tests_against_the_twins():
    files = [Path(__file__).with_name(f"test_{name}.py") for name in ("curves", "populations")]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    subprocess.run(command, env=CHECKED, check=True)
