"""What a command costs, with every process that it starts."""

import subprocess
import sys
from typing import NamedTuple

# A process's time is added to its parent's only if the parent waits for it, which one that is
# killed cannot do. So this program adopts all orphans, as Linux allows, and waits for each.
# It is small, because a command's peak memory starts at that of the process that starts it.
_METER = """
import ctypes, os, resource, sys, time
PR_SET_CHILD_SUBREAPER = 36
if sys.platform == "linux":
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
start = time.perf_counter()
status = os.spawnvp(os.P_WAIT, sys.argv[1], sys.argv[1:])
wall = time.perf_counter() - start
try:
    while os.wait():
        pass
except ChildProcessError:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
# macOS counts bytes, and Linux kilobytes.
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print("\\n", wall, used.ru_utime + used.ru_stime, megabytes, end="")
sys.exit(status)
"""


class Usage(NamedTuple):
    wall: float
    processor: float
    """Seconds of all the processes together. Only on Linux does it include the killed ones."""
    megabytes: float
    """The peak of the largest process."""
    output: str


def measure(*words, cwd=None):
    """Run a command to its end, and to that of all its descendants."""
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _METER, *words], cwd=cwd, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, words))} failed:\n{done.stderr}")
    output, _, figures = done.stdout.rpartition("\n")
    return Usage(*map(float, figures.split()), output)
