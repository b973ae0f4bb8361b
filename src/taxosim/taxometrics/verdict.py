"""From CCFIs to a verdict, with its reason. The study ``skewed_trait`` measures its errors.

A skewed trait raises the classic CCFI, so a dimensional classic CCFI stands by itself, and any
other is checked against the skew-adjusted one. A profile gives two readings of that check. Its
aggregate takes in base rates far from the true one and so leans dimensional; its peak is the best
of many tries and so leans categorical. Only both together overrule the classic CCFI.
"""

from dataclasses import dataclass
from typing import Literal

LOWER, UPPER = 0.45, 0.55
"""The dual thresholds of Ruscio et al. (2010): from one to the other a CCFI is ambiguous."""

PEAK_RANGE = (0.10, 0.90)
"""The base rates at which a profile's height counts. Beyond them the categorical population is
hardly different from one dimension, and any profile drifts towards .5."""


@dataclass(frozen=True)
class Verdict:
    """What the data look like, and why, in a sentence."""

    label: Literal["categorical", "dimensional", "ambiguous"]
    reason: str


def _number(value: float) -> str:
    return f"{value:.3f}".removeprefix("0")


def judge(classic: float, adjusted: float | None = None, at_peak: float | None = None) -> Verdict:
    """The verdict from the mean CCFIs; ``at_peak`` is the skew-adjusted profile's height."""
    lead = f"The mean CCFI of {_number(classic)}"
    if classic < LOWER:
        return Verdict("dimensional", f"{lead} is below .45: one dimension fits best.")
    lead += " is above .55" if classic > UPPER else " lies between .45 and .55"
    if adjusted is None:
        if classic > UPPER:
            return Verdict("categorical", f"{lead}, but a skewed trait could not be ruled out.")
        return Verdict("ambiguous", f"{lead}: neither structure fits clearly better.")

    check, best = f"the skew-adjusted CCFI is {_number(adjusted)}", adjusted
    if at_peak is not None:
        check, best = f"{check} over the profile and {_number(at_peak)} at its peak", at_peak
    if max(adjusted, best) < LOWER:
        return Verdict("dimensional", f"{lead}, but {check}: one skewed dimension fits best.")
    if classic <= UPPER:
        return Verdict("ambiguous", f"{lead}, and {check}: no structure fits clearly best.")
    if adjusted >= LOWER and best > UPPER:
        return Verdict("categorical", f"{lead}, and {check}: skew does not explain the taxon.")
    return Verdict("ambiguous", f"{lead}, but {check}: a skewed dimension may fit as well.")
