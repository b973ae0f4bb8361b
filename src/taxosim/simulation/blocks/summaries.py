"""A few numbers that stand for a sample's data, by which checks tell whether it has changed."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LENGTH = 3


def summary(data: Any) -> NDArray[np.float64]:
    """The count of the numbers in the data, and two sums that tell their places and signs."""
    values = np.concatenate([np.empty(0), *numbers(data)])
    values = np.nan_to_num(values, nan=math.e, posinf=math.pi, neginf=-math.pi)
    with np.errstate(all="ignore"):
        weighted = values * (0.5 + np.arange(1, len(values) + 1) * math.sqrt(2) % 1)
        return np.array([len(values), np.abs(weighted).sum(), np.abs(weighted + values**2).sum()])


def numbers(data: Any) -> Iterator[NDArray[np.float64]]:
    """Text may rightly differ, as a temporary file's name does, and objects cannot be compared."""
    if is_dataclass(data):
        data = {each.name: getattr(data, each.name, None) for each in fields(data)}
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        data = [part for _, part in sorted(data.items(), key=lambda item: str(item[0]))]
    if isinstance(data, tuple | list):
        for part in data:
            yield from numbers(part)
        return
    with suppress(Exception):
        values = np.ma.filled(data, 0) if np.ma.isMaskedArray(data) else np.asarray(data)
        if values.dtype.kind in "fiub":
            yield values.astype(float).ravel()
