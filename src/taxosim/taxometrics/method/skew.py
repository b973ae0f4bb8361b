"""A third population of comparison data: one dimension whose trait is not normal.

The classic dimensional population is a normal trait seen through skewed scales, so a skewed
trait looks categorical beside it. Here the trait is lognormal. It gets normal errors, and each
indicator is then mapped by rank onto its observed marginal.

Independent errors add nothing to a third cross-moment of distinct indicators,

    E[xᵢ·xⱼ·xₗ] = λᵢ·λⱼ·λₗ·skew(trait),

so these show its skew. Loadings and skew are corrected until the mapped population, integrated
numerically, has the data's loadings and cross-moments.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from taxosim.taxometrics.method.generation import g_and_h
from taxosim.taxometrics.method.indicators import Floats, Indicators, Samples, Seeds
from taxosim.taxometrics.method.kernels.factors import one_factor
from taxosim.taxometrics.method.kernels.sampling import draw_trait, room

_NODES = np.linspace(-4.8, 4.8, 65)
_WEIGHTS = np.exp(-0.5 * _NODES**2) / np.exp(-0.5 * _NODES**2).sum()
_LEVELS = ndtri((np.arange(2**14) + 0.5) / 2**14)
_MOST_LOADING = 0.98
_MOST_SIGMA = 1.5
_ROUNDS = 12


class SkewedDimension(NamedTuple):
    """See ``kernels.sampling.draw_trait``."""

    observed: NDArray[np.uint64]
    trait: Floats
    loadings: Floats
    thresholds: Floats
    shape: tuple[int, ...] = ()

    def draw(self, seeds: Seeds) -> Samples:
        draw_trait(seeds, *self[:4], *(block := room(len(seeds), *self.observed.shape)))
        return Samples(*block, (len(seeds),))


class _Model(NamedTuple):
    loadings: Floats
    sigma: float

    def trait(self, z: Floats) -> Floats:
        """The standardised trait at the quantiles of normal scores."""
        at_nodes = g_and_h(_NODES, self.sigma, 0)
        mean = (_WEIGHTS * at_nodes).sum()
        spread = np.sqrt((_WEIGHTS * (at_nodes - mean) ** 2).sum())
        standard: Floats = (g_and_h(z, self.sigma, 0) - mean) / spread
        return standard

    def latent(self) -> tuple[Floats, Floats]:
        """A grid of each latent score, and P(score < grid | trait) as (k, grid, trait)."""
        common = self.loadings[:, None] * self.trait(_NODES)
        errors = np.sqrt(1 - self.loadings**2)[:, None]
        grid = np.sort(common) + errors * _NODES
        return grid, ndtr((grid[:, :, None] - common[:, None, :]) / errors[:, :, None])

    def expected(self, integrals: Floats) -> Floats:
        """E[value | trait] as (k, trait), from the values' integrated quantile functions."""
        chances = np.diff(self.latent()[1], axis=1, prepend=0.0, append=1.0)
        masses = np.einsum("jgt,t->jg", chances, _WEIGHTS)
        last = integrals.shape[-1] - 1
        places = (masses.cumsum(axis=1) * last).clip(0, last - 1e-9)
        rows, left = np.arange(len(masses))[:, None], places.astype(np.intp)
        low, high = integrals[rows, left], integrals[rows, left + 1]
        means = np.diff(low + (places - left) * (high - low), prepend=0.0) / masses.clip(1e-12)
        expected: Floats = np.einsum("jg,jgt->jt", means, chances)
        return expected


class CrossMoments(NamedTuple):
    """One-factor loadings, and the trait's third moment by least squares."""

    loadings: Floats
    third: float


def _triples(terms: Floats) -> Floats:
    """The sum of products over all orders of three distinct indicators, by Newton's identities."""
    p1, p2, p3 = (each.sum(axis=0) for each in (terms, terms * terms, terms * terms * terms))
    triples: Floats = p1 * (p1 * p1 - 3 * p2) + 2 * p3
    return triples


def cross_moments(values: Floats, weights: Floats | float, signs: Floats) -> CrossMoments:
    """From standardised values, (k, cases), with these case weights.

    Of the loadings' two mirror images, the one that agrees with ``signs`` is taken.
    """
    r = np.einsum("an,bn->ab", values * weights, values)
    np.fill_diagonal(r, 1)
    loadings = one_factor(r).clip(-_MOST_LOADING, _MOST_LOADING)
    loadings *= np.copysign(1, (loadings * signs).sum())
    moment = (_triples(values * loadings[:, None]) * weights).sum()
    return CrossMoments(loadings, float(moment / max(float(_triples(loadings**2)), 1e-9)))


def _fit_skew(integrals: Floats, wanted: CrossMoments) -> _Model:
    model = _Model(wanted.loadings, 0.0)
    slope, last = 2.0, None
    for _ in range(_ROUNDS):
        shown = cross_moments(model.expected(integrals), _WEIGHTS, wanted.loadings)
        if last and abs(model.sigma - last[0]) > 1e-3:
            slope = min(max((shown.third - last[1]) / (model.sigma - last[0]), 0.5), 8.0)
        last = model.sigma, shown.third
        step = min(max((wanted.third - shown.third) / slope, -0.5), 0.5)
        sigma = min(max(model.sigma + step, -_MOST_SIGMA), _MOST_SIGMA)
        loadings = model.loadings + wanted.loadings - shown.loadings
        loadings = loadings.clip(-_MOST_LOADING, _MOST_LOADING)
        change = max(abs(sigma - model.sigma), np.abs(loadings - model.loadings).max())
        model = _Model(loadings, sigma)
        if change < 3e-3:
            break
    return model


def _population(data: Indicators, model: _Model) -> SkewedDimension:
    grid, below = model.latent()
    reached = ndtri(np.einsum("jgt,t->jg", below, _WEIGHTS).clip(1e-15, 1 - 1e-15))
    steps = ndtri(np.arange(1, data.n) / data.n)
    thresholds = np.array([np.interp(steps, *each) for each in zip(reached, grid, strict=True)])
    trait = model.trait(_LEVELS)
    return SkewedDimension(data.observed, trait, model.loadings, thresholds)


def skewed_dimension(data: Indicators) -> SkewedDimension:
    """The population fitted to three or more indicators."""
    scale = np.sqrt(data.n / (data.n - 1))
    wanted = cross_moments(data.z * scale, 1 / data.n, np.ones(data.k))
    integrals = np.zeros((data.k, data.n + 1))
    np.cumsum(data.ordered * scale / data.n, axis=-1, out=integrals[:, 1:])
    return _population(data, _fit_skew(integrals, wanted))
