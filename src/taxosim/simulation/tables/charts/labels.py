"""The naming, legends and thinning that all figures share."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from taxosim.pages.figures import GREY
from taxosim.pages.words import Words, speaks_for_itself
from taxosim.simulation.tables.parts import Part, parts
from taxosim.simulation.tables.selection import Group
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import RESULT, Series, Table, label_text
from taxosim.simulation.variables import Label
from taxosim.text import one_line

LETTERS = 16
"""To an inch, in a journal's figure."""


def scope(table: Table) -> str:
    """What a figure shows: its table's variables and samples."""
    return table.subject() + (f" where {table.where_text()}" if table.where_text() else "")


def level_name(words: Words, name: str, label: Label) -> str:
    text = words.level(name, label_text(label))
    if speaks_for_itself(label_text(label)) or name == RESULT:
        return text
    return f"{words.name(name)} = {text}"


def series_name(series: Series, table: Table, words: Words) -> str:
    """The labels that tell a series from the others of its table."""
    labels = {dim: x for dim, x in series.labels.items() if len(table.select.get(dim, [])) != 1}
    labels |= {RESULT: series.result} if len(table.results()) > 1 else {}
    return ", ".join(level_name(words, *each) for each in labels.items())


def part_name(part: Part, table: Table, words: Words, *, short: bool = False) -> str:
    """A row's name. The ``short`` one leaves out the factors' names, which ``head_rows`` adds."""
    levels = [
        words.level(name, label_text(level)) if short else level_name(words, name, level)
        for name, level in part.group.keys.items()
    ]
    names = [series_name(part.series, table, words), *levels]
    return ", ".join(filter(None, names)) or words.name(part.series.result)


def first_parts(source: Source, table: Table, most: int) -> tuple[list[Part], str]:
    """The first rows that have samples, and what a caption must say of the others."""
    shown, count = list[Part](), 0
    for count, part in enumerate(parts(source, table), 1):  # noqa: B007
        shown += [part] if part.used.size and len(shown) < most else []
    which = "first" if len(shown) == most else "usable"
    note = f" Only the {which} {len(shown)} of the table's {count:,} rows are shown."
    return shown, note if len(shown) < count else ""


def wrapped(text: str, inches: float) -> str:
    """In lines of about this length, broken after a comma where that helps."""
    width, text = max(int(LETTERS * inches), 6), one_line(text)
    pieces = text.split(", ") if len(text) > width and "[" not in text else [text]
    return "\n".join(textwrap.fill(piece, width, break_long_words=width > 20) for piece in pieces)


def head_rows(axes: Axes, group: Group, words: Words) -> None:
    """Name the factors once, above the labels of the rows."""
    names = textwrap.fill(", ".join(map(words.name, group.keys)), 45)
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
    axes.annotate(names, (0, 1), (-7, 2), ha="right", va="bottom", color=GREY, **place)


def entry(label: str) -> str:
    """A label for a legend, from which matplotlib drops those that start with an underscore."""
    return f" {label}" if label.startswith("_") else label


def add_legend(figure: Figure, axes: Axes, *, least: int = 2) -> None:
    """Put the entries of one panel above all panels, unless there are too few to need it."""
    handles, labels = axes.get_legend_handles_labels()
    if len(labels) >= least:
        columns = max(1, min(len(labels), 125 // (max(map(len, labels)) + 8)))
        figure.legend(handles, labels, loc="outside upper center", ncols=columns)


def legend_of(figure: Figure, texts: Sequence[str], looks: Sequence[dict[str, Any]]) -> None:
    """Above all panels, in as few even rows as fit."""
    texts = [wrapped(text, figure.get_figwidth() - 0.7) for text in texts]
    fitting = max(int(LETTERS * figure.get_figwidth()) // (max(map(len, texts)) + 7), 1)
    rows = math.ceil(len(texts) / fitting)
    columns = math.ceil(len(texts) / rows)
    handles = [Line2D([], [], **look) for look in looks]
    figure.legend(
        handles,
        texts,
        loc="outside upper center",
        ncols=columns,
        handlelength=2.6,
        columnspacing=1.2,
    )


def mark(axes: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """A thin line at a threshold or a nominal value."""
    if x is not None:
        axes.axvline(x, color=GREY, linewidth=0.8, linestyle=":")
    if y is not None:
        axes.axhline(y, color=GREY, linewidth=0.8, linestyle=":")
