"""A data set as a block of one sample."""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, kernel


@kernel("none(f8[:, ::1], i8[:, ::1], u8[:, ::1], u4[::1], f4[:, :, ::1], u4[:, :, ::1])")
def standardise(
    z: Array, order: Array, observed: Array, levels: Array, values: Array, codes: Array
) -> None:
    """Give each row of z, which ``order`` sorts, mean 0 and SD 1. A constant one becomes zeros.

    ``levels`` gets its number of distinct values. ``sampling`` describes the other results.
    """
    k, n = z.shape
    for j in range(k):
        lowest, middle, highest = z[j, order[j, 0]], z[j, order[j, n // 2]], z[j, order[j, n - 1]]
        # With the largest value near 1, no sum or square overflows or vanishes. Scaling by a power
        # of two rounds nothing.
        unit = math.ldexp(1.0, min(-math.frexp(max(-lowest, highest))[1], 1000))
        # Sums over the ordered values round the same way whatever the order of the rows.
        code, last, total, square = 0, lowest, 0.0, 0.0
        for i in range(n):
            case = np.uint64(order[j, i])
            code += z[j, case] != last
            codes[0, j, case], last = code, z[j, case]
            z[j, case] = last * unit - middle * unit
            total += z[j, case]
            square += z[j, case] ** 2
        scale = 1 / math.sqrt((square - total * total / n) / (n - 1)) if code else 0.0
        for i in range(n):
            z[j, i] = (z[j, i] - total / n) * scale
            values[0, j, i], values[0, k, i] = z[j, i], 1
        for i in range(n):
            case = np.uint64(order[j, i])
            bits = np.float32(values[0, j, case]).view(np.uint32)
            observed[j, i] = np.uint64(codes[0, j, case]) << np.uint64(32) | bits
        levels[j] = code + 1
