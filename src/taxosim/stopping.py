"""Signals and the time limit, turned into a request to stop that the driver meets in good order."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from taxosim.errors import Stopped

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class Stop:
    """Whether, and why, the driver should stop."""

    def __init__(self, time_limit: float | None) -> None:
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._signal: str | None = None
        self._deferring = False

    @property
    def reason(self) -> str | None:
        if self._signal:
            return f"Stopped by {'Ctrl-C' if self._signal == 'SIGINT' else self._signal}."
        return "Stopped at the time limit." if time.monotonic() >= self._deadline else None

    def check(self) -> None:
        if reason := self.reason:
            raise Stopped(reason)

    def defer(self) -> None:
        """From now on there is work to store, so a signal waits for the next ``check``."""
        self._deferring = True

    def _on_signal(self, number: int, _frame: FrameType | None) -> None:
        # Only a second Ctrl-C is impatience: a shell or a batch system may repeat the others.
        again = self._signal is not None and number == signal.SIGINT
        self._signal = self._signal or signal.Signals(number).name
        if again or not self._deferring:
            raise KeyboardInterrupt


@contextmanager
def stopping(time_limit: float | None) -> Iterator[Stop]:
    """Catch Ctrl-C, SIGTERM and SIGHUP, but not one that is being ignored, as under nohup."""
    stop = Stop(time_limit)
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, stop._on_signal)
    try:
        yield stop
    except KeyboardInterrupt:
        raise Stopped(stop.reason or "Stopped by Ctrl-C.") from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
