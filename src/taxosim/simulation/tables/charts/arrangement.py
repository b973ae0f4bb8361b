"""Gives each key of a table a place in a figure: the axis, the colours or the panels.

No key that tells rows apart is left without one, so a figure never pools or hides a row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.pages.figures import COLORS, MARKERS
from taxosim.pages.tables import header
from taxosim.pages.words import Words
from taxosim.simulation.tables.charts.labels import level_name
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.lines import Key, Line, among, lines_of, words_for
from taxosim.simulation.tables.naming import check_selection, require
from taxosim.simulation.tables.parts import Part
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import RESULT, USABLE, Table, label_text

_MOST_STEPS = 500
"""With more, the methods of a nested-loop plot would hide each other, and get a panel each."""
ALONG, PLACE = " along", " place"
"""With a panel for each of several variables: the keys of that variable and of its level."""

Levels = tuple[Key, ...]


@dataclass(frozen=True)
class Choice:
    """What a user asks of a figure. Whatever is empty is chosen for them."""

    kind: str
    measures: Sequence[str] = ()
    x: Sequence[str] = ()
    colour: Sequence[str] = ()
    panels: Sequence[str] = ()
    width: float | None = None


@dataclass(frozen=True)
class Arrangement:
    table: Table
    words: Words
    lines: list[Line]
    choice: Choice
    """With all its parts filled in."""

    def levels(self, keys: Sequence[str]) -> list[Levels]:
        """The combinations that occur, in the table's order."""
        return sorted({self.of(line, keys) for line in self.lines})

    def of(self, line: Line, keys: Sequence[str]) -> Levels:
        return tuple(line.keys[key] for key in keys)

    def name(self, key: str) -> str:
        return "" if key == RESULT else self.words.name(key)

    def text(self, keys: Sequence[str], levels: Levels, *, bare: bool = False) -> str:
        """A ``bare`` level stands where the axis gives its variable's name."""
        names = (
            self.words.level(key, label_text(level.label))
            if bare
            else level_name(self.words, key, level.label)
            for key, level in zip(keys, levels, strict=True)
            if level.label is not None and key != ALONG
        )
        return ", ".join(names)

    def unit(self, measure: str) -> str:
        rows = (line.row for line in self.lines if measure in line.row.statistics)
        return next(rows).estimate(measure).unit

    def heading(self, measure: str) -> str:
        return header(measure, self.unit(measure), self.words)

    def count(self, keys: Sequence[str]) -> int:
        return len(self.levels(keys))


def arrange(
    source: Source, table: Table, choice: Choice, detail: Callable[[Part], Any] | None = None
) -> Arrangement:
    """A name that is no key of the table yet becomes one, as with ``columns``."""
    if choice.kind == "lines" and choice.x[1:]:
        lines, choice = _along_each(source, table, choice)
    else:
        lines = _lines(source, table, [*choice.x, *choice.colour, *choice.panels], detail)
    keys = list(lines[0].keys)
    x, colour, panels = (_keys(texts, keys) for texts in (choice.x, choice.colour, choice.panels))
    if twice := [key for key in keys if [*x, *colour, *panels].count(key) > 1]:
        raise InputError(f"{twice[0]} can have only one place: on the axis, in colour or in panels")
    known = table.picked() or [*{name: None for line in lines for name in line.row.statistics}]
    for measure in choice.measures:
        require(named("measure"), "measure", measure, known)
    measures = choice.measures or [next((m for m in known if m != USABLE), known[0])]
    choice = replace(choice, measures=measures, x=x, colour=colour, panels=panels)
    shown = Arrangement(table, words_for(source, table), [*map(_by_size, lines)], choice)
    choice = _completed(shown, source)
    if shown.count(choice.colour) > len(MARKERS) and choice.kind != "heat":
        raise InputError(
            f"{named('colour')}: {shown.count(choice.colour):,} lines cannot be told apart. "
            f"Keep {len(MARKERS)} at most, or put {choice.colour[0]} in panels"
        )
    return replace(shown, choice=choice)


