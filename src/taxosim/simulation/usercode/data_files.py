"""The files that a spec says its blocks read.

As with code, what the run keeps is what is used: each runner works in a folder of its own, which
holds a copy of each file.
"""

import hashlib
import os
import posixpath
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from taxosim.errors import InputError, TaxosimError
from taxosim.processes.scratch import scratch
from taxosim.simulation.usercode.code import digest

MAX_BYTES = 200_000_000
_SHARED_BYTES = 1_000_000
"""The runners of a machine share one copy of a larger file."""


@dataclass(frozen=True)
class DataFiles:
    """Files by their paths from the spec's folder."""

    digests: Mapping[str, str] = field(default_factory=dict)
    contents: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """Left out where they are known to be unpacked already."""

    @property
    def key(self) -> str:
        """The name of the folder with a machine's copies."""
        return f"files-{digest(repr(sorted(self.digests.items())))}"

    @property
    def home(self) -> str:
        """What stands for the spec's folder among the copies: deep enough for ``..``."""
        depth = max((PurePosixPath(name).parts.count("..") for name in self.digests), default=0)
        return "/".join(["_"] * depth)

    @property
    def unpacked(self) -> bool:
        """Whether this machine has the copies."""
        return not self.digests or (scratch() / self.key).is_dir()

    def unpack(self) -> None:
        """Make this machine's copies. Several processes may do so at once."""
        if self.unpacked:
            return
        draft = Path(tempfile.mkdtemp(dir=scratch()))
        try:
            (draft / self.home).mkdir(parents=True, exist_ok=True)
            for name in self.digests:
                (path := draft / self.home / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.contents[name])
                if os.name == "posix":  # One may be a script, and no block may change any.
                    path.chmod(0o500)
            draft.rename(scratch() / self.key)
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            if not self.unpacked:
                raise TaxosimError(f"files: cannot copy them to {scratch()}: {error}") from None

    def copy_into(self, folder: Path) -> None:
        """Give a runner copies of its own."""

        def copy(source: str, target: str) -> None:
            (os.link if os.path.getsize(source) > _SHARED_BYTES else shutil.copy)(source, target)

        self.unpack()
        shutil.copytree(scratch() / self.key, folder, copy_function=copy)


def read_files(names: Sequence[str], origin: Path, stored: Mapping[str, Path]) -> DataFiles:
    """These files, and all within these folders. A run's copy stands in for one that is gone."""
    found: dict[str, Path] = {}
    for given in names:
        if PureWindowsPath(given).anchor:
            raise InputError(f"files: {given} must be given as a path from the spec's folder")
        name = posixpath.normpath(given.replace("\\", "/"))
        path = origin / name
        if path.is_dir():
            inside = (file for file in sorted(path.rglob("*")) if file.is_file())
            here = {f"{name}/{file.relative_to(path).as_posix()}": file for file in inside}
            here = {
                key.removeprefix("./"): file for key, file in here.items() if _visible(file, path)
            }
        elif path.is_file():
            here = {name: path}
        else:
            here = {key: file for key, file in stored.items() if f"{key}/".startswith(f"{name}/")}
        if not here:
            raise InputError(f"files: there is no file {path}")
        found |= here
    try:
        if (size := sum(path.stat().st_size for path in found.values())) > MAX_BYTES:
            raise InputError(f"files: {size:,} bytes are past the limit of {MAX_BYTES:,}")
        contents = {name: path.read_bytes() for name, path in found.items()}
    except OSError as error:
        raise InputError(f"files: cannot read {error.filename}: {error.strerror}") from None
    return DataFiles({name: content_digest(data) for name, data in contents.items()}, contents)


def content_digest(content: bytes) -> str:
    """A short hash of a file."""
    return hashlib.sha256(content).hexdigest()[:16]


def _visible(file: Path, folder: Path) -> bool:
    """File managers and Python leave files of their own in any folder, and change them."""
    return not any(part.startswith((".", "__pycache__")) for part in file.relative_to(folder).parts)
