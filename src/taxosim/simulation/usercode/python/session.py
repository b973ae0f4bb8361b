"""Describing and calling a Python function."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.random import mtrand

from taxosim.errors import InputError
from taxosim.simulation.batch import BEFORE_ANALYSES
from taxosim.simulation.usercode.code import Argument, Call, Columns, Description, Streams
from taxosim.simulation.usercode.declaration import Vectorised, declaration_of
from taxosim.simulation.usercode.warning_rules import WarningRules
from taxosim.simulation.variables import Output


def describe(function: Any, name: str, rules: WarningRules, *, generator: bool) -> Description:
    """From its declaration and its signature."""
    declaration = declaration_of(function)
    if not callable(function):
        raise InputError(f"{name} is no function")
    arguments = list(inspect.signature(function).parameters.values())
    positional = [item.name for item in arguments if item.kind <= item.POSITIONAL_OR_KEYWORD]
    if declaration is None and not generator:
        raise InputError(f"{name} must be decorated with @taxosim.block")
    if not positional or (not generator and positional[0] == "rng"):
        raise InputError(f"{name} must take {'rng' if generator else 'the data'} first")
    second = not generator and positional[1:2] in (["rng"], ["_rng"], ["_"])
    sized = generator and isinstance(declaration, Vectorised)
    if sized and len(positional) < 2:
        raise InputError(f"{name} has a tile, so it must be in the form {name}(rng, size, *, ...)")
    rest = [
        item for item in arguments[1 + second + sized :] if item.kind is not item.VAR_POSITIONAL
    ]
    if any(item.name == "rng" or item.kind is item.POSITIONAL_ONLY for item in rest):
        form = "rng" if generator else "data, rng"
        raise InputError(f"the arguments must be in the form {name}({form}, *, ...)")
    named = {
        item.name: Argument(item.default is item.empty, _plain(item.default))
        for item in rest
        if item.kind is not item.VAR_KEYWORD
    }
    if declaration:
        declaration = replace(declaration, outputs=tuple(map(_plain_output, declaration.outputs)))
    return Description(declaration, generator or second, named, len(named) < len(rest), rules)


def _plain_output(output: Output) -> Output:
    """Names and labels may be members of the user's ``StrEnum``, unknown to other processes."""

    def own(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {own(name): own(labels) for name, labels in value.items()}
        if isinstance(value, list | tuple):
            return list(map(own, value))
        return value if (plain := _plain(value)) is None else plain

    return Output(**own(vars(output)))


def _plain(default: Any) -> str | float | None:
    """As a type of Python's own, since a subclass may be the user's."""
    if isinstance(default, str):
        return str.__str__(default)
    kinds = (kind for kind in (bool, int, float) if isinstance(default, kind))
    return next((kind(default) for kind in kinds), None)


@dataclass(frozen=True)
class PythonSession:
    """A function gets its own copy of the data and options, and may do with them as it likes."""

    function: Any
    key: str
    versions: ClassVar[Mapping[str, str]] = {}

    def bind(self, options: Mapping[str, Any], columns: Columns, streams: Streams | None) -> Call:
        rng = streams.rng if streams else None
        function, arguments, takes_data = (
            self.function,
            dict(options),
            self.key not in BEFORE_ANALYSES,
        )
        sized = isinstance(declaration_of(function), Vectorised)
        read = [(name, _own(column)) for name, column in columns.items()]
        mutable = [item for item in options.items() if isinstance(item[1], list | dict)]

        # Plain loops and branches: beside a light function, every microsecond here shows.
        def call(row: int, data: Any) -> Any:
            for name, column in read:
                arguments[name] = column[row]
            for name, value in mutable:
                arguments[name] = private(value)
            if rng is None:
                return function(private(data), **arguments)
            if takes_data:
                return function(private(data), rng(row), **arguments)
            if sized:  # In the place of data, a vectorised generator is told how many to make.
                return function(rng(row), data, **arguments)
            return function(rng(row), **arguments)

        return call


def _own(column: Any) -> Any:
    """Levels that are lists are copied, since the function may change them."""
    lists = isinstance(column, list) and column and isinstance(column[0], list)
    return private(column) if lists else column


def private(data: Any) -> Any:
    """A deep copy, with shortcuts for the usual kinds of data."""
    kind = type(data)
    if kind is np.ndarray and not data.dtype.hasobject:
        return data.copy("K") if data.flags.writeable or id(data) not in MARKERS else data
    # Other parts may share objects, and so must be copied in one go.
    if kind is dict and _FLAT.issuperset(map(type, data.values())):
        return {name: private(value) for name, value in data.items()}
    if (kind is tuple or kind is list) and _FLAT.issuperset(map(type, data)):
        return kind([private(value) for value in data])
    return data if kind in _ATOMS else copy.deepcopy(data, MARKERS.copy())


_ATOMS = {float, int, bool, str, type(None), np.float64, np.int64, np.bool_}
_FLAT = {np.ndarray, *_ATOMS}
_SHARED_BYTES = 1_000_000
MARKERS: dict[int, Any] = {id(mtrand._rand): mtrand._rand}
"""By id, what stands for itself, as ``MISSING = object()`` does, and is never copied."""


def share_large_arrays(made: Any) -> Any:
    """Copying a population for each call would cost more than drawing from it. It is locked."""
    if type(made) is np.ndarray and made.nbytes > _SHARED_BYTES and not made.dtype.hasobject:
        made.flags.writeable, MARKERS[id(made)] = False, made
    elif isinstance(made, dict | list | tuple):
        for part in made.values() if isinstance(made, dict) else made:
            share_large_arrays(part)
    return made


def note_markers(names: Mapping[str, Any]) -> None:
    """Among a module's names: the objects that have nothing in them to change."""
    for value in names.values():
        plain = type(value).__base__ is object and getattr(value, "__dict__", None) == {}
        if type(value) is object or (plain and not hasattr(value, "__slots__")):
            MARKERS[id(value)] = value
