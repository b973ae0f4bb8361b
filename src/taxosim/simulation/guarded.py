"""Child processes that cannot outlive this one, whatever they are busy with.

A child that is stuck in compiled code cannot notice that its parent is gone. So each has a guard:
a tiny process that waits for a pipe from the parent to close, as it does however the parent ends,
and then kills the child and all that the child has started.
"""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from taxosim.simulation.scratch import VARIABLE, scratch

# Arguments: the child, and a folder to remove if the parent has died without saying goodbye.
_GUARD = """
import os, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A queue sends it to all processes of a job.
goodbye = sys.stdin.buffer.read()
try:
    if os.name == "posix":
        os.killpg(int(sys.argv[1]), 9)
    else:
        import subprocess
        subprocess.run(["taskkill", "/F", "/T", "/PID", sys.argv[1]], capture_output=True)
except OSError:
    pass
if sys.argv[2] and not goodbye:
    import shutil
    shutil.rmtree(sys.argv[2], ignore_errors=True)
"""
_MAIN = """
import gc, importlib, sys
gc.disable()  # It would only search the libraries' objects, again and again.
main = importlib.import_module(sys.argv.pop()).main
gc.freeze()
gc.enable()
main()
"""
# Out of reach of the terminal's Ctrl-C. Not a session, in which Linux would disregard `nice`.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"process_group": 0}
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def program(module: str, *arguments: str) -> list[str]:
    """Python's arguments for calling the module's ``main``."""
    return ["-c", _MAIN, *arguments, module]


class Guarded:
    """A Python process with one thread for each numerical library, and with our import path."""

    def __init__(
        self, arguments: Sequence[str], variables: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        folder = str(scratch())
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        # With Windows' own code page, a block would fail when it printed a letter outside it.
        ours = {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8:backslashreplace", VARIABLE: folder}
        environment = os.environ | dict.fromkeys(_THREAD_LIMITS, "1") | ours
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-u", *arguments],
            env={**environment, **(variables or {})},
            **_OWN_GROUP,
            **options,
        )
        orders = [str(self.process.pid), folder if scratch.own else ""]
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, *orders],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **_OWN_GROUP,
        )

    def end(self) -> int:
        """Kill the process and its children, if they still run. Returns its exit code."""
        if self._guard.returncode is None:
            with suppress(OSError):
                self._guard.communicate(b"goodbye")
        self.process.kill()
        return self.process.wait()
