"""A third population of comparison data: one dimension whose trait is itself skewed.

The classic dimensional population is a normal trait seen through skewed scales, so a skewed trait
looks categorical beside it. Here a lognormal trait plus normal errors is mapped by rank onto the
observed marginals. Independent errors add nothing to a third cross-moment of distinct indicators,

    E[xᵢ·xⱼ·xₗ] = λᵢ·λⱼ·λₗ·skew(trait),

so least squares over all triples estimates the skew. The loadings and the trait's shape are then
corrected until the mapped population, integrated numerically, shows the data's loadings and skew.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from taxosim.taxometrics.generation import g_and_h
from taxosim.taxometrics.indicators import Floats, Indicators, Samples
from taxosim.taxometrics.kernels.factors import one_factor
from taxosim.taxometrics.kernels.sampling import draw_trait, padded
from taxosim.taxometrics.populations import Seeds

_NODES = np.linspace(-4.8, 4.8, 65)
_WEIGHTS = np.exp(-0.5 * _NODES**2) / np.exp(-0.5 * _NODES**2).sum()
_LEVELS = ndtri((np.arange(2**14) + 0.5) / 2**14)
_MOST_LOADING = 0.98
_MOST_SHAPE = 1.5
_ROUNDS = 12


class SkewedDimension(NamedTuple):
    """See ``kernels.sampling.draw_trait``."""

    ordered: NDArray[np.float32]
    codes: NDArray[np.uint32]
    trait: Floats
    loadings: Floats
    thresholds: Floats

    def draw(self, seeds: Seeds) -> Samples:
        return Samples(*draw_trait(seeds, *self, padded(self.ordered.shape[1])))


def trait_skew(scores: Floats, weights: Floats | float, loadings: Floats) -> float:
    """The least squares estimate from standardised (k, cases) scores with these case weights."""

    def sum_of_triples(terms: Floats) -> Floats:  # Newton's identity, times 6
        first, second, third = (each.sum(axis=0) for each in (terms, terms**2, terms**2 * terms))
        return np.asarray(first * (first**2 - 3 * second) + 2 * third)

    moments = (sum_of_triples(scores * loadings[:, None]) * weights).sum()
    return float(moments / max(sum_of_triples(loadings**2), 1e-9))


def _lognormal(z: Floats, shape: float) -> Floats:
    at_nodes = g_and_h(_NODES, shape, 0)
    mean = (_WEIGHTS * at_nodes).sum()
    standard: Floats = (g_and_h(z, shape, 0) - mean) / np.sqrt(_WEIGHTS @ (at_nodes - mean) ** 2)
    return standard


def _latent(loadings: Floats, shape: float) -> tuple[Floats, Floats]:
    """A grid of each latent score, and P(score < grid | trait) as (k, grid, trait)."""
    common = loadings[:, None] * _lognormal(_NODES, shape)
    errors = np.sqrt(1 - loadings**2)[:, None]
    grid = np.sort(common) + errors * _NODES
    return grid, ndtr((grid[:, :, None] - common[:, None, :]) / errors[:, :, None])


def _regressions(integrals: Floats, below: Floats) -> Floats:
    """E[indicator | trait] as (k, trait), from each indicator's integrated quantile function."""
    chances = np.diff(below, axis=1, prepend=0.0, append=1.0)
    masses = chances @ _WEIGHTS
    shares = np.linspace(0, 1, integrals.shape[1])
    reached = [
        np.interp(mass.cumsum(), shares, row) for mass, row in zip(masses, integrals, strict=True)
    ]
    means = np.diff(reached, prepend=0.0) / np.maximum(masses, 1e-12)
    regressions: Floats = np.einsum("jg,jgt->jt", means, chances)
    return regressions


def _loadings(scores: Floats, weights: Floats | float) -> Floats:
    r = np.einsum("an,bn->ab", scores * weights, scores)
    np.fill_diagonal(r, 1)
    return one_factor(r).clip(-_MOST_LOADING, _MOST_LOADING)


def skewed_dimension(data: Indicators) -> SkewedDimension:
    """The population fitted to data with at least three indicators."""
    scale = np.sqrt(data.n / (data.n - 1))
    wanted = _loadings(data.z * scale, 1 / data.n)
    wanted_skew = trait_skew(data.z * scale, 1 / data.n, wanted)
    integrals = np.zeros((data.k, data.n + 1))
    np.cumsum(data.ordered * (scale / data.n), axis=1, dtype=np.float64, out=integrals[:, 1:])

    loadings, shape, slope, last = wanted, 0.0, 2.0, None
    for _ in range(_ROUNDS):
        regressions = _regressions(integrals, _latent(loadings, shape)[1])
        shown = _loadings(regressions, _WEIGHTS)
        shown *= np.copysign(1, shown @ wanted)
        skew = trait_skew(regressions, _WEIGHTS, shown)
        if last and abs(shape - last[0]) > 1e-3:
            slope = min(max((skew - last[1]) / (shape - last[0]), 0.5), 8.0)
        last, before = (shape, skew), loadings
        step = min(max((wanted_skew - skew) / slope, -0.5), 0.5)
        shape = min(max(shape + step, -_MOST_SHAPE), _MOST_SHAPE)
        loadings = (loadings + wanted - shown).clip(-_MOST_LOADING, _MOST_LOADING)
        if max(abs(shape - last[0]), np.abs(loadings - before).max()) < 3e-3:
            break

    grid, below = _latent(loadings, shape)
    reached = ndtri((below @ _WEIGHTS).clip(1e-15, 1 - 1e-15))
    steps = ndtri(np.arange(1, data.n) / data.n)
    thresholds = np.array([np.interp(steps, *each) for each in zip(reached, grid, strict=True)])
    trait = _lognormal(_LEVELS, shape)
    return SkewedDimension(data.ordered, data.ordered_codes, trait, loadings, thresholds)
