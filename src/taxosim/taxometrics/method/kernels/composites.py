"""The MAMBAC and MAXEIG curves whose input is a sum, in the form of ``sorted_curves``."""

from typing import Any

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, kernel
from taxosim.taxometrics.method.kernels.moments import LAYOUT, new_scratch, weighted_sums
from taxosim.taxometrics.method.kernels.sorted_curves import OUT, add, covariance, list_products
from taxosim.taxometrics.method.kernels.vectors import (
    LANES,
    WIDE,
    absolute,
    full_wide,
    load_wide,
    store,
)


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


@kernel(f"none({OUT}, {LAYOUT}, f4[::1], {OUT}, {OUT}, {OUT})")
def composite_curves(
    values: Array, layout: Any, unbias: Array, mambac: Array, maxeig: Array, inputs: Array
) -> None:
    """The variants whose input is the sum of the indicators that are not outputs."""
    k, n = values.shape[1] - 1, np.int64(layout[0][-1])
    windows, blocks = unbias.size // WIDE, len(layout[1]) // WIDE
    pairs, scratch = list_products(3, values.shape[2], True), new_scratch(1, LANES, layout)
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
                        add(mambac, s, a, block - windows, load_wide(sums, (0, block, 0, 0)))
                    continue
                for block in range(windows):
                    entry = load_wide(unbias, block * WIDE) * covariance(sums, 0, block, 0, 1, 3)
                    add(maxeig, s, a * (a - 1) // 2 + b, block, absolute(entry))
                    add(inputs, s, a * (a - 1) // 2 + b, block, load_wide(sums, (0, block, 2, 0)))
