"""Names and labels: what may become a variable, a dimension or a level in the cube."""

import keyword
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.study.output import Label

RESERVED = ("sample", "status", "replication")
MAX_INTEGER = 2**53
MAX_SAMPLES = 100_000_000


def check_name(name: object, key: str) -> None:
    """A name is an argument of a function, a folder in the cube and a word in a filter."""
    if not (isinstance(name, str) and name.isidentifier() and len(name) <= 100):
        raise InputError(
            f"{key}: the name {name!r} must be at most 100 letters, digits and underscores, "
            "with no digit first"
        )
    if name in RESERVED or keyword.iskeyword(name) or name.startswith("__"):
        raise InputError(f"{key}: the name {name!r} is reserved; choose another")


def label_dtype(labels: Iterable[Any], key: str) -> str:
    """The one dtype that holds all the labels."""
    kinds = {_kind(label, key) for label in labels}
    if kinds == {"int64", "float64"}:
        return "float64"
    if len(kinds) != 1:
        raise InputError(f"{key}: the values must be all text, all numbers or all true and false")
    return kinds.pop()


def distinct_labels(labels: Any, key: str) -> tuple[Label, ...]:
    """The levels of a factor or the labels of a dimension, checked."""
    if not isinstance(labels, list | tuple) or not labels:
        raise InputError(f"{key}: must be a list of at least one value, but is {labels!r}")
    dtype = label_dtype(labels, key)
    if len(set(labels)) < len(labels):
        raise InputError(f"{key}: a value is listed twice in {list(labels)!r:.200}")
    return tuple(label_array(labels, dtype).tolist())


def label_array(labels: Iterable[Label], dtype: str) -> NDArray[Any]:
    """The labels as an array. Text is held as Python objects."""
    return np.array(list(labels), dtype=object if dtype == "str" else dtype)


def _kind(label: Any, key: str) -> str:
    if isinstance(label, str):
        return "str"
    if isinstance(label, bool):
        return "bool"
    if isinstance(label, int) and abs(label) <= MAX_INTEGER:
        return "int64"
    if isinstance(label, float) and not math.isnan(label):
        return "float64"
    raise InputError(
        f"{key}: {label!r:.80} must be text, true, false or a number (a whole one up to 2^53)"
    )
