"""A process that makes calls for a thread, which would otherwise queue for Python's lock."""

import queue
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from taxosim.processes.child import Child, Receive, Reply

_POLL_SECONDS = 0.1


class Helper:
    """For functions without side effects. It imports what they need at its first call."""

    def __init__(self) -> None:
        self._child = Child(__name__, lambda _: None)
        self._closed = False

    def __call__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Whatever goes wrong there, the call is made here, and raises what it will."""
        if self._child.alive:
            self._child.send((function, arguments))
        while self._child.alive:
            with suppress(queue.Empty):
                return self._child.replies.get(timeout=_POLL_SECONDS)
        if self._closed:
            raise CancelledError
        return function(*arguments)

    def close(self) -> None:
        self._closed = True
        self._child.end()


def main(receive: Receive, reply: Reply) -> None:
    while True:
        function, arguments = receive()
        reply(function(*arguments))
