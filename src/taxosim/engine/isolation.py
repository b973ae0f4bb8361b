"""Finds the samples that kill their worker, by computing suspects in a child of the worker.

A lost worker proves nothing: its job may have been cancelled or have run out of wall time. But a
sample is guilty if it twice ends a child while the worker lives on to say so. The child reports
each sample as it finishes, so a batch is split into single samples at the cost of no more workers.
"""

import os
import signal
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import psutil
from numpy.typing import NDArray

from taxosim.engine.child import child
from taxosim.engine.task import OVERRUN_SECONDS, Outcome, Parcel, compute_batch, joined
from taxosim.errors import TaxosimError
from taxosim.study.batch import Batch, Failure

_DEATHS_TO_CONVICT = 2
_KEPT_OUTPUT = 4000


def compute_isolated(parcel: Parcel, samples: NDArray[np.int64]) -> Outcome:
    from distributed import get_worker

    parcel.admit_worker()
    memory_limit = get_worker().memory_manager.memory_limit
    left = deque(samples.tolist())
    outcomes: list[Outcome] = []
    deaths: Counter[int | None] = Counter()
    deadline = time.monotonic() + OVERRUN_SECONDS
    while left and not (outcomes and time.monotonic() > deadline):
        started, failure = _run_child(parcel, left, outcomes, memory_limit)
        if not left:
            break
        suspect = left[0] if started else None
        deaths[suspect] += 1
        if deaths[suspect] == _DEATHS_TO_CONVICT:
            if not started:
                raise RuntimeError(f"its child process cannot start:\n{failure.traceback}")
            outcomes.append(_crash(parcel, left.popleft(), failure))
    return joined(outcomes)


def _crash(parcel: Parcel, sample: int, failure: Failure) -> Outcome:
    study, samples = parcel.unpack(), np.array([sample], dtype=np.int64)
    values = {v.name: v.blank(1) for v in study.variables} | study.design_values(samples)
    return Outcome(Batch(samples, values, {sample: failure}, {}, 0.0), 0.0, crashes=1)


def prepare_isolated(parcel: Parcel) -> None:
    """Prepare a study in a child of the driver, which a trial sample may kill like any other.

    A crash refuses nothing: the workers will find that sample again, and record it.
    """
    with child(_prepare, parcel) as (_, reports):
        for refusal in reports:
            raise refusal


def _prepare(parcel: Parcel) -> Iterator[TaxosimError]:
    try:
        parcel.unpack().prepare()
    except TaxosimError as refusal:
        yield refusal


def _run_child(
    parcel: Parcel, left: deque[int], outcomes: list[Outcome], memory_limit: int | None
) -> tuple[bool, Failure]:
    """Move samples from ``left`` to ``outcomes`` until the child ends.

    Returns whether it got as far as computing, and how it ended.
    """
    too_large = threading.Event()
    with tempfile.TemporaryFile() as output:
        with child(_compute_singly, parcel, list(left), output=output) as (process, reports):
            if memory_limit:
                watch = (process.pid, memory_limit, too_large)
                threading.Thread(target=_watch_memory, args=watch, daemon=True).start()
            started = next(reports, False)
            for outcome in reports:
                outcomes.append(outcome)
                left.popleft()
        how = "out of memory" if too_large.is_set() else _describe_exit(process.returncode)
        return started, Failure(f"killed its worker: {how}", _tail(output))


def _compute_singly(parcel: Parcel, samples: list[int]) -> Iterator[bool | Outcome]:
    parcel.unpack()
    yield True
    for sample in samples:
        yield compute_batch(parcel, np.array([sample], dtype=np.int64))


def _watch_memory(pid: int, limit: int, exceeded: threading.Event) -> None:
    """Dask holds the worker to its memory limit, but not the worker's children."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        while process.is_running() and not exceeded.wait(0.05):
            if process.memory_info().rss > limit:
                exceeded.set()
                process.kill()


def _describe_exit(code: int) -> str:
    return signal.Signals(-code).name if -code in set(signal.Signals) else f"exit code {code}"


def _tail(output: IO[bytes]) -> str:
    output.seek(max(output.seek(0, os.SEEK_END) - _KEPT_OUTPUT, 0))
    return output.read().decode(errors="replace")
