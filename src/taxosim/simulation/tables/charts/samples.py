"""Figures of how results vary from sample to sample: box plots and zip plots."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from taxosim.pages.figures import COLORS, panels
from taxosim.simulation.tables.charts.labels import (
    add_legend,
    head_rows,
    mark,
    part_name,
    scope,
    thin,
)
from taxosim.simulation.tables.estimates import Floats
from taxosim.simulation.tables.inputs import declaration
from taxosim.simulation.tables.parts import parts
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Chart, Table, Values

MAX_BOXES = 48
MAX_ZIPS = 12
INTERVALS_DRAWN = 400
_BOXES = "Boxes span the quartiles, with the median; whiskers reach the 5th and 95th percentiles."


def residual_boxes(source: Source, table: Table, truth: str) -> Iterator[Chart]:
    """Signed and absolute distances from the true value, which the axis calls ``truth``."""
    signed, absolute = [], []
    for part in islice(parts(source, table), MAX_BOXES + 1):
        if part.used.size:
            residuals = part.values["of"] - part.values["truth"]
            name = part_name(part, table, short=True)
            signed.append(_box(residuals, name))
            absolute.append(_box(np.abs(residuals), name))
    if not 0 < len(signed) <= MAX_BOXES:
        return
    figure, (left, right) = panels(2, height=0.28 * len(signed) + 0.2)
    _draw_boxes(left, signed, f"bias: estimate − {truth}")
    _draw_boxes(right, absolute, "precision: absolute residual")
    right.tick_params(labelleft=False)
    head_rows(left, part.group)
    mark(left, x=0)
    caption = f"Residuals of {scope(table)}. {_BOXES}"
    yield Chart("residuals", "Bias and precision", caption, figure)


def summary_boxes(source: Source, table: Table) -> Iterator[Chart]:
    """A panel for each variable, since their scales may differ."""
    boxes: dict[str, list[dict[str, Any]]] = {}
    for count, part in enumerate(parts(source, table)):
        if count == MAX_BOXES:
            return
        variable = declaration(table.of[part.series.result], source.variables)
        # A box says nothing of a flag.
        if not np.isin(part.values["of"], (0, 1)).all():
            alone = table.only([part.series.result])
            box = _box(part.values["of"], part_name(part, alone, short=True))
            boxes.setdefault(variable.long_name, []).append(box)
    if not boxes:
        return
    heights = [0.24 * len(own) + 0.1 for own in boxes.values()]
    height = sum(heights) / len(heights) + 0.35
    figure, grid = panels(len(boxes), columns=1, height=height, height_ratios=heights)
    for axes, (name, own) in zip(grid, boxes.items(), strict=True):
        _draw_boxes(axes, own, name)
    head_rows(grid[0], part.group)
    yield Chart("boxes", "Spread over samples", f"Values of {scope(table)}. {_BOXES}", figure)


def _box(x: Floats, label: str) -> dict[str, Any]:
    quantiles = np.quantile(x, [0.05, 0.25, 0.5, 0.75, 0.95])
    return dict(zip(("whislo", "q1", "med", "q3", "whishi"), quantiles, strict=True), label=label)


def _draw_boxes(axes: Axes, boxes: Sequence[Mapping[str, Any]], label: str) -> None:
    axes.bxp(
        [dict(box) for box in boxes],
        orientation="horizontal",
        widths=0.6,
        showfliers=False,
        patch_artist=True,
        boxprops={"facecolor": "#CFE4F2", "edgecolor": COLORS[0]},
        medianprops={"color": "black", "linewidth": 1.4},
        whiskerprops={"color": COLORS[0]},
        capprops={"color": COLORS[0]},
    )
    axes.invert_yaxis()
    axes.set_xlabel(label)


def zip_plot(
    source: Source, table: Table, limits: Callable[[Values], Floats], level: float
) -> Iterator[Chart]:
    """Morris, White and Crowther's plot: intervals ranked by how nearly they miss the truth.

    ``limits`` gives the lower and upper limits less the truth, (2, samples).
    """
    zips = [
        (part_name(p, table), _ranked(limits(p.values)))
        for p in parts(source, table)
        if p.used.size
    ]
    if not zips:
        return
    shown = thin(zips, MAX_ZIPS)
    figure, grid = panels(
        len(shown), columns=3 if len(shown) % 3 == 0 else 4, height=2.3, sharey=True
    )
    for axes, (name, (lower, upper)) in zip(grid, shown, strict=True):
        centiles = 100 * (np.arange(lower.size) + 0.5) / lower.size
        covers = (lower <= 0) & (upper >= 0)
        width = max(160 / lower.size, 0.6)
        for which, color, label in [(covers, COLORS[5], "covers"), (~covers, COLORS[1], "misses")]:
            ends = centiles[which], lower[which], upper[which]
            axes.hlines(*ends, color=color, linewidth=min(width, 3), label=label, rasterized=True)
        mark(axes, x=0, y=100 * level)
        axes.set_title(name.replace(", ", "\n") if len(shown) > 2 else name, fontsize="small")
        axes.set_ylim(0, 100)
    figure.supxlabel("interval − true value")
    figure.supylabel("centile of the distance from the truth")
    add_legend(figure, grid[0])
    some = f" These are {len(shown)} of the table's {len(zips)} rows." if zips[MAX_ZIPS:] else ""
    caption = (
        f"Each line is an interval of {scope(table)}, ranked by the distance of its middle from "
        f"the truth in half-widths; at most {INTERVALS_DRAWN} evenly spaced ranks are drawn. With "
        f"nominal coverage the colour changes at the dotted line, {100 * level:g}%.{some}"
    )
    yield Chart("zip", "Zip plot", caption, figure)


def _ranked(limits: Floats) -> tuple[Floats, Floats]:
    """Limits less the truth, from the safest interval to the worst miss."""
    # A one-sided interval is drawn a little beyond all finite limits.
    reach = 1.1 * np.abs(limits[np.isfinite(limits)]).max(initial=0) or 1.0
    lower, upper = np.clip(limits, -reach, reach)
    with np.errstate(all="ignore"):
        order = np.argsort(np.nan_to_num(np.abs(upper + lower) / (upper - lower)))
    chosen = order[thin(range(order.size), INTERVALS_DRAWN)]
    return lower[chosen], upper[chosen]
