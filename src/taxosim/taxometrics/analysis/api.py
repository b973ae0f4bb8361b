"""``taxosim.analyze``."""

import time
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from functools import partial
from typing import Any, ParamSpec, Protocol, cast, overload

import numpy as np

from taxosim.clusters import usable_cores
from taxosim.errors import InputError, unknown
from taxosim.options import named, takes
from taxosim.pages.formats import one_line
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.parallel import Workers
from taxosim.taxometrics.analysis.result import AnalysisResult
from taxosim.taxometrics.analysis.screening.cases import Cases, Table
from taxosim.taxometrics.analysis.screening.scoring import TooFew
from taxosim.taxometrics.analysis.sensitivity import other_choices, sensitivity_row
from taxosim.taxometrics.analysis.subgroups import Subgroups
from taxosim.taxometrics.method.assessment import Errors, Findings, Setup, assess, bootstrap_errors
from taxosim.taxometrics.method.ccfi import prepare
from taxosim.taxometrics.method.classifier.evidence import Evidence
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

Keywords = ParamSpec("Keywords")
_USUAL, _FOR_TWO = ("mambac", "maxeig", "lmode"), ("mambac", "maxslope")


class _Analyze(Protocol[Keywords]):
    """Tells editors that ``by`` decides the type of the result."""

    @overload
    def __call__(self, data: Any, *, by: str, **options: Any) -> Subgroups: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *data: Keywords.args, **options: Keywords.kwargs) -> AnalysisResult: ...


def _typed(function: Callable[Keywords, AnalysisResult | Subgroups]) -> _Analyze[Keywords]:
    return cast(_Analyze[Keywords], function)


@_typed
@takes(AnalyzeOptions)
def analyze(options: AnalyzeOptions) -> AnalysisResult | Subgroups:
    """Is the latent structure of these indicators categorical or dimensional?

    The verdict comes from the probability of a taxon, which a classifier gives from the ranks.
    The data's curves are also compared with those of artificial categorical and dimensional data
    by the Comparison Curve Fit Index (CCFI), which runs from 0, dimensional, to 1, categorical.
    The categorical data need putative groups, from ``group`` or ``base_rate``. With neither, a
    CCFI profile tries every base rate.

    Returns
    -------
    AnalysisResult
        The verdict, the CCFIs, the base rate and the curves. Read its ``warnings``: they say
        what was left out or looks wrong.
    Subgroups
        With ``by``: a mapping from each of the column's values to its ``AnalysisResult``.

    Raises
    ------
    InputError
        If an option or the data cannot be used.

    Examples
    --------
    >>> data = taxosim.generate("categorical", base_rate=0.3)
    >>> result = taxosim.analyze(data, columns="x1:x4")
    >>> result.verdict, round(result.base_rate, 1)
    ('categorical', 0.3)

    With known groups, and standard errors:

    >>> result = taxosim.analyze(data, group="group", bootstrap=10)
    >>> result.ccfi["mean"] - 2 * result.ccfi_se["mean"] > 0.55
    True
    """
    # What needs no data is refused before a large file is read.
    _variants(options), _wanted(options), _base_rates(options)
    _check_out(options)
    plans, left_out = _plan(options)
    if options.by is not None:
        _check_out(options, plans)
    n, k = max(plan.shape for plan in plans.values())
    with Workers(options, cases=n, indicators=k) as workers:
        results = {name: plan.run(workers) for name, plan in plans.items()}
        for result in results.values():
            _ = result.power  # simulated here, where the libraries' threads are limited
    found = results[""] if options.by is None else Subgroups(results, left_out)
    if options.out is not None:
        found.save(options.out)
    return found


def _check_out(options: AnalyzeOptions, subgroups: Iterable[str] = ()) -> None:
    if options.out is not None:
        from taxosim.taxometrics.analysis.report import check_folders  # late: it loads matplotlib

        check_folders(options.out, subgroups)


def _plan(options: AnalyzeOptions) -> tuple[dict[str, "_Plan"], list[str]]:
    """Each subgroup's analysis, or the only one, and a warning for each subgroup that has too few.

    The file's text, which takes more memory than all that follows, is freed on return.
    """
    table = Table(options)
    if options.by is None:
        return {"": _Plan(table.cases(), options)}, []
    plans, left_out = {}, []
    for name, rows in table.subgroups().items():
        try:
            plans[name] = _Plan(table.cases(name, rows), options)
        except TooFew as error:
            left_out.append(f"Subgroup {name!r} is left out: {str(error).rstrip('.')}.")
        except InputError as error:
            raise InputError(f"In subgroup {name!r}: {error}") from None
    if not plans:
        raise InputError(f"No subgroup can be analysed. {' '.join(left_out[:3])}")
    return plans, left_out


class _Plan:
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
        self._cases, self._options, self._notes = cases, options, notes
        self.shape = n, k
        self._given = _given_taxon(cases, options, notes)
        self._setup = Setup(
            x=cases.x[:, cases.column_order()],
            settings=settings,
            taxon=None if options.profiled else cases.taxon,
            base_rate=options.base_rate,
            profile=_base_rates(options),
            skew_adjust=bool(options.skew_adjust),
            diagnose=True,
        )

    def run(
        self, workers: Workers, title: str = "Comparison data", evidence: Evidence | None = None
    ) -> AnalysisResult:
        cases, options, setup = self._cases, self._options, self._setup
        findings, errors = _compute(setup, options, workers, title, evidence)
        result = AnalysisResult(
            settings={"columns": cases.names, **cases.choices, **_stated(setup, options)},
            cases=cases,
            _setup=setup,
            _findings=findings,
            _errors=errors,
            _checked_taxon=findings.taxon if self._given is None else self._given,
            _notes=self._notes,
        )
        if not options.sensitivity:
            return result
        rows, notes = [sensitivity_row("As analysed", result)], list(self._notes)
        for choice, others, changed in other_choices(cases, options, setup.settings):
            try:
                plan = _Plan(others, changed)
            except InputError as error:
                notes.append(f"The sensitivity analysis lacks {choice!r}: {error}")
            else:
                same = findings.verdict.evidence if others.names == cases.names else None
                rows.append(sensitivity_row(choice, plan.run(workers, choice, same)))
        return replace(result, _sensitivity=rows, _notes=notes)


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


def _compute(
    setup: Setup, options: AnalyzeOptions, workers: Workers, title: str, evidence: Evidence | None
) -> tuple[Findings, Errors | None]:
    def stream(number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(options.seed, spawn_key=[number]))

    populations = len(setup.dimensions) + (0 if setup.profile is None else len(setup.profile))
    items = len(setup.dimensions) + len(setup.profile_parts)
    start, stage = time.process_time(), partial(workers.stage, visible=options.progress)
    with stage(one_line(title), items=items, total=populations * options.comparison_samples) as run:
        findings = assess(setup, stream(0), run, evidence)
    if not (resamples := options.bootstrap):
        return findings, None
    workers.expect((time.process_time() - start) * resamples, items=resamples)
    with stage("Bootstrap", items=resamples, total=resamples) as run:
        return findings, bootstrap_errors(setup, resamples, stream(1), run)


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
