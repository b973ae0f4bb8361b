"""The rows and columns of a run as a flat file: wide, or long with a row for each method."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from taxosim.errors import InputError, unknown
from taxosim.options import named
from taxosim.pages.words import speaks_for_itself
from taxosim.simulation.batch import DONE, FAILED, GENERATOR, PENDING, Batch, overall, step_name
from taxosim.simulation.blocks.parsing import entries_of
from taxosim.simulation.blocks.steps import SECONDS
from taxosim.simulation.spec.design import parse_design
from taxosim.simulation.store.chunks import ANALYSIS_STATUS
from taxosim.simulation.store.incidents import LOST, LOST_WARNING
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.tables.table import label_text
from taxosim.simulation.variables import Label, Output

METHOD = "method"
_RSIMSUM_REFUSES = ("stat", "est", "mcse", "lower", "upper")


class _Column(NamedTuple):
    """A variable at one label of each of its dimensions."""

    variable: Output
    labels: Mapping[str, Label]

    def of(self, manifest: Manifest, chunk: Batch) -> pa.Array:
        """Whatever was not computed is missing. A failed sample keeps its conditions."""
        name, dims = self.variable.name, self.variable.dims
        marks = chunk.status[:, manifest.columns[name]]
        is_output = any(name in names for names in manifest.outputs.values())
        index = tuple(list(dims[dim]).index(self.labels[dim]) for dim in dims)
        values = np.moveaxis(chunk.values[name], 0, -1)[index]
        missing = marks != DONE if is_output else marks == PENDING
        missing |= any(pair in self.variable.lacks for pair in self.labels.items())
        if values.dtype == object:
            return pa.array(values, pa.string(), mask=missing | (values == ""))
        return pa.array(values, mask=missing | (values != values))


def _across(variable: Output, name: str, given: Mapping[str, Label]) -> dict[str, _Column]:
    """Its columns, such as ``ccfi.lmode``, for the dimensions that are not given."""
    dims = {dim: labels for dim, labels in variable.dims.items() if dim not in given}
    return {
        ".".join([name, *map(label_text, labels)]): _Column(
            variable, {**given, **dict(zip(dims, labels, strict=True))}
        )
        for labels in product(*dims.values())
    }


class Wide:
    """A row for each sample."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._columns = [x for v in manifest.variables for x in _across(v, v.name, {}).items()]

    def table(self, chunk: Batch) -> pa.Table:
        manifest = self._manifest
        columns = [("sample", chunk.samples), ("status", overall(chunk.status))]
        columns += [(name, column.of(manifest, chunk)) for name, column in self._columns]
        if manifest.analyses[1:] and manifest.status_variables[1:]:
            marks = enumerate(manifest.analyses, 1)
            columns += [(f"{ANALYSIS_STATUS}.{name}", chunk.status[:, at]) for at, name in marks]
        return pa.table([values for _, values in columns], [name for name, _ in columns])


@dataclass(frozen=True)
class _Method:
    key: str
    labels: Mapping[str, Label]
    columns: dict[str, _Column]


