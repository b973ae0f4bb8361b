"""The reason for the paper's verdict, and the warnings about its models, in sentences."""

from collections.abc import Iterator

from taxosim.reference_standard.models.decision import (
    ALPHA,
    FIT_ALPHA,
    NEEDED_POWER,
    POOR_REFERENCE,
    Difference,
)
from taxosim.reference_standard.models.model import ACCURACIES, CELLS
from taxosim.reference_standard.record import FittedModel, Record
from taxosim.reference_standard.wording import p_is
from taxosim.text import short


def reason(result: Record) -> str:
    """Why the verdict is what it is."""
    gold, other, difference = result.gold_standard, result.imperfect_reference, result.difference
    causes = (
        "The accuracies may differ between studies, or test and reference may err together. "
        "These two models give no accuracy, apparent or corrected."
    )
    if other is None or difference is None:
        if result.paper_verdict == "neither_fits":
            return (
                f"The gold-standard model is rejected ({p_is(gold.p)}), and two studies are too "
                "few to test an imperfect reference. This model gives no accuracy."
            )
        return (
            f"The gold-standard model fits ({p_is(gold.p)}), but two studies are too few to "
            "compare it with an imperfect reference."
        )
    compared = f"calibrated {p_is(difference.p)}"
    if result.paper_verdict == "neither_fits":
        return (
            f"Both models are rejected: gold standard {p_is(gold.p)}, imperfect reference "
            f"{p_is(other.p)}. {causes}"
        )
    if result.paper_verdict == "imperfect_reference":
        return (
            f"An imperfect reference fits the studies ({p_is(other.p)}), and better than a "
            f"gold standard does ({compared}). Its sensitivity is estimated at "
            f"{short(other.reference_sensitivity)} and its specificity at "
            f"{short(other.reference_specificity)}."
        )
    if result.prevalence_p >= ALPHA:
        return (
            "The studies do not differ significantly in prevalence "
            f"({p_is(result.prevalence_p)}). Only such differences reveal a reference's errors: "
            "without them the imperfect-reference model is not identified, the test between "
            "the models has no power, and its p and estimated power cannot be trusted."
        )
    if gold.p < FIT_ALPHA:
        return (
            f"The gold-standard model is rejected ({p_is(gold.p)}), yet an imperfect reference "
            f"fits no better than chance would allow ({compared})."
        )
    opening = f"The gold-standard model fits ({p_is(gold.p)}), and {_rival(difference)}"
    if (detectable := result.detectable_accuracy) is None:
        [power] = (row.at_05 for row in result.power if row.reference_accuracy == POOR_REFERENCE)
        return (
            f"{opening}. But these studies would detect even a reference with sensitivity and "
            f"specificity of {short(POOR_REFERENCE, 2)} with a power of only "
            f"{short(power, 2)}. That takes larger studies, or prevalences further apart."
        )
    return (
        f"{opening}. A reference with sensitivity and specificity of {short(detectable)} or less "
        f"would have been detected with a power of {short(NEEDED_POWER, 2)}; a better one "
        "may have been missed."
    )


def _rival(difference: Difference) -> str:
    compared = f"calibrated {p_is(difference.p)}"
    if difference.p < ALPHA:
        return f"an imperfect reference, though closer ({compared}), is itself rejected"
    return f"an imperfect reference does not fit significantly better ({compared})"


def cautions(result: Record) -> Iterator[str]:
    """What a reader should know before trusting the paper's verdict."""
    small, cells = result.gold_standard.small_cells, len(CELLS) * len(result.studies)
    # Cochran's rule for tests on χ².
    if small / cells > 0.2:
        yield (
            f"{small} of {cells} expected counts are below 5, so the p values of the paper's "
            "analysis are rough."
        )
    if result.imperfect_reference:
        yield from _about_model_2(result, result.imperfect_reference)


def _about_model_2(result: Record, fit: FittedModel) -> Iterator[str]:
    if (rank := fit.rank) < fit.parameters:
        yield (
            f"The paper's imperfect-reference model is not identified here (Jacobian rank {rank} "
            f"of {fit.parameters}): the studies do not differ in prevalence, or a tool tells "
            "nothing."
        )
    if not all(getattr(fit, name) > 0.5 for name in ACCURACIES):
        yield (
            "Neither mirror solution of the paper's imperfect-reference model has all four "
            "accuracies above .5. Compare them: the data cannot tell which is meant."
        )
    mdl = result.gold_standard.mdl, fit.mdl
    prefers_gold = mdl[0] <= mdl[1]
    if result.paper_verdict == ("imperfect_reference" if prefers_gold else "gold_standard"):
        yield (
            "In the paper's analysis, minimum description length prefers the other model: "
            f"{mdl[0]:.2f} for a gold standard, {mdl[1]:.2f} for an imperfect reference."
        )
