"""The one way to start and watch a Python process: a worker, or a runner of blocks."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any, cast
from uuid import uuid4

import psutil

from taxosim.processes import guard
from taxosim.processes.scratch import VARIABLE, scratch

_REPLIES_BEGIN = b"taxosim replies\n"
# What the child prints or reads must not touch the pipes that carry messages.
_MAIN = f"""
import faulthandler, gc, importlib, os, pickle, sys
faulthandler.enable()
messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
def reply(content):
    replies.write(content)
    replies.flush()
reply({_REPLIES_BEGIN!r})
gc.disable()  # It would only search the libraries' objects, again and again.
main = importlib.import_module(sys.argv.pop()).main
gc.freeze()
gc.enable()
try:
    main(lambda: pickle.load(messages), lambda value: reply(pickle.dumps(value)))
except EOFError:
    pass
os._exit(0)  # An ordinary exit would wait for any thread that is still running.
"""
# Out of reach of the terminal's Ctrl-C. Not a session, in which Linux would disregard `nice`.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"process_group": 0}
# Another number of threads can change the order of sums, and so the last bit.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_KEPT_CHARACTERS = 4000

Receive = Callable[[], Any]
Reply = Callable[[Any], None]


class Child:
    """A process that runs ``main(receive, reply)`` of a module, with our import path.

    Whatever it starts counts towards its time and memory, and ends with it or with this process.
    """

    def __init__(
        self, module: str, show: Callable[[str], None], variables: Mapping[str, str] | None = None
    ) -> None:
        """``show`` gets each line that it prints."""
        self._show, self._mark = show, f"TAXOSIM_CHILD_{uuid4().hex.upper()}"
        self._output: deque[str] = deque(maxlen=100)
        self.replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        folder, path = str(scratch()), [os.path.abspath(entry) for entry in sys.path]
        ours = {
            **dict.fromkeys(_THREAD_LIMITS, "1"),
            "PYTHONPATH": os.pathsep.join(path),
            # With Windows' own code page, a block would fail when it printed a letter outside it.
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            VARIABLE: folder,
            self._mark: "1",
        }
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _MAIN, module],
            env={**_environment(), **ours, **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **_OWN_GROUP,
        )
        self.pid = self._process.pid
        arguments = [str(self.pid), self._mark, folder if scratch.own else "", *path]
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", guard.__file__, *arguments],
            env=_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            **_OWN_GROUP,
        )
        self._messages = cast(IO[bytes], self._process.stdin)
        self._readers = [
            threading.Thread(target=read, daemon=True)
            for read in (self._read_replies, self._read_output)
        ]
        for reader in self._readers:
            reader.start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def last_output(self) -> str:
        return "".join(self._output.copy())[-_KEPT_CHARACTERS:]

    def send(self, message: Any) -> None:
        """A message to a dead process is dropped."""
        with suppress(OSError):
            self._messages.write(pickle.dumps(message))
            self._messages.flush()

    def usage(self) -> tuple[float, int]:
        """The processor seconds so far and the present bytes of memory, of its whole tree."""
        seconds, memory = 0.0, 0
        # On Windows, psutil lets a plain OSError through for a process that is just ending.
        with suppress(psutil.Error, OSError):
            top = psutil.Process(self.pid)
            for process in (top, *top.children(recursive=True)):
                with suppress(psutil.Error, OSError):
                    seconds += sum(process.cpu_times()[:4])  # With the children that have ended.
                    # A fork shares most of its memory with its parent, and counts only the rest.
                    memory += top.memory_info().rss if process is top else _own_memory(process)
        return seconds, memory

    def end(self) -> str:
        """Kill whatever of it still runs. Returns how it ended: by a signal, or with a code."""
        if self._guard.returncode is None:
            guard.end_tree(self.pid, self._mark)
            self._process.kill()
            self._guard.kill()
            self._guard.communicate()
            with suppress(OSError):
                self._messages.close()
            for reader in self._readers:
                reader.join(timeout=1)
        code = self._process.wait()
        return signal.Signals(-code).name if -code in set(signal.Signals) else f"exit code {code}"

    def _read_replies(self) -> None:
        with cast(IO[bytes], self._process.stdout) as pipe:
            while (line := pipe.readline()) and not line.endswith(_REPLIES_BEGIN):
                self._pass_on(line)
            try:
                while True:
                    self.replies.put(pickle.load(pipe))
            except Exception as error:  # Nothing after it can be read either.
                if not isinstance(error, EOFError | pickle.UnpicklingError):
                    self._output.append(f"Its reply cannot be read: {error!r}\n")
                    self._process.kill()

    def _read_output(self) -> None:
        with cast(IO[bytes], self._process.stderr) as pipe:
            while line := pipe.readline(_KEPT_CHARACTERS):
                self._pass_on(line)

    def _pass_on(self, line: bytes) -> None:
        self._output.append(text := line.decode(errors="replace"))
        with suppress(OSError, ValueError):  # Our own output may be closed.
            self._show(text)


def _own_memory(process: psutil.Process) -> int:
    return int(process.memory_full_info().uss)


def _environment() -> dict[str, str]:
    """Ours, but a child looks for shared libraries first where this Python found them.

    A script that imports rpy2 adds the system's folders, which may hold another Python's.
    """
    name, environment = "LD_LIBRARY_PATH", dict(os.environ)
    if environment.get(name) and environment[name] != (
        first := psutil.Process().environ().get(name)
    ):
        folders = first, os.path.join(sys.base_prefix, "lib"), environment[name]
        environment[name] = os.pathsep.join(filter(None, folders))
    return environment
