"""Calling a step, and booking its failure and its warnings to the right samples."""

import contextvars
import re
import traceback
import warnings
from collections.abc import Iterable, MutableSequence
from typing import Any, NamedTuple

import numpy as np

from taxosim.errors import InputError
from taxosim.simulation.batch import DONE, Batch, Failure, Rows
from taxosim.simulation.blocks.recording import Recorder, WrongOutput, valid_text
from taxosim.simulation.usercode.code import Call
from taxosim.simulation.usercode.python.modules import with_users_paths

_DECIMAL = re.compile(r"(?<![\w.])-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)(?!\.?\w)|0x[0-9a-f]{6,}")

Causes = tuple[str, ...]


def cause_of(problem: BaseException) -> str:
    """An exception or warning on one line, without the decimals that differ between samples."""
    text = _DECIMAL.sub("#", " ".join(str(problem).split()))
    return valid_text(f"{type(problem).__name__}: {text}".removesuffix(": "))


class Bound(NamedTuple):
    """A step for one batch."""

    column: int
    call: Call
    record: Call
    filters: list[Any]
    context: contextvars.Context
    """It holds numpy's handling of errors."""


class Attempts:
    """The calls for one batch. ``strict`` refuses a wrong output, which otherwise fails."""

    def __init__(self, batch: Batch, position: MutableSequence[int], *, strict: bool) -> None:
        self.batch, self.position, self._strict = batch, position, strict
        self.recorders: list[Recorder] = []
        self.rows: Rows = np.empty(0, np.intp)
        """Those for which a vectorised step is being called."""
        self._failure: Failure | None = None
        self._caught = caught = list[Warning]()

        def show(message: Any, *_: Any, **__: Any) -> None:
            if not isinstance(message, ResourceWarning):  # They come whenever garbage is collected.
                caught.append(message)

        self._show = show

    def single(self, step: Bound, row: int, data: Any) -> Any:
        """The step's result for one sample, or None if it fails."""
        result = self.call(step, row, data)
        if result is None or self._caught:
            self.book([row], step.column, *self.events())
        return result

    def call(self, step: Bound, row: int, data: Any) -> Any:
        """The recorded result, or None. ``events`` then tells what has happened."""
        self.position[2], call, record, filters, context = step
        if warnings.filters != filters or warnings.showwarning is not self._show:
            warnings.resetwarnings()
            warnings.filters, warnings.showwarning = filters.copy(), self._show
        try:
            result = context.copy().run(call, row, data)
            record(row, result)
        except (Exception, SystemExit) as error:
            if self._strict and isinstance(error, WrongOutput):
                self.position[2] = -1
                raise InputError(f"{error} (in trial sample {self.batch.samples[row]})") from None
            told = valid_text(with_users_paths(traceback.format_exc()))
            self._failure, result = Failure(cause_of(error), told), None
        return result

    def events(self) -> tuple[Failure | None, Causes]:
        """The last call's failure, and the causes of its warnings."""
        found = self._failure, tuple(dict.fromkeys(map(cause_of, self._caught)))
        self._failure = None
        self._caught.clear()
        return found

    def book(
        self, rows: Iterable[int], column: int, failure: Failure | None, causes: Causes
    ) -> None:
        """A failed generator fails the analyses too."""
        batch, key = self.batch, list(self.batch.steps)[column]
        for row in rows:
            if failure:
                rest = [column] if column else np.flatnonzero(batch.status[row] == DONE).tolist()
                batch.fail(row, rest, failure)
                self.recorders[column].erase(row)
            if causes:
                batch.warned[row, column] = True
                batch.incidents.warnings[int(batch.samples[row]), key] = causes
