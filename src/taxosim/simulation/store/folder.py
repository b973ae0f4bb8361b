"""The files of a run: where they lie, how one is replaced whole, and who may write them."""

import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from taxosim import disks
from taxosim.errors import InputError, Stopped, TaxosimError
from taxosim.options import named

MANIFEST = "run.json"
_RESULTS = _CUBE, _SEALS, _INCIDENTS = "cube.zarr", "seals", "incidents"
# On Windows a write must wait for whoever has the file open, such as a virus scanner.
_READER_SECONDS = 60


@dataclass(frozen=True)
class Folder:
    """The paths of a run. ``holder`` names the driver that has locked it, if that is us."""

    path: Path
    holder: bytes | None = None

    @property
    def manifest(self) -> Path:
        return self._current(MANIFEST)

    @property
    def cube(self) -> Path:
        return self._current(_CUBE)

    @property
    def seals(self) -> Path:
        return self._current(_SEALS)

    @cached_property
    def staging(self) -> Path:
        """Where an amendment or a merge builds the files that will replace the run's."""
        return self.path / "taxosim.next"

    def _current(self, name: str) -> Path:
        """Staged files are the run's from the moment that their manifest is there."""
        staged = (os.path.exists(f"{self.staging}/{each}") for each in (MANIFEST, name))
        return (self.staging if all(staged) else self.path) / name

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def sources(self) -> Path:
        """Copies of users' code, for people. Resuming uses those in the manifest."""
        return self.path / "sources"

    @property
    def files(self) -> Path:
        return self.path / "files"

    @property
    def written(self) -> Path:
        """What blocks have written among their copies of the study's files."""
        return self.path / "written"

    @property
    def lock(self) -> Path:
        return self.path / "taxosim.lock"

    @property
    def driver(self) -> Path:
        return self.path / "taxosim.driver"

    @property
    def partial(self) -> Path:
        """The file being written. It lies outside the group, where no Zarr reader meets it."""
        return self.path / "taxosim.partial"

    def chunk(self, name: str, index: int, extra_dims: int = 0) -> Path:
        return self.cube / f"{name}/c.{index}{'.0' * extra_dims}"

    def incidents(self, index: int) -> Path:
        return self._current(_INCIDENTS) / f"{index}.json"

    def seal(self, index: int) -> Path:
        return self.seals / f"c.{index}"

    def has(self, path: Path) -> bool:
        return path.exists()

    def read(self, path: Path) -> bytes | None:
        """None if it is missing. Any other trouble may pass, so it must not be taken for damage."""
        try:
            return disks.read(path)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise TaxosimError(f"Cannot read {path}: {error.strerror}.") from error

    def names(self, path: Path) -> list[str]:
        """Those in one of its folders; none if that is missing."""
        try:
            return os.listdir(path)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise TaxosimError(f"Cannot read {path}: {error.strerror}.") from error

    def check_whole(self) -> None:
        """Refuse damage that no check of a chunk would show."""

    def is_vacant(self) -> bool:
        """Whether it holds nothing, or only what a driver leaves that is killed at its start."""
        if not self.path.exists():
            return True
        ours = {self.lock, disks.lease_of(self.lock), self.driver, self.partial, self.staging}
        return (
            self.path.is_dir() and set(self.path.iterdir()) <= ours and not self.manifest.exists()
        )

    def write(self, files: Mapping[Path, bytes]) -> None:
        """Replace each file atomically. All are on the disk when this returns."""
        if not files:
            return
        changed = set()
        with self.writing():
            for path, content in files.items():
                if not path.parent.is_dir():
                    path.parent.mkdir(parents=True)
                    changed |= {path.parent.parent, self.path}
                disks.write_synced(self.partial, content)
                disks.replace(self.partial, path, _READER_SECONDS)
                changed.add(path.parent)
            for directory in changed:
                disks.sync_folder(directory)

    def ensure(self, files: Mapping[Path, bytes]) -> None:
        """Write those of the files that are missing or differ."""
        self.write({p: c for p, c in files.items() if self.read(p) != c})

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn the refusal of a full or read-only disk into a stop that can be resumed."""
        # The lock cannot see a folder deleted and made again, nor on some file systems other nodes.
        if self.holder is not None and self.read(self.driver) != self.holder:
            raise TaxosimError(f"{self.path} was removed, or taken over by another driver.")
        try:
            yield
        except OSError as error:
            with suppress(OSError):
                self.partial.unlink()
            raise Stopped(f"Cannot write to {self.path}: {error.strerror}.") from error


def holds_a_run(folder: Folder) -> bool:
    """False if a new run can go there. A folder with anything else in it is refused."""
    try:
        if folder.is_vacant():
            return False
    except OSError as error:
        raise InputError(f"Cannot read {folder.path}: {error.strerror}.") from error
    if not folder.manifest.exists():
        raise InputError(
            f"{folder.path} is neither a run nor an empty folder. "
            f"Choose another with {named('out')}."
        )
    return True


def check_creatable(folder: Folder) -> None:
    """A new run in a place that can hold none is bad input, not a stop."""
    if not folder.manifest.exists():
        path = folder.path.absolute()
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot create {folder.path}: {nearest} is not a writable folder.")


@contextmanager
def replacing(folder: Folder, manifest: bytes) -> Iterator[Folder]:
    """An empty folder for new results, which become the run's if the caller ends without error."""
    try:
        with folder.writing():
            for name in _RESULTS:
                (folder.staging / name).mkdir(parents=True)
        yield Folder(folder.staging)
        folder.write({folder.staging / MANIFEST: manifest})
    finally:
        _settle(folder)


