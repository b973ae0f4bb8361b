"""The verdict's reason, its answer and its warnings, in sentences."""

from collections.abc import Iterator

from taxosim.reference_standard.models.decision import ALPHA, FIT_ALPHA
from taxosim.reference_standard.models.verdict import MEDIOCRE_REFERENCE
from taxosim.reference_standard.record import RandomEffectsModel, Record
from taxosim.text import short


def p_value(p: float) -> str:
    """Four decimals, or a bound."""
    return "< .0001" if p < 1e-4 else short(p, 4)


def p_is(p: float) -> str:
    """The same within a sentence."""
    return f"p {'' if p < 1e-4 else '= '}{p_value(p)}"


def reason(result: Record) -> str:
    """Why the verdict is what it is."""
    gold, latent = result.random_effects.gold_standard, result.random_effects.imperfect_reference
    difference, gold_p = result.random_effects_difference, gold.p
    if not (latent and difference and result.mediocre_p) or gold_p is None or latent.p is None:
        return "Two studies are too few to tell whether the reference errs."
    if result.prevalence_p >= ALPHA:
        return (
            "The studies do not differ significantly in prevalence "
            f"({p_is(result.prevalence_p)}). Only such differences can tell a reference's "
            "errors from the test's, or from heterogeneity between studies."
        )
    test = f"calibrated {p_is(difference.p)}"
    if result.verdict == "imperfect_reference":
        return (
            "The test's accuracy changes with prevalence as an imperfect reference would make it, "
            f"and more than heterogeneity between studies explains ({test}). The reference's "
            f"sensitivity is estimated at {short(latent.reference_sensitivity)} and its "
            f"specificity at {short(latent.reference_specificity)}."
        )
    if gold_p < FIT_ALPHA or difference.p < ALPHA:
        ending = (
            "Patients or cut-offs may differ with prevalence. No accuracy, apparent or corrected, "
            "can be given as the answer."
            if result.verdict == "neither_fits"
            else "The data cannot tell an imperfect reference from other causes."
        )
        return (
            "The test's accuracy changes with prevalence, but not clearly as an imperfect "
            f"reference would make it ({test}; fit of a gold standard {p_is(gold_p)}, of "
            f"an imperfect reference {p_is(latent.p)}). {ending}"
        )
    opening = (
        "Allowing for differences between studies (heterogeneity), an imperfect reference does not "
        f"fit significantly better ({test})."
    )
    return f"{opening} {_ruled_out(result, latent, result.mediocre_p)}"


def _ruled_out(result: Record, latent: RandomEffectsModel, tests: dict[str, float]) -> str:
    """Whether the data also show the reference to be good."""
    limit = short(MEDIOCRE_REFERENCE, 2)
    lowest = [latent.intervals[f"reference_{name}"][0] for name in tests]
    each = {name: f"a {name} of {limit} (one-sided {p_is(p)})" for name, p in tests.items()}
    if result.verdict == "gold_standard":
        text = (
            f"The data rule out that the reference has {' or '.join(each.values())}. Smaller "
            "errors may have been missed."
        )
        if min(lowest) <= MEDIOCRE_REFERENCE:
            text += f" Its 95% intervals are two-sided, so they can still reach below {limit}."
        return text
    if allowed := [each[name] for name, p in tests.items() if p >= ALPHA]:
        doubt = f"the data also allow it {' or '.join(allowed)}"
    else:
        doubt = "the paper's analysis, below, finds that it errs"
    return (
        f"The reference may be perfect, but {doubt}. Its sensitivity could be as low as "
        f"{short(lowest[0])}, or its specificity as {short(lowest[1])}. These studies cannot tell "
        "heterogeneity from such errors: that takes more studies, or prevalences further apart."
    )


def answer(result: Record) -> str:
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


def cautions(result: Record) -> Iterator[str]:
    """What a reader should know before trusting the verdict."""
    if result.gold_standard.sensitivity + result.gold_standard.specificity < 1:
        yield (
            "The test disagrees with the reference more often than chance would. Check the "
            "columns: TP is R+ T+, FN is R+ T-, FP is R- T+ and TN is R- T-."
        )
    if result.imperfect_reference is None:
        yield (
            "The imperfect-reference models need at least three studies. With two, only the "
            "gold-standard models were fitted."
        )
    if result.verdict == "imperfect_reference":
        yield (
            "The verdict assumes that the test's true accuracy is unrelated to prevalence. If "
            "studies with more cases also had more severe ones, or lower cut-offs, that would "
            "mimic an imperfect reference."
        )
    elif result.paper_verdict == "imperfect_reference":
        yield (
            "Accuracies that differ between studies can mimic an imperfect reference. The paper's "
            "verdict holds only if all studies used test and reference alike."
        )
