"""Applies a table's filters and groupings: which samples belong to which row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.expressions import Expression, Filter, is_undefined
from taxosim.simulation.batch import FAILED, PENDING, SKIPPED
from taxosim.simulation.tables.estimates import Flags
from taxosim.simulation.tables.grouping import Grouping, bin_values, combined, parse_grouping
from taxosim.simulation.tables.inputs import WARNED, Scope, Variables, declaration, variables_read
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Series
from taxosim.simulation.variables import Label

MAX_LEVELS = 30
"""A number with more distinct values than this is binned, unless it is a factor."""
DEFAULT_BINS = 4
UNDEFINED = "undefined"

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Group:
    """The finished samples of one row. ``order`` sorts the groups of a table."""

    keys: dict[str, Label]
    order: tuple[int, ...]
    samples: Positions
    """Those that are done, whatever a filter on their results says."""
    failed: Positions


class Selection:
    """What a series' filter and the status of its variables say of each sample."""

    def __init__(self, source: Source, series: Series) -> None:
        self._source, self.series = source, series
        inputs, variables = series.inputs.values(), source.variables
        self._own = variables_read(inputs, variables)
        self._filter = Filter(series.where) if series.where else None
        awaited = self._own + variables_read([series.where] if series.where else [], variables)
        self._conditions = source.settled_before(self._own)
        self.status = source.status(variables_read(inputs, variables, needed=True), awaited)
        self.passes = np.broadcast_to(self.matches(), self.status.shape)
        """1 or 0, or ``UNKNOWN`` where that hangs on an undefined value."""
        self.awaited: Flags = (self.status != SKIPPED) & (self.matches(blind=True) != 0)
        """Whether the sample's conditions belong in the table."""
        self.concerned: Flags = self.awaited & (self.status != PENDING)

    def deciding(self, groupings: Sequence[Grouping]) -> Any:
        """All that its groups depend on."""
        variables, where = self._source.variables, self.series.where
        texts = [where] if where else []
        texts += [grouping.name for grouping in groupings if grouping.name in variables]
        dims = [dim for text in texts for dim in _dims_of(text, variables, is_filter=text == where)]
        inputs = [x for x in self.series.inputs.values() if isinstance(x, str)]
        return inputs, where, [self.series.labels.get(dim) for dim in dims]

    def read(self, name: str, labels: Mapping[str, Label], *, keep: bool = True) -> NDArray[Any]:
        if name in self._source.variables:
            return self._source.read(name, labels, keep=keep)
        return self._source.warned(self._own).astype(float)

    def matches(
        self,
        *,
        blind: bool = False,
        row: Mapping[str, Label] | None = None,
        places: Positions | None = None,
        own: Collection[str] = (),
    ) -> Any:
        """With ``blind``, as if no result were known yet.

        For a baseline: the samples at these ``places``, but with their ``own`` levels of some
        factors, and with the labels of the ``row`` for the names of dimensions.
        """
        if not self._filter:
            return 1
        source = self._source

        def read(name: str, labels: Mapping[str, Label]) -> Any:
            values = self.read(name, labels)
            if blind and name not in self._conditions:
                return "" if values.dtype == object else np.nan
            return values if places is None or name in own else values[places]

        def known(name: str) -> Any:
            if blind and name not in self._conditions:
                return np.False_
            return source.known(name) if places is None else source.known(name)[places]

        scope = Scope(source.variables, read, known, self.series.labels, row or {}, blind)
        return self._filter.matches(scope)


def _dims_of(text: str, variables: Variables, *, is_filter: bool) -> Collection[str]:
    return declaration(text, variables, Filter if is_filter else Expression).dims


