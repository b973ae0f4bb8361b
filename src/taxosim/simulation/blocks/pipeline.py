"""Running a study's steps over a batch of samples."""

import json
import re
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.simulation.batch import DONE, PENDING, Batch, Failure, Handling, step_name, steps_of
from taxosim.simulation.blocks.data_files import DataFiles
from taxosim.simulation.blocks.recording import Recorder, WrongOutput, valid_text
from taxosim.simulation.blocks.shared_state import GLOBAL_GENERATOR, WARNINGS, seed_global
from taxosim.simulation.blocks.steps import Call, Columns, FunctionStep, Step
from taxosim.simulation.blocks.streams import Addresses, Addressing, BatchStreams
from taxosim.simulation.variables import Output

Values = Mapping[str, NDArray[Any]]
Wanted = NDArray[np.bool_] | None
"""Shape (samples, steps): the analyses to compute, or None for all. The generator always runs."""
Bound = tuple[int, str, Call, Call]
"""A step's position, its key, its call, and what records its result in the batch."""
_DECIMAL = re.compile(r"(?<![\w.])-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)(?!\.?\w)|0x[0-9a-f]{6,}")


def cause_of(problem: BaseException) -> str:
    """One line for an exception or warning, without the decimals that differ between samples."""
    line = next(iter(str(problem).strip().splitlines()), "")
    cause = f"{type(problem).__name__}: {_DECIMAL.sub('#', line[:1000])}".removesuffix(": ")
    return valid_text(cause[:200])


class EarlierFailure(Exception):
    """An analysis uses the outputs of one that has failed in this sample."""


@dataclass
class Pipeline:
    """The generator, then each analysis."""

    addressing: Addressing
    steps: tuple[Step, ...]
    variables: tuple[Output, ...]
    files: DataFiles = field(default_factory=DataFiles)
    uses_global: bool = False
    """Whether a user's function has been seen to touch numpy's global generator."""
    position: Any = field(default_factory=lambda: [0, 0, -1, 0])
    """For a watcher: a count of batches, the sample, the step's position or -1, and the watcher's
    own flag that ends the batch after this sample."""

    @property
    def has_functions(self) -> bool:
        """Whether any step is a user's function."""
        return any(isinstance(step, FunctionStep) for step in self.steps)

    @property
    def outputs(self) -> dict[str, list[str]]:
        """The variables that each step computes, by its key."""
        return {s.key: [s.prefix + output.name for output in s.outputs] for s in self.steps}

    @property
    def repeatable_outputs(self) -> dict[str, list[str]]:
        """Those that must come out the same whenever a sample is computed."""
        steps = [step for step in self.steps if step.repeatable and self.steps[0].repeatable]
        return {step.key: self.outputs[step.key] for step in steps}

    def load(self) -> None:
        """Import the users' code now. What cannot be imported fails its samples later."""
        for step in self.steps:
            if isinstance(step, FunctionStep):
                with self.files.entered(), WARNINGS.caught(), suppress(Exception, SystemExit):
                    step.code.load()

    def compute(
        self, samples: NDArray[np.int64], design: Values, wanted: Wanted, handling: Handling
    ) -> Batch:
        """The batch, or its first samples. An exception fails its step of that sample."""
        run = partial(self._run, samples, design, wanted, handling)
        if not self.has_functions:
            return run(seeded=False)
        with self.files.entered():
            if not self.uses_global:
                with GLOBAL_GENERATOR.watched() as touched:
                    batch = run(seeded=False)
                    if not touched():
                        return batch
                self.uses_global = True
            with GLOBAL_GENERATOR.alone():
                return run(seeded=True)

    def blank(self, samples: NDArray[np.int64], design: Values) -> Batch:
        """These samples with their conditions, and with every step pending."""
        steps = steps_of(self.outputs, [*design, *(variable.name for variable in self.variables)])
        batch = Batch.blank(samples, steps, self.variables)
        batch.values = {**design, **batch.values}
        return batch

    def data(self, sample: NDArray[np.int64], design: Values) -> Any:
        """The data of a batch of one sample."""
        addresses = self.addressing.of(sample)
        with self.files.entered(), GLOBAL_GENERATOR.alone(), WARNINGS.caught():
            return _bind(self.steps[0], addresses, self._columns(design), seeded=True)(0, None)

    def figures(self, sample: NDArray[np.int64], design: Values) -> dict[str, Any]:
        """The figure of each analysis that draws one, for a batch of one sample."""
        data, columns = self.data(sample, design), self._columns(design)
        addresses = self.addressing.of(sample)
        figures = {
            step_name(step.key): step.plot(data, columns, BatchStreams(addresses, step.key))
            for step in self.steps[1:]
        }
        return {name: figure for name, figure in figures.items() if figure is not None}

    def _run(
        self,
        samples: NDArray[np.int64],
        design: Values,
        wanted: Wanted,
        handling: Handling,
        *,
        seeded: bool,
    ) -> Batch:
        start, position = time.thread_time(), self.position
        batch = self.blank(samples, design)
        self._plan(batch, wanted, handling)
        with WARNINGS.caught() as caught:
            steps = self._bound(batch, self._columns(design), handling, seeded=seeded)
            caught.clear()  # What a module warns of on import belongs to no sample.
            deadline, numbers = time.monotonic() + handling.seconds, samples.tolist()
            position[0] += 1
            for row, planned in enumerate(_planned(steps, batch.status == DONE)):
                data, position[1] = None, numbers[row]
                for column, key, call, record in planned:
                    position[2] = column
                    try:
                        result = call(row, data)
                        record(row, result)
                        if not column:
                            data = result
                    except (Exception, SystemExit) as error:
                        if handling.trial and isinstance(error, WrongOutput):
                            position[2] = -1
                            raise InputError(f"{error} (in trial sample {numbers[row]})") from None
                        self._fail(batch, row, column, error)
                    if caught:
                        batch.warned[row, column] = True
                        causes = tuple(dict.fromkeys(map(cause_of, caught)))
                        batch.incidents.warnings[numbers[row], key] = causes
                        caught.clear()
                    if data is None:
                        break
                if position[3] or time.monotonic() > deadline:
                    batch = batch.part(slice(row + 1))
                    break
            position[2] = -1
        batch.seconds = time.thread_time() - start
        return batch

    def _plan(self, batch: Batch, wanted: Wanted, handling: Handling) -> None:
        """Mark as done each step that is to run: those wanted, and those whose outputs they use."""
        status, keys = batch.status, list(batch.steps)
        status[:] = DONE if wanted is None else DONE * wanted
        status[:, 0] = DONE
        uses = [(at, keys.index(key)) for at, step in enumerate(self.steps) for key in step.needs]
        for later, earlier in reversed(uses):
            status[:, earlier] |= status[:, later]
        for (sample, column), failure in handling.skip.items():
            for row in np.flatnonzero(batch.samples == sample).tolist():
                columns = [column] if column else np.flatnonzero(status[row]).tolist()
                status[row, columns] = PENDING
                if failure:
                    batch.fail(row, columns, failure)
        for later, earlier in uses:
            status[status[:, earlier] == PENDING, later] = PENDING

    def _columns(self, design: Values) -> Columns:
        lists = self.addressing.design.lists
        return {
            name: list(map(json.loads, values)) if name in lists else values.tolist()
            for name, values in design.items()
        }

    def _bound(
        self, batch: Batch, columns: Columns, handling: Handling, *, seeded: bool
    ) -> list[Bound]:
        addresses, bound = self.addressing.of(batch.samples), []
        variables = {variable.name: variable for variable in self.variables}
        earlier: dict[str, Any] = {}
        for column, step in enumerate(self.steps):
            given = {name: earlier[name] for names in step.needs.values() for name in names}
            try:
                call = _bind(step, addresses, {**columns, **given}, seeded=seeded)
            except (Exception, SystemExit) as error:
                # Such as a library that this worker lacks: it fails the step in each sample.
                call = _raising(error)
            recorder = Recorder(step, variables, batch.values)
            for output in step.outputs:
                earlier[step.prefix + output.name] = _Earlier(batch, column, recorder, output.name)
            record = recorder.record if column else _checking(step, recorder, batch, handling)
            bound.append((column, step.key, call, record))
        return bound

    def _fail(self, batch: Batch, row: int, column: int, error: BaseException) -> None:
        failure = Failure(cause_of(error), valid_text(traceback.format_exc()))
        rest = np.flatnonzero(batch.status[row] == DONE).tolist()
        batch.fail(row, [column] if column else rest, failure)
        own = self.outputs[self.steps[column].key]
        for variable in self.variables:
            if variable.name in own:
                batch.values[variable.name][row] = variable.missing


