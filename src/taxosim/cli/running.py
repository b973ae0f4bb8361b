"""The commands ``run`` and ``resume``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from taxosim.cli.options import Cluster, Scheduler, TlsCa, TlsCert, TlsKey, Workers
from taxosim.cli.status import RunFolder, describe_incidents
from taxosim.errors import InputError, TaxosimError

if TYPE_CHECKING:
    from taxosim.runs import Run

Spec = Annotated[
    str, typer.Argument(metavar="SPEC", help="A spec file, or the name of a bundled study.")
]
Seed = Annotated[int | None, typer.Option(metavar="S", help="Replaces the spec's seed.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the spec. Repeatable."),
]
Samples = Annotated[
    int | None,
    typer.Option(metavar="N", help="Number of samples. More extend a run; fewer delete nothing."),
]
TimeLimit = Annotated[
    str | None, typer.Option(metavar="TIME", help="Stop after this long, such as 90m or 2h.")
]


def run(
    spec: Spec,
    samples: Samples = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The run folder. Default: runs/NAME.")
    ] = None,
    settings: Settings = None,
    time_limit: TimeLimit = None,
    workers: Workers = None,
    cluster: Cluster = None,
    scheduler: Scheduler = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Run a study and print its first table. The same command again continues the run."""
    from taxosim.engine import launch
    from taxosim.study.overrides import parse_settings

    finished = launch.run(
        spec,
        samples=samples,
        seed=seed,
        out=out,
        overrides=parse_settings(settings or []),
        time_limit=time_limit,
        workers=workers,
        cluster=cluster,
        scheduler=scheduler,
        tls_ca=tls_ca,
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    _conclude(finished)


def resume(
    folder: RunFolder,
    samples: Samples = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Compute the failed samples again.")
    ] = False,
    time_limit: TimeLimit = None,
    workers: Workers = None,
    cluster: Cluster = None,
    scheduler: Scheduler = None,
    tls_ca: TlsCa = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
) -> None:
    """Continue a run from the spec stored in it, and mend any damage."""
    from taxosim.engine import launch

    finished = launch.resume(
        folder,
        samples=samples,
        retry_failed=retry_failed,
        time_limit=time_limit,
        workers=workers,
        cluster=cluster,
        scheduler=scheduler,
        tls_ca=tls_ca,
        tls_cert=tls_cert,
        tls_key=tls_key,
    )
    _conclude(finished)


def _conclude(finished: "Run") -> None:
    status = finished.status()
    for line in describe_incidents(status, tracebacks=False):
        print(line, file=sys.stderr)
    if status["done"]:
        _print_table(finished)
    if status["failed"]:
        raise TaxosimError(
            f"{status['failed']:,} of {status['target']:,} samples failed. `taxosim status` "
            "shows their tracebacks, and `taxosim resume --retry-failed` tries them again."
        )


def _print_table(finished: "Run") -> None:
    from taxosim.tables import render

    try:
        print(render(finished.table(), "text"), end="")
    except InputError as error:
        # The run is done, even if it is too small for the table's filter to select anything.
        print(f"No table: {error}", file=sys.stderr)
