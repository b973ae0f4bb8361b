"""The fit between two L-Mode curves that have x values of their own."""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inner, kernel
from taxosim.taxometrics.method.kernels.lmode import POINTS
from taxosim.taxometrics.method.kernels.vectors import LANES, full, load, minimum, most, total

_GOLDEN = (3 - math.sqrt(5)) / 2
_SCAN = 24
"""Trial shifts for each width of the data's curve, before the best is refined."""
_MOST_SECTIONS = 40


@inner
def _squares(data: Array, other: Array, shift: float, limit: float) -> float:
    """Σ squared distance from the shifted data to the nearest points, or anything above limit.

    Both curves are ``[x, y]`` with x evenly spaced. Sixteen points search together, outwards,
    until the horizontal distance alone exceeds the worst of their best matches.
    """
    density, result = (POINTS - 1) / (other[0, POINTS - 1] - other[0, 0]), 0.0
    for block in range(POINTS // LANES):
        i = POINTS // 2 + (block // 2 if block & 1 == 0 else -1 - block // 2) * LANES
        x, y = load(data, (0, i)) + shift, load(data, (1, i))
        left = (data[0, i] + shift - other[0, 0]) * density
        right = (data[0, i + LANES - 1] + shift - other[0, 0]) * density
        low = high = min(max(int((left + right) / 2), 0), POINTS - 1) // 4 * 4
        best, reach = full(math.inf), 1.0
        for _ in range(2):  # the first pass bounds the reach of the second
            start = min(max(int(left - reach), 0) // 4 * 4, low)
            stop = max(min(int(right + reach) + 1, POINTS), low + 1)
            for first, last in ((start, low), (high, stop)):
                for j in range(first, last, 4):
                    nearest = full(math.inf)
                    for m in range(4):
                        dx, dy = x - other[0, np.uint64(j + m)], y - other[1, np.uint64(j + m)]
                        nearest = minimum(dx * dx + dy * dy, nearest)
                    best = minimum(best, nearest)
            low, high = start, (stop + 3) // 4 * 4
            reach = math.sqrt(most(best)) * density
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
    step = (high - low) / _SCAN
    shift, best = 0.0, _squares(data, other, 0.0, math.inf)
    for side in (-1, 1):
        for trial in range(1, _SCAN // 2):
            place = side * min(trial * step, 1.0)
            value = _squares(data, other, place, 4 * best)
            if value < best:
                shift, best = place, value
            elif value > 4 * best:  # twice the distance: the curves only drift further apart
                break
    low, high = max(shift - step, -1.0), min(shift + step, 1.0)
    for _ in range(_MOST_SECTIONS):  # golden section, which needs about ten
        if high - low <= step / 32:
            break
        place = shift + _GOLDEN * ((low if shift - low > high - shift else high) - shift)
        value = _squares(data, other, place, best)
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
