"""The one writer of a run: it gathers batches in whole chunks, and seals what it has stored."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import FAILED, PENDING, Batch, overall
from taxosim.simulation.store import chunks
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.incidents import encode_incidents
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.metadata import conform
from taxosim.simulation.store.seals import encode_seal
from taxosim.simulation.store.verification import Tally, check_chunk, check_chunks, read_chunk


class Writer:
    """Writes a run's share of the study's first ``limit`` samples. Its caller holds the lock."""

    def __init__(self, folder: Folder, manifest: Manifest, limit: int) -> None:
        self._folder, self._manifest, self._rows = folder, manifest, manifest.shard.share(limit)
        self.tally = Tally(self._rows, len(manifest.steps))
        self._open: dict[int, Batch] = {}
        self._changed: set[int] = set()
        self._finished: set[int] = set()
        self._wanted: dict[int, NDArray[np.bool_]] = {}

    def mend(self, *, retry_failed: bool = False) -> list[Path]:
        """Restore the frame, clear away what does not count, and count afresh.

        Returns the damaged files.
        """
        conform(self._folder, self._manifest)
        self._open, self._changed, self._finished = {}, set(), set()
        self.tally, damaged = Tally(self._rows, len(self._manifest.steps)), []
        for state in check_chunks(self._folder, self._manifest):
            status = self._within_limit(state.index, state.status)
            damaged += state.damaged
            partial = self._manifest.needs_whole_samples and _in_part(state.status).any()
            if not state.tidy or partial or (retry_failed and (status == FAILED).any()):
                chunk = read_chunk(self._folder, self._manifest, state.index)[1]
                status = self._within_limit(state.index, chunk.status)
                if retry_failed:
                    status[status == FAILED] = PENDING
                if self._manifest.needs_whole_samples:
                    chunk.status[_in_part(chunk.status)] = PENDING
                chunk.warned &= chunk.status != PENDING
                write_chunk(self._folder, self._manifest, state.index, chunk, clearing=True)
            self.tally.add(status)
            if status.all():
                self._finished.add(state.index)
        return damaged

    def pending(self) -> Iterator[NDArray[np.int64]]:
        """The samples with a pending step, a chunk at a time."""
        for index in range(-(-self._rows // self._manifest.chunk_length)):
            if index not in self._finished:
                status = check_chunk(self._folder, self._manifest, index).status
                self._wanted[index] = status == PENDING
                rows = np.flatnonzero(overall(self._within_limit(index, status)) == PENDING)
                yield self._manifest.samples_of(index)[rows]

    def wanted(self, samples: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which steps these samples lacked when ``pending`` gave them."""
        wanted = np.empty((len(samples), len(self._manifest.steps)), dtype=bool)
        for index, rows, theirs in self._places(samples):
            wanted[theirs] = self._wanted[index][rows]
        return wanted

    def add(self, batch: Batch) -> None:
        """Take in a batch. A chunk that it completes is stored at once, the rest by ``flush``."""
        if self._manifest.needs_whole_samples:
            batch = batch.part(np.flatnonzero(~_in_part(batch.status)))
        for index, rows, theirs in self._places(batch.samples):
            if index not in self._open:
                self._open[index] = self._load(index)
            chunk = self._open[index]
            self.tally.add(chunk.status[rows], -1)
            chunk.absorb(rows, batch, theirs)
            self.tally.add(chunk.status[rows])
            self._changed.add(index)
            if self._within_limit(index, chunk.status).all():
                write_chunk(self._folder, self._manifest, index, self._open.pop(index))
                self._wanted.pop(index, None)

    def flush(self) -> None:
        """Store all that was added, and forget the chunks that have gone quiet."""
        self._open = {index: chunk for index, chunk in self._open.items() if index in self._changed}
        for index, chunk in self._open.items():
            write_chunk(self._folder, self._manifest, index, chunk)
        self._changed.clear()

    def _within_limit(self, index: int, status: NDArray[np.int8]) -> NDArray[np.int8]:
        return status[: max(self._rows - index * self._manifest.chunk_length, 0)]

    def _places(
        self, samples: NDArray[np.int64]
    ) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.intp]]]:
        """Each chunk that has some of the samples, their rows there, and their positions here."""
        indices, rows = np.divmod(self._manifest.shard.rows(samples), self._manifest.chunk_length)
        for index in np.flatnonzero(np.bincount(indices)).tolist():
            here = np.flatnonzero(indices == index)
            yield index, rows[here], here

    def _load(self, index: int) -> Batch:
        state, chunk = read_chunk(self._folder, self._manifest, index)
        if not state.tidy:
            write_chunk(self._folder, self._manifest, index, chunk, clearing=True)
        elif not chunk.status.any():
            blank = encode_seal(self._manifest.identity, chunk, [0] * len(self._manifest.variables))
            self._folder.ensure({self._folder.seal(index): blank})
        return chunk


def _in_part(status: NDArray[np.int8]) -> NDArray[np.bool_]:
    return np.asarray(status.any(axis=1) & ~status.all(axis=1))


def write_chunk(
    folder: Folder, manifest: Manifest, index: int, chunk: Batch, *, clearing: bool = False
) -> None:
    """Data, then status, then the seal, so that nothing is ever marked without its data.

    When marks are taken away, the order is the reverse.
    """
    encoded = {v.name: chunks.encode(chunk.values[v.name]) for v in manifest.variables}
    data = {folder.chunk(v.name, index, len(v.dims)): encoded[v.name] for v in manifest.variables}
    if (chunk.status == FAILED).any() or chunk.warned.any() or folder.incidents(index).exists():
        data[folder.incidents(index)] = encode_incidents(manifest.identity, chunk)
    statuses = {
        folder.chunk(variable.name, index, len(variable.dims)): chunks.encode(values)
        for variable, values in manifest.statuses(chunk.status)
    }
    seal = encode_seal(manifest.identity, chunk, map(chunks.checksum, encoded.values()))
    stages = [data, statuses, {folder.seal(index): seal}]
    for files in reversed(stages) if clearing else stages:
        folder.ensure(files)
