"""What the classifier sees of a data set: statistics of its ranks.

None changes with the order of cases or indicators, or when an indicator is rescaled monotonely or
reversed. They are computed for a batch of samples at once, which is several times faster.
"""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FEWEST_CASES, MOST_CASES = 100, 2000
"""The sizes in training. A larger sample counts as one of ``MOST_CASES`` with steadier statistics,
so that more cases do not turn a small misfit into evidence."""

COUNT = 144
"""How many statistics there are."""
MEAN_R, SD_OF_R = 3, 5
"""Where the rank correlations' mean and SD stand."""

_DEGREES = 4
_ODD = np.array([True, False, True, False, False])
"""Whether a score changes sign with its indicator: degrees 1 to 4, and the difficulty contrast."""
_PAIRS = np.array(list(combinations_with_replacement(range(len(_ODD)), 2))).T
_TRIPLES = np.array(list(combinations_with_replacement(range(len(_ODD)), 3))).T
_PAIR_AT = np.zeros((len(_ODD), len(_ODD)), np.intp)
_PAIR_AT[*_PAIRS] = range(_PAIRS.shape[1])
_PRODUCT_IS_ODD = np.concatenate([_ODD[each].sum(axis=0) % 2 == 1 for each in (_PAIRS, _TRIPLES)])

_BINS, _REACH, _POINTS = 129, 4.0, 7
_CENTRES = np.linspace(-_REACH, _REACH, _BINS)
_KERNELS = np.array(
    [
        np.exp(-0.5 * ((_CENTRES[:, None] / step - np.arange(-_POINTS, _POINTS + 1)) / 0.7) ** 2)
        for step in (0.33, 0.45)
    ],
    np.float32,
)


class Margins(NamedTuple):
    """All that the indicators' own distributions contribute: their ties.

    ``scores`` is (5, distinct values): polynomials of degree 1 to 4 in the mid-rank, orthonormal
    on an indicator's ties, and normal scores. ``places`` says where in it the lowest, the second
    lowest, ... value of each indicator stands. The rest describes each indicator; ``triples`` are
    the mean products of its own scores.
    """

    scores: Array
    places: Array
    floor: Array
    ceiling: Array
    tied: Array
    kurtosis: Array
    triples: Array

    @classmethod
    def of(cls, ordered: Array) -> "Margins":
        """From (samples, k, n) values, each row sorted."""
        n, rises = ordered.shape[-1], ordered[..., 1:] != ordered[..., :-1]
        if rises.all():
            rises = rises[:1, :1]  # without ties, one indicator stands for all
        places = np.zeros((*rises.shape[:2], n), np.intp)
        np.cumsum(rises, axis=-1, out=places[..., 1:])
        shape = (*places.shape[:2], places[..., -1].max() + 1)
        places += np.arange(0, np.prod(shape), shape[2]).reshape(*shape[:2], 1)
        shares = np.bincount(places.ravel(), minlength=np.prod(shape)).reshape(shape) / n
        ranks = (shares.cumsum(axis=-1) - shares / 2).clip(0, 1)

        def mean(x: Array) -> Array:
            means: Array = np.vecdot(x, shares)[..., None]
            return means

        def standard(x: Array) -> Array:
            centred = x - mean(x)
            scaled: Array = centred / np.sqrt(mean(centred * centred) + 1e-12)
            return scaled

        line = standard(ranks)
        scores, before, last, size = [line], np.ones(1), line, np.ones(1)
        for _ in range(1, _DEGREES):
            raised = line * last
            raised -= mean(raised * last) * last + size * before
            size = np.sqrt(mean(raised * raised))
            # A polynomial that only a case or two set apart fades out, and does not blow up.
            scores.append(raised / np.sqrt(size**2 + 0.002))
            before, last = last, raised * ((size > 1e-6) / (size + 1e-12))
        normal = standard(ranks**0.14 - (1 - ranks) ** 0.14)  # Tukey's approximation
        own = np.stack(scores, axis=2)
        cubes = (own[:, :, :, None] * own[:, :, None]) @ (own * shares[:, :, None]).mT[:, :, None]
        return cls(
            scores=np.array([*scores, normal], np.float32).reshape(_DEGREES + 1, -1),
            places=places,
            floor=shares[..., 0],
            ceiling=shares.take(places[..., -1]),
            tied=(mean(shares)[..., 0] - 1 / n).clip(0),
            kurtosis=mean((line * line) ** 2)[..., 0],
            triples=np.moveaxis(cubes[..., *_TRIPLES % _DEGREES], -1, 0),
        )

    def given_to(self, samples: Array) -> Array:
        """The places in ``scores`` of (samples, k, n) values that get these ties by their order."""
        count, k, n = samples.shape
        order = samples.argsort()
        order += np.arange(0, count * k * n, n).reshape(count, k, 1)
        places = np.empty(count * k * n, np.intp)
        places[order] = self.places
        return places.reshape(count, k, n)


