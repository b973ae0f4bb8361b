"""Samples that write a file of the same name take turns.

A block may hand its data to another program through ``in.txt``. Outside a runner's own folder, a
sample therefore keeps such a file to itself until it has ended.
"""

import os
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, MutableSequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from taxosim.errors import TaxosimError
from taxosim.simulation.usercode.code import digest

_DEADLOCK_SECONDS = 600
"""Two samples may each hold a file that the other waits for."""
_MOST_REMEMBERED = 1000
_STALE_SECONDS = 7 * 24 * 3600

Sightings = dict[str, set[int]]
"""Each file that a program has written for a block, with up to two samples in which it did."""


class Turns:
    """``position`` is ``Pipeline.position``."""

    def __init__(self, position: MutableSequence[int], sightings: Sightings) -> None:
        self._position, self._locks = position, ExitStack()
        self.sightings: Sightings = defaultdict(set, sightings)
        self.own: list[str] = []
        """The present sample's files and folders."""

    def has(self, path: str) -> bool:
        return any(Path(path).is_relative_to(own) for own in self.own)

    def take(self, paths: Iterable[str]) -> None:
        """Wait until no other sample has these files. That does not count against a timeout."""
        if (step := self._position[2]) < 0:
            return
        self._position[2] = -1
        try:
            for path in (path for path in sorted(paths) if not self.has(path)):
                self._lock(path)
        finally:
            self._position[2] = step

    def take_for_a_program(self) -> None:
        """What it will write is known only from earlier samples. One alone may mean any other."""
        seen = {sample for samples in self.sightings.values() for sample in samples}
        enough = min(len(seen), 2)
        self.take(path for path, samples in self.sightings.items() if len(samples) >= enough)

    def note_written_by_a_program(self, paths: Collection[str]) -> None:
        for path in paths if len(self.sightings) < _MOST_REMEMBERED else ():
            if len(self.sightings[path]) < 2:
                self.sightings[path].add(self._position[1])

    def release(self) -> None:
        self.own.clear()
        self._locks.close()

    def _lock(self, path: str) -> None:
        from filelock import FileLock, Timeout

        lock = _locks() / digest(ascii(path))
        seconds = _DEADLOCK_SECONDS if self.own else -1
        self.own += [path, os.path.realpath(lock)]
        with suppress(OSError):
            try:
                self._locks.enter_context(FileLock(lock, seconds, thread_local=False))
            except Timeout:
                raise TaxosimError(f"another sample does not let go of {path}") from None
            os.utime(lock)


@cache
def _locks() -> Path:
    """In the home folder, which the nodes of a cluster share as they do the files."""
    from platformdirs import user_cache_path

    folder = user_cache_path("taxosim", appauthor=False) / "locks"
    for lock in folder.glob("*"):
        with suppress(OSError):
            if lock.stat().st_mtime < time.time() - _STALE_SECONDS:
                lock.unlink()
    return folder
