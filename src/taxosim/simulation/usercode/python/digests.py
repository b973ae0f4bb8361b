"""A digest of a frozen function: of its pickle, less file names, line numbers and docstrings."""

import dis
import hashlib
import io
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from taxosim.simulation.usercode.python.pickling import Pickler, is_users

_INCIDENTAL = {
    *("__doc__", "__file__", "__path__", "__cached__", "__spec__", "__loader__", "__builtins__"),
    *("__firstlineno__", "__slotnames__", "__warningregistry__", "_cloudpickle_submodules"),
}
_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_NAMED = (FunctionType, BuiltinFunctionType, ModuleType, np.ufunc)


def digest_of(value: Any, depth: int = 2) -> str:
    """Equal for equal code and values, in whichever process they were pickled."""
    walk = _Walk(depth)
    walk.add(value)
    walk.add_modules()
    return walk.hash.hexdigest()[:16]


class _Walk:
    """Follows the pickler. A pickle's own bytes depend on the order of sets, and on chance."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        """Of the sets within sets that are told apart. The limit ends any cycle."""
        self.hash, self._pickler = hashlib.sha256(), Pickler(io.BytesIO())
        self._seen: dict[int, tuple[int, Any]] = {}
        self._names: set[str] = set()
        self._members: dict[tuple[str, str], Any] = {}

    def add(self, value: Any) -> None:
        waiting = [value]
        while waiting:
            kind = type(value := waiting.pop())
            if kind in _ATOMS:
                self.hash.update(value if kind is bytes else ascii(value).encode())
            elif id(value) in self._seen:
                self.hash.update(b"@%d" % self._seen[id(value)][0])
            else:
                if kind not in (tuple, frozenset, CodeType):
                    self._seen[id(value)] = len(self._seen), value
                waiting += reversed(parts := self._parts(value))
                self.hash.update(f"{kind.__name__} {len(parts)}".encode())
            self.hash.update(b";")

    def add_modules(self) -> None:
        """A function or constant of the user's modules counts only if some code can name it."""
        while True:
            every = not self._names.isdisjoint(["getattr", "vars", "__dict__", "eval", "inspect"])
            named = sorted(key for key in self._members if every or key[1] in self._names)
            if not named:
                return
            self.add([(key, self._members.pop(key)) for key in named])

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return list(value)
        if kind is dict:
            return [item for item in value.items() if not _is_incidental(item[0])]
        if kind in (set, frozenset):
            return (
                sorted(value, key=partial(digest_of, depth=self._depth - 1)) if self._depth else []
            )
        if hasattr(kind, "_reduce_states"):  # Compiled by numba, which gives it a random name.
            return [{**value._reduce_states(), "uuid": None}]
        if kind is CodeType:
            self._names.update(value.co_names)
            return _code(value)
        reduced = self._reduced(value)
        if isinstance(reduced, str):
            return [getattr(value, "__module__", None), reduced]
        if isinstance(value, ModuleType) and isinstance(names := reduced[1][-1], dict):
            kept = {name: each for name, each in names.items() if not _is_plain(each)}
            later = names.keys() - kept.keys() - _INCIDENTAL
            self._members |= {(value.__name__, name): names[name] for name in later}
            return [value.__name__, kept]
        if isinstance(value, type) and reduced[0].__name__.startswith("_make_skeleton"):
            # All but the random number by which cloudpickle knows the class again.
            return [reduced[1][:-2], reduced[2]]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _reduced(self, value: Any) -> Any:
        if (reduced := self._pickler.reducer_override(value)) is not NotImplemented:
            return reduced
        if isinstance(value, type | FunctionType):
            return value.__qualname__
        reducer = self._pickler.dispatch_table.get(type(value))
        return reducer(value) if reducer else value.__reduce_ex__(4)


def _is_incidental(key: Any) -> bool:
    return type(key) is str and key in _INCIDENTAL


def _is_plain(value: Any) -> bool:
    """Nothing can reach these but by name. A class is also found through its base."""
    if isinstance(value, type):
        return not is_users(value.__module__)
    return type(value) in (*_ATOMS, *_NAMED, tuple, list, dict)


def _code(code: CodeType) -> list[Any]:
    """Docstrings move the constants, and layout adds steps that do nothing."""
    bytecode = dis.Bytecode(code)
    steps = [step for step in bytecode if step.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [step.offset for step in steps]

    def argument(step: dis.Instruction) -> Any:
        if step.opcode in dis.hasjrel:
            return bisect_left(offsets, step.argval)
        if step.opcode in dis.hasconst:
            return code.co_consts[step.arg or 0]
        return repr(step.argval), step.argrepr

    handlers = [
        (*(bisect_left(offsets, at) for at in entry[:3]), *entry[3:])
        for entry in vars(bytecode)["exception_entries"]
    ]
    arguments = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    flags = code.co_flags & 0xFFF  # Higher ones say whether it has a docstring.
    return [[(s.opname, argument(s)) for s in steps], handlers, arguments, flags, code.co_varnames]
