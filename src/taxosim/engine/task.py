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
from taxosim.study.batch import Batch, Failure

if TYPE_CHECKING:
    from taxosim.study.study import Study


class WorkerRefused(InputError):
    """A worker would not compute the driver's numbers."""


@dataclass(frozen=True)
class Outcome:
    """A task's results. ``crashes`` are the samples that ended their process, and so have none."""

    batches: list[Batch]
    crashes: dict[int, Failure]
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
    parcel.admit_worker()
    study = parcel.unpack()
    start = time.perf_counter()
    with _ONE_THREAD:
        batch = study.compute(samples)
    return Outcome([batch], {}, time.perf_counter() - start, environment.processor())
