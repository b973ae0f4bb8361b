"""``taxosim.run`` and ``taxosim.resume``: from a spec or a folder to a filled cube."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from taxosim.errors import InputError, Stopped
from taxosim.options import named, shell_line, takes
from taxosim.simulation.batch import step_name
from taxosim.simulation.clusters import Where, connect
from taxosim.simulation.durations import parse_time_limit
from taxosim.simulation.engine.stopping import Stop, stopping
from taxosim.simulation.options import DriverOptions, ResumeOptions, RunOptions
from taxosim.simulation.runs import Run
from taxosim.simulation.store.folder import Folder, check_creatable, driving, refuse_second_driver
from taxosim.simulation.store.manifest import load_manifest
from taxosim.simulation.store.shards import parse_shard

if TYPE_CHECKING:
    from taxosim.simulation.clusters import Pool
    from taxosim.simulation.engine.admission import Admission, Order
    from taxosim.simulation.engine.bookkeeping import Bookkeeper
    from taxosim.simulation.engine.progress import Progress
    from taxosim.simulation.engine.trial import Findings
    from taxosim.simulation.engine.until import Until

# Damage done during a pass is mended by the next, but a failing disk must not keep us for ever.
_PASSES = 3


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

    def load() -> "Order":
        from taxosim.simulation.engine.admission import Order
        from taxosim.simulation.study import study_from

        study = study_from(options)
        shard = parse_shard(options.shard or "1/1", len(study.design.cells), study.samples)
        part = f"-shard-{shard.number}-of-{shard.count}" if shard.count > 1 else ""
        out = Path("runs", study.name + part) if options.out is None else Path(options.out)
        return Order(study, Folder(out), shard, _names(options.redo), discard=options.discard)

    return _launch(load, options, capped=options.sets_size)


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

    def load() -> "Order":
        folder = Folder(Path(options.path))
        stored = load_manifest(folder)
        refuse_second_driver(folder)
        from taxosim.simulation.engine.admission import Order
        from taxosim.simulation.study import restore_study

        copies = stored.copies(folder)
        study = restore_study(stored.spec, stored.sources, stored.origin, options.samples, copies)
        redo = _names(options.redo)
        return Order(study, folder, stored.shard, redo, retry_failed=options.retry_failed)

    return _launch(load, options, capped=options.samples is not None)


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _launch(load: Callable[[], "Order"], options: DriverOptions, *, capped: bool) -> Run:
    advice, limit = "Nothing was started.", options.time_limit
    try:
        with stopping(None if limit is None else parse_time_limit(limit)) as stop:
            order, until = _aim(load(), _names(options.until), capped=capped)
            advice = "Nothing was computed; repeat the command to start again."
            if (admission := _needing_a_driver(order, until)) is None:
                return Run(order.folder.path)
            from taxosim.simulation.engine.progress import Progress

            display = Progress(order.study.name, visible=options.progress)
            order, findings = _try(order, admission, options, stop, display)
            with driving(order.folder) as folder, closing(display):
                books = _open_books(replace(order, folder=folder), until, display)
                stop.defer()
                advice = _how_to_continue(books, until, options)
                _conduct(books, order, findings, until, options, stop, display)
    except Stopped as stopped:
        raise Stopped(f"{str(stopped).rstrip('.')}. {advice}") from stopped.__cause__
    return Run(order.folder.path)


def _aim(order: "Order", goals: list[str], *, capped: bool) -> tuple["Order", "Until | None"]:
    """With goals, an order is for their first round."""
    if not goals:
        return order, None
    if order.shard.count > 1:
        raise InputError(
            f"{named('until')} needs all of a run's samples, and a shard has only some."
        )
    from taxosim.simulation.engine.until import Until, sized

    until = Until.of(order.study, goals, capped=capped)
    return replace(order, study=sized(order.study, until.first)), until


def _needing_a_driver(order: "Order", until: "Until | None") -> "Admission | None":
    """Refusals come before anything slow, and are repeated under the lock."""
    from taxosim.simulation.engine.admission import admit

    admission = admit(order)
    refuse_second_driver(order.folder)
    check_creatable(order.folder)
    if admission.only_converts and not (order.retry_failed or until):
        # A finished run of format 1 stays as the release that made it can read it.
        status = Run(order.folder.path).status()
        if not (status["pending"] or status["damaged"]):
            return None
    return admission


def _try(
    order: "Order", admission: "Admission", options: DriverOptions, stop: Stop, display: "Progress"
) -> tuple["Order", "Findings"]:
    """The trial. An interrupted redo whose results no longer come out is to start afresh."""
    from taxosim.simulation.engine.admission import admit
    from taxosim.simulation.engine.continuity import NotAsStored, check_stored
    from taxosim.simulation.engine.trial import trying

    with trying(admission.study, stop, display) as trial:
        findings = trial.run()
        if options.allow_differences:
            return order, replace(findings, witness=replace(findings.witness, binding=False))
        while admission.kept:
            try:
                check_stored(trial, admission.kept, admission.manifest)
                break
            except NotAsStored as refusal:
                if order.afresh or step_name(refusal.step) not in order.redo:
                    raise
                admission = admit(order := replace(order, afresh=True))
    return order, findings


def _open_books(order: "Order", until: "Until | None", display: "Progress") -> "Bookkeeper":
    """Create or amend the run. Up to the moment that this is done, a stop changes nothing."""
    from taxosim.simulation.engine.admission import admit
    from taxosim.simulation.engine.bookkeeping import Bookkeeper
    from taxosim.simulation.store.rebuilding import rebuild

    admission, folder = admit(order), order.folder
    study, manifest = admission.study, admission.manifest
    if admission.changes:
        display.say(f"Amending {folder.path}, and keeping all its other results:")
        for change in admission.changes:
            display.say(f"  {change}")
    if admission.rebuilt_from:
        rebuild(folder, manifest, [admission.rebuilt_from], study.design_values)
    books = Bookkeeper(study, folder, manifest, admission.limit)
    if manifest.size > study.samples and not until:
        rest = f"; only the first {books.limit:,} are worked on now"
        display.say(
            f"{folder.path} keeps its size of {manifest.size:,} samples"
            f"{rest if books.limit < manifest.size else ', with as many in each cell'}."
        )
    return books


def _conduct(
    books: "Bookkeeper",
    order: "Order",
    findings: "Findings",
    until: "Until | None",
    where: Where,
    stop: Stop,
    display: "Progress",
) -> None:
    from taxosim.simulation.store.inputs import keep_inputs, keep_trial

    folder = books.folder
    keep_inputs(folder, books.manifest, books.study.pipeline.files.contents)
    books.record = replace(books.record, allowed_differences=not findings.witness.binding)
    stored, pool = books.manifest.size, None
    sizes = (
        until.sizes(stored, lambda: Run(folder.path).cube, display.say) if until else [books.limit]
    )
    try:
        with ExitStack() as cluster:
            for number, size in enumerate(sizes):
                if size != books.limit:
                    books.work_on(size)
                _mend(books, display, retry_failed=order.retry_failed and not number)
                if books.tally.pending:
                    if pool is None:
                        _announce(books, display)
                        keep_trial(folder, books.manifest, findings.known)
                        stop.check()
                        pool = cluster.enter_context(connect(where, logs=folder.logs))
                    _compute(books, findings, pool, stop, display)
        books.finish()
    except Stopped as stopped:
        # After a failed write the counts are ahead of the disk.
        if isinstance(stopped.__cause__, OSError):
            display.say("Stopping.")
        else:
            display.finish(books.tally.done, books.tally.total, books.tally.failed)
        raise
    display.finish(books.tally.done, books.tally.total, books.tally.failed)


def _announce(books: "Bookkeeper", display: "Progress") -> None:
    if books.tally.steps_done.any() or books.tally.steps_failed.any():
        for step, name in enumerate(books.manifest.analyses, 1):
            counts = books.tally.of_step(step)
            kept = counts["done"] + counts["failed"]
            display.say(f"{name}: keeping {kept:,} samples, computing {counts['pending']:,}")
    if changes := books.changed_libraries():
        display.say(
            f"Warning: the run began with other libraries ({changes}). New samples may differ "
            "from those that the old ones would have given."
        )


def _compute(
    books: "Bookkeeper", findings: "Findings", pool: "Pool", stop: Stop, display: "Progress"
) -> None:
    """Compute all that is pending. After ``books.work_on`` and ``_mend`` it can be called again."""
    # Only now, so that local workers need not wait for this process to import Dask.
    from taxosim.simulation.engine.driver import Driver

    for _ in range(_PASSES):
        Driver(books, findings, pool, stop, display).run()
        _mend(books, display)
        if not books.tally.pending:
            return
    raise Stopped(f"Files in {books.folder.path} are damaged as fast as they are written.")


def _mend(books: "Bookkeeper", display: "Progress", *, retry_failed: bool = False) -> None:
    if damaged := books.writer.mend(retry_failed=retry_failed):
        more = f" and {len(damaged) - 1:,} more" if len(damaged) > 1 else ""
        display.say(f"Damaged: {damaged[0]}{more}. What was lost will be computed again.")


def _how_to_continue(books: "Bookkeeper", until: "Until | None", where: DriverOptions) -> str:
    words = ["taxosim", "resume", str(books.folder.path)]
    if until:
        words += [word for goal in until.goals for word in ("--until", goal.text)]
        words += ["--samples", str(until.cap)] if until.cap else []
    elif books.limit != books.manifest.size:
        words += ["--samples", str(books.limit)]
    for field in fields(Where):
        if field.name != "client" and (value := getattr(where, field.name)):
            words += [f"--{field.name.replace('_', '-')}", *([] if value is True else [str(value)])]
    words += ["--allow-differences"] * where.allow_differences
    return f"The run is intact. To continue:\n  {shell_line(words)}"
