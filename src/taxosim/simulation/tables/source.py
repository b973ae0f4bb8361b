"""Reads from a cube only what a table needs, one series at a time."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.pages.tables import Coverage
from taxosim.simulation.batch import DONE, FAILED, GENERATOR, PENDING, SKIPPED, step_name
from taxosim.simulation.spec.design import Design, label_of, levels_of, parse_design
from taxosim.simulation.spec.parameters import parse_parameters
from taxosim.simulation.store.chunks import ANALYSIS_STATUS, DATA_STATUS
from taxosim.simulation.variables import Label, Output

SLAB_VALUES = 40_000_000
"""The most values of one variable held at a time. A chunk holds all labels of some samples,
so reading label by label would decode every chunk again and again."""


class Source:
    """A cube as it was when its status was read: later samples do not count.

    A run stores data before status, so every sample seen as done has all its values.
    """

    def __init__(self, cube: xr.Dataset) -> None:
        self.cube = cube
        spec = cube.attrs.get("spec", {})
        self.spec: dict[str, Any] = json.loads(spec) if isinstance(spec, str) else spec
        self._status: NDArray[np.int8] = cube["status"].to_numpy()
        self.done: NDArray[np.bool_] = self._status == DONE
        self.coverage = coverage_of(self._status)
        self._steps = _step_statuses(cube)
        declared = json.loads(cube.attrs.get("outputs", "{}"))
        self._owners: dict[str, str] = {n: key for key, names in declared.items() for n in names}
        marks = ["sample", "status", *([ANALYSIS_STATUS, DATA_STATUS] if declared else [])]
        self.variables = {
            str(name): _declaration(cube[name])
            for name, array in cube.variables.items()
            if array.dims[:1] == ("sample",) and name not in marks
        }
        design = levels_of(self.spec)
        self.factors: dict[str, list[Label]] = {
            name: list(map(label_of, design[name])) for name in design if name in self.variables
        }
        self.listed = [name for row in self.spec.get("rows", [])[:1] for name in row]
        """The factors of the spec's ``rows``."""
        self.parameters = [n for n in self.spec.get("parameters", {}) if n in self.variables]
        self.conditions = [*self.factors, *self.parameters]
        self.outputs = [n for n in self.variables if n not in self.conditions]
        self._slabs: dict[str, tuple[tuple[int, ...], NDArray[Any]]] = {}

    def read(self, name: str, labels: Mapping[str, Label]) -> NDArray[Any]:
        """A variable at these labels of its dimensions, for every sample: floats or objects.

        Where it is not ``known`` it is undefined: NaN, or an empty label.
        """
        variable = self.variables[name]
        index = tuple(list(known).index(labels[dim]) for dim, known in variable.dims.items())
        fixed = 0
        while self.done.size * math.prod(variable.shape[fixed:]) > SLAB_VALUES and index[fixed:]:
            fixed += 1
        if name not in self._slabs or self._slabs[name][0] != index[:fixed]:
            self._slabs.pop(name, None)
            slab = self.cube[name][:, *index[:fixed]].to_numpy()
            self._slabs[name] = index[:fixed], _shared(slab) if variable.dtype == "str" else slab
        values = np.moveaxis(self._slabs[name][1], 0, -1)[index[fixed:]]
        if variable.dtype == "str":
            return np.where(self.known(name), values, "")
        return np.where(self.known(name), values.astype(np.float64), np.nan)

    def status(self, names: Iterable[str], awaited: Iterable[str] = ()) -> NDArray[np.int8]:
        """For each sample, whether these variables are all done, or what else one of them is.

        An output goes by the step that computes it. Any other variable, such as one that a user
        has added, goes by the whole sample, and so do conditions where they stand alone. The
        ``awaited`` only have to be finished.
        """
        own, others = ([self._marks(n) for n in x if n in self.outputs] for x in (names, awaited))
        first, *rest = own or [np.full_like(self._status, DONE) if others else self._status]
        for other in rest:  # Skipped comes before failed, that before pending, and done last.
            worst = np.maximum(first, other)
            first = np.where(worst > DONE, worst, np.minimum(first, other))
        for other in others:
            first = np.where((other == PENDING) & (first != SKIPPED), np.int8(PENDING), first)
            first = first if own else np.where(other == SKIPPED, np.int8(SKIPPED), first)
        return first

    def settled_before(self, names: Iterable[str]) -> list[str]:
        """The conditions; and for the results of an analysis, the generator's outputs too."""
        drawn = [name for name, key in self._owners.items() if key == GENERATOR]
        analysed = any(name in self._owners and name not in drawn for name in names)
        return self.conditions + (drawn if analysed else [])

    def _marks(self, output: str) -> NDArray[np.int8]:
        return self._steps.get(self._owners.get(output, ""), self._status)

    @cached_property
    def draws(self) -> NDArray[np.intp]:
        """A number for each sample, which those share that have the same random streams."""
        if not self.spec.get("paired"):
            return np.arange(self.coverage.target)
        cells = len(self._design.cells)
        replications, cell = np.divmod(self.cube["sample"].to_numpy(), cells)
        streams = np.unique([*map(self._design.stream_name, range(cells))], return_inverse=True)[1]
        return np.asarray(replications * cells + streams[cell])

    def at_levels(self, levels: Mapping[str, Label]) -> NDArray[np.intp]:
        """For each sample, the place of its replication in the cell with these levels, or -1."""
        if not levels:
            return np.arange(self.coverage.target)
        samples, cells = pd.Index(self.cube["sample"].to_numpy()), len(self._design.cells)
        replications, cell = np.divmod(samples.to_numpy(), cells)
        other = self._design.cells_with(levels)[cell]
        return np.where(other < 0, -1, samples.get_indexer(pd.Index(replications * cells + other)))

    @cached_property
    def _design(self) -> Design:
        return parse_design(self.spec)

    def known(self, name: str) -> NDArray[np.bool_]:
        """The samples that have a variable. A failed one keeps its factors and parameters."""
        if name in self.outputs:
            return np.asarray(self.status([name]) == DONE)
        return np.asarray(np.any([x != PENDING for x in (self._status, *self._steps.values())], 0))

    def warned(self, names: Iterable[str] = ()) -> NDArray[np.bool_]:
        """For each sample, whether the generator or these variables' analyses warned.

        With no names, or for a variable that no analysis computes, any analysis counts.
        """
        if (warned := self.cube.encoding.get("warned")) is None:
            raise InputError("this cube has no record of warnings; take it from `Run.cube`")
        keys = {self._owners.get(name) for name in names if name in self.outputs} or {None}
        samples = [x for key, x in warned.items() if key == GENERATOR or keys & {key, None}]
        return np.isin(self.cube["sample"].to_numpy(), np.concatenate(samples))

    def drawn(self) -> list[str]:
        """The parameters that are drawn at random, unlike constants and formulas."""
        parameters = parse_parameters(self.spec.get("parameters", {}), self._design)
        return [name for name in self.parameters if parameters[name].is_drawn]

    def levels(self, name: str) -> Sequence[Label] | None:
        """The labels of a factor or dimension; None for anything else."""
        dims = {dim: v.dims[dim] for v in self.variables.values() for dim in v.dims}
        return {**self.factors, **dims}.get(name)


