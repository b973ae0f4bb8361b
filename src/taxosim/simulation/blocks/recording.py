"""Checking what a step returns, and putting it into a batch's arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from operator import le, length_hint
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import Rows
from taxosim.simulation.blocks.steps import Step
from taxosim.simulation.variables import Label, Output

# What each declared kind accepts: numpy's kinds, its name, and the types that need no closer look.
_FLAGS = {bool, np.bool_}
ACCEPTED: dict[str, tuple[str, str, set[type]]] = {
    "f": ("fiub", "numbers", {float, np.float64, np.float32, np.int64, *_FLAGS}),
    "i": ("iub", "whole numbers", {np.int64, *_FLAGS}),
    "u": ("iub", "whole numbers", {np.int64, *_FLAGS}),
    "b": ("b", "true or false", _FLAGS),
    "U": ("U", "text", set()),
}


_RAGGED = ". If a sample may lack some labels, declare the Output with ragged=True"


class WrongOutput(Exception):
    """A step returned something else than it declared."""


class Recorder:
    """Checks what one step returns for each sample, and puts it into the batch's arrays."""

    def __init__(
        self, step: Step, variables: Mapping[str, Output], values: Mapping[str, NDArray[Any]]
    ) -> None:
        self._key = step.key
        self._names = [output.name for output in step.outputs]
        self._slots, self._missing = [], []
        for output in step.outputs:
            variable = variables[step.prefix + output.name]
            quick = set() if output.dims else ACCEPTED[np.dtype(output.dtype).kind][2]
            place = _place(output, variable)
            self._slots.append((output.name, quick, values[variable.name], place, output))
            self._missing.append((values[variable.name], variable.missing))

    def record(self, row: int, result: Any) -> None:
        """Store one sample's result. A generator's also holds the data, which is left alone."""
        if type(result) is not dict or len(result) != len(self._slots):
            self._check_names(result)
        for name, quick, column, place, output in self._slots:
            if name not in result:
                self._check_names(result)
            value = result[name]
            if type(value) in quick:
                column[row] = value
            else:
                column[(row, *place)] = self._array(value, output)

    def record_many(self, rows: Rows, result: Any) -> None:
        """Store a vectorised step's result, which has the samples along a first axis."""
        self._check_names(result)
        for name, _, column, place, output in self._slots:
            value = result[name]
            if (shape := getattr(value, "shape", None) or (length_hint(value),))[0] != len(rows):
                raise WrongOutput(
                    f"{self._key}: output {name} must have a value for each of {len(rows):,} "
                    f"samples along its first axis, but has the shape {tuple(filter(None, shape))}."
                    " Look for a missing axis, as in x.mean() for x.mean(axis=1)"
                )
            stacked = replace(output, dims={"sample": range(len(rows)), **output.dims})
            column[_across(rows, place)] = self._array(value, stacked)

    def recorded(self, row: int | Rows, name: str) -> Any:
        """The output of one sample or of several as it is stored, along the step's own labels."""
        _, _, column, place, output = self._slots[self._names.index(name)]
        if not isinstance(row, int):
            return column[_across(row, place)]
        return column[(row, *place)].copy() if output.dims else column.item(row)

    def erase(self, row: int) -> None:
        for column, missing in self._missing:
            column[row] = missing

    def _check_names(self, result: Any) -> None:
        if not isinstance(result, Mapping):
            raise WrongOutput(
                f"{self._key} must return a dictionary with the keys {', '.join(self._names)}, "
                f"but returned {type(result).__name__}"
            )
        missing = [name for name in self._names if name not in result]
        if missing or (self._key != "data" and len(result) > len(self._names)):
            raise WrongOutput(
                f"{self._key} declares the outputs {', '.join(self._names)}, "
                f"but returned {', '.join(map(str, result)) or 'none'}"
            )

    def _array(self, value: Any, output: Output) -> Any:
        kinds, description, _ = ACCEPTED[np.dtype(output.dtype).kind]
        where = f"{self._key}: output {output.name}"
        if hasattr(value, "detach"):  # A tensor, which may be on a graphics card.
            value = value.detach().cpu().numpy()
        if np.ma.isMaskedArray(value):
            value = np.ma.filled(value.astype(float), np.nan)
        elif output.dims:
            value = _aligned(value, output, output.dims, where)
        try:
            array = np.asarray(value)
        except ValueError:
            raise WrongOutput(f"{where} has rows of unequal length") from None
        if array.dtype.kind == "O":
            array = np.array(array.tolist())
        undefined = "b" in kinds and array.dtype.kind == "f" and _whole_or_nan(array, kinds)
        if array.size and array.dtype.kind not in kinds and not undefined:
            raise WrongOutput(f"{where} must hold {description}, but is {value!r:.60}")
        fewer = array.ndim == len(output.shape) and all(map(le, array.shape, output.shape))
        if output.ragged and fewer:
            given, array = array, _blank(output.shape, output)
            array[tuple(map(slice, given.shape))] = given
        if array.shape != output.shape:
            raise WrongOutput(
                f"{where} is declared with the shape {output.shape}, but has {array.shape}"
                + (_RAGGED if fewer else "")
            )
        return np.frompyfunc(valid_text, 1, 1)(array) if kinds == "U" else array


