"""A spec's generator and analyses, ready to call: bundled blocks and users' functions alike."""

import copy
import inspect
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from taxosim.errors import InputError, unknown
from taxosim.simulation.blocks.library import Code, Library
from taxosim.simulation.blocks.protocol import AnalysisBlock, Block, GeneratorBlock, declaration_of
from taxosim.simulation.blocks.streams import BatchStreams, generator
from taxosim.simulation.spec.design import Design, label_of
from taxosim.simulation.spec.overrides import analysis_name
from taxosim.simulation.spec.validation import validated
from taxosim.simulation.variables import Domain, Output, check_name

Columns = Mapping[str, list[Any]]
"""The factors and parameters of a batch, as Python values."""

Call = Callable[[int, Any], Any]
"""Runs a step for a row of the batch, on that sample's data (None for the generator)."""


@dataclass(frozen=True)
class Step(ABC):
    """One entry of a spec."""

    key: str
    """``data`` or ``analysis.NAME``: its place in messages and the address of its streams."""
    prefix: str
    outputs: tuple[Output, ...]
    reads: Mapping[str, bool]
    """The factors and parameters that it takes, each with whether it is required."""
    fingerprint: Mapping[str, str]
    repeatable: bool
    needs: Mapping[str, Sequence[str]]
    """The outputs of earlier steps that it takes, by those steps' keys."""

    @abstractmethod
    def bind(self, columns: Columns, streams: BatchStreams) -> Call:
        """The step for one batch, with all that its samples share worked out once."""

    def file_fingerprint(self) -> Mapping[str, str]:
        """The fingerprint as format 1 has it, where users' code goes by whole files."""
        return self.fingerprint

    def check(self, domains: Mapping[str, Domain]) -> None:  # noqa: B027
        """Refuse a cell of the design in which the step could not run."""

    def prepare(self) -> None:  # noqa: B027
        """Do one-off work before workers start."""

    def plot(self, data: Any, columns: Columns, streams: BatchStreams) -> Any:
        """A figure of the first sample of the batch, or None."""
        return None


@dataclass(frozen=True)
class BlockStep(Step):
    """A bundled block."""

    varied: tuple[str, ...]
    """The options that are factors."""
    blocks: Mapping[str, Block]
    """The block for each combination of their levels."""

    def bind(self, columns: Columns, streams: BatchStreams) -> Call:
        def call(row: int, data: Any) -> Any:
            block = self._block(parameters := _row(columns, row))
            if isinstance(block, GeneratorBlock):
                return block.generate(parameters, streams.of(row))
            assert isinstance(block, AnalysisBlock)
            return block.analyze(data, parameters, streams.of(row))

        return call

    def check(self, domains: Mapping[str, Domain]) -> None:
        self._block({name: domains[name].values[0] for name in self.varied}).check(domains)

    def prepare(self) -> None:
        for block in self.blocks.values():
            block.prepare()

    def plot(self, data: Any, columns: Columns, streams: BatchStreams) -> Any:
        block = self._block(parameters := _row(columns, 0))
        if isinstance(block, AnalysisBlock):
            return block.plot(data, parameters, streams.of(0))
        return None

    def _block(self, parameters: Mapping[str, Any]) -> Block:
        return self.blocks[_variant([parameters[name] for name in self.varied])]


def _variant(levels: Sequence[Any]) -> str:
    """The same for a level that is a list and for its label."""
    return repr(list(map(label_of, levels)))


@dataclass(frozen=True)
class FunctionStep(Step):
    """A user's function. It gets its own copy of the data and options, and may do as it likes."""

    code: Code = field(repr=False)
    options: Mapping[str, Any]
    takes_rng: bool

    def file_fingerprint(self) -> Mapping[str, str]:
        reached = self.code.fingerprint()
        rest = {key: text for key, text in self.fingerprint.items() if key not in reached}
        return rest | self.code.file_fingerprint()

    def bind(self, columns: Columns, streams: BatchStreams) -> Call:
        function = self.code.load()
        taken = {*self.reads, *(name for names in self.needs.values() for name in names)}
        read = [(name, _own(column)) for name, column in columns.items() if name in taken]
        mutable = [item for item in self.options.items() if isinstance(item[1], list | dict)]
        arguments, takes_data, takes_rng = dict(self.options), self.key != "data", self.takes_rng
        words = streams.words("rng") if takes_rng else np.empty(0, np.uint64)

        # Plain loops and branches: beside a light function, every microsecond here shows.
        def call(row: int, data: Any) -> Any:
            for name, column in read:
                arguments[name] = column[row]
            for name, value in mutable:
                arguments[name] = _private(value)
            if not takes_data:
                return function(generator(words[row]), **arguments)
            if takes_rng:
                return function(_private(data), generator(words[row]), **arguments)
            return function(_private(data), **arguments)

        return call


