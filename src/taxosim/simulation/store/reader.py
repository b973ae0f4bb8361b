"""A run's cube as a lazy Dataset in which no damaged chunk can pass for results."""

import json
import math
from collections.abc import Mapping
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from taxosim.errors import InputError, TaxosimError
from taxosim.simulation.batch import DONE, PENDING
from taxosim.simulation.spec.design import parse_design
from taxosim.simulation.store import chunks
from taxosim.simulation.store.chunks import ANALYSIS_STATUS, DATA_STATUS, SAMPLE, STATUS
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.verification import check_chunks, read_chunk
from taxosim.simulation.variables import MAX_SAMPLES, Output

_Seen = Mapping[int, tuple[NDArray[np.bool_], int | None]]
"""For a variable's chunks: the rows that counted when the cube was opened, and the checksum."""


def open_cube(folder: Folder, manifest: Manifest) -> xr.Dataset:
    """The cube with the results that count now, whatever a driver goes on to write."""
    sizes = tuple(len(manifest.span(index)) for index in manifest.chunks)
    status = np.zeros((manifest.target, len(manifest.steps)), dtype=np.int8)
    warned = np.zeros(status.shape, dtype=bool)
    seen: dict[str, Any] = {variable.name: {} for variable in manifest.variables}
    for state in check_chunks(folder, manifest):
        span = manifest.span(state.index)
        status[span.start : span.stop] = state.status[: len(span)]
        warned[span.start : span.stop] = state.warned[: len(span)]
        for column, names in enumerate(manifest.steps.values()):
            marks = state.status[: len(span), column]
            if (rows := marks == DONE if column else marks != PENDING).any():
                for name in names:
                    seen[name][state.index] = rows, state.checksums.get(name)
    arrays = {
        variable.name: dask.array.from_array(values, chunks=(sizes, *variable.shape), name=False)
        for variable, values in manifest.statuses(status)
    }
    for variable in manifest.variables:
        arrays[variable.name] = dask.array.map_blocks(
            partial(_read_block, folder, manifest, variable, seen[variable.name]),
            chunks=(sizes, *((size,) for size in variable.shape)),
            dtype=variable.blank(0).dtype,
            meta=variable.blank(0),
            name=f"read-{variable.name}-{uuid4().hex}",
        )
    cube = assemble(manifest, arrays)
    # For tables: the samples in which each step warned.
    cube.encoding["warned"] = {
        key: manifest.shard.samples(np.flatnonzero(flags))
        for key, flags in zip(manifest.steps, warned.T, strict=True)
    }
    return cube


def assemble(manifest: Manifest, arrays: Mapping[str, Any]) -> xr.Dataset:
    """Label an array for each status and variable as the stored cube is labelled."""
    variables = {v.name: _labelled(v, arrays[v.name]) for v in manifest.arrays}
    coords = {
        SAMPLE.name: _labelled(SAMPLE, manifest.shard.samples(pd.RangeIndex(manifest.target)))
    }
    for dim, labels in manifest.labels.items():
        coords[dim] = xr.Variable(dim, labels, {"long_name": dim})
    return xr.Dataset(variables, coords, manifest.attributes)


def _labelled(variable: Output, values: Any) -> xr.Variable:
    return xr.Variable((SAMPLE.name, *variable.dims), values, variable.attributes)


def _read_block(
    folder: Folder, manifest: Manifest, variable: Output, seen: _Seen, block_id: tuple[int, ...]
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


def unstack(cube: xr.Dataset) -> xr.Dataset:
    """The cube, still lazy, with a dimension for each factor and ``replication`` for ``sample``.

    Where there is no sample (an excluded cell, or the rest of an incomplete last replication),
    ``sample`` is -1, ``status`` is 0 and the values are missing.

    Parameters
    ----------
    cube : xarray.Dataset
        A study's cube, from a run or from ``taxosim.graph``.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> taxosim.unstack(taxosim.open("runs/example").cube)["status"].dims
    ('structure', 'replication')
    """
    spec = cube.attrs["spec"]
    spec = json.loads(spec) if isinstance(spec, str) else spec
    design = parse_design(spec)
    if not design.factors:
        return cube.rename(sample="replication")
    samples = cube["sample"].values
    replication, cell = np.divmod(samples, len(design.cells))
    axes = {**design.factors, "replication": range(replication.max(initial=-1) + 1)}
    shape = [len(labels) for labels in axes.values()]
    if math.prod(shape) > max(10 * len(samples), MAX_SAMPLES):
        raise InputError(
            f"crossing all levels would make {math.prod(shape):,} places for {len(samples):,} "
            "samples. Group the cube by its factors instead"
        )
    rows = np.full(shape, -1)
    rows[(*design.cells[cell].T, replication)] = np.arange(len(samples))
    present = xr.DataArray(rows.ravel() >= 0, dims="sample")
    flat = cube.drop_vars([*design.factors, "sample"], errors="ignore")
    flat = flat.isel(sample=rows.ravel().clip(0))
    if not present.all():
        for name, variable in flat.data_vars.items():
            marks = name in (STATUS.name, ANALYSIS_STATUS, DATA_STATUS)
            flat[name] = variable.where(present, 0) if marks else variable.where(present)
    # Positions stand in for the levels, which unstacking would otherwise sort.
    grid = pd.MultiIndex.from_product([range(size) for size in rows.shape], names=list(axes))
    result = flat.assign_coords(xr.Coordinates.from_pandas_multiindex(grid, "sample")).unstack()
    result = result.assign_coords({name: list(labels) for name, labels in axes.items()})
    result = result.assign_coords(sample=(list(axes), np.where(rows >= 0, samples[rows], -1)))
    return result.transpose(*axes, ...)
