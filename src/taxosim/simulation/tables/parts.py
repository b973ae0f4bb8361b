"""The values behind each row of a table, which its figures use too."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.expressions import UNKNOWN, Expression, is_undefined
from taxosim.simulation.batch import DONE
from taxosim.simulation.tables import estimates
from taxosim.simulation.tables.estimates import Estimate, Flags
from taxosim.simulation.tables.grouping import Grouping, parse_grouping
from taxosim.simulation.tables.inputs import Input, Scope, repeated
from taxosim.simulation.tables.selection import (
    MAX_LEVELS,
    Conditions,
    Group,
    Positions,
    Selection,
    groups,
    ordered_levels,
)
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import USABLE, Row, RowInput, Series, Table, Values
from taxosim.simulation.variables import Label

MAX_ROWS = 100_000


@dataclass(frozen=True)
class Part:
    """A series in a group. Where labels are pooled, a sample has an entry for each."""

    series: Series
    group: Group
    used: Positions
    """The sample of each entry."""
    values: Values
    pairs: tuple[Values, Values] | None
    """Its values and its baseline's, of the entries that both can use."""
    draws: tuple[Positions, Positions] | None
    """For entries and for pairs, which independent draw each is from. None if each is its own."""
    counts: dict[str, int]
    usable: Estimate
    impossible: Mapping[str, int]
    """How many entries were not used for each kind of impossible value."""
    conditions: Conditions

    def rows(self, table: Table, levels: Sequence[Label] = ()) -> Iterator[Row]:
        """With errors that allow for entries from one draw."""
        for row in table.rows(RowInput(self.values, self.pairs, levels, self.conditions)):
            statistics = {name: self._clustered(each) for name, each in row.statistics.items()}
            if USABLE in table.measures:
                statistics[USABLE] = _bare(self.usable)
            yield replace(row, statistics=statistics, counts=self.counts | row.counts)

    def _clustered(self, statistic: Estimate | float) -> Estimate | float:
        if not isinstance(statistic, Estimate):
            return statistic
        if self.draws is not None:
            statistic = estimates.clustered(statistic, self.draws[statistic.paired])
        return _bare(statistic)


def _bare(estimate: Estimate) -> Estimate:
    """Without its influences, which are as large as the data."""
    return Estimate(estimate.value, estimate.mcse, estimate.unit)


class _Reading:
    """The inputs of a series for all samples, and which samples it can use."""

    def __init__(self, source: Source, table: Table, series: Series) -> None:
        self.series, self.selection = series, Selection(source, series)
        self._values = {o: _read(source, x, series.labels) for o, x in series.inputs.items()}
        self.impossible = table.impossible(self._values)
        self.sound: Flags = self.selection.status == DONE
        """Whether the sample has all inputs. Only the unbounded may be infinite."""
        for option, x in self._values.items():
            if isinstance(series.inputs[option], str):
                lenient = x.dtype == object or option in table.unbounded_inputs
                self.sound &= ~is_undefined(x) if lenient else np.isfinite(x)
        for flags in self.impossible.values():
            self.sound &= ~flags
        lead = table.results()[series.result]
        scope = Scope(source.variables, source.read, source.known, series.labels)
        absent = scope.absent(lead) if lead in source.variables else Expression(lead).absent(scope)
        self.absent: Flags = np.broadcast_to(absent, self.sound.shape)
        """Whether the sample has no such label, which is no failure."""
        self.sound &= ~self.absent
        self.usable: Flags = self.sound & (self.selection.passes == 1)

    def at(self, samples: Positions) -> Values:
        return {
            option: self._values[option][samples]
            if isinstance(x, str)
            else repeated(x, samples.size)
            for option, x in self.series.inputs.items()
        }


def parts(source: Source, table: Table) -> Iterator[Part]:
    """All that a table or its figure is computed from, one series at a time."""
    bundles: dict[Any, list[Series]] = defaultdict(list)
    for series in table.series(source.variables):
        labels = [(dim, label) for dim, label in series.labels.items() if dim not in table.pool]
        bundles[series.result, *labels].append(series)
    groupings, complete = _groupings(source, table), _complete(source, table, bundles)
    baselines, last = _Baselines(source, table), None
    for (result, *labels), members in bundles.items():
        readings = [_Reading(source, table, series) for series in members]
        # Most series differ only in labels that select nothing.
        deciding = [each.selection.deciding(groupings) for each in readings]
        if last is None or last[0] != deciding:
            last = deciding, list(groups(source, [x.selection for x in readings], groupings))
        if len(last[1]) * len(bundles) > MAX_ROWS:
            raise InputError(f"the table would have over {MAX_ROWS:,} rows: group it by less")
        series = replace(members[0], result=result, labels=dict(labels))
        partners = [baselines.of(each.series) for each in readings]
        absent = _absent(readings, table)
        for group in last[1]:
            lacking = absent[group.samples]
            if not (lacking.size and lacking.all()):
                theirs = [] if baselines.is_one(members[0], group) else partners
                present = (
                    replace(group, samples=group.samples[~lacking]) if lacking.any() else group
                )
                part = _part(source, table, series, present, readings, theirs, complete)
                part.counts["absent"] = group.samples.size - present.samples.size
                yield part


def _absent(readings: Sequence[_Reading], table: Table) -> Flags:
    """The samples that have none of a row's labels. One with no pooled value at all has failed."""
    absent = np.all([x.absent | ~x.selection.awaited for x in readings], axis=0)
    empty = np.all([x.absent for x in readings], axis=0)
    return np.asarray(absent & ~empty if table.pool else absent)


