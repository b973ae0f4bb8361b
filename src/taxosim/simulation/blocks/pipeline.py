"""Running a study's steps over a batch of samples. Every sample is computed here."""

import contextvars
import json
import math
import re
import time
import traceback
import warnings
from collections.abc import Iterator, Mapping, MutableSequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxosim.environment import WorkerRefused
from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.simulation.batch import (
    DATA,
    DONE,
    PENDING,
    SETUP,
    SKIPPED,
    Batch,
    Failure,
    Work,
    step_name,
    steps_of,
)
from taxosim.simulation.blocks import summaries
from taxosim.simulation.blocks.recording import Recorder, WrongOutput, valid_text
from taxosim.simulation.blocks.setups import Setups
from taxosim.simulation.blocks.steps import SECONDS, Step, UserStep
from taxosim.simulation.blocks.streams import Addressing, BatchStreams
from taxosim.simulation.usercode.code import Call, Code, Columns
from taxosim.simulation.usercode.opened_files import OPENED
from taxosim.simulation.usercode.python.generators import global_state, renew_global, seed_global
from taxosim.simulation.usercode.python.modules import with_users_paths
from taxosim.simulation.usercode.r.functions import RFunction
from taxosim.simulation.usercode.r.light import LIGHT_SECONDS, compute_light
from taxosim.simulation.variables import Output

if TYPE_CHECKING:
    from taxosim.simulation.spec.parameters import Parameter

Values = Mapping[str, NDArray[Any]]
_TRIES = 10
_DECIMAL = re.compile(r"(?<![\w.])-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)(?!\.?\w)|0x[0-9a-f]{6,}")


def cause_of(problem: BaseException) -> str:
    """An exception or warning on one line, without the decimals that differ between samples."""
    text = _DECIMAL.sub("#", " ".join(str(problem).split()))
    return valid_text(f"{type(problem).__name__}: {text}".removesuffix(": "))


class EarlierFailure(Exception):
    """An analysis uses the outputs of one that has failed in this sample."""


class _Bound(NamedTuple):
    """A step for one batch."""

    column: int
    call: Call
    record: Call
    filters: list[Any]
    context: contextvars.Context
    """It holds numpy's handling of errors."""


