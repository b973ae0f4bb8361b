"""L-Mode: the kernel density of one-factor Bartlett scores."""

import math

import numpy as np

from taxosim.taxometrics.method.kernels.compiling import Array, allocating, empty, inner, kernel
from taxosim.taxometrics.method.kernels.factors import MOST_COMMUNALITY, correlate, principal_axis
from taxosim.taxometrics.method.kernels.vectors import (
    LANES,
    WIDE,
    full_wide,
    least,
    load,
    load_wide,
    maximum,
    minimum,
    most,
    store,
    to_float,
    to_integer,
    total,
    where,
)

POINTS = 512
_REACH = 4.5
"""Bandwidths beyond which the Gaussian kernel counts as 0."""
_BINS_PER_BANDWIDTH = 8
_MOST_SPLITS = 256
_MOST_TAPS = 400
_STRETCH, _PARTS, _COUNTED = 1024, 2**18, 2**40
_MOST_PASSES = 300
"""Eight guesses, and enough halvings to go from the widest range of float32 to the narrowest."""


@inner
def _score(values: Array, n: int, vectors: Array, r: Array, scores: Array) -> tuple[float, float]:
    """Standardised Bartlett scores, followed by infinities; returns their least and greatest."""
    k = len(r)
    means, spreads, weights = vectors[0], vectors[1], vectors[2]
    correlate(values, n, means, spreads, r)
    principal_axis(r, weights)
    for a in range(k):
        weights[a] = (weights[a] + 1e-9) / (1 - min(weights[a] ** 2, MOST_COMMUNALITY))
    variance = centre = 0.0
    for a in range(k):
        for b in range(k):
            variance += weights[a] * weights[b] * r[a, b]
    for a in range(k):
        weights[a] /= spreads[a] * math.sqrt(max(variance, 1e-30) * n / (n - 1))
        centre += weights[a] * means[a]
    low = high = full_wide(0.0)  # the padding scores 0, which lies between the extremes
    for i in range(0, n, WIDE):
        score = -centre * load_wide(values, (k, i))
        for a in range(k):
            score += weights[a] * load_wide(values, (a, i))
        store(scores, i, score)
        low, high = minimum(low, score), maximum(high, score)
    store(scores, n, full_wide(math.inf))
    return np.float64(least(low)), np.float64(most(high))


@inner
def _quantile(scores: Array, n: int, share: float, guess: float, low: float, high: float) -> float:
    """The exact sample quantile (R's type 7), by counting the scores on each side of a guess."""
    rank = int((n - 1) * share)
    weight = (n - 1) * share - rank
    for passes in range(_MOST_PASSES):
        cut = np.float32(guess if low <= guess < high and passes < 8 else (low + high) / 2)
        cut = cut if cut < high else np.float32(low)
        count, below, above = full_wide(0.0), full_wide(-math.inf), full_wide(math.inf)
        for i in range(0, n, WIDE):
            score = load_wide(scores, i)
            over = score > cut
            count += where(over, 0.0, 1.0)
            below = maximum(below, where(over, -math.inf, score))
            above = minimum(above, where(over, score, math.inf))
        missing = rank + 1 - int(total(count))
        before, after = np.float64(most(below)), np.float64(least(above))
        if missing == 0:
            return before + weight * (after - before)
        if low >= high:
            return low
        low, high = (after, high) if missing > 0 else (low, before)
        # Near its quartiles a standardised score has a density of about a third.
        guess = (before if missing < 0 else after) + 3.0 * (
            missing - math.copysign(0.5, missing)
        ) / n
    return math.nan


