"""The naming, legends and thinning that all figures share."""

import textwrap
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxosim.pages.figures import GREY
from taxosim.simulation.tables.parts import Part
from taxosim.simulation.tables.selection import Group
from taxosim.simulation.tables.table import Series, Table, label_text

T = TypeVar("T")


def scope(table: Table) -> str:
    """What a figure shows: its table's variables and samples."""
    return table.subject() + (f" where {table.where_text()}" if table.where_text() else "")


def series_name(series: Series, table: Table) -> str:
    """The labels that tell a series from the others of its table."""
    labels = [
        label if isinstance(label, str) else f"{dim} = {label_text(label)}"
        for dim, label in series.labels.items()
        if len(table.select.get(dim, [])) != 1
    ]
    return ", ".join([*labels, series.result] if len(table.results()) > 1 else labels)


def part_name(part: Part, table: Table, *, short: bool = False) -> str:
    """A row's name. The ``short`` one leaves out the factors' names, which ``head_rows`` adds."""
    levels = [
        label_text(level) if short else f"{name} = {label_text(level)}"
        for name, level in part.group.keys.items()
    ]
    names = [series_name(part.series, table), *levels]
    return ", ".join(filter(None, names)) or part.series.result


def head_rows(axes: Axes, group: Group) -> None:
    """Name the factors once, above the labels of the rows."""
    names = textwrap.fill(", ".join(group.keys), 45)
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(names, (0, 1), (-7, 2), ha="right", va="bottom", color=GREY, **place)


def thin(items: Sequence[T], most: int) -> list[T]:
    """At most this many of the items, evenly spread from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(place)] for place in places]


def entry(label: str) -> str:
    """A label for a legend, from which matplotlib drops those that start with an underscore."""
    return f" {label}" if label.startswith("_") else label


def add_legend(figure: Figure, axes: Axes, *, least: int = 2) -> None:
    """Put the entries of one panel above all panels, unless there are too few to need it."""
    handles, labels = axes.get_legend_handles_labels()
    if len(labels) >= least:
        columns = max(1, min(len(labels), 125 // (max(map(len, labels)) + 8)))
        figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def mark(axes: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """A thin line at a threshold or a nominal value."""
    if x is not None:
        axes.axvline(x, color=GREY, linewidth=0.8, linestyle=":")
    if y is not None:
        axes.axhline(y, color=GREY, linewidth=0.8, linestyle=":")
