"""The commands that read results: ``table``, ``plot``, ``compare`` and ``report``."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from taxosim.cli.options import RunFolder
from taxosim.text import one_line


class Format(StrEnum):
    text = "text"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


FormatOption = Annotated[
    Format,
    typer.Option(
        metavar="FORMAT", help="text, markdown or latex; csv or json for unrounded numbers."
    ),
]
RunFolders = Annotated[list[Path], typer.Argument(metavar="DIR", help="One or more run folders.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="EXPR", help='Keep some samples: "n < 500 and k >= 4". Repeatable.'),
]
By = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME[:BINS]", help="Group by a variable: k, h:4. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a table's option. Repeatable."),
]


def _names(help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar="NAME", help=f"{help} Repeatable.")


def table(
    folder: RunFolder,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A table of the spec. Default: all.")
    ] = None,
    where: Where = None,
    by: By = None,
    columns: Annotated[
        list[str] | None, _names('Put a dimension or factor across the page; "" for none.')
    ] = None,
    overrides: Settings = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="text, markdown, latex or docx; csv or json for unrounded numbers.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write this file, by default as it ends.")
    ] = None,
) -> None:
    """Print the tables of a finished or a running study."""
    from taxosim.pages.formats import format_for, render
    from taxosim.pages.tables import layout_of
    from taxosim.simulation.runs import Run, source_of
    from taxosim.simulation.spec.overrides import parse_settings
    from taxosim.simulation.tables.requests import Request, all_tables, one_table

    request = Request(where or [], by or None, parse_settings(overrides or []), columns or None)
    format, run = format_for(format, out), Run(folder)
    source = source_of(run)
    if source.coverage.pending and run.status()["damaged"]:
        _warn([f"{folder} has damaged files, whose samples are left out. See `taxosim status`."])
    tables = source.spec.get("tables")
    if name:
        frames, skipped = [one_table(source, tables, name, request)], list[str]()
    else:
        frames, skipped = all_tables(source, tables, request)
    _warn(skipped)
    for layout in map(layout_of, frames) if format == Format.csv else ():
        _warn([f"table {layout.name}: {warning}" for warning in layout.warnings])
    text = render(frames[0] if name else frames, format, out=out)
    print(f"Wrote {out}.\n" if out else text, end="", file=sys.stderr if out else sys.stdout)


def plot(
    folder: RunFolder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .pdf, .svg or .png file.")],
    name: Annotated[
        str | None, typer.Argument(metavar="TABLE", help="A table of the spec. Default: the first.")
    ] = None,
    kind: Annotated[
        str,
        typer.Option(
            "--kind",
            metavar="KIND",
            show_default=False,
            help="lines (the default), nested, zip, lollipop or heat.",
        ),
    ] = "",
    measure: Annotated[
        list[str] | None, _names("The statistic to show. Default: the first.")
    ] = None,
    x: Annotated[list[str] | None, _names("What goes along the axis: n, or base_rate:4.")] = None,
    colour: Annotated[
        list[str] | None,
        _names("What has a line each, or a heat map's rows.", "--colour", "--color"),
    ] = None,
    panels: Annotated[list[str] | None, _names("What has a panel each.")] = None,
    width: Annotated[
        float | None, typer.Option(metavar="MM", help="Default: 85, or 175 for many panels.")
    ] = None,
    where: Where = None,
    by: By = None,
    overrides: Settings = None,
) -> None:
    """Draw one figure of a table, and print its caption."""
    from taxosim.simulation.runs import Run, source_of
    from taxosim.simulation.spec.overrides import parse_settings
    from taxosim.simulation.tables import plotting
    from taxosim.simulation.tables.charts.arrangement import Choice
    from taxosim.simulation.tables.requests import Request

    request = Request(where or [], by or None, parse_settings(overrides or []))
    choice = Choice(kind, measure or (), x or (), colour or (), panels or (), width)
    figure = plotting.plot(source_of(Run(folder)), name, request, choice, out)
    print(one_line(str(figure.get_label())))


def compare(
    folders: RunFolders,
    format: FormatOption = Format.text,
    claims: Annotated[
        bool,
        typer.Option("--claims", help="Only the paper's claims; CSV has the figures or these."),
    ] = False,
) -> None:
    """Set runs of the paper's studies beside its published figures and claims."""
    from taxosim.pages.formats import render
    from taxosim.taxometrics.published.comparison import compare_runs

    comparison = compare_runs(folders)
    _warn(comparison.warnings)
    if claims or format == Format.csv:
        print(render(comparison.claims if claims else comparison.figures, format), end="")
    else:
        frames = [frame for frame in (comparison.figures, comparison.claims) if len(frame)]
        print(render(frames, format), end="")


def report(
    folders: RunFolders,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page.")] = Path("report.html"),
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each figure in this folder too.")
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--figure-format", metavar="pdf|svg|png", help="Default: all. Repeatable."),
    ] = None,
) -> None:
    """Write one self-contained HTML page with the tables and figures of some runs."""
    from taxosim.pages import figures as style
    from taxosim.simulation.report import page

    print(page.report(folders, out, figures=figures, formats=formats or style.FIGURE_FORMATS))


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        print(f"taxosim: {one_line(warning)}", file=sys.stderr)