@allocating
def _binned(scores: Array, n: int, origin: float, scale: float, size: int) -> Array:
    """Each score shared linearly between its two nearest bins. Those beyond the bins are lost.

    One whole number holds a bin's count and, below it, the parts that go to the next bin.
    """
    places, packed = empty((2, _STRETCH), np.uint32), empty((size + 2,), np.int64)
    for i in range(size + 2):
        packed[i] = 0
    for start in range(0, n, _STRETCH):
        count = min(n - start, _STRETCH)
        for i in range(0, count, LANES):
            place = (load(scores, start + i) - origin) * scale
            place = where(place < 0.0, size, minimum(place, size))
            left = to_integer(place)
            store(places, (0, i), left + 1)
            store(places, (1, i), to_integer((place - to_float(left)) * _PARTS + 0.5))
        for i in range(count):
            packed[places[0, i]] += _COUNTED + places[1, i]
    bins = empty((size,), np.float32)
    for i in range(size):
        passed = (packed[i] & _COUNTED - 1) - (packed[i + 1] & _COUNTED - 1)
        bins[i] = np.float32(packed[i + 1] // _COUNTED * _PARTS + passed) * np.float32(1 / _PARTS)
    return bins


@allocating
def _density(
    scores: Array, n: int, bandwidth: float, start: float, step: float, work: Array, out: Array
) -> None:
    """Bin the scores, on a finer grid if the bandwidth is narrow, and convolve."""
    splits = min(math.ceil(_BINS_PER_BANDWIDTH * step / bandwidth), _MOST_SPLITS)
    taps = min(int(_REACH * bandwidth / step) + 1, _MOST_TAPS)
    span = POINTS + 2 * taps
    bins = _binned(scores, n, start - taps * step, splits / step, span * splits)
    # Linear binning has already added a sixth of a squared bin to the variance.
    variance = max((bandwidth / step) ** 2 - 1 / (6 * splits**2), 0.25 / splits**2)
    weight, ratio = 1 / (n * step * math.sqrt(2 * math.pi * variance)), math.exp(-0.5 / variance)
    decay = ratio * ratio
    for phase in range(splits):
        row = bins if splits == 1 else work[0]
        for i in range(span * (splits > 1)):
            row[i] = bins[np.uint64(i * splits + phase)]
        for t in range(taps + 1):
            # Neighbouring weights differ by a ratio that itself shrinks by a constant factor.
            # Off the centre of a narrow kernel that would underflow, so compute those directly.
            if splits == 1:
                work[1, taps + t] = work[1, taps - t] = weight
                weight, ratio = weight * ratio, ratio * decay
            else:
                for tap in (-t, t):
                    exponent = -0.5 * (tap + phase / splits) ** 2 / variance
                    work[1, taps + tap] = weight * math.exp(max(exponent, -50.0))
        for i in range(0, POINTS, 2 * WIDE):
            first, second = load_wide(out, i), load_wide(out, i + WIDE)
            for t in range(2 * taps + 1):
                first += work[1, t] * load_wide(row, i + t)
                second += work[1, t] * load_wide(row, i + WIDE + t)
            store(out, i, first)
            store(out, i + WIDE, second)


@kernel("none(f4[:, :, ::1], i8, f8, f8, f4[:, ::1], f8[:, ::1])")
def lmode_curves(
    values: Array, n: int, start: float, step: float, out: Array, grids: Array
) -> None:
    """Add each sample's density to ``out``; ``grids`` gets its first point, step and bandwidth.

    With ``step`` 0 the points run from three bandwidths below the sample's least score to three
    above its greatest. A sample whose scores are not finite gets NaN throughout.
    """
    k = values.shape[1] - 1
    vectors, r = empty((3, k), np.float64), empty((k, k), np.float64)
    scores = empty((values.shape[2],), np.float32)
    work = empty((2, POINTS + 2 * _MOST_TAPS), np.float32)
    for s in range(len(values)):
        low, high = _score(values[s], n, vectors, r, scores)
        spread = _quantile(scores, n, 0.75, 0.6, low, high)
        spread = (spread - _quantile(scores, n, 0.25, -0.7, low, high)) / 1.34
        if not math.isfinite(spread + high - low):
            for i in range(POINTS):
                out[s, i] = math.nan
            grids[s, 0] = grids[s, 1] = grids[s, 2] = math.nan
            continue
        bandwidth = 0.9 * (spread if 1e-5 < spread < 1 else 1.0) * n**-0.2
        grids[s, 0] = start if step else low - 3 * bandwidth
        grids[s, 1] = step if step else (high - low + 6 * bandwidth) / (POINTS - 1)
        grids[s, 2] = bandwidth
        _density(scores, n, bandwidth, grids[s, 0], grids[s, 1], work, out[s])
