"""A function in an R file, as source text that travels with the study."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.processes.scratch import scratch
from taxosim.simulation.batch import BEFORE_ANALYSES, SETUP
from taxosim.simulation.usercode.code import (
    Argument,
    Call,
    Columns,
    Description,
    Fingerprint,
    Session,
    Streams,
    Workplace,
)
from taxosim.simulation.usercode.r import statements
from taxosim.simulation.usercode.r.interpreter import Interpreter, RError, count_as_read
from taxosim.simulation.usercode.r.values import from_r, output_from_r, outputs_from_r, to_r
from taxosim.simulation.usercode.r.wire import LIST, Vector
from taxosim.simulation.usercode.warning_rules import WarningRules
from taxosim.simulation.variables import Output

_SIMDESIGN = {"condition": ".values", "dat": ".data", "fixed_objects": ".setup"}


@dataclass(frozen=True)
class RFunction:
    """``files`` has its file first, and then those that this sources, by the names that it uses."""

    files: tuple[tuple[str, str], ...]
    name: str

    @property
    def unit(self) -> str:
        return self.files[0][0]

    def fingerprint(self, texts: Sequence[str]) -> Fingerprint:
        return Fingerprint(statements.reached(dict(self.files), self.name, texts))

    def mentions(self, pattern: str) -> bool:
        return bool(re.search(pattern, str(self.fingerprint([]))))

    def install(self, workplace: Workplace) -> None:
        """Compiled code opens files unseen, so each that the code names counts as read."""
        for name in (name for _, text in self.files for _, name in statements.quoted(text)):
            if name not in dict(self.files):
                count_as_read(name)

    def describe(self, *, generator: bool) -> Description:
        file = loaded(self.files)
        formals, own = file.formals(self.name), statements.reached(dict(self.files), self.name, ())
        named_packages = statements.packages(statement for *_, statement in own)
        try:
            file.r.command("need", [name for name, needed in named_packages.items() if needed])
        except RError as error:
            raise InputError(str(error)) from None
        if _has_simdesigns_form(formals):
            named = {name: x for name, x in formals.items() if name not in (*_SIMDESIGN, "...")}
            named, takes_any = {**named, SETUP: Argument(False)}, True
        elif generator or formals.keys() - {"..."}:
            named = dict(list(formals.items())[not generator :])
            takes_any = named.pop("...", None) is not None
        else:
            raise InputError(f"{self.name} must take the data first")
        return Description(None, True, named, takes_any, WarningRules(), versions=file.versions)

    def start(self, key: str, outputs: Sequence[Output]) -> Session:
        declared = {output.name: output for output in outputs}
        return _Session(loaded(self.files), self.name, key, declared)


def _has_simdesigns_form(formals: Mapping[str, Argument]) -> bool:
    return {"condition", "fixed_objects"} <= formals.keys()


@dataclass(eq=False)
class _Loaded:
    """A file in its R process."""

    r: Interpreter
    versions: dict[str, str]
    bound: dict[str, "_Bound"] = field(default_factory=dict)
    """Each step as it was last bound, by its key."""
    light: bool = True
    held: dict[str, Any] = field(default_factory=dict)
    """What R has under each key, as Python sees it."""

    def formals(self, name: str) -> dict[str, Argument]:
        if (found := self.r.command("describe", name)) is None:
            raise InputError(f"its file defines no function {name!r}")
        return {name: Argument(*each) for name, each in (from_r(found) or {}).items()}

    def hold(self, key: str, value: Any) -> None:
        """What R has made stays as R made it, also for another file's process."""
        if key in self.held and self.held[key] is value:
            return
        if maker := next((x for x in _PROCESSES if key in x.held and x.held[key] is value), None):
            self.r.command("import", key, maker.r.command("export", key))
        else:
            self.r.command("hold", key, value)
        if key != "data":  # Another sample's may be the same object, such as a refilled array.
            self.held[key] = value
        else:
            self.held.pop(key, None)


