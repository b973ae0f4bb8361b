"""The files that a run's blocks have read although the spec does not list them."""

import hashlib
import os
import time
from collections.abc import Mapping

from taxosim.errors import Stopped

MISSING = "missing"
"""In the place of a digest: a block has looked for the file in vain."""


def file_digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return MISSING


class UnlistedFiles:
    """They are hashed on the driver's machine, and must not change while it computes.

    A file that was written after this object was made is the blocks' own, and no input.
    """

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._began = time.time_ns()

    def add(self, paths: Mapping[str, bool]) -> bool:
        """Each with whether the block found it. Returns whether any is new."""
        known = len(self.digests)
        for path in sorted(paths.keys() - self.digests.keys()):
            stamp = _stamp(path)
            fresh = stamp is not None and self._began <= stamp[1] <= time.time_ns()
            if not fresh and (os.path.isfile(path) or not (stamp or paths[path])):
                self.digests[path], self._stamps[path] = file_digest(path), stamp
        return len(self.digests) > known

    def check(self) -> None:
        """Stop the run before it stores a result that may come from an edited file."""
        for path, stamp in self._stamps.items():
            if (now := _stamp(path)) != stamp:
                if file_digest(path) != self.digests[path]:
                    raise Stopped(f"{path}, which the blocks read, has changed during the run.")
                self._stamps[path] = now


def moved(digests: Mapping[str, str], old: str | None, new: str | None) -> dict[str, str]:
    """With the paths within the spec's old folder turned to its new one."""
    if not (old and new):
        return dict(digests)
    start = os.path.join(os.path.realpath(old), "")
    return {
        os.path.join(os.path.realpath(new), path[len(start) :])
        if path.startswith(start)
        else path: x
        for path, x in digests.items()
    }


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
