"""The command ``replay``."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from taxosim.cli.options import RunFolder
from taxosim.errors import InputError, TaxosimError, printable

if TYPE_CHECKING:
    from taxosim.simulation.inspection.replay import Replay
    from taxosim.simulation.variables import Output

_SHOWN = 8


def replay(
    folder: RunFolder,
    sample: Annotated[int, typer.Argument(metavar="SAMPLE", help="The sample's number, from 0.")],
    data: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Save the sample's data.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save its curves as .pdf, .svg or .png.")
    ] = None,
) -> None:
    """Recompute one sample, and say whether it equals what is stored.

    This runs the study's blocks, so replay only a run whose code you trust.
    """
    from taxosim.simulation.inspection.replay import replay_sample
    from taxosim.simulation.runs import Run

    _check_file("--data", data, (".csv",))
    if plot:
        from taxosim.pages.figures import FIGURE_FORMATS

        _check_file("--plot", plot, tuple(f".{format}" for format in FIGURE_FORMATS))
    replayed = replay_sample(Run(folder), sample)
    figures = _figures(replayed, sample) if plot and not replayed.failure else {}
    for line in _describe(replayed, sample):
        print(printable(line))
    if data:
        _save_data(replayed, sample, data)
    if plot:
        _save_figures(figures, plot)
    if differing := replayed.differing():
        raise TaxosimError(f"sample {sample} differs from the stored one in {', '.join(differing)}")


def _check_file(option: str, path: Path | None, endings: tuple[str, ...]) -> None:
    if path and path.suffix.lower() not in endings:
        raise InputError(f"{option} {path}: the file must end in {' or '.join(endings)}")
    if path and not path.parent.is_dir():
        raise InputError(f"{option} {path}: there is no folder {path.parent}")


def _describe(replayed: "Replay", sample: int) -> Iterator[str]:
    from taxosim.simulation.batch import SKIPPED

    study, differing = replayed.study, replayed.differing()
    steps = list(zip(replayed.stored.steps, replayed.stored.status[0], strict=True))
    pending = [key for key, status in steps[1:] or steps if not status]
    if len(pending) == len(steps[1:] or steps) and not differing:
        yield f"Sample {sample} of {study.name} is not stored yet, so nothing is compared."
    else:
        verdict = "differs from" if differing else "equals"
        rest = f" Not stored yet: {', '.join(pending)}." if pending else ""
        if others := [key for key, _ in steps if key not in study.pipeline.repeatable_outputs]:
            rest += f" Not compared, as declared not to repeat: {', '.join(others)}."
        yield f"Sample {sample} of {study.name} {verdict} what is stored.{rest}"
    width = max(len(variable.name) for variable in study.variables)
    failures = replayed.batch.incidents.failures
    failed = {name for _, key in failures for name in study.pipeline.outputs[key]}
    marks = zip(replayed.batch.steps.values(), replayed.batch.status[0], strict=True)
    skipped = {name for names, status in marks if status == SKIPPED for name in names}
    for variable in study.variables:
        if variable.name in failed or variable.name in skipped:
            continue
        values = replayed.batch.values[variable.name]
        yield f"  {variable.name:{width}}  {_summary(variable, values, '.6g')}"
        if variable.name in differing:
            yield f"    now:    {_summary(variable, values, '')}"
            yield f"    stored: {_summary(variable, replayed.stored.values[variable.name], '')}"
    yield from (f"Warning: {cause}" for cause in replayed.batch.warnings.get(sample, ()))
    for failure in dict.fromkeys(failures.values()):
        key = next(key for (_, key), each in failures.items() if each == failure)
        yield f"It fails in {key}:"
        yield from (failure.traceback or failure.cause).splitlines()
    if replayed.stored_failure and not failures:
        yield f"It runs now, but failed in the run: {replayed.stored_failure.cause}"


def _summary(variable: "Output", values: Any, precision: str) -> str:
    flat = values.ravel().tolist()
    texts = [format(x, precision) if isinstance(x, float) else str(x) for x in flat[:_SHOWN]]
    if len(variable.dims) == 1:
        (labels,) = variable.dims.values()
        texts = [f"{label}: {text}" for label, text in zip(labels, texts, strict=False)]
    return ", ".join(texts) + (f", ... ({len(flat):,} values)" if len(flat) > _SHOWN else "")


def _save_data(replayed: "Replay", sample: int, path: Path) -> None:
    from taxosim.pages.folder import replacing_file
    from taxosim.pages.formats import defuse
    from taxosim.simulation.blocks.attempts import cause_of
    from taxosim.simulation.inspection.replay import data_frame

    try:
        data = replayed.study.data(sample)
    except Exception as error:
        raise TaxosimError(f"--data: the generator fails with {cause_of(error)}") from None
    with replacing_file(path) as file:
        defuse(data_frame(data)).to_csv(file, index=False)
    print(f"Saved {path}", file=sys.stderr)


def _figures(replayed: "Replay", sample: int) -> dict[str, Any]:
    from taxosim.pages.figures import figure_style

    with figure_style():
        figures = replayed.study.figures(sample)
    if not figures:
        raise InputError(f"--plot: no analysis of {replayed.study.name} draws a figure")
    return figures


def _save_figures(figures: dict[str, Any], path: Path) -> None:
    from taxosim.pages.figures import save_figure
    from taxosim.pages.folder import replacing_file

    if not figures:
        raise TaxosimError("--plot: the sample fails, so it has no curves")
    for position, (name, figure) in enumerate(figures.items()):
        file = path.with_stem(f"{path.stem}-{name}") if position else path
        with replacing_file(file) as scratch:
            save_figure(figure, scratch)
        print(f"Saved {file}", file=sys.stderr)
