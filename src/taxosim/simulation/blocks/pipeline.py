"""Running a study's steps over a batch of samples. Every sample is computed here."""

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
from taxosim.simulation.batch import (
    DATA,
    DONE,
    Batch,
    Work,
    step_name,
    steps_of,
)
from taxosim.simulation.blocks import stacks, summaries
from taxosim.simulation.blocks.attempts import Attempts, Bound, cause_of
from taxosim.simulation.blocks.binding import Binder, Values
from taxosim.simulation.blocks.planning import applies, mark_planned
from taxosim.simulation.blocks.setups import Setups
from taxosim.simulation.blocks.steps import Step, UserStep
from taxosim.simulation.blocks.streams import Addressing, BatchStreams
from taxosim.simulation.blocks.tiles import Tile
from taxosim.simulation.blocks.tiling import Tiling
from taxosim.simulation.usercode.code import Code
from taxosim.simulation.usercode.opened_files import OPENED
from taxosim.simulation.usercode.python.generators import global_state, renew_global
from taxosim.simulation.usercode.r.functions import RFunction
from taxosim.simulation.usercode.r.light import LIGHT_SECONDS, compute_light
from taxosim.simulation.variables import Output

if TYPE_CHECKING:
    from taxosim.simulation.spec.parameters import Parameter

_TRIES = 10
_TILED_VALUES = 100_000
"""Tiles are prepared together, up to about so many results."""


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
    def _setups(self) -> Setups | None:
        return Setups(self.setup, self.addressing) if self.setup else None

    @cached_property
    def _drawn(self) -> set[str]:
        drawn = set[str]()
        for name, parameter in self.parameters.items():
            if parameter.is_drawn or drawn.intersection(parameter.reads):
                drawn.add(name)
        return drawn

    @property
    def _binder(self) -> Binder:
        given = self.addressing, self.steps, self.variables, self._drawn, self._setups, self.streams
        return Binder(*given, self.uses_global, self.position)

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
        try:
            batch = self._run(work, conditions)
            if self.uses_global or global_state() == untouched:
                return batch
        except InputError:  # A refusal may rest on numbers that were not seeded yet.
            if self.uses_global or global_state() == untouched:
                raise
        self.uses_global = True
        return self.compute(work, conditions)

    def data(self, sample: int, conditions: Values | None = None) -> Any:
        """One sample's data."""
        generator, tiled = self.steps[0], self.steps[0].tile > 1
        samples = self.tiling.samples(self.tiling.of(sample)) if tiled else np.array([sample])
        if conditions is None:
            conditions = self.conditions(samples)
        conditions = {name: np.resize(x, len(samples)) for name, x in conditions.items()}
        columns = {**self._binder.columns(conditions)}
        columns |= {name: [conditions[name]] for name in self._drawn if tiled}
        streams = self.streams(self.addressing.of(samples), generator.key)
        if self.codes:
            renew_global()
        call = self._binder.call(generator, samples, columns, streams, seeded=bool(self.codes))
        with warnings.catch_warnings(record=True), np.errstate():
            generator.rules.install()
            try:
                if not tiled:
                    return call(0, None)
                stacks.check_stacked(stack := call(0, len(samples)), len(samples))
                return stacks.one(stack, self.tiling.place(sample))
            finally:
                OPENED.release()

    def first_applying(self, samples: NDArray[np.int64]) -> list[int]:
        """For each analysis with a ``where``, the first of these samples that it applies to."""
        wheres = [step.where for step in self.steps if step.where]
        conditions = self.conditions(samples) if wheres else {}
        found = (np.broadcast_to(applies(where, conditions), len(samples)) for where in wheres)
        return [int(samples[flags.argmax()]) for flags in found]

    def first_result(self, step: Step) -> Any:
        """What an analysis returns for the first sample in which it works, among the first few."""
        cause = "it never applies"
        for sample in range(max(len(self.addressing.design.cells), _TRIES)):
            samples = np.array([sample])
            conditions = self.conditions(samples)
            if not step.where or applies(step.where, conditions).all():
                streams = BatchStreams(self.addressing.of(samples), step.key)
                call = self._binder.call(
                    step, samples, self._binder.columns(conditions), streams, seeded=False
                )
                try:
                    return call(0, self.data(sample))
                except Exception as error:
                    cause = cause_of(error)
        raise InputError(f"{step.key}.outputs is missing, and the function fails: {cause}")

    def figures(self, sample: int, data: Any) -> dict[str, Any]:
        """The figure of each analysis that draws one."""
        samples = np.array([sample])
        conditions, addresses = self.conditions(samples), self.addressing.of(samples)
        columns = self._binder.columns(conditions)
        figures = {
            step_name(step.key): step.plot(data, columns, BatchStreams(addresses, step.key))
            for step in self.steps[1:]
            if not step.where or applies(step.where, conditions).all()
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
        size, batches, places = self.tiling.size, [], []

        def late() -> bool:
            return bool(self.position[3]) or time.perf_counter() > deadline

        most = _TILED_VALUES // sum(math.prod(each.shape) for each in self.variables)
        for whole, theirs, rows in self.tiling.filled(work, most):
            firsts = theirs[np.unique(rows // size, True)[1]] if conditions else theirs
            held = conditions and {n: x[firsts].repeat(size) for n, x in conditions.items()}
            attempts, steps = self._prepared(whole, held)
            asked = np.bincount(rows, minlength=len(whole)) > 0
            for tile in np.arange(len(whole)).reshape(-1, size):
                own = Tile(attempts, self.steps, whole, tile, tile[asked[tile]])
                last = own.compute(steps, late)
                OPENED.release()
                if ended := last < tile[-1] or late():
                    break
            self.position[2] = -1
            batches.append(attempts.batch.part(rows[rows <= last]))
            places.append(theirs[rows <= last])
            if ended:
                break
        batch = Batch.joined(batches).part(np.argsort(np.concatenate(places), kind="stable"))
        batch.incidents = batch.incidents.among(batch.samples)
        return batch

    def _prepared(self, work: Work, conditions: Values | None) -> tuple[Attempts, list[Bound]]:
        conditions = self.conditions(work.samples) if conditions is None else conditions
        steps = steps_of(self.outputs, [*conditions, *(each.name for each in self.variables)])
        batch = Batch.blank(work.samples, steps, self.variables)
        batch.values = {**conditions, **batch.values}
        if work.checking:
            batch.values[DATA] = np.full((len(work), summaries.LENGTH), np.nan)
        mark_planned(batch, self.steps, work, self.tiling.size)
        attempts = Attempts(batch, self.position, strict=work.strict)
        return attempts, self._binder.bound(attempts, conditions, work)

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


def _each_samples(steps: list[Bound], marks: NDArray[np.bool_]) -> Iterator[Any]:
    """Each sample's generator, if it is to run, and analyses. Samples share these."""
    rows = marks.view(f"V{len(steps)}").ravel().tolist()
    plans = {
        row: (row[0] and steps[0], [step for step in steps[1:] if row[step.column]])
        for row in set(rows)
    }
    return map(plans.__getitem__, rows)
