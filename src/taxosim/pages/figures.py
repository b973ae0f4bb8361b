"""One look for all figures, and saving them. No pyplot, so no window and no global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxosim.errors import InputError

FIGURE_FORMATS = ("pdf", "svg", "png")
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Colours that readers with colour blindness can tell apart."""
MARKERS = "os^Dv<>PXp*h"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.2, 1, 1.2)))
GREY = "#777777"
WIDTH = 8.0

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "figure.labelsize": "medium",
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.05,
    "svg.hashsalt": "taxosim",
    # Labels are users' text: a $ in one must not start a formula.
    "text.parse_math": False,
    "text.usetex": False,
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw inside this block, or in a function decorated with ``@figure_style()``."""
    with matplotlib.rc_context(_STYLE):
        yield


@contextmanager
def journal_style() -> Iterator[None]:
    """For figures that are drawn at the size at which they are printed."""
    with matplotlib.rc_context(
        _STYLE | {"font.size": 7.5, "axes.linewidth": 0.6, "lines.linewidth": 1}
    ):
        yield


def style_of(series: int, **changes: Any) -> dict[str, Any]:
    """The look of a line. Its marks, their filling and its dashes tell it apart in grey too."""
    color = COLORS[series % len(COLORS)]
    return {
        "color": color,
        "marker": MARKERS[series % len(MARKERS)],
        "markerfacecolor": "white" if series % 2 else color,
        "markeredgewidth": 0.7,
        "linestyle": _DASHES[series % len(_DASHES)],
        **changes,
    }


def panels(
    count: int, *, columns: int = 3, height: float = 2.4, **layout: Any
) -> tuple[Figure, list[Axes]]:
    """A page-wide figure with this many axes; ``layout`` goes to ``Figure.subplots``."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure = Figure(figsize=(WIDTH, height * rows + 0.6))
    axes = list(figure.subplots(rows, columns, squeeze=False, **layout).flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def format_of(path: Path) -> str:
    if (format := path.suffix.lower().removeprefix(".")) not in FIGURE_FORMATS:
        raise InputError(f"{path}: a figure's file must end in .pdf, .svg or .png")
    return format


@figure_style()
def save_figure(figure: Figure, path: Path, *, exact: bool = False) -> None:
    """As PDF, SVG or PNG, by the file's ending: trimmed, or at its ``exact`` size for print."""
    format = format_of(path)
    # Without a date, the same figure is the same file.
    undated: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    size: dict[str, Any] = (
        {"dpi": 600, "bbox_inches": figure.bbox_inches} if exact else {"dpi": 200}
    )
    figure.savefig(path, format=format, **size, metadata=undated.get(format))
