"""A run's results as they are at one moment. No damaged chunk can pass for results."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import TaxosimError
from taxosim.simulation.batch import DONE, PENDING
from taxosim.simulation.store import chunks
from taxosim.simulation.store.chunks import SAMPLE
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.verification import check_chunks, read_chunk
from taxosim.simulation.variables import Output

Seen = dict[int, tuple[NDArray[np.bool_], int | None]]
"""For a variable's chunks: the rows that counted when the view was taken, and the checksum."""


class View:
    """It stays as it is, whatever a driver goes on to write. Values are read when asked for."""

    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.manifest, self.attrs = folder, manifest, manifest.attributes
        status = np.zeros((manifest.target, len(manifest.steps)), dtype=np.int8, order="F")
        warned: list[list[NDArray[np.int64]]] = [[np.empty(0, np.int64)] for _ in manifest.steps]
        self.seen: dict[str, Seen] = {variable.name: {} for variable in manifest.variables}
        for state in check_chunks(folder, manifest):
            span = manifest.span(state.index)
            status[span.start : span.stop] = state.status[: len(span)]
            for column, names in enumerate(manifest.steps.values()):
                marks = state.status[: len(span), column]
                warned[column].append(span.start + state.warned[: len(span), column].nonzero()[0])
                if (rows := marks == DONE if column else marks != PENDING).any():
                    for name in names:
                        self.seen[name][state.index] = rows, state.checksums.get(name)
        self.statuses = {variable.name: values for variable, values in manifest.statuses(status)}
        self.warned: dict[str, NDArray[np.int64]] | None = {
            key: manifest.shard.samples(np.concatenate(rows))
            for key, rows in zip(manifest.steps, warned, strict=True)
        }
        """The samples in which each step warned."""
        labels = {dim: own.tolist() for dim, own in manifest.labels.items()}
        self.variables = {
            each.name: replace(each, dims={dim: labels[dim] for dim in each.dims})
            for each in manifest.arrays
        }

    def read(self, name: str, index: tuple[int, ...] = ()) -> NDArray[Any]:
        """A new array for all samples, at these positions along a variable's first dimensions."""
        manifest = self.manifest
        if name == SAMPLE.name:
            return np.asarray(manifest.shard.samples(np.arange(manifest.target)))
        if name in self.statuses:
            return np.array(self.statuses[name][along(index)])
        variable = self.variables[name]
        shape = manifest.target, *variable.shape[len(index) :]
        values = np.empty(shape, variable.blank(0).dtype, order="F")  # Tables go label by label.
        for chunk in manifest.chunks:
            block = read_block(self.folder, manifest, variable, self.seen[name], (chunk,))
            values[chunk * manifest.chunk_length :][: len(block)] = shared(block[along(index)])
        return values


def read_block(
    folder: Folder, manifest: Manifest, variable: Output, seen: Seen, block_id: tuple[int, ...]
) -> NDArray[Any]:
    index = block_id[0]
    if index not in seen:
        return variable.blank(len(manifest.span(index)))
    (rows, checksum), path = seen[index], folder.chunk(variable.name, index, len(variable.dims))
    content, values = chunks.read_checked(folder, path), None
    if content is not None and chunks.checksum(content) == checksum:
        values = chunks.decode(content, variable, manifest.chunk_length)
    else:
        # A driver has added to it, as a rule. Then what counted before still does.
        chunk = read_chunk(folder, manifest, index)[1]
        if chunk.status[: len(rows), manifest.columns[variable.name]][rows].all():
            values = chunk.values[variable.name]
    if values is None:
        raise TaxosimError(
            f"{path} was damaged or amended after the cube was opened. Open it again."
        )
    values = values[: len(rows)]
    values[~rows] = variable.missing
    return values


def along(index: tuple[int, ...]) -> tuple[Any, ...]:
    """All samples, at these positions along the next dimensions."""
    return (slice(None), *index)


def shared(values: NDArray[Any]) -> NDArray[Any]:
    """Equal texts as one object, which saves memory and makes comparing them quick."""
    if values.dtype.kind in "biuf":
        return values
    from pandas import factorize

    codes, labels = factorize(values.astype(object).ravel())
    return np.array([*labels, ""], dtype=object)[codes].reshape(values.shape)
