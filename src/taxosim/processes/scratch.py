"""A private temporary folder, which a process shares with those of ours that it starts."""

import atexit
import os
import shutil
import tempfile
import threading
from pathlib import Path

VARIABLE = "TAXOSIM_SCRATCH"


class _Scratch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Not handed down any further: another run that starts from here may outlive the folder.
        self._folder = os.environ.pop(VARIABLE, "")
        self._maker: int | None = None

    @property
    def own(self) -> bool:
        """Whether this process, and no parent of a fork, made the folder and must remove it."""
        return self._maker == os.getpid()

    def __call__(self) -> Path:
        with self._lock:
            if not os.path.isdir(self._folder):
                self._folder, self._maker = tempfile.mkdtemp(prefix="taxosim-"), os.getpid()
                atexit.register(shutil.rmtree, self._folder, ignore_errors=True)
            return Path(self._folder)


scratch = _Scratch()
