"""Applies a table's filter and groupings: which samples belong to which row."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.expressions import Expression, Filter, is_undefined
from taxosim.simulation.batch import DONE, PENDING
from taxosim.simulation.tables.estimates import Flags
from taxosim.simulation.tables.grouping import Grouping, bin_values, parse_grouping
from taxosim.simulation.tables.inputs import (
    Input,
    declaration,
    dimensions,
    repeated,
    variables_read,
)
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import WARNED, Series, Table, Values
from taxosim.simulation.variables import Label

MAX_LEVELS = 30
"""A number with more distinct values than this is binned, unless it is a factor."""
MAX_ROWS = 100_000
DEFAULT_BINS = 4
UNDEFINED = "undefined"


@dataclass(frozen=True)
class Group:
    """The finished samples of one row. ``order`` sorts the groups of a table."""

    keys: dict[str, Label]
    order: tuple[int, ...]
    samples: NDArray[np.intp]
    """Those that are done and pass the filter."""
    undecided: int
    """How many more are done, but lack a value that the filter needs."""
    failed: int


@dataclass(frozen=True)
class Part:
    """A series in a group: the samples that have all its inputs, and their values."""

    series: Series
    group: Group
    used: NDArray[np.intp]
    values: Values
    pairs: tuple[Values, Values] | None
    """Its values and its baseline's, of the samples that both can use."""
    impossible: dict[str, int]
    """How many samples were not used for each kind of impossible value."""


def parts(source: Source, table: Table) -> Iterator[Part]:
    """All that a table or its figure is computed from, one series at a time."""
    selection = _Selection(source, table)
    all_series = table.series(source.variables)
    theirs: _Reading | None = None
    for series in all_series:
        groups = selection.groups(series)
        if len(groups) * len(all_series) > MAX_ROWS:
            raise InputError(f"the table would have over {MAX_ROWS:,} rows: group it by less")
        if not groups:
            continue
        ours = _Reading(source, table, series)
        if baseline := table.baseline_of(series, source.variables):
            if not theirs or theirs.series != baseline:
                theirs = _Reading(source, table, baseline)
            partnered = theirs.usable & selection.admits(baseline, series.labels)
        for group in groups:
            used = group.samples[ours.usable[group.samples]]
            values, pairs = ours.at(used), None
            if baseline and theirs:
                both = used[partnered[used]]
                pairs = values if both.size == used.size else ours.at(both), theirs.at(both)
            counts = {what: int(x[group.samples].sum()) for what, x in ours.impossible.items()}
            yield Part(series, group, used, values, pairs, counts)


class _Reading:
    """The inputs of a series for all samples, and which samples it can use."""

    def __init__(self, source: Source, table: Table, series: Series) -> None:
        self.series = series
        self._values = {
            option: _read(source, x, series.labels) for option, x in series.inputs.items()
        }
        self.impossible = table.impossible(self._values)
        varying = {o: x for o, x in self._values.items() if isinstance(series.inputs[o], str)}
        self.usable = _usable(varying, table.unbounded_inputs)
        for flags in self.impossible.values():
            self.usable &= ~flags

    def at(self, samples: NDArray[np.intp]) -> Values:
        return {
            option: self._values[option][samples]
            if isinstance(x, str)
            else repeated(x, samples.size)
            for option, x in self.series.inputs.items()
        }


def _read(source: Source, given: Input, labels: Mapping[str, Label]) -> NDArray[Any]:
    size = source.coverage.target
    if not isinstance(given, str):
        return repeated(given, size)
    if given in source.variables:
        return source.read(given, labels)
    expression = Expression(given)
    values = {
        n: source.read(n, labels) if n in source.variables else labels[n] for n in expression.names
    }
    found = np.asarray(expression.evaluate(values))
    return np.broadcast_to(found.astype(object if found.dtype.kind in "OU" else float), size)


def _usable(values: Mapping[str, NDArray[Any]], unbounded: Sequence[str] = ()) -> Flags:
    """Which samples have all inputs defined. Only the ``unbounded`` may be infinite."""
    flags = [
        ~is_undefined(x) if x.dtype == object or option in unbounded else np.isfinite(x)
        for option, x in values.items()
    ]
    return np.asarray(np.all(flags, axis=0))


