"""Running a study's steps over a batch of samples. Every sample is computed here."""

import contextvars
import json
import math
import time
import warnings
from collections.abc import Iterator, Mapping, MutableSequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taxosim.environment import WorkerRefused
from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.simulation.batch import (
    DATA,
    DONE,
    GENERATOR,
    PENDING,
    SETUP,
    SKIPPED,
    Batch,
    Rows,
    Work,
    step_name,
    steps_of,
)
from taxosim.simulation.blocks import stacks, summaries
from taxosim.simulation.blocks.attempts import Attempts, Bound, cause_of
from taxosim.simulation.blocks.recording import Recorder, WrongOutput
from taxosim.simulation.blocks.setups import Setups
from taxosim.simulation.blocks.steps import SECONDS, Step, UserStep
from taxosim.simulation.blocks.streams import Addressing, BatchStreams
from taxosim.simulation.blocks.tiles import Tile
from taxosim.simulation.blocks.tiling import Tiling
from taxosim.simulation.usercode.code import Call, Code, Columns
from taxosim.simulation.usercode.opened_files import OPENED
from taxosim.simulation.usercode.python.generators import global_state, renew_global, seed_global
from taxosim.simulation.usercode.r.functions import RFunction
from taxosim.simulation.usercode.r.light import LIGHT_SECONDS, compute_light
from taxosim.simulation.variables import Output

if TYPE_CHECKING:
    from taxosim.simulation.spec.parameters import Parameter

Values = Mapping[str, NDArray[Any]]
_TRIES = 10
_TILED_VALUES = 100_000
"""Tiles are prepared together, up to about so many results."""


