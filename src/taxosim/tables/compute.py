"""Turns a declared table into a DataFrame: one row for each result, label and group."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from taxosim.errors import InputError
from taxosim.study.output import Label
from taxosim.tables.captions import caption
from taxosim.tables.estimates import Estimate
from taxosim.tables.filters import is_undefined
from taxosim.tables.kinds import ROWS, Group, Row
from taxosim.tables.layout import Layout
from taxosim.tables.options import RESULT, Accuracy, Classified, Shares, Table
from taxosim.tables.selection import MAX_LEVELS, Cell, Selection, order_levels, usable
from taxosim.tables.source import Source
from taxosim.tables.spec import (
    Series,
    baseline_of,
    list_series,
    parse_table,
    require,
    shared_dims,
    unknown,
)

MAX_ROWS = 100_000


class EmptySelection(InputError):
    """No finished sample belongs in the table."""


@dataclass(frozen=True)
class _Line:
    series: Series
    cell: Cell
    used: int
    row: Row


def compute_table(
    cube: xr.Dataset,
    tables: Mapping[str, Any] | None,
    name: str | None = None,
    *,
    where: str | None = None,
    by: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The table of this name among those that a spec declares, or else the first.

    ``where`` narrows the table's own filter; ``by`` and ``options`` replace its own. With the
    option ``use``, a name that is not declared starts a new table.
    """
    source = Source(cube)
    name, declared = choose_table(declared_tables(source, tables), name, options)
    return tabulate(source, name, refine(declared, where=where, by=by))


