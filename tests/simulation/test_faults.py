import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_a_short_fault_campaign_ends_in_the_undisturbed_cube():
    """The campaign checks as it goes, and goes on until every kind of fault has struck."""
    words = [sys.executable, "-m", "benchmarks.faults", "--faults=13", "--timed-kills=1"]
    root = Path(__file__).parents[2]
    done = subprocess.run(words, cwd=root, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Finished work lost by a kill" in done.stdout
