"""Computing one tile of a study with vectorised blocks, step by step."""

import time
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from taxosim.errors import InputError
from taxosim.simulation.batch import DATA, DONE, Failure, Rows, Work
from taxosim.simulation.blocks import stacks, summaries
from taxosim.simulation.blocks.attempts import Attempts, Bound, Causes, cause_of
from taxosim.simulation.blocks.binding import EarlierFailure
from taxosim.simulation.blocks.steps import Step
from taxosim.simulation.results import Results, differences
from taxosim.simulation.usercode.python.session import private

_TURNS, _CHECK_SECONDS = 16, 0.02


class Tile:
    """Some rows of a batch, of which those in ``asked`` go back to the caller.

    While a step works on several, the position names the first as ``~sample``. Where that has
    crashed or timed out, the work's ``skip`` says so under the same name.
    """

    def __init__(
        self, attempts: Attempts, steps: Sequence[Step], work: Work, rows: Rows, asked: Rows
    ) -> None:
        self._attempts, self._batch, self._steps, self._work = attempts, attempts.batch, steps, work
        self._rows, self._asked = rows, asked
        self._each: dict[int, Any] = {}
        """An ordinary generator's data, by row."""
        self._stack: Any = None

    def compute(self, bound: Sequence[Bound], late: Callable[[], bool]) -> int:
        """Returns the last row that it has finished.

        Ordinary analyses that no vectorised one needs come last, so it can stop between samples.
        """
        needed = {self._steps[0].key}
        for own in reversed(self._steps):
            if own.tile > 1 or own.key in needed:
                needed |= {own.key, *own.needs}
        last = [step for step in bound if self._steps[step.column].key not in needed]
        for step in (step for step in bound if self._steps[step.column].key in needed):
            if (size := self._steps[step.column].tile) == 1:
                for row in self._due(step, self._rows).tolist():
                    self._singly(bound[0], [step], row)
            elif not step.column:
                self._generate(step)
            else:
                for start in range(0, len(self._rows), size):
                    self._analyse_part(step, self._rows[start : start + size])
        for row in self._asked.tolist() if last else ():
            if due := [step for step in last if self._batch.status[row, step.column] == DONE]:
                self._singly(bound[0], due, row)
                if late():
                    return int(row)
        return int(self._rows[-1])

    def _due(self, step: Bound, rows: Rows) -> Rows:
        return rows.compress(self._batch.status[rows, step.column] == DONE)

    def _singly(self, generator: Bound, steps: Sequence[Bound], row: int) -> None:
        attempts = self._attempts
        attempts.position[1] = self._batch.samples.item(row)
        if steps[0] is generator:  # It may fill the same array again for the next sample.
            self._each[row] = private(attempts.single(generator, row, None))
            return
        if self._stack is not None:
            data = stacks.one(self._stack, row - int(self._rows[0]))
        elif self._steps[0].foreign and self._steps[0].repeatable:
            data = attempts.single(generator, row, None)  # Python's copy lacks R's attributes.
        else:
            data = self._each[row]
        for step in steps if data is not None else ():
            attempts.single(step, row, data)

    def _generate(self, step: Bound) -> None:
        """Its samples cannot be told apart, so they fail and warn together."""
        attempts, rows = self._attempts, self._rows
        attempts.position[1], attempts.rows = ~int(self._batch.samples[rows[0]]), rows
        failure, causes = self._work.skip.get((attempts.position[1], 0)), Causes()
        if not failure:
            self._stack = attempts.call(step, int(rows[0]), len(rows))
            failure, causes = attempts.events()
        attempts.book(rows.tolist() if failure or causes else [], 0, failure, causes)
        if DATA in self._batch.values and not failure:
            for row in self._asked.tolist():
                data = stacks.one(self._stack, row - int(rows[0]))
                self._batch.values[DATA][row] = summaries.summary(data)

    def _analyse_part(self, step: Bound, part: Rows) -> None:
        attempts, samples, keys = self._attempts, self._batch.samples, list(self._batch.steps)
        for key in self._steps[step.column].needs:
            rows = self._due(step, part)
            lacking = rows[self._batch.status[rows, keys.index(key)] != DONE].tolist()
            attempts.book(lacking, step.column, Failure(cause_of(EarlierFailure(key)), ""), ())
        rows = self._due(step, part)
        attempts.position[1] = name = ~int(samples[part[0]])
        if fatal := self._work.skip.get((name, step.column)):
            for row in rows.tolist():
                attempts.position[1] = int(samples[row])
                self._analyse(step, np.array([row]))
            if not any((sample, step.column) in self._work.skip for sample in samples[part]):
                attempts.book(rows.tolist(), step.column, fatal, ())
        elif len(rows):
            self._analyse(step, rows)

    def _analyse(self, step: Bound, rows: Rows) -> bool:
        """Whether any fails. Halving finds which; where neither half fails, all of them do."""
        failure, causes = self._call(step, rows)
        checking = self._work.strict and len(rows) > 1 and self._steps[step.column].checked
        if failure and not sum(self._analyse(step, half) for half in _halves(rows)):
            if checking:
                self._refuse(step, f"fails on several samples, but on none alone ({failure.cause})")
            self._attempts.book(rows.tolist(), step.column, failure, causes)
        elif not failure:
            if causes:
                self._locate(step._replace(record=lambda *_: None), rows, causes)
            if checking:
                self._check_apart(step, rows)
        return failure is not None

    def _locate(self, unrecorded: Bound, rows: Rows, causes: Causes) -> None:
        """Find whose the warnings are. The samples keep the results that the tile gave them."""
        found = [(half, self._call(unrecorded, half)[1]) for half in _halves(rows)]
        for half, own in found:
            if own:
                self._locate(unrecorded, half, own)
        if unclaimed := tuple(x for x in causes if not any(x in own for _, own in found)):
            quiet = rows[~self._batch.warned[rows, unrecorded.column]]
            self._attempts.book(quiet.tolist(), unrecorded.column, None, unclaimed)

    def _call(self, step: Bound, rows: Rows, address: int | None = None) -> tuple[Any, Causes]:
        """Its random numbers are those of the first row."""

        def call(row: int, _: None) -> Any:
            if self._stack is None:
                return step.call(row, stacks.stacked([self._each[each] for each in rows.tolist()]))
            whole = np.array_equal(rows, self._rows)
            return step.call(
                row, self._stack if whole else stacks.some(self._stack, rows - self._rows[0])
            )

        self._attempts.rows = rows
        self._attempts.call(
            step._replace(call=call), int(rows[0]) if address is None else address, None
        )
        return self._attempts.events()

    def _check_apart(self, step: Bound, rows: Rows) -> None:
        """Give each half of the samples other neighbours, at the same places and on one stream."""
        batch, own = self._batch, self._steps[step.column]
        names = [own.prefix + output.name for output in own.outputs]
        outputs, before = {own.key: names[:-1] if own.timed else names}, batch.part(rows)
        half, deadline = np.arange(len(rows)) < len(rows) // 2, time.monotonic() + _CHECK_SECONDS
        # Several times, since a yes-or-no result needs a large push to change.
        for turn, kept in product(range(min(len(rows) // 2, _TURNS)), (half, ~half)):
            if turn and time.monotonic() > deadline:
                break
            failure, _ = self._call(step, np.where(kept, rows, rows[~kept][turn]), int(rows[0]))
            old, new = (Results.of(x, outputs, "") for x in (before, batch.part(rows[kept])))
            for name in names:
                batch.values[name][rows] = before.values[name]
            for found in () if failure else differences(old, new, 1):
                self._refuse(step, f"gives a sample {found.what} when other samples change")

    def _refuse(self, step: Bound, fault: str) -> None:
        self._attempts.position[2] = -1
        raise InputError(
            f"{self._steps[step.column].key} {fault}. Its data have the samples along the first "
            "axis. Look for a missing axis, as in x.mean() for x.mean(axis=1), or a missing "
            "keepdims=True. If the samples touch each other only in harmless ways, as by how many "
            "random numbers each takes, declare @taxosim.block(..., checked=False)."
        )


def _halves(rows: Rows) -> list[Rows]:
    return np.array_split(rows, 2) if len(rows) > 1 else []
