"""The options that say where to compute, shared by the commands. They fill a ``Where``."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(
        name, metavar=metavar, help=text, show_default=False, rich_help_panel="Where to compute"
    )


Workers = Annotated[
    int | None, _option("--workers", "N", "Processes on this machine. Default: one per core.")
]
Cluster = Annotated[
    Path | None, _option("--cluster", "FILE", "Profile of a SLURM, PBS, SGE or LSF cluster.")
]
Scheduler = Annotated[
    str | None,
    _option("--scheduler", "ADDRESS", "A running Dask scheduler, or its scheduler file."),
]
TlsCa = Annotated[
    Path | None, _option("--tls-ca", "FILE", "Certificate authority of that scheduler (PEM).")
]
TlsCert = Annotated[
    Path | None, _option("--tls-cert", "FILE", "Your certificate for that scheduler (PEM).")
]
TlsKey = Annotated[Path | None, _option("--tls-key", "FILE", "The key of your certificate (PEM).")]
