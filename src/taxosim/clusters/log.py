"""One log for all that Dask and the workers have to say, away from the terminal."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_DASK_LOGGERS = ("distributed", "tornado.application", "tornado.general", "asyncio")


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
