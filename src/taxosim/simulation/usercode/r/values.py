"""What R's values are in Python, and the reverse."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from taxosim.simulation.usercode.r.wire import (
    DOUBLE,
    INTEGER,
    LIST,
    LOGICAL,
    NA_INTEGER,
    RAW,
    TEXTS,
    Vector,
)
from taxosim.simulation.variables import Output

_NA_DOUBLE = np.array(0x7FF00000000007A2, np.uint64).view(np.float64)


def from_r(vector: Vector | None) -> Any:
    """A vector of one unnamed value becomes that value."""
    if vector is None:
        return None
    names = vector.attribute("names")
    if "data.frame" in (vector.attribute("class") or ()):
        return _frame(vector)
    if vector.kind == LIST:
        values = list(map(from_r, vector.values))
        return dict(zip(names, values, strict=True)) if names and all(names) else values
    array = _array(vector)
    if (labels := _labels(vector)) and any(labels):
        return _labelled(array, labels)
    return array.item() if isinstance(array, np.ndarray) and array.shape == (1,) else array


def outputs_from_r(vector: Vector | None, declared: Mapping[str, Output]) -> Any:
    """An analysis's named list or named vector, as the dictionary that a Python block returns."""
    if vector is None or not (names := vector.attribute("names")):
        return from_r(vector)
    if len(set(names)) < len(names):
        raise ValueError(f"its result has a name twice: {', '.join(map(str, names))}")
    if vector.kind != LIST:
        return dict(zip(names, _array(vector).tolist(), strict=True))
    pairs = zip(names, vector.values, strict=True)
    return {name: output_from_r(each, declared.get(name)) for name, each in pairs}


def output_from_r(vector: Vector | None, output: Output | None) -> Any:
    """R's names are text, also where they stand for labels that are numbers."""
    if vector is None or vector.kind == LIST or output is None:
        return from_r(vector)
    array = np.asarray(_array(vector))
    if output.dtype == "str":
        array = np.frompyfunc(lambda x: "" if x is None or x != x else x, 1, 1)(array)
    if not output.dims:
        return array.item() if array.size == 1 else array
    if not any(labels := _labels(vector)):
        return array
    numbers = {float(x): x for own in output.dims.values() for x in own if not isinstance(x, str)}
    words = {x for own in output.dims.values() for x in own}

    def meant(name: str) -> Any:
        with suppress(ValueError, KeyError):
            return name if name in words else numbers[float(name)]
        return name

    axes = (
        vector.attributes["dimnames"].attribute("names")
        if "dimnames" in vector.attributes
        else None
    )
    return _labelled(array, [own and list(map(meant, own)) for own in labels], axes)


def _array(vector: Vector) -> Any:
    """Whole numbers and flags with a missing value become floats."""
    kind, values, attributes = vector
    if "levels" in attributes:
        import pandas as pd

        ordered = "ordered" in (vector.attribute("class") or ())
        codes = np.where(values == NA_INTEGER, 0, values) - 1
        return pd.Categorical.from_codes(codes, vector.attribute("levels"), ordered)
    if kind == TEXTS:
        array = np.array(values, dtype=object)
    elif kind in (DOUBLE, RAW):
        array = values.copy()
    elif (missing := values == NA_INTEGER).any():
        array = np.where(missing, np.nan, values)
    else:
        array = values.astype(bool if kind == LOGICAL else np.int64)
    return array.reshape(vector.attribute("dim"), order="F") if "dim" in attributes else array


def _labels(vector: Vector) -> list[Any]:
    if (dimnames := vector.attribute("dimnames")) is not None:
        return [each and each.values for each in dimnames]
    return [vector.attribute("names")]


def _labelled(array: Any, labels: Sequence[Any], axes: Sequence[str] | None = None) -> Any:
    import pandas as pd

    names = [(axes and axes[at]) or f"dim_{at}" for at in range(len(labels))]
    if len(labels) <= 2:
        pairs = zip(labels, names if axes else [None] * 2, strict=False)
        indexes = (pd.Index(own, name=name) if own else None for own, name in pairs)
        return (pd.Series if len(labels) == 1 else pd.DataFrame)(array, *indexes)
    import xarray as xr

    return xr.DataArray(array, {n: own for n, own in zip(names, labels, strict=True) if own}, names)