def _own(column: Any) -> Any:
    """Levels that are lists are copied, since the function may change them."""
    lists = isinstance(column, list) and column and isinstance(column[0], list)
    return _private(column) if lists else column


def _row(columns: Columns, row: int) -> dict[str, Any]:
    return {name: column[row] for name, column in columns.items()}


def _private(data: Any) -> Any:
    """A deep copy, with shortcuts for the usual kinds of data."""
    kind = type(data)
    if kind is np.ndarray and not data.dtype.hasobject:
        return data.copy("K")
    if kind is dict:
        return {name: _private(value) for name, value in data.items()}
    if kind is tuple or kind is list:
        return kind([_private(value) for value in data])
    return data if kind is float or kind is int else copy.deepcopy(data)


def parse_step(
    entry: Mapping[str, Any],
    library: Library,
    design: Design,
    known: list[str],
    earlier: Sequence[Step],
) -> Step:
    """The step that follows these, among these factors and parameters. The first is ``[data]``."""
    data = not earlier
    key = "data" if data else f"analysis.{analysis_name(entry)}".rstrip(".")
    own = ("use",) if data else ("use", "name", "prefix")
    if "use" not in entry:
        raise InputError(f"{key}.use is missing: it names the block or function")
    for name in own:
        if not isinstance(entry.get(name, ""), str):
            raise InputError(f"{key}.{name}: must be text, but is {entry[name]!r}")
    if "name" in entry and not data:
        check_name(entry["name"], f"{key}.name")
    options = {name: value for name, value in entry.items() if name not in own}
    prefix = "" if data else entry.get("prefix", "")
    found = library.find(entry["use"], f"{key}.use")
    if isinstance(found, type):
        # What the generator takes describes the data, even if an option has the same name.
        taken = (
            {*options, *found.model_fields.keys() & _named_by(earlier[0])} if earlier else options
        )
        varied = tuple(name for name in design.factors if name in found.model_fields.keys() - taken)
        return _block_step(found, entry["use"], options, design, varied, key, prefix)
    return _using_outputs(_function_step(found, options, key, prefix, known), known, earlier)


def _named_by(step: Step) -> set[str]:
    if isinstance(step, FunctionStep):
        return set(inspect.signature(step.code.load()).parameters)
    return set(step.reads)


def _using_outputs(step: Step, known: list[str], earlier: Sequence[Step]) -> Step:
    """An argument that nothing else fills may name an output of an earlier step."""
    needs = {}
    for other in earlier:
        names = [other.prefix + output.name for output in other.outputs]
        if names := [name for name in names if step.reads.get(name) and name not in known]:
            needs[other.key] = names
            if not other.repeatable and earlier[0].repeatable:
                raise InputError(
                    f"{step.key} cannot use {names[0]}, because {other.key} is declared with "
                    "repeatable=False. Compute both in one analysis"
                )
    used = {name for names in needs.values() for name in names}
    reads = {name: required for name, required in step.reads.items() if name not in used}
    noted = {f"outputs of {key}": ", ".join(sorted(names)) for key, names in needs.items()}
    return replace(step, needs=needs, reads=reads, fingerprint={**step.fingerprint, **noted})