class _Partner(NamedTuple):
    """A baseline; the sample that it has for each of ours, and whether that can be used."""

    reading: _Reading
    places: Positions
    usable: Flags


def _part(
    source: Source,
    table: Table,
    series: Series,
    group: Group,
    readings: Sequence[_Reading],
    partners: Sequence[_Partner | None],
    complete: Flags | None,
) -> Part:
    """There is a reading, and perhaps a partner, for each label that is pooled."""
    done = group.samples
    admitted = np.ones(done.size, dtype=bool) if complete is None else complete[done]
    entries = [done[admitted & reading.usable[done]] for reading in readings]
    used, values = np.concatenate(entries), _joined([*map(_Reading.at, readings, entries)])

    usable = np.any([reading.usable[done] for reading in readings], axis=0)
    passes = np.array([reading.selection.passes[done] for reading in readings])
    lacking = np.array([reading.absent[done] for reading in readings])
    wanted = ((passes >= UNKNOWN) & ~lacking).any(axis=0) | lacking.all(axis=0)
    counted, undefined = usable & admitted, wanted & ~usable
    counts = {"samples": int(counted.sum()), "undefined": int(undefined.sum())}
    counts |= {"failed": group.failed.size, "excluded": int((~counted & ~undefined).sum())}
    counts |= {"values": used.size} if table.pool else {}
    impossible = Counter[str]()
    for reading, passing in zip(readings, passes == 1, strict=True):
        impossible.update({x: int(y[done[passing]].sum()) for x, y in reading.impossible.items()})

    ours, theirs, paired = [], [], used[:0]
    for reading, partner, own in zip(readings, partners, entries, strict=False):
        if partner:
            both = own[partner.usable[own]]
            ours.append(reading.at(both))
            theirs.append(partner.reading.at(partner.places[both]))
            paired = np.concatenate([paired, both])
    pairs = (_joined(ours), _joined(theirs)) if ours else None
    counts |= {"pairs": np.unique(paired).size if table.pool else paired.size} if ours else {}

    share = estimates.percentage(np.concatenate([counted, np.zeros(group.failed.size, bool)]))
    draws = None
    if table.pool or source.spec.get("paired"):
        draws = source.draws[used], source.draws[paired]
        share = estimates.clustered(share, source.draws[np.concatenate([done, group.failed])])
    conditions = Conditions(
        source, used, [(x.series, own.size) for x, own in zip(readings, entries, strict=True)]
    )
    return Part(series, group, used, values, pairs, draws, counts, share, impossible, conditions)


class _Baselines:
    """A baseline has other labels in the same sample, or other levels in the same replication."""

    def __init__(self, source: Source, table: Table) -> None:
        self._source, self._table = source, table
        self._levels = {name: x for name, x in table.baseline().items() if name in source.factors}
        self._places = source.at_levels(self._levels) if table.baseline() else None
        self._last: _Reading | None = None

    def is_one(self, series: Series, group: Group) -> bool:
        """Whether this is the baseline's own row."""
        same = self._table.baseline_of(series, self._source.variables) is None
        return same and all(group.keys.get(name) == x for name, x in self._levels.items())

    def of(self, series: Series) -> _Partner | None:
        source, places = self._source, self._places
        baseline = self._table.baseline_of(series, source.variables) if places is not None else None
        if places is None or not (baseline or self._levels):
            return None
        if not self._last or self._last.series != (baseline or series):
            self._last = _Reading(source, self._table, baseline or series)
        # A label or level that the filter names picks rows, so it stays that of the row.
        passes = self._last.selection.matches(row=series.labels, places=places, own=self._levels)
        usable = (places >= 0) & self._last.sound[places] & (passes == 1)
        return _Partner(self._last, places, usable)


def _groupings(source: Source, table: Table) -> list[Grouping]:
    default = list(source.factors) if table.by_factors else []
    by = [*(default if table.by is None else table.by)]
    found = {grouping.name: grouping for grouping in map(parse_grouping, by)}
    more = [*table.spread_variables(source.variables), *table.baseline().keys() & source.factors]
    for grouping in map(parse_grouping, more):
        if grouping.bins or grouping.name not in found:
            found[grouping.name] = grouping
    dims = table.shared_dims(source.variables)
    return [grouping for name, grouping in found.items() if name not in dims]


def _complete(source: Source, table: Table, bundles: Mapping[Any, list[Series]]) -> Flags | None:
    """The samples that every method can use wherever it applies, in paired cells too."""
    if not table.complete:
        return None
    spoilt = np.zeros(source.coverage.target, dtype=bool)
    for members in bundles.values():
        readings = [_Reading(source, table, series) for series in members]
        awaited = np.any([x.selection.awaited for x in readings], axis=0)
        usable = np.any([x.usable for x in readings], axis=0)
        spoilt |= awaited & ~usable & ~_absent(readings, table)
    return ~np.isin(source.draws, source.draws[spoilt])


def _joined(pieces: Sequence[Values]) -> Values:
    if len(pieces) == 1:
        return pieces[0]
    return {option: np.concatenate([piece[option] for piece in pieces]) for option in pieces[0]}


def _read(source: Source, given: Input, labels: Mapping[str, Label]) -> NDArray[Any]:
    size = source.coverage.target
    if not isinstance(given, str):
        return repeated(given, size)
    if given in source.variables:
        return source.read(given, labels)
    scope = Scope(source.variables, source.read, source.known, labels)
    found = np.asarray(Expression(given).evaluate(scope))
    return np.broadcast_to(found.astype(object if found.dtype.kind in "OU" else float), size)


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
    return ordered_levels(source, name, found)
