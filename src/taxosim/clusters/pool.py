"""What the driver sees of a cluster, whichever kind it is: its workers and its log."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from distributed import Client


class Pool(Protocol):
    """A client, and workers that come and go."""

    @property
    def client(self) -> "Client": ...

    def slots(self) -> int:
        """The number of worker threads present now. Cheap."""

    def waiting(self) -> str | None:
        """A line for the progress display while workers are awaited.

        Raises ``TaxosimError``, with the log that says why, when they can never come.
        """


_DASK_LOGGERS = (
    "distributed",
    "tornado.access",
    "tornado.application",
    "tornado.general",
    "asyncio",
    "bokeh",
)


class Log(logging.Handler):
    """Appends to ``cluster.log`` in a folder, if there is one, and remembers the last lines."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__(logging.WARNING)
        self.setFormatter(logging.Formatter("%(asctime)s %(name)s: %(message)s"))
        self._folder = folder
        self._last: deque[str] = deque(maxlen=25)

    def write(self, text: str) -> None:
        self._last.extend(text.splitlines())
        if self._folder is None:
            return
        # A full disk is for the store to report. It must not fail a sample that prints.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / "cluster.log").open("a", encoding="utf-8") as file:
                file.write(text.rstrip("\n") + "\n")

    def tail(self) -> str:
        return "\n".join(self._last.copy())

    def emit(self, record: logging.LogRecord) -> None:
        self.write(self.format(record))

    @contextmanager
    def capturing_dask(self) -> Iterator[None]:
        """Divert Dask's loggers. Enter after importing ``distributed``, which sets them up."""
        loggers = [logging.getLogger(name) for name in _DASK_LOGGERS]
        before = [(logger.handlers, logger.propagate) for logger in loggers]
        for logger in loggers:
            logger.handlers, logger.propagate = [self], False
        try:
            yield
        finally:
            for logger, settings in zip(loggers, before, strict=True):
                logger.handlers, logger.propagate = settings


@dataclass(frozen=True, kw_only=True)
class Invitation:
    """What a worker needs to join.

    ``retire_at`` is in seconds since the epoch. A ``watched`` worker feeds a dashboard.
    """

    scheduler: str
    certificate: str
    key: str
    job: str = "local"
    retire_at: float | None = None
    watched: bool = False
