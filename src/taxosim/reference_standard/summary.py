"""A result's tables as text cells, for the terminal and for the report."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from taxosim.pages.formats import text_table
from taxosim.reference_standard.models.model import ACCURACIES
from taxosim.reference_standard.record import (
    Explained,
    FittedModel,
    RandomEffects,
    RandomEffectsModel,
    Ratio,
    Record,
)
from taxosim.reference_standard.wording import answer, p_is, p_value
from taxosim.text import one_line, short

VERDICTS = {
    "gold_standard": "gold standard",
    "imperfect_reference": "imperfect reference",
    "neither_fits": "neither model fits",
    "undetermined": "undetermined",
}
_NAMES = ["Test sensitivity", "Test specificity", "Reference sensitivity", "Reference specificity"]
_RATIOS = {
    "positive_likelihood_ratio": "LR+",
    "negative_likelihood_ratio": "LR−",
    "diagnostic_odds_ratio": "DOR",
}
_TWO_STUDIES = "The models cannot be compared with two studies."
_WIDTH = 88


def _titled(models: Record | RandomEffects) -> dict[str, Any]:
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


def _ratio(value: float | None) -> str:
    """Three digits or so: 0.149, 2.31, 15.5, 1,204."""
    if value is None:
        return "∞"
    return f"{value:,.{sum(value < limit for limit in (1, 10, 100))}f}"


def _ratio_with_interval(ratio: Ratio) -> str:
    return f"{_ratio(ratio.estimate)} [{', '.join(map(_ratio, ratio.interval))}]"


def random_effects(result: Record) -> pd.DataFrame:
    """The summary accuracies and ratios with their intervals, the heterogeneity, and the fit."""
    rest = ["SD of logit sensitivity", "SD of logit specificity", "Their correlation", "Fit: p"]
    ratios = [name.replace("_", " ").capitalize() for name in _RATIOS]
    columns = {"Estimate [95% interval]": _NAMES + ratios + rest}
    for title, model in _titled(result.random_effects).items():
        sds = model.sd_sensitivity, model.sd_specificity
        columns[title] = [
            *_accuracies(model),
            *(_ratio_with_interval(model.ratios[name]) for name in _RATIOS),
            *(f"{sd:.2f}" for sd in sds),
            f"{model.correlation:.2f}" if all(sds) else "",
            "" if model.p is None else p_value(model.p),
        ]
    return pd.DataFrame(columns)


def random_effects_difference(result: Record) -> str:
    """The test between the random-effects models."""
    if (test := result.random_effects_difference) is None:
        return _TWO_STUDIES
    return f"Difference in G2: {test.g2:.2f}. Calibrated p: {p_value(test.p)}."


def what_if(result: Record) -> pd.DataFrame:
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


def paper_answer(result: Record) -> str:
    """The test's accuracy, if the paper's verdict allows one."""
    if result.paper_accuracy is None:
        return "The estimates below hold only if their model does, which is not established."
    se, sp = map(short, result.paper_accuracy.values())
    start = "The" if result.paper_verdict == "gold_standard" else "Corrected for the reference, the"
    return f"{start} test then has a sensitivity of {se} and a specificity of {sp}."


def estimates(result: Record) -> pd.DataFrame:
    """Each accuracy of the paper's models with its interval, and the mirror solution."""
    columns = {"Estimate [95% interval]": _NAMES}
    for title, model in _titled(result).items():
        columns[title] = _accuracies(model)
        if model.mirror:
            columns["Its mirror"] = [short(getattr(model.mirror, name)) for name in ACCURACIES]
    return pd.DataFrame(columns)


def fits(result: Record) -> pd.DataFrame:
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


def difference(result: Record) -> str:
    """The test between the paper's models."""
    if (test := result.difference) is None:
        return _TWO_STUDIES
    return (
        f"Difference in G2: {test.g2:.2f}. Calibrated p: {p_value(test.p)}. "
        f"The paper's p, on 2 df: {p_value(test.p_chi2)}."
    )


def power(result: Record) -> pd.DataFrame:
    """The power against references of several accuracies."""
    rows = [list(map(short, vars(row).values())) for row in result.power]
    return pd.DataFrame(
        rows, columns=["Reference accuracy", "Effect size w", "Power at .05", "Power at .01"]
    )


def studies(result: Record) -> pd.DataFrame:
    """The counts, with the apparent accuracies and the paper's prevalences, as numbers."""
    table = pd.DataFrame(map(vars, result.studies))
    table = table.astype({"sensitivity": float, "specificity": float})
    if result.imperfect_reference:
        table["prevalence_if_imperfect"] = result.imperfect_reference.prevalence
    return table


def _cases(result: Record) -> int:
    return sum(study.TP + study.FN + study.FP + study.TN for study in result.studies)


def extent(result: Record) -> str:
    """How many studies and cases, and how they were chosen."""
    condition = "" if result.where is None else f", where {result.where}"
    return f"{len(result.studies)} studies, {_cases(result):,} cases{condition}"


def summary(result: Explained) -> str:
    """What the command prints."""
    parts = [
        one_line(f"Verdict: {VERDICTS[result.verdict]} ({extent(result)})"),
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


def subgroups(results: Mapping[str, Record]) -> pd.DataFrame:
    """A row of numbers for each subgroup. It lacks estimates where neither model fits."""
    rows = [
        {
            "studies": len(result.studies),
            "cases": _cases(result),
            **(result.accuracy or {}),
            **{
                name: math.inf if ratio.estimate is None else ratio.estimate
                for name, ratio in (result.ratios or {}).items()
            },
            "verdict": result.verdict,
        }
        for result in results.values()
    ]
    columns = ["studies", "cases", *ACCURACIES[:2], *_RATIOS, "verdict"]
    return pd.DataFrame(rows, pd.Index(list(results), name="subgroup"), columns)


def overview(results: Mapping[str, Record]) -> pd.DataFrame:
    """The same as text."""
    rows = []
    for name, result in results.items():
        cells = [""] * 5
        if result.accuracy and result.ratios:
            ratios = (_ratio(result.ratios[each].estimate) for each in _RATIOS)
            cells = [*map(short, result.accuracy.values()), *ratios]
        rows.append([name, str(len(result.studies)), *cells, VERDICTS[result.verdict]])
    titles = ["Studies", "Sensitivity", "Specificity", *_RATIOS.values(), "Verdict"]
    return pd.DataFrame(rows, columns=["Subgroup", *titles])


def of_subgroups(results: Mapping[str, Explained]) -> str:
    """What the command prints for several subgroups: each under a heading, and then all."""
    parts = [
        f"== {one_line(f'{result.by} = {name}')} ==\n{summary(result)}"
        for name, result in results.items()
    ]
    return "\n\n".join([*parts, f"== All subgroups ==\n{text_table(overview(results))}"])


def with_warnings(text: str, warnings: list[str]) -> str:
    """A result as Python prints it."""
    return "\n".join([text, *(f"Warning: {line}" for line in warnings)])
