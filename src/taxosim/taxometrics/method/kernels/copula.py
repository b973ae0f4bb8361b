"""Fitting a Gaussian copula to a group of cases.

This is the limit of Ruscio and Kaczetow's (2008) iteration as its population grows. Each observed
marginal is a step function of a normal score. With its Hermite coefficients a and b, two indicators
whose scores correlate ρ have the correlation Σ aₘ·bₘ·ρᵐ (Mehler's formula), which we invert.
"""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inlined, inner, kernel
from taxosim.taxometrics.method.kernels.factors import correlate, diagonalise, dot, fit_factors
from taxosim.taxometrics.method.kernels.vectors import WIDE, full_wide, load_wide, store

TERMS = 24


@inlined
def _value(observed: np.uint64) -> np.float32:
    return np.uint32(observed).view(np.float32)


@inner
def _hermite_coefficients(jumps: Array, size: int, steps: Array, out: Array) -> None:
    """Σ jump·φ(τ)·hₘ(τ) / √(m + 1) over the steps τ. ``jumps`` has two spare rows at its end."""
    k = len(out)
    for i in range(0, size, WIDE):
        store(jumps, (k, i), full_wide(0.0))
        store(jumps, (k + 1, i), load_wide(steps, (1, i)))
    for m in range(TERMS):
        older, newer = k + (m & 1), k + 1 - (m & 1)
        root, scale = math.sqrt(m), 1 / math.sqrt(m + 1)
        for j in range(k):
            out[j, m] = dot(jumps, j, newer, size) * scale
        for i in range(0, size, WIDE):
            rising = load_wide(steps, (0, i)) * load_wide(jumps, (newer, i))
            store(jumps, (older, i), (rising - root * load_wide(jumps, (older, i))) * scale)


@inner
def _normal_correlation(coefficients: Array, a: int, b: int, scale: float, wanted: float) -> float:
    """Newton's method, kept inside a shrinking bracket."""
    low, high, rho = -1.0, 1.0, min(max(wanted, -0.999), 0.999)
    for _ in range(40):
        value = slope = 0.0
        for m in range(TERMS - 1, -1, -1):
            slope = slope * rho + value
            value = value * rho + coefficients[a, m] * coefficients[b, m]
        excess, slope = scale * value * rho - wanted, scale * (value + slope * rho)
        low, high = (low, rho) if excess > 0 else (rho, high)
        step = excess / max(slope, 1e-9)
        if not low <= rho - step <= high:
            rho = (low + high) / 2
        elif abs(step) < 1e-3:
            return rho - step
        else:
            rho -= step
        if high - low < 1e-5:
            break
    return rho


@inner
def _cholesky(r: Array, root: Array) -> None:
    for a in range(len(r)):
        for b in range(a + 1):
            for c in range(b):
                r[a, b] -= r[a, c] * r[b, c]
            r[a, b] = math.sqrt(r[a, b]) if a == b else r[a, b] / r[b, b]
            root[a, b] = r[a, b]


@allocating
def _fit_copula(values: Array, members: Array, observed: Array, steps: Array, root: Array) -> None:
    """Put in ``root`` the Cholesky factor of the normal correlations of the cases ``members``.

    ``observed`` has their values in rising order. ``steps`` has the normal quantiles of 1/size,
    2/size, ... and the densities there, padded with zeros. The factor model has a factor for each
    eigenvalue of the observed correlations above 1, and at least one.
    """
    k, size, length = len(observed), members.size, steps.shape[1]
    rows = empty((k + 2, length), np.float32)
    for j in range(k + 1):
        centre = _value(observed[j, size // 2]) if j < k else np.float32(0.0)
        for i in range(size):
            rows[j, i] = values[j, members[i]] - centre
        store(rows, (j, size), full_wide(0.0))
    means, spreads = empty((k,), np.float64), empty((k,), np.float64)
    r, normal = empty((k, k), np.float64), empty((k, k), np.float64)
    correlate(rows, size, means, spreads, r)

    for j in range(k):
        for i in range(size - 1):
            rows[j, i] = _value(observed[j, i + 1]) - _value(observed[j, i])
        rows[j, size - 1] = 0.0
    coefficients = empty((k, TERMS), np.float64)
    _hermite_coefficients(rows, size, steps, coefficients)
    for a in range(k):
        for b in range(a):
            scale = 1 / (spreads[a] * spreads[b])
            normal[a, b] = normal[b, a] = _normal_correlation(coefficients, a, b, scale, r[a, b])
        normal[a, a] = 1.0

    vectors, loadings = empty((k, k), np.float64), empty((k, k), np.float64)
    diagonalise(r, vectors)
    factors, top = 0, 0
    for f in range(k):
        top = f if r[f, f] > r[top, top] else top
    for f in range(k):
        if f == top or r[f, f] > 1 + 1e-5:
            for j in range(k):
                loadings[factors, j] = vectors[f, j] * math.sqrt(r[f, f])
            factors += 1
    fit_factors(normal, loadings[:factors])
    _cholesky(normal, root)


@kernel(
    "Tuple((u8[:, :, ::1], f4[:, :, :, ::1], i8[::1]))"
    "(f4[:, ::1], u8[:, ::1], u4[:, ::1], b1[:, ::1], f4[::1])"
)
def fit_mixtures(
    values: Array, observed: Array, order: Array, taxa: Array, steps: Array
) -> tuple[Array, Array, Array]:
    """For each row of ``taxa``, what ``sampling.draw_mixtures`` needs.

    ``observed`` are each indicator's values in their rising ``order``. ``steps`` has those of
    ``_fit_copula`` for each taxon and its complement, one after the other.
    """
    count, (k, n) = len(taxa), observed.shape
    split, roots = empty((count, k, n), np.uint64), empty((count, 2, k, k), np.float32)
    sizes, members, at = empty((count,), np.int64), empty((2, n), np.uint32), 0
    for p in range(count):
        size = np.int64(0)
        for i in range(n):
            members[0, np.uint64(size)] = members[1, np.uint64(i - size)] = i
            size += taxa[p, i]
        sizes[p] = size
        for j in range(k):
            seen = np.int64(0)
            for i in range(n):
                member = np.int64(taxa[p, order[j, i]])
                split[p, j, np.uint64(member * seen + (1 - member) * (size + i - seen))] = observed[j, i]
                seen += member
        for group in range(2):
            first, cases = (0, size) if group == 0 else (size, n - size)
            length = (cases + 2 * WIDE - 1) // WIDE * WIDE
            own, at = steps[at : at + 2 * length].reshape((2, length)), at + 2 * length
            for a in range(k):
                for b in range(k):
                    roots[p, group, a, b] = 0
            if cases:
                part = split[p, :, first : first + cases]
                _fit_copula(values, members[group, :cases], part, own, roots[p, group])
    return split, roots, sizes
