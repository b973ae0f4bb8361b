"""Finding the user's code that a spec names. Nothing of it is executed here."""

import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from taxosim.errors import InputError
from taxosim.simulation.batch import SETUP
from taxosim.simulation.usercode.code import Code, digest
from taxosim.simulation.usercode.declaration import declaration_of
from taxosim.simulation.usercode.python.snapshot import Snapshot, freeze
from taxosim.simulation.usercode.python.sources import FileFunction, gather
from taxosim.simulation.usercode.python.statements import module_of
from taxosim.simulation.usercode.r.functions import RFunction
from taxosim.simulation.usercode.r.statements import sourced

_SNAPSHOT, _PICKLE, INSTALLED = ".snapshot.json", "functions.pickle.txt", "installed-modules"


@dataclass
class Library:
    """The code within a spec's reach. ``sources`` collects what a run must keep of it."""

    origin: Path | None
    """The spec's folder, or None to read nothing but ``stored``."""
    stored: Mapping[str, str] = field(default_factory=dict)
    """A run's sources. They stand in for files that are gone."""
    sources: dict[str, str] = field(default_factory=dict)
    places: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each source that is a file: the folder that was named for it, and its path there."""

    def find(self, use: str) -> Code:
        """The function in ``file.py:f``, ``file.R:f``, ``package.module:f`` or a snapshot."""
        place, _, name = use.rpartition(":")
        try:
            if place.endswith(_SNAPSHOT):
                return self._snapshot(place)
            if place.lower().endswith(".r"):
                return self._r_file(place, name)
            code = self._file(place, name) if place.endswith(".py") else self._module(place, name)
        except UnicodeDecodeError:
            raise InputError(
                f"cannot read {place} or a file that it uses: save it as UTF-8"
            ) from None
        except (SyntaxError, ValueError, OSError, ImportError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"cannot load {place}: {type(error).__name__}: {error}") from None
        return code

    def freeze(self, functions: Mapping[str, Any], beside: Sequence[str] = ()) -> dict[str, str]:
        """Keep function objects, and give the text that names each.

        They share the modules that the blocks ``beside`` them import.
        """
        for key, function in functions.items():
            if declaration_of(function) is None and key != f"{SETUP}.use":
                raise InputError(f"{key}: {function!r} must be decorated with @taxosim.block")
        shared = [module for use in beside for module in self._imported_here(use)]
        try:
            snapshots = freeze(list(functions.values()), shared)
        except Exception as error:
            (key, function), *others = functions.items()
            if others:
                self.freeze({key: function}, beside)
                self.freeze(dict(others), beside)
            raise InputError(f"{key}: {function!r} cannot be sent to workers: {error}") from None
        self.sources[_PICKLE] = snapshots[0].pickled
        self.sources |= {f"{each.position}{_SNAPSHOT}": each.to_text() for each in snapshots}
        uses = (f"{each.position}{_SNAPSHOT}:{each.name}" for each in snapshots)
        return dict(zip(functions, uses, strict=True))

    def note_digest(self, use: str, digest: str) -> None:
        """Keep what a runner has found for a frozen function, for a merge to compare."""
        place = use.rpartition(":")[0]
        if digest and (snapshot := self._snapshot(place)).position is not None:
            self.sources[place] = replace(snapshot, digest=digest).to_text()

    def _imported_here(self, use: str) -> Iterator[str]:
        """The modules of a block that this process has imported too."""
        with suppress(InputError):  # It is named when the block itself is looked for.
            if ":" in use and isinstance(code := self.find(use), FileFunction):
                for path in code.files:
                    file = getattr(sys.modules.get(module_of(path)), "__file__", None)
                    if file and Path(file).resolve() == Path(code.root, path).resolve():
                        yield module_of(path)

    def _snapshot(self, file: str) -> Snapshot:
        restored = file not in self.sources
        if restored and not self._text(file):
            raise InputError("this stands for a Python function; put the function itself here")
        self._text(_PICKLE)
        snapshot = Snapshot.from_text(self.sources[file], self.sources.get(_PICKLE, ""))
        if restored and self.origin:
            snapshot.check_script()
        return snapshot

    def _file(self, place: str, name: str) -> FileFunction:
        given = PurePosixPath(place)
        if "." in given.stem:
            raise InputError(f"Python cannot import {given.name}, with a second dot in its name")
        root = self.origin / given.parent if self.origin else None
        folder = str(given.parent)
        files = self._gather(given.stem, root, folder, [""])
        if given.name not in files:
            raise InputError(f"there is no file {Path(root or '', given.name)}")
        within = folder if stored_name(folder, "") == folder else None
        return FileFunction(os.path.realpath(root or ""), files, given.stem, name, within)

    def _r_file(self, place: str, name: str) -> RFunction:
        """A sourced file is looked for beside the first, and then from the spec's folder."""
        files, beside = {}, PurePosixPath(place).parent
        waiting = [(place, [place])]
        for called, paths in waiting:
            if called not in files and (text := next(filter(None, map(self._text, paths)), None)):
                files[called] = text
                waiting += [(x, [str(beside / x), x]) for x in sourced(text)]
        if not files:
            raise InputError(f"there is no file {Path(self.origin or '', place)}")
        return RFunction(tuple(files.items()), name)

    def _text(self, path: str) -> str | None:
        given = PurePosixPath(path)
        name = stored_name(str(given.parent), given.name)
        self.places[name] = str(given.parent), given.name
        if name not in self.sources:
            if self.origin and (file := self.origin / path).is_file():
                self.sources[name] = file.read_text("utf-8-sig") or "\n"
            elif name in self.stored:
                self.sources[name] = self.stored[name]
        return self.sources.get(name)

    def _module(self, module: str, name: str) -> FileFunction:
        top = module.partition(".")[0]
        root = _root_of(top) if self.origin else None
        # Other packages are what the block depends on, and workers must have them installed.
        files = self._gather(module, root, INSTALLED, [f"{top}/", f"{top}.py"])
        stem = module.replace(".", "/")
        if not files.keys() & {f"{stem}.py", f"{stem}/__init__.py"}:
            raise InputError(
                f"no Python module {module!r} is installed (a file's name ends in .py)"
            )
        return FileFunction(os.path.realpath(root or ""), files, module, name)

    def _gather(
        self, module: str, root: Path | None, folder: str, starts: Sequence[str]
    ) -> dict[str, str]:
        def read(path: str) -> str | None:
            if path.startswith("taxosim/") or not path.startswith(tuple(starts)):
                return None
            self.places[name := stored_name(folder, path)] = folder, path
            if name in self.sources:
                return self.sources[name]
            if root and (root / path).is_file():
                self.sources[name] = importlib.util.decode_source((root / path).read_bytes())
            elif name in self.stored:
                self.sources[name] = self.stored[name]
            return self.sources.get(name)

        return gather(module, read)


def stored_name(folder: str, path: str) -> str:
    """Stored names must stay inside the run folder, wherever the files lie."""
    outside = PureWindowsPath(folder).anchor or ".." in PurePosixPath(folder).parts
    return str(PurePosixPath(f"outside-{digest(folder)}" if outside else folder, path))


def _root_of(top: str) -> Path | None:
    """The folder from which a package or module is imported."""
    spec = PathFinder.find_spec(top) or importlib.util.find_spec(top)
    places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return Path(places[0]).parent if places and places[0] else None
