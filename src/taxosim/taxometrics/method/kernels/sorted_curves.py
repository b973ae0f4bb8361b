"""MAMBAC and MAXEIG curves of a block of samples.

The layout's first ``len(unbias)`` points are means over MAXEIG's windows, and the rest are
MAMBAC's differences of means; both parts are padded to a multiple of ``WIDE``. ``unbias`` turns a
window's moments into covariances with divisor cases − 1.

Each result is ``out[sample, curve, point]``, zeros on entry. With room for one curve it receives
the panel's sum; with room for none, that variant is skipped.
"""

from typing import Any

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import (
    Array,
    allocating,
    empty,
    inlined,
    kernel,
)
from taxosim.taxometrics.method.kernels.eigenvalues import largest_eigenvalues, new_work
from taxosim.taxometrics.method.kernels.moments import LAYOUT, new_scratch, weighted_sums
from taxosim.taxometrics.method.kernels.vectors import (
    LANES,
    WIDE,
    Vector,
    absolute,
    full_wide,
    load_wide,
    store,
)

OUT = "f4[:, :, ::1]"


@inlined
def add(out: Array, sample: int, curve: int, block: int, value: Vector) -> None:
    place = sample, min(curve, out.shape[1] - 1), block * WIDE
    store(out, place, load_wide(out, place) + value)


@inlined
def covariance(sums: Array, j: int, block: int, a: int, b: int, product: int) -> Vector:
    means = load_wide(sums, (j, block, a, 0)) * load_wide(sums, (j, block, b, 0))
    return load_wide(sums, (j, block, product, 0)) - means


@allocating
def list_products(k: int, length: int, crossed: bool) -> Array:
    """Where the rows start: each indicator and the ones, then each pair, padded to sixteens."""
    count = k + crossed * k * (k - 1) // 2
    pairs = empty((-(-count // LANES) * LANES, 2), np.int64)
    for f in range(len(pairs)):
        pairs[f, 0], pairs[f, 1] = min(f, k) * length, k * length
    for a in range(k * crossed):
        for b in range(a):
            f = k + a * (a - 1) // 2 + b
            pairs[f, 0], pairs[f, 1] = a * length, b * length
    return pairs


@kernel(f"none({OUT}, u4[:, :, ::1], u4[::1], {LAYOUT}, f4[::1], {OUT}, {OUT}, {OUT}, {OUT})")
def single_input_curves(
    values: Array,
    codes: Array,
    levels: Array,
    layout: Any,
    unbias: Array,
    mambac_pairs: Array,
    maxeig_each: Array,
    maxeig_triplets: Array,
    inputs: Array,
) -> None:
    """The variants whose input is one indicator. ``inputs`` gets the windows' mean inputs."""
    k, windows, blocks = codes.shape[1], unbias.size // WIDE, len(layout[1]) // WIDE
    each, triplets = maxeig_each.shape[1] > 0, maxeig_triplets.shape[1] > 0
    pairs = list_products(k, values.shape[2], each or triplets)
    cut = k * (mambac_pairs.shape[1] > 0)
    scratch, work = new_scratch(k, len(pairs), layout), new_work(k - 1)
    sums = empty((k, blocks, len(pairs), WIDE), np.float32)
    matrix = empty((k - 1, k - 1, WIDE), np.float32)
    for s in range(len(values)):
        flat = values[s].ravel()
        weighted_sums(flat, codes[s], levels, pairs, layout, unbias.size, cut, scratch, sums)
        for j in range(k):
            for block in range(windows, blocks if cut else 0):
                for a in range(k - 1):
                    difference = load_wide(sums, (j, block, a + (a >= j), 0))
                    add(mambac_pairs, s, j * (k - 1) + a, block - windows, difference)
            for block in range(windows * (each or triplets)):
                add(inputs, s, j, block, load_wide(sums, (j, block, j, 0)))
                factor, squares = load_wide(unbias, block * WIDE), full_wide(0.0)
                curve = j * (k - 1) * (k - 2) // 2
                for row in range(k - 1):
                    a = row + (row >= j)
                    for column in range(row):
                        b = column + (column >= j)
                        entry = factor * covariance(sums, j, block, a, b, k + a * (a - 1) // 2 + b)
                        store(matrix, (row, column, 0), entry)
                        squares += entry * entry
                        if triplets:
                            add(maxeig_triplets, s, curve, block, absolute(entry))
                            curve += 1
                if each:
                    add(maxeig_each, s, j, block, largest_eigenvalues(matrix, squares, work))
