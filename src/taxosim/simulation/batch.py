"""The results of some samples: what a worker returns, and what a chunk of a run holds.

A *step* is the generator or one analysis, and goes by its key: ``data`` or ``analysis.NAME``. Each
step of each sample is pending, done or failed on its own.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taxosim.simulation.variables import Output

PENDING, DONE, FAILED, SKIPPED = 0, 1, 2, 3
"""An analysis is skipped in a sample to which its ``where`` does not apply."""
GENERATOR, SETUP = "data", "setup"
DATA = ""
"""The name under which a check's summary of the data stands among a batch's values."""

_NO_EXCEPTIONS = ("killed its worker:", "timeout:", "WrongOutput:", "SetupFailure:")

Steps = Mapping[str, Sequence[str]]
"""The variables that each step fills. The generator is first, and has the conditions too."""
Rows = NDArray[np.intp]
Place = tuple[int, int]
"""A sample, and the position of a step. A step at work on a tile has ``~sample`` of its first."""
BEFORE_ANALYSES = (SETUP, GENERATOR)
"""The keys of the blocks that take no data."""


@dataclass(frozen=True)
class Failure:
    """Why a step failed. ``cause`` is one line, by which failures are counted."""

    cause: str
    traceback: str

    @property
    def is_exception(self) -> bool:
        """Whether a block has raised it, unlike a crash, a timeout or a wrong output."""
        return not self.cause.startswith(_NO_EXCEPTIONS)


@dataclass(frozen=True)
class Work:
    """Some samples to compute."""

    samples: NDArray[np.int64]
    wanted: NDArray[np.bool_]
    """Shape (samples, steps): the analyses to compute. The generator always runs."""
    seconds: float = math.inf
    """No sample is begun after so long."""
    skip: Mapping[Place, Failure | None] = field(default_factory=dict)
    """Steps that are not run, but have failed so or stay pending."""
    checking: bool = False
    """Whether this is for a check, which also gets a summary of each sample's data."""
    strict: bool = False
    """Whether a wrong output is refused, rather than failed."""
    backwards: bool = False
    """Whether each sample's analyses run in reverse order, as far as they do not use each other."""
    singly: bool = False
    """Whether each call is made by itself, as it must be to tell which one crashes or hangs."""

    @classmethod
    def of(cls, samples: ArrayLike, wanted: ArrayLike, **options: Any) -> "Work":
        """``wanted`` may be one row of flags for all samples."""
        numbers = np.asarray(samples, dtype=np.int64)
        flags = np.asarray(wanted, dtype=bool)
        return cls(numbers, np.broadcast_to(flags, (len(numbers), flags.shape[-1])), **options)

    def __getitem__(self, rows: Any) -> "Work":
        return replace(self, samples=self.samples[rows], wanted=self.wanted[rows])

    def __len__(self) -> int:
        return len(self.samples)


@dataclass
class Incidents:
    """By sample and step. An entry counts only while the step's status agrees with it."""

    failures: dict[tuple[int, str], Failure] = field(default_factory=dict)
    warnings: dict[tuple[int, str], tuple[str, ...]] = field(default_factory=dict)

    def among(self, samples: NDArray[np.int64]) -> "Incidents":
        """Those of some samples."""
        ours = set(samples.tolist()) if self.failures or self.warnings else ()
        return Incidents(
            {place: x for place, x in self.failures.items() if place[0] in ours},
            {place: x for place, x in self.warnings.items() if place[0] in ours},
        )


