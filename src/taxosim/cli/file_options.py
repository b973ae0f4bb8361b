"""The options of the commands that read a user's data file."""

from typing import Annotated

import typer

Sheet = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The workbook's sheet, by name or by position from 1."),
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar="point|comma", help="The decimal mark, where the file does not show it."),
]
