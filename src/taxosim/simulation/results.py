"""Whether samples that were computed twice have come out the same.

On one kind of processor they must, but for rounding. Another kind changes the last digits, which an
optimiser magnifies and which now and then flip a count or a decision. Only what goes beyond that
shows a change in the study itself.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.options import named
from taxosim.simulation.batch import DATA, DONE, GENERATOR, PENDING, Batch, Steps

STATUS, WARNED = "status", " warned"
"""Names for what differs, which no output can have."""
_MOST_VALUES = 500
_EXACT, _ALIKE, _UNLIKE = (0.0, 0.0), (1e-5, 1e-12), (1e-3, 1e-8)
"""The relative and absolute tolerance: none, on one kind of machine, and between two kinds."""

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Results:
    """What came of some samples, and the kind of processor and libraries that gave it."""

    machine: str
    samples: NDArray[np.int64]
    status: dict[str, NDArray[np.int8]]
    """By step. Those that are pending are not compared."""
    values: dict[str, dict[str, Floats]]
    """By step and output, with a row for each sample."""
    exact: bool = False
    """Whether all values must agree bit for bit. Otherwise a wide output has only some."""

    @classmethod
    def of(cls, batch: Batch, outputs: Steps, machine: str, *, exact: bool = False) -> "Results":
        """These outputs of a batch."""
        status, values = {}, {}
        for column, key in enumerate(batch.steps):
            if key in outputs:
                names = [*outputs[key], DATA] if key == GENERATOR else outputs[key]
                arrays = {name: batch.values[name] for name in names if name in batch.values}
                values[key] = {name: _flat(array, exact) for name, array in arrays.items()}
                values[key][WARNED] = _flat(batch.warned[:, column], exact)
                status[key] = batch.status[:, column]
        return cls(machine, batch.samples, status, values, exact)

    def done(self) -> "Results":
        """Without the failures and warnings, which may be the machine's fault."""
        status = {key: marks * (marks == DONE) for key, marks in self.status.items()}
        values = {
            key: {name: array for name, array in own.items() if name != WARNED}
            for key, own in self.values.items()
        }
        return replace(self, status=status, values=values)

    def __getitem__(self, rows: Any) -> "Results":
        status = {key: marks[rows] for key, marks in self.status.items()}
        values = {key: {n: x[rows] for n, x in own.items()} for key, own in self.values.items()}
        return replace(self, samples=self.samples[rows], status=status, values=values)

    def only(self, steps: Any) -> "Results":
        """Those of some steps."""
        kept = [key for key in self.status if key in steps]
        status, values = ({key: part[key] for key in kept} for part in (self.status, self.values))
        return replace(self, status=status, values=values)  # type: ignore[arg-type]

    def encode(self, study: str) -> bytes:
        """As a run keeps them. ``study`` says which study the numbers belong to."""
        values = [
            [int(self.samples[row]), key, name, array[row].tolist()]
            for key, own in self.values.items()
            for name, array in own.items()
            for row in np.flatnonzero(self.status[key] == DONE)
        ]
        return json.dumps({"study": study, "machine": self.machine, "values": values}).encode()

    @classmethod
    def decode(cls, content: bytes | None, study: str) -> "Results | None":
        """None if they are missing, damaged or of another study."""
        try:
            found = json.loads(content or b"")
            samples = np.unique([entry[0] for entry in found["values"]]).astype(np.int64)
            status: dict[str, Any] = defaultdict(lambda: np.zeros(len(samples), np.int8))
            values: dict[str, dict[str, Floats]] = defaultdict(dict)
            for sample, key, name, numbers in found["values"]:
                row = np.searchsorted(samples, sample)
                values[key].setdefault(name, np.zeros((len(samples), len(numbers))))[row] = numbers
                status[key][row] = DONE
            kept = cls(found["machine"], samples, dict(status), dict(values))
            return kept if found["study"] == study else None
        except (ValueError, KeyError, TypeError, IndexError):
            return None


