"""``taxosim.run`` and ``taxosim.resume``: from a spec or a folder to a filled cube."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from taxosim.durations import parse_time_limit
from taxosim.errors import Stopped
from taxosim.options import takes
from taxosim.simulation.options import DriverOptions, ResumeOptions, RunOptions
from taxosim.simulation.runs import Run
from taxosim.simulation.store.folder import Folder, refuse_second_driver
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.shards import parse_shard
from taxosim.stopping import Stop, stopping

if TYPE_CHECKING:
    from taxosim.simulation.launch import Launch


@takes(RunOptions)
def run(options: RunOptions) -> Run:
    """Run a study, or continue, extend or amend the run that the folder ``out`` holds.

    Returns
    -------
    Run
        A failed sample raises nothing: see ``Run.status``.

    Raises
    ------
    InputError
        The spec or an option is refused, before any work.
    Stopped
        A time limit, a signal or a full disk ended the run early. What was finished is stored.

    Examples
    --------
    >>> run = taxosim.run("study1a", samples=10, workers=1, progress=False)
    >>> run.status()["done"]
    10
    """

    def prepare(stop: Stop) -> "Launch":
        from taxosim.simulation.launch import Launch
        from taxosim.simulation.study import study_from

        study = study_from(options)
        tiling = study.pipeline.tiling
        shard = parse_shard(options.shard or "1/1", tiling.cells, study.samples, tiling.size)
        part = f"-shard-{shard.number}-of-{shard.count}" if shard.count > 1 else ""
        out = Path("runs", study.name + part) if options.out is None else Path(options.out)
        return Launch(
            study, Folder(out), shard, options, stop, options.sets_size, discard=options.discard
        )

    return _stoppably(prepare, options)


@takes(ResumeOptions)
def resume(options: ResumeOptions) -> Run:
    """Continue a run from the spec stored in it, and mend any damage.

    This executes the blocks that the run names, so resume only a run that you trust.

    Returns
    -------
    Run
        As ``run`` returns it, whose errors it raises too.

    Examples
    --------
    >>> taxosim.resume("runs/example", samples=24, workers=1, progress=False).status()["done"]
    24
    """

    def prepare(stop: Stop) -> "Launch":
        folder, sized = Folder(Path(options.path)), options.samples is not None
        stored = load_manifest(folder)
        refuse_second_driver(folder)
        from taxosim.simulation.launch import Launch
        from taxosim.simulation.study import restore_study

        study = restore_study(folder, stored, options.samples)
        return Launch(
            study, folder, stored.shard, options, stop, sized, retry_failed=options.retry_failed
        )

    return _stoppably(prepare, options)


def _stoppably(prepare: Callable[[Stop], "Launch"], options: DriverOptions) -> Run:
    """The machinery is imported only once a signal is caught, since that takes a moment."""
    launch, limit = None, options.time_limit
    try:
        with stopping(None if limit is None else parse_time_limit(limit)) as stop:
            launch = prepare(stop)
            launch.carry_out()
    except Stopped as stopped:
        advice = launch.how_to_continue() if launch else "Nothing was started."
        raise Stopped(f"{str(stopped).rstrip('.')}. {advice}") from stopped.__cause__
    return Run(launch.folder.path)
