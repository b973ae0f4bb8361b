"""Where a launch computes: beside the driver while that is sooner, and then on a cluster."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from taxosim.clusters import Pool, connect
from taxosim.clusters.pool import Log
from taxosim.simulation.checks.trial import Trial
from taxosim.simulation.driver.nearby import SLOWEST_SECONDS, Nearby
from taxosim.simulation.driver.task import Payload
from taxosim.simulation.driver.window import Window
from taxosim.simulation.options import DriverOptions
from taxosim.simulation.runner.runner import Runner
from taxosim.simulation.study import Study
from taxosim.simulation.usercode.data_files import DataFiles


class Places:
    """The cluster starts when it is first needed, and stays until this is closed."""

    def __init__(
        self, study: Study, trial: Trial, runner: Runner, options: DriverOptions, logs: Path
    ) -> None:
        self._files, self._runner, self._options, self._logs = study.files, runner, options, logs
        self._quick = min(trial.slowest, trial.seconds) < SLOWEST_SECONDS
        self._payload = Payload(
            replace(trial.study, files=DataFiles(study.files.digests)),
            trial.for_workers.only([]) if options.allow_differences else trial.for_workers,
            trial.seconds,
            study.pipeline.repeatable_outputs if study.pipeline.codes else {},
        )
        self._cluster = ExitStack()
        self._pool: Pool | None = None

    def windows(self) -> Iterator[Window]:
        self._files.unpack()
        options = self._options
        if not self._pool and self._quick and (workers := options.local_workers):
            yield Nearby(self._runner, self._payload, workers, Log(self._logs))
        self._runner.close()
        self._pool = self._pool or self._cluster.enter_context(connect(options, logs=self._logs))
        from taxosim.simulation.driver.cluster import OnCluster

        theirs = options.client is not None or options.scheduler is not None
        yield OnCluster(self._pool, self._payload, self._files.contents, may_grow=theirs)

    def close(self) -> None:
        self._cluster.close()
