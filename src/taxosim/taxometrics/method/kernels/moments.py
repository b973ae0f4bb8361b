"""Means of values and of products over ranges of cases in input order.

MAMBAC's cuts and MAXEIG's windows need running sums only at a few *edges*. A run of tied inputs
that straddles an edge counts on each side in proportion: every case in it stands for the run's
mean, and row order cannot matter.

A case's products stand side by side in a table, so one vector addition takes in up to 64 of them.
The table serves every input, each in its own order.

A *layout* is the tuple ``(edges, window_edges, ends, weights)``. ``edges`` are positions from 0 to
n. Point i of a curve is the sum of the running sums at the two edges ``ends[i]`` times
``weights[i]``. The windows' points come first, and ``window_edges`` lists the edges that they use.
"""

from typing import Any

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, empty, inlined, inner
from taxosim.taxometrics.method.kernels.vectors import (
    LANES,
    WIDE,
    Vector,
    cumulative,
    full,
    full_32,
    full_48,
    full_wide,
    load,
    load_like,
    store,
    to_integer,
    transpose,
)

LAYOUT = "Tuple((u4[::1], u4[::1], u4[:, ::1], f4[:, ::1]))"
_STRETCH = np.uint64(1024)
"""Cases summed in one go: few enough for float32 to lose nothing."""


@inner
def new_scratch(inputs: int, products: int, layout: Any) -> Any:
    """Working memory for ``weighted_sums``."""
    edges, n, width = layout[0].size, np.int64(layout[0][-1]), min(products, WIDE)
    return (
        empty((n + 2 * LANES,), np.uint32),
        empty((inputs, n), np.uint32),
        empty((inputs, edges, 2), np.uint32),
        empty((inputs, edges), np.float32),
        empty((LANES, LANES), np.float32),
        empty((n + LANES, width), np.float32),
        empty((edges, width), np.float32),
        empty((len(layout[2]), width), np.float32),
    )


@inlined
def _sort(codes: Array, j: int, levels: int, edges: Array, scratch: Any) -> None:
    """Order the cases by counting their codes, and find the run of ties that reaches each edge."""
    starts, order, runs, shares = scratch[0], scratch[1], scratch[2], scratch[3]
    n, one, two = order.shape[1], np.uint64(1), np.uint64(2)
    for code in range(0, levels + 2, LANES):
        store(starts, code, to_integer(full(0.0)))
    for i in range(n):
        starts[codes[j, i] + two] += 1
    before = np.uint32(0)
    for code in range(0, levels + 2, LANES):
        reached, added = cumulative(load(starts, code))
        store(starts, code, reached + before)
        before = np.uint32(before + added)
    for i in range(n):
        run = codes[j, i] + one
        position = starts[run]
        order[j, position], starts[run] = i, position + one
    runs[j, 0, 0] = runs[j, 0, 1] = shares[j, 0] = 0
    for edge in range(1, edges.size):
        run = codes[j, order[j, edges[edge] - one]]
        start, stop = starts[run], starts[run + one]
        runs[j, edge, 0], runs[j, edge, 1] = stop if stop == edges[edge] else start, stop
        shares[j, edge] = np.float32(edges[edge] - start) / np.float32(stop - start)


@inner
def _add_up(zero: Vector, j: int, layout: Any, windows: int, points: int, scratch: Any) -> None:
    """The first ``points`` of input j's curves, for as many of the table's products as ``zero``."""
    edges, window_edges, ends, weights = layout
    _, order, runs, shares, _, table, at_edges, at_points = scratch
    position, so_far, before_run, everywhere = np.uint64(0), zero, zero, points > windows
    for visit in range(edges.size if everywhere else window_edges.size):
        edge = np.uint32(visit if everywhere else window_edges[visit])
        for side in range(2):
            stop = runs[j, edge, side]
            if side and runs[j, edge, 0] == position:
                before_run = so_far
            while position < stop:
                part, end = zero, min(np.uint64(stop), position + _STRETCH)
                for i in range(position, end):
                    part += load_like(zero, table, (order[j, i], 0))
                position, so_far = end, so_far + part
        store(at_edges, (edge, 0), before_run + shares[j, edge] * (so_far - before_run))
    for i in range(points):
        low = weights[i, 0] * load_like(zero, at_edges, (ends[i, 0], 0))
        store(at_points, (i, 0), low + weights[i, 1] * load_like(zero, at_edges, (ends[i, 1], 0)))


@inner
def weighted_sums(
    values: Array,
    codes: Array,
    levels: Array,
    pairs: Array,
    layout: Any,
    windows: int,
    cut: int,
    scratch: Any,
    out: Array,
) -> None:
    """For the product of the rows ``pairs[f]`` in the order of ``codes[j]``, each point's sum.

    That of point i goes to ``out[j, i // 64, f, i % 64]``. ``levels[j]`` bounds the codes.
    ``pairs`` come in sixteens. Only the first ``cut`` of them, 64 at most, get points beyond the
    ``windows``.
    """
    tile, table, at_points = scratch[4], scratch[5], scratch[7]
    n, points = scratch[1].shape[1], len(at_points)
    for j in range(len(out)):
        _sort(codes, j, np.int64(levels[j]), layout[0], scratch)
    for first in range(0, len(pairs), WIDE):
        width = min(len(pairs) - first, WIDE)
        for i in range(0, n, LANES):
            for column in range(0, width, LANES):
                for f in range(LANES):
                    at = np.uint64(first + column + f)
                    left, right = load(values, (pairs[at, 0], i)), load(values, (pairs[at, 1], i))
                    store(tile, (f, 0), left * right)
                transpose(tile, (0, 0), table, (i, column))
        wanted = points if first < cut else windows
        for j in range(len(out)):
            if width == LANES:
                _add_up(full(0.0), j, layout, windows, wanted, scratch)
            elif width == 32:
                _add_up(full_32(0.0), j, layout, windows, wanted, scratch)
            elif width == 48:
                _add_up(full_48(0.0), j, layout, windows, wanted, scratch)
            else:
                _add_up(full_wide(0.0), j, layout, windows, wanted, scratch)
            for column in range(0, width, LANES):
                for i in range(0, points if first + column < cut else windows, LANES):
                    transpose(at_points, (i, column), out, (j, i >> 6, first + column, i & 63))