def _flat(array: NDArray[Any], exact: bool) -> Floats:
    rows = array.reshape(len(array), int(np.prod(array.shape[1:])))
    rows = rows if exact else rows[:, :: -(-rows.shape[1] // _MOST_VALUES)]
    if rows.dtype.kind == "O":
        rows = np.frompyfunc(lambda text: zlib.crc32(text.encode()), 1, 1)(rows)
    return rows.astype(float)


@dataclass(frozen=True)
class Difference:
    """A result that has come out differently."""

    sample: int
    step: str
    name: str
    same_machine: bool
    cause: str = ""
    """Of its failure, if it fails now."""

    @property
    def what(self) -> str:
        """For messages, after "gives"."""
        failing = f"a failure ({self.cause})" if self.cause else "another outcome"
        special = {DATA: "other data", STATUS: failing, WARNED: "other warnings"}
        return special.get(self.name, f"other values of {self.name}")


def other_machine() -> str:
    """The end of a refusal, where the two results come from different machines."""
    return (
        " Another kind of processor, or another version of a library, can also be the cause. If it "
        f"is, go on with {named('allow_differences', True)}."
    )


def differences(old: Results, new: Results, cells: int) -> Iterator[Difference]:
    """For each common output, a sample in which it differs by more than the machines explain."""
    alike = old.machine == new.machine
    tolerance = _EXACT if old.exact else _ALIKE if alike else _UNLIKE
    samples, olds, news = np.intersect1d(old.samples, new.samples, return_indices=True)
    for step in sorted(old.status.keys() & new.status.keys(), key=lambda k: (k != GENERATOR, k)):
        before, after = old.status[step][olds], new.status[step][news]
        both, done = (before != PENDING) & (after != PENDING), (before == DONE) & (after == DONE)
        flags = {STATUS: ((before != after) & both)[:, None]}
        continuous = {STATUS: np.zeros(1, dtype=bool)}
        for name, array in old.values[step].items():
            other = new.values[step].get(name)
            if done.any() and other is not None and other.shape[1] == array.shape[1]:
                flags[name] = np.zeros((len(done), array.shape[1]), dtype=bool)
                flags[name][done], continuous[name] = _compared(
                    array[olds[done]], other[news[done]], *tolerance
                )
        counts = (
            both
            if alike or old.exact
            else _beyond_rounding(flags, continuous, samples, both, cells)
        )
        for name, differs in flags.items():
            if len(rows := np.flatnonzero(counts & differs.any(axis=1))):
                yield Difference(int(samples[rows[0]]), step, name, alike)


def _compared(old: Floats, new: Floats, relative: float, absolute: float) -> tuple[Flags, Flags]:
    """Which values differ, and which of the columns are continuous."""
    size = np.nan_to_num(np.abs(old), posinf=0)
    # An estimate that happens to lie near 0 is no more exact than its fellows.
    allowed = relative * np.maximum(size, np.median(size, axis=0)) + absolute
    with np.errstate(all="ignore"):
        continuous = ((old % 1 > 0) | (new % 1 > 0) | (size > 2**40)).any(axis=0)
        same = (old == new) | (continuous & (np.abs(old - new) <= allowed))
    return ~(same | (np.isnan(old) & np.isnan(new))), np.asarray(continuous)


def _beyond_rounding(
    flags: dict[str, Flags],
    continuous: dict[str, Flags],
    samples: NDArray[np.int64],
    compared: Flags,
    cells: int,
) -> Flags:
    """Samples in which most continuous values differ, if that is the rule and no exception."""
    differs, smooth = np.hstack(list(flags.values())), np.concatenate(list(continuous.values()))
    judged = differs[:, smooth] if smooth.any() else differs[:, 1:]
    changed = differs[:, 0] | (judged.sum(axis=1) > judged.shape[1] / 2)
    cell = np.unique(samples % cells, return_inverse=True)[1]
    here, seen = (np.bincount(cell, weights)[cell] for weights in (changed, compared))
    plain = smooth.any() or differs[compared, 0].all()
    overall = changed.sum() > compared.sum() / 2 and (plain or changed.sum() > 2)
    counts = changed & ((here > np.maximum(1, seen / 2)) | overall)
    return np.asarray(counts | flags[DATA][:, 1:].all(axis=1) if DATA in flags else counts)