def coverage_of(status: NDArray[np.int8]) -> Coverage:
    return Coverage(status.size, int((status == DONE).sum()), int((status == FAILED).sum()))


def _step_statuses(cube: xr.Dataset) -> dict[str, NDArray[np.int8]]:
    """The status of each step for which the cube has one. Format 1 has none."""
    found = {}
    for key in json.loads(cube.attrs.get("outputs", "{}")):
        if key == GENERATOR and DATA_STATUS in cube:
            found[key] = cube[DATA_STATUS].to_numpy()
        elif ANALYSIS_STATUS in cube and key != GENERATOR:
            marks = cube[ANALYSIS_STATUS]
            found[key] = marks.sel({marks.dims[-1]: step_name(key)}).to_numpy()
    return found


def _shared(texts: NDArray[Any]) -> NDArray[np.object_]:
    """Equal labels as one object, which saves memory and makes comparing them quick."""
    codes, labels = pd.factorize(texts.astype(object).ravel())
    return np.array([*labels, ""], dtype=object)[codes].reshape(texts.shape)


def _declaration(array: xr.DataArray) -> Output:
    dims = {str(dim): array[dim].to_numpy().tolist() for dim in array.dims[1:]}
    dtype = array.dtype.name if array.dtype.kind in "biuf" else "str"
    long_name, ragged = str(array.attrs.get("long_name", array.name)), "ragged" in array.attrs
    lacks = tuple(map(tuple, json.loads(array.attrs.get("lacks", "[]"))))
    return Output(str(array.name), long_name, dims, dtype, ragged, lacks)
