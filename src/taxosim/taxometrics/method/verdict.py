"""The verdict's rule. A firm verdict needs the CCFI as well as the probability of a taxon."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from taxosim.taxometrics.method.classifier.evidence import TAXON_ABOVE, Evidence

Label = Literal["categorical", "dimensional", "ambiguous"]
Ground = Literal[
    "ccfi_alone",
    "two_indicators",
    "few_cases",
    "unfamiliar",
    "taxon",
    "false_taxa",
    "ccfi_doubts_taxon",
    "dimension",
    "clear_ccfi",
    "skewed_trait",
    "no_power",
    "ccfi_doubts_dimension",
    "undecided",
]
"""The line of the rule that decided."""

LOWER, UPPER = 0.45, 0.55
"""The dual thresholds of Ruscio et al. (2010): from one to the other a CCFI is ambiguous."""

# These were chosen on samples that no reported rate comes from, with the real data in view.
CONFIRMS_TAXON = 0.51
CLEAR_CCFI, CLEAR_CCFI_PROBABILITY = 0.40, 0.60
CLEAR_BINARY_CCFI = 0.33
"""At .40 it would call 7% of taxa in binary items dimensional, since their CCFIs run low."""
SKEWED_CCFI, SKEWED_PROBABILITY = 0.42, 0.05


def ccfi_label(ccfi: float) -> Label:
    """What a CCFI says by the dual thresholds."""
    return "dimensional" if ccfi < LOWER else "categorical" if ccfi > UPPER else "ambiguous"


@dataclass(frozen=True)
class Verdict:
    """From the ``classic`` CCFI over all procedures, and from the ``evidence`` if there is any.

    ``withheld`` is for two indicators, where that CCFI errs too often to decide alone.
    """

    classic: float
    skew_adjusted: float | None = None
    evidence: Evidence | None = None
    withheld: bool = False

    @property
    def label(self) -> Label:
        """What the data look like."""
        match self.ground:
            case "ccfi_alone":
                return ccfi_label(self.classic)
            case "taxon":
                return "categorical"
            case "dimension" | "clear_ccfi" | "skewed_trait":
                return "dimensional"
        return "ambiguous"

    @cached_property
    def ground(self) -> Ground:
        """The first line that applies. The simulated checks come last, as they take the time."""
        if (evidence := self.evidence) is None:
            return "two_indicators" if self.withheld else "ccfi_alone"
        if evidence.few_cases:
            return "few_cases"
        if evidence.unfamiliar:
            return "unfamiliar"
        if evidence.probability > TAXON_ABOVE:
            # In binary items the CCFI takes a quarter of all taxa for dimensions.
            if self.classic <= CONFIRMS_TAXON and not evidence.binary:
                return "ccfi_doubts_taxon"
            return "taxon" if evidence.tells_dimensions_apart else "false_taxa"
        if ground := self._for_a_dimension(evidence):
            return ground if evidence.could_show_a_taxon else "no_power"
        if evidence.probability < evidence.dimension_below:
            return "ccfi_doubts_dimension"
        return "undecided"

    def _for_a_dimension(self, evidence: Evidence) -> Ground | None:
        probability = evidence.probability
        if probability < evidence.dimension_below:
            if self.classic < LOWER:
                return "dimension"
            assert self.skew_adjusted is not None
            if probability < SKEWED_PROBABILITY and self.skew_adjusted < SKEWED_CCFI:
                return "skewed_trait"
        clear = CLEAR_BINARY_CCFI if evidence.binary else CLEAR_CCFI
        if self.classic < clear and probability < CLEAR_CCFI_PROBABILITY:
            return "clear_ccfi"
        return None

    @property
    def leans_categorical(self) -> bool:
        """Whether the numbers speak for a taxon. This needs no simulation."""
        if self.evidence is None:
            return self.classic > UPPER
        return self.evidence.probability > TAXON_ABOVE