class Long:
    """A row for each sample and method that is computed. ``codebook`` explains each column.

    A method is an analysis, at one label of each of the dimensions ``down``. By default those are
    the dimensions that all its outputs have, so that no value stands in two rows.
    """

    def __init__(self, manifest: Manifest, down: Sequence[str] | None = None) -> None:
        self._manifest, self._cells = manifest, len(parse_design(manifest.spec).cells)
        keys = [key for key in manifest.steps if key != GENERATOR] or [GENERATOR]
        variables = {v.name: v for v in manifest.variables}
        own = {key: [variables[name] for name in manifest.outputs[key]] for key in keys}
        dims = {dim: x for each in own.values() for v in each for dim, x in v.dims.items()}
        if wrong := [dim for dim in down or () if dim not in dims]:
            raise InputError(f"{named('method')}: {unknown('dimension', wrong[0], dims)}")
        shared = (v for v in manifest.variables if not any(v in each for each in own.values()))
        self._shared = {name: x for v in shared for name, x in _across(v, v.name, {}).items()}
        prefixes = {entry.key: entry.prefix for entry in entries_of(manifest.spec)}
        taken = {"sample", "replication", "status", *self._shared, *dims}
        self._methods = [
            method
            for key in keys
            for method in _methods(key, own[key], prefixes.get(key, ""), down, taken)
        ]
        self._down = [dim for dim in dims if any(dim in x.labels for x in self._methods)]
        self._types = {
            name: _common_type([x.columns[name] for x in self._methods if name in x.columns])
            for method in self._methods
            for name in method.columns
        }
        self._several, self._dims = len(keys) > 1, dims
        taken |= {*self._types}
        if self._down == [METHOD] and not self._several:
            self._down, taken = [], taken - {METHOD}
        ours = (METHOD, "analysis", "warning", "failure")
        self._names = {name: _free(name, taken) for name in ours}
        self._copies = {
            _free(name, taken): name for name in _RSIMSUM_REFUSES if name in self._types
        }

    def codebook(self) -> Iterator[tuple[str, str]]:
        spec = self._manifest.spec
        yield "sample", "The number of the simulated data set, from 0."
        yield "replication", "Its number within its cell of the design, from 0."
        for name, (variable, labels) in self._shared.items():
            role = "Parameter" if variable.name in spec.get("parameters", {}) else "Factor"
            role = (
                "Output of the generator"
                if variable.name in self._manifest.outputs[GENERATOR]
                else role
            )
            yield name, f"{role}: {_meaning(variable, labels)}."
        yield self._names[METHOD], f"The row's method: {'; '.join(map(self._name, self._methods))}."
        if self._several and self._down:
            yield self._names["analysis"], "The analysis that the method belongs to."
        yield from ((dim, f"The method's label of {dim}.") for dim in self._down)
        for name in self._types:
            own = (x for x in self._methods if name in x.columns)
            texts = (
                _meaning(x.columns[name].variable, x.columns[name].labels, x.labels) for x in own
            )
            yield name, f"Output: {'; '.join(dict.fromkeys(texts))}."
        for name, original in self._copies.items():
            yield name, f"The same as {original}, a name that rsimsum does not take."
        yield (
            "status",
            "1 if the row's analysis is done, 2 if it failed. Its outputs are then empty.",
        )
        yield self._names["warning"], "The warnings of the row's analysis and of the generator."
        yield self._names["failure"], "Why the row's analysis failed."

    def table(self, chunk: Batch) -> pa.Table:
        manifest, size = self._manifest, len(chunk.samples)
        steps = [list(manifest.steps).index(method.key) for method in self._methods]
        status = chunk.status[:, steps]
        rows, methods = np.nonzero((status == DONE) | (status == FAILED))
        places = methods * size + rows

        def by_method(values: Sequence[Any]) -> pa.Array:
            return pa.array(values).take(methods)

        found: dict[str, Any] = {
            "sample": chunk.samples[rows],
            "replication": chunk.samples[rows] // self._cells,
        }
        found |= {name: x.of(manifest, chunk).take(rows) for name, x in self._shared.items()}
        found[self._names[METHOD]] = by_method([*map(self._name, self._methods)])
        if self._several and self._down:
            found[self._names["analysis"]] = by_method([step_name(x.key) for x in self._methods])
        found |= {dim: by_method([x.labels.get(dim) for x in self._methods]) for dim in self._down}
        for name, kind in self._types.items():
            parts = (
                x.columns[name].of(manifest, chunk) if name in x.columns else pa.nulls(size)
                for x in self._methods
            )
            found[name] = pa.concat_arrays([part.cast(kind, safe=False) for part in parts]).take(
                places
            )
        found |= {name: found[original] for name, original in self._copies.items()}
        found["status"] = status[rows, methods]
        texts = {step: _incidents(chunk, step) for step in set(steps)}
        for at, name in enumerate(("warning", "failure")):
            found[self._names[name]] = pa.concat_arrays([texts[step][at] for step in steps]).take(
                places
            )
        return pa.table(found)

    def _name(self, method: _Method) -> str:
        texts = ((dim, label_text(label)) for dim, label in method.labels.items())
        labels = ", ".join(
            text if speaks_for_itself(text) or dim == METHOD else f"{dim} = {text}"
            for dim, text in texts
        )
        name = step_name(method.key)
        return f"{name}: {labels}" if labels and self._several else labels or name


def _methods(
    key: str, outputs: Sequence[Output], prefix: str, down: Sequence[str] | None, taken: set[str]
) -> Iterator[_Method]:
    """Without the analysis's prefix or name before them, methods' outputs share their columns."""
    proper = [v for v in outputs if v.name != prefix + SECONDS.name] or outputs
    own = f"{step_name(key)}_"
    if not prefix and all(v.name.startswith(own) for v in proper):
        prefix = own
    dims = {dim: labels for v in outputs for dim, labels in v.dims.items()}
    if down is None:
        down = [dim for dim in dims if dim == METHOD or all(dim in v.dims for v in proper)]
    dims = {dim: labels for dim, labels in dims.items() if dim in down}
    for chosen in product(*dims.values()):
        labels, columns = dict(zip(dims, chosen, strict=True)), dict[str, _Column]()
        having = [v for v in outputs if not any(x in v.lacks for x in labels.items())]
        for v in having:
            short = v.name.removeprefix(prefix)
            columns |= _across(v, _free(short if short.isidentifier() else v.name, taken), labels)
        if not labels or any(v.dims.keys() & labels.keys() for v in having):
            yield _Method(key, labels, columns)


def _free(name: str, taken: set[str]) -> str:
    return _free(f"{name}_", taken) if name in taken else name


def _common_type(columns: Sequence[_Column]) -> pa.DataType:
    dtypes = [column.variable.dtype for column in columns]
    return pa.string() if "str" in dtypes else pa.from_numpy_dtype(np.result_type(*dtypes))


def _meaning(variable: Output, labels: Mapping[str, Label], but: Mapping[str, Label] = {}) -> str:
    at = (f"{dim} = {label_text(labels[dim])}" for dim in variable.dims if dim not in but)
    return ", ".join([variable.long_name, *at])


def _incidents(chunk: Batch, step: int) -> tuple[pa.Array, pa.Array]:
    """For each sample, this step's warnings and the cause of its failure."""
    keys, incidents = list(chunk.steps), chunk.incidents
    texts: NDArray[Any] = np.full((2, len(chunk.samples)), None)
    for row in np.flatnonzero(chunk.warned[:, 0] | chunk.warned[:, step]).tolist():
        sample, warned = int(chunk.samples[row]), (at for at in (0, step) if chunk.warned[row, at])
        causes = (
            x for at in warned for x in incidents.warnings.get((sample, keys[at]), LOST_WARNING)
        )
        texts[0, row] = "; ".join(dict.fromkeys(causes)).encode(errors="replace")
    for row in np.flatnonzero(chunk.status[:, step] == FAILED).tolist():
        failure = incidents.failures.get((int(chunk.samples[row]), keys[step]), LOST)
        texts[1, row] = failure.cause.encode(errors="replace")
    return pa.array(texts[0], pa.string()), pa.array(texts[1], pa.string())
