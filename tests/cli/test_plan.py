import os
import re
from pathlib import Path

import pytest

from tests.cli.commands import invoke
from tests.simulation.support import command

CODE = """
import time, taxosim

@taxosim.block(outputs="y")
def nap(rng, *, seconds, arm):
    time.sleep(seconds)
    return {"y": 1 / arm}
"""
SPEC = """
seed = 1
samples = 3_600_000
design = { arm = [1, 2] }
data = { use = "nap.py:nap", seconds = 0.3 }
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    (tmp_path / "nap.py").write_text(CODE)
    (tmp_path / "nap.toml").write_text(SPEC)
    monkeypatch.chdir(tmp_path)


def test_the_estimates_scale_the_timed_samples_and_nothing_is_written():
    result = invoke("plan", "nap.toml")
    assert result.code == 0, result.err
    milliseconds = float(re.search(r"([\d,.]+) ms a sample", result.out)[1].replace(",", ""))
    hours = float(re.search(r"([\d,.]+) core-hours", result.out)[1].replace(",", ""))
    assert milliseconds >= 300
    assert hours == pytest.approx(milliseconds)
    assert "1,800,000 in each of 2 cells" in result.out
    assert "90.0 MB" in result.out  # sample, arm and y of 8 bytes, and status of 1
    assert sorted(path.name for path in Path().iterdir()) == ["nap.py", "nap.toml"]


def test_a_profile_adds_its_job_script(tmp_path):
    profile = Path(__file__).parents[2] / "cluster" / "slurm.toml"
    words = ["plan", "nap.toml", "--samples=2", "--set=data.seconds=0", "--cluster", profile]
    result = command(*words, env={**os.environ, "HOME": str(tmp_path)})
    assert result.returncode == 0, result.stderr
    assert "#SBATCH" in result.stdout


@pytest.mark.parametrize(
    ("arms", "code", "message"),
    [
        ("[0, 1]", 0, "2 of 4 timed samples failed: ZeroDivisionError"),
        ("[0]", 1, 'return {"y": 1 / arm}'),
        ("[]", 2, "design.arm"),
    ],
)
def test_faults_are_reported(arms, code, message):
    settings = ["--set=data.seconds=0", f"--set=design.arm={arms}"]
    result = invoke("plan", "nap.toml", "--samples=4", *settings)
    assert result.code == code
    assert message in result.err
