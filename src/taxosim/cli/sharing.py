"""The commands that hand a run on: ``describe``, ``export`` and ``archive``."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import taxosim
from taxosim.cli.options import RunFolder


def describe(folder: RunFolder) -> None:
    """Print the study's methods text, with marks where the author must add to it."""
    print(taxosim.describe(folder), end="")


def export(
    folder: RunFolder,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .csv or .parquet file.")],
    long: Annotated[
        bool, typer.Option("--long", help="A row for each sample and method, as rsimsum takes it.")
    ] = False,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DIMENSION",
            help='With --long: its labels are the methods; "" for none. Repeatable.',
        ),
    ] = None,
) -> None:
    """Write one row per sample, or per sample and method."""
    coverage = taxosim.export(folder, file, long=long, method=method or None)
    print(f"Wrote {file}. {coverage}", file=sys.stderr)


def archive(
    folder: RunFolder,
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", help="The archive.")],
    allow_paths: Annotated[
        bool, typer.Option("--allow-paths", help="Accept paths that cannot be taken out.")
    ] = False,
) -> None:
    """Write one file with all that a colleague needs to read the run and to repeat it."""
    print(taxosim.archive(folder, file, allow_paths=allow_paths))