def _settle(folder: Folder) -> None:
    """Move staged files into place if they are whole, or else drop them. It can be repeated."""
    staging = folder.staging
    if not staging.exists():
        return
    with folder.writing():
        if (staging / MANIFEST).exists():
            disks.sync_folder(folder.path)
            for name in (name for name in _RESULTS if (staging / name).exists()):
                if (folder.path / name).exists():
                    disks.replace(
                        folder.path / name, staging / f"old-{uuid4().hex}", _READER_SECONDS
                    )
                disks.replace(staging / name, folder.path / name, _READER_SECONDS)
            disks.sync_folder(folder.path)
            disks.replace(staging / MANIFEST, folder.path / MANIFEST, _READER_SECONDS)
            disks.sync_folder(folder.path)
        disks.patiently(lambda: shutil.rmtree(staging), staging, _READER_SECONDS)


def current_driver(folder: Folder) -> str | None:
    """Who is driving the run, if anyone. Creates and changes nothing."""
    return _driver_name(folder) if folder.driver.exists() and disks.is_locked(folder.lock) else None


def refuse_second_driver(folder: Folder) -> None:
    if current_driver(folder):
        raise _taken(folder)


@contextmanager
def driving(folder: Folder) -> Iterator[Folder]:
    """Hold the run's lock, creating its folder if need be. Write through what this yields."""
    lock = ExitStack()
    with folder.writing():
        folder.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.enter_context(disks.locked(folder.lock, seconds=1))
        except TimeoutError:
            raise _taken(folder) from None
    since = datetime.now().astimezone().isoformat(" ", "seconds")
    name = f"process {os.getpid()} on {socket.gethostname()}, since {since}".encode()
    try:
        folder.write({folder.driver: name})
        _settle(held := Folder(folder.path, name))
        yield held
    finally:
        with suppress(OSError):
            if disks.read(folder.driver) == name:
                disks.remove(folder.driver)
        lock.close()


def _driver_name(folder: Folder) -> str:
    try:
        return folder.driver.read_text(errors="replace")
    except OSError:
        return "one that is just starting or stopping"


def _taken(folder: Folder) -> InputError:
    return InputError(
        f"{folder.path} has a driver already: {_driver_name(folder)}. Wait for it or stop it."
    )