class EarlierFailure(Exception):
    """An analysis uses the outputs of one that has failed in this sample."""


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
    def tiling(self) -> Tiling:
        """A vectorised generator's tiles, or else the least in which every analysis's are whole."""
        sizes = [step.tile for step in self.steps]
        size = sizes[0] if sizes[0] > 1 else math.lcm(*sizes)
        return Tiling(len(self.addressing.design.cells), size)

    @cached_property
    def _drawn(self) -> set[str]:
        """The parameters that differ within a cell."""
        found = set[str]()
        for name, parameter in self.parameters.items():
            if parameter.is_drawn or found.intersection(parameter.reads):
                found.add(name)
        return found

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
        generator, tiled = self.steps[0], self.steps[0].tile > 1
        samples = self.tiling.samples(self.tiling.of(sample)) if tiled else np.array([sample])
        if conditions is None:
            conditions = self.conditions(samples)
        conditions = {name: np.resize(x, len(samples)) for name, x in conditions.items()}
        columns = {**self._columns(conditions)}
        columns |= {name: [conditions[name]] for name in self._drawn if tiled}
        streams = self.streams(self.addressing.of(samples), generator.key)
        if self.codes:
            renew_global()
        call = self._call(generator, samples, columns, streams, seeded=bool(self.codes))
        with warnings.catch_warnings(record=True), np.errstate():
            generator.rules.install()
            try:
                if not tiled:
                    return call(0, None)
                stacks.check_stacked(stack := call(0, len(samples)), len(samples))
                return stacks.one(stack, self.tiling.place(sample))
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

    def _run(self, work: Work, conditions: Values | None) -> Batch:
        start, processor_start = time.perf_counter(), time.process_time()
        self.position[0] += 1
        with warnings.catch_warnings(), np.errstate():
            run = self._run_tiles if self.tiling.size > 1 else self._run_samples
            batch = run(work, conditions, start + work.seconds)
        self.position[2] = -1
        batch.wall_seconds = time.perf_counter() - start
        self._last_seconds = batch.wall_seconds / max(len(batch.samples), 1)
        batch.processor_seconds = time.process_time() - processor_start
        return batch

    def _run_samples(self, work: Work, conditions: Values | None, deadline: float) -> Batch:
        attempts, steps = self._prepared(work, conditions)
        batch, position, single = attempts.batch, self.position, attempts.single
        numbers, clock, marks = work.samples.tolist(), time.perf_counter, batch.status == DONE
        light = self._last_seconds < LIGHT_SECONDS and not (work.checking or work.singly)
        reached = self._light(batch, marks, deadline) if light else 0
        for row, (generator, analyses) in enumerate(_each_samples(steps, marks)):
            if generator:
                position[1] = numbers[row]
                if (data := single(generator, row, None)) is not None:
                    for step in analyses:
                        single(step, row, data)
                if OPENED.in_use:
                    OPENED.release()
            if (position[3] or clock() > deadline) and row >= reached - 1:
                return batch.part(slice(row + 1))
        return batch

    def _run_tiles(self, work: Work, conditions: Values | None, deadline: float) -> Batch:
        """Given ``conditions`` hold for the whole tile of their sample."""
        size, batches, places, late = self.tiling.size, [], [], False
        most = _TILED_VALUES // sum(math.prod(each.shape) for each in self.variables)
        for whole, theirs, rows in self.tiling.filled(work, [x.tile > 1 for x in self.steps], most):
            firsts = theirs[np.unique(rows // size, True)[1]] if conditions else theirs
            held = conditions and {n: x[firsts].repeat(size) for n, x in conditions.items()}
            attempts, steps = self._prepared(whole, held)
            asked = np.bincount(rows, minlength=len(whole)) > 0
            for tile in np.arange(len(whole)).reshape(-1, size):
                Tile(attempts, self.steps, whole, tile, tile[asked[tile]]).compute(steps)
                OPENED.release()
                if late := bool(self.position[3]) or time.perf_counter() > deadline:
                    break
            self.position[2] = -1
            batches.append(attempts.batch.part(rows[rows <= tile[-1]]))
            places.append(theirs[rows <= tile[-1]])
            if late:
                break
        batch = Batch.joined(batches).part(np.argsort(np.concatenate(places), kind="stable"))
        batch.incidents = batch.incidents.among(batch.samples)
        return batch

    def _prepared(self, work: Work, conditions: Values | None) -> tuple[Attempts, list[Bound]]:
        conditions = self.conditions(work.samples) if conditions is None else conditions
        attempts = Attempts(self._planned(work, conditions), self.position, strict=work.strict)
        return attempts, self._bound(attempts, conditions, work)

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

    def _bound(self, attempts: Attempts, conditions: Values, work: Work) -> list[Bound]:
        batch, columns, bound, depths = (
            attempts.batch,
            self._columns(conditions),
            [],
            dict[str, int](),
        )
        variables = {variable.name: variable for variable in self.variables}
        addresses, earlier = self.addressing.of(batch.samples), dict[str, Any]()
        for column, step in enumerate(self.steps):
            given = {name: earlier[name] for names in step.needs.values() for name in names}
            attempts.recorders.append(recorder := Recorder(step, variables, batch.values))
            record = recorder.record if column else _taking_data(step, recorder, batch)
            if step.tile > 1:
                given |= {name: conditions[name] for name in self._drawn}
                given = {name: _Together(each, attempts) for name, each in given.items()}
                record = _recording_tiles(step, recorder, attempts)
            streams = self.streams(addresses, step.key)
            call = self._call(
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
        if seeded:
            call = _seeded(call, streams)
        if self._setups and step is self.steps[0]:
            call = self._setups.before(call, samples, columns, self.position)
        return call


def _each_samples(steps: list[Bound], marks: NDArray[np.bool_]) -> Iterator[Any]:
    """Each sample's generator, if it is to run, and analyses. Samples share these."""
    rows = marks.view(f"V{len(steps)}").ravel().tolist()
    plans = {
        row: (row[0] and steps[0], [step for step in steps[1:] if row[step.column]])
        for row in set(rows)
    }
    return map(plans.__getitem__, rows)


def _applies(where: Filter, conditions: Values) -> NDArray[np.bool_]:
    values = {name: x if x.dtype == object else x.astype(float) for name, x in conditions.items()}
    return np.asarray(where.matches(values) == 1)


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
    """An output as a column of the batch, for later analyses that take it as an argument."""

    batch: Batch
    column: int
    recorder: Recorder
    name: str

    def __getitem__(self, row: int | Rows) -> Any:
        failed = self.batch.status[row, self.column] != DONE
        if failed if isinstance(row, int) else failed.any():
            raise EarlierFailure(f"{list(self.batch.steps)[self.column]} has failed")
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
