"""Drawing comparison samples. A drawn value is one of the observed values, so we draw ranks.

A block of samples is two padded arrays. ``values[sample, indicator, case]`` has a last row of
ones, and a wide vector of zeros after the last case. ``codes[sample, indicator, case]`` numbers
the distinct observed values in rising order, which lets later steps sort by counting.

An *observed* value is one 64-bit number, with its code above the bits of its float32, so that one
look-up fetches both.
"""

import threading

import numpy as np
from numba.extending import register_jitable

from taxosim.taxometrics.method.kernels.compiling import Array, empty, inner, kernel
from taxosim.taxometrics.method.kernels.normals import fill_normals, normal_tail
from taxosim.taxometrics.method.kernels.vectors import (
    LANES,
    WIDE,
    bits_float,
    full,
    full_wide,
    load,
    load_wide,
    low_bits,
    store,
    to_integer,
    total,
    where,
)

_BLOCK = "f4[:, :, ::1], u4[:, :, ::1]"
_THREAD = threading.local()
_MOST_KEPT = 2**26


@register_jitable  # type: ignore[untyped-decorator]
def padded(n: int) -> int:
    """The row length for n cases: room for a wide vector that starts at any case.

    It decides which normal draws an indicator gets, and so is the same on every processor.
    """
    return (n + 127) // 64 * 64


def room(count: int, k: int, n: int) -> tuple[Array, Array]:
    """For a block's values and codes, until this thread asks again.

    Fresh memory from the system would take longer to touch than the samples take to draw.
    """
    length = padded(n)
    split, size = count * (k + 1) * length, count * (2 * k + 1) * length
    if len(memory := getattr(_THREAD, "memory", np.empty(0))) < size:
        memory = np.empty(size + LANES, np.float32)
        memory = memory[-memory.ctypes.data % 64 // 4 :]
        if memory.nbytes < _MOST_KEPT:
            _THREAD.memory = memory
    values, codes = memory[:split], memory[split:size].view(np.uint32)
    return values.reshape(count, k + 1, length), codes.reshape(count, k, length)


@inner
def _look_up(observed: Array, found: Array, values: Array, codes: Array) -> None:
    """Replace each position in ``codes`` by the code that stands there, and fetch its value."""
    k, n = observed.shape
    for j in range(k):
        for start in range(0, n, found.size):
            count = min(n - start, found.size)
            for i in range(count):
                found[i] = observed[j, codes[j, np.uint64(start + i)]]
            for i in range(0, count, LANES):
                store(values, (j, start + i), bits_float(low_bits(load(found, i))))
                store(codes, (j, start + i), low_bits(load(found, i) >> 32))
    for i in range(0, n, LANES):
        store(values, (k, i), full(1.0))
    for j in range(k + 1):
        store(values, (j, n), full_wide(0.0))


@kernel(f"none(u4[:, :, :, ::1], u8[:, :, ::1], f4[:, :, :, ::1], i8[::1], {_BLOCK})")
def draw_mixtures(
    seeds: Array, observed: Array, roots: Array, taxa: Array, values: Array, codes: Array
) -> None:
    """From each mixture of two Gaussian copulas in turn, one sample for each seed.

    ``seeds`` has a row for each mixture, or one whose normal draws they all share. A row of
    ``observed[p]`` holds the ``taxa[p]`` values of the taxon in rising order and then the
    complement's. ``roots[p]`` are the two groups' Cholesky factors. A sample's taxon is binomial.
    """
    (mixtures, k, n), count = observed.shape, seeds.shape[1]
    length, found = values.shape[2], empty((1024,), np.uint64)
    normals, uniforms = empty((k, length), np.float32), empty((length,), np.float32)
    for b in range(count):
        for p in range(mixtures):
            if p < len(seeds):
                fill_normals(seeds[p, b], normals.ravel(), uniforms)
                store(uniforms, n, full(2.0))
            sample, taxon, members = p * count + b, taxa[p], full(0.0)
            for i in range(0, n, LANES):
                members += where(load(uniforms, i) < taxon / n, 1.0, 0.0)
            split = int(total(members))
            for group in range(2):
                start, stop = (0, split) if group == 0 else (split, n)
                first, size = (0, taxon) if group == 0 else (taxon, n - taxon)
                for j in range(k):
                    for i in range(start, stop, WIDE):
                        z = full_wide(0.0)
                        for m in range(j + 1):
                            z += roots[p, group, j, m] * load_wide(normals, (m, i))
                        depth = to_integer(normal_tail(z) * size)
                        position = where(z < 0.0, first + depth, first + size - 1 - depth)
                        store(codes, (sample, j, i), position)
            _look_up(observed[p], found, values[sample], codes[sample])


@kernel(f"none(u4[:, :, ::1], u8[:, ::1], f8[::1], f8[::1], f8[:, ::1], {_BLOCK})")
def draw_trait(
    seeds: Array,
    observed: Array,
    trait: Array,
    loadings: Array,
    thresholds: Array,
    values: Array,
    codes: Array,
) -> None:
    """One sample for each seed from one trait plus normal errors, mapped onto observed values.

    The trait takes the values ``trait`` with equal chance. A latent score above r of its n − 1
    ``thresholds`` becomes the observed value at position r.
    """
    k, n = observed.shape
    length, found = values.shape[2], empty((1024,), np.uint64)
    normals, uniforms = empty((k, length), np.float32), empty((length,), np.float32)
    latent = empty((n,), np.float64)
    for b in range(len(seeds)):
        fill_normals(seeds[b], normals.ravel(), uniforms)
        for j in range(k):
            error = (1.0 - loadings[j] ** 2) ** 0.5
            for i in range(n):
                level = trait[min(int(np.float64(uniforms[i]) * trait.size), trait.size - 1)]
                latent[i] = loadings[j] * level + error * normals[j, i]
                codes[b, j, i] = 0
            span = n  # a binary search of all cases in step, free of branches
            while span > 1:
                half = span // 2
                for i in range(n):
                    above = latent[i] > thresholds[j, np.uint32(codes[b, j, i] + half - 1)]
                    codes[b, j, i] += above * half
                span -= half
        _look_up(observed, found, values[b], codes[b])
