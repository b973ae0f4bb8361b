"""From CCFIs to a verdict, with its reason."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

LOWER, UPPER = 0.45, 0.55
"""The dual thresholds of Ruscio et al. (2010): from one to the other a CCFI is ambiguous."""


class Evidence(NamedTuple):
    """A mean CCFI. With a profile it is the aggregate, and the value at the peak joins it."""

    ccfi: float
    at_peak: float | None = None


@dataclass(frozen=True)
class Verdict:
    """``score`` is the number that was held against the dual thresholds."""

    label: Literal["categorical", "dimensional", "ambiguous"]
    score: float
    reason: str


def judge(classic: Evidence, skew_adjusted: Evidence | None) -> Verdict:
    """A taxon must fit better than both kinds of dimension, so the lower CCFI decides."""
    score = min(each.ccfi for each in (classic, skew_adjusted) if each)
    if LOWER <= score <= UPPER:
        return Verdict("ambiguous", score, f"The lower mean CCFI is {score:.3f}.")
    label: Literal["categorical", "dimensional"] = "categorical" if score > UPPER else "dimensional"
    return Verdict(label, score, f"The lower mean CCFI is {score:.3f}.")
