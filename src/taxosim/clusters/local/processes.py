"""The worker processes of one machine: the user's own, or the node of a job.

Dask's nanny starts workers through ``multiprocessing``, which runs the user's script again in each
and leaves them in reach of the terminal's Ctrl-C. So we start them ourselves.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from taxosim.clusters.pool import Invitation, Log, Pool
from taxosim.errors import TaxosimError
from taxosim.processes.child import Child

_PROGRAM = "taxosim.clusters.local.worker"
_ATTEMPTS = 5


class WorkerProcesses:
    """Keeps ``size`` workers. They start importing at once, and join when they are invited."""

    def __init__(self, size: int, write: Callable[[str], None]) -> None:
        self._write = write
        self._workers = [self._start() for _ in range(size)]
        self._false_starts = [0] * size

    def invite(self, invitation: Invitation) -> None:
        for worker in self._workers:
            _invite(worker, invitation)

    def alive(self) -> int:
        return sum(worker.alive for worker in self._workers)

    def replace_dead(self, invitation: Invitation) -> None:
        """Raises ``TaxosimError`` when a worker dies again and again before it has joined."""
        for slot, worker in enumerate(self._workers):
            if worker.alive:
                continue
            self._write(f"worker {worker.pid} ended: {worker.end()}")
            joined = not worker.replies.empty()
            self._false_starts[slot] = 0 if joined else self._false_starts[slot] + 1
            if self._false_starts[slot] >= _ATTEMPTS:
                raise TaxosimError(f"a worker died {_ATTEMPTS} times in a row while starting")
            self._workers[slot] = self._start()
            _invite(self._workers[slot], invitation)

    def close(self) -> None:
        for worker in self._workers:
            worker.end()

    def _start(self) -> Child:
        return Child(_PROGRAM, lambda line: self._write(line.rstrip("\r\n")))


def _invite(worker: Child, invitation: Invitation) -> None:
    # The scheduler refuses a name that it knows, and may not have noticed a death yet.
    worker.send((f"{invitation.job}/{uuid.uuid4().hex[:8]}", invitation))


@contextmanager
def local_cluster(workers: int, log: Log, *, dashboard: bool) -> Iterator[Pool]:
    with closing(WorkerProcesses(workers, log.write)) as processes:
        # Imported only now, so that this process and the workers import Dask side by side.
        from taxosim.clusters.servers import managed_pool, start_scheduler

        with (
            log.capturing_dask(),
            start_scheduler("127.0.0.1", dashboard=dashboard) as scheduler,
        ):
            invitation = scheduler.invitation()
            processes.invite(invitation)

            def replace_lost() -> None:
                try:
                    processes.replace_dead(invitation)
                except TaxosimError as error:
                    raise TaxosimError(f"{error}. Its log ends:\n{log.tail()}") from None

            with closing(processes), managed_pool(scheduler, replace_lost, every=0.25) as pool:
                yield pool
