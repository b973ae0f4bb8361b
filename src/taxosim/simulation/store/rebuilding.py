"""A new cube from the results of stored ones: the one step behind amendments and merges.

It is built beside the folder's own cube, which it replaces only once it is whole.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.simulation.batch import PENDING, Batch
from taxosim.simulation.results import Results, differences
from taxosim.simulation.store.folder import Folder, replacing
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.metadata import conform
from taxosim.simulation.store.verification import begun_chunks, read_chunk
from taxosim.simulation.store.writer import write_chunk
from taxosim.simulation.variables import Output

_WINDOW = 64
"""The chunks that are gathered at a time, in at most 256 MiB. Each has samples of every shard."""

Conditions = Callable[[NDArray[np.int64]], Mapping[str, NDArray[Any]]]


@dataclass(frozen=True)
class Renumbering:
    """From a sample's number in one design to its number in another, of ``count`` cells."""

    cells: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    """The new position of each old cell, or -1."""
    count: int = 1

    def forward(self, samples: NDArray[np.int64]) -> NDArray[np.int64]:
        """The new numbers; -1 in cells that are gone."""
        replications, cells = np.divmod(samples, len(self.cells))
        return np.where(self.cells[cells] < 0, -1, replications * self.count + self.cells[cells])

    def sources(self, first: int, last: int) -> tuple[int, int]:
        """Old numbers between which lie all samples with new numbers from first to last."""
        each = len(self.cells)
        return first // self.count * each, (last // self.count + 1) * each - 1


@dataclass(frozen=True)
class Stored:
    """A run to take results from, but for those of the steps in ``without``."""

    folder: Folder
    manifest: Manifest
    renumbering: Renumbering = field(default_factory=Renumbering)
    without: Collection[str] = ()

    @cached_property
    def begun(self) -> list[int]:
        return begun_chunks(self.folder, self.manifest)

    def chunks(self, first: int, last: int) -> list[int]:
        """Its chunks that may hold samples with new numbers from first to last."""
        low, high = (
            self.manifest.shard.rows(sample) // self.manifest.chunk_length
            for sample in self.renumbering.sources(first, last)
        )
        return self.begun[bisect_left(self.begun, low) : bisect_right(self.begun, high)]

    def read(self, index: int, manifest: Manifest) -> Batch:
        """One of its chunks, with the variables and labels that a run of this manifest has."""
        chunk = read_chunk(self.folder, self.manifest, index)[1]
        chunk = chunk.part(slice(len(self.manifest.span(index))))
        chunk.status[:, [key in self.without for key in chunk.steps]] = PENDING
        chunk.warned &= chunk.status != PENDING
        old = {variable.name: variable for variable in self.manifest.variables}
        chunk.values = {
            v.name: _relabelled(chunk.values[v.name], old[v.name], v)
            for v in manifest.variables
            if self.manifest.owner(v.name) == manifest.owner(v.name) not in self.without
        }
        return chunk


def rebuild(
    folder: Folder, manifest: Manifest, runs: Sequence[Stored], conditions: Conditions | None = None
) -> None:
    """Make the folder a run with this manifest and those runs' results. The caller has its lock.

    ``conditions`` gives the values of parameters that the runs lack.
    """
    length = manifest.chunk_length
    with replacing(folder, manifest.encode()) as staged:
        conform(staged, manifest)
        for start in manifest.chunks[::_WINDOW]:
            indices = manifest.chunks[start : start + _WINDOW]
            rows = np.arange(indices.start * length, indices.stop * length)
            samples = manifest.shard.samples(rows)
            found = [(run, i) for run in runs for i in run.chunks(samples[0], samples[-1])]
            if not found:
                continue
            window = Batch.blank(samples, manifest.steps, manifest.variables)
            for run, index in found:
                _gather(window, manifest, run, index, conditions)
            for at, index in enumerate(indices):
                chunk = window.part(slice(at * length, (at + 1) * length))
                if chunk.status.any():
                    write_chunk(staged, manifest, index, chunk)
            del window, chunk


def _gather(
    window: Batch, manifest: Manifest, run: Stored, index: int, conditions: Conditions | None
) -> None:
    chunk = run.read(index, manifest)
    numbers = run.renumbering.forward(chunk.samples)
    theirs = np.flatnonzero((numbers >= window.samples[0]) & (numbers <= window.samples[-1]))
    rows = np.searchsorted(window.samples, numbers[theirs])
    kept = {n for key in chunk.steps if key not in run.without for n in window.steps.get(key, ())}
    if conditions and kept - chunk.values.keys():
        chunk.values = {**conditions(numbers.clip(0)), **chunk.values}
    if (shared := window.status[rows, 0] != PENDING).any():
        _check_agreement(window.part(rows[shared]), chunk.part(theirs[shared]), run)
        if manifest.needs_whole_samples:
            rows, theirs = rows[~shared], theirs[~shared]
    window.absorb(rows, chunk, theirs)


def _relabelled(values: NDArray[Any], old: Output, new: Output) -> NDArray[Any]:
    """Analyses share the labels of a dimension, so one that comes or goes changes the others'."""
    for axis, (dim, labels) in enumerate(new.dims.items(), 1):
        if list(labels) != list(old.dims[dim]):
            places = {label: place for place, label in enumerate(old.dims[dim])}
            values = values.take([places.get(label, 0) for label in labels], axis)
            np.moveaxis(values, axis, 0)[[label not in places for label in labels]] = new.missing
    return values


def _check_agreement(ours: Batch, theirs: Batch, run: Stored) -> None:
    unrepeatable = ours.steps if run.manifest.needs_whole_samples else run.manifest.unrepeatable
    outputs = {
        key: [name for name in names if f"{key}.{name}" not in unrepeatable]
        for key, names in ours.steps.items()
        if key not in unrepeatable
    }
    old, new = (Results.of(batch, outputs, "", exact=True).done() for batch in (ours, theirs))
    for found in differences(old, new, 1):
        raise InputError(
            f"{run.folder.path} has another {found.name} for sample {found.sample} than a run "
            "before it, so nothing was merged. They were computed from other data files, "
            "libraries or processors."
        )
