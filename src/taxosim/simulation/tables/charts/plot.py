"""One figure of a table, with its caption: for ``plot``, and for reports."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from taxosim.errors import InputError
from taxosim.pages.figures import journal_style
from taxosim.simulation.tables.charts import conditions, zips
from taxosim.simulation.tables.charts.arrangement import ALONG, Choice, arrange
from taxosim.simulation.tables.charts.grid import PAGE_MM
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Chart, Table
from taxosim.text import counted, listed

KINDS = {
    "lines": conditions.lines,
    "nested": conditions.nested,
    "zip": zips.zips,
    "lollipop": conditions.lollipop,
    "heat": conditions.heat,
}


def for_report(
    source: Source, table: Table, name: str, title: str, **choice: Any
) -> Iterator[Chart]:
    """A figure that cannot be drawn leaves its reason."""
    try:
        figure = draw(source, table, Choice(**choice, width=PAGE_MM))
        yield Chart(name, title, str(figure.get_label()), figure)
    except InputError as error:
        yield Chart(name, title, f"Not drawn: {error}.", None)


def along_parameters(source: Source, table: Table, measure: str, title: str) -> Iterator[Chart]:
    """One statistic in bins of each parameter that is drawn at random, over all else."""
    if drawn := source.drawn():
        pooled = table.model_copy(update={"by": [], "columns": []})
        title = f"{title} along each drawn parameter"
        yield from for_report(
            source, pooled, "parameters", title, kind="lines", measures=[measure], x=drawn
        )


@journal_style()
def draw(source: Source, table: Table, choice: Choice) -> Figure:
    if choice.kind == "zip":
        table, choice = table.of_coverage(), replace(choice, measures=["coverage"])
    elif choice.measures:
        table = table.showing(choice.measures)
    detail = (lambda part: zips.ranked(table.limits(part.values))) if choice.kind == "zip" else None
    shown = arrange(source, table, choice, detail)
    choice = shown.choice
    figure, remark = KINDS[choice.kind](shown)
    placed = [*choice.x, *choice.colour, *choice.panels, ALONG]
    fixed = [key for key in shown.lines[0].keys if key not in placed]
    same = shown.text(fixed, shown.of(shown.lines[0], fixed))
    lost = sum(line.row.counts["failed"] + line.row.counts["undefined"] for line in shown.lines)
    blank = sum(
        not any(
            np.isfinite(x.row.estimate(m).value) for m in choice.measures if m in x.row.statistics
        )
        for x in shown.lines
    )
    headings = listed(map(shown.heading, choice.measures))
    sentences = [f"{headings} ({same})." if same else f"{headings}."]
    sentences += [*table.showing(choice.measures).caption(), remark]
    if any(table.ideal(measure) is not None for measure in choice.measures):
        sentences.append("The dotted line is the nominal or ideal value.")
    if lost:
        sentences.append("Failed and undefined results are left out; the table counts them.")
    if blank:
        sentences.append(f"Blank, for want of a value: {counted(blank, 'row')} of the table.")
    if source.coverage.pending:
        sentences.append(str(source.coverage))
    figure.set_label(" ".join(filter(None, sentences)))
    return figure
