"""Gives each key of a table a place in a figure: the axis, the colours or the panels.

No key that tells rows apart is left without one, so a figure never pools or hides a row.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.pages.figures import COLORS, MARKERS
from taxosim.pages.tables import header
from taxosim.pages.words import Words
from taxosim.simulation.tables.charts.labels import level_name, wrapped
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.lines import Key, Line, lines_of, words_for
from taxosim.simulation.tables.naming import check_selection, require
from taxosim.simulation.tables.parts import Part
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import RESULT, Table, label_text

MAX_PANELS = 120
_MOST_STEPS = 500
"""With more, the methods of a nested-loop plot would hide each other, and get a panel each."""
COLUMN_MM, PAGE_MM, PAGE_INCHES = 85, 175, 9.0
"""The usual widths of a journal's column and page, and the height of a page."""
ALONG, PLACE = " along", " place"
"""With a panel for each of several variables: the keys of that variable and of its level."""

Levels = tuple[Key, ...]


@dataclass(frozen=True)
class Choice:
    """What a user asks of a figure. Whatever is empty is chosen for them."""

    kind: str = "lines"
    measures: Sequence[str] = ()
    x: Sequence[str] = ()
    colour: Sequence[str] = ()
    panels: Sequence[str] = ()
    width: float | None = None


