"""The verdict, from the models that let the test's accuracy differ between studies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr

from taxosim.reference_standard.models.decision import (
    ALPHA,
    FIT_ALPHA,
    Decision,
    ReferenceVerdict,
    boundary_p,
)
from taxosim.reference_standard.models.quadrature import REFERENCE
from taxosim.reference_standard.models.random_effects import (
    KNOWN_REFERENCE,
    RandomFit,
    fit_gold_standard,
    fit_imperfect_reference,
    holding,
    maximise,
    refit,
    start,
)

MEDIOCRE_REFERENCE = 0.90
"""A gold standard is declared only where the data rule out this Se_R, and this Sp_R too."""


@dataclass(frozen=True)
class Comparison:
    """Both models. Further fits are made only when the verdict comes to need them."""

    gold: RandomFit
    imperfect: RandomFit
    paper: Decision

    @property
    def g2(self) -> float:
        """The likelihood-ratio statistic of the gold standard within the imperfect reference."""
        return self.imperfect.lead(self.gold)

    @property
    def p(self) -> float:
        """Its p, calibrated for the boundary and for the number of studies."""
        return boundary_p(self.g2 / self.imperfect.inflation)

    @cached_property
    def gold_p(self) -> float:
        """The gold-standard model's test of fit."""
        return self._trend_p(self.gold)

    @cached_property
    def imperfect_p(self) -> float:
        """The imperfect-reference model's test of fit."""
        return self._trend_p(self.imperfect) if self.g2 else self.gold_p

    @cached_property
    def verdict(self) -> ReferenceVerdict:
        """The first that applies."""
        # With equal prevalences the imperfect-reference model is not identified.
        if self.paper.prevalence_p >= ALPHA:
            return "undetermined"
        if self.p < ALPHA and self.imperfect_p >= FIT_ALPHA:
            return "imperfect_reference"
        if self.gold_p < FIT_ALPHA:
            return "neither_fits" if self.imperfect_p < FIT_ALPHA else "undetermined"
        # The paper's verdict then shows an imperfect reference to explain the studies as well.
        if self.p < ALPHA or self.paper.verdict == "imperfect_reference":
            return "undetermined"
        return "gold_standard" if max(self.mediocre_p) < ALPHA else "undetermined"

    @cached_property
    def mediocre_p(self) -> list[float]:
        """The one-sided tests that Se_R, and that Sp_R, is mediocre or worse, whatever the other.

        Each refers the signed root of its profile likelihood ratio to the normal distribution.
        """
        best, estimates = self.imperfect, self.imperfect.theta[REFERENCE]
        references = np.where(np.eye(2), MEDIOCRE_REFERENCE, estimates)
        starts = np.array([start(best.counts, reference) for reference in references])
        which = np.arange(REFERENCE.start, REFERENCE.stop)
        fits = refit(best, starts, which, references.diagonal())
        roots = np.sqrt([best.lead(fit) / best.inflation for fit in fits])
        return list(map(float, ndtr(np.copysign(roots, MEDIOCRE_REFERENCE - estimates))))

    def _trend_p(self, fit: RandomFit) -> float:
        """The test that, given this reference, the test's accuracy is unrelated to prevalence.

        Random effects can absorb any scatter, so a trend is how such a model fails.
        """
        [sloped] = maximise([fit.theta], holding(REFERENCE), fit.counts)
        return float(chdtrc(2, sloped.lead(fit) / self.imperfect.inflation))


def compare(paper: Decision) -> Comparison:
    """Fit the random-effects models to the three or more studies of the paper's analysis."""
    gold = fit_gold_standard(paper.gold.counts)
    return Comparison(gold, fit_imperfect_reference(gold), paper)


def suppose(
    best: RandomFit, references: list[tuple[float, float]]
) -> list[tuple[RandomFit, float]]:
    """The fit with each of these Se_R and Sp_R, and the p of its test against the best fit."""
    starts = [start(best.counts, reference) for reference in references]
    fits = maximise(starts, KNOWN_REFERENCE, best.counts)
    return [(fit, float(chdtrc(2, best.lead(fit) / best.inflation))) for fit in fits]
