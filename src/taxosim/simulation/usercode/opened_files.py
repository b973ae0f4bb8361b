"""The files that blocks open outside their runner's own folder, as far as Python can see them.

One that is read may decide results, so the run notes it. For one that is written, samples take
turns.
"""

import os
import site
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import taxosim
from taxosim.processes.scratch import scratch
from taxosim.simulation.usercode.turns import Turns

_SYSTEM = ("/dev", "/proc", "/sys", "/etc", "/bin", "/lib", "/usr/bin", "/usr/lib", "/usr/share")
_LIBRARIES = {"site-packages", "dist-packages", ".cache", "Caches", ".config", ".matplotlib"}


class OpenedFiles:
    def __init__(self) -> None:
        self.read: dict[str, bool] = {}
        """By the paths that blocks gave: whether the file was there."""
        self.in_use = False
        """Whether the present sample must be ended with ``release``."""
        self._named: set[str] | None = None
        """Once the sample has started a program: what it has named or read since."""

    def watch(self, turns: Turns) -> None:
        """From now on, in this process."""
        self.turns, self._pid, self._start, self._began = (
            turns,
            os.getpid(),
            os.getcwd(),
            time.time(),
        )
        python = os.path.dirname(os.__file__), site.getusersitepackages()
        ours = os.path.dirname(taxosim.__file__), scratch()
        self._exempt = tuple(os.path.realpath(each) + os.sep for each in (*_SYSTEM, *python, *ours))
        listeners: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "subprocess.Popen": lambda _, words, folder, __: self._on_command(words, folder),
            "os.system": self._on_command,
            "tempfile.mkstemp": self._on_temporary,
            "tempfile.mkdtemp": self._on_temporary,
        }
        sys.addaudithook(lambda event, given: event in listeners and listeners[event](*given))

    def release(self) -> None:
        """The sample has ended."""
        if self.in_use:
            self.turns.note_written_by_a_program([*filter(self._is_fresh, self._named or ())])
            self.turns.release()
        self.in_use, self._named = False, None

    def _on_open(self, given: Any, _: Any, flags: int) -> None:
        if isinstance(given, int) or not (path := self._shared(name := os.fsdecode(given))):
            return
        if flags & os.O_TRUNC:
            self.in_use = True
            self.turns.take([path])
        elif not flags & os.O_WRONLY:
            if self._named is not None and os.path.isfile(path):
                self._named.add(path)
            # Importing a module opens its compiled form in the place of its source.
            if path.endswith(".pyc"):
                name = str(Path(path).parents[1] / f"{Path(path).name.partition('.')[0]}.py")
            if not self.turns.has(path):
                there = bool(flags & os.O_CREAT) or os.path.exists(name)
                self.read[name if os.getcwd() == self._start else os.path.abspath(name)] = there

    def _on_command(self, words: Any, folder: Any = None) -> None:
        """A program is taken to use each file that its command names."""
        if os.getpid() != self._pid:
            return
        self.in_use, self._named = True, self._named or set()
        self.turns.take_for_a_program()
        listed = [words] if isinstance(words, str | bytes | os.PathLike) else words
        for word in map(os.fsdecode, listed):
            for part in {word, *(part.strip("\"'<>;") for part in word.replace("=", " ").split())}:
                if os.path.isfile(name := os.path.join(os.fsdecode(folder or ""), part)):
                    self._on_open(name, None, os.O_RDONLY)

    def _on_temporary(self, path: Any) -> None:
        self.in_use = True
        self.turns.own.append(os.path.realpath(os.fsdecode(path)))

    def _shared(self, name: str) -> str | None:
        """The file's full path, unless it is the system's, a library's or this runner's own."""
        if os.getpid() != self._pid or not _LIBRARIES.isdisjoint(name.split(os.sep)):
            return None
        if name.startswith(self._exempt):
            return None
        return None if (path := os.path.realpath(name)).startswith(self._exempt) else path

    def _is_fresh(self, path: str) -> bool:
        with suppress(OSError):
            return os.path.getmtime(path) >= self._began
        return True  # The block has tidied it away.


OPENED = OpenedFiles()