class Panel(NamedTuple):
    axes: Axes
    levels: Levels
    measure: str
    left: bool
    bottom: bool
    """Whether no panel of its measure stands below it."""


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
        return (
            ""
            if key == RESULT
            else self.words.name(key, self.words.name(key.removeprefix("by_"), key))
        )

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

    def heading(self, measure: str) -> str:
        units = (x.row.estimate(measure).unit for x in self.lines if measure in x.row.statistics)
        return header(measure, next(units), self.words)

    def grid(
        self,
        height: float,
        *,
        below: float = 0,
        across: Sequence[str] | None = None,
        **shared: bool,
    ) -> tuple[Figure, list[Panel], float]:
        """The figure, its panels of about this height, and their width in inches.

        The panels of a measure share the axes that ``shared`` names. ``below`` is the height of
        one more row, for the caller's own use.
        """
        measures, cells = self.choice.measures, self.levels(self.choice.panels)
        if (count := len(cells) * len(measures)) > MAX_PANELS:
            raise InputError(
                f"the figure would have {count:,} panels, and {MAX_PANELS} is the most. Keep some "
                f"conditions with {named('where')}, or draw a nested-loop plot"
            )
        places, titles, sides = self._places(cells, across)
        rows, columns = (max(place[axis] for place in places.values()) + 1 for axis in (0, 1))
        wide = columns > 2 or self.choice.kind == "nested"
        inches = (self.choice.width or (PAGE_MM if wide or count > 8 else COLUMN_MM)) / 25.4
        extra = 0.75 + 0.05 * len(self.levels(self.choice.colour)) + below
        height = min(
            height * min(1, 0.6 + 0.4 * inches / columns / 2.5),
            (PAGE_INCHES - extra) / (rows * len(measures)),
        )
        heights = [height] * (rows * len(measures)) + [below] * bool(below)
        figure = Figure(figsize=(inches, sum(heights) + extra - below))
        layout = figure.add_gridspec(len(heights), columns, height_ratios=heights)
        room, panels, taken = (inches - 0.8) / columns, [], set(places.values())
        small: dict[str, Any] = {"fontsize": "small" if columns > 4 or rows > 4 else "medium"}
        for block, measure in enumerate(measures):
            first = None
            for cell, (row, column) in places.items():
                sharing = {axis: first for axis, wanted in shared.items() if wanted}
                axes = figure.add_subplot(layout[block * rows + row, column], **sharing)
                first = first or axes
                top = not any((above, column) in taken for above in range(row))
                if sides is None or (top and not block):
                    axes.set_title(wrapped(titles[cell], room), **small)
                if sides and sides[cell] and not any(r == row and c > column for r, c in taken):
                    place: dict[str, Any] = {
                        "xycoords": "axes fraction",
                        "textcoords": "offset points",
                    }
                    side = wrapped(sides[cell], height)
                    axes.annotate(
                        side, (1, 0.5), (4, 0), rotation=-90, va="center", **place, **small
                    )
                left = not any((row, before) in taken for before in range(column))
                bottom = not any(r > row and c == column for r, c in taken)
                axes.tick_params(labelleft=left, labelsize=small["fontsize"])
                panels.append(Panel(axes, cell, measure, left, bottom))
        return figure, panels, room

    def _places(
        self, cells: list[Levels], across: Sequence[str] | None
    ) -> tuple[dict[Levels, tuple[int, int]], dict[Levels, str], dict[Levels, str] | None]:
        """Each panel's row and column, its title, and the words beside its row if it has any."""
        keys, most = self.choice.panels, min(max(math.ceil(1.3 * len(cells) ** 0.5), 4), 8)
        if across is None and ALONG not in keys:
            subsets = (
                own for size in range(len(keys) + 1) for own in combinations(keys[::-1], size)
            )
            fitting = (own[::-1] for own in subsets if len(self.levels(own)) <= most)
            across = max(fitting, key=lambda own: len(self.levels(own)))
            down = self.levels([key for key in keys if key not in across])
            sparse = len(down) * len(self.levels(across)) > 1.5 * len(cells)
            across = None if sparse or len(down) > 2.5 * len(self.levels(across)) else across
        if across is None:
            columns = math.ceil(len(cells) / math.ceil(len(cells) / most))
            places = {cell: divmod(at, columns) for at, cell in enumerate(cells)}
            return places, {cell: self.text(keys, cell) for cell in cells}, None
        parts = [key for key in keys if key not in across], across
        orders, places, titles, sides = [*map(self.levels, parts)], {}, {}, {}
        for cell in cells:
            row, column = (tuple(cell[keys.index(key)] for key in own) for own in parts)
            places[cell] = orders[0].index(row), orders[1].index(column)
            sides[cell], titles[cell] = self.text(parts[0], row), self.text(across, column)
        return places, titles, sides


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
    found = Arrangement(table, words_for(source, table), lines, choice)

    def count(*some: str) -> int:
        return len(found.levels(some))

    free = [key for key in keys if key not in (*x, *colour, *panels) and count(key) > 1]
    methods = [
        k for k in free if k == RESULT or k.removeprefix("by_") in table.dims(source.variables)
    ]
    if not colour:
        colour = methods if free != methods or x or choice.kind == "zip" else methods[:-1]
        while count(*colour) > (len(COLORS) if colour[1:] else len(MARKERS)):
            colour = colour[1:]
    free = [key for key in free if key not in colour]
    if choice.kind == "nested":
        x, free = [*free, *x], []
        apart = count(*colour) * len(choice.measures or "1") <= len(MARKERS) and not choice.colour
        if apart and count(*colour) > 3 and len(lines) > _MOST_STEPS:
            colour, free = [], colour
    elif not x and free and choice.kind != "zip":

        def fitness(key: str) -> tuple[bool, ...]:
            numeric = all(isinstance(own.label, int | float) for (own,) in found.levels([key]))
            unlike = key in table.row_keys and not numeric and count(key) < 3
            return not unlike, key not in methods, numeric and choice.kind == "lines"

        x = [max(free, key=lambda key: (fitness(key), count(key)))]
        free.remove(x[0])
    lined = [key for key in free if count(key) <= len(COLORS) or choice.kind == "heat"]
    if lined and not colour and choice.kind not in ("zip", "nested"):
        colour = [free.pop(free.index(min(lined, key=count)))]
    if count(*colour) > len(MARKERS) and choice.kind != "heat":
        raise InputError(
            f"{named('colour')}: {count(*colour):,} lines cannot be told apart. "
            f"Keep {len(MARKERS)} at most, or put {colour[0]} in panels"
        )
    measures = choice.measures or [next((m for m in known if m != "usable"), known[0])]
    filled = replace(choice, measures=measures, x=x, colour=colour, panels=[*free, *panels])
    return replace(found, choice=filled)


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
    """A dimension of which one label is selected is no key."""
    names = (text if text in keys else parse_grouping(text).name for text in texts)
    found = (f"by_{name}" if f"by_{name}" in keys else name for name in names)
    return [key for key in found if key in keys]
