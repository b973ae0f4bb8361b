"""The worker processes of one machine: the user's own, or the node of a job.

Dask's nanny starts workers through ``multiprocessing``, which runs the user's script again in each
and leaves them in reach of the terminal's Ctrl-C. These are guarded subprocesses, which read
their orders from a pipe.
"""

import json
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from typing import IO, cast

from taxosim.errors import TaxosimError
from taxosim.simulation.clusters.pool import Log, Orders, Pool
from taxosim.simulation.guarded import Guarded, program

READY = "taxosim worker ready"

_ATTEMPTS = 5


class WorkerProcesses:
    """Keeps ``size`` workers. They start importing at once, and join when they get orders."""

    def __init__(self, size: int, write: Callable[[str], None]) -> None:
        self._write = write
        self._workers = [_Process(write) for _ in range(size)]
        self._false_starts = [0] * size

    def dispatch(self, orders: Orders) -> None:
        for worker in self._workers:
            worker.send(orders)

    def alive(self) -> int:
        return sum(worker.process.poll() is None for worker in self._workers)

    def replace_dead(self, orders: Orders) -> None:
        """Raises ``TaxosimError`` when a worker dies again and again before it has joined."""
        for slot, worker in enumerate(self._workers):
            if worker.process.poll() is None:
                continue
            worker.release()
            worker.reap(timeout=1)
            self._write(f"worker {worker.process.pid} ended with code {worker.process.returncode}")
            self._false_starts[slot] = 0 if worker.ready else self._false_starts[slot] + 1
            if self._false_starts[slot] >= _ATTEMPTS:
                raise TaxosimError(f"a worker died {_ATTEMPTS} times in a row while starting")
            self._workers[slot] = _Process(self._write)
            self._workers[slot].send(orders)

    def close(self) -> None:
        for worker in self._workers:
            worker.release()
        deadline = time.monotonic() + 1
        for worker in self._workers:
            worker.reap(timeout=max(0, deadline - time.monotonic()))


class _Process:
    """One worker process, and the thread that passes on what it prints."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self.ready = False
        self._guarded = Guarded(
            program("taxosim.simulation.clusters.local.worker"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        self.process = self._guarded.process
        self._pipe = cast(IO[str], self.process.stdin)
        self._reader = threading.Thread(target=self._read, args=(write,), daemon=True)
        self._reader.start()

    def send(self, orders: Orders) -> None:
        # The scheduler refuses a name that it knows, and may not have noticed a death yet.
        message = {"name": f"{orders.job}/{uuid.uuid4().hex[:8]}", "orders": asdict(orders)}
        with suppress(OSError):  # The worker is dead: EPIPE, or on Windows EINVAL.
            print(json.dumps(message), file=self._pipe, flush=True)

    def release(self) -> None:
        with suppress(OSError):
            self._pipe.close()

    def reap(self, *, timeout: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        self._guarded.end()
        self._reader.join(timeout=1)

    def _read(self, write: Callable[[str], None]) -> None:
        with cast(IO[str], self.process.stdout) as output:
            for line in output:
                if line.rstrip().endswith(READY):
                    self.ready = True
                else:
                    write(line.rstrip("\n"))


@contextmanager
def local_cluster(workers: int, log: Log, *, dashboard: bool) -> Iterator[Pool]:
    with closing(WorkerProcesses(workers, log.write)) as processes:
        # Imported only now, so that this process and the workers import Dask side by side.
        from taxosim.simulation.clusters.servers import managed_pool, start_scheduler

        with (
            log.capturing_dask(),
            start_scheduler("127.0.0.1", dashboard=dashboard) as scheduler,
        ):
            orders = scheduler.orders()
            processes.dispatch(orders)

            def replace_lost() -> None:
                try:
                    processes.replace_dead(orders)
                except TaxosimError as error:
                    raise TaxosimError(f"{error}. Its log ends:\n{log.tail()}") from None

            with closing(processes), managed_pool(scheduler, replace_lost, every=0.25) as pool:
                yield pool
