"""Fitting a Gaussian copula to a group of cases.

This is the limit of Ruscio and Kaczetow's (2008) iteration as its population grows. Each observed
marginal is a step function of a normal score. With its Hermite coefficients a and b, two indicators
whose scores correlate ρ have the correlation Σ aₘ·bₘ·ρᵐ (Mehler's formula), which we invert.
"""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, empty, inner, kernel
from taxosim.taxometrics.method.kernels.factors import correlate, diagonalise, dot, fit_factors
from taxosim.taxometrics.method.kernels.vectors import WIDE, full_wide, load_wide, store

TERMS = 24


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


@kernel("none(f4[:, ::1], i8[::1], f4[:, ::1], i8, f4[:, ::1], f4[:, ::1])")
def fit_copula(
    values: Array, members: Array, ordered: Array, first: int, steps: Array, root: Array
) -> None:
    """Put in ``root`` the Cholesky factor of the normal correlations of the cases ``members``.

    Their values stand in rising order in ``ordered``, from column ``first``. ``steps`` has the
    normal quantiles of 1/size, 2/size, ... and the densities there, padded with zeros. The factor
    model has a factor for each eigenvalue of the observed correlations above 1, and at least one.
    """
    k, size, length = len(ordered), members.size, steps.shape[1]
    rows = empty((k + 2, length), np.float32)
    for j in range(k + 1):
        centre = ordered[j, first + size // 2] if j < k else np.float32(0.0)
        for i in range(size):
            rows[j, i] = values[j, np.uint64(members[i])] - centre
        store(rows, (j, size), full_wide(0.0))
    means, spreads = empty((k,), np.float64), empty((k,), np.float64)
    r, normal = empty((k, k), np.float64), empty((k, k), np.float64)
    correlate(rows, size, means, spreads, r)

    for j in range(k):
        for i in range(size - 1):
            place = np.uint64(first + i)
            rows[j, i] = ordered[j, place + np.uint64(1)] - ordered[j, place]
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


@kernel("Tuple((f4[:, ::1], u4[:, ::1]))(f4[:, ::1], u4[:, ::1], u4[:, ::1], b1[::1], i8)")
def split_marginals(
    ordered: Array, ordered_codes: Array, order: Array, in_taxon: Array, taxon: int
) -> tuple[Array, Array]:
    """Each indicator's ordered values and codes, with the taxon's before the complement's."""
    values, codes = empty(ordered.shape, np.float32), empty(ordered.shape, np.uint32)
    for j in range(len(ordered)):
        seen = np.int64(0)
        for i in range(ordered.shape[1]):
            member = np.int64(in_taxon[order[j, i]])
            place = np.uint64(member * seen + (1 - member) * (taxon + i - seen))
            values[j, place], codes[j, place] = ordered[j, i], ordered_codes[j, i]
            seen += member
    return values, codes