@dataclass
class Batch:
    """The results of some samples.

    ``values`` has an array of shape (samples, ...) for every variable of the study, and ``status``
    and ``warned`` have the shape (samples, steps). The outputs of a step that is not done are
    missing. A failed generator fails the analyses, and keeps the factors and parameters.
    """

    samples: NDArray[np.int64]
    steps: Steps
    values: dict[str, NDArray[Any]]
    status: NDArray[np.int8]
    warned: NDArray[np.bool_]
    incidents: Incidents = field(default_factory=Incidents)
    processor_seconds: float = 0.0
    wall_seconds: float = 0.0
    strayed: bool = False
    """Whether a random generator that outlives the samples was drawn from."""

    @classmethod
    def blank(
        cls, samples: NDArray[np.int64], steps: Steps, variables: Iterable[Output]
    ) -> "Batch":
        """These samples with every step pending."""
        values = {variable.name: variable.blank(len(samples)) for variable in variables}
        status = np.zeros((len(samples), len(steps)), dtype=np.int8)
        return cls(samples, steps, values, status, status.astype(bool))

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """The samples of several batches of one study, one batch after the other."""
        incidents = Incidents()
        for batch in batches:
            incidents.failures |= batch.incidents.failures
            incidents.warnings |= batch.incidents.warnings
        return cls(
            np.concatenate([batch.samples for batch in batches]),
            batches[0].steps,
            {n: np.concatenate([batch.values[n] for batch in batches]) for n in batches[0].values},
            np.concatenate([batch.status for batch in batches]),
            np.concatenate([batch.warned for batch in batches]),
            incidents,
            sum(batch.processor_seconds for batch in batches),
            sum(batch.wall_seconds for batch in batches),
            any(batch.strayed for batch in batches),
        )

    @property
    def failures(self) -> dict[int, Failure]:
        """The first failure of each sample that has one."""
        found: dict[int, Failure] = {}
        for (sample, _), failure in self.incidents.failures.items():
            found.setdefault(sample, failure)
        return found

    @property
    def warnings(self) -> dict[int, tuple[str, ...]]:
        """The causes of each sample's warnings, from all its steps."""
        found: dict[int, tuple[str, ...]] = {}
        for (sample, _), causes in self.incidents.warnings.items():
            found[sample] = tuple(dict.fromkeys((*found.get(sample, ()), *causes)))
        return found

    def fail(self, row: int, columns: Iterable[int], failure: Failure) -> None:
        """Mark some steps of one sample as failed."""
        keys = list(self.steps)
        for column in columns:
            self.status[row, column] = FAILED
            self.incidents.failures[int(self.samples[row]), keys[column]] = failure

    def part(self, rows: slice | Rows | NDArray[np.bool_]) -> "Batch":
        """Some of the samples. A slice shares its arrays and incidents with the whole."""
        return replace(
            self,
            samples=self.samples[rows],
            values={name: values[rows] for name, values in self.values.items()},
            status=self.status[rows],
            warned=self.warned[rows],
        )

    def absorb(self, rows: Rows, other: "Batch", theirs: Rows) -> None:
        """Take each step that the other has finished, unless it is done here already."""
        for column, (key, names) in enumerate(self.steps.items()):
            if key not in other.steps:
                continue
            their_column = list(other.steps).index(key)
            new = other.status[theirs, their_column] != PENDING
            new &= self.status[rows, column] != DONE
            to, of = rows[new], theirs[new]
            for name in names if len(to) else ():
                self.values[name][to] = other.values[name][of]
            self.status[to, column] = other.status[of, their_column]
            self.warned[to, column] = other.warned[of, their_column]
            eventful = (self.status[to, column] == FAILED) | self.warned[to, column]
            pairs = np.column_stack([self.samples[to[eventful]], other.samples[of[eventful]]])
            for sample, their_sample in pairs.tolist():
                if failure := other.incidents.failures.get((their_sample, key)):
                    self.incidents.failures[sample, key] = failure
                if causes := other.incidents.warnings.get((their_sample, key)):
                    self.incidents.warnings[sample, key] = causes


def steps_of(outputs: Steps, variables: Iterable[str]) -> dict[str, list[str]]:
    """From each step's own outputs to all that it fills."""
    analyses = {key: list(names) for key, names in outputs.items() if key != GENERATOR}
    taken = {name for names in analyses.values() for name in names}
    return {GENERATOR: [name for name in variables if name not in taken], **analyses}


def sample_at(place: Place) -> int:
    return max(place[0], ~place[0])


def step_name(key: str) -> str:
    """An analysis's name in the spec."""
    return key.removeprefix("analysis.")


def overall(status: NDArray[np.int8]) -> NDArray[np.int8]:
    """Each sample's status: pending while any of its steps is, and failed if any has."""
    failed, finished = status[:, 0] == FAILED, status[:, 0] != PENDING
    # numpy is slow to reduce a short axis.
    for column in status.T[1:]:
        failed, finished = failed | (column == FAILED), finished & (column != PENDING)
    return np.where(finished, np.where(failed, np.int8(FAILED), np.int8(DONE)), np.int8(PENDING))
