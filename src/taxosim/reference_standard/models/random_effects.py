"""Maximum-likelihood fits of the models in which the test's accuracy differs between studies.

With a gold standard this is the bivariate binomial model, and with an imperfect reference the
latent class model of Chu, Chen and Louis (2009). In both the prevalences are random too: with a
parameter for each, the second model would fit their noise, however many studies there were.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from taxosim.reference_standard.models.model import Array
from taxosim.reference_standard.models.quadrature import (
    REFERENCE,
    SLOPES,
    SPREAD,
    TEST,
    Surface,
    integrate,
)

Mask = NDArray[np.bool_]

# A reference of at least .5 rules out the mirror solution.
LOWER = np.array([-12.0] * 3 + [0.5] * 2 + [-5.0] * 6)
UPPER = np.array([12.0] * 3 + [1.0] * 2 + [5.0] * 6)
LONGEST_STEP = np.array([1.0] * 3 + [0.1] * 2 + [1.0] * 6)
_TOLERANCE = 1e-4
_MAX_STEPS = 100
_NO_SPREAD = 0.01
_SDS = [5, 7, 8]
# No SD starts at 0, where its gradient vanishes.
_LEAST_SD = 0.15


def holding(*parts: slice | int) -> Mask:
    """Marks the parameters that keep their starting value."""
    held = np.zeros(len(LOWER), bool)
    for part in parts:
        held[part] = True
    return held


KNOWN_REFERENCE, UNKNOWN_REFERENCE = holding(REFERENCE, SLOPES), holding(SLOPES)


@dataclass(frozen=True, eq=False)
class RandomFit:
    """A fitted model. ``quadrature.py`` says what ``theta`` holds."""

    theta: Array
    counts: Array
    held: Mask
    log_likelihood: float
    """Without the multinomial coefficients."""
    information: Array
    lost: float = 0
    """How many studies' worth of evidence go to telling the reference from heterogeneity."""

    @property
    def accuracies(self) -> Array:
        """Se_T and Sp_T of the median study, Se_R and Sp_R."""
        return np.concatenate([expit(self.theta[TEST]), self.theta[REFERENCE]])

    @property
    def covariance(self) -> Array:
        """Of the test's logits between studies. An SD too small to tell from 0 is 0."""
        first, shared, second, _ = self.theta[SPREAD]
        root = np.array([[first, 0], [shared, second]])
        root[np.hypot(*root.T) < _NO_SPREAD] = 0
        return np.asarray(root @ root.T)

    @property
    def inflation(self) -> float:
        """How much larger than χ² a difference in G² from this fit runs, with these few studies.

        Few studies understate their own spread. The constants are calibrated by simulation, as
        docs/development.md describes.
        """
        k = len(self.counts)
        return (k + 2) / max(k - self.lost, 0.2)

    def lead(self, other: "RandomFit") -> float:
        """The difference in G² by which this fit is the better one, or 0."""
        return max(0.0, 2 * (self.log_likelihood - other.log_likelihood))


def start(counts: Array, reference: Sequence[float] | Array = (1, 1)) -> Array:
    """A guess at ``theta`` for a reference of this accuracy, from each study's corrected table."""
    se, sp = reference
    tables = np.linalg.solve([[se + 1e-3, 1 - sp], [1 - se, sp + 1e-3]], counts.reshape(-1, 2, 2))
    tp, fn, fp, tn = np.maximum(tables.reshape(-1, 4), counts / 10).T + 0.5
    hits, misses = np.array([tp, tn, tp + fn]), np.array([fn, fp, fp + tn])
    logits = np.log(hits / misses)
    excess = logits.var(axis=1) - (1 / hits + 1 / misses).mean(axis=1) / 2
    sds = np.sqrt(np.maximum(excess, _LEAST_SD**2))
    return np.array([*logits.mean(axis=1), se, sp, sds[0], 0, sds[1], sds[2], 0, 0])


def fit_gold_standard(counts: Array) -> RandomFit:
    """The bivariate binomial model, beside a logit-normal distribution of the prevalences."""
    return maximise([start(counts)], KNOWN_REFERENCE, counts)[0]


