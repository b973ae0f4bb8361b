"""Turns a declared table into a DataFrame: one row for each result, label and group."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from taxosim.errors import InputError
from taxosim.expressions import Expression, Filter
from taxosim.pages.tables import Layout, layout_of
from taxosim.pages.wide import name_columns, spread
from taxosim.simulation.batch import DONE
from taxosim.simulation.tables.estimates import Estimate
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.parts import column_levels, parts
from taxosim.simulation.tables.selection import Group
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.spec import check_baseline, parse_table, require
from taxosim.simulation.tables.table import RESULT, USABLE, Row, Series, Table, label_text
from taxosim.simulation.variables import Label
from taxosim.text import counted


class EmptySelection(InputError):
    """No finished sample belongs in the table."""


@dataclass(frozen=True)
class _Line:
    series: Series
    group: Group
    row: Row
    place: int
    """Among the rows of its series and group."""


class _Key(NamedTuple):
    label: Label | None
    rank: int


_Keys = dict[str, _Key]


def tabulate(
    source: Source,
    name: str,
    declared: Mapping[str, Any],
    *,
    wide: bool = True,
    lenient: bool = False,
) -> pd.DataFrame:
    """Compute one table. ``attrs["layout"]`` tells ``render`` what its columns are.

    Without ``wide``, each cell that ``columns`` would put across the page stays a row. With
    ``lenient``, a table whose rows have no usable sample is not refused.
    """
    table = parse_table(name, declared, source.variables)
    _check_levels(source, name, table)
    check_baseline(name, table, source.variables, source.factors)
    impossible: Counter[str] = Counter()
    lines = list(_lines(source, table, impossible))
    counts = pd.DataFrame(line.row.counts for line in lines).fillna(0).astype(int)
    # The share of usable samples is a result, even where there is none.
    if not lines or not (
        counts[["samples", "undefined"]].any(axis=None) or USABLE in table.measures or lenient
    ):
        done = (source.status(table.variables_read(source.variables)) == DONE).any()
        which = f" matches {table.where_text()!r}" if table.where and done else " yet"
        which = " has worked" if lines and not counts["excluded"].any() else which
        raise EmptySelection(f"table {name} is empty: no finished sample{which}. {source.coverage}")
    units = {c: line.row.estimate(c).unit for line in lines for c in line.row.statistics}
    for measure in table.picked():
        require(f"tables.{name}.measures", "measure", measure, units)
    units = {column: unit for column, unit in units.items() if column in (table.picked() or units)}
    counts = counts.drop(columns=[x for x in ("excluded", "absent") if not counts[x].any()])
    statistics = pd.DataFrame(_statistics(line.row, units) for line in lines)
    # A study may well call a factor "bias" or "samples".
    keyed = _keys(source, table, lines, {*counts, *statistics, "table", "run_done", "run_target"})
    asked = [parse_grouping(text).name for text in table.columns if wide]
    asked = [f"by_{key}" if f"by_{key}" in keyed[0] else key for key in asked]
    # A dimension of which one label is selected is no key, and leaves nothing to spread.
    across = [key for key in dict.fromkeys(asked) if key in keyed[0]]
    down = [key for key in keyed[0] if key not in across]
    order = sorted(
        range(len(lines)), key=lambda i: (lines[i].row.rank, [keyed[i][key].rank for key in down])
    )
    labels = [{key: own[key].label for key in down} for own in keyed]
    keys = pd.DataFrame(labels, dtype=object).infer_objects()
    frame = pd.concat([keys, statistics, counts] if across else [keys, counts, statistics], axis=1)
    frame = frame.iloc[order].reset_index(drop=True)
    warnings = tuple(
        f"Counted as undefined: {counted(count, 'result')} with {what}."
        for what, count in (+impossible).items()
    )
    frame.attrs["layout"] = Layout(
        name=name,
        title=table.title or name[:1].upper() + name[1:].replace("_", " "),
        keys=tuple(map(str, keys)),
        counts=tuple(map(str, counts)),
        statistics=units,
        notes=(*table.caption(), *warnings, *_rests_on(table, counts)),
        warnings=warnings,
        coverage=source.coverage,
    )
    if not across:
        return frame
    try:
        return _widen(source, frame, across, [keyed[i] for i in order])
    except InputError as error:
        raise InputError(f"tables.{name}.columns: {error}") from None


def _rests_on(table: Table, counts: pd.DataFrame) -> Iterator[str]:
    lost = counts.filter(["undefined", "failed", "excluded"])
    if len(counts) > 1 and lost.any(axis=None) and not table.complete:
        yield "Each row rests on the samples that it can use, whatever became of other rows."


def _widen(
    source: Source, long: pd.DataFrame, keys: Sequence[str], keyed: Sequence[_Keys]
) -> pd.DataFrame:
    """Spread these keys, whose labels and ranks in each row are ``keyed``, across the page."""
    layout = layout_of(long)
    labels = [
        tuple("" if (label := own[key].label) is None else label_text(label) for key in keys)
        for own in keyed
    ]
    # Each series ranks only the values that it has, so numbers without a declared order are sorted.
    free = [key for key in keys if not source.levels(key.removeprefix("by_"))]
    ranks = {
        label: [
            (False, own[key].label)
            if key in free and isinstance(own[key].label, int | float)
            else (True, own[key].rank)
            for key in keys
        ]
        for label, own in zip(labels, keyed, strict=True)
    }
    columns = [column for column in long if column not in layout.keys]
    across = name_columns(keys, sorted(ranks, key=ranks.__getitem__), list(map(str, columns)))
    wide = spread(long, layout.keys, across, labels)
    wide.attrs["layout"] = replace(layout, across=across)
    return wide


def _check_levels(source: Source, name: str, table: Table) -> None:
    """A misspelt level would give an empty table, or worse, a wrong one."""
    pairs: list[tuple[str, str, Label]] = []
    for series in table.series(source.variables):
        if series.where:
            pairs += [("where", *compared) for compared in Filter(series.where).labels()]
        for option, text in series.inputs.items():
            if isinstance(text, str) and text not in source.variables:
                pairs += [(option, *compared) for compared in Expression(text).labels()]
    for option, variable, label in [*pairs, *table.named_levels()]:
        if levels := source.levels(variable):
            require(f"tables.{name}.{option}", f"level of {variable}", label, levels)


def _lines(source: Source, table: Table, impossible: Counter[str]) -> Iterator[_Line]:
    levels = column_levels(source, table)
    for part in parts(source, table):
        impossible.update(part.impossible)
        for place, row in enumerate(part.rows(table, levels)):
            yield _Line(part.series, part.group, row, place)


def _keys(source: Source, table: Table, lines: Sequence[_Line], taken: set[Any]) -> list[_Keys]:
    """Each line's key columns, in the order that makes rows to be compared neighbours."""
    dims = {
        dim: list(table.select.get(dim, own)) for dim, own in table.dims(source.variables).items()
    }
    shown = [dim for dim in dims if len(table.select.get(dim, [])) != 1 and dim not in table.pool]
    shared = table.shared_dims(source.variables)
    outer = [dim for dim in shown if dim in shared and dim not in table.baseline()]
    inner = [dim for dim in shown if dim not in outer]
    results = list(table.results())

    def keys(line: _Line) -> _Keys:
        series, group = line.series, line.group
        labels = dict.fromkeys(dims, _Key(None, -1))
        labels |= {dim: _Key(x, dims[dim].index(x)) for dim, x in series.labels.items()}
        groups = dict(zip(group.keys, map(_Key, group.keys.values(), group.order), strict=True))
        own = {RESULT: _Key(series.result, results.index(series.result))} if results[1:] else {}
        added = {key: _Key(label, line.place) for key, label in line.row.keys.items()}
        used = taken | {*own, *added}
        theirs = {d: labels[d] for d in outer} | groups, {d: labels[d] for d in inner}
        before, after = ({f"by_{k}" if k in used else k: v for k, v in p.items()} for p in theirs)
        return before | own | after | added

    return [keys(line) for line in lines]


def _statistics(row: Row, shown: Mapping[str, str]) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name in (name for name in shown if name in row.statistics):
        statistic = row.statistics[name]
        if isinstance(statistic, Estimate):
            columns |= {name: statistic.value, f"{name}_mcse": statistic.mcse}
        else:
            columns[name] = statistic
    return {name: value if math.isfinite(value) else math.nan for name, value in columns.items()}
