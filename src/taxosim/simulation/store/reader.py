"""A run's cube as a lazy Dataset."""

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

from taxosim.errors import InputError
from taxosim.simulation.spec.design import parse_design
from taxosim.simulation.store.chunks import ANALYSIS_STATUS, DATA_STATUS, SAMPLE, STATUS
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.view import View, read_block
from taxosim.simulation.variables import MAX_SAMPLES, Output


def open_cube(view: View) -> xr.Dataset:
    manifest = view.manifest
    sizes = tuple(len(manifest.span(index)) for index in manifest.chunks)
    arrays = {
        name: dask.array.from_array(values, chunks=(sizes, *values.shape[1:]), name=False)
        for name, values in view.statuses.items()
    }
    for variable in manifest.variables:
        arrays[variable.name] = dask.array.map_blocks(
            partial(read_block, view.folder, manifest, variable, view.seen[variable.name]),
            chunks=(sizes, *((size,) for size in variable.shape)),
            dtype=variable.blank(0).dtype,
            meta=variable.blank(0),
            name=f"read-{variable.name}-{uuid4().hex}",
        )
    cube = assemble(manifest, arrays)
    cube.encoding["warned"] = view.warned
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