def _planned(steps: list[Bound], marks: NDArray[np.bool_]) -> Iterator[list[Bound]]:
    """Each sample's steps. Samples share their lists, which spares the garbage collector."""
    rows = marks.view(f"V{len(steps)}").ravel().tolist()
    lists = {row: list(compress(steps, row)) for row in set(rows)}
    return map(lists.__getitem__, rows)


def _bind(step: Step, addresses: Addresses, columns: Columns, *, seeded: bool) -> Call:
    streams = BatchStreams(addresses, step.key)
    call = step.bind(columns, streams)
    if not (seeded and isinstance(step, FunctionStep)):
        return call
    words = streams.words("global")

    def seeded_call(row: int, data: Any) -> Any:
        seed_global(words[row])
        return call(row, data)

    return seeded_call


@dataclass(frozen=True)
class _Earlier:
    """An output as a column of the batch, for later analyses that take it as an argument."""

    batch: Batch
    column: int
    recorder: Recorder
    name: str

    def __getitem__(self, row: int) -> Any:
        if self.batch.status[row, self.column] != DONE:
            raise EarlierFailure(f"{list(self.batch.steps)[self.column]} has failed")
        return self.recorder.recorded(row, self.name)


def _checking(generator: Step, recorder: Recorder, batch: Batch, handling: Handling) -> Call:
    def check(row: int, data: Any) -> None:
        if data is None:
            raise WrongOutput("data must return the sample's data, but returned None")
        if generator.outputs:
            recorder.record(row, data)
        if handling.on_data:
            handling.on_data(int(batch.samples[row]), data)

    return check


def _raising(error: BaseException) -> Call:
    origin = error.__traceback__

    def run(row: int, _: Any) -> None:
        raise error.with_traceback(origin)

    return run
