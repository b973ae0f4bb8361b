"""Groupings such as ``k``, ``base_rate:4`` or ``n:300,500,1000``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError

MAX_BINS = 100


@dataclass(frozen=True)
class Grouping:
    """A variable to group by, with a number of equally wide bins or their edges."""

    name: str
    bins: int | tuple[float, ...] | None = None


def parse_grouping(text: str) -> Grouping:
    """Read ``NAME``, ``NAME:BINS`` or ``NAME:EDGE,EDGE,...``."""
    name, colon, bins = (part.strip() for part in text.partition(":"))
    if not colon:
        return Grouping(name)
    try:
        if "," not in bins and 1 <= int(bins) <= MAX_BINS:
            return Grouping(name, int(bins))
        edges = tuple(float(edge) for edge in bins.split(","))
        rising = all(-math.inf < low < high < math.inf for low, high in pairwise(edges))
        if rising and 1 <= len(edges) - 1 <= MAX_BINS:
            return Grouping(name, edges)
    except ValueError:
        pass
    raise InputError(
        f"cannot read the bins of {text!r}: give their number, from 1 to {MAX_BINS} "
        f"({name}:4), or rising edges ({name}:0.1,0.3,0.5)"
    )


def bin_values(
    values: NDArray[np.float64], bins: int | tuple[float, ...]
) -> tuple[NDArray[np.intp], list[str]]:
    """Each value's bin, and the labels of the bins.

    A bin holds its lower edge, and the last one its upper edge too. Values beyond the given
    edges get a bin on either side, so that none is lost.
    """
    finite = values[np.isfinite(values)]
    whole = isinstance(bins, int) and bool(np.all(finite == np.round(finite)))
    if not isinstance(bins, int):
        edges = np.array(bins)
    elif whole:
        edges = np.unique(np.round(np.linspace(finite.min(), finite.max() + 1, bins + 1)))
    else:
        edges = _round_edges(finite.min(), finite.max(), bins)
    codes = np.searchsorted(edges[:-1], values, side="right") + (values > edges[-1])
    text = [f"{edge:.12g}" for edge in edges]
    if whole:
        inner = [
            f"{a:.0f}" if a == b - 1 else f"{a:.0f} to {b - 1:.0f}" for a, b in pairwise(edges)
        ]
    else:
        inner = [f"[{a}, {b})" for a, b in pairwise(text[:-1])] + [f"[{text[-2]}, {text[-1]}]"]
    return codes, [f"below {text[0]}", *inner, f"above {text[-1]}"]


def combined(codes: Sequence[NDArray[np.intp]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each sample's combination of codes, numbered from 0 in their order, and a sample of each."""
    cells, count = np.zeros(codes[0].size, dtype=np.intp), 1
    for own in codes:
        cells *= (size := int(own.max(initial=0)) + 1)
        cells += own
        if (count := count * size) > max(cells.size, 1 << 16):
            seen, cells = np.unique(cells, return_inverse=True)
            count = seen.size
    examples = np.full(count, -1)
    examples[cells] = np.arange(cells.size)
    present = examples >= 0
    return cells if present.all() else (present.cumsum() - 1)[cells], examples[present]


def _round_edges(low: float, high: float, bins: int) -> NDArray[np.float64]:
    """Edges short enough to print exactly, over the range widened to round numbers."""
    if low == high:
        return np.array([low, high])
    digits = 1 - math.floor(math.log10(high - low))
    scale = 10.0**digits
    low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return np.round(np.linspace(low, high, bins + 1), digits + 1 + (bins > 10))
