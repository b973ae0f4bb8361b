"""MAMBAC and MAXEIG curves of a block of samples.

The layout's first ``len(unbias)`` points are means over MAXEIG's windows, and the rest are
MAMBAC's differences of means; both parts are padded to a multiple of 64. ``unbias`` turns a
window's moments into covariances with divisor cases − 1.

Each result is ``out[sample, curve, point]``, zeros on entry. With room for one curve it receives
the panel's sum; with room for none, that variant is skipped.
"""

from typing import Any

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inlined, inner, kernel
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

_OUT = "f4[:, :, ::1]"


@inlined
def _add(out: Array, sample: int, curve: int, block: int, value: Vector) -> None:
    place = sample, min(curve, out.shape[1] - 1), block * WIDE
    store(out, place, load_wide(out, place) + value)


@inlined
def _covariance(sums: Array, j: int, block: int, a: int, b: int, product: int) -> Vector:
    means = load_wide(sums, (j, block, a, 0)) * load_wide(sums, (j, block, b, 0))
    return load_wide(sums, (j, block, product, 0)) - means


@allocating
def _list_products(k: int, length: int, crossed: bool) -> Array:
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


@kernel(f"none({_OUT}, u4[:, :, ::1], u4[::1], {LAYOUT}, f4[::1], {_OUT}, {_OUT}, {_OUT}, {_OUT})")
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
    pairs = _list_products(k, values.shape[2], each or triplets)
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
                    _add(mambac_pairs, s, j * (k - 1) + a, block - windows, difference)
            for block in range(windows * (each or triplets)):
                _add(inputs, s, j, block, load_wide(sums, (j, block, j, 0)))
                factor, squares = load_wide(unbias, block * WIDE), full_wide(0.0)
                curve = j * (k - 1) * (k - 2) // 2
                for row in range(k - 1):
                    a = row + (row >= j)
                    for column in range(row):
                        b = column + (column >= j)
                        entry = factor * _covariance(sums, j, block, a, b, k + a * (a - 1) // 2 + b)
                        store(matrix, (row, column, 0), entry)
                        squares += entry * entry
                        if triplets:
                            _add(maxeig_triplets, s, curve, block, absolute(entry))
                            curve += 1
                if each:
                    _add(maxeig_each, s, j, block, largest_eigenvalues(matrix, squares, work))


@allocating
def _rank_sum(values: Array, a: int, b: int, sums: Array, work: Any, codes: Array) -> int:
    """Code the cases by the sum of all indicators but a and b; return the number of codes.

    The rest are added up afresh: the total less a and b would break ties by rounding.
    """
    keys, order, counts = work
    k, n = len(values) - 1, keys.size
    for i in range(0, n, WIDE):
        rest = full_wide(0.0)
        for j in range(k):
            if j != a and j != b:
                rest += load_wide(values, (j, i))
        store(sums, i, rest)
    bits = sums.view(np.uint32)
    for digit in range(4):
        for byte in range(256):
            counts[digit, byte] = 0
    for i in range(n):  # a radix sort, on bits rearranged to rise with the number
        keys[i] = bits[i] ^ (0xFFFFFFFF if bits[i] >> 31 else 0x80000000)
        order[0, i] = i
        for digit in range(4):
            counts[digit, np.uint8(keys[i] >> 8 * digit)] += 1
    for digit in range(4):
        position = 0
        for byte in range(256):
            position, counts[digit, byte] = position + counts[digit, byte], position
        for i in range(n):
            case = order[digit & 1, i]
            bucket = np.uint8(keys[case] >> 8 * digit)
            order[1 - (digit & 1), counts[digit, bucket]] = case
            counts[digit, bucket] += 1
    code, previous = 0, keys[order[0, 0]]
    for i in range(n):
        case = order[0, i]
        code += keys[case] != previous
        previous, codes[0, case] = keys[case], code
    return code + 1


@kernel(f"none({_OUT}, {LAYOUT}, f4[::1], {_OUT}, {_OUT}, {_OUT})")
def composite_curves(
    values: Array, layout: Any, unbias: Array, mambac: Array, maxeig: Array, inputs: Array
) -> None:
    """The variants whose input is the sum of the indicators that are not outputs."""
    k, n = values.shape[1] - 1, np.int64(layout[0][-1])
    windows, blocks = unbias.size // WIDE, len(layout[1]) // WIDE
    pairs, scratch = _list_products(3, values.shape[2], True), new_scratch(1, LANES, layout)
    work = empty((n,), np.uint32), empty((2, n), np.uint32), empty((4, 256), np.uint32)
    codes, levels = empty((1, n), np.uint32), empty((1,), np.uint32)
    sums = empty((1, blocks, LANES, WIDE), np.float32)
    rows = empty((4, values.shape[2]), np.float32)  # two outputs, the input and ones
    flat = rows.ravel()
    for s in range(len(values)):
        for a in range(k):
            for b in range(a + 1):
                if (mambac if a == b else maxeig).shape[1] == 0:
                    continue
                levels[0] = _rank_sum(values[s], a, b, rows[2], work, codes)
                for i in range(0, n, WIDE):
                    store(rows, (0, i), load_wide(values, (s, a, i)))
                    store(rows, (1, i), load_wide(values, (s, b, i)))
                    store(rows, (3, i), load_wide(values, (s, k, i)))
                cut = np.int64(a == b)
                weighted_sums(flat, codes, levels, pairs, layout, unbias.size, cut, scratch, sums)
                if cut:
                    for block in range(windows, blocks):
                        _add(mambac, s, a, block - windows, load_wide(sums, (0, block, 0, 0)))
                    continue
                for block in range(windows):
                    entry = load_wide(unbias, block * WIDE) * _covariance(sums, 0, block, 0, 1, 3)
                    _add(maxeig, s, a * (a - 1) // 2 + b, block, absolute(entry))
                    _add(inputs, s, a * (a - 1) // 2 + b, block, load_wide(sums, (0, block, 2, 0)))
