"""Maximum-likelihood fits of the two models."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from taxosim.reference_standard import model
from taxosim.reference_standard.model import Array
from taxosim.reference_standard.newton import maximise
from taxosim.reference_standard.starts import aimed, scattered

_SEARCH_ON_BELOW = 0.001
# Differences in ln L below this are the optimiser's noise.
_SAME_FIT = 1e-8


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model. ``theta`` is Se_T, Sp_T, Se_R, Sp_R and the prevalences, in both models."""

    theta: Array
    counts: Array
    parameters: int
    """How many are free: k + 2 for a gold standard, k + 4 for an imperfect reference."""

    @property
    def log_likelihood(self) -> float:
        """ln L, without the multinomial coefficients."""
        return float(model.log_likelihood(self.theta, self.counts))

    @property
    def g2(self) -> float:
        """The likelihood-ratio statistic against the observed proportions."""
        return max(0.0, 2 * (model.saturated_log_likelihood(self.counts) - self.log_likelihood))

    @property
    def df(self) -> int:
        """Each study has three free cells."""
        return 3 * len(self.counts) - self.parameters

    @property
    def p(self) -> float:
        """The test of absolute fit."""
        return float(chdtrc(self.df, self.g2))

    @property
    def aic(self) -> float:
        """G² + 2S, for S parameters."""
        return self.g2 + 2 * self.parameters

    @property
    def bic(self) -> float:
        """G² + S ln N."""
        return self.g2 + self.parameters * float(np.log(self.counts.sum()))

    @property
    def expected(self) -> Array:
        """The fitted counts."""
        sizes: Array = self.counts.sum(axis=1, keepdims=True)
        return model.probabilities(self.theta) * sizes


def fit_gold_standard(counts: Array) -> Fit:
    """Model 1, with Se_R = Sp_R = 1: pooled proportions, in closed form."""
    tp, fn, fp, tn = counts.sum(axis=0)
    prevalence = counts[:, :2].sum(axis=1) / counts.sum(axis=1)
    theta = np.concatenate([[tp / (tp + fn), tn / (fp + tn), 1, 1], prevalence])
    return Fit(theta, counts, len(counts) + 2)


def fit_imperfect_reference(counts: Array) -> Fit:
    """Model 2: the best of many local maxima, as the solution in which the tools beat chance.

    Model 1's solution is a start and wins ties, so model 2 never fits worse.
    """
    fit = _improve(replace(fit_gold_standard(counts), parameters=len(counts) + 4), aimed(counts))
    # Where the model fits badly, local maxima are many and some have small basins.
    if fit.p < _SEARCH_ON_BELOW:
        fit = _improve(fit, scattered(counts))
    return fit


def _improve(fit: Fit, starts: Array) -> Fit:
    found, heights = maximise(np.vstack([fit.theta, starts]), fit.counts)
    if heights.max() < fit.log_likelihood + _SAME_FIT:
        return fit
    theta = found[heights.argmax()]
    return replace(fit, theta=theta if model.beats_chance(theta) else model.mirror(theta))
