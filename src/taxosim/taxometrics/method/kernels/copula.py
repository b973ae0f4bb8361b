"""Fitting a Gaussian copula to a group of cases.

This is the limit of Ruscio and Kaczetow's (2008) iteration as its population grows. Each observed
marginal is a step function of a normal score. With its Hermite coefficients a and b, two indicators
whose scores correlate ρ have the correlation Σ aₘ·bₘ·ρᵐ (Mehler's formula), which we invert.
"""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import (
    Array,
    Whole,
    allocating,
    empty,
    inlined,
    inner,
    kernel,
)
from taxosim.taxometrics.method.kernels.factors import correlate, diagonalise, dot, fit_factors
from taxosim.taxometrics.method.kernels.sampling import padded
from taxosim.taxometrics.method.kernels.vectors import LANES, WIDE, full_wide, load_wide, store

TERMS = 24


@inlined
def _value(observed: np.uint64) -> np.float32:
    return np.uint32(observed).view(np.float32)


@inner
def _hermite_coefficients(jumps: Array, size: int, steps: Array, at: Whole, out: Array) -> None:
    """Σ jump·φ(τ)·hₘ(τ) / √(m + 1) over the steps τ. ``jumps`` has two spare rows at its end."""
    k = len(out)
    for i in range(0, size, WIDE):
        store(jumps, (k, i), full_wide(0.0))
        store(jumps, (k + 1, i), load_wide(steps, (1, at + i)))
    for m in range(TERMS):
        older, newer = k + (m & 1), k + 1 - (m & 1)
        root, scale = math.sqrt(m), 1 / math.sqrt(m + 1)
        for j in range(k):
            out[j, m] = dot(jumps, j, newer, size) * scale
        for i in range(0, size, WIDE):
            rising = load_wide(steps, (0, at + i)) * load_wide(jumps, (newer, i))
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
def _describe(
    values: Array,
    members: Array,
    observed: Array,
    steps: Array,
    at: Whole,
    normal: Array,
    loadings: Array,
) -> int:
    """The ``normal`` correlations of these cases, and first ``loadings``. Returns their factors.

    ``observed`` has their values in rising order. From column ``at``, ``steps`` has the normal
    quantiles of 1/size, 2/size, ... and the densities there, padded with zeros. There is a factor
    for each eigenvalue of the observed correlations above 1, and at least one.
    """
    k, size = len(observed), members.size
    rows = empty((k + 2, padded(size)), np.float32)
    for j in range(k + 1):
        centre = _value(observed[j, size // 2]) if j < k else np.float32(0.0)
        for i in range(size):
            rows[j, i] = values[j, members[i]] - centre
        store(rows, (j, size), full_wide(0.0))
    means, spreads = empty((k,), np.float64), empty((k,), np.float64)
    r, vectors = empty((k, k), np.float64), empty((k, k), np.float64)
    correlate(rows, size, means, spreads, r)

    for j in range(k):
        for i in range(size - 1):
            rows[j, i] = _value(observed[j, i + 1]) - _value(observed[j, i])
        rows[j, size - 1] = 0.0
    coefficients = empty((k, TERMS), np.float64)
    _hermite_coefficients(rows, size, steps, at, coefficients)
    for a in range(k):
        for b in range(a):
            scale = 1 / (spreads[a] * spreads[b])
            normal[a, b] = normal[b, a] = _normal_correlation(coefficients, a, b, scale, r[a, b])
        normal[a, a] = 1.0

    diagonalise(r, vectors)
    factors, top = 0, 0
    for f in range(k):
        top = f if r[f, f] > r[top, top] else top
    for f in range(k):
        if f == top or r[f, f] > 1 + 1e-5:
            for j in range(k):
                loadings[factors, j] = vectors[f, j] * math.sqrt(r[f, f])
            factors += 1
    return factors


@inner
def _split(observed: Array, order: Array, taxon: Array, members: Array, split: Array) -> Whole:
    """List each group's members, and put the taxon's values first. Returns its size."""
    size = np.int64(0)
    for i in range(taxon.size):
        members[0, np.uint64(size)] = members[1, np.uint64(i - size)] = i
        size += taxon[i]
    for j in range(len(observed)):
        seen = np.int64(0)
        for i in range(taxon.size):
            member = np.int64(taxon[np.uint64(order[j, i])])
            split[j, np.uint64(member * seen + (1 - member) * (size + i - seen))] = observed[j, i]
            seen += member
    return size


@kernel(
    "none(f4[:, ::1], u8[:, ::1], i8[:, ::1], b1[:, ::1], f4[:, ::1], "
    "u8[:, :, ::1], f4[:, :, :, ::1], i8[::1])"
)
def fit_mixtures(
    values: Array,
    observed: Array,
    order: Array,
    taxa: Array,
    steps: Array,
    split: Array,
    roots: Array,
    sizes: Array,
) -> None:
    """For each row of ``taxa``, the last three as ``sampling.draw_mixtures`` needs them.

    ``observed`` are each indicator's values in their rising ``order``. ``steps`` has those of
    ``_describe`` for each taxon and its complement, side by side. ``roots`` are zeros on entry.
    """
    k, n = observed.shape
    normal, loadings = empty((k, k, LANES), np.float64), empty((k, k, LANES), np.float64)
    members, at = empty((2, n), np.uint32), np.int64(0)
    for batch in range(0, 2 * len(taxa), LANES):
        groups = min(2 * len(taxa) - batch, LANES)
        factors: Whole = np.int64(0)
        for a in range(k):
            for b in range(k):
                for lane in range(LANES):
                    normal[a, b, lane] = loadings[a, b, lane] = 0
        for lane in range(groups):
            p, group = (batch + lane) // 2, lane % 2
            if group == 0:
                sizes[p] = _split(observed, order, taxa[p], members, split[p])
            first, stop = (0, sizes[p]) if group == 0 else (sizes[p], n)
            if first < stop:
                own = members[group, : stop - first], split[p, :, first:stop]
                found = _describe(values, *own, steps, at, normal[..., lane], loadings[..., lane])
                factors = max(factors, found)
            at += padded(stop - first)
        fit_factors(normal, loadings, factors)
        for lane in range(groups):
            _cholesky(normal[..., lane], roots[(batch + lane) // 2, lane % 2])