def groups(
    source: Source, selections: Sequence[Selection], groupings: Sequence[Grouping]
) -> Iterator[Group]:
    """Of one series, or of several that are pooled."""
    first = selections[0]
    chosen = reduce(or_, [each.concerned for each in selections], np.False_)
    failed = reduce(or_, [each.status == FAILED for each in selections])
    if results := [g.name for g in groupings if g.name not in source.conditions]:
        # Such groups exist only among the samples that the filter leaves.
        chosen &= np.any([x.passes != 0 for x in selections], axis=0)
        if outputs := [name for name in results if name in source.outputs]:
            chosen &= ~np.isin(source.status(outputs), (PENDING, SKIPPED))
    if not chosen.any():
        return
    picked = slice(None) if chosen.all() else chosen
    coded = {
        g.name: _code(source, g, first.read(g.name, first.series.labels, keep=False)[picked])
        for g in groupings
    }
    columns = [codes for codes, _ in coded.values()] or [np.zeros(chosen.sum(), dtype=np.int8)]
    cells, examples = combined(columns)
    ends = np.cumsum(np.bincount(cells))
    # numpy sorts numbers of up to 16 bits in linear time.
    cells = cells.astype(np.min_scalar_type(examples.size))
    positions = np.argsort(cells, kind="stable")
    positions = np.flatnonzero(chosen)[positions] if picked is chosen else positions
    for example, samples in zip(examples, np.split(positions, ends[:-1]), strict=True):
        order, lost = tuple(int(codes[example]) for codes in columns), failed[samples]
        keys = {name: coded[name][1][code] for name, code in zip(coded, order, strict=False)}
        yield Group(keys, order, samples[~lost] if lost.any() else samples, samples[lost])


@dataclass(frozen=True)
class Conditions:
    """What else is known of the entries of a row."""

    source: Source
    samples: Positions
    pooled: Sequence[tuple[Series, int]]
    """The series that the entries are from, in order, each with how many are."""

    def coded(self, texts: Sequence[str] | None) -> dict[str, Positions]:
        """The entries' groups from 0, for those that vary: by default, factors and drawn values."""
        source, found = self.source, {}
        for grouping in map(parse_grouping, texts or [*source.factors, *source.drawn()]):
            if grouping.name in source.variables:
                codes = _code(source, grouping, source.read(grouping.name, {})[self.samples])[0]
            else:
                labels = pd.Index([series.labels[grouping.name] for series, _ in self.pooled])
                codes = np.repeat(labels.factorize()[0], [count for _, count in self.pooled])
            found[grouping.name] = combined([codes])[0]
        if source.listed[1:] and not texts:  # They are not crossed, and so count as one.
            together = combined([found.pop(name) for name in source.listed])[0]
            found = {", ".join(source.listed): together, **found}
        return {name: codes for name, codes in found.items() if codes.any()}

    def draws(self) -> Positions | None:
        """The entries' random draws, numbered from 0. None if each has its own."""
        if not (self.pooled[1:] or self.source.spec.get("paired")):
            return None
        draws, examples = combined([self.source.draws[self.samples]])
        return draws if examples.size < draws.size else None

    def cells(self) -> Positions:
        """The entries' cells of the design, numbered from 0."""
        factors = self.coded(list(self.source.factors)) if self.source.factors else {}
        return combined([np.zeros_like(self.samples), *factors.values()])[0]


def _code(
    source: Source, grouping: Grouping, values: NDArray[Any]
) -> tuple[Positions, list[Label]]:
    """Each sample's group, and the labels of the groups; the last holds undefined values."""
    defined = ~is_undefined(values)
    present = values if defined.all() else values[defined]
    # All levels of a factor, so that each series numbers them alike.
    distinct = source.factors.get(grouping.name) or pd.unique(present)
    many = len(distinct) > MAX_LEVELS and grouping.name not in source.factors
    labels: Sequence[Label]
    if values.dtype != object and (grouping.bins or many) and np.isfinite(present).any():
        found, labels = bin_values(present, grouping.bins or DEFAULT_BINS)
    else:
        listed = distinct if isinstance(distinct, list) else distinct.tolist()
        labels = ordered_levels(source, grouping.name, listed)
        known = pd.Index(np.array(labels, dtype=present.dtype))
        found = known.get_indexer(pd.Index(present, copy=False))
    codes = np.full(values.size, len(labels), np.min_scalar_type(-len(labels) - 1))
    codes[defined] = found
    return codes, [*labels, UNDEFINED]


def ordered_levels(source: Source, name: str, found: Sequence[Label]) -> list[Label]:
    """Distinct values in the order of the design, or else sorted; whole numbers as such."""
    declared = {level: place for place, level in enumerate(source.levels(name) or [])}
    levels = sorted(set(found), key=lambda level: (declared.get(level, len(declared)), level))
    is_flag = name == WARNED and name not in source.variables
    if is_flag or declaration(name, source.variables).dtype == "bool":
        return [bool(level) for level in levels]
    if all(isinstance(level, float) and level.is_integer() for level in levels):
        return [int(level) for level in levels]
    return levels
