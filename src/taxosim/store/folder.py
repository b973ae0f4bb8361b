"""Where the files of a run lie, and how one is replaced so that no crash leaves half of it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from taxosim.errors import Stopped, TaxosimError


@dataclass(frozen=True)
class Folder:
    """The paths of a run. ``holder`` names the driver that has locked it, if that is us."""

    path: Path
    holder: bytes | None = None

    @property
    def manifest(self) -> Path:
        return self.path / "run.json"

    @property
    def cube(self) -> Path:
        return self.path / "cube.zarr"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def sources(self) -> Path:
        """Copies of users' code, for people. Resuming uses those in the manifest."""
        return self.path / "sources"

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
        return self.cube / name / (f"c.{index}" + ".0" * extra_dims)

    def incidents(self, index: int) -> Path:
        return self.path / "incidents" / f"{index}.json"

    def is_vacant(self) -> bool:
        """Whether it holds nothing, or only what a driver leaves that is killed at its start."""
        if not self.path.exists():
            return True
        ours = {self.lock, self.driver, self.partial}
        return self.path.is_dir() and all(entry in ours for entry in self.path.iterdir())

    def write(self, files: Mapping[Path, bytes]) -> None:
        """Replace each file atomically. All are on the disk when this returns."""
        changed = set()
        with self.writing():
            for path, content in files.items():
                if not path.parent.is_dir():
                    path.parent.mkdir(parents=True)
                    changed |= {path.parent.parent, self.path}
                with self.partial.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                self.partial.replace(path)
                changed.add(path.parent)
            for directory in changed:
                _sync_directory(directory)

    def ensure(self, files: Mapping[Path, bytes]) -> None:
        """Write those of the files that are missing or differ."""
        self.write({p: c for p, c in files.items() if read_file(p) != c})

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn the refusal of a full or read-only disk into a stop that can be resumed."""
        # The lock cannot see a folder deleted and made again, nor on some file systems other nodes.
        if self.holder is not None and read_file(self.driver) != self.holder:
            raise TaxosimError(f"{self.path} was removed, or taken over by another driver.")
        try:
            yield
        except OSError as error:
            with suppress(OSError):
                self.partial.unlink()
            raise Stopped(f"Cannot write to {self.path}: {error.strerror}.") from error


def read_file(path: Path) -> bytes | None:
    """None if it is missing. Any other trouble may pass, so it must not be taken for damage."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise TaxosimError(f"Cannot read {path}: {error.strerror}.") from error


def _sync_directory(path: Path) -> None:
    # Windows and some network file systems cannot sync a directory.
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
