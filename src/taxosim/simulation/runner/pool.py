"""This process's runners. One that is idle soon ends."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from taxosim.simulation.runner.process import Watch
from taxosim.simulation.runner.runner import PackedStudy, Runner

_IDLE_SECONDS = 10.0
_MOST_OF_OTHERS = 3
"""Idle runners of other studies, as when a script loads many in a loop."""

_LOCK = threading.Lock()
_IDLE: dict[Runner, threading.Timer] = {}


@contextmanager
def borrowed(study: PackedStudy, watch: Watch | None = None) -> Iterator[Runner]:
    """A runner that no other thread uses meanwhile. ``watch`` is called while it works."""
    with _LOCK:
        own = [runner for runner in _IDLE if runner.study.token == study.token]
        runner = own[-1] if own else Runner(study)
        if own:
            _IDLE.pop(runner).cancel()
        others = [each for each in _IDLE if each not in own]
    for other in others[:-_MOST_OF_OTHERS]:
        _dismiss(other)
    runner.study, runner.watch = study, watch or (lambda *_: None)
    try:
        yield runner
    finally:
        with _LOCK:
            _IDLE[runner] = timer = threading.Timer(_IDLE_SECONDS, _dismiss, [runner])
            timer.daemon = True
            timer.start()


@atexit.register
def dismiss(token: str | None = None) -> None:
    """End the idle runners of the study with this token, or all."""
    for runner in _IDLE.copy():
        if token in (None, runner.study.token):
            _dismiss(runner)


def _dismiss(runner: Runner) -> None:
    with _LOCK:
        timer = _IDLE.pop(runner, None)
    if timer:
        timer.cancel()
        runner.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_IDLE.clear)  # They stay the parent's.
