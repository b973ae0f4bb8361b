"""A result's tables as text cells, for the terminal and for the report."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from taxosim.pages.formats import text_table
from taxosim.reference_standard.models.model import ACCURACIES
from taxosim.reference_standard.wording import answer, p_is, p_value
from taxosim.text import short

if TYPE_CHECKING:
    from taxosim.reference_standard.result import (
        FittedModel,
        RandomEffects,
        RandomEffectsModel,
        ReferenceResult,
    )

VERDICTS = {
    "gold_standard": "gold standard",
    "imperfect_reference": "imperfect reference",
    "neither_fits": "neither model fits",
    "undetermined": "undetermined",
}
_NAMES = ["Test sensitivity", "Test specificity", "Reference sensitivity", "Reference specificity"]
_TWO_STUDIES = "The models cannot be compared with two studies."
_WIDTH = 88


def _titled(models: ReferenceResult | RandomEffects) -> dict[str, Any]:
    both = {
        "Gold standard": models.gold_standard,
        "Imperfect reference": models.imperfect_reference,
    }
    return {title: model for title, model in both.items() if model}


def with_interval(value: float, ends: Iterable[float], digits: int = 3) -> str:
    """.637 [.556, .712]"""
    return f"{short(value, digits)} [{', '.join(short(end, digits) for end in ends)}]"


def _accuracies(model: FittedModel | RandomEffectsModel) -> list[str]:
    cells = [with_interval(getattr(model, name), ends) for name, ends in model.intervals.items()]
    return cells + ["1 (assumed)"] * (len(ACCURACIES) - len(cells))


def random_effects(result: ReferenceResult) -> pd.DataFrame:
    """The summary accuracies with their intervals, the heterogeneity, and the fit."""
    rest = ["SD of logit sensitivity", "SD of logit specificity", "Their correlation", "Fit: p"]
    columns = {"Estimate [95% interval]": _NAMES + rest}
    for title, model in _titled(result.random_effects).items():
        sds = model.sd_sensitivity, model.sd_specificity
        columns[title] = [
            *_accuracies(model),
            *(f"{sd:.2f}" for sd in sds),
            f"{model.correlation:.2f}" if all(sds) else "",
            "" if model.p is None else p_value(model.p),
        ]
    return pd.DataFrame(columns)


def random_effects_difference(result: ReferenceResult) -> str:
    """The test between the random-effects models."""
    if (test := result.random_effects_difference) is None:
        return _TWO_STUDIES
    return f"Difference in G2: {test.g2:.2f}. Calibrated p: {p_value(test.p)}."


def what_if(result: ReferenceResult) -> pd.DataFrame:
    """The summary accuracy under several supposed references."""
    rows = [
        [
            f"Se {row.reference_sensitivity:.0%}, Sp {row.reference_specificity:.0%}",
            short(row.sensitivity),
            short(row.specificity),
            f"{'rule it out' if row.ruled_out else 'allow it'} ({p_is(row.p)})",
        ]
        for row in result.what_if
    ]
    return pd.DataFrame(rows, columns=["If the reference had", *_NAMES[:2], "The data"])


def paper_answer(result: ReferenceResult) -> str:
    """The test's accuracy, if the paper's verdict allows one."""
    if result.paper_accuracy is None:
        return "The estimates below hold only if their model does, which is not established."
    se, sp = map(short, result.paper_accuracy.values())
    start = "The" if result.paper_verdict == "gold_standard" else "Corrected for the reference, the"
    return f"{start} test then has a sensitivity of {se} and a specificity of {sp}."


def estimates(result: ReferenceResult) -> pd.DataFrame:
    """Each accuracy of the paper's models with its interval, and the mirror solution."""
    columns = {"Estimate [95% interval]": _NAMES}
    for title, model in _titled(result).items():
        columns[title] = _accuracies(model)
        if model.mirror:
            columns["Its mirror"] = [short(getattr(model.mirror, name)) for name in ACCURACIES]
    return pd.DataFrame(columns)


def fits(result: ReferenceResult) -> pd.DataFrame:
    """Each model's absolute fit and information criteria."""
    rows = [
        [
            title,
            f"{m.g2:.2f}",
            str(m.df),
            p_value(m.p),
            *(f"{x:.2f}" for x in (m.aic, m.bic, m.mdl)),
        ]
        for title, m in _titled(result).items()
    ]
    return pd.DataFrame(rows, columns=["Model", "G2", "df", "p", "AIC", "BIC", "MDL"])


def difference(result: ReferenceResult) -> str:
    """The test between the paper's models."""
    if (test := result.difference) is None:
        return _TWO_STUDIES
    return (
        f"Difference in G2: {test.g2:.2f}. Calibrated p: {p_value(test.p)}. "
        f"The paper's p, on 2 df: {p_value(test.p_chi2)}."
    )


def power(result: ReferenceResult) -> pd.DataFrame:
    """The power against references of several accuracies."""
    rows = [list(map(short, vars(row).values())) for row in result.power]
    return pd.DataFrame(
        rows, columns=["Reference accuracy", "Effect size w", "Power at .05", "Power at .01"]
    )


def studies(result: ReferenceResult) -> pd.DataFrame:
    """The counts, with the apparent accuracies and the paper's prevalences, as numbers."""
    table = pd.DataFrame(map(vars, result.studies))
    table = table.astype({"sensitivity": float, "specificity": float})
    if result.imperfect_reference:
        table["prevalence_if_imperfect"] = result.imperfect_reference.prevalence
    return table


def extent(result: ReferenceResult) -> str:
    """How many studies and cases."""
    cases = sum(study.TP + study.FN + study.FP + study.TN for study in result.studies)
    return f"{len(result.studies)} studies, {cases:,} cases"


def summary(result: ReferenceResult) -> str:
    """What the command prints."""
    parts = [
        f"Verdict: {VERDICTS[result.verdict]} ({extent(result)})",
        textwrap.fill(f"{result.reason} {answer(result)}", _WIDTH),
        text_table(random_effects(result)),
        random_effects_difference(result),
        *([text_table(what_if(result))] if result.what_if else []),
        f"The paper's verdict, if all studies share one accuracy: {VERDICTS[result.paper_verdict]}",
        textwrap.fill(f"{result.paper_reason} {paper_answer(result)}", _WIDTH),
        *(text_table(table) for table in (estimates(result), fits(result))),
        difference(result),
    ]
    if result.power:
        parts.append(text_table(power(result)))
    return "\n\n".join(parts)
