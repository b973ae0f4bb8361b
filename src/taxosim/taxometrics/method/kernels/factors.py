"""Correlations and common factor models of small matrices."""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, Whole, empty, inlined, inner, kernel
from taxosim.taxometrics.method.kernels.vectors import (
    WIDE,
    Vector,
    absolute,
    full_wide,
    load,
    load_wide,
    maximum,
    minimum,
    most,
    sqrt,
    store,
    total,
    where,
    zeros_like,
)

MOST_COMMUNALITY = 0.995
_LEAST_VARIANCE = 1e-24
"""Of standardised values. Below it, float32 products vanish and their reciprocals overflow."""
_STRETCH = 4096
"""Cases summed in float32 before the sum moves to float64."""


@inner
def dot(rows: Array, a: int, b: int, n: int) -> float:
    """The inner product of two rows that have zeros after n cases."""
    result = 0.0
    for start in range(0, n, _STRETCH):
        partial = full_wide(0.0)
        for i in range(start, min(n, start + _STRETCH), WIDE):
            partial += load_wide(rows, (a, i)) * load_wide(rows, (b, i))
        result += total(partial)
    return result


@inner
def correlate(rows: Array, n: int, means: Array, spreads: Array, r: Array) -> None:
    """Means, SDs (divisor n) and correlations of the rows before the last, which holds ones.

    A constant row gets an infinite SD, and so correlates with nothing.
    """
    k = len(r)
    for a in range(k):
        means[a] = dot(rows, a, k, n) / n
        square = dot(rows, a, a, n) / n
        variance = square - means[a] ** 2
        varies = variance > max(2e-6 * square, _LEAST_VARIANCE)
        spreads[a] = math.sqrt(variance) if varies else math.inf
        r[a, a] = 1.0
        for b in range(a):
            covariance = dot(rows, a, b, n) / n - means[a] * means[b]
            r[a, b] = r[b, a] = covariance / (spreads[a] * spreads[b])


@inner
def principal_axis(r: Array, loadings: Array) -> None:
    """One-factor principal axis loadings, with a positive sum.

    They are the leading eigenvector of r with the communalities on its diagonal. Solving that
    equation for one loading at a time reaches the same point in far fewer operations.
    """
    k, strongest, most = len(r), 0, 0.0
    for a in range(k):
        strength = 0.0
        for b in range(k):
            strength += r[a, b] ** 2
        if strength > most:
            strongest, most = a, strength
    for a in range(k):
        loadings[a] = 0.0
        for b in range(k):
            loadings[a] += r[a, b] * r[b, strongest]
        loadings[a] *= most**-0.75
    for _ in range(2000):
        change = 0.0
        for a in range(k):
            old, loadings[a] = loadings[a], 0.0
            pull, others = 0.0, 1e-12
            for b in range(k):
                pull += r[a, b] * loadings[b]
                others += loadings[b] ** 2
            new = pull / others
            if new * new > MOST_COMMUNALITY:  # a Newton step on λ³ + (others − cap)·λ = pull
                new = math.copysign(max(abs(old), 1.0), pull)
                new = (2 * new**3 + pull) / (3 * new * new + others - MOST_COMMUNALITY)
            loadings[a] = new
            change = max(change, abs(new - old))
        if change < 1e-5:
            break
    sign = 0.0
    for a in range(k):
        sign += loadings[a]
    for a in range(k):
        loadings[a] *= math.copysign(1.0, sign)


@kernel("f8[::1](f8[:, ::1])")
def one_factor(r: Array) -> Array:
    """The principal axis loadings of a correlation matrix."""
    loadings = empty((len(r),), np.float64)
    principal_axis(r, loadings)
    return loadings


@inner
def diagonalise(a: Array, vectors: Array) -> None:
    """Jacobi's method: eigenvalues end on the diagonal of ``a``, eigenvectors in the rows."""
    k = len(a)
    for i in range(k):
        for j in range(k):
            vectors[i, j] = i == j
    for _ in range(50):
        largest = 0.0
        for p in range(k):
            for q in range(p):
                off = a[p, q]
                largest = max(largest, abs(off))
                if abs(off) < 1e-7:
                    continue
                gap = (a[q, q] - a[p, p]) / 2
                t = off / (gap + math.copysign(math.sqrt(gap * gap + off * off), gap))
                c = 1 / math.sqrt(1 + t * t)
                s, top, bottom = t * c, a[p, p] - t * off, a[q, q] + t * off
                for i in range(k):
                    a[p, i], a[q, i] = c * a[p, i] - s * a[q, i], s * a[p, i] + c * a[q, i]
                    first, second = vectors[p, i], vectors[q, i]
                    vectors[p, i], vectors[q, i] = c * first - s * second, s * first + c * second
                for i in range(k):
                    a[i, p], a[i, q] = a[p, i], a[q, i]
                a[p, p], a[q, q], a[p, q], a[q, p] = top, bottom, 0.0, 0.0
        if largest < 1e-3:  # convergence is quadratic, so what is left is near 1e-6
            break


@inlined
def _move(r: Array, loadings: Array, a: int, f: int, before: Vector, step: Vector) -> None:
    """Change one loading, and its indicator's residual correlations with it."""
    for b in range(len(r)):
        store(r, (a, b, 0), load(r, (a, b, 0)) - step * load(loadings, (f, b, 0)))
    store(loadings, (f, a, 0), before + step)


@inner
def fit_factors(r: Array, loadings: Array, factors: Whole) -> None:
    """Improve ``loadings[factor, indicator]`` until they best reproduce r, which they replace.

    The last axis of both has sixteen matrices. One with fewer ``factors`` has zeros for the rest.
    Least squares off the diagonal is what iterated principal axes converge to. Communalities
    stay below 1, so the reproduced matrix is positive definite even where r was not.
    """
    k, zero = len(r), zeros_like(load(r, (0, 0, 0)))
    for a in range(k):
        for b in range(k):
            for f in range(factors):
                explained = load(loadings, (f, a, 0)) * load(loadings, (f, b, 0))
                store(r, (a, b, 0), load(r, (a, b, 0)) - explained)
        store(r, (a, a, 0), zero)
    going = zero + 1.0
    for _ in range(200):
        change = zero
        for a in range(k):
            communality = zero
            for f in range(factors):
                before, pull, others = load(loadings, (f, a, 0)), zero, zero + 1e-9
                store(loadings, (f, a, 0), zero)
                for b in range(k):
                    pull += load(r, (a, b, 0)) * load(loadings, (f, b, 0))
                    others += load(loadings, (f, b, 0)) * load(loadings, (f, b, 0))
                step = going * (minimum(maximum(before + pull / others, -1.0), 1.0) - before)
                _move(r, loadings, a, f, before, step)
                communality += (before + step) * (before + step)
            if most(communality) > MOST_COMMUNALITY:
                excess = going * maximum(1.0 - sqrt(MOST_COMMUNALITY / communality), 0.0)
                for f in range(factors):
                    before = load(loadings, (f, a, 0))
                    _move(r, loadings, a, f, before, 0.0 - excess * before)
                store(r, (a, a, 0), zero)
            for b in range(k):
                change = maximum(change, absolute(load(r, (a, b, 0)) - load(r, (b, a, 0))))
                store(r, (b, a, 0), load(r, (a, b, 0)))
        going = where(change < 1e-4, zero, going)
        if most(going) == 0:
            break
    for a in range(k):
        for b in range(k):
            explained = zero
            for f in range(factors):
                explained += load(loadings, (f, a, 0)) * load(loadings, (f, b, 0))
            store(r, (a, b, 0), explained)
        store(r, (a, a, 0), zero + 1.0)
