"""The other defensible choices that ``sensitivity`` tries, one at a time, on the same cases."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from taxosim.errors import InputError
from taxosim.taxometrics.analysis.assessing import Plan
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.outcome import Outcome
from taxosim.taxometrics.analysis.parallel import Workers
from taxosim.taxometrics.analysis.screening.cases import Cases
from taxosim.taxometrics.method.classifier.evidence import Evidence
from taxosim.taxometrics.method.procedures import PROCEDURES, chosen
from taxosim.taxometrics.method.settings import ProfileOptions, Settings

BASE_RATES = (0.10, 0.25, 0.50, 0.75)
_OTHER_FIT = {"nearest": ("grid", "on a common grid"), "grid": ("nearest", "to the nearest point")}


def with_other_choices(outcome: Outcome, options: AnalyzeOptions, workers: Workers) -> Outcome:
    """The outcome with a row for each choice, and a note on each that its data do not allow."""
    plans, notes = [], list(outcome.notes)
    for choice, cases, changed in _other_choices(outcome.cases, options, outcome.setup.settings):
        try:
            plans.append((choice, Plan(cases, changed)))
        except InputError as error:
            notes.append(f"The sensitivity analysis lacks {choice!r}: {error}")
    tried = partial(_tried, outcome.cases.names, outcome.findings.verdict.evidence)
    with workers.stage(
        "Sensitivity", items=len(plans), visible=options.progress, of="choices"
    ) as run:
        rows = [_row("As analysed", outcome), *run(tried, plans)]
    return replace(outcome, other_choices=rows, notes=notes)


def _tried(names: list[str], evidence: Evidence | None, item: tuple[str, Plan]) -> dict[str, Any]:
    choice, plan = item
    return _row(choice, plan.run_alone(evidence if plan.cases.names == names else None))


def _other_choices(
    cases: Cases, options: AnalyzeOptions, settings: Settings
) -> Iterator[tuple[str, Cases, AnalyzeOptions]]:
    """Each choice's name, with the cases and the options that make it."""
    plain, k = replace(options, bootstrap=None, sensitivity=False), len(cases.names)
    plain = replace(plain, data=None, client=None, cluster=None)  # It may travel to a worker.
    no_profile = {field.name: field.default for field in fields(ProfileOptions)}
    ungrouped: dict[str, Any] = {"group": None, "taxon": None, "profile": False, **no_profile}
    unnamed = replace(cases, taxon=None)
    if not options.profiled:
        yield "Profile", unnamed, replace(plain, base_rate=None, **ungrouped)
    for rate in (rate for rate in BASE_RATES if rate != options.base_rate):
        highest = 1 - rate if cases.taxon_scores_lower else rate
        yield f"Base rate {rate:.2f}", unnamed, replace(plain, base_rate=highest, **ungrouped)
    for own in chosen(settings):
        for other in PROCEDURES.values():
            # With the fewest indicators that a procedure takes, its variants are all the same.
            if other.name == own.name and other is not own and k > other.fewest_indicators:
                variant: dict[str, Any] = {other.name: other.variant}
                yield f"{other.title}: {other.variant}", cases, replace(plain, **variant)
    if "lmode" in settings.procedures:
        fit, words = _OTHER_FIT[settings.lmode_fit]
        yield f"L-Mode: fit {words}", cases, replace(plain, lmode_fit=fit)
    for at, name in enumerate(cases.names if k > 2 else []):
        rest = replace(
            cases,
            names=[other for other in cases.names if other != name],
            x=np.delete(cases.x, at, axis=1),
            scores=np.delete(cases.scores, at, axis=1),
        )
        yield f"Without {name}", rest, plain if k > 3 else replace(plain, procedures=None)


def _row(choice: str, result: Outcome) -> dict[str, Any]:
    """``ccfi`` is the one over all procedures. Each procedure's own stands under its name."""
    return {
        "choice": choice,
        **result.in_brief(),
        **{name: ccfi for name, ccfi in result.ccfi.items() if name != "mean"},
    }
