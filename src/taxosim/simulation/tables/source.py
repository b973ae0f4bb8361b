"""Reads from a cube only what a table needs, one series at a time."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.pages.tables import Coverage
from taxosim.simulation.batch import DONE, FAILED, GENERATOR, PENDING, SKIPPED, step_name
from taxosim.simulation.spec.design import Design, label_of, levels_of, parse_design
from taxosim.simulation.spec.parameters import parse_parameters
from taxosim.simulation.store.chunks import ANALYSIS_STATUS, DATA_STATUS
from taxosim.simulation.store.view import View, along, shared
from taxosim.simulation.variables import Label, Output

if TYPE_CHECKING:
    import xarray as xr

SLAB_VALUES = 40_000_000
"""The most values of one variable held at a time. A chunk holds all labels of some samples,
so reading label by label would decode every chunk again and again."""


class Source:
    """A cube as it was when its status was read: later samples do not count.

    A run stores data before status, so every sample seen as done has all its values.
    """

    def __init__(self, cube: "View | xr.Dataset") -> None:
        self.stored = stored = cube if isinstance(cube, View) else _InDataset(cube)
        spec = stored.attrs.get("spec", {})
        self.spec: dict[str, Any] = json.loads(spec) if isinstance(spec, str) else spec
        self._status: NDArray[np.int8] = stored.read("status")
        self.done: NDArray[np.bool_] = self._status == DONE
        self.coverage = coverage_of(self._status)
        declared = json.loads(stored.attrs.get("outputs", "{}"))
        self._steps = _step_statuses(stored, declared)
        self._owners: dict[str, str] = {n: key for key, names in declared.items() for n in names}
        marks = ["sample", "status", *([ANALYSIS_STATUS, DATA_STATUS] if declared else [])]
        self.variables = {name: x for name, x in stored.variables.items() if name not in marks}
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
        self._known: dict[str | None, NDArray[np.bool_]] = {}
        self._dims = {dim: v.dims[dim] for v in self.variables.values() for dim in v.dims}
        self._places = {dim: {x: at for at, x in enumerate(own)} for dim, own in self._dims.items()}

    def read(self, name: str, labels: Mapping[str, Label], *, keep: bool = True) -> NDArray[Any]:
        """A variable at these labels of its dimensions, for every sample: floats or objects.

        Where it is not ``known`` it is undefined: NaN, or an empty label. The array is read-only.
        """
        variable = self.variables[name]
        index = tuple(self._places[dim][labels[dim]] for dim in variable.dims)
        fixed = 0
        while self.done.size * math.prod(variable.shape[fixed:]) > SLAB_VALUES and index[fixed:]:
            fixed += 1
        at, slab = self._slabs.pop(name, (None, None))
        if slab is None or at != index[:fixed]:
            del slab
            is_text, slab = variable.dtype == "str", self.stored.read(name, index[:fixed])
            slab = slab if is_text else slab.astype(np.float64, copy=False)
            slab[~self.known(name)] = "" if is_text else np.nan
            slab.flags.writeable = False
        if keep or at is not None:
            self._slabs[name] = index[:fixed], slab
        return np.ascontiguousarray(slab[along(index[fixed:])])

    @property
    def samples(self) -> NDArray[np.int64]:
        """Their numbers."""
        return self.stored.read("sample")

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
        replications, cell = np.divmod(self.samples, cells)
        streams = np.unique([*map(self._design.stream_name, range(cells))], return_inverse=True)[1]
        return np.asarray(replications * cells + streams[cell])

    def at_levels(self, levels: Mapping[str, Label]) -> NDArray[np.intp]:
        """For each sample, the place of its replication in the cell with these levels, or -1."""
        if not levels:
            return np.arange(self.coverage.target)
        samples, cells = pd.Index(self.samples), len(self._design.cells)
        replications, cell = np.divmod(samples.to_numpy(), cells)
        other = self._design.cells_with(levels)[cell]
        return np.where(other < 0, -1, samples.get_indexer(pd.Index(replications * cells + other)))

    @cached_property
    def _design(self) -> Design:
        return parse_design(self.spec)

    def known(self, name: str) -> NDArray[np.bool_]:
        """The samples that have a variable. A failed one keeps its factors and parameters."""
        key = self._owners.get(name, "") if name in self.outputs else None
        if key not in self._known:
            begun = (marks != PENDING for marks in (self._status, *self._steps.values()))
            self._known[key] = reduce(or_, begun) if key is None else self._marks(name) == DONE
        return self._known[key]

    def warned(self, names: Iterable[str] = ()) -> NDArray[np.bool_]:
        """For each sample, whether the generator or these variables' analyses warned.

        With no names, or for a variable that no analysis computes, any analysis counts.
        """
        if (warned := self.stored.warned) is None:
            raise InputError("this cube has no record of warnings; take it from `Run.cube`")
        keys = {self._owners.get(name) for name in names if name in self.outputs} or {None}
        samples = [x for key, x in warned.items() if key == GENERATOR or keys & {key, None}]
        return np.isin(self.samples, np.concatenate(samples))

    def drawn(self) -> list[str]:
        """The parameters that are drawn at random, unlike constants and formulas."""
        parameters = parse_parameters(self.spec.get("parameters", {}), self._design)
        return [name for name in self.parameters if parameters[name].is_drawn]

    def levels(self, name: str) -> Sequence[Label] | None:
        """The labels of a factor or dimension; None for anything else."""
        return self.factors.get(name) or self._dims.get(name)


def coverage_of(status: NDArray[np.int8]) -> Coverage:
    return Coverage(status.size, int((status == DONE).sum()), int((status == FAILED).sum()))


class _InDataset:
    """Any cube, as a ``View`` shows a stored one."""

    def __init__(self, cube: "xr.Dataset") -> None:
        self._cube, self.attrs, self.warned = cube, cube.attrs, cube.encoding.get("warned")
        self.variables = {
            str(name): _declaration(cube[name])
            for name, array in cube.variables.items()
            if array.dims[:1] == ("sample",)
        }

    def read(self, name: str, index: tuple[int, ...] = ()) -> NDArray[Any]:
        return shared(self._cube[name][along(index)].to_numpy().copy())


def _step_statuses(stored: View | _InDataset, keys: Iterable[str]) -> dict[str, NDArray[np.int8]]:
    """The status of each step for which the cube has one. Format 1 has none."""
    found = {}
    for key in keys:
        if key == GENERATOR and DATA_STATUS in stored.variables:
            found[key] = stored.read(DATA_STATUS)
        elif ANALYSIS_STATUS in stored.variables and key != GENERATOR:
            [names] = stored.variables[ANALYSIS_STATUS].dims.values()
            found[key] = stored.read(ANALYSIS_STATUS, (names.index(step_name(key)),))
    return found


def _declaration(array: "xr.DataArray") -> Output:
    dims = {str(dim): array[dim].to_numpy().tolist() for dim in array.dims[1:]}
    dtype = array.dtype.name if array.dtype.kind in "biuf" else "str"
    long_name, ragged = str(array.attrs.get("long_name", array.name)), "ragged" in array.attrs
    lacks = json.loads(array.attrs.get("lacks", "[]"))
    return Output(str(array.name), long_name, dims, dtype, ragged, lacks)