def _across(rows: Rows, place: tuple[Any, ...]) -> tuple[Any, ...]:
    return (rows.reshape(-1, *[1] * len(place)), *place)


def valid_text(text: str) -> str:
    """The text with escapes for what is no Unicode, as the name of a file may be."""
    return text.encode(errors="backslashreplace").decode()


def _aligned(value: Any, output: Output, dims: Mapping[str, Sequence[Label]], where: str) -> Any:
    """The values of a Series, DataFrame or DataArray, or of a list of them, by their labels."""
    if isinstance(value, list | tuple) and len(dims) > 1:
        return [_aligned(row, output, dict(list(dims.items())[1:]), where) for row in value]
    if not hasattr(value, "reindex_like") or np.ndim(value) != len(dims):
        return value
    axes = value.axes if hasattr(value, "axes") else [value.get_index(d) for d in value.dims]
    places = {dim: {label: at for at, label in enumerate(own)} for dim, own in dims.items()}
    for order in permutations(dims):
        if all(
            axis.is_unique
            and places[dim].keys() >= set(axis)
            and (output.ragged or len(axis) == len(places[dim]))
            and (axis.name == dim or axis.name not in dims)
            for axis, dim in zip(axes, order, strict=True)
        ):
            shape, array = [len(dims[dim]) for dim in order], np.asarray(value)
            whole = np.empty_like(array) if array.shape == (*shape,) else _blank(shape, output)
            picks = ([places[dim][x] for x in axis] for axis, dim in zip(axes, order, strict=True))
            whole[np.ix_(*picks)] = array
            return whole.transpose([order.index(dim) for dim in dims])
    declared, given = (
        " by ".join(f"{list(labels)!r:.120}" for labels in side) for side in (dims.values(), axes)
    )
    fewer = not output.ragged and np.size(value) < np.prod([len(own) for own in dims.values()])
    raise WrongOutput(
        f"{where} is declared with the labels {declared}, but has {given}. Use the same labels, "
        f"or return .to_numpy() if the values are in the declared order{_RAGGED if fewer else ''}"
    )


def _blank(shape: Sequence[int], output: Output) -> NDArray[Any]:
    return np.full(shape, "" if np.dtype(output.dtype).kind == "U" else np.nan, dtype=object)


def _whole_or_nan(array: NDArray[Any], kinds: str) -> bool:
    """Integers and flags arrive as floats as soon as one of them is undefined."""
    known = array[~np.isnan(array)]
    return bool(np.all(known == np.round(known) if "i" in kinds else np.isin(known, (0, 1))))


def _place(output: Output, variable: Output) -> tuple[Any, ...]:
    """Where the output's own labels lie among those of the cube."""
    own = [list(labels) for labels in output.dims.values()]
    shared = [list(labels) for labels in variable.dims.values()]
    if own == shared:
        return ()
    positions = [{label: at for at, label in enumerate(labels)} for labels in shared]
    return np.ix_(*([at[x] for x in labels] for labels, at in zip(own, positions, strict=True)))
