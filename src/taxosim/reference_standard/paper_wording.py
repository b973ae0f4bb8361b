"""The reason for the paper's verdict, and the warnings about its models, in sentences."""

from collections.abc import Iterator

import numpy as np

from taxosim.reference_standard.models import model
from taxosim.reference_standard.models.decision import (
    ALPHA,
    FIT_ALPHA,
    NEEDED_POWER,
    POOR_REFERENCE,
    Decision,
    ImperfectReference,
)
from taxosim.reference_standard.models.description_length import description_length
from taxosim.reference_standard.models.fit import Fit
from taxosim.reference_standard.wording import p_is
from taxosim.text import short


def reason(decision: Decision, detectable: float | None) -> str:
    """Why the verdict is what it is."""
    gold, other = decision.gold, decision.imperfect
    causes = (
        "The accuracies may differ between studies, or test and reference may err together. "
        "These two models give no accuracy, apparent or corrected."
    )
    if other is None:
        if decision.verdict == "neither_fits":
            return (
                f"The gold-standard model is rejected ({p_is(gold.p)}), and two studies are too "
                "few to test an imperfect reference. This model gives no accuracy."
            )
        return (
            f"The gold-standard model fits ({p_is(gold.p)}), but two studies are too few to "
            "compare it with an imperfect reference."
        )
    compared = f"calibrated {p_is(other.difference.p)}"
    if decision.verdict == "neither_fits":
        return (
            f"Both models are rejected: gold standard {p_is(gold.p)}, imperfect reference "
            f"{p_is(other.fit.p)}. {causes}"
        )
    if decision.verdict == "imperfect_reference":
        return (
            f"An imperfect reference fits the studies ({p_is(other.fit.p)}), and better than a "
            f"gold standard does ({compared}). Its sensitivity is estimated at "
            f"{short(other.fit.theta[2])} and its specificity at {short(other.fit.theta[3])}."
        )
    if decision.prevalence_p >= ALPHA:
        return (
            "The studies do not differ significantly in prevalence "
            f"({p_is(decision.prevalence_p)}). Only such differences reveal a reference's errors: "
            "without them the imperfect-reference model is not identified, the test between "
            "the models has no power, and its p and estimated power cannot be trusted."
        )
    if gold.p < FIT_ALPHA:
        return (
            f"The gold-standard model is rejected ({p_is(gold.p)}), yet an imperfect reference "
            f"fits no better than chance would allow ({compared})."
        )
    opening = f"The gold-standard model fits ({p_is(gold.p)}), and {_rival(other)}"
    if detectable is None:
        return (
            f"{opening}. But these studies would detect even a reference with sensitivity and "
            f"specificity of {short(POOR_REFERENCE, 2)} with a power of only "
            f"{short(other.power, 2)}. That takes larger studies, or prevalences further apart."
        )
    return (
        f"{opening}. A reference with sensitivity and specificity of {short(detectable)} or less "
        f"would have been detected with a power of {short(NEEDED_POWER, 2)}; a better one "
        "may have been missed."
    )


def _rival(other: ImperfectReference) -> str:
    compared = f"calibrated {p_is(other.difference.p)}"
    if other.difference.p < ALPHA:
        return f"an imperfect reference, though closer ({compared}), is itself rejected"
    return f"an imperfect reference does not fit significantly better ({compared})"


def cautions(decision: Decision) -> Iterator[str]:
    """What a reader should know before trusting the paper's verdict."""
    gold = decision.gold
    # Cochran's rule for tests on χ².
    if (small := gold.expected < 5).mean() > 0.2:
        yield (
            f"{small.sum()} of {small.size} expected counts are below 5, so the p values of the "
            "paper's analysis are rough."
        )
    if decision.imperfect:
        yield from _about_model_2(decision, decision.imperfect.fit)


def _about_model_2(decision: Decision, fit: Fit) -> Iterator[str]:
    if (rank := model.jacobian_rank(fit.theta)) < fit.parameters:
        yield (
            f"The paper's imperfect-reference model is not identified here (Jacobian rank {rank} "
            f"of {fit.parameters}): the studies do not differ in prevalence, or a tool tells "
            "nothing."
        )
    if not np.all(fit.theta[:4] > 0.5):
        yield (
            "Neither mirror solution of the paper's imperfect-reference model has all four "
            "accuracies above .5. Compare them: the data cannot tell which is meant."
        )
    mdl = description_length(decision.gold), description_length(fit)
    prefers_gold = mdl[0] <= mdl[1]
    if decision.verdict == ("imperfect_reference" if prefers_gold else "gold_standard"):
        yield (
            "In the paper's analysis, minimum description length prefers the other model: "
            f"{mdl[0]:.2f} for a gold standard, {mdl[1]:.2f} for an imperfect reference."
        )
