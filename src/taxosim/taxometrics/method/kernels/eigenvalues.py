"""The algebraically largest eigenvalue of many symmetric matrices at once, one in each lane.

Each matrix is reduced to a tridiagonal one, T. Laguerre's iteration then descends on T's largest
eigenvalue from above, and cannot overshoot it, whatever the signs of the covariances.

Small matrices are reduced whole, by Householder's reflections. For larger ones Lanczos's method
grows T a row at a time, until its largest eigenvalue can rise no more. Where the indicators share a
factor, a few rows suffice however many indicators there are.
"""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inlined
from taxosim.taxometrics.method.kernels.vectors import (
    WIDE,
    Vector,
    absolute,
    full_narrow,
    full_wide,
    lanes,
    load_like,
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
_MOST_REFLECTED = 10
_Y, _DIAGONAL, _BELOW, _BASIS = range(4)
"""The rows of the working memory. Lanczos's unit vectors start at the last."""


@allocating
def new_work(m: int) -> Array:
    """Working memory for matrices of order m, with Lanczos's first vector.

    That is near the usual eigenvector, all ones, but shares no symmetry with any data.
    """
    work, square = empty((_BASIS + m, m, WIDE), np.float32), 0.0
    for i in range(m):
        square += (1 + 0.1 * math.sin(i * i)) ** 2
    for i in range(m):
        store(work, (_BASIS, i, 0), full_wide((1 + 0.1 * math.sin(i * i)) / math.sqrt(square)))
    return work


@inlined
def _householder(a: Array, scale: Vector, work: Array) -> None:
    """Make the whole tridiagonal matrix, by reflections that overwrite a."""
    m = len(a)
    for i in range(m):
        store(a, (i, i, 0), full_wide(0.0))
    for c in range(m - 2):
        squares = full_wide(0.0)
        for i in range(c + 1, m):
            entry = load_wide(a, (i, c, 0))
            squares += entry * entry
        head, norm = load_wide(a, (c + 1, c, 0)), sqrt(squares)
        store(a, (c + 1, c, 0), head + where(head < 0.0, 0.0 - norm, norm))
        beta = where(squares > _NEGLIGIBLE, 1.0 / (squares + norm * absolute(head)), 0.0)
        for i in range(c + 1, m):
            v = load_wide(a, (i, c, 0))
            row = v * load_wide(a, (i, i, 0))
            for j in range(c + 1, i):
                entry = load_wide(a, (i, j, 0))
                row += entry * load_wide(a, (j, c, 0))
                store(work, (_Y, j, 0), load_wide(work, (_Y, j, 0)) + entry * v)
            store(work, (_Y, i, 0), row)
        overlap = full_wide(0.0)
        for i in range(c + 1, m):
            overlap += load_wide(work, (_Y, i, 0)) * load_wide(a, (i, c, 0))
        overlap *= 0.5 * beta
        for i in range(c + 1, m):
            v = load_wide(a, (i, c, 0))
            w = beta * (load_wide(work, (_Y, i, 0)) - overlap * v)
            store(work, (_Y, i, 0), w)
            for j in range(c + 1, i + 1):
                entry = load_wide(a, (i, j, 0)) - v * load_wide(work, (_Y, j, 0))
                store(a, (i, j, 0), entry - w * load_wide(a, (j, c, 0)))
        store(work, (_BELOW, c, 0), squares * scale * scale)
    last = load_wide(a, (m - 1, m - 2, 0)) * scale
    store(work, (_BELOW, m - 2, 0), last * last)
    for i in range(m):
        store(work, (_DIAGONAL, i, 0), load_wide(a, (i, i, 0)) * scale)


@inlined
def _add_product(a: Array, work: Array, at: int) -> None:
    """Add a·q to y, where q is this row of the working memory."""
    m, v = len(a), full_narrow(0.0)
    for i in range(m & 1, m, 2):  # two rows at a time, which share their loads of q and y
        for x in range(0, WIDE, lanes(v)):
            q, next_q = load_like(v, work, (at, i, x)), load_like(v, work, (at, i + 1, x))
            between = load_like(v, a, (i + 1, i, x))
            row = load_like(v, work, (_Y, i, x)) + between * next_q
            next_row = load_like(v, work, (_Y, i + 1, x)) + between * q
            for j in range(i):
                upper, lower = load_like(v, a, (i, j, x)), load_like(v, a, (i + 1, j, x))
                row += upper * load_like(v, work, (at, j, x))
                next_row += lower * load_like(v, work, (at, j, x))
                y = load_like(v, work, (_Y, j, x))
                store(work, (_Y, j, x), y + upper * q + lower * next_q)
            store(work, (_Y, i, x), row)
            store(work, (_Y, i + 1, x), next_row)


@inlined
def _take_out(work: Array, at: int) -> tuple[Vector, Vector]:
    """Take from y what lies along this unit vector. Returns that, and the square of the rest."""
    along = rest = full_wide(0.0)
    for i in range(work.shape[1]):
        along += load_wide(work, (_Y, i, 0)) * load_wide(work, (at, i, 0))
    for i in range(work.shape[1]):
        y = load_wide(work, (_Y, i, 0)) - along * load_wide(work, (at, i, 0))
        store(work, (_Y, i, 0), y)
        rest += y * y
    return along, rest


@inlined
def _largest_root(work: Array, rows: int, x: Vector) -> Vector:
    """Of T, from an x above it."""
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
def _nothing_above(work: Array, rows: int, x: Vector, lacking: Vector) -> Vector:
    """Whether no further rows, with squares that sum to ``lacking``, can raise T's root above x.

    The worst that they can do is to put it all in the next diagonal entry. If x·I − T then still
    has positive pivots only, x is above every eigenvalue.
    """
    lowest, t = full_wide(1.0), full_wide(0.0)
    for i in range(rows):
        pivot = x - load_wide(work, (_DIAGONAL, i, 0)) - t
        lowest, t = minimum(pivot, lowest), load_wide(work, (_BELOW, i, 0)) / pivot
    return minimum(x - sqrt(maximum(lacking, 0.0)) - t, lowest) > 0.0


@inlined
def _lanczos(a: Array, scale: Vector, top: Vector, work: Array) -> Vector:
    """The largest eigenvalue of a · scale, which is ``top`` at most.

    T's root may pause at the second largest for several rows, so its resting is no reason to stop.
    But the squares of T's entries sum to those of a's in the end, which bounds what may yet come.
    """
    m, x = len(a), top
    lacking = top * (m / (m - 1))
    for i in range(m):
        store(work, (_Y, i, 0), full_wide(0.0))
    for row in range(m):
        _add_product(a, work, _BASIS + row)
        along, rest = _take_out(work, _BASIS + row)
        below = rest * scale * scale
        store(work, (_DIAGONAL, row, 0), along * scale)
        store(work, (_BELOW, row, 0), below)
        lacking -= along * scale * along * scale + 2.0 * below
        if row == m - 1 or (row >= 4 and row % 2 == 0):
            x = _largest_root(work, row + 1, top)
            below = where(_nothing_above(work, row + 1, x + _SETTLED, lacking), 0.0, below)
            if row == m - 1 or most(below) < _COMPLETE:
                break
        # Rounding brings earlier directions back, and T would then count their squares twice.
        for earlier in range(row + 1):
            rest = _take_out(work, _BASIS + earlier)[1]
        below = minimum(below, rest * scale * scale)
        going = below > _COMPLETE  # a lane that is done goes on with zeros
        store(work, (_BELOW, row, 0), where(going, below, 0.0))
        length, inverse = where(going, sqrt(rest), 0.0), where(going, 1.0 / sqrt(rest), 0.0)
        for i in range(m):
            store(work, (_BASIS + row + 1, i, 0), load_wide(work, (_Y, i, 0)) * inverse)
            store(work, (_Y, i, 0), 0.0 - length * load_wide(work, (_BASIS + row, i, 0)))
    return x


@inlined
def largest_eigenvalues(a: Array, squares: Vector, work: Array) -> Vector:
    """``a[i, j, lane]`` holds the entries below a zero diagonal, whose ``squares`` are summed."""
    m = len(a)
    # No eigenvalue of a matrix with zero trace exceeds this, and for m = 2 it is the answer.
    bound = sqrt(squares * (2.0 * (m - 1) / m))
    top = where(squares > _NEGLIGIBLE, 1.0, 0.0)
    if m == 2:
        return bound * top
    scale = top / maximum(bound, _NEGLIGIBLE)
    if m > _MOST_REFLECTED:
        return bound * _lanczos(a, scale, top, work)
    _householder(a, scale, work)
    return bound * _largest_root(work, m, top)
