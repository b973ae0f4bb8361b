"""No child outlives its parent."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

STUCK = """
import os, re, subprocess, sys
from taxosim.processes.scratch import scratch

SLEEP = [sys.executable, "-c", "import time; time.sleep(600)"]
APART = "stdout=s.DEVNULL, start_new_session=True"
ORPHAN = f"import subprocess as s; print(s.Popen({SLEEP}, {APART}).pid)"

def main(receive, reply):
    orphan = int(subprocess.check_output([sys.executable, "-c", ORPHAN]))
    reply((os.getpid(), subprocess.Popen(SLEEP).pid, orphan, scratch()))
    re.match("(a*)*b", "a" * 100)  # Holds the GIL.
"""
PARENT = """
import sys
from taxosim.processes.child import Child
child = Child("stuck", sys.stderr.write)
print(*child.replies.get(), flush=True)
sys.stdin.read()
child.end()
"""


def running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("killed", [True, False])
def test_a_stuck_child_ends_with_its_parent_and_leaves_nothing(killed, tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=tmp_path, **pipes) as parent:
        *pids, folder = parent.stdout.readline().strip().split(maxsplit=3)
        assert all(map(running, pids))
        assert Path(folder).is_dir()
        if killed:
            parent.kill()
    deadline = time.monotonic() + 30
    while any(map(running, pids)) or Path(folder).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
