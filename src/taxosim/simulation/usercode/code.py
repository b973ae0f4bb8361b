"""What the framework asks of a user's block, in whatever language it is written."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from taxosim.simulation.usercode.declaration import Declaration
from taxosim.simulation.usercode.warning_rules import WarningRules
from taxosim.simulation.variables import Output

Columns = Mapping[str, Any]
"""For each argument, its value in each row of a batch."""

Call = Callable[[int, Any], Any]
"""Runs a block for a row of the batch, on that sample's data (None for the generator)."""


class Argument(NamedTuple):
    """A named argument, and its default if that is a number or text."""

    required: bool
    default: str | float | None = None


@dataclass(frozen=True)
class Description:
    """What a block takes and gives."""

    declaration: Declaration | None
    takes_rng: bool
    arguments: Mapping[str, Argument]
    takes_any: bool
    """Whether it takes every factor and parameter."""
    rules: WarningRules
    digest: str = ""
    """Of code that has no source text to compare."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of its language and libraries, if that is not Python."""


class Fingerprint(NamedTuple):
    """What of the code may decide a block's results."""

    own: Hashable
    """Differs after an edit that can touch this block."""
    common: frozenset[Hashable] = frozenset()
    """Differs after an edit that could touch any block."""
    files: frozenset[str] = frozenset()
    """Its own and those that it imports."""
    shares_modules: bool = False
    """Whether it is frozen, and may use any part of the modules of blocks in files."""


class Workplace(NamedTuple):
    """Where a runner works."""

    private: Path
    """A folder that no other runner uses."""
    home: Path | None
    """What stands for the spec's folder, if the spec lists files."""


class Streams(NamedTuple):
    """A block's random numbers in each row of a batch."""

    rng: Callable[[int], Generator]
    words: NDArray[np.uint64]
    """Four for each row, to seed another language's generator."""


class Session(Protocol):
    """A block, loaded in a runner."""

    @property
    def versions(self) -> Mapping[str, str]:
        """As in its description, but on this machine."""

    def bind(self, options: Mapping[str, Any], columns: Columns, streams: Streams | None) -> Call:
        """The block for one batch. It has ``streams`` if it takes random numbers."""


class Code(Protocol):
    """A user's block as it travels with a study. Only a runner ever executes it."""

    @property
    def name(self) -> str: ...

    @property
    def unit(self) -> str | None:
        """Blocks that are loaded as one share this. It is None where the rules come along."""

    def fingerprint(self, texts: Sequence[str]) -> Fingerprint:
        """From the code alone. ``texts`` are those of the spec, which may name its functions."""

    def mentions(self, pattern: str) -> bool:
        """Whether the code that the block can reach matches this regular expression."""

    def install(self, workplace: Workplace) -> None:
        """In a runner, before any block is loaded: let other blocks find this one's modules."""

    def describe(self, *, generator: bool) -> Description:
        """In a runner. Raises ``InputError`` if it cannot be loaded, or has no block's form."""

    def start(self, key: str, outputs: Sequence[Output]) -> Session:
        """In a runner, for the step with this key."""


def digest(text: str) -> str:
    """A short hash."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
