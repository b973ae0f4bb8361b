"""The verdict in words: why it is what it is, and what would decide an ambiguous one."""

from taxosim.taxometrics.analysis.outcome import Outcome
from taxosim.taxometrics.method.classifier.evidence import TAXON_ABOVE, Evidence
from taxosim.taxometrics.method.classifier.statistics import FEWEST_CASES
from taxosim.taxometrics.method.verdict import CONFIRMS_TAXON, Verdict, ccfi_label
from taxosim.text import short

SAYS = {
    "categorical": "points to a taxon",
    "dimensional": "points to a dimension",
    "ambiguous": "favours neither structure",
}
"""What a CCFI does, by its label."""
_SKEWED_OR_SMALL = (
    "Either the trait is skewed or flat, which the CCFI takes for a taxon, or there is a taxon "
    "that lies close to the other cases, which the probability misses."
)
_BLURRED_OR_ODD = (
    "Either there is a taxon that the curves hardly show, or one trait whose shape or odd cases "
    "mislead the probability."
)
_BETTER_DATA = (
    "It would take more cases, or indicators that separate the supposed groups more sharply and "
    "correlate less within them, to decide."
)


def chance(probability: float) -> str:
    """A probability in words that claim no certainty."""
    if 0.01 <= probability <= 0.99:
        return short(probability, 2)
    return "below .01" if probability < 0.01 else "above .99"


def reason(result: Outcome) -> str:
    """Why, in a few sentences."""
    verdict = result.findings.verdict
    if verdict.evidence is None:
        return _by_ccfi(verdict)
    sentences = _by_both(verdict, verdict.evidence)
    if verdict.ground.startswith("ccfi_doubts") and not result.settings["profile"]:
        sentences.append("This CCFI also rests on the given groups, which a profile does without.")
    assert verdict.skew_adjusted is not None
    if {verdict.label, ccfi_label(verdict.skew_adjusted)} == {"categorical", "dimensional"}:
        if verdict.label == "categorical":
            why = "which is common for small or weak taxa and in coarse scores"
        else:
            why = "which a flat trait or a few odd cases can also cause"
        sentences.append(f"The {_says('skew-adjusted CCFI', verdict.skew_adjusted)}, {why}.")
    return " ".join(sentences)


def _says(name: str, ccfi: float) -> str:
    return f"{name} ({short(ccfi)}) {SAYS[ccfi_label(ccfi)]}"


def _by_ccfi(verdict: Verdict) -> str:
    lead, said = f"The CCFI of {short(verdict.classic)}", ccfi_label(verdict.classic)
    if said == "ambiguous":
        return f"{lead} lies between .45 and .55: neither structure fits clearly better."
    if said == "categorical":
        why = " with two indicators" if verdict.withheld else ""
        return f"{lead} is above .55, but a skewed trait could not be ruled out{why}."
    if verdict.withheld:
        return f"{lead} is below .45, but with two indicators that happens to taxa too."
    return f"{lead} is below .45: one dimension fits best."


def _by_both(verdict: Verdict, evidence: Evidence) -> list[str]:
    lead = f"The probability of a taxon is {chance(evidence.probability)}"
    ccfi, said = _says("CCFI", verdict.classic), ccfi_label(verdict.classic)
    match verdict.ground:
        case "few_cases":
            return [f"{lead}, but it is not to be trusted with fewer than {FEWEST_CASES} cases."]
        case "unfamiliar":
            return [f"{lead}, but these data are unlike nearly all that its model was trained on."]
        case "no_power":
            return [f"{lead}, but these data would often miss even a clear taxon.", _BETTER_DATA]
        case "false_taxa":
            return [f"{lead}, but {_false_taxa(evidence)}.", _BETTER_DATA]
        case "taxon":
            return [f"{lead}, and {_false_taxa(evidence)}.", _beside_a_taxon(verdict.classic)]
        case "dimension":
            return [f"{lead}, and the {ccfi}.", _ruled_out(evidence)]
        case "clear_ccfi":
            return [f"{lead}, which leaves the matter open, but the {ccfi}.", _ruled_out(evidence)]
        case "skewed_trait":
            adjusted = _says("skew-adjusted CCFI", verdict.skew_adjusted or 0)
            usual = f"The classic {ccfi}, as it often does when a trait is skewed."
            return [f"{lead}, and the {adjusted}.", usual, _ruled_out(evidence)]
        case "ccfi_doubts_taxon":
            return [f"{lead}, but the {ccfi}.", _BLURRED_OR_ODD, _BETTER_DATA]
        case "ccfi_doubts_dimension":
            first = f"{lead}, which points to a dimension, but the {ccfi}."
            return [first, _SKEWED_OR_SMALL, _BETTER_DATA]
    limits = f"{short(evidence.dimension_below, 2)} for a dimension, {short(TAXON_ABOVE, 2)}"
    first = f"{lead}, which lies between its limits ({limits} for a taxon), and the {ccfi}."
    if said == "ambiguous":
        return [first, _BETTER_DATA]
    return [first, _SKEWED_OR_SMALL if said == "categorical" else _BLURRED_OR_ODD, _BETTER_DATA]


def _false_taxa(evidence: Evidence) -> str:
    share = f"{100 * evidence.false_taxon_rate:g}%"
    return f"{share} of simulated dimensions like these data were taken for taxa"


def _beside_a_taxon(ccfi: float) -> str:
    if ccfi_label(ccfi) == "categorical":
        return f"The CCFI ({short(ccfi)}) agrees."
    if ccfi > CONFIRMS_TAXON:
        return f"The CCFI ({short(ccfi)}) leans the same way."
    return f"The CCFI ({short(ccfi)}) does not agree, but in binary items it often misses a taxon."


def _ruled_out(evidence: Evidence) -> str:
    first, *others = [each for each in evidence.detectable if each.validity is not None]
    rest = "".join(f", of {each.base_rate:.0%} from d = {each.validity:.1f}" for each in others)
    return (
        f"That rules out a taxon of {first.base_rate:.0%} of the cases from about Cohen's d = "
        f"{first.validity:.1f}{rest}, but no weaker or smaller one."
    )