class _Selection:
    """The groups of a table. Series share them if they differ only in labels that select none."""

    def __init__(self, source: Source, table: Table) -> None:
        self._source = source
        self.filter = Filter(table.where) if table.where else None
        dims = table.shared_dims(source.variables)
        default = list(source.factors) if table.by_factors else []
        by = default if table.by is None else table.by
        groupings = {grouping.name: grouping for grouping in map(parse_grouping, by)}
        for grouping in map(parse_grouping, table.spread_variables(source.variables)):
            if grouping.bins or grouping.name not in groupings:
                groupings[grouping.name] = grouping
        self.groupings = [g for name, g in groupings.items() if name not in dims]
        names = [g.name for g in self.groupings] + (self.filter.names if self.filter else [])
        self._selecting = [name for name in names if name in source.variables]
        # Conditions are known as soon as any analysis is.
        self._awaited = [name for name in self._selecting if name in source.outputs]
        self._dims = [name for name in names if name in dims]
        self._dims += dimensions(source.variables[name] for name in self._selecting)
        self._last: tuple[Any, list[Group]] | None = None

    def groups(self, series: Series) -> list[Group]:
        own = variables_read(series.inputs.values(), self._source.variables)
        deciding = own, [series.labels[dim] for dim in self._dims]
        if self._last is None or self._last[0] != deciding:
            self._last = deciding, list(self._find(series))
        return self._last[1]

    def admits(self, baseline: Series, row: Mapping[str, Label]) -> Flags:
        """The samples for which a baseline is done and passes the filter.

        A dimension that the filter names picks rows, so it keeps the label of the ``row``.
        """
        done = self._status(baseline) == DONE
        return np.asarray(done & (self._passes(baseline, row) == 1))

    def _status(self, series: Series) -> NDArray[np.int8]:
        """That of the series' own variables. A sample also waits for those that select it."""
        source = self._source
        status = source.status(variables_read(series.inputs.values(), source.variables))
        if not self._awaited:
            return status
        return np.where(source.status(self._awaited) == PENDING, PENDING, status)

    def _values(self, name: str, series: Series) -> NDArray[Any]:
        source = self._source
        if name in source.variables:
            return source.read(name, series.labels)
        return source.warned(variables_read(series.inputs.values(), source.variables)).astype(float)

    def _passes(self, series: Series, row: Mapping[str, Label]) -> Any:
        if not self.filter:
            return 1
        names = self.filter.names
        return self.filter.matches(
            {n: row[n] if n in row else self._values(n, series) for n in names}
        )

    def _find(self, series: Series) -> Iterator[Group]:
        status = self._status(series)
        passes = (status != PENDING).astype(float) * self._passes(series, series.labels)
        chosen = np.flatnonzero(passes)
        if not chosen.size:
            return
        coded = {
            g.name: self._code(g, self._values(g.name, series)[chosen]) for g in self.groupings
        }
        columns = [codes for codes, _ in coded.values()] or [np.zeros(chosen.size, dtype=np.intp)]
        for key, members in pd.Series(chosen).groupby(columns).indices.items():
            order = tuple(np.atleast_1d(np.array(key)).tolist())
            samples = chosen[members]
            done = samples[status[samples] == DONE]
            sure = done[passes[done] == 1]
            keys = {name: coded[name][1][code] for name, code in zip(coded, order, strict=False)}
            yield Group(keys, order, sure, done.size - sure.size, samples.size - done.size)

    def _code(
        self, grouping: Grouping, values: NDArray[Any]
    ) -> tuple[NDArray[np.intp], Sequence[Label]]:
        """Each sample's group, and the labels of the groups; the last holds undefined values."""
        defined = _usable({"by": values})
        present = values[defined]
        levels = _order_levels(self._source, grouping.name, pd.unique(present).tolist())
        many = len(levels) > MAX_LEVELS and grouping.name not in self._source.factors
        labels: Sequence[Label] = levels
        if present.size and values.dtype != object and (grouping.bins or many):
            found, labels = bin_values(present, grouping.bins or DEFAULT_BINS)
        else:
            found = pd.Index(np.array(levels, dtype=present.dtype)).get_indexer(pd.Index(present))
        codes = np.full(values.size, len(labels))
        codes[defined] = found
        return codes, [*labels, UNDEFINED]


def column_levels(source: Source, table: Table) -> list[Label]:
    """The labels that get a column each. Beside ``of``, all levels of a factor do, seen or not."""
    if (option := table.columns_from) is None:
        return []
    all_series = table.series(source.variables)
    name = str(all_series[0].inputs[option])
    if option != "of" and (levels := source.levels(name)):
        return list(levels)
    found: list[Label] = []
    for series in all_series:
        values = _read(source, series.inputs[option], series.labels)
        found += pd.unique(values[~is_undefined(values)]).tolist()
    if len(set(found)) > MAX_LEVELS:
        raise InputError(f"{name} has over {MAX_LEVELS} distinct values, too many for columns")
    return _order_levels(source, name, found)


def _order_levels(source: Source, name: str, found: Sequence[Label]) -> list[Label]:
    """Distinct values in the order of the design, or else sorted; whole numbers as such."""
    declared = {level: place for place, level in enumerate(source.levels(name) or [])}
    levels = sorted(set(found), key=lambda level: (declared.get(level, len(declared)), level))
    is_flag = name == WARNED and name not in source.variables
    if is_flag or declaration(name, source.variables).dtype == "bool":
        return [bool(level) for level in levels]
    if all(isinstance(level, float) and level.is_integer() for level in levels):
        return [int(level) for level in levels]
    return levels