def declared_tables(source: Source, tables: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """A spec's tables; if it has none, a summary of its outputs by its factors."""
    if tables:
        return tables
    numbers = [name for name in source.outputs if source.variables[name].dtype != "str"]
    by = list(source.factors)
    summary = {"summary": {"use": "summary", "of": numbers, "by": by}} if numbers else {}
    texts = [name for name in source.outputs if name not in numbers]
    return summary | {f"{name}_shares": {"use": "shares", "of": name, "by": by} for name in texts}


def choose_table(
    tables: Mapping[str, Any], name: str | None, options: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """A table's name and declaration, with the options in place of its own."""
    name = name or next(iter(tables), "")
    if name not in tables and "use" not in options:
        raise InputError(unknown("table", name, tables))
    return name, {**tables.get(name, {}), **options}


def refine(
    declared: Mapping[str, Any], *, where: str | None = None, by: str | Sequence[str] | None = None
) -> dict[str, Any]:
    """A declaration with a further filter, and with another grouping."""
    refined = dict(declared)
    if where:
        own = declared.get("where")
        refined["where"] = f"({own}) and ({where})" if own else where
    if by is not None:
        refined["by"] = by
    return refined


def tabulate(source: Source, name: str, declared: Mapping[str, Any]) -> pd.DataFrame:
    """Compute one table. ``attrs["layout"]`` tells ``render`` what its columns are."""
    table = parse_table(name, declared, source.variables)
    selection = Selection(source, table)
    _check_levels(source, name, table, selection)
    lines = list(_lines(source, name, table, selection))
    if not lines:
        which = f" matches {table.where!r}" if table.where and source.coverage.done else " yet"
        raise EmptySelection(f"table {name} is empty: no finished sample{which}. {source.coverage}")
    keyed = _keyed(source, table, lines)
    counts = pd.DataFrame([_counts(line) for _, line in keyed], dtype="Int64")
    statistics = pd.DataFrame([_statistics(line.row) for _, line in keyed])
    keys = pd.DataFrame([keys for keys, _ in keyed], dtype=object).infer_objects()
    # A study may well call a factor "bias" or "samples".
    taken = {*counts, *statistics, "table", "run_done", "run_target"}
    keys = keys.rename(columns=lambda column: f"by_{column}" if column in taken else column)
    frame = pd.concat([keys, counts, statistics], axis=1)
    units = {
        column: value.unit if isinstance(value, Estimate) else ""
        for line in lines
        for column, value in line.row.statistics.items()
    }
    frame.attrs["layout"] = Layout(
        name=name,
        title=table.title or name,
        keys=tuple(map(str, keys)),
        counts=tuple(map(str, counts)),
        statistics=units,
        notes=tuple(caption(table)),
        coverage=source.coverage,
    )
    return frame


def _check_levels(source: Source, name: str, table: Table, selection: Selection) -> None:
    """A misspelt level would give an empty table, or worse, a wrong one."""
    pairs: list[tuple[str, str, Label]] = []
    if selection.filter:
        pairs += [("where", variable, label) for variable, label in selection.filter.labels()]
    if isinstance(table, Classified):
        pairs.append(("above", table.truth, table.above))
    for option, variable, label in pairs:
        if levels := source.levels(variable):
            require(f"tables.{name}.{option}", f"level of {variable}", label, levels)


def _lines(source: Source, name: str, table: Table, selection: Selection) -> Iterator[_Line]:
    all_series = list_series(table, source.variables)
    levels = _column_levels(source, name, table, all_series)
    for series in all_series:
        cells = selection.cells(series)
        if len(cells) * len(all_series) > MAX_ROWS:
            raise InputError(f"table {name} would have over {MAX_ROWS:,} rows: group by less")
        if not cells:
            continue
        values = source.read_all(series)
        defined = usable(values)
        baseline = baseline_of(series, table, source.variables)
        theirs = source.read(baseline.inputs["of"], baseline.labels) if baseline else None
        for cell in cells:
            used = cell.samples[defined[cell.samples]]
            chosen = {option: column[used] for option, column in values.items()}
            group = Group(chosen, None if theirs is None else theirs[used], levels)
            for row in ROWS[table.use](table, group):
                yield _Line(series, cell, used.size, row)


def _column_levels(
    source: Source, name: str, table: Table, all_series: Sequence[Series]
) -> list[Label]:
    """The labels that get a column each: the truths of ``accuracy``, the values of ``shares``."""
    if not isinstance(table, Accuracy | Shares):
        return []
    option = "truth" if isinstance(table, Accuracy) else "of"
    if option == "truth" and (levels := source.levels(all_series[0].inputs[option])):
        return list(levels)
    found: list[Label] = []
    for series in all_series:
        values = source.read(series.inputs[option], series.labels)
        found += pd.unique(values[~is_undefined(values)]).tolist()
    if len(set(found)) > MAX_LEVELS:
        raise InputError(f"tables.{name}.{option}: has over {MAX_LEVELS} distinct values")
    return order_levels(source, all_series[0].inputs[option], found)


def _keyed(
    source: Source, table: Table, lines: Sequence[_Line]
) -> list[tuple[dict[str, Label | None], _Line]]:
    """Each line with its key columns, sorted so that rows to be compared are neighbours."""
    dims = {
        dim: list(table.select.get(dim, labels))
        for result in table.results().values()
        for dim, labels in source.variables[result].dims.items()
    }
    shown = [dim for dim in dims if len(table.select.get(dim, [])) != 1]
    shared = shared_dims(table, source.variables)
    outer = [dim for dim in shown if dim in shared and dim not in table.baseline()]
    inner = [dim for dim in shown if dim not in outer]
    results = list(table.results())

    def order(line: _Line) -> tuple[Any, ...]:
        place = {dim: dims[dim].index(label) for dim, label in line.series.labels.items()}
        result = results.index(line.series.result)
        before, after = [place[d] for d in outer], [place.get(d, -1) for d in inner]
        return line.row.part, before, line.cell.order, result, after

    def keys(line: _Line) -> dict[str, Label | None]:
        labels = line.series.labels
        own = {RESULT: line.series.result} if len(results) > 1 else {}
        theirs = {d: labels[d] for d in outer} | line.cell.keys, {d: labels.get(d) for d in inner}
        taken = own | line.row.keys
        before, after = ({f"by_{k}" if k in taken else k: v for k, v in p.items()} for p in theirs)
        return {**before, **own, **after, **line.row.keys}

    return [(keys(line), line) for line in sorted(lines, key=order)]


def _counts(line: _Line) -> dict[str, int]:
    undefined = line.cell.samples.size - line.used + line.cell.undecided
    lost = {"undefined": undefined, "failed": line.cell.failed}
    return {"samples": line.used, **lost, **line.row.counts}


def _statistics(row: Row) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name, statistic in row.statistics.items():
        if isinstance(statistic, Estimate):
            columns |= {name: statistic.value, f"{name}_mcse": statistic.mcse}
        else:
            columns[name] = statistic
    return {name: value if math.isfinite(value) else math.nan for name, value in columns.items()}
