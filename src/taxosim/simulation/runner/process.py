"""A process that runs a study's blocks, watched from outside.

Users' code may crash, leak, hang or hold Python's lock for minutes. In a process of its own it
harms neither a worker nor the driver, which see what it is working on and can end it.
"""

import queue
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from taxosim.errors import Stopped
from taxosim.processes.child import Child
from taxosim.processes.scratch import scratch
from taxosim.simulation.batch import Place
from taxosim.simulation.runner import serving
from taxosim.simulation.usercode.code import Workplace
from taxosim.simulation.usercode.turns import Sightings

_POLL_SECONDS = 0.05
_LONGEST_GAP = 1.0
"""A longer one between two polls means that we were suspended, and the process with us."""

Show = Callable[[str], object]
Watch = Callable[[Place | None, float], None]
"""Is told again and again which step is running, if any, and for how many seconds it has been."""


class Interrupted(Exception):
    """The process has ended at this place, or at none if no block was running."""

    def __init__(self, place: Place | None, how: str = "", output: str = "") -> None:
        super().__init__(f"{how}\n{output}")
        self.place, self.how, self.output = place, how, output


class Overdue(Interrupted):
    """A ``Watch`` raises this to end a step that takes too long."""


def private_folder() -> Path:
    """A new folder within the scratch folder."""
    try:
        folder = Path(tempfile.mkdtemp(dir=scratch()))
        (folder / serving.POSITION).write_bytes(bytes(32))
    except OSError as error:
        raise Stopped(f"Cannot write a temporary file: {error.strerror}.") from error
    return folder


class Process:
    """``home`` is its current folder, if not ours. The order of sets goes by ``hash_seed``."""

    def __init__(self, home: Path | None, hash_seed: int, sightings: Sightings) -> None:
        self.show: Show = sys.stderr.write
        """Gets what samples print."""
        self.read: dict[str, bool] = {}
        """The files that blocks have read."""
        self._folder, self._owed = private_folder(), 0
        self._position = serving.mapped(self._folder / serving.POSITION)
        self._position[2] = -1
        self.child = Child(serving.__name__, self._show, {"PYTHONHASHSEED": str(hash_seed)})
        self.child.send((Workplace(self._folder, home), sightings))

    def begin(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Have it call ``function(server, *arguments)``, after all earlier calls."""
        self._position[3] = 0
        self.child.send((function, arguments))
        self._owed += 1

    def result(self, watch: Watch) -> Any:
        """Of the last call. After an exception, the process is of no further use."""
        result = None
        while self._owed:
            result, read = self._reply(watch)
            self._owed -= 1
            self.read |= read
            if isinstance(result, Exception):
                raise result
        return result

    def wind_up(self) -> None:
        """Have the present batch end after the sample in hand."""
        self._position[3] = 1

    def close(self) -> None:
        self.child.end()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _reply(self, watch: Watch) -> Any:
        seen, seconds, last = None, 0.0, time.monotonic()
        while True:
            with suppress(queue.Empty):
                return self.child.replies.get(timeout=_POLL_SECONDS)
            alive, position, now = self.child.alive, self._position[:3].tolist(), time.monotonic()
            place = (position[1], position[2]) if position[2] >= 0 else None
            if not alive:
                raise Interrupted(place, self.child.end(), self.child.last_output)
            seconds = seconds + min(now - last, _LONGEST_GAP) if position == seen else 0.0
            seen, last = position, now
            watch(place, seconds)

    def _show(self, line: str) -> None:
        (self.show if self._position[0] else sys.stderr.write)(line)
