"""The data of several samples along a first axis, as vectorised blocks give and take them.

Dictionaries, tuples and dataclasses hold parts. Each part is an array of any library, a table or a
list, with an entry for each sample; or a single number or text, which all samples share.
"""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from taxosim.simulation.batch import Rows
from taxosim.simulation.blocks.recording import WrongOutput

_UNLIKE = (
    "the data of a tile's samples differ in their shape, so a vectorised analysis cannot take "
    "them. Make their size a factor, or remove the analysis's tile"
)


def check_stacked(data: Any, size: int) -> None:
    """Refuse data of which a part has not ``size`` entries."""
    parts: list[Any] = []
    _parts(parts.append, data)
    lengths = [len(part) for part in parts if not _is_shared(part)]
    if set(lengths) != {size}:
        found = next((f"has {n:,}" for n in lengths if n != size), "has no such axis")
        raise WrongOutput(
            f"data: a vectorised generator must return its {size:,} samples along the first axis, "
            f"as rng.normal(size=(size, n)) does, but what it returned {found}. Return several "
            "arrays in a tuple or a dictionary, and make what the samples share in the spec's setup"
        )


def one(data: Any, place: int) -> Any:
    """One sample's data, as an ordinary block takes them."""

    def pick(part: Any) -> Any:
        if hasattr(part, "columns"):  # Or whole numbers would become floats beside other columns.
            return part.iloc[[place]].astype(object).iloc[0]
        entry = part if _is_shared(part) else getattr(part, "iloc", part)[place]
        # A copy of a view of a tensor would be one of the whole tile.
        return entry.clone() if hasattr(entry, "clone") else entry

    return _parts(pick, data)


def some(data: Any, places: Rows) -> Any:
    def pick(part: Any) -> Any:
        if isinstance(part, list):
            return [part[place] for place in places]
        if hasattr(part, "iloc"):
            return part.iloc[places].reset_index(drop=True)
        return part if _is_shared(part) else part[places]

    return _parts(pick, data)


def stacked(samples: Sequence[Any]) -> Any:
    """From an ordinary generator's data. What is no array, number or text goes into a list."""

    def stack(*parts: Any) -> Any:
        library = sys.modules.get(type(parts[0]).__module__.partition(".")[0])
        if any(map(np.ma.isMaskedArray, parts)):
            join: Any = np.ma.stack
        elif hasattr(parts[0], "__dlpack__") and hasattr(library, "stack"):
            join = library.stack  # type: ignore[union-attr]
        elif all(map(np.isscalar, parts)):
            join = np.array
        else:
            return None if all(part is None for part in parts) else list(parts)
        if len({np.shape(part) for part in parts}) > 1:
            raise WrongOutput(_UNLIKE)
        return join(parts)

    return _parts(stack, *samples)


def _is_shared(part: Any) -> bool:
    sized = hasattr(part, "__len__") and getattr(part, "ndim", 1) > 0
    return not sized or isinstance(part, str | bytes)


def _parts(function: Callable[..., Any], *alike: Any) -> Any:
    """Data of the same build, with the function's result for each part."""
    first = alike[0]
    if isinstance(first, Mapping | tuple) and any(len(data) != len(first) for data in alike):
        raise WrongOutput(_UNLIKE)
    if isinstance(first, Mapping):
        return {key: _parts(function, *(data[key] for data in alike)) for key in first}
    if isinstance(first, tuple):
        parts = [_parts(function, *same) for same in zip(*alike, strict=True)]
        return getattr(type(first), "_make", tuple)(parts)
    if is_dataclass(first):
        made = copy.copy(first)
        for name in (field.name for field in fields(first)):
            part = _parts(function, *(getattr(data, name) for data in alike))
            object.__setattr__(made, name, part)
        return made
    return function(*alike)