@dataclass(frozen=True)
class _Bound:
    """A step for one batch."""

    file: _Loaded
    number: int
    seeds: NDArray[np.int32]
    setups: Any
    """The batch's column of them, or None."""

    def setup(self, row: int) -> str | None:
        """The key under which R holds it."""
        if self.setups is None:
            return None
        made = self.setups.shared(row)
        self.file.hold(key := f"setup {id(made)}", made)
        return key

    def ready(self) -> bool:
        return self.setups is None or bool(self.setups.all_made())

    def plan(self, rows: NDArray[np.intp]) -> dict[str, Any]:
        setups = None if self.setups is None else list(map(self.setup, rows.tolist()))
        return {"step": self.number, "seeds": self.seeds[rows].T, "setups": setups}


_PROCESSES: list[_Loaded] = []


@cache
def loaded(files: tuple[tuple[str, str], ...]) -> _Loaded:
    every = (statement for _, text in files for statement in statements.statements(text))
    r, packages = Interpreter(), statements.packages(every)
    try:
        versions = from_r(r.command("load", files[0][0], dict(files), [*packages], str(scratch())))
    except RError as error:
        raise InputError(f"cannot load {files[0][0]}: {error}") from None
    _PROCESSES.append(_Loaded(r, versions))
    return _PROCESSES[-1]


def endings() -> dict[str, bytes]:
    """In a runner: the state in which each function's last call since this
    was asked has left R's generator.
    """
    states = (from_r(each.r.command("endings")) or {} for each in _PROCESSES)
    return {name: state.tobytes() for own in states for name, state in own.items()}


@dataclass(frozen=True)
class _Session:
    file: _Loaded
    name: str
    key: str
    outputs: Mapping[str, Output]

    @property
    def generator(self) -> bool:
        return self.key in BEFORE_ANALYSES

    @property
    def versions(self) -> Mapping[str, str]:
        return self.file.versions

    def bind(self, options: Mapping[str, Any], columns: Columns, streams: Streams | None) -> Call:
        assert streams
        file, setups = self.file, columns.get(SETUP)
        setups = setups if hasattr(setups, "shared") else None  # It may be a factor's name.
        ready = {name: column for name, column in columns.items() if isinstance(column, list)}
        late = {n: x for n, x in columns.items() if n not in ready and x is not setups}
        # R's generator needs six numbers below its moduli, which are near 2^32, and not all 0.
        seeds = (streams.words.view(np.uint32)[:, :6] >> 1 | 1).astype(np.int32)
        number = file.bound[self.key].number if self.key in file.bound else len(file.bound) + 1
        file.bound[self.key] = bound = _Bound(file, number, seeds, setups)
        self._send(bound, options, ready, [*columns])

        def call(row: int, data: Any) -> Any:
            more: dict[str, Any] = {"values": {n: x[row] for n, x in late.items()}} if late else {}
            more |= {} if setups is None else {"setup": bound.setup(row)}
            if not self.generator:
                file.hold("data", data)
            value = file.r.request(number, row + 1, seeds[row].tobytes(), to_r(more or None))
            return self._data(value) if self.generator else outputs_from_r(value, self.outputs)

        return call

    def _send(
        self, bound: _Bound, options: Mapping[str, Any], ready: Columns, taken: list[str]
    ) -> None:
        formals = self.file.formals(self.name)
        if _has_simdesigns_form(formals):
            filled = {name: name for name in (*options, *taken)} | _SIMDESIGN
            arguments = {name: filled[name] for name in formals if name in filled}
        else:
            arguments = {name: name for name in (*options, *taken)}
            arguments |= {SETUP: ".setup"} if bound.setups is not None else {}
            arguments |= {} if self.generator else {next(iter(formals)): ".data"}
        for value in options.values():
            if isinstance(value, str):
                count_as_read(value)
        given = self.name, arguments, options, ready, len(bound.seeds), self.generator
        self.file.r.command("bind", bound.number, *given)

    def _data(self, value: Vector | None) -> Any:
        try:
            data = from_r(value)
        except Exception:
            data = value  # Such as a factor with the level NA. R's analyses get it all the same.
        if value and value.kind == LIST and isinstance(data, dict):
            parts = zip(data, value.values, strict=True)
            data |= {n: output_from_r(x, self.outputs[n]) for n, x in parts if n in self.outputs}
        self.file.held["data"] = data
        if self.key == SETUP:
            self.file.r.command("keep", key := f"setup {id(data)}")
            self.file.held[key] = data
        return data
