"""The report of one or more runs: design, tables, figures, comparison and provenance."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from taxosim.durations import format_duration
from taxosim.errors import InputError, unknown
from taxosim.pages.figures import FIGURE_FORMATS, figure_style, save_figure
from taxosim.pages.folder import Files, replacing, replacing_file
from taxosim.pages.html import render_page
from taxosim.pages.tables import Coverage
from taxosim.simulation.extensions import REPORTS, installed, location
from taxosim.simulation.report.design import describe_design
from taxosim.simulation.runs import Run, Runs, open_sources
from taxosim.simulation.tables.compute import tabulate
from taxosim.simulation.tables.requests import declared_tables
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.spec import parse_table
from taxosim.simulation.tables.table import Chart, ChartContext


@dataclass(frozen=True)
class Overview:
    """Tables about all the runs together, which lead the report."""

    title: str
    warnings: Sequence[str]
    tables: Sequence[pd.DataFrame]


@dataclass(frozen=True)
class Supplement:
    """What a science adds to reports. It yields nothing for runs that are not its concern."""

    overviews: Callable[[Sequence[tuple[Run, Source]]], Iterator[Overview]]
    examples: Callable[[Source], Iterator[Chart]]


@dataclass(frozen=True)
class Section:
    """A table with its figures. ``missing`` says why there is no table."""

    name: str
    charts: list[Chart]
    frame: pd.DataFrame | None = None
    missing: str = ""


@dataclass(frozen=True)
class Chapter:
    """All that the report shows of one run."""

    name: str
    title: str
    coverage: Coverage
    design: Mapping[str, Mapping[str, str]]
    sections: list[Section]
    status: Mapping[str, Any]
    provenance: Mapping[str, str]
    spec: str


@figure_style()
def report(
    runs: Runs,
    out: str | PathLike[str] = "report.html",
    *,
    figures: str | PathLike[str] | None = None,
    formats: Sequence[str] = FIGURE_FORMATS,
) -> Path:
    """Write one HTML page with the design, tables, figures and provenance of some runs.

    The page needs no other file and no network. The runs need not be finished. It replaces an
    earlier page or figure, but no file that is yours or that you have changed.

    Parameters
    ----------
    runs : Run, str, path, or a list of them
        The runs, or their folders.
    out : str or path, default "report.html"
        The page, which must end in ``.html``.
    figures : str or path, optional
        A folder in which each figure is saved too.
    formats : sequence of str, default ("pdf", "svg", "png")
        The formats of those files.

    Returns
    -------
    pathlib.Path
        The page.

    Examples
    --------
    >>> taxosim.report("runs/example", "example.html").name
    'example.html'
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the report's file must end in .html")
    for format in formats:
        if format not in FIGURE_FORMATS:
            raise InputError(unknown("figure format", format, FIGURE_FORMATS))
    sources = open_sources(runs)
    supplements: list[Supplement] = [
        resolve_name(location(REPORTS, name)) for name in installed(REPORTS)
    ]
    chapters = [_chapter(run, source, supplements) for run, source in sources]
    title = (
        chapters[0].title if len(chapters) == 1 else f"Results of {len(chapters)} simulation runs"
    )
    overviews = [found for each in supplements for found in each.overviews(sources)]
    page = render_page(
        "taxosim.simulation.report", title=title, chapters=chapters, overviews=overviews
    )
    with replacing_file(out) as file:
        file.write_text(page, encoding="utf-8")
    if figures is not None:
        charts = _file_names(chapters).items()
        files = {f"{stem}.{format}": chart for stem, chart in charts for format in formats}
        with replacing(figures, Files(".figures.taxosim", tuple(files))) as scratch:
            for name, figure in files.items():
                save_figure(figure, scratch / name)
    return out


def _chapter(run: Run, source: Source, supplements: Sequence[Supplement]) -> Chapter:
    spec = source.spec
    return Chapter(
        name=spec["name"],
        title=spec.get("title") or spec["name"],
        coverage=source.coverage,
        design=describe_design(spec),
        sections=list(_sections(source, supplements)),
        status=run.status(),
        provenance=_provenance(run),
        spec=json.dumps(spec, indent=2, ensure_ascii=False),
    )


def _sections(source: Source, supplements: Sequence[Supplement]) -> Iterator[Section]:
    if examples := [chart for each in supplements for chart in each.examples(source)]:
        yield Section("example", examples)
    declared = declared_tables(source, source.spec.get("tables"))
    tables = {name: parse_table(name, entry, source.variables) for name, entry in declared.items()}
    kinds = {table.use for table in tables.values()}
    earlier: set[str] = set()
    for name, table in tables.items():
        try:
            frame = tabulate(source, name, declared[name])
        except InputError as error:
            yield Section(name, [], missing=str(error))
            continue
        charts = list(table.charts(ChartContext(source, earlier, kinds)))
        earlier |= {chart.name for chart in charts}
        yield Section(name, charts, frame)


def _provenance(run: Run) -> dict[str, str]:
    facts = run.provenance
    described = {
        "Seed": str(facts["seed"]),
        "Started": facts["legs"][0]["started"] if facts["legs"] else "",
        "Processor time": format_duration(facts["processor_seconds"]),
        "Elapsed time": format_duration(facts["wall_seconds"]),
        "Processors": ", ".join(facts["processors"]),
        "Amendments": ". ".join(
            f"{entry['time']}: {'; '.join(entry['changes'])}" for entry in facts["amendments"]
        ),
        "Commit": facts["commit"],
        "Versions": ", ".join(f"{name} {version}" for name, version in facts["versions"].items()),
    }
    return {name: text for name, text in described.items() if text}


def _file_names(chapters: Sequence[Chapter]) -> dict[str, Figure]:
    """Names come from the run, which may be a stranger's: none may lead out of the folder."""
    named: dict[str, Figure] = {}
    for chapter in chapters:
        for section in chapter.sections:
            for chart in section.charts:
                stem = re.sub(
                    r"[^\w-]+", "_", f"{chapter.name:.40}-{section.name:.40}-{chart.name}"
                )
                if chart.figure:
                    named[f"{stem}-{len(named)}" if stem in named else stem] = chart.figure
    return named
