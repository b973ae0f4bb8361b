"""Computing samples in order to compare them. All of this runs in the process of the blocks."""

import gc
import math
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import mtrand
from numpy.typing import NDArray

from taxosim.simulation.agreement import DATA, Floats, Known
from taxosim.simulation.batch import DONE, GENERATOR, Batch, Failure, Handling
from taxosim.simulation.engine import environment

if TYPE_CHECKING:
    from taxosim.simulation.study import Study

_REPORTS = 3


@dataclass(frozen=True)
class Request:
    """Some samples, with a flag for each of their steps that is to be computed."""

    samples: NDArray[np.int64]
    wanted: NDArray[np.bool_]
    alike: bool = False
    """Whether all get the parameters that were drawn for the first."""

    @classmethod
    def done_in(cls, batch: Batch) -> "Request":
        """What the batch has computed."""
        return cls(batch.samples, batch.status == DONE)[batch.status[:, 0] == DONE]

    @property
    def conditions(self) -> NDArray[np.int64]:
        """The samples whose factors and parameters they get."""
        return self.samples[:1].repeat(len(self)) if self.alike else self.samples

    def __getitem__(self, rows: Any) -> "Request":
        return Request(self.samples[rows], self.wanted[rows], self.alike)

    def __len__(self) -> int:
        return len(self.samples)


@dataclass(frozen=True)
class Observation:
    """What came of a request."""

    done: Request
    known: Known
    failures: dict[tuple[int, str], Failure]
    seconds: float
    drew_elsewhere: bool
    """Whether a random generator that outlives the sample was drawn from."""


def compute_watched(
    study: "Study", request: Request, handling: Handling
) -> tuple[Batch, float, bool]:
    """The batch, its seconds, and whether it drew from a generator that outlives its samples."""
    _drew_elsewhere(study)
    start, design = time.perf_counter(), study.design_values(request.conditions)
    batch = study.pipeline.compute(request.samples, design, request.wanted, handling)
    return batch, time.perf_counter() - start, _drew_elsewhere(study)


def observe(study: "Study", request: Request, handling: Handling | None = None) -> Observation:
    """The repeatable results of some samples, and a summary of their data."""
    summaries = {}

    def summarise(sample: int, data: Any) -> None:
        summaries[sample, GENERATOR, DATA] = _summary(data)

    pipeline, machine = study.pipeline, environment.machine()
    handling = replace(handling or Handling(), on_data=summarise)
    batch, seconds, drew = compute_watched(study, request, handling)
    known = Known.of(batch, pipeline.repeatable_outputs, machine)
    known = Known(machine, summaries | known.values if pipeline.steps[0].repeatable else {})
    return Observation(Request.done_in(batch), known, batch.incidents.failures, seconds, drew)


def _summary(data: Any) -> Floats:
    """The count of the numbers in the data, and two sums that tell their places and signs."""
    values = np.concatenate([np.empty(0), *_numbers(data)])
    values = np.nan_to_num(values, nan=math.e, posinf=math.pi, neginf=-math.pi)
    with np.errstate(all="ignore"):
        weighted = values * (0.5 + np.arange(1, len(values) + 1) * math.sqrt(2) % 1)
        return np.array([len(values), np.abs(weighted).sum(), np.abs(weighted + values**2).sum()])


def _numbers(data: Any) -> Iterator[Floats]:
    """Text may rightly differ, as a temporary file's name does, and objects cannot be compared."""
    if is_dataclass(data):
        data = {each.name: getattr(data, each.name, None) for each in fields(data)}
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        data = [part for _, part in sorted(data.items(), key=lambda item: str(item[0]))]
    if isinstance(data, tuple | list):
        for part in data:
            yield from _numbers(part)
        return
    with suppress(Exception):
        values = np.ma.filled(data, 0) if np.ma.isMaskedArray(data) else np.asarray(data)
        if values.dtype.kind in "fiub":
            yield values.astype(float).ravel()


@dataclass
class _Kept:
    """The random generators that this process holds between samples, with their last states."""

    states: dict[Any, str] = field(default_factory=dict)
    looks: int = 0
    reports: int = 0

    def moved(self) -> bool:
        now = {generator: _state(generator) for generator in self.states}
        moved, self.states = now != self.states, now
        # Before and after the first samples, since a block may make one when it first needs it.
        if self.looks < 2:
            self.looks += 1
            kinds = np.random.BitGenerator, random.Random
            found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
            # Python's own is older than our imports, and the collector no longer lists those.
            found.append(random.random.__self__)  # type: ignore[attr-defined]
            self.states = {generator: _state(generator) for generator in found}
        self.reports += moved
        return moved and self.reports <= _REPORTS


def _state(generator: Any) -> str:
    if isinstance(generator, random.SystemRandom):
        return ""
    if isinstance(generator, random.Random):
        return str(hash(generator.getstate()))
    state = generator.state["state"]
    return str([np.asarray(part).tolist() for part in state.values()])


@lru_cache(maxsize=1)
def _kept(study: "Study") -> _Kept:
    study.pipeline.load()
    return _Kept()


def _drew_elsewhere(study: "Study") -> bool:
    """Whether a generator of the user's own was drawn from since the last call, up to thrice."""
    return study.pipeline.has_functions and _kept(study).moved()


@dataclass
class _Listening:
    """Stands in for a function's code, and notes whether it draws from the streams that it gets."""

    code: Any
    drew: bool = False
    ends: set[str] = field(default_factory=set)
    """Where it has left numpy's global generator. With a fixed seed that is always one place."""

    def load(self) -> Any:
        function = self.code.load()

        def call(*given: Any, **named: Any) -> Any:
            own = [each.bit_generator for each in given if type(each) is np.random.Generator]
            before, start = list(map(_state, own)), _state(mtrand.get_bit_generator())
            result = function(*given, **named)
            self.ends |= {_state(mtrand.get_bit_generator())} - {start}
            self.drew |= before != list(map(_state, own)) or len(self.ends) > 1
            return result

        return call


def draws_from_rng(study: "Study", request: Request) -> bool:
    """Whether any of the user's functions takes a number from its streams in these samples."""
    steps: list[Any] = list(study.pipeline.steps)
    ears = {at: _Listening(step.code) for at, step in enumerate(steps) if hasattr(step, "code")}
    heard = [replace(step, code=ears[at]) if at in ears else step for at, step in enumerate(steps)]
    pipeline = replace(study.pipeline, steps=tuple(heard))
    design = study.design_values(request.conditions)
    pipeline.compute(request.samples, design, request.wanted, Handling())
    return any(ear.drew for ear in ears.values())