def with_files(steps: Sequence[Step], digests: Mapping[str, str]) -> tuple[Step, ...]:
    """A data file counts for the functions that name it, and if none does, for all."""
    functions = [step for step in steps if isinstance(step, FunctionStep)]
    entries: dict[str, dict[str, str]] = {step.key: {} for step in steps}
    for name, digest in digests.items():
        word = re.escape(PurePosixPath(name).name)
        naming = [s for s in functions if s.code.mentions(word) or re.search(word, str(s.options))]
        for step in naming or functions:
            entries[step.key][f"file {name}"] = digest
    return tuple(replace(s, fingerprint={**s.fingerprint, **entries[s.key]}) for s in steps)


def _block_step(
    kind: type[Block],
    use: str,
    options: Mapping[str, Any],
    design: Design,
    varied: tuple[str, ...],
    key: str,
    prefix: str,
) -> Step:
    if issubclass(kind, GeneratorBlock) != (key == "data"):
        place = "[data]" if issubclass(kind, GeneratorBlock) else "[[analysis]]"
        raise InputError(f"{key}.use: {use} belongs under {place}")
    blocks = {}
    for cell in design.levels() if varied else [{}]:
        if (variant := _variant([cell[name] for name in varied])) not in blocks:
            levels = {name: design.value(name, cell[name]) for name in varied}
            blocks[variant] = validated(kind, {**options, **levels}, key)
    block, *others = blocks.values()
    outputs = tuple(block.outputs())
    if any(tuple(other.outputs()) != outputs for other in others):
        raise InputError(
            f"{key}: its outputs or their labels change with {', '.join(varied)}, which so cannot "
            "be a factor. List the analysis once for each value, with a prefix"
        )
    fingerprint = {
        **_texts(block.model_dump(mode="json")),
        **dict.fromkeys(varied, "a factor"),
        "use": use,
        "version": str(kind.version),
    }
    reads = {name: required for b in blocks.values() for name, required in b.parameters().items()}
    reads |= dict.fromkeys(varied, True)
    return BlockStep(key, prefix, outputs, reads, fingerprint, True, {}, varied, blocks)


def _function_step(
    code: Code, options: Mapping[str, Any], key: str, prefix: str, known: list[str]
) -> Step:
    function = code.load()
    declaration = declaration_of(function)
    assert declaration is not None
    if key != "data" and not declaration.outputs:
        raise InputError(f"{key}: {code.name} must declare @taxosim.block(outputs=[...])")
    takes_rng, rest = _arguments(function, key, code.name)
    named = {item.name: item for item in rest if item.kind is not item.VAR_KEYWORD}
    reads = {name: item.default is item.empty for name, item in named.items()}
    if len(named) < len(rest):
        reads = dict.fromkeys(known, False) | reads
    elif stray := [name for name in options if name not in named]:
        raise InputError(f"{key}.{stray[0]}: {unknown('key', stray[0], named)}")
    reads = {name: required for name, required in reads.items() if name not in options}
    defaults = {
        name: item.default
        for name, item in named.items()
        if name not in known and isinstance(item.default, str | int | float)
    }
    fingerprint = {**_texts({**defaults, **options}), "use": code.name, **code.fingerprint()}
    return FunctionStep(
        key, prefix, declaration.outputs, reads, fingerprint, declaration.repeatable, {},
        code, options, takes_rng,
    )  # fmt: skip


def _arguments(function: Any, key: str, name: str) -> tuple[bool, list[inspect.Parameter]]:
    """Whether the function takes ``rng``, and the arguments that it takes by name."""
    arguments = list(inspect.signature(function).parameters.values())
    positional = [item.name for item in arguments if item.kind <= item.POSITIONAL_OR_KEYWORD]
    if not positional or (key != "data" and positional[0] == "rng"):
        raise InputError(f"{key}: {name} must take {'rng' if key == 'data' else 'the data'} first")
    second = key != "data" and positional[1:2] in (["rng"], ["_rng"], ["_"])
    rest = [item for item in arguments[1 + second :] if item.kind is not item.VAR_POSITIONAL]
    if any(item.name == "rng" or item.kind is item.POSITIONAL_ONLY for item in rest):
        form = "rng" if key == "data" else "data, rng"
        raise InputError(f"{key}: the arguments must be in the form {name}({form}, *, ...)")
    return key == "data" or second, rest


def _texts(options: Mapping[str, Any]) -> dict[str, str]:
    return {name: json.dumps(value, sort_keys=True) for name, value in options.items()}
