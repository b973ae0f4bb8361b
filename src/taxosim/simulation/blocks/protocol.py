"""Bundled blocks: a generator makes a sample's data, and each analysis turns it into outputs."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict

from taxosim.simulation.blocks.streams import Streams as Streams
from taxosim.simulation.variables import Domain, Output

Parameters = Mapping[str, Any]
"""One sample's factor levels, drawn parameters and constants, by name."""


class Block(BaseModel):
    """A named step of a study. Its fields are the options that a spec may set."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: ClassVar[int]
    """Part of a run's fingerprint: raise it with any change to the block's numbers."""

    def outputs(self) -> Sequence[Output]:
        """The variables that the block stores for each sample."""
        return ()

    def parameters(self) -> Mapping[str, bool]:
        """The factors and parameters that the block reads, each with whether it is required."""
        return {}

    def check(self, domains: Mapping[str, Domain]) -> None:
        """Raise ``InputError``, naming the key, if some sample of the study could not run.

        It is called once for each cell of the design, with the domains that hold there.
        """

    def prepare(self) -> None:
        """Do one-off work, such as compiling, before workers start and race for it."""


class GeneratorBlock(Block):
    """Makes one sample's data."""

    @abstractmethod
    def generate(self, parameters: Parameters, streams: Streams) -> Any:
        """The data. A generator that declares outputs returns a mapping that holds them."""


class AnalysisBlock(Block):
    """Computes outputs from one sample's data, which it must not change."""

    @abstractmethod
    def analyze(
        self, data: Any, parameters: Parameters, streams: Streams
    ) -> Mapping[str, ArrayLike]:
        """A value for each declared output."""

    def plot(self, data: Any, parameters: Parameters, streams: Streams) -> Any:
        """A matplotlib figure of this sample for ``replay --plot``, or None."""
        return None