@dataclass
class Pipeline:
    """Each sample's conditions, then the generator, then each analysis."""

    addressing: Addressing
    parameters: Mapping[str, "Parameter"]
    steps: tuple[Step, ...]
    variables: tuple[Output, ...]
    codes: Mapping[str, Code]
    """The users' code, by its step's key."""
    setup: UserStep | None = None
    streams: type[BatchStreams] = BatchStreams
    uses_global: bool = False
    """Whether a block has been seen to touch numpy's global generator."""
    position: MutableSequence[int] = field(default_factory=lambda: [0, 0, -1, 0])
    """For a watcher: a count of batches, the sample, the step's position or -1, and the watcher's
    own flag that ends the batch after this sample."""
    _last_seconds: float = math.inf
    """For each sample of the last batch."""

    @property
    def outputs(self) -> dict[str, list[str]]:
        """The variables that each step computes, by its key."""
        return {s.key: [s.prefix + output.name for output in s.outputs] for s in self.steps}

    @property
    def repeatable_outputs(self) -> dict[str, list[str]]:
        """Those that must come out the same whenever a sample is computed."""
        outputs = self.outputs
        steps = (step for step in self.steps if step.repeatable and self.steps[0].repeatable)
        return {s.key: outputs[s.key][:-1] if s.timed else outputs[s.key] for s in steps}

    @property
    def with_setup(self) -> tuple[Step, ...]:
        """The steps, after the setup if there is one."""
        return (self.setup, *self.steps) if self.setup else self.steps

    @property
    def versions(self) -> dict[str, str]:
        """Of the blocks' other languages and their libraries."""
        steps = (step for step in self.with_setup if isinstance(step, UserStep))
        return {name: x for step in steps for name, x in step.description.versions.items()}

    @cached_property
    def _setups(self) -> Setups | None:
        return Setups(self.setup, self.addressing) if self.setup else None

    def prepare(self) -> None:
        """Do the steps' one-off work. What cannot be loaded here fails its samples later."""
        for step in self.with_setup:
            try:
                step.prepare()
            except (Exception, SystemExit) as error:
                if isinstance(error, WorkerRefused):
                    raise

    def conditions(self, samples: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
        """The factors and parameters of some samples."""
        design = self.addressing.design
        values = design.values(samples)
        if self.parameters:
            addresses, cells = self.addressing.of(samples), samples % len(design.cells)
            for name, parameter in self.parameters.items():
                values[name] = parameter.draw(addresses.words(f"parameters.{name}"), cells, values)
        return values

    def compute(self, work: Work, conditions: Values | None = None) -> Batch:
        """The batch, or its first samples. An exception fails its step of that sample."""
        conditions = self.conditions(work.samples) if conditions is None else conditions
        if not self.codes:
            return self._run(work, conditions)
        # Seeding the global generator for every call is slow, so it is done once that is needed.
        untouched = renew_global()
        batch = self._run(work, conditions)
        if self.uses_global or global_state() == untouched:
            return batch
        self.uses_global = True
        return self.compute(work, conditions)

    def data(self, sample: int, conditions: Values | None = None) -> Any:
        """One sample's data."""
        samples, generator = np.array([sample]), self.steps[0]
        columns = self._columns(self.conditions(samples) if conditions is None else conditions)
        streams = self.streams(self.addressing.of(samples), generator.key)
        if self.codes:
            renew_global()
        call = self._call(generator, samples, columns, streams, seeded=bool(self.codes))
        with warnings.catch_warnings(record=True), np.errstate():
            generator.rules.install()
            try:
                return call(0, None)
            finally:
                OPENED.release()

    def first_result(self, step: Step) -> Any:
        """What an analysis returns for the first sample in which it works, among the first few."""
        cause = "it never applies"
        for sample in range(max(len(self.addressing.design.cells), _TRIES)):
            samples = np.array([sample])
            conditions = self.conditions(samples)
            if not step.where or _applies(step.where, conditions).all():
                streams = BatchStreams(self.addressing.of(samples), step.key)
                call = self._call(step, samples, self._columns(conditions), streams, seeded=False)
                try:
                    return call(0, self.data(sample))
                except Exception as error:
                    cause = cause_of(error)
        raise InputError(f"{step.key}.outputs is missing, and the function fails: {cause}")

    def figures(self, sample: int, data: Any) -> dict[str, Any]:
        """The figure of each analysis that draws one."""
        samples = np.array([sample])
        columns, addresses = self._columns(self.conditions(samples)), self.addressing.of(samples)
        figures = {
            step_name(step.key): step.plot(data, columns, BatchStreams(addresses, step.key))
            for step in self.steps[1:]
            if not step.where or _applies(step.where, self.conditions(samples)).all()
        }
        return {name: figure for name, figure in figures.items() if figure is not None}

    def _run(self, work: Work, conditions: Values) -> Batch:
        batch, position, caught = self._planned(work, conditions), self.position, list[Warning]()

        def show(message: Any, *_: Any, **__: Any) -> None:
            if not isinstance(message, ResourceWarning):  # They come whenever garbage is collected.
                caught.append(message)

        with warnings.catch_warnings(), np.errstate():
            steps = self._bound(batch, self._columns(conditions), work)
            start, processor_start = time.perf_counter(), time.process_time()
            deadline, numbers, clock = (
                start + work.seconds,
                work.samples.tolist(),
                time.perf_counter,
            )
            position[0] += 1
            marks = batch.status == DONE
            light = self._last_seconds < LIGHT_SECONDS and not (work.checking or work.singly)
            reached = self._light(batch, marks, deadline) if light else 0
            for row, planned in enumerate(_each_samples(steps, marks)):
                if row < reached - 1 and not planned:
                    continue
                data, position[1] = None, numbers[row]
                for column, call, record, filters, context in planned:
                    position[2] = column
                    if warnings.filters != filters or warnings.showwarning is not show:
                        warnings.resetwarnings()
                        warnings.filters, warnings.showwarning = filters.copy(), show
                    try:
                        result = context.copy().run(call, row, data)
                        record(row, result)
                        if not column:
                            data = result
                    except (Exception, SystemExit) as error:
                        if work.strict and isinstance(error, WrongOutput):
                            position[2] = -1
                            raise InputError(f"{error} (in trial sample {numbers[row]})") from None
                        self._fail(batch, row, column, error)
                    if caught:
                        batch.warned[row, column] = True
                        causes = tuple(dict.fromkeys(map(cause_of, caught)))
                        batch.incidents.warnings[numbers[row], self.steps[column].key] = causes
                        caught.clear()
                    if data is None:
                        break
                if OPENED.in_use:
                    OPENED.release()
                if (position[3] or clock() > deadline) and row >= reached - 1:
                    batch = batch.part(slice(row + 1))
                    break
            position[2] = -1
        batch.wall_seconds = time.perf_counter() - start
        self._last_seconds = batch.wall_seconds / max(len(batch.samples), 1)
        batch.processor_seconds = time.process_time() - processor_start
        return batch

    def _light(self, batch: Batch, marks: NDArray[np.bool_], deadline: float) -> int:
        """Where all steps lie in one R file and give plain numbers, R takes many samples at once.

        It clears the marks of those that it finishes, and returns how many rows it has reached.
        """
        codes = [self.codes.get(step.key) for step in self.steps]
        if not isinstance(code := codes[0], RFunction) or self.steps[0].outputs:
            return 0
        for step, own in zip(self.steps, codes, strict=True):
            plain = all(not each.dims and each.dtype == "float64" for each in step.outputs)
            same_file = isinstance(own, RFunction) and own.files == code.files
            if step.needs or step.timed or not (plain and same_file):
                return 0
        columns = {
            step.key: {each.name: batch.values[step.prefix + each.name] for each in step.outputs}
            for step in self.steps
        }
        finished = compute_light(
            code, columns, marks, lambda: time.perf_counter() < deadline and not self.position[3]
        )
        marks[np.flatnonzero(finished)] = False
        return len(finished)

    def _planned(self, work: Work, conditions: Values) -> Batch:
        """A blank batch in which each step that is to run is marked as done already."""
        steps = steps_of(self.outputs, [*conditions, *(each.name for each in self.variables)])
        batch = Batch.blank(work.samples, steps, self.variables)
        batch.values = {**conditions, **batch.values}
        if work.checking:
            batch.values[DATA] = np.full((len(work), summaries.LENGTH), np.nan)
        status, keys = batch.status, list(steps)
        status[work.wanted], status[:, 0] = DONE, DONE
        uses = [(at, keys.index(key)) for at, step in enumerate(self.steps) for key in step.needs]
        for later, earlier in reversed(uses):
            status[:, earlier] |= status[:, later]
        for column, step in enumerate(self.steps):
            if step.where:
                status[~np.broadcast_to(_applies(step.where, conditions), len(work)), column] = (
                    SKIPPED
                )
        for later, earlier in uses:
            status[status[:, earlier] == SKIPPED, later] = SKIPPED
        for (sample, column), failure in work.skip.items():
            for row in np.flatnonzero(batch.samples == sample).tolist():
                columns = [column] if column else np.flatnonzero(status[row] == DONE).tolist()
                status[row, columns] = PENDING
                if failure:
                    batch.fail(row, columns, failure)
        for later, earlier in uses:
            status[(status[:, earlier] == PENDING) & (status[:, later] == DONE), later] = PENDING
        return batch

    def _columns(self, conditions: Values) -> Columns:
        lists = self.addressing.design.lists
        return {
            name: list(map(json.loads, values)) if name in lists else values.tolist()
            for name, values in conditions.items()
        }

    def _bound(self, batch: Batch, columns: Columns, work: Work) -> list[_Bound]:
        addresses, bound, depths = self.addressing.of(batch.samples), [], dict[str, int]()
        variables = {variable.name: variable for variable in self.variables}
        earlier: dict[str, Any] = {}
        for column, step in enumerate(self.steps):
            given = {name: earlier[name] for names in step.needs.values() for name in names}
            streams = self.streams(addresses, step.key)
            call = self._call(
                step, batch.samples, {**columns, **given}, streams, seeded=self.uses_global
            )
            recorder = Recorder(step, variables, batch.values)
            for output in step.outputs:
                earlier[step.prefix + output.name] = _Earlier(batch, column, recorder, output.name)
            record = recorder.record if column else _taking_data(step, recorder, batch)
            step.rules.install()
            filters, context = list(warnings.filters), contextvars.copy_context()
            bound.append(_Bound(column, call, record, filters, context))
            depths[step.key] = max((depths[key] for key in step.needs), default=0) + bool(column)
        if work.backwards:
            bound.sort(key=lambda each: (depths[self.steps[each.column].key], -each.column))
        return bound

    def _call(
        self,
        step: Step,
        samples: NDArray[np.int64],
        columns: Columns,
        streams: BatchStreams,
        *,
        seeded: bool,
    ) -> Call:
        setup = {SETUP: self._setups.column(samples)} if self._setups else {}
        try:
            call = step.bind({**columns, **setup}, streams)
        except (Exception, SystemExit) as error:
            # Such as a library that this worker lacks: it fails the step in each sample.
            call = _raising(error)
        if step.timed:
            call = _timed(call)
        if seeded:
            call = _seeded(call, streams)
        if self._setups and step is self.steps[0]:
            call = self._setups.before(call, samples, columns, self.position)
        return call

    def _fail(self, batch: Batch, row: int, column: int, error: BaseException) -> None:
        failure = Failure(cause_of(error), valid_text(with_users_paths(traceback.format_exc())))
        rest = np.flatnonzero(batch.status[row] == DONE).tolist()
        batch.fail(row, [column] if column else rest, failure)
        step = self.steps[column]
        own = {step.prefix + output.name for output in step.outputs}
        for variable in self.variables:
            if variable.name in own:
                batch.values[variable.name][row] = variable.missing


def _each_samples(steps: list[_Bound], marks: NDArray[np.bool_]) -> Iterator[list[Any]]:
    """Each sample's steps, as plain tuples, which unpack sooner. Samples share their lists."""
    rows = marks.view(f"V{len(steps)}").ravel().tolist()
    lists = {row: [(*step,) for step in steps if row[step.column]] for row in set(rows)}
    return map(lists.__getitem__, rows)


def _applies(where: Filter, conditions: Values) -> NDArray[np.bool_]:
    values = {name: x if x.dtype == object else x.astype(float) for name, x in conditions.items()}
    return np.asarray(where.matches(values) == 1)


def _timed(call: Call) -> Call:
    def timed_call(row: int, data: Any) -> Any:
        start = time.perf_counter()
        result = call(row, data)
        seconds = time.perf_counter() - start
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
    """An output as a column of the batch, for later analyses that take it as an argument."""

    batch: Batch
    column: int
    recorder: Recorder
    name: str

    def __getitem__(self, row: int) -> Any:
        if self.batch.status[row, self.column] != DONE:
            raise EarlierFailure(f"{list(self.batch.steps)[self.column]} has failed")
        return self.recorder.recorded(row, self.name)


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
