"""The verdict in words: why it is what it is, and where the CCFIs say otherwise."""

from dataclasses import dataclass

from taxosim.taxometrics.method.classifier.evidence import TAXON_ABOVE, Evidence, Label
from taxosim.taxometrics.method.classifier.statistics import FEWEST_CASES
from taxosim.text import short

LOWER, UPPER = 0.45, 0.55
"""The dual thresholds of Ruscio et al. (2010): from one to the other a CCFI is ambiguous."""


def ccfi_label(ccfi: float) -> Label:
    """What a CCFI says by the dual thresholds."""
    return "dimensional" if ccfi < LOWER else "categorical" if ccfi > UPPER else "ambiguous"


def chance(probability: float) -> str:
    """A probability in words that claim no certainty."""
    if 0.01 <= probability <= 0.99:
        return short(probability, 2)
    return "below .01" if probability < 0.01 else "above .99"


@dataclass(frozen=True)
class Verdict:
    """From the ``evidence`` if there is any, and else from the classic mean CCFI.

    ``withheld`` is for two indicators, where that CCFI errs too often to decide.
    """

    classic: float
    skew_adjusted: float | None = None
    evidence: Evidence | None = None
    withheld: bool = False

    @property
    def label(self) -> Label:
        """What the data look like."""
        if self.evidence is not None:
            return self.evidence.label
        return "ambiguous" if self.withheld else ccfi_label(self.classic)

    @property
    def leans_categorical(self) -> bool:
        """Whether the deciding number speaks for a taxon. This needs no simulation."""
        if self.evidence is None:
            return self.classic > UPPER
        return self.evidence.probability > TAXON_ABOVE

    @property
    def reason(self) -> str:
        """Why, in a few sentences."""
        if self.evidence is None:
            return self._by_ccfi()
        return " ".join(filter(None, [_by_evidence(self.evidence), self._disagreement()]))

    def _by_ccfi(self) -> str:
        lead, said = f"The mean CCFI of {short(self.classic)}", ccfi_label(self.classic)
        if said == "ambiguous":
            return f"{lead} lies between .45 and .55: neither structure fits clearly better."
        if said == "categorical":
            why = " with two indicators" * self.withheld
            return f"{lead} is above .55, but a skewed trait could not be ruled out{why}."
        if self.withheld:
            return f"{lead} is below .45, but with two indicators that happens to taxa too."
        return f"{lead} is below .45: one dimension fits best."

    def _disagreement(self) -> str:
        ccfis = {"classic": self.classic, "skew-adjusted": self.skew_adjusted}
        said = {name: ccfi_label(ccfi) for name, ccfi in ccfis.items() if ccfi is not None}
        sentences = []
        for label in ("categorical", "dimensional"):
            names = [name for name in said if said[name] == label != self.label]
            if not names:
                continue
            which = " and ".join(f"the {name} CCFI ({short(ccfis[name] or 0)})" for name in names)
            why = _WHY[label, "classic" if names == ["classic"] else names[-1]]
            verb = "point" if names[1:] else "points"
            sentences.append(f"T{which[1:]} {verb} to {_THING[label]}, {why}.")
        return " ".join(sentences)


_THING = {"categorical": "a taxon", "dimensional": "a dimension"}
_WHY = {
    ("categorical", "classic"): "as it often does when a trait is skewed",
    ("categorical", "skew-adjusted"): "which a flat trait or a few odd cases can also cause",
    ("dimensional", "classic"): "as it can for a taxon in coarse scores or with ill-chosen groups",
    ("dimensional", "skew-adjusted"): "which is common for small or weak taxa and in coarse scores",
}


def _by_evidence(evidence: Evidence) -> str:
    lead = f"The probability of a taxon is {chance(evidence.probability)}"
    match evidence.doubt:
        case "few_cases":
            return f"{lead}, but it is not to be trusted with fewer than {FEWEST_CASES} cases."
        case "unfamiliar":
            return f"{lead}, but these data are unlike nearly all that its model was trained on."
        case "undecided":
            return (
                f"{lead}. With these data a dimension needs less than "
                f"{short(evidence.dimension_below, 2)}, and a taxon more than "
                f"{short(TAXON_ABOVE, 2)}."
            )
        case "no_power":
            return f"{lead}, but these data would often miss even a clear taxon: none is ruled out."
    if evidence.label == "dimensional":
        return f"{lead}. {_ruled_out(evidence)}"
    rate = f"{100 * evidence.false_taxon_rate:g}% of simulated dimensions like these data"
    return f"{lead}, {'but' if evidence.doubt else 'and'} {rate} were taken for taxa."


def _ruled_out(evidence: Evidence) -> str:
    found = [
        f"{each.separation:.1f} at {short(each.base_rate, 2)}"
        for each in evidence.detectable
        if each.separation is not None
    ]
    listed = ", ".join([found[0].replace(" at ", " at a base rate of "), *found[1:]])
    return f"That rules out taxa with a separation from about {listed}, but no closer ones."
