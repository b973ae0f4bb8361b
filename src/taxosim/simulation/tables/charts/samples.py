"""Figures of how results vary from sample to sample."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from taxosim.pages.figures import COLORS, panels
from taxosim.simulation.tables.charts.labels import (
    first_parts,
    head_rows,
    mark,
    part_name,
    scope,
)
from taxosim.simulation.tables.estimates import Floats
from taxosim.simulation.tables.inputs import declaration
from taxosim.simulation.tables.lines import words_for
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Chart, Table
from taxosim.text import listed

MAX_BOXES = 48
_BOXES = "Boxes span the quartiles, with the median; whiskers reach the 5th and 95th percentiles."


def residual_boxes(source: Source, table: Table, truth: str) -> Iterator[Chart]:
    """Signed and absolute distances from the true value, which the axis calls ``truth``."""
    signed, absolute = [], []
    (shown, note), words = first_parts(source, table, MAX_BOXES), words_for(source, table)
    for part in shown:
        residuals = part.values["of"] - part.values["truth"]
        name = part_name(part, table, words, short=True)
        signed.append(_box(residuals, name))
        absolute.append(_box(np.abs(residuals), name))
    if not shown:
        return
    figure, (left, right) = panels(2, height=0.28 * len(signed) + 0.2)
    _draw_boxes(left, signed, f"bias: estimate − {truth}")
    _draw_boxes(right, absolute, "precision: absolute residual")
    right.tick_params(labelleft=False)
    head_rows(left, part.group, words)
    mark(left, x=0)
    caption = f"Residuals of {scope(table)}. {_BOXES}{note}"
    yield Chart("residuals", "Bias and precision", caption, figure)


def summary_boxes(source: Source, table: Table) -> Iterator[Chart]:
    """A panel for each variable, since their scales may differ."""
    boxes: dict[str, list[dict[str, Any]]] = {}
    numbers = set()
    (shown, note), words = first_parts(source, table, MAX_BOXES), words_for(source, table)
    for part in shown:
        variable = declaration(table.of[part.series.result], source.variables)
        box = _box(
            part.values["of"], part_name(part, table.only([part.series.result]), words, short=True)
        )
        boxes.setdefault(name := words.name(variable.name, variable.long_name), []).append(box)
        if not np.isin(part.values["of"], (0, 1)).all():
            numbers.add(name)
    if flags := [name for name in boxes if name not in numbers]:
        boxes = {name: own for name, own in boxes.items() if name in numbers}
        note += f" A box says nothing of a flag, so {listed(flags)} is left out."
    if not boxes:
        return
    heights = [0.24 * len(own) + 0.1 for own in boxes.values()]
    height = sum(heights) / len(heights) + 0.35
    figure, grid = panels(len(boxes), columns=1, height=height, height_ratios=heights)
    for axes, (name, own) in zip(grid, boxes.items(), strict=True):
        _draw_boxes(axes, own, name)
    head_rows(grid[0], part.group, words)
    yield Chart("boxes", "Spread over samples", f"Values of {scope(table)}. {_BOXES}{note}", figure)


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
