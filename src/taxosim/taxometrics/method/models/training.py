"""The data that the classifier learns from. This mixture defines what the verdict calls a taxon.

Both structures get the same correlations, nuisances and measurements, so none of these gives the
answer away. docs/verdict.md describes the mixture: keep the two alike.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from taxosim.taxometrics.method.generation import g_and_h, ratings
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.models import measurement
from taxosim.taxometrics.method.models.latent import (
    Latent,
    class_shares,
    factors,
    latent,
    spreads,
    standard,
)

Rng = np.random.Generator


def _truncated(rng: Rng, n: int) -> Floats:
    scores: Floats = ndtri(rng.uniform(rng.uniform(0.1, 0.8), 1, n))
    return scores


_SHAPES: list[tuple[float, Callable[[Rng, int], Floats]]] = [
    (0.25, lambda rng, n: rng.standard_normal(n)),
    (0.08, lambda rng, n: rng.random(n) + max(rng.uniform(-0.3, 0.2), 0) * rng.standard_normal(n)),
    (0.20, lambda rng, n: rng.lognormal(0, rng.uniform(0.1, 0.8), n)),
    (0.18, lambda rng, n: rng.gamma(np.exp(rng.uniform(-0.1, 2.3)), size=n)),
    (0.21, _truncated),
    (0.04, lambda rng, n: rng.beta(rng.uniform(1, 3), rng.uniform(1.5, 6), n)),
    (0.04, lambda rng, n: rng.standard_t(rng.uniform(3, 10), n)),
]
_MEASURES = [
    ("continuous", 0.34, 1.0),
    ("ratings", 0.27, 1.1),
    ("binary", 0.22, 1.2),
    ("graded", 0.07, 1.1),
    ("parcels", 0.07, 1.1),
    ("counts", 0.03, 1.1),
]
"""Each with its chance, and a factor that makes up for the validity that it loses."""


def _pick(rng: Rng, chances: list[float]) -> int:
    return int(np.searchsorted(np.cumsum(chances[:-1]), rng.random()))


def _trait(rng: Rng, n: int, categorical: bool) -> Floats:
    if categorical:
        return standard(g_and_h(rng.standard_normal(n), max(rng.uniform(-2, 0.5), 0), 0))
    shape = _SHAPES[_pick(rng, [chance for chance, _ in _SHAPES])][1]
    return standard(shape(rng, n)) * (-1 if rng.random() < 0.12 else 1)


def _structure(rng: Rng, n: int, k: int, categorical: bool, boost: float) -> Latent:
    base_rate = rng.uniform(
        *[(0.05, 0.5), (0.05, 0.25), (0.5, 0.9)][_pick(rng, [0.58, 0.36, 0.06])]
    )
    d = boost * (rng.uniform(1, 2.1) if rng.random() < 0.85 else rng.uniform(2, 4.5))
    # Groups lie 2 latent SDs apart at least, and 3 where they correlate much within.
    r = rng.uniform(0, min(0.33, (d / 2) ** 2))
    if d > 1.7 and rng.random() < 0.3:
        r = rng.uniform(0.3, min(0.75, (d / 3) ** 2))
    shares = class_shares(base_rate)
    if rng.random() < 0.03:
        shares, d = class_shares(min(base_rate, 0.4), 3), max(d, 1.5, 4 * r**0.5)

    unequal = rng.uniform(0, 0.5) if rng.random() < 0.55 else 0
    strength = 1 + unequal * rng.uniform(-1, 1, k)
    if k > 3 and rng.random() < 0.06:
        strength[: rng.integers(1, k // 3 + 1)] *= rng.uniform(0, 0.5)
    own = (strength * (1 + unequal * rng.uniform(-0.6, 0.6, k))) ** 2
    trait = _trait(rng, n, categorical)
    if rng.random() < 0.12:
        specific = rng.standard_normal((rng.integers(2, 4), n))
        trait = factors(trait, specific, k, rng.uniform(0.35, 0.9))
    within_r = r * own / (r * own + 1 - r)
    return latent(
        rng, trait, categorical=categorical, shares=shares, validity=d * strength, within_r=within_r
    )


def _with_nuisances(rng: Rng, found: Latent, categorical: bool) -> tuple[Latent, Floats]:
    """The structure with uneven errors and shared ones, and continuous scores of it."""
    true, noise, classes = found
    k, n = true.shape
    if rng.random() < 0.15:
        facets = rng.integers(2, max(2, k // 2) + 1)
        shared = rng.uniform(0, 0.5) * rng.random((facets, 1)) ** 0.5
        facet = rng.integers(facets, size=k)
        true = true + noise * (np.sqrt(shared) * rng.standard_normal((facets, n)))[facet]
        noise = noise * np.sqrt(1 - shared[facet])
    if not categorical and rng.random() < 0.15:
        slope = rng.uniform(-0.15, 0.35)
        noise = noise * np.exp(slope * standard(true.mean(axis=0)).clip(-2.5, 2.5) - slope**2)

    errors, way = rng.standard_normal((k, n)), _pick(rng, [0.45, 0.12, 0.43])
    if way == 1:
        errors = standard(g_and_h(errors, rng.uniform(-0.2, 0.6), rng.uniform(0, 0.15)))
    members = classes[:, None] == np.arange(classes.max() + 1)
    means = (true @ members / members.sum(axis=0).clip(1))[:, classes]
    within = true - means + noise * errors
    if way == 2:
        size = within.std(axis=1, keepdims=True)
        bent = g_and_h((within / size).clip(-5, 5), rng.uniform(0, 0.35), rng.uniform(0, 0.16))
        within = size * standard(bent)
    if categorical and rng.random() < 0.7:
        scale = spreads(classes, rng.uniform(1, 4) ** (1 if rng.random() < 0.75 else -1))
        true, noise, within = means + (true - means) * scale, noise * scale, within * scale
    scores = means + within
    if rng.random() < 0.1:
        style, middle = rng.lognormal(0, rng.uniform(0.1, 0.4), n), rng.uniform(-0.5, 1)
        true, noise = middle + (true - middle) * style, noise * style
        scores = middle + (scores - middle) * style
    return Latent(true, noise, classes), scores


def _measured(rng: Rng, found: Latent, scores: Floats, way: str) -> Floats:
    difficulty = rng.uniform(-0.4, 0.9) if rng.random() < 0.75 else rng.uniform(0.8, 1.8)
    spread = rng.uniform(0.1, 1.1)
    match way:
        case "continuous":
            return scores
        case "ratings":
            top = [1, 2, 3, 4, 4, 4, 4, 5, 6, int(rng.integers(7, 16))][rng.integers(10)]
            centre = top * (0.5 if rng.random() < 0.4 else rng.uniform(0.05, 0.65))
            return ratings(scores.T, top + 1, centre).T
        case "binary":
            return measurement.item_responses(rng, found, 2, min(difficulty, 1.4), spread)
        case "graded":
            categories = int(rng.integers(3, 8))
            return measurement.item_responses(rng, found, categories, difficulty, spread)
        case "parcels":
            items, categories = int(rng.integers(2, 7)), [2, 2, 3, 4, 5, 7][rng.integers(6)]
            return measurement.parcels(rng, found, items, categories, difficulty, spread)
    return measurement.counts(rng, scores, np.exp(rng.uniform(-1, 2.5)), rng.uniform(0.5, 1.2))


def training_sample(rng: Rng, n: int, k: int, categorical: bool) -> Floats:
    """(k, n) indicators, under conditions that are drawn afresh."""
    way, _, boost = _MEASURES[_pick(rng, [chance for _, chance, _ in _MEASURES])]
    found = _structure(rng, n, k, categorical, boost)
    x = _measured(rng, *_with_nuisances(rng, found, categorical), way)
    return measurement.with_junk(rng, x, rng.uniform(0, 0.025)) if rng.random() < 0.2 else x
