"""Giving each step its arguments and random streams for a batch, and a place for its results."""

import contextvars
import json
import time
import warnings
from collections.abc import Mapping, MutableSequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import (
    DATA,
    DONE,
    GENERATOR,
    SETUP,
    Batch,
    Rows,
    Work,
)
from taxosim.simulation.blocks import stacks, summaries
from taxosim.simulation.blocks.attempts import Attempts, Bound
from taxosim.simulation.blocks.recording import Recorder, WrongOutput
from taxosim.simulation.blocks.setups import Setups
from taxosim.simulation.blocks.steps import SECONDS, Step
from taxosim.simulation.blocks.streams import Addressing, BatchStreams
from taxosim.simulation.usercode.code import Call, Columns
from taxosim.simulation.usercode.python.generators import seed_global
from taxosim.simulation.variables import Output

Values = Mapping[str, NDArray[Any]]


class EarlierFailure(Exception):
    """An analysis uses the outputs of one that has failed in this sample."""

    def __str__(self) -> str:
        return f"{self.args[0]} has failed"


@dataclass(frozen=True)
class Binder:
    addressing: Addressing
    steps: tuple[Step, ...]
    variables: tuple[Output, ...]
    drawn: set[str]
    """The parameters that differ within a cell."""
    setups: Setups | None
    streams: type[BatchStreams]
    uses_global: bool
    position: MutableSequence[int]

    def columns(self, conditions: Values) -> Columns:
        lists = self.addressing.design.lists
        return {
            name: list(map(json.loads, values)) if name in lists else values.tolist()
            for name, values in conditions.items()
        }

    def bound(self, attempts: Attempts, conditions: Values, work: Work) -> list[Bound]:
        batch, columns = attempts.batch, self.columns(conditions)
        bound, depths = [], dict[str, int]()
        variables = {variable.name: variable for variable in self.variables}
        addresses, earlier = self.addressing.of(batch.samples), dict[str, Any]()
        for column, step in enumerate(self.steps):
            given = {name: earlier[name] for names in step.needs.values() for name in names}
            attempts.recorders.append(recorder := Recorder(step, variables, batch.values))
            if step.tile > 1:
                given |= {name: conditions[name] for name in self.drawn}
                given = {name: _Together(each, attempts) for name, each in given.items()}
                record = _recording_tiles(step, recorder, attempts)
            else:
                record = recorder.record if column else _taking_data(step, recorder, batch)
            streams = self.streams(addresses, step.key)
            call = self.call(
                step, batch.samples, {**columns, **given}, streams, seeded=self.uses_global
            )
            if step.timed:
                call = _timed(call, attempts if step.tile > 1 else None)
            for output in step.outputs:
                earlier[step.prefix + output.name] = _Earlier(batch, column, recorder, output.name)
            step.rules.install()
            filters, context = list(warnings.filters), contextvars.copy_context()
            bound.append(Bound(column, call, record, filters, context))
            depths[step.key] = max((depths[key] for key in step.needs), default=0) + bool(column)
        if work.backwards:
            bound.sort(key=lambda each: (depths[self.steps[each.column].key], -each.column))
        return bound

    def call(
        self,
        step: Step,
        samples: NDArray[np.int64],
        columns: Columns,
        streams: BatchStreams,
        *,
        seeded: bool,
    ) -> Call:
        setup = {SETUP: self.setups.column(samples)} if self.setups else {}
        try:
            call = step.bind({**columns, **setup}, streams)
        except (Exception, SystemExit) as error:
            # Such as a library that this worker lacks: it fails the step in each sample.
            call = _raising(error)
        if seeded:
            call = _seeded(call, streams)
        if self.setups and step is self.steps[0]:
            call = self.setups.before(call, samples, columns, self.position)
        return call


def _timed(call: Call, tiles: Attempts | None) -> Call:
    """The samples of a tile share its seconds."""

    def timed_call(row: int, data: Any) -> Any:
        start = time.perf_counter()
        result = call(row, data)
        seconds: Any = time.perf_counter() - start
        if tiles:
            seconds = np.full(len(tiles.rows), seconds / len(tiles.rows))
        return {**result, SECONDS.name: seconds} if isinstance(result, Mapping) else result

    return timed_call


def _seeded(call: Call, streams: BatchStreams) -> Call:
    words = streams.words("global")

    def seeded_call(row: int, data: Any) -> Any:
        seed_global(words[row])
        return call(row, data)

    return seeded_call


@dataclass(frozen=True)
class _Earlier:
    """An output as a column of the batch, for later analyses that take it as an argument.

    A tile's call has only rows in which it is there.
    """

    batch: Batch
    column: int
    recorder: Recorder
    name: str

    def __getitem__(self, row: int | Rows) -> Any:
        if isinstance(row, int) and self.batch.status[row, self.column] != DONE:
            raise EarlierFailure(list(self.batch.steps)[self.column])
        return self.recorder.recorded(row, self.name)


@dataclass(frozen=True)
class _Together:
    """A column as a vectorised step takes it: for all the rows of its call."""

    column: Any
    attempts: Attempts

    def __getitem__(self, _: int) -> Any:
        return self.column[self.attempts.rows]


def _recording_tiles(step: Step, recorder: Recorder, attempts: Attempts) -> Call:
    def record(_: int, result: Any) -> None:
        if step.key == GENERATOR:
            stacks.check_stacked(result, len(attempts.rows))
        if step.outputs:
            recorder.record_many(attempts.rows, result)

    return record


def _taking_data(generator: Step, recorder: Recorder, batch: Batch) -> Call:
    summarised = batch.values.get(DATA)

    def take(row: int, data: Any) -> None:
        if data is None:
            raise WrongOutput("data must return the sample's data, but returned None")
        if generator.outputs:
            recorder.record(row, data)
        if summarised is not None:
            summarised[row] = summaries.summary(data)

    return take


def _raising(error: BaseException) -> Call:
    origin = error.__traceback__

    def run(row: int, _: Any) -> None:
        raise error.with_traceback(origin)

    return run
