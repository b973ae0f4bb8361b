"""The step of a bundled block, whose options may be factors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from taxosim.simulation.blocks.protocol import AnalysisBlock, Block, GeneratorBlock
from taxosim.simulation.blocks.steps import Step
from taxosim.simulation.blocks.streams import BatchStreams
from taxosim.simulation.spec.design import label_of
from taxosim.simulation.usercode.code import Call, Columns
from taxosim.simulation.variables import Domain


@dataclass(frozen=True, kw_only=True)
class BundledStep(Step):
    varied: tuple[str, ...]
    """The options that are factors."""
    blocks: Mapping[str, Block]
    """The block for each ``variant`` of their levels."""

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
        return self.blocks[variant([parameters[name] for name in self.varied])]


def variant(levels: Sequence[Any]) -> str:
    """The same for a level that is a list and for its label."""
    return repr(list(map(label_of, levels)))


def _row(columns: Columns, row: int) -> dict[str, Any]:
    return {name: column[row] for name, column in columns.items()}
