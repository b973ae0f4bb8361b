"""The crossed factors of a study, and which cell each sample belongs to."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError, unknown
from taxosim.simulation.variables import (
    Label,
    Output,
    check_name,
    distinct_labels,
    label_array,
    label_dtype,
)

MAX_CELLS = 100_000


@dataclass(frozen=True)
class Design:
    """Sample *s* belongs to cell *s* modulo the number of cells."""

    factors: dict[str, tuple[Label, ...]]
    cells: NDArray[np.int32]
    """Shape (cells, factors): the position of each level, with excluded cells left out."""
    lists: frozenset[str] = frozenset()
    """The factors whose levels are lists. Their labels are those lists as text, in JSON."""

    def value(self, factor: str, label: Label) -> Any:
        """A level as blocks get it."""
        return json.loads(str(label)) if factor in self.lists else label

    def covering_cells(self) -> list[int]:
        """A few cells that hold each level of each factor."""
        firsts = (np.unique(levels, return_index=True)[1].tolist() for levels in self.cells.T)
        return sorted({0}.union(*firsts))

    def describe(self, sample: int) -> str:
        """A sample with its cell, for messages."""
        levels = json.loads(self.cell_name(sample % len(self.cells)))
        cell = ", ".join(f"{name} = {levels[name]}" for name in self.factors)
        return f"sample {sample} ({cell})" if cell else f"sample {sample}"

    def variables(self) -> list[Output]:
        """The factors, as variables of the cube."""
        return [
            Output(name, name.replace("_", " "), dtype=label_dtype(levels, name))
            for name, levels in self.factors.items()
        ]

    def values(self, samples: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        """The level of each factor in each sample."""
        positions = self.cells[samples % len(self.cells)]
        return {
            factor.name: label_array(self.factors[factor.name], factor.dtype)[positions[:, axis]]
            for axis, factor in enumerate(self.variables())
        }

    def cell_name(self, cell: int) -> str:
        """A cell's levels as text, the same in whatever order a spec lists factors and levels."""
        places = zip(self.factors.items(), self.cells[cell].tolist(), strict=True)
        # A level of 0.5 turns its neighbours 1 and 2 into floats, and must not rename them.
        named = {name: _whole(levels[at]) for (name, levels), at in places}
        return json.dumps(named, sort_keys=True)

    def levels(self) -> list[dict[str, Label]]:
        """The level of each factor in each cell."""
        return [
            {
                name: levels[at]
                for (name, levels), at in zip(self.factors.items(), cell, strict=True)
            }
            for cell in self.cells.tolist()
        ]


def label_of(level: Any) -> Any:
    """A level as the cube holds it: a list becomes its text."""
    return json.dumps(level) if isinstance(level, list) else level


def _whole(level: Label) -> Label:
    return int(level) if isinstance(level, float) and level.is_integer() else level


def parse_design(design: Mapping[str, Any], exclude: Sequence[Mapping[str, Any]]) -> Design:
    """The design from a spec's ``design`` and ``exclude``."""
    factors, lists = {}, set()
    for name, levels in design.items():
        if name in ("exclude", "replications"):
            raise InputError(f"design.{name}: this key belongs at the top level of the spec")
        check_name(name, f"design.{name}")
        if isinstance(levels, list) and any(isinstance(level, list) for level in levels):
            if not all(isinstance(level, list) for level in levels):
                raise InputError(f"design.{name}: if one level is a list, all must be")
            lists.add(name)
        labels = list(map(json.dumps, levels)) if name in lists else levels
        factors[name] = distinct_labels(labels, f"design.{name}")
    count = math.prod(map(len, factors.values()))
    if count > MAX_CELLS:
        raise InputError(f"design: {count:,} cells are more than the limit of {MAX_CELLS:,}")
    cells = _interleaved(factors, count)
    keep = np.ones(count, dtype=bool)
    for index, rule in enumerate(exclude):
        keep &= ~_matches(rule, factors, cells, f"exclude.{index}")
    if not keep.any():
        raise InputError("exclude: no cell of the design is left")
    return Design(factors, cells[keep], frozenset(lists))


def _interleaved(factors: Mapping[str, Sequence[Label]], count: int) -> NDArray[np.int32]:
    """Every cell once, along diagonals: in any prefix a factor's levels differ by one at most.

    Each factor steps to its next level with every cell, and skips one whenever it would repeat a
    combination with the factors before it. They are taken by name, since TOML keys have no order.
    """
    index = np.arange(count)
    cells = np.empty((count, len(factors)), dtype=np.int32)
    before = 1
    for name in sorted(factors):
        size = len(factors[name])
        skips = index % (before * size) // math.lcm(before, size)
        cells[:, list(factors).index(name)] = (index + skips) % size
        before *= size
    return cells


def _matches(
    rule: Mapping[str, Any],
    factors: Mapping[str, Sequence[Label]],
    cells: NDArray[np.int32],
    key: str,
) -> NDArray[np.bool_]:
    matches = np.ones(len(cells), dtype=bool)
    for name, given in rule.items():
        if name not in factors:
            raise InputError(f"{key}: {unknown('factor', name, factors)}")
        positions = []
        one = not isinstance(given, list) or json.dumps(given) in factors[name]
        for entry in [given] if one else given:
            if (level := label_of(entry)) not in factors[name]:
                raise InputError(f"{key}.{name}: {unknown('level', level, factors[name])}")
            positions.append(factors[name].index(level))
        matches &= np.isin(cells[:, list(factors).index(name)], positions)
    return matches
