"""Importing users' modules in a runner, from the text that travels with the study.

They have their own names and are imported once, as in any script. Only a name that is taken, by
Python or by a module from another folder, is replaced.
"""

import builtins
import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from taxosim.simulation.usercode.code import digest


class _Source(NamedTuple):
    """A module or package at the top of a folder."""

    name: str
    root: str
    """The user's folder."""
    copies: str
    shown: str
    """Where ``__file__`` leads: to the user's folder, or to the copies of the data files."""


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        self.sources: dict[str, _Source] = {}
        """By the name under which each is imported."""

    def names_in(self, root: str) -> dict[str, str]:
        return {each.name: name for name, each in self.sources.items() if each.root == root}

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        top, *rest = fullname.split(".")
        if (source := self.sources.get(top)) is None:
            return None
        stem = "/".join([source.name, *rest])
        # A package's compiled modules and data have no text, and are found where they lie.
        folders = [str(Path(folder, stem)) for folder in dict.fromkeys([source.shown, source.root])]
        for file, within in ((f"{stem}/__init__.py", folders), (f"{stem}.py", None)):
            if Path(source.copies, file).is_file():
                loader = _Loader(fullname, source, file)
                return spec_from_file_location(
                    fullname, loader.path, loader=loader, submodule_search_locations=within
                )
        if not Path(source.copies, stem).is_dir():
            return None
        spec = ModuleSpec(fullname, None, is_package=True)
        spec.submodule_search_locations = folders
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, fullname: str, source: _Source, file: str) -> None:
        super().__init__(fullname, str(Path(source.shown, file)))
        self._root, self._copy = source.root, Path(source.copies, file)

    def get_code(self, fullname: str | None) -> CodeType:
        # Under the copy's name, tracebacks find their lines, and numba's cache is this runner's.
        return compile(self._copy.read_text("utf-8"), self._copy, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        names = _FINDER.names_in(self._root)
        if renamed := {name: other for name, other in names.items() if name != other}:
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": _renaming(renamed)}
        super().exec_module(module)


def _renaming(renamed: Mapping[str, str]) -> Callable[..., ModuleType]:
    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top, dot, rest = name.partition(".")
        name = name if level else renamed.get(top, top) + dot + rest
        return builtins.__import__(name, globals, locals, fromlist, level)

    return import_


def install(root: str, files: Mapping[str, str], shown: Path, private: Path) -> None:
    """Let this process import these files of a folder."""
    copies, stubs = private / "sources" / digest(ascii(root)), private / "stubs"
    for file, text in files.items():
        if not (copies / file).exists():
            (copies / file).parent.mkdir(parents=True, exist_ok=True)
            (copies / file).write_text(text, "utf-8")
        if (name := file.partition("/")[0].removesuffix(".py")) not in _FINDER.names_in(root):
            taken = name in (*sys.stdlib_module_names, *sys.modules, *_FINDER.sources)
            source = _Source(name, root, str(copies), str(shown))
            _FINDER.sources[f"{name}_{copies.name}" if taken else name] = source
    # A pool that a block spawns imports its functions by name, with our import path.
    stubs.mkdir(exist_ok=True)
    sources = {name: tuple(source) for name, source in _FINDER.sources.items()}
    stub = f"from {__name__} import adopt\nadopt(__name__, {sources!a})\n"
    for name in sources:
        (stubs / f"{name}.py").write_text(stub)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
        sys.path.insert(0, str(stubs))
    if str(shown) not in sys.path:
        sys.path.append(str(shown))


def adopt(name: str, sources: Mapping[str, tuple[str, str, str, str]]) -> None:
    """In a process of a block's pool: put the real module in the place of its stub."""
    _FINDER.sources |= {each: _Source(*source) for each, source in sources.items()}
    sys.meta_path.insert(0, _FINDER)
    del sys.modules[name]
    importlib.import_module(name)


def import_from(root: str, module: str) -> ModuleType:
    """A module of an installed folder."""
    top, dot, rest = module.partition(".")
    return importlib.import_module(_FINDER.names_in(root)[top] + dot + rest)


def imported_modules() -> list[ModuleType]:
    """The users' modules that this process has imported."""
    loaded = sys.modules.copy().items()
    return [module for name, module in loaded if name.partition(".")[0] in _FINDER.sources]


def with_users_paths(text: str) -> str:
    """A traceback with the user's files in the place of their copies."""
    for source in _FINDER.sources.values():
        text = text.replace(source.copies, source.root)
    return text


_FINDER = _Finder()
