"""A figure's panels, at the size at which a journal prints them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.simulation.tables.charts.arrangement import ALONG, Arrangement, Levels
from taxosim.simulation.tables.charts.labels import wrapped

MAX_PANELS = 120
COLUMN_MM, PAGE_MM, PAGE_INCHES = 85, 175, 9.0
"""The usual widths of a journal's column and page, and the height of a page."""
_BESIDE: dict[str, Any] = {
    "xy": (1, 0.5),
    "xycoords": "axes fraction",
    "xytext": (4, 0),
    "textcoords": "offset points",
    "rotation": -90,
    "va": "center",
}


class Panel(NamedTuple):
    axes: Axes
    levels: Levels
    measure: str
    left: bool
    bottom: bool
    """Whether no panel of its measure stands below it."""


class _Place(NamedTuple):
    row: int
    column: int
    title: str
    side: str | None
    """The words beside its row. None if each panel has its whole title."""


def grid(
    shown: Arrangement,
    height: float,
    *,
    below: float = 0,
    across: Sequence[str] | None = None,
    **shared: bool,
) -> tuple[Figure, list[Panel], float]:
    """The figure, its panels of at most this height, and their width in inches.

    The panels of a measure share the axes that ``shared`` names. ``below`` is the height of one
    more row, for the caller's own use. The keys ``across`` make the columns.
    """
    choice, cells = shown.choice, shown.levels(shown.choice.panels)
    if (count := len(cells) * len(choice.measures)) > MAX_PANELS:
        raise InputError(
            f"the figure would have {count:,} panels, and {MAX_PANELS} is the most. Keep some "
            f"conditions with {named('where')}, or draw a nested-loop plot"
        )
    places = _wrapping(shown, cells) if across is None else _crossing(shown, cells, across)
    taken = {place[:2] for place in places}
    rows, columns = (max(each) + 1 for each in zip(*taken, strict=True))
    is_wide = columns > 2 or count > 8 or choice.kind == "nested"
    inches = (choice.width or (PAGE_MM if is_wide else COLUMN_MM)) / 25.4
    room, words = (inches - 0.8) / columns, 0.75 + 0.05 * len(shown.levels(choice.colour))
    height *= min(1, 0.65 + 0.16 * room)  # A narrow panel is lower too.
    height = min(height, (PAGE_INCHES - words - below) / (rows * len(choice.measures)))
    heights = [height] * (rows * len(choice.measures)) + ([below] if below else [])
    figure, panels = Figure(figsize=(inches, sum(heights) + words)), []
    layout = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    size = "small" if max(columns, rows) > 4 else "medium"
    for block, measure in enumerate(choice.measures):
        first = None
        for cell, (row, column, title, side) in zip(cells, places, strict=True):
            axes = figure.add_subplot(
                layout[block * rows + row, column], **dict.fromkeys(shared, first)
            )
            first = first or axes
            beside, above = (
                [own[axis] for own in taken if own[1 - axis] == at]
                for axis, at in ((1, row), (0, column))
            )
            if side is None or (row == min(above) and not block):
                axes.set_title(wrapped(title, room), size=size)
            if side and column == max(beside):
                axes.annotate(wrapped(side, height), size=size, **_BESIDE)
            axes.tick_params(labelleft=column == min(beside), labelsize=size)
            panels.append(Panel(axes, cell, measure, column == min(beside), row == max(above)))
    return figure, panels, room


def _wrapping(shown: Arrangement, cells: Sequence[Levels]) -> list[_Place]:
    """The last keys go across, as many as fit. If none does, the panels fill row after row."""
    keys, most = shown.choice.panels, min(max(math.ceil(math.sqrt(1.6 * len(cells))), 4), 8)
    for split in range(len(keys) if ALONG not in keys else 0):
        rows, columns = len(shown.levels(keys[:split])), len(shown.levels(keys[split:]))
        if columns <= most and rows <= 3 * columns and rows * columns < 2 * len(cells):
            return _crossing(shown, cells, keys[split:])
    rows = math.ceil(len(cells) / most)
    columns = math.ceil(len(cells) / rows)
    return [_Place(*divmod(at, columns), shown.text(keys, x), None) for at, x in enumerate(cells)]


def _crossing(shown: Arrangement, cells: Sequence[Levels], across: Sequence[str]) -> list[_Place]:
    """The keys ``across`` are the last of the panels'."""
    split = len(shown.choice.panels) - len(across)
    down = shown.choice.panels[:split]
    rows, columns = shown.levels(down), shown.levels(across)
    parts = ((cell[:split], cell[split:]) for cell in cells)
    return [
        _Place(
            rows.index(row),
            columns.index(column),
            shown.text(across, column),
            shown.text(down, row),
        )
        for row, column in parts
    ]