def _frame(vector: Vector) -> Any:
    import pandas as pd

    def column(each: Vector) -> Any:
        if each.kind == LIST:
            return list(map(from_r, each.values))
        array = _array(each)
        return list(array) if array.ndim > 1 else array

    rows = vector.attributes["row.names"]
    frame = pd.DataFrame(dict(enumerate(map(column, vector.values))))
    frame = frame.set_axis(vector.attribute("names"), axis="columns")
    return frame.set_axis(rows.values) if rows.kind == TEXTS else frame


def to_r(value: Any) -> Vector | None:
    """Python's whole numbers become R's doubles, with which a product cannot overflow."""
    if value is None or isinstance(value, Vector):
        return value
    if isinstance(value, Mapping):
        return Vector(LIST, list(map(to_r, value.values())), {"names": texts(value)})
    if isinstance(value, list | tuple | range):
        kinds = {float if kind is int else kind for kind in map(type, value)}
        if len(kinds) == 1 and issubclass(kind := kinds.pop(), (float, bool, str, np.generic)):
            return _vector(np.array(value, dtype=object if issubclass(kind, str) else kind))
        return Vector(LIST, list(map(to_r, value)), {})
    if isinstance(value, int | float | str | np.generic):
        return to_r([value])
    if isinstance(value, np.ndarray):
        return _vector(value)
    if (pd := sys.modules.get("pandas")) and isinstance(value, pd.DataFrame):
        rows = Vector(INTEGER, [NA_INTEGER, -len(value)], {})
        attributes = {"names": texts(value.columns), "class": texts(["data.frame"])}
        attributes["row.names"] = texts(value.index) if _has_names(value.index) else rows
        return Vector(LIST, [_column(column) for _, column in value.items()], attributes)
    if pd and isinstance(value, pd.Series | pd.Categorical):
        kind_, values, own = _column(series := pd.Series(value))
        named = {"names": texts(series.index)} if _has_names(series.index) else {}
        return Vector(kind_, values, {**own, **named})
    if hasattr(value, "get_index"):  # a DataArray
        kind_, values, own = _vector(value.to_numpy())
        labels = [texts(value.get_index(dim)) for dim in value.dims]
        named = {"dimnames": Vector(LIST, labels, {})} if labels[1:] else {"names": labels[0]}
        return Vector(kind_, values, {**own, **named})
    raise TypeError(f"a {type(value).__name__} cannot be sent to R")


def texts(labels: Any) -> Vector:
    return Vector(TEXTS, list(map(str, labels)), {})


def _has_names(index: Any) -> bool:
    return bool(index.dtype.kind not in "iu" and index.is_unique)


def _column(series: Any) -> Vector:
    if str(series.dtype) == "category":
        codes = np.where(series.isna(), NA_INTEGER, series.cat.codes.to_numpy(np.int64) + 1)
        classes = texts(["ordered", "factor"] if series.cat.ordered else ["factor"])
        return Vector(INTEGER, codes, {"levels": texts(series.cat.categories), "class": classes})
    missing = series.isna().to_numpy()
    if series.dtype.kind not in "biuf":
        return _vector(series.to_numpy(object, na_value=None))
    plain = getattr(series.dtype, "numpy_dtype", series.dtype)
    return _vector(np.ma.array(series.to_numpy(plain, na_value=0), mask=missing))


def _vector(array: Any) -> Vector:
    flat, missing = np.ma.getdata(array).ravel("F"), np.ma.getmaskarray(array).ravel("F")
    attributes = {"dim": Vector(INTEGER, array.shape, {})} if array.ndim > 1 else {}
    if (kind := flat.dtype.kind) in "UTO":
        values = np.where(missing, np.array(None), flat.astype(object)).tolist()
        if all(each is None or isinstance(each, str) for each in values):
            return Vector(TEXTS, values, attributes)
        return Vector(LIST, list(map(to_r, values)), attributes)
    if kind == "b" or (kind in "iu" and (np.abs(flat.astype(float)) < 2**31).all()):
        whole = np.where(missing, NA_INTEGER, flat.astype(np.int64))
        return Vector(LOGICAL if kind == "b" else INTEGER, whole, attributes)
    if kind not in "iuf":
        raise TypeError(f"values of the type {flat.dtype} cannot be sent to R")
    return Vector(DOUBLE, np.where(missing, _NA_DOUBLE, flat.astype(float)), attributes)
