"""Figures of a statistic across a study's conditions: drawn parameters, or crossed factors."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from taxosim.pages.figures import COLORS, GREY, panels
from taxosim.pages.tables import header
from taxosim.simulation.tables.charts.labels import add_legend, entry, mark, scope, series_name
from taxosim.simulation.tables.estimates import Estimate, Floats
from taxosim.simulation.tables.parts import Part, parts
from taxosim.simulation.tables.selection import Group
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Chart, Row, Table, label_text

MAX_LINES = len(COLORS)
MAX_BINS = 8
SAMPLES_PER_BIN = 100


def along_parameters(source: Source, table: Table, column: str) -> Iterator[Chart]:
    """One statistic in bins of each parameter that is drawn at random."""
    read = {name: source.read(name, {}) for name in source.parameters}
    drawn = {n: x for n, x in read.items() if x.dtype != object and np.unique(x[x == x]).size > 1}
    pooled = table.model_copy(update={"by": [], "columns": []})
    shown = [part for part in islice(parts(source, pooled), MAX_LINES) if part.used.size]
    if not drawn or not shown:
        return
    figure, grid = panels(len(drawn), columns=4, height=2.0, sharey=True)
    for axes, (name, x) in zip(grid, drawn.items(), strict=True):
        for part in shown:
            centres, estimates = _binned(table, part, x[part.used], column)
            values, errors = [e.value for e in estimates], [e.mcse for e in estimates]
            label = entry(series_name(part.series, table))
            axes.errorbar(centres, values, errors, marker="o", elinewidth=0.6, label=label)
        axes.set_xlabel(name)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=bool(np.all(x[x == x] % 1 == 0))))
        mark(axes, y=table.ideal(column))
    _keep_shares_in_range(grid[0], column)
    what = header(column, _row(table, shown[0]).estimate(column).unit)
    figure.supylabel(what)
    add_legend(figure, grid[0])
    caption = (
        f"From {scope(table)}, over all other conditions, in bins of about equal count. "
        "Bars are one Monte Carlo standard error either way."
    )
    title = "Accuracy" if column == "correct" else header(column, "").capitalize()
    yield Chart("parameters", f"{title} along each drawn parameter", caption, figure)


def _binned(table: Table, part: Part, x: Floats, column: str) -> tuple[list[float], list[Estimate]]:
    known = np.isfinite(x)
    edges = np.unique(x[known])
    if edges.size > MAX_BINS:
        bins = int(np.clip(x.size // SAMPLES_PER_BIN, 2, MAX_BINS))
        edges = np.quantile(x[known], np.arange(bins) / bins)
    codes = np.where(known, np.searchsorted(edges, x, side="right"), 0)
    members = [np.flatnonzero(codes == code) for code in np.unique(codes[known])]
    estimates = [_row(table, part, chosen).estimate(column) for chosen in members]
    return [float(x[chosen].mean()) for chosen in members], estimates


def nested_loop(source: Source, table: Table, measures: Sequence[str]) -> Iterator[Chart]:
    """All groups along one axis, the last factor changing fastest."""
    lines: list[tuple[str, dict[str, Row]]] = []
    groups: dict[str, Group] = {}
    for series, own in islice(groupby(parts(source, table), lambda p: p.series), MAX_LINES):
        lines.append((series_name(series, table), {}))
        for part in own:
            lines[-1][1][str(part.group.keys)] = _row(table, part)
            groups[str(part.group.keys)] = part.group
    if len(groups) < 2:
        return
    order = sorted(groups, key=lambda key: groups[key].order)
    heights = [1.0] * len(measures) + [0.3 * len(groups[order[0]].keys) + 0.1]
    height = 1.3 * sum(heights) / len(heights)
    figure, grid = panels(
        len(heights), columns=1, height=height, sharex=True, height_ratios=heights
    )
    for axes, measure in zip(grid, measures, strict=False):
        for (label, rows), color in zip(lines, COLORS, strict=False):
            found = [rows[key].estimate(measure) if key in rows else Estimate() for key in order]
            _steps(axes, found, label, color)
        axes.set_ylabel(header(measure, next(iter(rows.values())).estimate(measure).unit))
        axes.tick_params(bottom=False)
        mark(axes, y=table.ideal(measure))
        _keep_shares_in_range(axes, measure)
    figure.align_ylabels()
    _loops(grid[-1], [groups[key] for key in order])
    add_legend(figure, grid[0])
    caption = (
        f"Performance of {scope(table)} in each of the {len(groups)} conditions, which the lowest "
        "panel spells out. Bands are one Monte Carlo standard error either way; dotted lines "
        "are the ideal or nominal values."
    )
    yield Chart("nested_loop", "Nested-loop plot", caption, figure)


def _steps(axes: Axes, estimates: Sequence[Estimate], label: str, color: str) -> None:
    x = np.repeat(np.arange(len(estimates) + 1), 2)[1:-1]
    values, errors = np.repeat([[e.value, e.mcse] for e in estimates], 2, axis=0).T
    axes.plot(x, values, label=entry(label), color=color)
    axes.fill_between(x, values - errors, values + errors, color=color, alpha=0.2, linewidth=0)


def _loops(axes: Axes, groups: Sequence[Group]) -> None:
    """One staircase for each factor, under a list of its levels."""
    for place, name in enumerate(groups[0].keys):
        ranked = sorted(groups, key=lambda group: group.order[place])
        levels = list(dict.fromkeys(group.keys[name] for group in ranked))
        ranks = np.array([levels.index(group.keys[name]) for group in groups])
        stairs = 0.45 * ranks / max(len(levels) - 1, 1) - place
        axes.stairs(stairs, np.arange(len(groups) + 1), baseline=None, color=GREY)
        words = f"{name}: {', '.join(map(label_text, levels))}"
        axes.text(0, 0.52 - place, words, fontsize="small", va="bottom", clip_on=True)
    axes.set(xlim=(0, len(groups)), ylim=(0.9 - len(groups[0].keys), 1))
    axes.set_axis_off()


def _row(table: Table, part: Part, chosen: Any = slice(None)) -> Row:
    return next(part.within(chosen).rows(table))


def _keep_shares_in_range(axes: Axes, measure: str) -> None:
    """An error band may reach past 0% or 100%; the axis does not follow it."""
    if measure.startswith(("correct", "coverage", "bias_eliminated", "rejection")):
        low, high = axes.get_ylim()
        margin = 0.02 * (high - low)
        axes.set_ylim(max(low, -margin), min(high, 100 + margin))
