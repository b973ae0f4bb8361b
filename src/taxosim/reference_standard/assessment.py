"""From the studies' counts to the record of all fits, intervals and verdicts."""

import numpy as np

from taxosim.reference_standard.models import random_effects
from taxosim.reference_standard.models.decision import (
    ALPHA,
    NEEDED_POWER,
    POOR_REFERENCE,
    alternative,
    decide,
    detectable_accuracy,
)
from taxosim.reference_standard.models.description_length import description_length, penalty
from taxosim.reference_standard.models.fit import Fit
from taxosim.reference_standard.models.model import ACCURACIES, Array, jacobian_rank, mirror
from taxosim.reference_standard.models.ratios import ratios
from taxosim.reference_standard.models.regions import correlation, intervals, regions
from taxosim.reference_standard.models.uncertainty import (
    exact_interval,
    profile_intervals,
    standard_errors,
)
from taxosim.reference_standard.models.verdict import MEDIOCRE_REFERENCE, compare, suppose
from taxosim.reference_standard.record import (
    DiagnosticStudy,
    FittedModel,
    Power,
    RandomEffects,
    RandomEffectsDifference,
    RandomEffectsModel,
    Ratio,
    Record,
    Regions,
    Solution,
    WhatIf,
)
from taxosim.reference_standard.studies import StudyCounts

_ALTERNATIVES = (0.99, 0.975, 0.95, 0.90, 0.85, 0.80)
# A low prevalence often rules out a poor specificity, and leaves the sensitivity open.
_SUPPOSED = [(0.95, 0.95), (0.90, 0.90), (0.95, 1), (0.90, 1), (1, 0.95), (1, 0.90)]


def assess(studies: StudyCounts) -> Record:
    """Fit the paper's models and the random-effects ones."""
    decided = decide(studies.counts)
    pooled = studies.counts.sum(axis=0)
    gold = _model(decided.gold, exact_interval(pooled[[0, 3]], pooled[[1, 2]]), None)
    imperfect, test, power, detectable = None, None, [], None
    if decided.imperfect:
        fit, test = decided.imperfect.fit, decided.imperfect.difference
        imperfect = _model(fit, profile_intervals(fit), _solution(mirror(fit.theta)))
        power = [_power(fit, accuracy) for accuracy in _ALTERNATIVES]
        if decided.prevalence_p < ALPHA:
            detectable = detectable_accuracy(
                fit, worst=POOR_REFERENCE, alpha=ALPHA, power=NEEDED_POWER
            )
    shared = {"gold_standard": gold, "imperfect_reference": imperfect}.get(decided.verdict)

    compared = compare(decided) if decided.imperfect else None
    verdict = compared.verdict if compared else "undetermined"
    plain = compared.gold if compared else random_effects.fit_gold_standard(studies.counts)
    models = RandomEffects(
        _random_model(plain, compared.gold_p if compared else None),
        _random_model(compared.imperfect, compared.imperfect_p) if compared else None,
    )
    chosen = {"imperfect_reference": models.imperfect_reference, "neither_fits": None}.get(
        verdict, models.gold_standard
    )
    outlines = regions(plain, np.array(list(models.gold_standard.intervals.values())))
    mediocre = dict(zip(ACCURACIES, compared.mediocre_p, strict=False)) if compared else {}
    return Record(
        verdict=verdict,
        accuracy=_accuracy(chosen),
        ratios=chosen.ratios if chosen else None,
        random_effects=models,
        random_effects_difference=(
            RandomEffectsDifference(compared.g2, compared.p) if compared else None
        ),
        mediocre_p=mediocre or None,
        what_if=_what_if(compared.imperfect if compared else plain, mediocre) if chosen else [],
        regions=Regions(*(outline.round(4).tolist() for outline in outlines)),
        paper_verdict=decided.verdict,
        paper_accuracy=_accuracy(shared),
        gold_standard=gold,
        imperfect_reference=imperfect,
        difference=test,
        prevalence_p=decided.prevalence_p,
        power=power,
        detectable_accuracy=detectable,
        studies=list(map(_study, studies.names, studies.counts)),
        source=studies.source,
        where=studies.where,
        by=studies.by,
        subgroup=studies.subgroup,
    )


def _accuracy(model: FittedModel | RandomEffectsModel | None) -> dict[str, float] | None:
    return {name: getattr(model, name) for name in ACCURACIES[:2]} if model else None


def _random_model(fit: random_effects.RandomFit, p: float | None) -> RandomEffectsModel:
    sd_sensitivity, sd_specificity = np.sqrt(fit.covariance.diagonal()).tolist()
    ends = intervals(fit)
    return RandomEffectsModel(
        **dict(zip(ACCURACIES, fit.accuracies.tolist(), strict=True)),
        intervals=dict(zip(ACCURACIES, ends.tolist(), strict=False)),
        ratios={name: _ratio(values) for name, values in ratios(fit, ends).items()},
        sd_sensitivity=sd_sensitivity,
        sd_specificity=sd_specificity,
        correlation=correlation(fit.covariance),
        log_likelihood=fit.log_likelihood,
        p=p,
    )


def _ratio(values: Array) -> Ratio:
    estimate, *interval = (value if np.isfinite(value) else None for value in values.tolist())
    return Ratio(estimate, interval)


def _what_if(best: random_effects.RandomFit, mediocre_p: dict[str, float]) -> list[WhatIf]:
    """A reference is ruled out as a whole, or by the verdict's test of one of its accuracies."""
    rows = []
    for supposed, (fit, whole_p) in zip(_SUPPOSED, suppose(best, _SUPPOSED), strict=True):
        tests = zip(supposed, mediocre_p.values(), strict=False)
        p = min([whole_p, *(p for accuracy, p in tests if accuracy <= MEDIOCRE_REFERENCE)])
        accuracies = dict(zip(ACCURACIES, fit.accuracies.tolist(), strict=True))
        rows.append(WhatIf(**accuracies, p=p, ruled_out=p < ALPHA))
    return rows


def _solution(theta: Array) -> Solution:
    se, sp, reference_se, reference_sp, *prevalence = theta.tolist()
    return Solution(se, sp, reference_se, reference_sp, prevalence)


def _model(fit: Fit, ends: Array, other: Solution | None) -> FittedModel:
    names = ACCURACIES[: len(ends)]
    errors = [None if np.isnan(error) else error for error in standard_errors(fit).tolist()]
    return FittedModel(
        **vars(_solution(fit.theta)),
        intervals=dict(zip(names, ends.tolist(), strict=True)),
        standard_errors=dict(zip(names, errors, strict=False)),
        mirror=other,
        g2=fit.g2,
        df=fit.df,
        p=fit.p,
        parameters=fit.parameters,
        log_likelihood=fit.log_likelihood,
        aic=fit.aic,
        bic=fit.bic,
        mdl=description_length(fit),
        fia_penalty=penalty(fit).free,
        fia_penalty_above_half=penalty(fit).above_half,
        small_cells=int((fit.expected < 5).sum()),
        rank=min(jacobian_rank(fit.theta), fit.parameters),
    )


def _power(fit: Fit, accuracy: float) -> Power:
    against = alternative(fit, accuracy)
    return Power(accuracy, against.w, against.power(0.05), against.power(0.01))


def _study(name: str, counts: Array) -> DiagnosticStudy:
    tp, fn, fp, tn = map(int, counts)
    sensitivity = tp / (tp + fn) if tp + fn else None
    specificity = tn / (fp + tn) if fp + tn else None
    return DiagnosticStudy(
        name, tp, fn, fp, tn, sensitivity, specificity, (tp + fn) / (tp + fn + fp + tn)
    )
