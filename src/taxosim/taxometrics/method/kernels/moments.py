"""Means of values and of products over ranges of cases in input order.

MAMBAC's cuts and MAXEIG's windows need running sums only at a few *edges*. A run of tied inputs
that straddles an edge counts on each side in proportion: every case in it stands for the run's
mean, and row order cannot matter. So the sums are kept where such runs start and stop.

Those places differ from sample to sample, and a branch on them would mostly be mispredicted.
Instead each position has a *slot*, which it overwrites until a sum that is to be kept stands there.

A case's products stand side by side in a table, so that one vector addition takes in many of
them. The table serves every input, each in its own order.

A *layout* is the tuple ``(edges, ends, weights)``. ``edges`` are positions from 0 to n. Point i of
a curve is the sum of the running sums at the two edges ``ends[i]`` times ``weights[i]``.
"""

from typing import Any

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import (
    Array,
    Whole,
    allocating,
    empty,
    inlined,
    inner,
)
from taxosim.taxometrics.method.kernels.vectors import (
    LANES,
    WIDE,
    Vector,
    cumulative,
    full,
    full_double,
    full_wide,
    lanes,
    load,
    load_like,
    store,
    to_integer,
    transpose,
    zeros_like,
)

LAYOUT = "Tuple((u4[::1], u4[:, ::1], f4[:, ::1]))"
_ONE = np.uint64(1)


