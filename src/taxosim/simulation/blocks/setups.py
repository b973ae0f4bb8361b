"""A spec's ``setup``: what a cell's samples share, such as fixed predictors or a population."""

import warnings
from collections.abc import Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.blocks.steps import UserStep
from taxosim.simulation.blocks.streams import Addressing, BatchStreams
from taxosim.simulation.usercode.code import Call, Columns
from taxosim.simulation.usercode.python.generators import seed_global
from taxosim.simulation.usercode.python.session import private, share_large_arrays


@dataclass
class Setups:
    """Each cell's is made once in a process, before the cell's first sample."""

    step: UserStep
    addressing: Addressing
    made: dict[int, Any] = field(default_factory=dict)
    """By cell: its result, or its exception."""

    def column(self, samples: NDArray[np.int64]) -> "_Copies":
        """What a block gets in each row of a batch."""
        return _Copies(self.made, self._cells(samples))

    def before(
        self,
        call: Call,
        samples: NDArray[np.int64],
        columns: Columns,
        position: MutableSequence[int],
    ) -> Call:
        """The generator's call, preceded by its cell's setup. That counts against no timeout."""
        cells = self._cells(samples)

        def prepared_call(row: int, data: Any) -> Any:
            if cells[row] not in self.made:
                step, position[2] = position[2], -1
                self.made[cells[row]] = self._make(
                    cells[row], {n: [x[row]] for n, x in columns.items()}
                )
                position[2] = step
            return call(row, data)

        return prepared_call

    def _cells(self, samples: NDArray[np.int64]) -> list[int]:
        return list((samples % len(self.addressing.design.cells)).tolist())

    def _make(self, cell: int, columns: Columns) -> Any:
        streams = BatchStreams(self.addressing.of(np.array([cell])), self.step.key)
        with warnings.catch_warnings(record=True), np.errstate():
            try:
                call = self.step.bind(columns, streams)
                self.step.rules.install()
                seed_global(streams.words("global")[0])
                return share_large_arrays(call(0, None))
            except (Exception, SystemExit) as error:
                return _Failed(error)


@dataclass(frozen=True)
class _Failed:
    error: BaseException


_UNMADE = _Failed(LookupError())


class SetupFailure(Exception):
    """A block takes the setup of a cell in which that has failed."""


@dataclass(frozen=True)
class _Copies:
    made: Mapping[int, Any]
    cells: Sequence[int]

    def __getitem__(self, row: int) -> Any:
        return private(self.shared(row))

    def all_made(self) -> bool:
        return all(not isinstance(self.made.get(x, _UNMADE), _Failed) for x in set(self.cells))

    def shared(self, row: int) -> Any:
        """The one result itself, for a language that copies it anyway."""
        if isinstance(made := self.made[self.cells[row]], _Failed):
            raise SetupFailure(f"{type(made.error).__name__}: {made.error}") from made.error
        return made
