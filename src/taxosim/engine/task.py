"""What a worker does with a batch of samples."""

import os
import pickle
import socket
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from taxosim.engine import environment
from taxosim.errors import InputError
from taxosim.study.batch import Batch

if TYPE_CHECKING:
    from taxosim.study.study import Study

OVERRUN_SECONDS = 3.0
_PARTS = 8


class WorkerRefused(InputError):
    """A worker would not compute the driver's numbers."""


@dataclass(frozen=True)
class Outcome:
    """The results of a task's first samples, usually all. ``crashes`` ended their process."""

    batch: Batch
    crashes: int
    wall_seconds: float
    processor: str


@dataclass(frozen=True)
class Parcel:
    """A study as it travels with each task, so that no worker needs a file or any setting up.

    It stays pickled until the worker is found fit, and the scheduler never unpickles it.
    """

    study: bytes
    numerics: dict[str, str]

    @classmethod
    def of(cls, study: "Study") -> "Parcel":
        return cls(cloudpickle.dumps(study), environment.numerics())

    def admit_worker(self) -> None:
        if found := environment.differences(self.numerics, environment.numerics()):
            listed = "; ".join(f"{key} is {its}, not {ours}" for key, ours, its in found)
            raise WorkerRefused(
                f"A worker on {socket.gethostname()} has other numerics than the driver and was "
                f"refused: {listed}. Give all workers the driver's environment."
            )

    def compute(self, samples: NDArray[np.int64]) -> Batch:
        """All these samples, on a worker that is fit for them."""
        self.admit_worker()
        with _ONE_THREAD:
            return self.unpack().compute(samples)

    def unpack(self) -> "Study":
        return _unpickle(self.study)


@lru_cache(maxsize=2)
def _unpickle(pickled: bytes) -> "Study":
    study: Study = pickle.loads(pickled)
    return study


class _OneThread:
    """Holds BLAS to one thread while any of our tasks runs, and then restores it.

    The workers of a user's own cluster may use more, which would change the order of sums.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks = 0
        self._limits = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._tasks and os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                self._limits.enter_context(threadpool_limits(1))
            self._tasks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._tasks -= 1
            if not self._tasks:
                self._limits.close()


_ONE_THREAD = _OneThread()


def compute_batch(parcel: Parcel, samples: NDArray[np.int64]) -> Outcome:
    """Samples may cost far more than the last ones did, so a task that overruns ends early."""
    parcel.admit_worker()
    parcel.unpack()  # Before the clock starts, since the first time it imports the blocks.
    batches, start = [], time.perf_counter()
    with _ONE_THREAD:
        for part in np.array_split(samples, min(_PARTS, len(samples))):
            batches.append(parcel.compute(part))
            if time.perf_counter() - start > OVERRUN_SECONDS:
                break
    return Outcome(joined(batches), 0, time.perf_counter() - start, environment.processor())


def joined(batches: list[Batch]) -> Batch:
    return Batch(
        np.concatenate([batch.samples for batch in batches]),
        {name: np.concatenate([b.values[name] for b in batches]) for name in batches[0].values},
        {sample: entry for batch in batches for sample, entry in batch.failures.items()},
        {sample: entry for batch in batches for sample, entry in batch.warnings.items()},
        sum(batch.seconds for batch in batches),
    )
