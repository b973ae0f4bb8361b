"""Books each task's outcome: into the cube, the counts and the run's provenance."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from taxosim import environment
from taxosim.simulation.batch import Failure
from taxosim.simulation.driver.task import Delivery
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import DriverRecord, Manifest, now
from taxosim.simulation.store.verification import Tally
from taxosim.simulation.store.writer import Writer
from taxosim.simulation.study import Study
from taxosim.simulation.usercode.unlisted_files import UnlistedFiles

FLUSH_SECONDS = 3.0


class Bookkeeper:
    """One driver's account of a run's first ``limit`` samples."""

    def __init__(
        self, study: Study, folder: Folder, manifest: Manifest, limit: int, unlisted: UnlistedFiles
    ) -> None:
        self.study, self.manifest, self.folder, self._unlisted = study, manifest, folder, unlisted
        self.last_failure: Failure | None = None
        self.record = self._saved = DriverRecord(now(), study.versions, environment.commit(), [])
        self.blocks_wrote = False
        self._flushed = time.monotonic()
        self._start: float | None = None
        self._worked = np.zeros(len(manifest.steps), dtype=bool)
        self.work_on(limit)

    def work_on(self, limit: int) -> None:
        """Turn to the study's first ``limit`` samples, extending the run if it has fewer.

        This can be repeated between drivers' loops. ``mend`` then counts what is pending.
        """
        if limit > self.manifest.size:
            spec = {**self.manifest.spec, "samples": limit}
            self.manifest = replace(self.manifest, spec=spec, requested=limit)
        self._save()
        self.limit, self.writer = limit, Writer(self.folder, self.manifest, limit)

    @property
    def tally(self) -> Tally:
        return self.writer.tally

    @property
    def any_success(self) -> bool:
        """Whether an analysis that this driver computes is done in any sample of the run."""
        done = self.tally.steps_done
        return bool(done[1:][self._worked[1:]].any() if len(done) > 1 else done[0])

    def changed_libraries(self) -> str:
        """The numerical libraries whose versions are not those that created the run."""
        return "; ".join(
            f"{name} {old}, now {new}"
            for name, old, new in environment.differences(
                self.manifest.versions, self.record.versions
            )
            if environment.is_numerical(name) and "absent" not in (old, new)
        )

    def book(self, delivery: Delivery, slow: Sequence[dict[str, Any]] = ()) -> None:
        outcome, batch = delivery.outcome, delivery.outcome.batch
        self._unlisted.check()
        if self._unlisted.add(delivery.read):
            self._save()  # Before any result that depends on them.
        self.blocks_wrote |= bool(delivery.written)
        self.folder.write({self.folder.written / n: x for n, x in delivery.written.items()})
        if self._start is None:
            # The wait for the first worker, hours in a queue, is no part of the speed.
            self._start = time.monotonic() - batch.wall_seconds
        self.writer.add(batch)
        self.last_failure = next(iter(batch.failures.values()), self.last_failure)
        self._worked |= batch.status.any(axis=0)
        self.record = replace(
            self.record,
            processors=sorted({*self.record.processors, outcome.processor}),
            samples=self.record.samples + len(batch.samples) - len(dict(outcome.overdue)),
            wall_seconds=time.monotonic() - self._start,
            processor_seconds=self.record.processor_seconds + batch.processor_seconds,
            slow=list(slow),
        )

    def flush_if_due(self) -> None:
        if time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        self.writer.flush()
        if self.record != self._saved:
            self._save()
        self._flushed = time.monotonic()

    def finish(self) -> None:
        """Record that nothing is left to compute."""
        self.manifest = replace(self.manifest, redoing=[])
        self._save()

    def _save(self) -> None:
        own = [self.record] if self.record.samples or self.record.slow else []
        legs = [*self.manifest.legs, *own]
        replace(self.manifest, legs=legs, unlisted=self._unlisted.digests).save(self.folder)
        self._saved = self.record
