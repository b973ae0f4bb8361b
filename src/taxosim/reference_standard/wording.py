"""The verdict's reason, its answer and its warnings, in sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from taxosim.reference_standard.models.decision import (
    ALPHA,
    FIT_ALPHA,
    Decision,
    ReferenceVerdict,
)
from taxosim.reference_standard.models.verdict import MEDIOCRE_REFERENCE, Comparison
from taxosim.text import short

if TYPE_CHECKING:
    from taxosim.reference_standard.result import RandomEffects, ReferenceResult


def p_value(p: float) -> str:
    """Four decimals, or a bound."""
    return "< .0001" if p < 1e-4 else short(p, 4)


def p_is(p: float) -> str:
    """The same within a sentence."""
    return f"p {'' if p < 1e-4 else '= '}{p_value(p)}"


def reason(compared: Comparison | None, models: "RandomEffects") -> str:
    """Why the verdict is what it is."""
    if compared is None or (latent := models.imperfect_reference) is None:
        return "Two studies are too few to tell whether the reference errs."
    if compared.paper.prevalence_p >= ALPHA:
        return (
            "The studies do not differ significantly in prevalence "
            f"({p_is(compared.paper.prevalence_p)}). Only such differences can tell a reference's "
            "errors from the test's, or from heterogeneity between studies."
        )
    test = f"calibrated {p_is(compared.p)}"
    if compared.verdict == "imperfect_reference":
        return (
            "The test's accuracy changes with prevalence as an imperfect reference would make it, "
            f"and more than heterogeneity between studies explains ({test}). The reference's "
            f"sensitivity is estimated at {short(latent.reference_sensitivity)} and its "
            f"specificity at {short(latent.reference_specificity)}."
        )
    if compared.gold_p < FIT_ALPHA or compared.p < ALPHA:
        ending = (
            "Patients or cut-offs may differ with prevalence. No accuracy, apparent or corrected, "
            "can be given as the answer."
            if compared.verdict == "neither_fits"
            else "The data cannot tell an imperfect reference from other causes."
        )
        return (
            "The test's accuracy changes with prevalence, but not clearly as an imperfect "
            f"reference would make it ({test}; fit of a gold standard {p_is(compared.gold_p)}, of "
            f"an imperfect reference {p_is(compared.imperfect_p)}). {ending}"
        )
    se, sp = (short(latent.intervals[f"reference_{n}"][0]) for n in ("sensitivity", "specificity"))
    if compared.verdict == "gold_standard":
        return (
            "Allowing for heterogeneity between studies, an imperfect reference does not fit "
            f"significantly better ({test}), and one with sensitivity and specificity both "
            f"{short(MEDIOCRE_REFERENCE, 2)} is ruled out. Other errors may have been missed: its "
            f"sensitivity could be as low as {se}, or its specificity as {sp}."
        )
    return (
        "These studies cannot tell heterogeneity, a test whose accuracy differs between studies, "
        f"from an imperfect reference ({test}). The reference may be perfect, but its sensitivity "
        f"could be as low as {se}, or its specificity as {sp}. To tell takes more studies, or "
        "prevalences further apart."
    )


def answer(result: "ReferenceResult") -> str:
    """The test's summary accuracy, and how far it depends on the reference."""
    if result.accuracy is None:
        return "The estimates below describe the studies only roughly."
    se, sp = map(short, result.accuracy.values())
    summary = f"the test has a summary sensitivity of {se} and a specificity of {sp}."
    if result.verdict == "imperfect_reference":
        return f"Corrected for the reference's errors, {summary}"
    allowed = [row for row in result.what_if if not row.ruled_out]
    if not allowed:
        return (
            f"Against this reference, {summary} The data rule out a reference that is 95% or 90% "
            "accurate."
        )
    se, sp = (_span([getattr(row, name) for row in allowed]) for name in result.accuracy)
    return (
        f"Against this reference, {summary} If the reference were 95% or 90% accurate, in the ways "
        f"that the data allow, the sensitivity would be {se} and the specificity {sp}."
    )


def _span(values: list[float]) -> str:
    low, high = short(min(values)), short(max(values))
    return low if low == high else f"{low} to {high}"


def cautions(paper: Decision, verdict: ReferenceVerdict) -> Iterator[str]:
    """What a reader should know before trusting the verdict."""
    if paper.gold.theta[:2].sum() < 1:
        yield (
            "The test disagrees with the reference more often than chance would. Check the "
            "columns: TP is R+ T+, FN is R+ T-, FP is R- T+ and TN is R- T-."
        )
    if paper.imperfect is None:
        yield (
            "The imperfect-reference models need at least three studies. With two, only the "
            "gold-standard models were fitted."
        )
    if verdict == "imperfect_reference":
        yield (
            "The verdict assumes that the test's true accuracy is unrelated to prevalence. If "
            "studies with more cases also had more severe ones, or lower cut-offs, that would "
            "mimic an imperfect reference."
        )
    elif paper.verdict == "imperfect_reference":
        yield (
            "Accuracies that differ between studies can mimic an imperfect reference. The paper's "
            "verdict holds only if all studies used test and reference alike."
        )
