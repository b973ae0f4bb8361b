"""A process that cancels the driver's jobs and removes its keys, however the driver ends."""

import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

# Each line from the driver lists all its jobs. The pipe closes when the driver ends.
# When the driver is itself a job, the queue sends SIGTERM to the clean-up too.
_SCRIPT = """
trap "" TERM
ids=
while read -r line; do ids=$line; done
if [ -n "$ids" ]; then "$1" $ids; fi
rm -rf -- "$2"
"""


class JobCleanup:
    def __init__(self, cancel_command: str, folder: Path) -> None:
        self._process = subprocess.Popen(
            ["sh", "-c", _SCRIPT, "taxosim-cleanup", cancel_command, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            text=True,
        )
        self._pipe = cast(IO[str], self._process.stdin)

    def watch(self, jobs: Iterable[str]) -> None:
        with suppress(BrokenPipeError):
            print(*jobs, file=self._pipe, flush=True)

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.close()
        # A queue that is slow to answer must not hold up the driver: the clean-up carries on.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=15)
