"""One launch, from a study and a folder to a filled cube."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

from taxosim.clusters import Where
from taxosim.errors import InputError, Stopped, unknown
from taxosim.options import named, shell_line
from taxosim.progress import Progress
from taxosim.simulation.batch import GENERATOR, step_name
from taxosim.simulation.changes import doubt
from taxosim.simulation.changes.amendment import Amendment, plan_amendment
from taxosim.simulation.changes.edits import Edits, find_edits
from taxosim.simulation.checks.trial import Trial, checking, try_study
from taxosim.simulation.driver.bookkeeping import Bookkeeper
from taxosim.simulation.driver.loop import Driver
from taxosim.simulation.driver.places import Places
from taxosim.simulation.options import DriverOptions
from taxosim.simulation.runner.runner import Runner
from taxosim.simulation.runner.serving import Server
from taxosim.simulation.runs import Run
from taxosim.simulation.store.folder import (
    Folder,
    check_creatable,
    driving,
    holds_a_run,
    refuse_second_driver,
)
from taxosim.simulation.store.inputs import keep_inputs, keep_trial
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.rebuilding import rebuild
from taxosim.simulation.store.shards import Shard
from taxosim.simulation.study import Study
from taxosim.simulation.usercode.unlisted_files import MISSING, UnlistedFiles, moved
from taxosim.stopping import Stop
from taxosim.text import first_few

if TYPE_CHECKING:
    from taxosim.simulation.driver.precision import Until

_PASSES = 3
"""Damage done during a pass is mended by the next, but a failing disk must not keep us for ever."""


@dataclass
class Launch:
    study: Study
    folder: Folder
    shard: Shard
    options: DriverOptions
    stop: Stop
    sized: bool
    """Whether the size is given by the command, and not left to the spec."""
    discard: bool = False
    retry_failed: bool = False

    def __post_init__(self) -> None:
        self._display = Progress(self.study.name, visible=self.options.progress)
        self._unlisted = UnlistedFiles()
        self._books: Bookkeeper | None = None
        self._until = self._goals()
        if self._until:
            self.study, self.sized = self.study.sized(self._until.first), True

    def carry_out(self) -> None:
        """All refusals come before the folder is touched, and the quick ones first."""
        with closing(self._display):
            old = self._stored()
            self.study = self.study.as_in(old) if old else self.study
            with checking(self.study, self.stop, self._display) as runner:
                amendment = self._plan(old)
                refuse_second_driver(self.folder)
                check_creatable(self.folder)
                runner.start()
                edits = old and self._edits(old, runner)
                trial = try_study(self.study, runner, self._display)
                if amendment and edits:
                    amendment = self._check_stored(amendment, edits, runner)
                self._unlisted.add(runner.read)
                with driving(self.folder) as folder:
                    if self._stored() != old:
                        raise InputError(
                            f"{folder.path} was changed meanwhile. Repeat the command."
                        )
                    self._books = books = self._open_books(folder, amendment)
                    self.stop.defer()
                    keep_inputs(folder, books.manifest, self.study.files.contents)
                    self._compute_to_the_end(books, trial, runner)

    def how_to_continue(self) -> str:
        if (books := self._books) is None:
            return "Nothing was computed; repeat the command to start again."
        words = ["taxosim", "resume", str(self.folder.path)]
        if until := self._until:
            words += [word for goal in until.goals for word in ("--until", goal.text)]
            words += ["--samples", str(until.cap)] if until.cap else []
        elif books.limit != books.manifest.size:
            words += ["--samples", str(books.limit)]
        for name in [*(field.name for field in fields(Where)), "allow_differences"]:
            if name != "client" and (value := getattr(self.options, name)):
                words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
        return f"The run is intact. To continue:\n  {shell_line(words)}"

    def _goals(self) -> "Until | None":
        if not (goals := _listed(self.options.until)):
            return None
        if self.shard.count > 1:
            raise InputError(
                f"{named('until')} needs all of a run's samples, and a shard has only some."
            )
        from taxosim.simulation.driver.precision import Until

        return Until.of(self.study, goals, capped=self.sized)

    def _stored(self) -> Manifest | None:
        return load_manifest(self.folder) if holds_a_run(self.folder) else None

    def _redo(self) -> list[str]:
        """The keys of the steps to redo."""
        keys = {step_name(key): key for key in reversed(self.study.pipeline.outputs)}
        names = [name.strip() for text in _listed(self.options.redo) for name in text.split(",")]
        for name in (name for name in names if name not in keys):
            raise InputError(f"{named('redo')}: {unknown('analysis', name, reversed(keys))}")
        return list(keys.values()) if GENERATOR in names else [keys[name] for name in names]

    def _plan(self, old: Manifest | None) -> Amendment | None:
        redo = self._redo()
        if old is None:
            return None
        if str(old.shard) != str(self.shard):
            raise InputError(
                f"{self.folder.path} holds {old.shard}, not {self.shard}. "
                f"Choose another folder with {named('out')}."
            )
        if old.shard.tile != self.shard.tile:
            raise InputError(
                "Shards take whole tiles, so `tile` cannot change: merge the shards first."
            )
        return plan_amendment(self.folder, old, self.study, redo, discard=self.discard)

    def _edits(self, old: Manifest, runner: Runner) -> Edits:
        old = replace(old, unlisted=moved(old.unlisted, old.origin, self.study.origin))
        runner.call(Server.wait)  # It has then read whatever importing the blocks reads.
        self._unlisted.add({path: x != MISSING for path, x in old.unlisted.items()} | runner.read)
        new = replace(self.study.manifest(), unlisted=self._unlisted.digests)
        return find_edits(old, new, executing=True)

    def _check_stored(self, amendment: Amendment, edits: Edits, runner: Runner) -> Amendment:
        """What stays must still hold, and what goes must have a working successor."""
        redo = self._redo()
        keep_rest = self.options.keep_rest
        amendment = doubt.settle_edits(amendment, edits, runner, redo, keep_rest=keep_rest)
        if not self.options.allow_differences:
            amendment = doubt.check_kept(amendment, runner, redo)
        doubt.check_data_can_be_had(amendment, retry_failed=self.retry_failed)
        if not self.discard:
            doubt.check_new_code(amendment, runner)
        return amendment

    def _open_books(self, folder: Folder, amendment: Amendment | None) -> Bookkeeper:
        """Create or amend the run. Until this is done, a stop changes nothing."""
        study, say = self.study, self._display.say
        manifest = replace(study.manifest(), shard=self.shard, unlisted=self._unlisted.digests)
        if amendment:
            manifest, old = (
                amendment.manifest(manifest, sized=self.sized),
                amendment.stored.manifest,
            )
            if amendment.changes:
                say(f"Amending {folder.path}, and keeping all its other results:")
                say("\n".join(f"  {change}" for change in amendment.changes))
            if (old.format_version, old.identity) != (manifest.format_version, manifest.identity):
                rebuild(folder, manifest, [amendment.stored], study.pipeline.conditions)
        limit = manifest.size if study.samples >= manifest.requested else study.samples
        if manifest.size > study.samples and not self._until:
            rest = f"; only the first {limit:,} are worked on now"
            say(
                f"{folder.path} keeps its size of {manifest.size:,} samples"
                f"{rest if limit < manifest.size else ', with as many in each cell'}."
            )
        books = Bookkeeper(study, folder, manifest, limit, self._unlisted)
        books.record = replace(
            books.record,
            allowed_differences=self.options.allow_differences,
            until=_listed(self.options.until),
        )
        return books

    def _compute_to_the_end(self, books: Bookkeeper, trial: Trial, runner: Runner) -> None:
        """In one round, or in as many as the goals take. Workers start when they are needed."""
        folder, display, begun = books.folder, self._display, False
        sizes = iter([books.limit])
        if self._until:
            sizes = self._until.sizes(
                books.manifest.size, lambda: Run(folder.path).cube, display.say
            )
        try:
            with closing(Places(self.study, trial, runner, self.options, folder.logs)) as places:
                for number, size in enumerate(sizes):
                    if size != books.limit:
                        books.work_on(size)
                    self._mend(books, retry_failed=self.retry_failed and not number)
                    if books.tally.pending and not begun:
                        self._announce(books)
                        keep_trial(folder, books.manifest, trial.results)
                        self.stop.check()
                        begun = True
                    self._compute_pending(books, trial, places)
            books.finish()
        except Stopped as stopped:
            if isinstance(stopped.__cause__, OSError):  # The counts are ahead of the disk.
                display.say("Stopping.")
            else:
                display.finish(books.tally.done, books.tally.total, books.tally.failed)
            raise
        display.finish(books.tally.done, books.tally.total, books.tally.failed)
        if books.blocks_wrote:
            display.say(f"The files that blocks wrote are in {folder.written}.")

    def _compute_pending(self, books: Bookkeeper, trial: Trial, places: Places) -> None:
        # Bundled blocks never hang.
        slowest = trial.slowest if self.study.pipeline.codes else math.inf
        for _ in range(_PASSES):
            if not books.tally.pending:
                return
            Driver(books, slowest, self.stop, self._display).run(places.windows())
            self._mend(books)
        if books.tally.pending:
            raise Stopped(f"Files in {books.folder.path} are damaged as fast as they are written.")

    def _mend(self, books: Bookkeeper, *, retry_failed: bool = False) -> None:
        if damaged := books.writer.mend(retry_failed=retry_failed):
            files = first_few(map(str, damaged), 1)
            self._display.say(f"Damaged: {files}. What was lost will be computed again.")

    def _announce(self, books: Bookkeeper) -> None:
        if books.tally.steps_done.any() or books.tally.steps_failed.any():
            for step, name in enumerate(books.manifest.analyses, 1):
                counts = books.tally.of_step(step)
                kept, pending = counts["done"] + counts["failed"], counts["pending"]
                self._display.say(f"{name}: keeping {kept:,} samples, computing {pending:,}")
        if changes := books.changed_libraries():
            self._display.say(
                f"Warning: the run began with other libraries ({changes}). New samples may differ "
                "from those that the old ones would have given."
            )


def _listed(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())
