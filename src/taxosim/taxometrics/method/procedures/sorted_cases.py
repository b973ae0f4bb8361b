"""The one pass over sorted cases that gives MAMBAC's and MAXEIG's curves together."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import comb, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.taxometrics.method.curves import Curves, CurveSet, average
from taxosim.taxometrics.method.indicators import Floats, Indicators, Samples
from taxosim.taxometrics.method.settings import Settings

_AT_CUTS = {"mambac_pairs", "mambac_composite"}
_IN_WINDOWS = {"maxeig_each", "maxeig_triplets", "maxeig_composite"}
_SKIPPED = np.zeros((0, 0, 0), np.float32)


def window(n: int, settings: Settings) -> tuple[float, float]:
    """The number of cases in a MAXEIG window, and the step from one window to the next."""
    size = n / (settings.windows * (1 - settings.overlap) + settings.overlap)
    return size, size * (1 - settings.overlap)


def cut_positions(n: int, settings: Settings) -> NDArray[np.intp]:
    """The number of cases below each of MAMBAC's cuts."""
    cuts = np.linspace(settings.end_cases, n - settings.end_cases, settings.cuts)
    return cuts.round().astype(np.intp)


def window_positions(n: int, settings: Settings) -> NDArray[np.intp]:
    """The start and stop of each of MAXEIG's windows, as for a slice: (windows, 2)."""
    size, step = window(n, settings)
    bounds = np.arange(settings.windows)[:, None] * step + [1, size]
    return np.asarray(bounds.round() - [1, 0], dtype=np.intp)


@lru_cache(maxsize=8)
def _layout(n: int, settings: Settings) -> tuple[Any, NDArray[np.float32], Floats]:
    """The layout of ``kernels.moments``, the windows' m / (m − 1), and the cuts."""
    from taxosim.taxometrics.method.kernels.vectors import WIDE

    wanted = set(settings.procedures)
    windows = window_positions(n, settings)[: settings.windows * bool(wanted & _IN_WINDOWS)]
    cuts = cut_positions(n, settings)[: settings.cuts * bool(wanted & _AT_CUTS)]
    start, room = (-(-len(part) // WIDE) * WIDE for part in (windows, cuts))
    ends, weights = np.zeros((start + room, 2), np.intp), np.zeros((start + room, 2), np.float32)
    sizes, unbias = windows[:, 1] - windows[:, 0], np.zeros(start, np.float32)
    ends[: len(windows)], weights[: len(windows)] = windows, np.outer(1 / sizes, [-1, 1])
    unbias[: len(windows)] = sizes / (sizes - 1)
    # mean above − mean below = total / above − (1 / above + 1 / below) · sum below
    place = slice(start, start + len(cuts))
    ends[place, 0], ends[place, 1] = cuts, n
    weights[place, 0], weights[place, 1] = -1 / (n - cuts) - 1 / cuts, 1 / (n - cuts)
    is_edge = np.zeros(n + 1, np.bool_)
    is_edge[ends] = is_edge[0] = is_edge[n] = True
    edges = is_edge.nonzero()[0]
    layout = edges.astype(np.uint32), edges.searchsorted(ends).astype(np.uint32), weights
    return layout, unbias, cuts.astype(np.float64)


def single_inputs(samples: Samples, data: Indicators, settings: Settings, panels: bool) -> CurveSet:
    """The variants whose input is one indicator."""
    from taxosim.taxometrics.method.kernels.sorted_curves import single_input_curves

    k, kernel = data.k, partial(single_input_curves, samples.values, samples.codes, data.levels)
    sizes = {"mambac_pairs": k * (k - 1), "maxeig_each": k, "maxeig_triplets": k * comb(k - 1, 2)}
    return _run(kernel, sizes, k, samples.shape, data.n, settings, panels)


def summed_inputs(samples: Samples, data: Indicators, settings: Settings, panels: bool) -> CurveSet:
    """The variants whose input is the sum of the indicators that are not outputs."""
    from taxosim.taxometrics.method.kernels.composites import composite_curves

    pairs, kernel = comb(data.k, 2), partial(composite_curves, samples.values)
    sizes = {"mambac_composite": data.k, "maxeig_composite": pairs}
    return _run(kernel, sizes, pairs, samples.shape, data.n, settings, panels)


def _run(
    kernel: Callable[..., None],
    sizes: dict[str, int],
    input_count: int,
    shape: tuple[int, ...],
    n: int,
    settings: Settings,
    panels: bool,
) -> CurveSet:
    """``sizes`` has the number of curves in each of the kernel's outputs, in its order."""
    layout, unbias, cuts = _layout(n, settings)
    wanted, windows = [key for key in sizes if key in settings.procedures], len(unbias)
    sums, count = dict.fromkeys(sizes, _SKIPPED), prod(shape)
    for key in wanted:
        points = len(layout[1]) - windows if key in _AT_CUTS else windows
        sums[key] = np.zeros((count, sizes[key] if panels else 1, points), np.float32)
    inputs = np.zeros((count, 1, windows), np.float32)
    kernel(layout, unbias, *sums.values(), inputs)
    scores = average(inputs.reshape(*shape, 1, windows))[..., : settings.windows] / input_count
    found = {}
    for key in wanted:
        x, y = cuts if key in _AT_CUTS else scores, sums[key]
        if not panels:
            y *= 1 / sizes[key]
        found[key] = Curves(x, y.reshape(*shape, *y.shape[1:])[..., : x.shape[-1]])
    return found