@allocating
def new_scratch(inputs: int, products: int, layout: Any) -> Any:
    """Working memory for ``weighted_sums``."""
    edges, width = layout[0].size, min(products, WIDE)
    room = (np.int64(layout[0][edges - 1]) // LANES + 2) * LANES
    placed = (
        empty((inputs, room), np.uint32),  # the cases in order
        empty((inputs, room), np.uint32),  # the slot of the sum of so many cases
        empty((inputs, edges, 2), np.uint32),  # the slots on each side of an edge
        empty((inputs, edges), np.float32),  # the share of its run that lies before it
    )
    sums = (
        empty((room * width,), np.float32),
        empty((2 * edges * width,), np.float32),
        empty((LANES * max(width, LANES),), np.float32),
    )
    return empty((room,), np.uint32), placed, sums


@inlined
def _clear(counts: Array, size: Whole) -> None:
    for i in range(0, size, LANES):
        store(counts, i, to_integer(full(0.0)))


@inlined
def _accumulate(counts: Array, size: Whole) -> None:
    before = np.uint32(0)
    for i in range(0, size, LANES):
        reached, added = cumulative(load(counts, i))
        store(counts, i, reached + before)
        before = np.uint32(before + added)


@inner
def _place(codes: Array, levels: Whole, edges: Array, starts: Array, placed: Any, j: int) -> None:
    """Order the cases by counting their codes, and find the run of ties that reaches each edge."""
    order, slots, sides, shares = placed[0][j], placed[1][j], placed[2][j], placed[3][j]
    n = np.int64(edges[edges.size - 1])
    _clear(starts, levels + 2)
    for i in range(n):
        starts[codes[i] + _ONE + _ONE] += 1
    _accumulate(starts, levels + 2)
    for i in range(n):
        position = starts[codes[i] + _ONE]
        order[position], starts[codes[i] + _ONE] = i, position + _ONE
    store(order, n, to_integer(full(0.0)))  # added after the last sum that is kept
    _clear(slots, slots.size)
    slots[1] = 1
    sides[0, 0] = sides[0, 1] = shares[0] = 0
    for edge in range(1, edges.size):
        run = codes[order[edges[edge] - _ONE]]
        start, stop = starts[run], starts[run + _ONE]
        sides[edge, 0], sides[edge, 1] = start, stop
        shares[edge] = np.float32(np.int32(edges[edge] - start)) / np.float32(
            np.int32(stop - start)
        )
        slots[start + _ONE] = slots[stop + _ONE] = 1
    _accumulate(slots, slots.size)
    for edge in range(1, edges.size):
        sides[edge, 0], sides[edge, 1] = slots[sides[edge, 0]], slots[sides[edge, 1]]


@inlined
def _add_up(zero: Vector, table: Array, order: Array, slots: Array, n: Whole, kept: Array) -> None:
    """Put the running sums of the table's rows, taken in this order, in their slots."""
    width, so_far, lost = np.uint64(lanes(zero)), zero, zero
    store(kept, 0, zero)
    for start in range(0, n, LANES):
        first = np.uint64(start)
        if slots[first + _ONE] < slots[first + np.uint64(LANES + 1)]:
            for step in range(0, LANES, 2):  # in pairs, so that additions wait less on each other
                i = first + np.uint64(step)
                row = load_like(zero, table, order[i] * width)
                store(kept, slots[i + _ONE] * width, so_far + row)
                so_far += row + load_like(zero, table, order[i + _ONE] * width)
                store(kept, slots[i + _ONE + _ONE] * width, so_far)
        else:  # long stretches are added by Kahan's method, so that float32 loses nothing
            part = zero
            for step in range(LANES):
                part += load_like(zero, table, order[first + np.uint64(step)] * width)
            part += lost
            so_far, lost = so_far + part, part - (so_far + part - so_far)


@inlined
def _at_edge(zero: Vector, kept: Array, sides: Array, shares: Array, edge: int) -> Vector:
    before = load_like(zero, kept, sides[edge, 0] * np.uint64(lanes(zero)))
    after = load_like(zero, kept, sides[edge, 1] * np.uint64(lanes(zero)))
    return before + shares[edge] * (after - before)


@inner
def _some_products(
    model: Vector, first: Whole, values: Array, pairs: Array, points: int, given: Any, out: Array
) -> None:
    """From the ``first`` product on, as many as ``model`` has lanes."""
    (edges, ends, weights), (order, slots, sides, shares), (table, kept, tile) = given
    n, width, zero = np.int64(edges[edges.size - 1]), lanes(model), zeros_like(model)
    for i in range(0, n, LANES):
        for column in range(0, width, LANES):
            for f in range(LANES):
                pair = pairs[np.uint64(first + column + f)]
                store(tile, f * LANES, load(values, pair[0] + i) * load(values, pair[1] + i))
            transpose(tile, 0, LANES, table, i * width + column, width)
    for j in range(len(out)):
        _add_up(zero, table, order[j], slots[j], n, kept)
        for i in range(0, points, LANES):
            for row in range(LANES):
                point = np.uint64(i + row)
                if weights[point, 1] == 0:  # padding
                    store(tile, row * width, zero)
                    continue
                low = _at_edge(zero, kept, sides[j], shares[j], ends[point, 0])
                high = _at_edge(zero, kept, sides[j], shares[j], ends[point, 1])
                store(tile, row * width, weights[point, 0] * low + weights[point, 1] * high)
            for column in range(0, width, LANES):
                transpose(tile, column, width, out, (j, i // WIDE, first + column, i % WIDE), WIDE)


@inner
def weighted_sums(
    values: Array,
    codes: Array,
    levels: Array,
    pairs: Array,
    layout: Any,
    windows: int,
    cut: Whole,
    scratch: Any,
    out: Array,
) -> None:
    """For each product of two rows of values, in the order of ``codes[j]``, each point's sum.

    ``pairs[f]`` says where the rows start in the flat ``values``; pairs come in sixteens. Point i
    goes to ``out[j, i // WIDE, f, i % WIDE]``. Only the first ``cut`` products get points beyond
    the ``windows``. ``levels[j]`` bounds the codes.
    """
    starts, placed, sums = scratch
    for j in range(len(out)):
        _place(codes[j], np.int64(levels[j]), layout[0], starts, placed, j)
    first, given = np.int64(0), (layout, placed, sums)
    while first < len(pairs):
        points = len(layout[1]) if first < cut else windows
        if first + WIDE <= len(pairs):
            _some_products(full_wide(0.0), first, values, pairs, points, given, out)
            first += WIDE
        elif WIDE > 2 * LANES and first + 2 * LANES <= len(pairs):
            _some_products(full_double(0.0), first, values, pairs, points, given, out)
            first += 2 * LANES
        else:
            _some_products(full(0.0), first, values, pairs, points, given, out)
            first += LANES
