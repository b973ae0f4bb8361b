"""A cluster of our own, whose lost workers a background thread replaces."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from taxosim.clusters.pool import Pool
from taxosim.clusters.servers import Hub


class _TendedPool:
    def __init__(self, hub: Hub) -> None:
        self.client = hub.client
        self.slots = hub.slots
        self._line: str | None = None
        self._error: Exception | None = None

    def waiting(self) -> str | None:
        if self._error is not None:
            raise self._error
        return self._line

    def repeat(self, tend: Callable[[], str | None], every: float, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                self._line = tend()
                stop.wait(every)
        except Exception as error:
            self._error = error


@contextmanager
def tended_pool(hub: Hub, tend: Callable[[], str | None], *, every: float) -> Iterator[Pool]:
    """Call ``tend`` every so many seconds. The pool's ``waiting`` gives its line or its error."""
    pool, stop = _TendedPool(hub), threading.Event()
    thread = threading.Thread(target=pool.repeat, args=(tend, every, stop), daemon=True)
    thread.start()
    try:
        yield pool
    finally:
        stop.set()
        thread.join()
