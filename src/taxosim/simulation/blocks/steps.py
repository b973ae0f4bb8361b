"""A spec's generator and analyses, ready to call: bundled blocks and users' code alike."""

import socket
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from taxosim.environment import WorkerRefused, differences
from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.simulation.batch import SETUP
from taxosim.simulation.blocks.streams import BatchStreams
from taxosim.simulation.usercode.code import Call, Code, Columns, Description, Streams
from taxosim.simulation.usercode.warning_rules import WarningRules
from taxosim.simulation.variables import Domain, Output

SECONDS = Output("seconds", "seconds that the analysis took")


@dataclass(frozen=True, kw_only=True)
class Step(ABC):
    """One entry of a spec."""

    key: str
    """``data`` or ``analysis.NAME``: its place in messages and the address of its streams."""
    prefix: str
    outputs: tuple[Output, ...]
    reads: Mapping[str, bool]
    """The factors and parameters that it takes, each with whether it is required."""
    fingerprint: Mapping[str, str]
    """All that decides its results, but for users' code."""
    repeatable: bool = True
    needs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The outputs of earlier steps that it takes, by those steps' keys."""
    rules: WarningRules = field(default_factory=WarningRules)
    where: Filter | None = None
    """The conditions in which an analysis applies."""
    takes_setup: bool = False
    may_fail: bool = False
    timed: bool = False
    """Whether its last output is ``SECONDS``, which the pipeline adds."""
    tile: int = 1
    """The most samples that it takes in one call."""
    checked: bool = False
    """Whether the trial tests that these have no effect on each other."""

    @property
    def foreign(self) -> bool:
        """Whether it is in another language than Python."""
        return False

    @abstractmethod
    def bind(self, columns: Columns, streams: BatchStreams) -> Call:
        """The step for one batch, with all that its samples share worked out once."""

    @abstractmethod
    def prepare(self) -> None:
        """Do one-off work, such as importing and compiling, before the first sample."""

    def check(self, domains: Mapping[str, Domain]) -> None:  # noqa: B027
        """Refuse a cell of the design in which the step could not run."""

    def plot(self, data: Any, columns: Columns, streams: BatchStreams) -> Any:
        """A figure of the first sample of the batch, or None."""
        return None


@dataclass(frozen=True, kw_only=True)
class UserStep(Step):
    """A user's block."""

    code: Code = field(repr=False)
    description: Description
    options: Mapping[str, Any]

    @property
    def foreign(self) -> bool:
        return bool(self.description.versions)

    def bind(self, columns: Columns, streams: BatchStreams) -> Call:
        taken = {*self.reads, *(name for names in self.needs.values() for name in names)}
        taken |= {SETUP} if self.takes_setup else set()
        read = {name: column for name, column in columns.items() if name in taken}
        draws = self.description.takes_rng
        rng = Streams(streams.for_rows("rng"), streams.words("rng")) if draws else None
        return self.code.start(self.key, self.outputs).bind(self.options, read, rng)

    def prepare(self) -> None:
        """A machine with another R, or without it, must not book that as failed samples."""
        if not (ours := self.description.versions):
            self.code.start(self.key, self.outputs)
            return
        try:
            found = differences(ours, self.code.start(self.key, self.outputs).versions)
            problem = "; ".join(f"{name} is {its}, not {wanted}" for name, wanted, its in found)
        except InputError as error:
            problem = str(error)
        if problem:
            raise WorkerRefused(f"A worker on {socket.gethostname()} was refused: {problem}.")
