"""``taxosim.analyze``. The data pass once through read, choose, score, screen and assess."""

from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, Protocol, cast, overload

from taxosim.errors import InputError
from taxosim.options import takes
from taxosim.taxometrics.analysis.assessing import Plan, check_method
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.parallel import Workers
from taxosim.taxometrics.analysis.result import AnalysisResult, Subgroups
from taxosim.taxometrics.analysis.screening.screens import TooFew
from taxosim.taxometrics.analysis.screening.table import Table
from taxosim.taxometrics.analysis.sensitivity import with_other_choices

Keywords = ParamSpec("Keywords")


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

    The data's curves are compared with those of artificial categorical and dimensional data by the
    Comparison Curve Fit Index (CCFI), which runs from 0, dimensional, to 1, categorical. A firm
    verdict needs it as well as the probability of a taxon, which a classifier gives from the ranks.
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
    check_method(options)
    _check_out(options)
    plans, left_out = _plan(options)
    if options.by is not None:
        _check_out(options, plans)
    n, k = max(plan.cases.x.shape for plan in plans.values())
    with Workers(options, cases=n, indicators=k) as workers:
        results = {name: _result(plan, options, workers) for name, plan in plans.items()}
    found = results[""] if options.by is None else Subgroups(results, left_out)
    if options.out is not None:
        found.save(options.out)
    return found


def _result(plan: Plan, options: AnalyzeOptions, workers: Workers) -> AnalysisResult:
    outcome = plan.run(workers)
    if options.sensitivity:
        outcome = with_other_choices(outcome, options, workers)
    return AnalysisResult.of(outcome)


def _check_out(options: AnalyzeOptions, subgroups: Iterable[str] = ()) -> None:
    if options.out is not None:
        from taxosim.taxometrics.analysis.report import check_folders  # late: it loads matplotlib

        check_folders(options.out, subgroups)


def _plan(options: AnalyzeOptions) -> tuple[dict[str, Plan], list[str]]:
    """Each subgroup's analysis, or the only one, and a warning for each subgroup that has too few.

    The file's text, which takes more memory than all that follows, is freed on return.
    """
    table = Table(options)
    if options.by is None:
        return {"": Plan(table.cases(), options)}, []
    plans, left_out = {}, []
    for name, rows in table.subgroups().items():
        try:
            plans[name] = Plan(table.cases(name, rows), options)
        except TooFew as error:
            left_out.append(f"Subgroup {name!r} is left out: {str(error).rstrip('.')}.")
        except InputError as error:
            raise InputError(f"In subgroup {name!r}: {error}") from None
    if not plans:
        raise InputError(f"No subgroup can be analysed. {' '.join(left_out[:3])}")
    return plans, left_out