def _mean_product(a: Array, b: Array) -> Array:
    products: Array = np.vecdot(a, b)[..., None] / a.shape[-1]
    return products


def statistics_of(samples: Array) -> Array:
    """(samples, statistics) of (samples, k, n) values, each with its own ties."""
    samples = np.ascontiguousarray(samples)
    margins = Margins.of(np.sort(samples))
    return statistics(margins, margins.given_to(samples))


def statistics(margins: Margins, places: Array) -> Array:
    """(samples, statistics) of the scores at these places."""
    count, k, n = places.shape
    scores = np.empty((_DEGREES + 2, count, k, n), np.float32)
    for table, row in zip(margins.scores, (*range(_DEGREES), -1), strict=True):
        table.take(places, out=scores[row], mode="wrap")

    r = scores[0] @ scores[0].mT / n
    values, vectors = np.linalg.eigh(r)
    signs = np.copysign(np.float32(1), vectors[..., -1])
    weights = np.abs(vectors[..., -1]) + np.float32(0.01)
    weights /= weights.sum(axis=1, keepdims=True)
    signed = weights * signs
    between = (r * signs[:, None] * signs[..., None])[:, ~np.eye(k, dtype=np.bool_)]
    mean_r = between.mean(axis=1)

    # Easy and hard items of one dimension agree less than a taxon's do; the contrast shows it.
    skews = margins.triples[0] * signs
    skew = np.vecdot(skews, weights)
    contrast = np.tanh((skews - skew[:, None]) / 2).astype(np.float32)
    spread_even, spread_odd = _along_the_mean(scores[:: _DEGREES + 1], weights, signed)
    factors = np.array([signed, weights, signed, weights, contrast * signed])
    scores[_DEGREES] = scores[0]
    scores[:-1] *= factors[..., None]
    own_triples = (factors[_TRIPLES].prod(axis=0) * margins.triples).sum(axis=2).T
    products, fourth = _distinct_products(scores[:-1], weights, own_triples)

    # With linear indicators these two are the trait's skew and kurtosis.
    common = np.maximum(products[:, 0], 0.03)
    third, fourth = products[:, _PAIRS.shape[1]] / common**1.5, fourth / common**2
    tied = (weights * margins.tied).sum(axis=1)
    even = [
        np.full(count, np.log(min(n, MOST_CASES))),
        np.full(count, np.log(k)),
        np.full(count, k == 3),
        mean_r,
        np.log(common / (1.01 - np.minimum(common, 1))),
        between.std(axis=1),
        (values[:, -2] - values[:, :-1].mean(axis=1)) / k**0.5,
        weights.std(axis=1) * k,
        (weights * (margins.floor + margins.ceiling)).sum(axis=1),
        tied,
        np.sqrt(tied),
        (weights * np.log1p(margins.kurtosis)).sum(axis=1),
        np.vecdot(contrast**2, weights),
        fourth,
        (fourth - third**2) * (k > 3),
    ]
    odd = [third, skew, (signed * (margins.floor - margins.ceiling)).sum(axis=1)]
    evens = np.column_stack([*even, products[:, ~_PRODUCT_IS_ODD], spread_even])
    odds = np.column_stack([*odd, products[:, _PRODUCT_IS_ODD], spread_odd])
    return np.hstack([evens, odds * np.copysign(1, third)[:, None]]).astype(np.float32)


