"""The commands that look at a spec: ``plan`` and ``studies``."""

import sys
import tomllib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from taxosim.cli.options import with_options
from taxosim.clusters import job_script
from taxosim.durations import format_duration
from taxosim.errors import InputError, TaxosimError, unknown
from taxosim.simulation.options import PlanOptions

if TYPE_CHECKING:
    from taxosim.simulation.inspection.plan import Plan


@with_options(PlanOptions)
def plan(
    options: dict[str, Any],
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Print the job script of this profile.")
    ] = None,
) -> None:
    """Check a spec, and estimate tasks, core-hours and disk from a few timed samples."""
    from taxosim.simulation.driver.precision import Until
    from taxosim.simulation.inspection.plan import plan_study
    from taxosim.simulation.study import study_from

    given = PlanOptions(**options)
    study = study_from(given)
    script = job_script(cluster) if cluster else None
    until = Until.of(study, given.until, capped=given.sets_size) if given.until else None
    estimate = plan_study(study, until)
    for cause, count in Counter(item.cause for item in estimate.failures.values()).most_common(5):
        print(f"{count:,} of {estimate.timed:,} timed samples failed: {cause}", file=sys.stderr)
    if len(estimate.failures) == estimate.timed:
        raise TaxosimError(
            f"every timed sample failed. Sample 0:\n{estimate.failures[0].traceback}"
        )
    print(study.name if study.title == study.name else f"{study.name}: {study.title}")
    for label, text in _rows(estimate):
        print(f"  {label:<10} {text}")
    if script:
        print(f"\nEach job of {cluster} runs:\n\n{script.rstrip()}")


def _rows(estimate: "Plan") -> Iterator[tuple[str, str]]:
    from rich.filesize import decimal

    if estimate.forecast:
        yield "until", estimate.forecast
    study = estimate.study
    cells = len(study.design.cells)
    each, rest = divmod(study.samples, cells)
    spread = f", {each:,}{f' or {each + 1:,}' if rest else ''} in each of {cells:,} cells"
    yield "samples", f"{study.samples:,}{spread if cells > 1 else ''}"
    results = (
        f"{item.name}({', '.join(item.dims)})".removesuffix("()")
        for item in study.pipeline.variables
    )
    yield "results", ", ".join(results)
    yield (
        "speed",
        f"{_figure(1000 * estimate.sample_seconds)} ms a sample, of {estimate.timed:,} timed",
    )
    hours, duration = _figure(estimate.core_seconds / 3600), format_duration(estimate.core_seconds)
    yield "time", f"{hours} core-hours ({duration} on one core)"
    yield "tasks", f"about {_figure(estimate.tasks)}"
    yield "disk", f"{decimal(estimate.disk_bytes)} before compression, in {estimate.files:,} files"


def _figure(value: float) -> str:
    """Two significant digits, without an exponent."""
    return f"{float(f'{value:.2g}'):,f}".rstrip("0").rstrip(".")


def studies(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME", help="Print this study's spec; NAME.py or NAME.R prints its code."
        ),
    ] = None,
) -> None:
    """List the bundled studies, or print one to start from."""
    from taxosim.simulation.spec.reading import bundled_specs

    specs = bundled_specs()
    if name is None:
        width = max(map(len, specs), default=0)
        for study, path in specs.items():
            print(f"{study:{width}}  {tomllib.loads(path.read_text('utf-8')).get('title', '')}")
        return
    beside = [path.with_suffix(ending) for path in specs.values() for ending in (".py", ".R")]
    files = specs | {path.name: path for path in beside if path.is_file()}
    name = name.removesuffix(".toml")
    if name not in files:
        raise InputError(unknown("study", name, files))
    print(files[name].read_text("utf-8"), end="")
    for code in files.keys() & {f"{name}.py", f"{name}.R"}:
        print(f"This spec needs {code} beside it: taxosim studies {code} > {code}", file=sys.stderr)
