"""Which results of a run count: those that a seal marks, and that the files beside it bear out."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import DONE, FAILED, PENDING, SKIPPED, Batch, overall
from taxosim.simulation.store import chunks
from taxosim.simulation.store.chunks import ANALYSIS_STATUS, SAMPLE
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.seals import Seal, digests
from taxosim.simulation.variables import Output


@dataclass
class ChunkState:
    """What counts of one chunk. The arrays have the shape (chunk length, steps)."""

    index: int
    status: NDArray[np.int8]
    warned: NDArray[np.bool_]
    damaged: list[Path] = field(default_factory=list)
    checksums: dict[str, int] = field(default_factory=dict)
    """Of the variables' files, as they were seen."""
    tidy: bool = True
    """Whether the files hold just what counts, as they do unless a write was cut off."""


class Tally:
    """Counts of the samples that are done, failed and pending: as wholes, and in each step."""

    def __init__(self, total: int, steps: int) -> None:
        self.total, self.done, self.failed = total, 0, 0
        self.steps_done, self.steps_failed, self._skipped = np.zeros((3, steps), dtype=np.int64)

    @property
    def pending(self) -> int:
        return self.total - self.done - self.failed

    def add(self, status: NDArray[np.int8], sign: int = 1) -> None:
        whole = overall(status)
        self.done += sign * int(np.count_nonzero(whole == DONE))
        self.failed += sign * int(np.count_nonzero(whole == FAILED))
        for step, column in enumerate(status.T):
            self.steps_done[step] += sign * np.count_nonzero(column == DONE)
            self.steps_failed[step] += sign * np.count_nonzero(column == FAILED)
            self._skipped[step] += sign * np.count_nonzero(column == SKIPPED)

    def of_step(self, step: int) -> dict[str, int]:
        counts = {"done": int(self.steps_done[step]), "failed": int(self.steps_failed[step])}
        counts |= {"skipped": int(self._skipped[step])} if self._skipped[step] else {}
        return counts | {"pending": self.total - sum(counts.values())}


def begun_chunks(folder: Folder, manifest: Manifest) -> list[int]:
    """The chunks that have any file. All samples of the others are pending."""
    places = [folder.seals, *(folder.cube / v.name for v in manifest.arrays)]
    names = {name for place in places for name in folder.names(place)}
    found = {int(match[1]) for name in names if (match := re.match(r"c\.(\d+)", name))}
    return sorted(index for index in found if index in manifest.chunks)


def check_chunks(folder: Folder, manifest: Manifest) -> Iterator[ChunkState]:
    """Check every chunk that is begun, holding one at a time."""
    return (check_chunk(folder, manifest, index) for index in begun_chunks(folder, manifest))


def check_chunk(folder: Folder, manifest: Manifest, index: int) -> ChunkState:
    return _inspect(folder, manifest, index)[0]


def read_chunk(folder: Folder, manifest: Manifest, index: int) -> tuple[ChunkState, Batch]:
    """A chunk's results that count, with missing values in the place of all others."""
    state, contents = _inspect(folder, manifest, index)
    length, values = manifest.chunk_length, {}
    for variable in manifest.variables:
        pending = state.status[:, manifest.columns[variable.name]] == PENDING
        stored = None if pending.all() else chunks.decode(contents[variable.name], variable, length)
        if stored is not None:
            stored[pending] = variable.missing
        values[variable.name] = variable.blank(length) if stored is None else stored
    incidents = manifest.read_incidents(folder, index)
    samples = manifest.samples_of(index)
    return state, Batch(samples, manifest.steps, values, state.status, state.warned, incidents)


def _inspect(
    folder: Folder, manifest: Manifest, index: int
) -> tuple[ChunkState, Mapping[str, bytes | None]]:
    """Safe beside a driver: the seal is read first here, and written last there."""
    paths = {v.name: folder.chunk(v.name, index, len(v.dims)) for v in manifest.arrays}
    seal_file = manifest.seal_file(folder, index)
    nothing = np.zeros((manifest.chunk_length, len(manifest.steps)), dtype=np.int8)
    state = ChunkState(index, nothing, nothing.astype(bool))
    # A driver writes a blank seal before anything else, so no file at all means not begun.
    if not any(map(folder.has, (seal_file, *paths.values()))):
        return state, {}
    seal = manifest.read_seal(folder, index)
    if seal is None:
        state.damaged, state.tidy = [seal_file], False
        return state, {}
    contents = {name: chunks.read_checked(folder, path) for name, path in paths.items()}
    state.checksums = {n: chunks.checksum(x) for n, x in contents.items() if x is not None}
    state.status = seal.status.copy()
    damaged = [n for n, x in contents.items() if x is None and folder.has(paths[n])]
    damaged += _check_statuses(manifest, seal, contents, state)
    for column, names in enumerate(manifest.steps.values()):
        variables = [v for v in manifest.variables if v.name in names]
        damaged += _check_step(column, variables, seal, contents, state)
    state.status[state.status[:, 0] == PENDING] = PENDING
    state.warned = seal.warned & (state.status != PENDING)
    state.damaged = [paths[name] for name in dict.fromkeys(damaged)]
    state.tidy &= not damaged
    return state, contents


def _check_statuses(
    manifest: Manifest, seal: Seal, contents: Mapping[str, bytes | None], state: ChunkState
) -> Iterator[str]:
    """The cube's own status arrays must show all that the seal marks. Yields those that do not."""
    for variable, sealed in manifest.statuses(seal.status):
        shown = chunks.decode(contents[variable.name], variable, len(sealed))
        differs = sealed != (PENDING if shown is None else shown)
        state.tidy &= not differs.any()
        if (behind := differs & (sealed != PENDING)).any():
            concerned = state.status[:, 1:] if variable.name == ANALYSIS_STATUS else state.status
            concerned[behind] = PENDING
            yield variable.name


def _check_step(
    column: int,
    variables: list[Output],
    seal: Seal,
    contents: Mapping[str, bytes | None],
    state: ChunkState,
) -> list[str]:
    """Make a step pending where its values are not the sealed ones. Returns the files at fault."""
    marked = seal.status[:, column] != PENDING
    other = [v.name for v in variables if state.checksums.get(v.name) != seal.checksums[v.name]]
    if not (other and marked.any()):
        return []
    state.tidy = False
    decoded = (chunks.decode(contents[v.name], v, len(marked)) for v in variables)
    arrays = [array for array in decoded if array is not None]
    if len(arrays) == len(variables):
        marked &= digests(arrays, len(marked)) != seal.digests[:, column]
    state.status[marked, column] = PENDING
    return other if marked.any() else []


def damaged_metadata(folder: Folder, manifest: Manifest) -> list[Path]:
    """Unreadable or outdated coordinates and metadata. The manifest restores them at no cost."""
    coordinates = [folder.chunk(SAMPLE.name, index) for index in manifest.coordinate_chunks]
    coordinates += [folder.chunk(dim, 0) for dim in manifest.labels]
    names = [SAMPLE.name, *manifest.labels, *(v.name for v in manifest.arrays)]
    damaged = [path for path in coordinates if chunks.read_checked(folder, path) is None]
    if (
        _metadata(folder, group := folder.cube / "zarr.json").get("attributes")
        != manifest.attributes
    ):
        damaged.append(group)
    return damaged + [
        p for name in names if not _metadata(folder, p := folder.cube / name / "zarr.json")
    ]


def _metadata(folder: Folder, path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(folder.read(path) or b""))
    except (ValueError, TypeError):
        return {}