def fit_imperfect_reference(gold: RandomFit) -> RandomFit:
    """The latent class model. The gold standard wins ties, so this one never fits worse."""
    counts = gold.counts
    apparent = (counts[:, :2].sum(axis=1) + 0.5) / (counts.sum(axis=1) + 1)
    # The reference cannot err more often than the most extreme studies allow.
    errors = np.minimum([1 - apparent.max(), apparent.min()], 0.3)
    starts = [start(counts, 1 - share * errors) for share in (0.1, 0.7)]
    best = max(maximise(starts, UNKNOWN_REFERENCE, counts), key=lambda fit: fit.log_likelihood)
    if best.log_likelihood <= gold.log_likelihood or best.theta[REFERENCE].min() == 1:
        best = gold
    # I², the share of the studies' scatter that is heterogeneity, along its two principal axes.
    # Where both are 1 this is a bivariate regression, and Bartlett's correction takes 3 studies.
    shares = np.linalg.eigvals(gold.covariance @ gold.information[TEST, TEST] / len(counts)).real
    return replace(best, held=UNKNOWN_REFERENCE, lost=3 * float(shares.min().clip(0, 1)))


def refit(fit: RandomFit, theta: Array, which: ArrayLike, values: Array) -> list[RandomFit]:
    """From each row of ``theta``, the model's best fit with parameter ``which`` at its value."""
    own = np.arange(len(LOWER)) == np.array(which)[:, None]
    starts = np.where(own, values[:, None], theta)
    starts[:, _SDS] = np.copysign(np.maximum(np.abs(starts[:, _SDS]), _LEAST_SD), starts[:, _SDS])
    return maximise(starts, fit.held | own, fit.counts)


def maximise(starts: Sequence[Array] | Array, held: Mask, counts: Array) -> list[RandomFit]:
    """The local maximum from each start, by Newton's method with Marquardt's damping."""
    theta = np.clip(starts, LOWER, UPPER)
    held = np.broadcast_to(held, theta.shape)
    now = integrate(theta, counts, np.zeros((len(theta), len(counts), 3, 1)))
    damping = np.zeros(len(theta))
    for _ in range(_MAX_STEPS):
        step = _step(theta, now, held, damping)
        gain = (step * now.gradient).sum(axis=1)
        moving = np.flatnonzero(np.abs(gain) > _TOLERANCE)
        if not len(moving):
            break
        trial = (theta + step).clip(LOWER, UPPER)[moving]
        reached = integrate(trial, counts, now.modes[moving])
        better = reached.height > now.height[moving]
        theta[moving[better]] = trial[better]
        for old, new in zip(now, reached, strict=True):
            old[moving[better]] = new[better]
        damping[moving] = np.where(better, damping[moving] / 5, 8 * damping[moving] + 0.3)
    return [
        RandomFit(theta[row], counts, held[row], float(now.height[row]), -now.hessian[row])
        for row in range(len(theta))
    ]


def _step(theta: Array, now: Surface, held: Mask, damping: Array) -> Array:
    identity = np.eye(theta.shape[1])
    free = ~held & (theta != np.where(now.gradient > 0, UPPER, LOWER))
    scale = free / np.sqrt(np.abs(now.hessian.diagonal(0, 1, 2)) + 1e-3 / LONGEST_STEP**2)
    values, vectors = np.linalg.eigh(now.hessian * scale[:, None] * scale[:, :, None])
    # Absolute eigenvalues lead away from a saddle instead of towards it.
    curvature = vectors * (np.abs(values) + damping[:, None] + 1e-6)[:, None] @ vectors.mT
    pull, step = now.gradient * scale, np.zeros_like(theta)
    # A parameter that would pass a bound stops on it, and the others are solved for again.
    for _ in range(3):
        system = np.where(free[:, :, None], curvature, identity)
        target = np.where(free, pull, step / np.where(scale > 0, scale, 1))
        step = np.linalg.solve(system, target[:, :, None])[:, :, 0] * scale
        step /= np.maximum(1, np.abs(step / LONGEST_STEP).max(axis=1, keepdims=True))
        beyond = free & ((theta + step < LOWER) | (theta + step > UPPER))
        if not beyond.any():
            break
        step, free = (theta + step).clip(LOWER, UPPER) - theta, free & ~beyond
    return step
