"""All that was found about one set of studies, as plain values. Text and figures only read it."""

from dataclasses import asdict, dataclass
from typing import Any

from taxosim.reference_standard.models.decision import Difference, ReferenceVerdict


@dataclass(frozen=True)
class Solution:
    """Values of a model's parameters. The first two are the test's."""

    sensitivity: float
    specificity: float
    reference_sensitivity: float
    reference_specificity: float
    prevalence: list[float]
    """Of each study."""


@dataclass(frozen=True)
class FittedModel(Solution):
    """The estimates and the fit of one of the paper's models."""

    intervals: dict[str, list[float]]
    """95%, for each accuracy that the model estimates."""
    standard_errors: dict[str, float | None]
    """None on the boundary, and where the information is singular."""
    mirror: Solution | None
    """Model 2's other solution, which fits equally well."""
    g2: float
    df: int
    p: float
    parameters: int
    log_likelihood: float
    aic: float
    bic: float
    mdl: float
    fia_penalty: float
    fia_penalty_above_half: float
    small_cells: int
    """How many expected counts are below 5."""
    rank: int
    """Of the Jacobian. The model is identified where this equals ``parameters``."""


@dataclass(frozen=True)
class Ratio:
    """A likelihood ratio or an odds ratio. None stands for infinity."""

    estimate: float | None
    interval: list[float | None]


@dataclass(frozen=True)
class RandomEffectsModel:
    """A model in which the test's accuracy differs between studies."""

    sensitivity: float
    specificity: float
    """The summary accuracies: those of the median study."""
    reference_sensitivity: float
    reference_specificity: float
    intervals: dict[str, list[float]]
    """95%, for each accuracy that the model estimates."""
    ratios: dict[str, Ratio]
    sd_sensitivity: float
    sd_specificity: float
    correlation: float
    """Of the logits, between studies. The correlation is 0 where an SD is."""
    log_likelihood: float
    p: float | None
    """Of the test of fit. None with two studies."""


@dataclass(frozen=True)
class RandomEffects:
    """Both random-effects models. The second is None with two studies."""

    gold_standard: RandomEffectsModel
    imperfect_reference: RandomEffectsModel | None


@dataclass(frozen=True)
class RandomEffectsDifference:
    """The likelihood-ratio test between them."""

    g2: float
    p: float


@dataclass(frozen=True)
class WhatIf:
    """The test's summary accuracy if the reference had this one."""

    sensitivity: float
    specificity: float
    reference_sensitivity: float
    reference_specificity: float
    p: float
    """Of the test of such a reference."""
    ruled_out: bool


@dataclass(frozen=True)
class Regions:
    """Outlines of 95% regions, as pairs of sensitivity and specificity against the reference."""

    confidence: list[list[float]]
    """Of the summary."""
    prediction: list[list[float]]
    """Of a new study."""


@dataclass(frozen=True)
class Power:
    """Of the test between the models, against a reference with this Se_R = Sp_R."""

    reference_accuracy: float
    w: float
    at_05: float
    at_01: float


@dataclass(frozen=True)
class DiagnosticStudy:
    """One study's counts, and its accuracies if the reference is taken for the truth."""

    study: str
    TP: int
    FN: int
    FP: int
    TN: int
    sensitivity: float | None
    specificity: float | None
    prevalence: float


@dataclass(frozen=True, repr=False)
class Record:
    """The verdicts and numbers. ``ReferenceResult`` describes each."""

    verdict: ReferenceVerdict
    accuracy: dict[str, float] | None
    ratios: dict[str, Ratio] | None
    random_effects: RandomEffects
    random_effects_difference: RandomEffectsDifference | None
    mediocre_p: dict[str, float] | None
    what_if: list[WhatIf]
    regions: Regions
    paper_verdict: ReferenceVerdict
    paper_accuracy: dict[str, float] | None
    gold_standard: FittedModel
    imperfect_reference: FittedModel | None
    difference: Difference | None
    prevalence_p: float
    power: list[Power]
    detectable_accuracy: float | None
    studies: list[DiagnosticStudy]
    source: str
    where: str | None
    by: str | None
    subgroup: str | None


@dataclass(frozen=True, repr=False)
class Explained(Record):
    """With the sentences that ``wording`` and ``paper_wording`` make of them."""

    reason: str
    paper_reason: str
    warnings: list[str]


def as_dict(result: Explained) -> dict[str, Any]:
    """All of it as JSON's kinds of value, with the verdict and its reason first."""
    return {"verdict": result.verdict, "reason": result.reason} | asdict(result)
