"""A run within a zip file. It is read in place, so nothing in it is ever written anywhere."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from taxosim.errors import InputError
from taxosim.simulation.store.folder import MANIFEST, Folder

_MAX_BYTES = 1 << 30


def folder_at(path: Path) -> Folder:
    """For reading: a run's folder, or its archive."""
    return Zipped(path) if path.is_file() else Folder(path)


def is_within(path: str) -> bool:
    """Whether a path stays inside its folder, on every system."""
    return not (PureWindowsPath(path).anchor or ".." in PureWindowsPath(path).parts)


@dataclass(frozen=True)
class Zipped(Folder):
    """Its paths lead through the file as if that were the run's folder."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Zipped, (self.path,)

    def _current(self, name: str) -> Path:
        return self.path / name

    def has(self, path: Path) -> bool:
        return path.name in self._members.get(path.parent, ())

    def names(self, path: Path) -> list[str]:
        return list(self._members.get(path, ()))

    def read(self, path: Path) -> bytes | None:
        if not self.has(path):
            return None
        with self._reading():
            if (member := self._members[path.parent][path.name]).file_size > _MAX_BYTES:
                raise ValueError(f"{member.filename} is far too large for a file of a run")
            return self._file.read(member)

    def check_whole(self) -> None:
        with self._reading():
            if damaged := self._file.testzip():
                raise ValueError(f"bad checksum for {damaged}")

    @cached_property
    def _file(self) -> zipfile.ZipFile:
        with self._reading():
            return zipfile.ZipFile(self.path)

    @cached_property
    def _members(self) -> dict[Path, dict[str, zipfile.ZipInfo]]:
        """By folder and name."""
        members = {each.filename: each for each in self._file.infolist() if not each.is_dir()}
        for name in members:
            if not is_within(name):
                raise InputError(
                    f"{self.path} has a file that leads out of it ({name!r}). Do not unpack it."
                )
        groups = (re.fullmatch(r"(.*/|)cube\.zarr/zarr\.json", name) for name in members)
        roots = [x[1] for x in groups if x and x[1] + MANIFEST in members and "/study/" not in x[1]]
        if len(roots) != 1:
            raise InputError(f"{self.path} holds {len(roots)} runs. An archive has one.")
        found: dict[Path, dict[str, zipfile.ZipInfo]] = defaultdict(dict)
        for name, member in members.items():
            if name.startswith(roots[0]):
                path = self.path / name.removeprefix(roots[0])
                found[path.parent][path.name] = member
        return dict(found)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            OSError,
            ValueError,
            RuntimeError,
        ) as error:
            raise InputError(
                f"{self.path} is a damaged archive, or is neither a run's folder nor its archive "
                f"({error}). If it was downloaded, download it again."
            ) from None
