"""A process that runs a study's blocks, watched from outside.

Users' code may crash, leak, hang or hold Python's lock for minutes. In a process of its own it
harms neither a worker nor the driver, which see what it is working on and can end it.
"""

import mmap
import os
import pickle
import queue
import signal
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE
from typing import IO, Any, TypeVar, cast

from taxosim.errors import Stopped
from taxosim.simulation.guarded import Guarded, program
from taxosim.simulation.scratch import scratch

_POLL_SECONDS = 0.05
_KEPT_OUTPUT = 4000
_PROGRAM = "taxosim.simulation.engine.serving"

Result = TypeVar("Result")
Place = tuple[int, int]
"""A sample, and the position of a step."""
Watch = Callable[[Place | None, float], None]
"""Is told again and again which step is running, if any, and for how many seconds it has been."""


class Interrupted(Exception):
    """The process has ended at this place, or at none if no block was running."""

    def __init__(self, place: Place | None, how: str = "", output: str = "") -> None:
        super().__init__(f"{how}\n{output}")
        self.place, self.how, self.output = place, how, output


class Overdue(Interrupted):
    """A ``Watch`` raises this to end a step that takes too long."""


class Runner:
    """Calls functions on a pickled study. After an interruption the next call starts afresh.

    The order of a set of strings goes by ``hash_seed``. ``quiet`` drops what blocks print.
    """

    def __init__(self, *, hash_seed: int = 1, quiet: bool = False) -> None:
        self.hash_seed, self._quiet = hash_seed, quiet
        self._process: _Process | None = None
        self._study: bytes | None = None

    def load(self, study: bytes) -> None:
        """Turn to a study. The process starts now, so that several can start side by side."""
        self._study = study
        self._started().loaded = False

    @property
    def pid(self) -> int | None:
        """Of the process, if there is one."""
        return self._process.child.process.pid if self._process else None

    def call(self, function: Callable[..., Result], *arguments: Any, watch: Watch) -> Result:
        """``function(study, *arguments)``. Whatever ``watch`` raises ends the process."""
        process = self._started()
        try:
            process.send((None if process.loaded else self._study, function, arguments))
            process.loaded = True
            result = process.receive(watch)
        except BaseException:
            self.close()
            raise
        if isinstance(result, Exception):
            raise result
        return cast(Result, result)

    def wind_up(self) -> None:
        """Have the current batch end after the sample in hand."""
        self._started().position[3] = 1

    def close(self) -> None:
        """End the process, if there is one."""
        if self._process:
            self._process.close()
        self._process = None

    def _started(self) -> "_Process":
        self._process = self._process or _Process(self.hash_seed, quiet=self._quiet)
        return self._process


class _Process:
    def __init__(self, hash_seed: int, *, quiet: bool) -> None:
        self.loaded, self._quiet = False, quiet
        try:
            with tempfile.NamedTemporaryFile(dir=scratch(), delete=False) as file:
                file.write(bytes(32))
        except OSError as error:
            raise Stopped(f"Cannot write a temporary file: {error.strerror}.") from error
        self._file, self.position = file.name, mapped(file.name)
        self.position[2] = -1
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), PIPE)
        variables = {"PYTHONHASHSEED": str(hash_seed)}
        self.child = Guarded(program(_PROGRAM, self._file), variables, **pipes)
        self._orders = cast(IO[bytes], self.child.process.stdin)
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._output: deque[bytes] = deque(maxlen=100)
        self._printer = threading.Thread(target=self._pass_on_output, daemon=True)
        self._printer.start()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def send(self, order: Any) -> None:
        self.position[3] = 0
        with suppress(OSError):  # It is dead, which `receive` finds.
            pickle.dump(order, self._orders)
            self._orders.flush()

    def receive(self, watch: Watch) -> Any:
        seen, seconds, last = None, 0.0, time.monotonic()
        while True:
            with suppress(queue.Empty):
                return self._replies.get(timeout=_POLL_SECONDS)
            dead, now, time_now = (
                self.child.process.poll(),
                self.position[:3].tolist(),
                time.monotonic(),
            )
            place = (now[1], now[2]) if now[2] >= 0 else None
            if dead is not None:
                raise self._ended(place)
            # A long gap means that we were suspended, and the process with us.
            seconds = seconds + min(time_now - last, 1.0) if now == seen else 0.0
            seen, last = now, time_now
            watch(place, seconds)

    def close(self) -> None:
        self.child.end()
        with suppress(OSError):
            self._orders.close()
        with suppress(OSError):
            os.unlink(self._file)

    def _ended(self, place: Place | None) -> Interrupted:
        code = self.child.end()
        self._printer.join(timeout=1)
        how = signal.Signals(-code).name if -code in set(signal.Signals) else f"exit code {code}"
        output = b"".join(self._output.copy())[-_KEPT_OUTPUT:]
        return Interrupted(place, how, output.decode(errors="replace"))

    def _read_replies(self) -> None:
        with (
            cast(IO[bytes], self.child.process.stdout) as pipe,
            suppress(EOFError, pickle.UnpicklingError),
        ):
            while True:
                self._replies.put(pickle.load(pipe))

    def _pass_on_output(self) -> None:
        with cast(IO[bytes], self.child.process.stderr) as pipe:
            while line := pipe.readline(_KEPT_OUTPUT):
                self._output.append(line)
                if not (self._quiet and self.position[0]):
                    with suppress(OSError, ValueError):
                        sys.stderr.write(line.decode(errors="replace"))


def mapped(path: str) -> memoryview:
    """The four numbers of ``Pipeline.position``, in memory that both processes see."""
    with open(path, "r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