def _distinct_products(scores: Array, weights: Array, own_triples: Array) -> tuple[Array, Array]:
    """Weighted mean products of (5, samples, k, n) scores over distinct indicators.

    Independent errors add nothing to them. First come all pairs and triples of scores, and then
    the quadruple of degree 1. Newton's identities give them from sums over single indicators.
    """
    _, count, k, n = scores.shape
    sums = scores.sum(axis=2)
    own = np.empty((_PAIRS.shape[1], count, n), np.float32)
    crossed = np.empty_like(own)
    for at, (a, b) in enumerate(_PAIRS.T):
        np.einsum("skn,skn->sn", scores[a], scores[b], out=own[at])
        np.subtract(sums[a] * sums[b], own[at], out=crossed[at])
    by_sample = sums.transpose(1, 2, 0)
    with_own, with_crossed = (each.transpose(1, 0, 2) @ by_sample / n for each in (own, crossed))
    a, b, c = _TRIPLES
    triples = with_crossed[:, _PAIR_AT[a, b], c] + 2 * own_triples
    triples -= with_own[:, _PAIR_AT[a, c], b] + with_own[:, _PAIR_AT[b, c], a]

    squares = scores[0] * scores[0]
    cubes, fourths = (np.einsum("skn,skn->sn", squares, each) for each in (scores[0], squares))
    w2, w3, w4 = ((weights**power).sum(axis=1) for power in (2, 3, 4))
    pairs = crossed.mean(axis=2).T / (1 - w2)[:, None]
    products = np.hstack([pairs, triples / (1 - 3 * w2 + 2 * w3)[:, None]])
    if k < 4:
        return products, np.zeros(count)
    quadruples = _quadruples(sums[0], own[0], cubes, fourths).mean(axis=1)
    return products, quadruples / np.maximum(_quadruples(1, w2, w3, w4), 1e-4)


def _quadruples(p1: Any, p2: Array, p3: Array, p4: Array) -> Array:
    total: Array = p1 * p1 * (p1 * p1 - 6 * p2) + 3 * p2 * p2 + 8 * p1 * p3 - 6 * p4
    return total


def _along_the_mean(scores: Array, weights: Array, signed: Array) -> tuple[Array, Array]:
    """How a case's mean over indicators is distributed, and how the scatter about it varies.

    ``scores`` is (2, samples, k, n): ranks and normal scores. First come the statistics that a
    reversal of all indicators keeps, and then those whose sign it changes.
    """
    _, count, _, n = scores.shape
    mean = (signed[:, None] @ scores)[:, :, 0]
    scatter = (weights[:, None] @ (scores * scores))[:, :, 0] - mean * mean
    usual = scatter.mean(axis=2, keepdims=True).clip(1e-4)
    scatter = scatter / usual - 1
    mean /= np.sqrt(_mean_product(mean, mean) + 1e-10)
    bins = np.rint(mean.clip(-_REACH, _REACH) * ((_BINS - 1) / 2 / _REACH)).astype(np.intp)
    bins += np.arange(_BINS // 2, 2 * count * _BINS, _BINS).reshape(2, count, 1)
    density, along = (
        np.bincount(bins.ravel(), each, 2 * count * _BINS).reshape(2, count, _BINS) @ _KERNELS / n
        for each in (None, scatter.ravel())
    )
    curves = np.concatenate([np.sqrt(density + 0.003), along / (density + 0.03)])
    right, left = curves[..., _POINTS:], curves[..., _POINTS::-1]
    squared, unevenness = mean * mean, scatter * scatter
    even = [
        np.log([usual[0], usual[1] / usual[0]]),
        np.log(_mean_product(squared, squared) + 0.01),
        np.log(_mean_product(scatter, scatter) + 0.01),
        _mean_product(np.abs(scatter), np.abs(mean)),
        _mean_product(scatter, squared),
    ]
    odd = [_mean_product(each, mean) for each in (squared, scatter, unevenness)]
    return (
        np.hstack([*(right + left), *np.concatenate(even)]),
        np.hstack([*(right - left)[..., 1:], *np.concatenate(odd)]),
    )
