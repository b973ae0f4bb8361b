"""One driver to a run. The operating system holds the lock, so it goes when its driver dies."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from filelock import FileLock, Timeout

from taxosim.errors import InputError
from taxosim.store.folder import Folder

# Looking at the lock means taking it for an instant, which must not pass for a driver.
_PATIENCE = 0.1


def current_driver(folder: Folder) -> str | None:
    """Who is driving the run, if anyone. Creates and changes nothing."""
    if not (folder.driver.exists() and folder.lock.exists()):
        return None
    try:
        with FileLock(folder.lock, timeout=_PATIENCE):
            return None
    except Timeout:
        return _driver_name(folder)
    except OSError:
        return None  # A read-only folder.


def refuse_second_driver(folder: Folder) -> None:
    if current_driver(folder):
        raise _taken(folder)


@contextmanager
def driving(folder: Folder) -> Iterator[Folder]:
    """Hold the run's lock, creating its folder if need be. Write through what this yields."""
    lock = FileLock(folder.lock, timeout=10 * _PATIENCE)
    with folder.writing():
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise _taken(folder) from None
    since = datetime.now().astimezone().isoformat(" ", "seconds")
    name = f"process {os.getpid()} on {socket.gethostname()}, since {since}".encode()
    try:
        folder.write({folder.driver: name})
        yield Folder(folder.path, name)
    finally:
        with suppress(OSError):
            if folder.driver.read_bytes() == name:
                folder.driver.unlink()
        lock.release()


def _driver_name(folder: Folder) -> str:
    try:
        return folder.driver.read_text(errors="replace")
    except OSError:
        return "one that is just starting or stopping"


def _taken(folder: Folder) -> InputError:
    return InputError(
        f"{folder.path} has a driver already: {_driver_name(folder)}. Wait for it or stop it."
    )
