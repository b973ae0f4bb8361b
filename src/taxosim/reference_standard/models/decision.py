"""The paper's analysis: the test between its two models, that test's power, and its verdict."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import chdtrc, chdtri, chndtr

from taxosim.errors import InputError
from taxosim.reference_standard.models.fit import Fit, fit_gold_standard, fit_imperfect_reference
from taxosim.reference_standard.models.model import CELLS, Array, saturated_log_likelihood

ReferenceVerdict = Literal["gold_standard", "imperfect_reference", "neither_fits", "undetermined"]

FIT_ALPHA = 0.01
"""For absolute fit. It is the paper's, and lenient because studies are never exact replicates."""
ALPHA = 0.05
POOR_REFERENCE = 0.80
NEEDED_POWER = 0.80
"""A gold standard is declared only where a poor reference would be detected with this power."""


@dataclass(frozen=True)
class Difference:
    """The likelihood-ratio test of model 1 within model 2."""

    g2: float
    p: float
    """Calibrated for the boundary."""
    p_chi2: float
    """The paper's, from χ²(2). It is conservative."""


@dataclass(frozen=True)
class ImperfectReference:
    """Model 2 beside model 1."""

    fit: Fit
    difference: Difference
    power: float
    """Against a poor reference."""


@dataclass(frozen=True)
class Decision:
    """All that the paper's verdict rests on. With two studies there is no model 2."""

    gold: Fit
    imperfect: ImperfectReference | None

    @property
    def prevalence_p(self) -> float:
        """The test that the reference finds the same prevalence in all studies."""
        margins = self.gold.counts.reshape(-1, 2, 2).sum(axis=2)
        pooled = margins.sum(axis=0, keepdims=True)
        g2 = 2 * (saturated_log_likelihood(margins) - saturated_log_likelihood(pooled))
        return float(chdtrc(len(margins) - 1, max(0.0, g2)))

    @property
    def verdict(self) -> ReferenceVerdict:
        """The first that applies."""
        rejected = self.gold.p < FIT_ALPHA
        if self.imperfect is None:
            return "neither_fits" if rejected else "undetermined"
        imperfect_fits = self.imperfect.fit.p >= FIT_ALPHA
        if rejected and not imperfect_fits:
            return "neither_fits"
        # With equal prevalences model 2 is not identified and fits noise: the difference is
        # significant far more often than its p says, and the power is overstated.
        if self.prevalence_p >= ALPHA:
            return "undetermined"
        if self.imperfect.difference.p < ALPHA and imperfect_fits:
            return "imperfect_reference"
        if rejected or self.imperfect.power < NEEDED_POWER:
            return "undetermined"
        return "gold_standard"


def boundary_p(g2: float) -> float:
    """From ¼χ²(0) + ½χ²(1) + ¼χ²(2), since a gold standard lies on two of model 2's bounds."""
    return 1.0 if g2 == 0 else float(chdtrc(1, g2) / 2 + chdtrc(2, g2) / 4)


class TooFew(InputError):
    """The studies are too few, or lack cases of one kind. Such a subgroup is left out."""


def check_margins(counts: Array) -> None:
    """Refuse studies in which the reference gives only one result."""
    for first, result in [(0, "positive"), (2, "negative")]:
        if not counts[:, first : first + 2].any():
            names = " and ".join(CELLS[first : first + 2])
            raise TooFew(
                f"No study has a case that the reference calls {result} ({names} are all 0), "
                "so the test's accuracy cannot be estimated."
            )


def decide(counts: Array) -> Decision:
    """Fit and compare the models on (k, 4) counts of two or more studies."""
    check_margins(counts)
    gold = fit_gold_standard(counts)
    if len(counts) < 3:
        return Decision(gold, None)
    fit = fit_imperfect_reference(counts)
    g2 = 2 * (fit.log_likelihood - gold.log_likelihood)
    difference = Difference(g2, boundary_p(g2), float(chdtrc(2, g2)))
    power = alternative(fit, POOR_REFERENCE).power(ALPHA)
    return Decision(gold, ImperfectReference(fit, difference, power))


@dataclass(frozen=True)
class Alternative:
    """A reference with some Se_R = Sp_R, all else as model 2 estimates it."""

    noncentrality: float
    """λ: model 1's G² on the expected counts."""
    w: float
    """Cohen's effect size, √(λ / N)."""

    def power(self, alpha: float) -> float:
        """The chance that the difference exceeds the critical value of χ²(2)."""
        # Beyond this the power is 1 to every digit, and the series for it is slow.
        return float(1 - chndtr(chdtri(2, alpha), 2, min(self.noncentrality, 1e3)))


def alternative(fit: Fit, accuracy: float) -> Alternative:
    """How far from a gold standard these studies would look with a reference of this accuracy."""
    theta = fit.theta.copy()
    theta[2:4] = accuracy
    noncentrality = fit_gold_standard(replace(fit, theta=theta).expected).g2
    return Alternative(noncentrality, float(np.sqrt(noncentrality / fit.counts.sum())))


def detectable_accuracy(fit: Fit, *, worst: float, alpha: float, power: float) -> float | None:
    """The highest accuracy, in steps of .001 from ``worst``, down from which all have the power."""
    detected = None
    for thousandths in range(round(1000 * worst), 1000):
        if alternative(fit, thousandths / 1000).power(alpha) < power:
            break
        detected = thousandths / 1000
    return detected
