"""The commands ``run``, ``resume``, ``merge`` and ``status``."""

import gc
import json
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import taxosim
from taxosim.cli.options import Json, RunFolder, with_options
from taxosim.durations import format_duration
from taxosim.errors import InputError, TaxosimError, printable
from taxosim.simulation.options import ResumeOptions, RunOptions

_SHOWN = 10
_TRACEBACKS = 3


@with_options(RunOptions)
def run(options: dict[str, Any]) -> None:
    """Run a study and print its first table. Run again, it continues or amends the run."""
    _drive(taxosim.run, options)


@with_options(ResumeOptions)
def resume(options: dict[str, Any]) -> None:
    """Continue a run from the spec stored in it, and mend any damage."""
    _drive(taxosim.resume, options)


def merge(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Shards or partial runs of one study.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of the merged run.")],
    allow_differences: Annotated[
        bool,
        typer.Option(
            "--allow-differences", help="Merge even if the runs' trials came out differently."
        ),
    ] = False,
    keep_rest: Annotated[
        bool,
        typer.Option("--keep-rest", help="Your word that their code gives the same results."),
    ] = False,
) -> None:
    """Make one run from shards or partial runs, which stay as they are."""
    from taxosim.environment import is_numerical

    merged = taxosim.merge(folders, out, allow_differences=allow_differences, keep_rest=keep_rest)
    legs = merged.provenance["legs"]
    for name in filter(is_numerical, legs[0]["versions"] if legs else ()):
        if len(used := sorted({str(leg["versions"].get(name)) for leg in legs})) > 1:
            warning = f"Warning: the parts were computed with {name} {' and '.join(used)}."
            print(printable(warning), file=sys.stderr)
    print(printable("\n".join(_describe_progress(merged.status()))))


def _drive(start: Callable[..., "taxosim.Run"], options: dict[str, Any]) -> None:
    # By default, all objects are searched for garbage again and again while libraries load.
    gc.set_threshold(10_000)
    finished = start(**options)
    status = finished.status()
    for line in describe_incidents(status, tracebacks=False):
        print(line, file=sys.stderr)
    if any(counts["done"] for counts in (status, *status["analyses"].values())):
        _print_table(finished)
    if failed := status["failed_unexpectedly"]:
        failing = [name for name, counts in status["analyses"].items() if counts["failed"]]
        where = f" in {', '.join(failing)}" if len(failing) < len(status["analyses"]) else ""
        raise TaxosimError(
            f"{failed:,} of {status['target']:,} samples failed{where}. `taxosim status` "
            "shows their tracebacks, and `taxosim resume --retry-failed` tries them again."
        )


def _print_table(finished: "taxosim.Run") -> None:
    from taxosim.pages.formats import render

    try:
        print(render(finished.table(), "text"), end="")
    except InputError as error:
        # The run is done, even if it is too small for the table's filter to select anything.
        print(f"No table: {error}", file=sys.stderr)


def status(
    folder: RunFolder,
    as_json: Json = False,
) -> None:
    """Show a run's progress, speed, failures, warnings and damage."""
    report = taxosim.open(folder).status()
    if as_json:
        print(json.dumps(report, indent=2))
        return
    lines = [*_describe_progress(report), *describe_incidents(report, tracebacks=True)]
    print(printable("\n".join(lines)))


def _describe_progress(report: dict[str, Any]) -> Iterator[str]:
    shard = f", shard {report['shard']}" if report["shard"] else ""
    yield f"{report['name']}{shard}: {_counts(report)}, of {report['target']:,} samples"
    if len(report["analyses"]) > 1 and any(
        each["done"] < report["target"] for each in report["analyses"].values()
    ):
        yield from (f"  {name}: {_counts(each)}" for name, each in report["analyses"].items())
    if report["running"]:
        yield f"Running: {report['driver']}"
    elif report["pending"] or report["damaged"]:
        yield "Not running; `taxosim resume` continues it."
    else:
        yield "Finished."
    if rate := report["samples_per_second"]:
        left = f", {format_duration(report['seconds_left'])} left" if report["seconds_left"] else ""
        used = format_duration(report["processor_seconds"])
        yield f"Speed: {rate:,.2f} samples a second{left}; {used} of processor time used"
    if slow := report["slow"]:
        yield "Far slower than the others, and not finished (`timeout` in the spec fails these):"
        for entry in slow[:_SHOWN]:
            waited = format_duration(entry["seconds"])
            yield f"  sample {entry['sample']} in {entry['block']}: over {waited}"
        yield from _more(slow)
    if damaged := report["damaged"]:
        yield "Damaged files, which count for nothing until resuming remakes them:"
        yield from (f"  {name}" for name in damaged[:_SHOWN])
        yield from _more(damaged)


def _counts(report: dict[str, Any]) -> str:
    keys = (key for key in ("done", "failed", "skipped", "pending") if key in report)
    return ", ".join(f"{report[key]:,} {key}" for key in keys)


def describe_incidents(report: dict[str, Any], *, tracebacks: bool) -> Iterator[str]:
    """Failures and warnings by cause, the commonest first."""
    for kind in ("failures", "warnings"):
        if report[kind]:
            yield f"{kind.capitalize()}, in samples by cause:"
        for rank, entry in enumerate(report[kind][:_SHOWN]):
            examples = ", ".join(map(str, entry["samples"]))
            more = ", ..." if entry["count"] > len(entry["samples"]) else ""
            names = [
                name
                for name, each in report["analyses"].items()
                if any(own["cause"] == entry["cause"] for own in each[kind])
            ]
            where = f"in {', '.join(names)}; " if 0 < len(names) < len(report["analyses"]) else ""
            yield f"  {entry['count']:,} × {entry['cause']} ({where}sample {examples}{more})"
            if tracebacks and rank < _TRACEBACKS and entry.get("traceback"):
                yield textwrap.indent(entry["traceback"].rstrip(), " " * 6)
        yield from _more(report[kind])


def _more(entries: list[Any]) -> Iterator[str]:
    if len(entries) > _SHOWN:
        yield f"  and {len(entries) - _SHOWN:,} more, which `taxosim status --json` lists"
