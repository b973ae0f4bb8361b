"""``taxosim.run`` and ``taxosim.resume``: from a spec or a folder to a filled cube."""

import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taxosim.clusters import Where, connect
from taxosim.engine.durations import parse_time_limit
from taxosim.engine.stopping import Stop, stopping
from taxosim.errors import InputError, Stopped
from taxosim.runs import Run
from taxosim.store.folder import Folder
from taxosim.store.lock import driving, refuse_second_driver
from taxosim.store.manifest import load_manifest

if TYPE_CHECKING:
    from taxosim.engine.ledger import Ledger
    from taxosim.engine.progress import Progress
    from taxosim.study.study import Study

# Damage done during a pass is mended by the next, but a failing disk must not keep us for ever.
_PASSES = 3


def run(
    spec: str | Path | Mapping[str, Any],
    *,
    samples: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    time_limit: str | float | None = None,
    progress: bool = True,
    **where: Any,
) -> Run:
    """Run a study, or continue or extend the run that ``out`` holds (``runs/<name>`` by default).

    ``spec`` is a path, the name of a bundled study or a dict, and ``overrides`` changes it by
    dotted keys. ``where`` is one of ``workers``, ``cluster``, ``scheduler`` (with ``tls_ca``,
    ``tls_cert`` and ``tls_key``) and ``client``. A failed sample raises nothing: see
    ``Run.status``. A time limit, a signal or a full disk raises ``Stopped``.
    """

    def load() -> tuple["Study", Folder]:
        from taxosim.study.study import load_study

        study = load_study(spec, samples=samples, seed=seed, overrides=overrides)
        return study, Folder(Path("runs", study.name) if out is None else Path(out))

    return _launch(load, Where(**where), time_limit, progress=progress, retry_failed=False)


def resume(
    path: str | os.PathLike[str],
    *,
    samples: int | None = None,
    retry_failed: bool = False,
    time_limit: str | float | None = None,
    progress: bool = True,
    **where: Any,
) -> Run:
    """Continue a run from the spec stored in it. This executes the blocks that it names.

    ``retry_failed`` computes the failed samples again, from the same random streams. The other
    options are those of ``run``.
    """

    def load() -> tuple["Study", Folder]:
        folder = Folder(Path(path))
        stored = load_manifest(folder)
        refuse_second_driver(folder)
        from taxosim.study.study import restore_study

        return restore_study(stored.spec, stored.sources, stored.origin, samples=samples), folder

    return _launch(load, Where(**where), time_limit, progress=progress, retry_failed=retry_failed)


def _launch(
    load: Callable[[], tuple["Study", Folder]],
    where: Where,
    time_limit: str | float | None,
    *,
    progress: bool,
    retry_failed: bool,
) -> Run:
    loaded = None
    try:
        with stopping(None if time_limit is None else parse_time_limit(time_limit)) as stop:
            study, folder = loaded = load()
            _conduct(study, folder, where, stop, progress=progress, retry_failed=retry_failed)
    except Stopped as stopped:
        advice = _how_to_continue(*loaded, where) if loaded else "Nothing was started."
        raise Stopped(f"{str(stopped).rstrip('.')}. {advice}") from stopped.__cause__
    return Run(folder.path)


def _conduct(
    study: "Study", folder: Folder, where: Where, stop: Stop, *, progress: bool, retry_failed: bool
) -> None:
    from taxosim.engine.admission import admit

    # Refusals come before anything slow, and are repeated under the lock.
    admit(study, folder)
    refuse_second_driver(folder)
    _check_creatable(folder)

    from taxosim.engine.ledger import Ledger
    from taxosim.engine.progress import Progress

    _prepare(study)
    stop.defer()
    with driving(folder) as folder, closing(Progress(study.name, visible=progress)) as display:
        manifest = admit(study, folder)
        manifest.save(folder)
        folder.ensure({folder.sources / n: text.encode() for n, text in study.sources.items()})
        if manifest.target > study.samples:
            display.say(
                f"{folder.path} keeps its size of {manifest.target:,} samples; "
                f"only the first {study.samples:,} are worked on now."
            )
        ledger = Ledger(study, folder, manifest)
        _mend(ledger, display, retry_failed=retry_failed)
        try:
            if ledger.tally.pending:
                stop.check()
                _compute(ledger, folder, where, stop, display)
        except Stopped as stopped:
            # After a failed write the counts are ahead of the disk.
            if isinstance(stopped.__cause__, OSError):
                display.say("Stopping.")
            else:
                display.finish(ledger.tally)
            raise
        display.finish(ledger.tally)


def _prepare(study: "Study") -> None:
    from taxosim.engine.isolation import prepare_isolated
    from taxosim.engine.task import Parcel

    # Users' code is worth the start of another process; the bundled blocks do not crash.
    if study.sources:
        prepare_isolated(Parcel.of(study))
    else:
        study.prepare()


def _compute(
    ledger: "Ledger", folder: Folder, where: Where, stop: Stop, display: "Progress"
) -> None:
    if changes := ledger.changed_libraries():
        display.say(
            f"Warning: the run began with other libraries ({changes}). New samples may differ "
            "from those that the old ones would have given."
        )
    with connect(where, logs=folder.logs) as pool:
        # Only now, so that local workers need not wait for this process to import Dask.
        from taxosim.engine.driver import Driver

        for _ in range(_PASSES):
            Driver(ledger, pool, stop, display).run()
            _mend(ledger, display)
            if not ledger.tally.pending:
                return
    raise Stopped(f"Files in {folder.path} are damaged as fast as they are written.")


def _mend(ledger: "Ledger", display: "Progress", *, retry_failed: bool = False) -> None:
    if damaged := ledger.mend(retry_failed=retry_failed):
        more = f" and {len(damaged) - 1:,} more" if len(damaged) > 1 else ""
        display.say(f"Damaged: {damaged[0]}{more}. The samples there will be computed again.")


def _check_creatable(folder: Folder) -> None:
    """A new run in a place that can hold none is bad input, not a stop."""
    if not folder.manifest.exists():
        path = folder.path.absolute()
        nearest = next(place for place in (path, *path.parents) if place.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise InputError(f"Cannot create {folder.path}: {nearest} is not a writable folder.")


def _how_to_continue(study: "Study", folder: Folder, where: Where) -> str:
    if not folder.manifest.exists():
        return "Nothing was computed; repeat the command to start again."
    words = ["taxosim", "resume", str(folder.path)]
    if load_manifest(folder).target != study.samples:
        words += ["--samples", str(study.samples)]
    for field in fields(where):
        if field.name != "client" and (value := getattr(where, field.name)) is not None:
            words += [f"--{field.name.replace('_', '-')}", str(value)]
    return f"The run is intact. To continue:\n  {shlex.join(words)}"
