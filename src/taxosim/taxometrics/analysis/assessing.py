"""From screened cases to their outcome: the procedures to run, and running them."""

from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from taxosim.clusters import usable_cores
from taxosim.errors import InputError, unknown
from taxosim.options import named
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.outcome import Outcome
from taxosim.taxometrics.analysis.parallel import Workers
from taxosim.taxometrics.analysis.screening.cases import Cases
from taxosim.taxometrics.analysis.screening.screens import TooFew
from taxosim.taxometrics.method.assessment import Errors, Findings, Setup, assess, bootstrap_errors
from taxosim.taxometrics.method.ccfi import prepare
from taxosim.taxometrics.method.classifier.evidence import CHECKS, Evidence
from taxosim.taxometrics.method.classifier.lookalikes import BATCH
from taxosim.taxometrics.method.curves import Procedure
from taxosim.taxometrics.method.indicators import Floats, Group, Indicators
from taxosim.taxometrics.method.procedures import PROCEDURES, check_cases, check_indicators, chosen
from taxosim.taxometrics.method.profile import profile_base_rates
from taxosim.taxometrics.method.settings import (
    PROCEDURE_NAMES,
    CurveOptions,
    ProfileOptions,
    Settings,
)

_USUAL, _FOR_TWO = ("mambac", "maxeig", "lmode"), ("mambac", "maxslope")


def check_method(options: AnalyzeOptions) -> None:
    """Refuse what is wrong with the method's options whatever the data."""
    _variants(options), _wanted(options), _base_rates(options)


class Plan:
    """An analysis whose options were found to suit its cases."""

    def __init__(self, cases: Cases, options: AnalyzeOptions) -> None:
        (n, k), notes = cases.x.shape, list(cases.warnings)
        variants, wanted = _variants(options), _wanted(options)
        names = wanted or (_FOR_TWO if k == 2 else _USUAL)
        if k == 2 and not wanted:
            notes.append(
                "MAXEIG and L-Mode need three indicators, so MAMBAC and MAXSLOPE are used."
            )
        if k == 2 and options.skew_adjust:
            notes.append("With two indicators there is no skew-adjusted CCFI, and no firm verdict.")
        for name, each in variants.items():
            if name not in names and (idle := options.changed(_own_options(each))):
                notes.append(
                    f"No effect, since {each.title} is not run: {', '.join(map(named, idle))}."
                )
        settings = Settings.of(options, tuple(variants[name].key for name in names))
        check_indicators(settings, k)
        try:
            check_cases(settings, n)
        except InputError as error:
            raise TooFew(str(error)) from None
        prepare(settings, cores=options.workers or usable_cores())
        self.cases, self._options, self._notes = cases, options, notes
        self._given = _given_taxon(cases, options, notes)
        if (rates := _base_rates(options)) is not None and cases.taxon_scores_lower:
            rates = (1 - rates[::-1]).round(12)  # The method's taxon has the higher scores.
        self._setup = Setup(
            x=cases.x[:, cases.column_order()],
            settings=settings,
            taxon=None if options.profiled else cases.taxon,
            base_rate=options.base_rate,
            profile=rates,
            skew_adjust=bool(options.skew_adjust),
            diagnose=True,
        )

    def run(self, workers: Workers) -> Outcome:
        options, setup = self._options, self._setup
        stage, errors = partial(workers.stage, visible=options.progress), None
        populations = len(setup.dimensions) + 1 + sum(map(len, setup.profile_parts))
        samples = populations * options.comparison_samples
        with stage("Comparison data", items=setup.items, total=samples) as run:
            findings = assess(setup, self._stream(0), run)
        if evidence := findings.verdict.evidence:
            with stage("Data like these", items=len(CHECKS), total=len(CHECKS) * BATCH) as run:
                evidence.simulate_all(run)
        if resamples := options.bootstrap:
            with stage("Bootstrap", items=resamples) as run:
                errors = bootstrap_errors(setup, resamples, self._stream(1), run)
        return self._outcome(findings, errors)

    def run_alone(self, evidence: Evidence | None) -> Outcome:
        """In this thread, without a bootstrap. ``evidence`` is that of the same indicators."""
        return self._outcome(assess(self._setup, self._stream(0), evidence=evidence), None)

    def _stream(self, number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._options.seed, spawn_key=[number]))

    def _outcome(self, findings: Findings, errors: Errors | None) -> Outcome:
        cases, options, setup = self.cases, self._options, self._setup
        return Outcome(
            settings={"columns": cases.names, **cases.choices, **_stated(setup, options)},
            cases=cases,
            setup=setup,
            findings=findings,
            errors=errors,
            checked_taxon=findings.taxon if self._given is None else self._given,
            notes=self._notes,
        )


