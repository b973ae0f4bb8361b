"""The fit between two L-Mode curves that have x values of their own."""

import math
from typing import Any

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inner, kernel
from taxosim.taxometrics.method.kernels.lmode import POINTS
from taxosim.taxometrics.method.kernels.vectors import LANES, full, load, minimum, most, total

_GOLDEN = (3 - math.sqrt(5)) / 2
_SCAN = 24
"""Trial shifts for each width of the data's curve, before the best is refined."""
_MOST_SECTIONS = 40


@inner
def _squares(curves: Any, shift: float, limit: float) -> float:
    """Σ squared distance from the shifted data to the nearest points, or anything above limit.

    Both curves are ``[x, y]`` with x evenly spaced. Sixteen points search together. A few trial
    matches come first, since no point whose horizontal distance alone exceeds theirs can be nearer.
    """
    data, other, ranges = curves
    density, result = (POINTS - 1) / (other[0, POINTS - 1] - other[0, 0]), 0.0
    for i in range(0, POINTS, LANES):
        x, y = load(data, (0, i)) + shift, load(data, (1, i))
        left = (data[0, i] + shift - other[0, 0]) * density
        right = (data[0, i + LANES - 1] + shift - other[0, 0]) * density
        best = full(math.inf)
        for trial in range(-2, 3):
            j = min(max(int(left) + 5 * trial * abs(trial), 0), POINTS - LANES)
            dx, dy = x - load(other, (0, j)), y - load(other, (1, j))
            best = minimum(dx * dx + dy * dy, best)
        reach = min(math.sqrt(most(best)) * density, POINTS)
        ranges[i // LANES, 0] = min(max(int(left - reach), 0), POINTS - 1) // 4
        ranges[i // LANES, 1] = min(max(int(right + reach) + 1, 0), POINTS - 1) // 4
    for turn in range(POINTS // LANES):  # from the middle, where the curves differ most
        block = POINTS // LANES // 2 + (turn // 2 if turn & 1 == 0 else -1 - turn // 2)
        x, y = load(data, (0, block * LANES)) + shift, load(data, (1, block * LANES))
        best = full(math.inf)
        for four in range(ranges[block, 0], ranges[block, 1] + 1):
            nearest = full(math.inf)
            for m in range(4):
                at = np.uint64(4 * four + m)
                dx, dy = x - other[0, at], y - other[1, at]
                nearest = minimum(dx * dx + dy * dy, nearest) if m else dx * dx + dy * dy
            best = minimum(best, nearest)
        result += total(best)
        if result > limit:
            break
    return result


@allocating
def _nearest_fit(x: Array, y: Array, other_x: Array, other_y: Array) -> float:
    """The root mean square distance to the other curve, at the best horizontal shift.

    All x are first scaled so that the data's curve is as wide as it is high. Both curves are of
    standardised scores, so the search ends at half that width to either side, and within ±1.
    """
    low, high = y[0], y[0]
    for i in range(POINTS):
        if not math.isfinite(x[i] + y[i] + other_x[i] + other_y[i]):
            return math.nan
        low, high = min(low, y[i]), max(high, y[i])
    scale = (high - low) / (x[POINTS - 1] - x[0])
    data = empty((2, POINTS), np.float32)
    other = empty((2, POINTS), np.float32)
    for i in range(POINTS):
        data[0, i], data[1, i] = x[i] * scale, y[i]
        other[0, i], other[1, i] = other_x[i] * scale, other_y[i]
    curves = data, other, empty((POINTS // LANES, 2), np.int64)
    step = (high - low) / _SCAN
    shift, best = 0.0, _squares(curves, 0.0, math.inf)
    for side in (-1, 1):
        for trial in range(1, _SCAN // 2):
            place = side * min(trial * step, 1.0)
            value = _squares(curves, place, 4 * best)
            if value < best:
                shift, best = place, value
            elif value > 4 * best:  # twice the distance: the curves only drift further apart
                break
    low, high = max(shift - step, -1.0), min(shift + step, 1.0)
    for _ in range(_MOST_SECTIONS):  # golden section, which needs about ten
        if high - low <= step / 32:
            break
        place = shift + _GOLDEN * ((low if shift - low > high - shift else high) - shift)
        value = _squares(curves, place, best)
        if value < best:
            low, high = (low, shift) if place < shift else (shift, high)
            shift, best = place, value
        else:
            low, high = (place, high) if place < shift else (low, place)
    return math.sqrt(best / POINTS)


@kernel("f8[::1](f8[::1], f8[::1], f8[:, ::1], f8[:, ::1])")
def nearest_fits(x: Array, y: Array, other_x: Array, other_y: Array) -> Array:
    """The fit to each row of ``other_y``. Equally many rows in turn share one of ``other_x``."""
    fits = empty((len(other_y),), np.float64)
    for i in range(len(other_y)):
        fits[i] = _nearest_fit(x, y, other_x[i * len(other_x) // len(other_y)], other_y[i])
    return fits
