"""``Run.plot`` and the command ``plot``."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from matplotlib.figure import Figure

from taxosim.errors import InputError, unknown
from taxosim.options import named
from taxosim.pages.figures import format_of, save_figure
from taxosim.pages.folder import replacing_file
from taxosim.simulation.tables.charts.arrangement import Choice
from taxosim.simulation.tables.charts.plot import KINDS, draw
from taxosim.simulation.tables.compute import checked_table
from taxosim.simulation.tables.requests import Request, requested
from taxosim.simulation.tables.source import Source


def plot(
    source: Source,
    name: str | None,
    request: Request,
    choice: Choice,
    out: str | PathLike[str] | None,
) -> Figure:
    """See ``Run.plot``."""
    if choice.kind and choice.kind not in KINDS:
        raise InputError(f"{named('kind')}: {unknown('kind of figure', choice.kind, KINDS)}")
    if choice.width is not None and not 50 <= choice.width <= 1000:
        raise InputError(f"{named('width')} is in millimetres, from 50 to 1000")
    table = checked_table(source, *requested(source, source.spec.get("tables"), name, request))
    if out is not None:
        format_of(Path(out))
    figure = draw(source, table, replace(choice, kind=choice.kind or table.figure))
    if out is not None:
        with replacing_file(out) as file:
            save_figure(figure, file, exact=True)
    return figure
