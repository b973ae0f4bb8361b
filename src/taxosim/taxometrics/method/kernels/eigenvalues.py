"""The algebraically largest eigenvalue of 64 symmetric matrices at once, one in each lane.

Lanczos's method grows a tridiagonal matrix, a row at a time, whose largest eigenvalue rises to the
one that is sought. Where the indicators share a factor, a few rows suffice however many indicators
there are. Laguerre's iteration descends on that eigenvalue from above, and cannot overshoot it,
whatever the signs of the covariances.
"""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inlined, inner
from taxosim.taxometrics.method.kernels.vectors import (
    WIDE,
    Vector,
    full_wide,
    load_wide,
    maximum,
    minimum,
    most,
    sqrt,
    store,
    where,
)

_NEGLIGIBLE = 1e-24
_CONVERGED = 2e-5
_MOST_STEPS = 60
_COMPLETE = 1e-10
"""Below this squared subdiagonal entry, further rows could add nothing that float32 holds."""
_SETTLED = 4e-6
_START, _Q, _Y, _DIAGONAL, _BELOW = range(5)


@allocating
def new_work(m: int) -> Array:
    """Working memory for matrices of order m, with the unit vector at which Lanczos starts.

    That is near the usual eigenvector, all ones, but shares no symmetry with any data.
    """
    work, square = empty((5, 4 * m + 4, WIDE), np.float32), 0.0
    for i in range(m):
        square += (1 + 0.1 * math.sin(i * i)) ** 2
    for i in range(m):
        store(work, (_START, i, 0), full_wide((1 + 0.1 * math.sin(i * i)) / math.sqrt(square)))
    return work


@inlined
def _next_row(a: Array, m: int, work: Array) -> tuple[Vector, Vector]:
    """Add a·q to y and take out what lies along q. Returns that, and the square of the rest."""
    entry = 0
    for i in range(1, m):
        q, row = load_wide(work, (_Q, i, 0)), load_wide(work, (_Y, i, 0))
        for j in range(i):
            value = load_wide(a, (entry + j, 0))
            row += value * load_wide(work, (_Q, j, 0))
            store(work, (_Y, j, 0), load_wide(work, (_Y, j, 0)) + value * q)
        store(work, (_Y, i, 0), row)
        entry += i
    along = rest = full_wide(0.0)
    for i in range(m):
        along += load_wide(work, (_Y, i, 0)) * load_wide(work, (_Q, i, 0))
    for i in range(m):
        y = load_wide(work, (_Y, i, 0)) - along * load_wide(work, (_Q, i, 0))
        store(work, (_Y, i, 0), y)
        rest += y * y
    return along, rest


@inlined
def _largest_root(work: Array, rows: int, x: Vector) -> Vector:
    """Of the tridiagonal matrix T, from an x above it."""
    for _ in range(_MOST_STEPS):
        # The pivots q of x·I − T multiply to the characteristic polynomial p, so sums of q′/q
        # and q″/q give the derivatives of log p.
        lowest = x - load_wide(work, (_DIAGONAL, 0, 0))
        inverse = slope = 1.0 / lowest
        bend = full_wide(0.0)
        first, second = slope, slope * slope
        for i in range(1, rows):
            t = load_wide(work, (_BELOW, i - 1, 0)) * inverse
            pivot = x - load_wide(work, (_DIAGONAL, i, 0)) - t
            lowest = minimum(pivot, lowest)
            inverse = 1.0 / pivot
            bend = t * (bend - 2.0 * slope * slope) * inverse
            slope = (1.0 + t * slope) * inverse
            first += slope
            second += slope * slope - bend
        spread = sqrt(maximum((rows - 1) * (rows * second - first * first), 0.0))
        step = where(lowest > 1e-7, rows / (first + spread), 0.0)
        x -= step
        if most(step) < _CONVERGED:
            break
    return x


@inlined
def _unsettled(work: Array, rows: int, x: Vector, m: int) -> Vector:
    """Whether the last rows still raised the root x: if not, an earlier pivot below x is negative.

    With x² above half of all squared eigenvalues, none larger can hide, and one row tells.
    Otherwise the root might only be pausing, so it must have rested for three.
    """
    lowest, earlier, t = full_wide(1.0), full_wide(1.0), full_wide(0.0)
    for i in range(rows - 1):
        pivot = x - _SETTLED - load_wide(work, (_DIAGONAL, i, 0)) - t
        lowest, t = minimum(pivot, lowest), load_wide(work, (_BELOW, i, 0)) / pivot
        if i < rows - 3:
            earlier = lowest
    return where(x * x > 0.5 * m / (m - 1), lowest, earlier) > 0.0


@inner
def largest_eigenvalues(a: Array, m: int, work: Array) -> Vector:
    """``a[entry, lane]`` holds the entries below a zero diagonal, row after row."""
    squares = full_wide(0.0)
    for entry in range(len(a)):
        squares += load_wide(a, (entry, 0)) * load_wide(a, (entry, 0))
    # No eigenvalue of a matrix with zero trace exceeds this, and for m = 2 it is the answer.
    bound = sqrt(squares * (2.0 * (m - 1) / m))
    x = top = where(squares > _NEGLIGIBLE, 1.0, 0.0)
    if m == 2:
        return x * bound
    scale = top / maximum(bound, _NEGLIGIBLE)
    for i in range(m):
        store(work, (_Q, i, 0), top * load_wide(work, (_START, i, 0)))
        store(work, (_Y, i, 0), full_wide(0.0))
    for rows in range(1, work.shape[1]):
        along, rest = _next_row(a, m, work)
        store(work, (_DIAGONAL, rows - 1, 0), along * scale)
        below = rest * scale * scale
        below = where(below > _COMPLETE, below, 0.0)
        if rows >= m or (m > 8 and rows >= 5 and rows % 2):
            x = _largest_root(work, rows, top)
            below = where(_unsettled(work, rows, x, m), below, 0.0)
            if most(below) < (1e-7 if rows >= m else _COMPLETE):
                break
        store(work, (_BELOW, rows - 1, 0), below)
        length = where(below > 0.0, sqrt(rest), 0.0)  # a lane that is done goes on with zeros
        inverse = where(below > 0.0, 1.0 / length, 0.0)
        for i in range(m):
            q = load_wide(work, (_Q, i, 0))
            store(work, (_Q, i, 0), load_wide(work, (_Y, i, 0)) * inverse)
            store(work, (_Y, i, 0), 0.0 - length * q)
    return x * bound
