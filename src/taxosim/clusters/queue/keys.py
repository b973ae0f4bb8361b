"""The private folder, on a disk that the nodes see, where jobs find the key and write their logs.

The key is not in the job script, because some queues let every user read that.
"""

import os
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from taxosim.clusters.pool import Invitation
from taxosim.errors import InputError

PREFIX = "taxosim-keys-"
CERTIFICATE = "certificate.pem"
KEY = "key.pem"

# A driver on another machine cannot be asked whether it lives, so it touches its folder.
_ABANDONED_AFTER = 24 * 3600


@contextmanager
def key_folder(parent: Path, invitation: Invitation) -> Iterator[Path]:
    folder = None
    try:
        try:
            parent.mkdir(parents=True, exist_ok=True)
            _remove_stale(parent)
            prefix = f"{PREFIX}{socket.gethostname()}-{os.getpid()}-"
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            for name, text in ((CERTIFICATE, invitation.certificate), (KEY, invitation.key)):
                (folder / name).touch(mode=0o600)
                (folder / name).write_text(text)
        except OSError as error:
            raise InputError(
                f"cannot write the cluster's keys to {parent}: {error.strerror}. Set "
                "shared_folder in the profile to a folder that the nodes can read"
            ) from None
        yield folder
    finally:
        if folder is not None:
            shutil.rmtree(folder, ignore_errors=True)


def job_log(folder: Path, name: str) -> Path:
    return folder / f"{name}.log"


def mark_in_use(folder: Path) -> None:
    with suppress(OSError):
        os.utime(folder)


def _remove_stale(parent: Path) -> None:
    for folder in parent.iterdir():
        owner = re.fullmatch(rf"{PREFIX}(?P<host>.+)-(?P<pid>\d+)-\w+", folder.name)
        if owner is None:
            continue
        dead = owner["host"] == socket.gethostname() and not psutil.pid_exists(int(owner["pid"]))
        with suppress(OSError):  # another user's, or removed by another driver just now
            if dead or time.time() - folder.stat().st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(folder)
