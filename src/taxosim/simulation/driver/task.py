"""A task: a runner shows that it is fit, and computes the samples."""

import math
import os
import socket
from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from taxosim import environment
from taxosim.processes.scratch import scratch
from taxosim.simulation.batch import GENERATOR, Batch, Steps, Work
from taxosim.simulation.checks.recompute import recompute
from taxosim.simulation.results import Difference, Results
from taxosim.simulation.runner.runner import Outcome, PackedStudy, Runner

OVERRUN_SECONDS = 3.0
"""Samples may cost far more than the last ones did, so a task that overruns ends early."""
_JOINING_SECONDS, _JOINING_SECONDS_NEARBY = 30.0, 1.0
"""Dearer samples are checked by their data alone. Beside the driver, a worker has its files."""
_CHECKING_SHARE, _LEAST_COST = 0.01, 0.005
_SAMPLES_PER_SPOT = 300
_LEAK_SHARE, _LEAK_BYTES = 1 / 6, (100_000_000, 500_000_000)
"""A runner is replaced when it has grown by this share of a core's memory, within these limits."""


@dataclass(frozen=True)
class Payload:
    """What travels with each task, so that no worker needs a file or any setting up."""

    study: PackedStudy
    expected: Results
    """Some samples of the trial, by which a worker shows that it computes what the driver does."""
    seconds: float
    """What they cost."""
    repeatable: Steps
    """The outputs that must repeat, if the study has users' code."""
    numerics: dict[str, str] = field(default_factory=environment.numerics)
    scratch: str = field(default_factory=lambda: str(scratch()))


@dataclass(frozen=True)
class Delivery:
    """What a task returns."""

    outcome: Outcome
    read: dict[str, bool]
    """The files that blocks have read."""
    written: dict[str, bytes]
    """What they have written among their copies of the study's files."""


class Differs(Exception):
    """A worker's samples are not the trial's, or not its own of a moment ago."""

    def __init__(self, found: Difference, host: str, of_the_trial: bool) -> None:
        super().__init__(found, host, of_the_trial)
        self.found, self.host, self.of_the_trial = found, host, of_the_trial


@dataclass
class _Account:
    """What a worker knows of one of its runners."""

    checked: int = 0
    """The number of the last process that was checked."""
    credit: float = 0.0
    """The seconds that it may spend on checks."""
    sent: dict[Path, tuple[int, int]] = field(default_factory=dict)


_ACCOUNTS: WeakKeyDictionary[Runner, _Account] = WeakKeyDictionary()


def perform(
    runner: Runner, payload: Payload, work: Work, patience: float, memory: float = math.inf
) -> Delivery:
    """Some of the samples. A step that takes longer than ``patience`` is left pending.

    ``memory`` is its core's share of the machine's bytes.
    """
    runner.leak = float(np.clip(min(runner.memory_limit, memory) * _LEAK_SHARE, *_LEAK_BYTES))
    account = _ACCOUNTS.setdefault(runner, _Account())
    runner.start()
    if account.checked != runner.processes:
        most = _JOINING_SECONDS_NEARBY if payload.scratch == str(scratch()) else _JOINING_SECONDS
        whole = payload.seconds <= most
        _check(runner, payload.expected if whole else payload.expected.only([GENERATOR]))
        account.checked = runner.processes
    outcome = runner.compute(replace(work, seconds=OVERRUN_SECONDS), patience)
    if payload.repeatable:
        _spot_check(runner, payload, account, outcome.batch)
    read = runner.read.copy()
    runner.read.clear()
    return Delivery(outcome, read, _written(runner, account))


def _check(runner: Runner, expected: Results, *, of_the_trial: bool = True) -> None:
    found = recompute(runner, expected).differences
    if found and found[0].cause:  # One failure may be chance, as with a busy file server.
        found = recompute(runner, expected).differences
    if found:
        raise Differs(found[0], socket.gethostname(), of_the_trial)


def _spot_check(runner: Runner, payload: Payload, account: _Account, batch: Batch) -> None:
    """Spend a little on computing samples again: files change, and the trial saw only a few."""
    account.credit += _CHECKING_SHARE * batch.wall_seconds
    spot = 1 + len(batch.samples) // _SAMPLES_PER_SPOT
    cost = max(payload.seconds + spot * batch.wall_seconds / len(batch.samples), _LEAST_COST)
    if account.credit >= cost or batch.strayed:
        account.credit = max(account.credit - cost, 0.0)
        _check(runner, payload.expected)
        own = Results.of(batch, payload.repeatable, environment.machine()).done()
        _check(runner, own if batch.strayed else own[:spot], of_the_trial=False)


def _written(runner: Runner, account: _Account) -> dict[str, bytes]:
    """What is new since the last task, under a name that no other runner uses."""
    if not (runner.folder and runner.home):
        return {}
    listed, found = {(runner.home / name).resolve() for name in runner.study.files.digests}, {}
    for path in runner.folder.rglob("*"):
        if path.is_file() and path.resolve() not in listed and "__pycache__" not in path.parts:
            stamp = path.stat().st_size, path.stat().st_mtime_ns
            if account.sent.get(path) != stamp:
                account.sent[path] = stamp
                name = Path(os.path.relpath(path, runner.home)).as_posix().replace("../", "_up/")
                found[f"{runner.folder.parent.name}/{name}"] = path.read_bytes()
    return found
