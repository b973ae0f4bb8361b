"""Work that would be done before a cluster had started goes to the trial's runner."""

from concurrent.futures import CancelledError, ThreadPoolExecutor

from taxosim.clusters.pool import Log
from taxosim.simulation.batch import Work
from taxosim.simulation.driver.task import Payload, perform
from taxosim.simulation.driver.window import Flight, Window
from taxosim.simulation.runner.runner import Runner

_SECONDS, _SECONDS_ON_ONE_CORE = 2.0, 10.0
"""Starting a cluster takes over a second. One of a single worker gains no time at all."""
SLOWEST_SECONDS = 0.5
"""Where the trial has met a slower sample, the cluster starts at once."""


class Nearby(Window):
    """One task at a time, in a thread, so that the driver books results meanwhile."""

    def __init__(self, runner: Runner, payload: Payload, workers: int, log: Log) -> None:
        super().__init__()
        self.most_seconds = _SECONDS if workers > 1 else _SECONDS_ON_ONE_CORE
        self._runner, self._payload, self._closed = runner, payload, False
        self._thread = ThreadPoolExecutor(1)
        runner.study, runner.show, runner.watch = payload.study, log.write, self._watch

    def slots(self) -> int:
        return 1

    def room(self, slots: int, seconds: float) -> int:
        return 2 - len(self)

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown(cancel_futures=True)

    def explain(self, error: BaseException) -> BaseException:
        return error

    def _launch(self, works: list[Work], patiences: list[float]) -> list[Flight]:
        return [
            self._thread.submit(perform, self._runner, self._payload, work, patience)
            for work, patience in zip(works, patiences, strict=True)
        ]

    def _watch(self, *_: object) -> None:
        if self._closed:
            raise CancelledError
