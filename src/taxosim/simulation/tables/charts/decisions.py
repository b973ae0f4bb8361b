"""Figures of scores and verdicts that classify samples."""

from collections.abc import Iterator

import numpy as np

from taxosim.pages.figures import COLORS, panels, style_of
from taxosim.pages.tables import header
from taxosim.simulation.tables.charts.labels import (
    add_legend,
    entry,
    first_parts,
    head_rows,
    mark,
    part_name,
    scope,
    series_name,
)
from taxosim.simulation.tables.estimates import REACH
from taxosim.simulation.tables.inputs import declaration
from taxosim.simulation.tables.lines import words_for
from taxosim.simulation.tables.parts import column_levels
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Chart, Table, label_text

MAX_BARS = 60
MAX_LINES = len(COLORS)
MAX_PANELS = 12
_DECISIONS = {"correct": COLORS[0], "ambiguous": "#C8C8C8", "wrong": COLORS[1]}


def distributions(source: Source, table: Table, truth: str, option: str) -> Iterator[Chart]:
    """Histograms of each score, by the variable ``truth``, with the thresholds of this option."""
    table = table.narrowed(source.variables, MAX_PANELS)
    pooled = table.model_copy(update={"by": [], "columns": []})
    (shown, note), words = first_parts(source, pooled, 20), words_for(source, table)
    if not shown:
        return
    # Scores with thresholds of their own have scales of their own.
    alike = len({part.series.inputs[option] for part in shown}) == 1
    bins = int(np.clip(shown[0].used.size ** 0.5, 10, 50))
    levels = source.levels(truth) or np.unique(shown[0].values["truth"]).tolist()
    columns = 5 if len(shown) % 5 == 0 else 4
    figure, grid = panels(len(shown), columns=columns, height=1.8, sharex=alike, sharey=True)
    for axes, part in zip(grid, shown, strict=True):
        ends = [
            end(p.values["of"]) for p in (shown if alike else [part]) for end in (np.min, np.max)
        ]
        edges = np.histogram_bin_edges(ends, bins=bins)
        for level in levels:
            counts, _ = np.histogram(part.values["of"][part.values["truth"] == level], edges)
            axes.stairs(
                counts,
                edges,
                fill=True,
                alpha=0.55,
                label=entry(words.level(truth, label_text(level))),
            )
        for threshold in np.ravel(part.values[option][0]):
            mark(axes, x=threshold)
        axes.set_title(series_name(part.series, table, words).replace(", ", "\n"))
    figure.supxlabel(words.name(table.subject_names()[0], _score_name(source, table)))
    figure.supylabel("samples")
    add_legend(figure, grid[0])
    caption = f"Histograms of {scope(table)}. Dotted lines are thresholds.{note}"
    yield Chart("distributions", f"Distributions by {words.name(truth)}", caption, figure)


def tradeoff(source: Source, table: Table, middle: str, *, with_se: bool) -> Iterator[Chart]:
    """A line through the rows of each ``region``."""
    figure, (axes,) = panels(1, height=3.2)
    shown, note = first_parts(source, table, MAX_LINES // (2 if with_se else 1))
    for part in shown:
        rows = list(part.rows(table))
        for region, words in {"fixed": "fixed widths", "se": "multiples of the SE"}.items():
            chosen = [row for row in rows if row.keys["region"] == region]
            if chosen:
                x = [row.estimate("ambiguous").value for row in chosen]
                y = [row.estimate("correct_unambiguous") for row in chosen]
                name = part_name(part, table, words_for(source, table)) + (
                    f": {words}" if with_se else ""
                )
                values, errors = np.array([[e.value, REACH * e.mcse] for e in y]).T
                (line,) = axes.plot(x, values, **style_of(len(axes.lines)), label=entry(name))
                band = values - errors, np.minimum(values + errors, 100)
                axes.fill_between(x, *band, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="set aside as ambiguous (%)", ylabel="correct among the rest (%)")
    add_legend(figure, axes)
    caption = (
        f"Decisions by {scope(table)} as the ambiguous region around {middle} widens. "
        f"Higher is better. Bands are 95% Monte Carlo intervals.{note}"
    )
    yield Chart("tradeoff", "Accuracy against ambiguity", caption, figure)


def outcomes(source: Source, table: Table) -> Iterator[Chart]:
    """Stacked bars of the ``share_`` columns, or else of correct, ambiguous and wrong."""
    levels = column_levels(source, table)
    (shown, note), words = first_parts(source, table, MAX_BARS), words_for(source, table)
    rows = [
        (part_name(part, table, words, short=True), row)
        for part in shown
        for row in part.rows(table, levels)
    ]
    if len(rows) < 2:
        return
    columns = [name for name in rows[0][1].statistics if name.startswith("share_")]
    figure, (axes,) = panels(1, height=0.2 * len(rows) + 0.3)
    left = np.zeros(len(rows))
    for column in columns if table.columns_from else _DECISIONS:
        widths = np.nan_to_num([row.estimate(column).value for _, row in rows])
        label, color = header(column, "", words), _DECISIONS.get(column)
        axes.barh(range(len(rows)), widths, left=left, label=entry(label), color=color)
        left += widths
    axes.set_yticks(range(len(rows)), [name for name, _ in rows])
    axes.set(xlabel="samples (%)", xlim=(0, 100), ylim=(len(rows) - 0.4, -0.6))
    head_rows(axes, shown[0].group, words)
    add_legend(figure, axes, least=1)
    yield Chart("shares", "Shares of the outcomes", f"Outcomes of {scope(table)}.{note}", figure)


def _score_name(source: Source, table: Table) -> str:
    names = list(table.results().values())
    return (
        declaration(names[0], source.variables).long_name if len(names) == 1 else " or ".join(names)
    )
