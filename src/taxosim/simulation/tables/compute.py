"""Turns a declared table into a DataFrame: one row for each result, label and group."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from taxosim.errors import InputError
from taxosim.expressions import Expression, Filter
from taxosim.pages.tables import Layout, layout_of
from taxosim.pages.wide import name_columns, spread
from taxosim.simulation.tables.estimates import Estimate
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.lines import RARE, Key, among, lines_of, words_for
from taxosim.simulation.tables.naming import require
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.spec import check_baseline, parse_table
from taxosim.simulation.tables.table import Row, Table, label_text
from taxosim.simulation.variables import Label
from taxosim.text import counted


def checked_table(source: Source, name: str, declared: Mapping[str, Any]) -> Table:
    table = parse_table(name, declared, source.variables)
    _check_levels(source, name, table)
    check_baseline(name, table, source.variables, source.factors)
    return table


def tabulate(
    source: Source,
    name: str,
    declared: Mapping[str, Any],
    *,
    wide: bool = True,
    lenient: bool = False,
) -> pd.DataFrame:
    """Compute one table. ``attrs["layout"]`` tells ``render`` what its columns are.

    Without ``wide``, each cell that ``columns`` would put across the page stays a row.
    """
    table = checked_table(source, name, declared)
    lines = lines_of(source, table, name=f"table {name}", lenient=lenient)
    impossible = Counter[str]()
    for line in lines:
        impossible.update(line.impossible)
    counts = pd.DataFrame(line.row.counts for line in lines).fillna(0).astype(int)
    units = {c: line.row.estimate(c).unit for line in lines for c in line.row.statistics}
    for measure in table.picked():
        require(f"tables.{name}.measures", "measure", measure, units)
    units = {column: unit for column, unit in units.items() if column in (table.picked() or units)}
    counts = counts.drop(columns=[x for x in RARE if not counts[x].any()])
    statistics = pd.DataFrame(_statistics(line.row, units) for line in lines)
    keyed = [line.keys for line in lines]
    across = among((parse_grouping(text).name for text in table.columns if wide), keyed[0])
    down = [key for key in keyed[0] if key not in across]
    order = sorted(
        range(len(lines)),
        key=lambda i: (
            lines[i].row.rank,
            [keyed[i][key] for key in down if key not in lines[i].row.keys],
            lines[i].place,
        ),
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
        words=words_for(source, table),
        digits={name: x for name in units if (x := table.digits_of(name)) is not None},
        show_errors=table.errors,
    )
    if not across:
        return frame
    try:
        return _widen(frame, across, [keyed[i] for i in order])
    except InputError as error:
        raise InputError(f"tables.{name}.columns: {error}") from None


def _rests_on(table: Table, counts: pd.DataFrame) -> Iterator[str]:
    lost = counts.filter(["undefined", "failed", "excluded"])
    if len(counts) > 1 and lost.any(axis=None) and not table.complete:
        yield "Each row rests on the samples that it can use, whatever became of other rows."


def _widen(
    long: pd.DataFrame, keys: Sequence[str], keyed: Sequence[Mapping[str, Key]]
) -> pd.DataFrame:
    """Spread these keys, whose labels and ranks in each row are ``keyed``, across the page."""
    layout = layout_of(long)
    labels = [
        tuple("" if (label := own[key].label) is None else label_text(label) for key in keys)
        for own in keyed
    ]
    ranks = {label: [own[key] for key in keys] for label, own in zip(labels, keyed, strict=True)}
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


def _statistics(row: Row, shown: Mapping[str, str]) -> dict[str, float]:
    columns: dict[str, float] = {}
    for name in (name for name in shown if name in row.statistics):
        statistic = row.statistics[name]
        if isinstance(statistic, Estimate):
            columns |= {name: statistic.value, f"{name}_mcse": statistic.mcse}
        else:
            columns[name] = statistic
    return {name: value if math.isfinite(value) else math.nan for name, value in columns.items()}
