"""The rows of a table with their keys, from which its frame and its figures are made."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from taxosim.errors import InputError
from taxosim.pages.words import Words
from taxosim.simulation.batch import DONE
from taxosim.simulation.tables.parts import Part, column_levels, parts
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import RESULT, USABLE, Row, Series, Table
from taxosim.simulation.variables import Label

RARE = ("excluded", "absent")
"""Counts that are shown only if there are any."""


class EmptySelection(InputError):
    """No finished sample belongs in the table."""


@dataclass(frozen=True, order=True)
class Key:
    """A row's label in a key column. Labels are sorted by ``rank``."""

    rank: Any
    label: Label | None = field(compare=False)


@dataclass(frozen=True)
class Line:
    """A row of the long table."""

    keys: dict[str, Key]
    """In the order that makes rows to be compared neighbours."""
    row: Row
    impossible: Mapping[str, int]
    detail: Any = None
    place: int = 0
    """Among the rows of its series and group."""


def words_for(source: Source, table: Table) -> Words:
    """The levels that get a column each lend it their words."""
    words = Words.of(source.spec.get("labels", {}), table.labels)
    variable = table.series(source.variables)[0].inputs.get(table.columns_from or "")
    own = {x: text for (scope, x), text in words.by_scope.items() if scope == variable}
    columns = {("", f"{stem}_{x}"): own[x] for x in own for stem in ("share", "correct")}
    return Words({**columns, **words.by_scope})


def among(names: Iterable[str], keys: Collection[str]) -> list[str]:
    """The keys of these names. A dimension of which one label is selected has none."""
    found = (f"by_{name}" if f"by_{name}" in keys else name for name in names)
    return [key for key in dict.fromkeys(found) if key in keys]


def lines_of(
    source: Source,
    table: Table,
    detail: Callable[[Part], Any] | None = None,
    *,
    name: str = "the table",
    lenient: bool = False,
) -> list[Line]:
    """With ``lenient``, a table whose rows have no usable sample is not refused."""
    levels, found = column_levels(source, table), []
    for part in parts(source, table):
        own = detail(part) if detail else None
        for place, row in enumerate(part.rows(table, levels)):
            line = Line({}, row, {} if place else part.impossible, own)
            found.append((line, part.series, part.group.keys, part.group.order, place))
    counts = [line.row.counts for line, *_ in found]
    # The share of usable samples is a result, even where there is none.
    if not found or not (
        any(x["samples"] or x["undefined"] for x in counts) or USABLE in table.measures or lenient
    ):
        done = (source.status(table.variables_read(source.variables)) == DONE).any()
        which = f" matches {table.where_text()!r}" if table.where and done else " yet"
        which = " has worked" if found and not any(x["excluded"] for x in counts) else which
        raise EmptySelection(f"{name} is empty: no finished sample{which}. {source.coverage}")
    return _keyed(source, table, found)


def _keyed(
    source: Source, table: Table, found: Sequence[tuple[Line, Series, dict[str, Label], Any, int]]
) -> list[Line]:
    """Each line with its keys, from its series, its group and its place among their rows."""
    dims = {
        dim: {label: at for at, label in enumerate(table.select.get(dim, own))}
        for dim, own in table.dims(source.variables).items()
    }
    shown = [dim for dim in dims if len(table.select.get(dim, [])) != 1 and dim not in table.pool]
    shared = table.shared_dims(source.variables)
    outer = [dim for dim in shown if dim in shared and dim not in table.baseline()]
    inner = [dim for dim in shown if dim not in outer]
    results = list(table.results())

    # A study may well call a factor "bias" or "samples".
    taken = {"table", "run_done", "run_target", *([RESULT] if results[1:] else [])}
    ranks: dict[tuple[str, Any], Any] = {}
    for line, _, groups, order, place in found:
        taken.update(line.row.keys, (x for x, n in line.row.counts.items() if n or x not in RARE))
        taken.update(
            x + end
            for x in line.row.statistics
            if x in (table.picked() or [x])
            for end in ("", "_mcse")
        )
        for key, label, rank in [
            *zip(groups, groups.values(), order, strict=False),
            *((*x, place) for x in line.row.keys.items()),
        ]:
            # Each series ranks only the values that it has, so free numbers go by their size.
            is_free = key in groups and key not in source.factors and not isinstance(label, str)
            ranks.setdefault((key, label), (False, label) if is_free else (True, rank, len(ranks)))

    def keys(line: Line, series: Series, groups: dict[str, Label]) -> dict[str, Key]:
        labels = dict.fromkeys(dims, Key(-1, None))
        labels |= {dim: Key(dims[dim][x], x) for dim, x in series.labels.items()}
        grouped, added = (
            {k: Key(ranks[k, x], x) for k, x in own.items()} for own in (groups, line.row.keys)
        )
        own = {RESULT: Key(results.index(series.result), series.result)} if results[1:] else {}
        theirs = {d: labels[d] for d in outer} | grouped, {d: labels[d] for d in inner}
        before, after = ({f"by_{k}" if k in taken else k: v for k, v in p.items()} for p in theirs)
        return before | own | after | added

    return [
        replace(line, keys=keys(line, series, groups), place=place)
        for line, series, groups, _, place in found
    ]