def _completed(shown: Arrangement, source: Source) -> Choice:
    """Methods take the colours, the condition with most levels the axis, and the rest panels."""
    choice, table, count = shown.choice, shown.table, shown.count
    placed = [*choice.x, *choice.colour, *choice.panels]
    free = [key for key in shown.lines[0].keys if key not in placed and count([key]) > 1]
    dims = table.dims(source.variables)
    methods = [key for key in free if key == RESULT or key.removeprefix("by_") in dims]
    x, listed = list(choice.x), [key for key in free if key in source.listed]
    if choice.kind == "nested":
        x = [key for key in free if key not in methods] + x or methods[-1:]
    elif free and not x and choice.kind != "zip":
        conditions = [key for key in free if key not in (*methods, *table.apart)]
        x = listed or [max(conditions or methods[::-1] or free, key=lambda key: count([key]))]
    colour = list(choice.colour) or [key for key in methods if key not in x]
    while not choice.colour and count(colour) > (len(COLORS) if colour[1:] else len(MARKERS)):
        colour = colour[1:]
    rest = [key for key in free if key not in (*x, *colour)]
    if choice.kind == "nested":
        crowded = len(shown.lines) > _MOST_STEPS and 3 < count(colour) <= len(MARKERS) / len(
            choice.measures
        )
        x, rest = [*rest, *x], []
        if crowded and not choice.colour:
            colour, rest = [], colour
    elif rest and not colour and choice.kind != "zip":
        fitting = [key for key in rest if count([key]) <= len(COLORS) and key not in table.apart]
        colour = fitting[-1:]
    panels = [key for key in rest if key not in colour] + list(choice.panels)
    return replace(choice, x=x, colour=colour, panels=panels)


def _by_size(line: Line) -> Line:
    """Numbers rise along an axis, in whatever order the spec lists them."""
    numbers = {key: x.label for key, x in line.keys.items() if isinstance(x.label, int | float)}
    ranked = {key: Key((False, x), x) for key, x in numbers.items() if key != ALONG}
    others = {key: Key((True, x.rank), x.label) for key, x in line.keys.items()}
    return replace(line, keys=others | ranked)


def _lines(
    source: Source, table: Table, texts: Sequence[str], detail: Callable[[Part], Any] | None = None
) -> list[Line]:
    table = table.model_copy(update={"columns": [*table.columns, *texts]})
    for text in texts:
        if text in table.pool:
            raise InputError(f"{text} is pooled in this table, so it cannot tell lines apart")
    check_selection("plot", table, source.variables, "x, colour or panels")
    return lines_of(source, table, detail)


def _along_each(source: Source, table: Table, choice: Choice) -> tuple[list[Line], Choice]:
    """A table for each variable of the axis, pooled over the others."""
    names = [parse_grouping(text).name for text in choice.x]
    for name in names:
        require(named("x"), "factor or parameter", name, source.conditions)
    by = list(source.factors) if table.by is None and table.by_factors else table.by or []
    kept = {
        option: [text for text in texts if parse_grouping(text).name not in names]
        for option, texts in {"by": by, "columns": table.columns}.items()
    }
    lines = []
    for at, (text, name) in enumerate(zip(choice.x, names, strict=True)):
        for line in _lines(
            source, table.model_copy(update=kept), [text, *choice.colour, *choice.panels]
        ):
            keys = dict(line.keys)
            place = keys.pop(*_keys([text], list(keys)))
            lines.append(replace(line, keys=keys | {ALONG: Key(at, name), PLACE: place}))
    return lines, replace(choice, x=[PLACE], panels=[*choice.panels, ALONG])


def _keys(texts: Sequence[str], keys: Sequence[str]) -> list[str]:
    names = (text if text in keys else parse_grouping(text).name for text in texts)
    return among(names, keys)