def _base_rates(options: AnalyzeOptions) -> Floats | None:
    if not options.profiled:
        return None
    return profile_base_rates(options.profile_low, options.profile_high, options.profile_points)


def _wanted(options: AnalyzeOptions) -> tuple[str, ...]:
    """The procedures that the user named, in our order."""
    if (given := options.procedures) is None:
        return ()
    listed = given.split(",") if isinstance(given, str) else given
    names = [str(each).strip().lower().replace("-", "") for each in listed]
    for name in names or [""]:
        if name not in PROCEDURE_NAMES:
            raise InputError(unknown("procedure", name, PROCEDURE_NAMES))
    return tuple(name for name in PROCEDURE_NAMES if name in names)


def _variants(options: AnalyzeOptions) -> dict[str, Procedure]:
    """Of each procedure, the variant that would run."""
    found = {}
    for name in PROCEDURE_NAMES:
        own = {each.variant: each for each in PROCEDURES.values() if each.name == name}
        variant = "" if "" in own else getattr(options, name)
        if variant not in list(own):
            raise InputError(unknown(f"{name} variant", variant, own))
        found[name] = own[variant]
    return found


def _own_options(procedure: Procedure) -> tuple[str, ...]:
    return (procedure.name, *procedure.options) if procedure.variant else procedure.options


def _given_taxon(cases: Cases, options: AnalyzeOptions, notes: list[str]) -> Group | None:
    """The groups that the user gave, by a column or a base rate."""
    taxon, n = cases.taxon, len(cases.x)
    if taxon is None or options.profiled:
        try:
            classified = Indicators(cases.x).classify(options.base_rate or 0.5)
        except ValueError as error:
            raise InputError(f"The indicators cancel each other out: {error}.") from None
        taxon = taxon if options.base_rate is None else classified
    if taxon is None:
        return None
    if not 2 <= (size := int(taxon.sum())) <= n - 2:
        raise InputError(
            f"The taxon has {size:,} of the {n:,} complete cases, but each group needs at least 2."
        )
    if options.base_rate is not None and abs(size - options.base_rate * n) > 1:
        notes.append(
            f"Cases with equal totals stay together, so the base rate is {size / n:.3f} instead of "
            f"{options.base_rate:g}."
        )
    if options.profiled:
        notes.append(
            "The CCFIs and the base rate come from the profile. The given groups serve only for "
            "the data check."
        )
    return taxon


def _stated(setup: Setup, options: AnalyzeOptions) -> dict[str, Any]:
    """Every setting that was in force, under its option's name."""
    procedures = chosen(setup.settings)
    owned = {name for each in PROCEDURES.values() for name in each.options}

    def values(names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(options, name) for name in names}

    return {
        "base_rate": options.base_rate,
        "profile": options.profiled,
        **values(field.name for field in fields(ProfileOptions) if options.profiled),
        "procedures": [each.name for each in procedures],
        **values(name for each in procedures for name in _own_options(each)),
        **values(field.name for field in fields(CurveOptions) if field.name not in owned),
        "skew_adjust": setup.skew_adjust,
        "bootstrap": options.bootstrap or 0,
        "sensitivity": bool(options.sensitivity),
        "seed": options.seed,
    }
