"""Function objects from a script or notebook, frozen with all of the user's that they refer to.

A spec's functions are frozen together, so that they go on sharing what they share.
"""

import ast
import base64
import inspect
import json
import re
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from multiprocessing.reduction import ForkingPickler
from pathlib import Path
from textwrap import dedent
from types import FunctionType
from typing import Any

from taxosim.errors import InputError
from taxosim.simulation.usercode.code import Description, Fingerprint, Session, Workplace
from taxosim.simulation.usercode.python import pickling
from taxosim.simulation.usercode.python.digests import digest_of
from taxosim.simulation.usercode.python.session import PythonSession, describe, note_markers
from taxosim.simulation.usercode.warning_rules import WarningFilter, WarningRules
from taxosim.simulation.variables import Output

_PYTHON = sysconfig.get_python_version()


@dataclass(frozen=True)
class Snapshot:
    """A function as it was when the study was loaded. Later notebook cells cannot alter it."""

    name: str
    pickled: str
    position: int | None
    """Among the functions in the pickle, or None if that holds this one alone."""
    python: str
    file: str
    source: str
    rules: WarningRules
    modules: Sequence[str] = ()
    """The user's modules that it shares with blocks in files."""
    digest: str = ""
    """Known once a runner has described it."""
    unit = None

    def to_text(self) -> str:
        """As the run keeps it, apart from the pickle."""
        return json.dumps({**asdict(self), "pickled": ""}, indent=1)

    @classmethod
    def from_text(cls, text: str, pickled: str) -> "Snapshot":
        """In runs of format 1 and 2, each function has a pickle of its own."""
        found = json.loads(text)
        rules = WarningRules(**found.get("rules", {}))
        rules = replace(rules, filters=tuple(WarningFilter(*each) for each in rules.filters))
        kept = {key: found[key] for key in ("name", "python", "file", "source", "digest")}
        kept["modules"] = found.get("modules", ())
        return cls(
            pickled=found["pickled"] or pickled, position=found.get("position"), rules=rules, **kept
        )

    def check_script(self) -> None:
        """Refuse to go on with the frozen function, where its author has edited it since."""
        if not (file := Path(self.file)).is_file():
            return
        with suppress(SyntaxError):
            wanted = _plain(ast.parse(dedent(self.source)))
            if wanted in _plain(ast.parse(file.read_bytes())):
                return
        if self.source not in file.read_text("utf-8", errors="replace"):
            raise InputError(
                f"the source of {self.name} in {file} has changed since the run began. Run that "
                "script again to continue"
            )

    def fingerprint(self, texts: Sequence[str]) -> Fingerprint:
        return Fingerprint(self.digest, shares_modules=bool(self.modules))

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern.encode(), base64.b64decode(self.pickled)))

    def install(self, workplace: Workplace) -> None:
        ForkingPickler.reducer_override = _for_pools  # type: ignore[method-assign]

    def describe(self, *, generator: bool) -> Description:
        if self.python != _PYTHON:
            raise InputError(f"{self.name} was stored by Python {self.python}, not {_PYTHON}")
        try:
            function = self._load()
        except Exception as error:
            raise InputError(f"cannot load {self.name}: {type(error).__name__}: {error}") from None
        # Libraries add filters whenever a script imports them, but few that could be mistaken.
        filters = [
            tuple(each)
            for each in self.rules.filters
            if (each.action == "error" and not each.category.startswith("IPython."))
            or (each.action == "ignore" and not (each.message or each.module))
        ]
        digest = digest_of((function, filters, sorted(self.rules.numpy.items())))
        return replace(
            describe(function, self.name, self.rules, generator=generator), digest=digest
        )

    def start(self, key: str, outputs: Sequence[Output]) -> Session:
        return PythonSession(self._load(), key)

    def _load(self) -> Any:
        found = _unpickle(self.pickled)
        function = found if self.position is None else found[self.position]
        note_markers(getattr(inspect.unwrap(function), "__globals__", {}))
        return function


def freeze(functions: Sequence[Any], modules: Sequence[str]) -> list[Snapshot]:
    """Runners can import these ``modules``, and no others of the user's."""
    with pickling.by_value(but=modules):
        pickled = base64.b64encode(pickling.dumps(list(functions))).decode()
    snapshots, rules = [], WarningRules.current()
    for position, function in enumerate(functions):
        inner = inspect.unwrap(function)
        file = inner.__code__.co_filename if isinstance(inner, FunctionType) else ""
        # A notebook's cells are no files, and there the source may not be known.
        source = inspect.getsource(inner) if Path(file).is_file() else ""
        name = (
            getattr(function, "__name__", None)
            or getattr(function, "func", type(function)).__name__
        )
        snapshots.append(Snapshot(name, pickled, position, _PYTHON, file, source, rules, modules))
    return snapshots


def _plain(tree: ast.AST) -> str:
    """Without comments, docstrings or indentation."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Name("")
    return " ".join(ast.unparse(tree).split())


@cache
def _unpickle(pickled: str) -> Any:
    """Once, as a module is imported once: caches stay warm, and hidden state shows on trial."""
    WarningRules().install()
    return pickling.loads(base64.b64decode(pickled))


def _for_pools(_: Any, value: Any) -> Any:
    """``multiprocessing`` sends a function by its name, under which a frozen one is not found."""
    if isinstance(value, FunctionType | type) and pickling.is_users(value.__module__):
        with suppress(KeyError, AttributeError):
            if pickling.by_name(value.__module__, value.__qualname__) is value:
                return NotImplemented
        return _in_a_pool, (pickling.dumps(value),)
    return NotImplemented


@cache
def _in_a_pool(content: bytes) -> Any:
    ForkingPickler.reducer_override = _for_pools  # type: ignore[method-assign]
    return pickling.loads(content)
