"""The factors of a study, and which cell each sample belongs to."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    paired: tuple[str, ...] = ()
    """Cells that differ only in these factors share their random streams."""
    was_constant: Mapping[str, Label] = field(default_factory=dict)
    """The cells with such a level have the streams that they would have without its factor."""

    def value(self, factor: str, label: Label) -> Any:
        """A level as blocks get it."""
        return json.loads(str(label)) if factor in self.lists else label

    def covering_cells(self) -> list[int]:
        """A few cells that hold each level of each factor."""
        firsts = (np.unique(levels, return_index=True)[1].tolist() for levels in self.cells.T)
        return sorted({0}.union(*firsts))

    def describe(self, sample: int) -> str:
        """A sample with its cell, for messages."""
        levels = self.levels_in(sample % len(self.cells))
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

    def stream_name(self, cell: int) -> str:
        """The levels on which a cell's random numbers depend, as text in no spec's order."""
        levels = self.levels_in(cell)
        idle = [*self.paired, *(name for name, x in self.was_constant.items() if levels[name] == x)]
        return name_of({name: level for name, level in levels.items() if name not in idle})

    def levels_in(self, cell: int) -> dict[str, Label]:
        places = zip(self.factors.items(), self.cells[cell].tolist(), strict=True)
        return {name: levels[at] for (name, levels), at in places}

    def cells_with(self, levels: Mapping[str, Label]) -> NDArray[np.int64]:
        """For each cell, the one that has these levels and otherwise the same; or -1."""
        others = self.cells.copy()
        for name, level in levels.items():
            others[:, list(self.factors).index(name)] = self.factors[name].index(level)
        places = {tuple(cell): place for place, cell in enumerate(self.cells.tolist())}
        return np.array([places.get(tuple(cell), -1) for cell in others.tolist()])

    def levels(self) -> list[dict[str, Label]]:
        """The level of each factor in each cell."""
        return list(map(self.levels_in, range(len(self.cells))))


def label_of(level: Any) -> Any:
    """A level as the cube holds it: a list becomes its text."""
    return json.dumps(level) if isinstance(level, list) else level


def name_of(levels: Mapping[str, Label]) -> str:
    """A level of 0.5 turns its neighbours 1 and 2 into floats, and must not rename them."""
    whole = {n: int(x) for n, x in levels.items() if isinstance(x, float) and x.is_integer()}
    return json.dumps({**levels, **whole}, sort_keys=True)


def levels_of(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Each factor's levels as the spec gives them: those of its ``rows``, then the crossed."""
    rows, design = spec.get("rows", []), spec.get("design", {})
    for index, row in enumerate(rows):
        if row.keys() != rows[0].keys() or not row:
            keys = ", ".join(rows[0]) or "at least one factor"
            raise InputError(f"rows.{index}: each row needs the same keys, here {keys}")
    listed = {
        name: list({_key(row[name]): row[name] for row in rows}.values())
        for name in (rows[0] if rows else ())
    }
    if twice := listed.keys() & design.keys():
        raise InputError(f"rows: {min(twice)} is a factor of [design] already")
    return {**listed, **design}


def _key(level: Any) -> Any:
    """Equal for equal levels, of whatever kind they are."""
    plain = isinstance(level, str | int | float) and not isinstance(level, bool)
    return level if plain else (json.dumps(level),)


def parse_design(spec: Mapping[str, Any]) -> Design:
    """From a spec's ``rows``, ``design``, ``exclude``, ``paired`` and ``was_constant``."""
    factors, lists, rows, given = {}, set(), spec.get("rows", []), levels_of(spec)
    listed = list(rows[0]) if rows else []
    for name, levels in given.items():
        key = f"rows.{name}" if name in listed else f"design.{name}"
        if name in ("exclude", "replications"):
            raise InputError(f"{key}: this key belongs at the top level of the spec")
        check_name(name, key)
        if isinstance(levels, list) and any(isinstance(level, list) for level in levels):
            if not all(isinstance(level, list) for level in levels):
                raise InputError(f"{key}: if one level is a list, all must be")
            lists.add(name)
        factors[name] = distinct_labels(
            list(map(json.dumps, levels)) if name in lists else levels, key
        )
    # The rows are crossed with the other factors as if they were the levels of one.
    sizes = {"": len(rows) or 1} | {n: len(x) for n, x in factors.items() if n not in listed}
    if (count := math.prod(sizes.values())) > MAX_CELLS:
        raise InputError(f"design: {count:,} cells are more than the limit of {MAX_CELLS:,}")
    crossed = _interleaved(sizes, count)
    cells = np.hstack([_listed(rows, {n: given[n] for n in listed})[crossed[:, 0]], crossed[:, 1:]])
    keep = np.ones(count, dtype=bool)
    for index, rule in enumerate(spec.get("exclude", [])):
        keep &= ~_matches(rule, factors, cells, f"exclude.{index}")
    if not keep.any():
        raise InputError("exclude: no cell of the design is left")
    paired, constants = spec.get("paired", []), spec.get("was_constant", {})
    for name in paired:
        if name not in factors:
            raise InputError(f"paired: {unknown('factor', name, factors)}")
    for name, level in constants.items():
        if name not in factors:
            raise InputError(f"was_constant: {unknown('factor', name, factors)}")
        if label_of(level) not in factors[name]:
            raise InputError(f"was_constant.{name}: {unknown('level', level, factors[name])}")
    was_constant = {name: label_of(level) for name, level in constants.items()}
    return Design(factors, cells[keep], frozenset(lists), tuple(sorted({*paired})), was_constant)


def _listed(rows: Sequence[Mapping[str, Any]], levels: Mapping[str, Any]) -> NDArray[np.int32]:
    """Shape (rows, their factors): the position of each level."""
    places = {name: {_key(x): at for at, x in enumerate(own)} for name, own in levels.items()}
    found: dict[tuple[int, ...], int] = {}
    for index, row in enumerate(rows or [{}]):
        first = found.setdefault(tuple(places[name][_key(row[name])] for name in levels), index)
        if first != index:
            raise InputError(f"rows.{index}: it is the same as rows.{first}")
    return np.array(list(found), dtype=np.int32)


def _interleaved(sizes: Mapping[str, int], count: int) -> NDArray[np.int32]:
    """Every cell once, along diagonals: in any prefix a factor's levels differ by one at most.

    Each factor steps to its next level with every cell, and skips one whenever it would repeat a
    combination with the factors before it. They are taken by name, since TOML keys have no order.
    """
    index = np.arange(count)
    cells = np.empty((count, len(sizes)), dtype=np.int32)
    before = 1
    for name, size in sorted(sizes.items()):
        skips = index % (before * size) // math.lcm(before, size)
        cells[:, list(sizes).index(name)] = (index + skips) % size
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
