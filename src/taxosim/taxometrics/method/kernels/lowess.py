"""Cleveland's (1979) lowess with R's defaults, for MAXSLOPE."""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, empty, inner, kernel
from taxosim.taxometrics.method.kernels.vectors import (
    WIDE,
    absolute,
    full_wide,
    load_wide,
    maximum,
    store,
    total,
)

_STRETCH = 4096


@inner
def _local_line(rows: Array, left: int, right: int, at: float, radius: float, span: float) -> float:
    """The weighted least squares line through ``rows`` (x, y, robustness) at one point."""
    weight = moment = square = level = product = 0.0
    for start in range(left, right, _STRETCH):
        w0 = w1 = w2 = y0 = y1 = full_wide(0.0)
        for i in range(start, min(right, start + _STRETCH), WIDE):
            x = load_wide(rows, (0, i)) - at
            near = absolute(x) * (1 / max(radius, 1e-9))
            w = maximum(1.0 - near * near * near, 0.0)
            w = w * w * w * load_wide(rows, (2, i))
            wy = w * load_wide(rows, (1, i))
            w0, w1, w2, y0, y1 = w0 + w, w1 + w * x, w2 + w * x * x, y0 + wy, y1 + wy * x
        weight, moment, square = weight + total(w0), moment + total(w1), square + total(w2)
        level, product = level + total(y0), product + total(y1)
    if weight < 1e-12:
        return math.nan
    centre, level = moment / weight, level / weight
    variance = square / weight - centre**2
    if variance <= (0.001 * span) ** 2:
        return level
    return level - centre * (product / weight - centre * level) / variance


@kernel("f8[::1](f8[::1], f8[::1], f8[::1])")
def lowess(x: Array, y: Array, robustness: Array) -> Array:
    """One round of smoothing with span 2/3, for x in rising order.

    Lines are fitted a hundredth of the range apart, and the cases between are interpolated.
    """
    n, span = x.size, x[-1] - x[0]
    rows = empty((3, n + WIDE), np.float32)
    for i in range(n):
        rows[0, i], rows[1, i], rows[2, i] = x[i], y[i], robustness[i]
    for row in range(3):
        store(rows, (row, n), full_wide(0.0))
    fitted = empty((n,), np.float64)
    size, left, last, i = max(2 * n // 3, 2), 0, -1, 0
    while last < n - 1:
        while left + size < n and x[i] - x[left] > x[left + size] - x[i]:
            left += 1
        radius, right = max(x[i] - x[left], x[left + size - 1] - x[i]), left + size
        while right < n and x[right] == x[i]:
            right += 1
        fitted[i] = _local_line(rows, left, right, x[i], radius, span)
        if math.isnan(fitted[i]):
            fitted[i] = y[i]
        for j in range(last + 1, i):
            share = (x[j] - x[last]) / (x[i] - x[last])
            fitted[j] = fitted[last] + share * (fitted[i] - fitted[last])
        last, limit = i, x[i] + 0.01 * span
        while i + 1 < n and x[i + 1] <= limit:
            i += 1
            if x[i] == x[last]:
                fitted[i], last = fitted[last], i
        i = max(i, last + 1)
    return fitted
