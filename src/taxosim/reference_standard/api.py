"""``taxosim.reference``: read the studies, assess them, and explain what was found."""

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast, overload

from taxosim.options import takes
from taxosim.reference_standard import paper_wording, wording
from taxosim.reference_standard.assessment import assess
from taxosim.reference_standard.options import ReferenceOptions
from taxosim.reference_standard.result import ReferenceResult
from taxosim.reference_standard.studies import StudyCounts, read_studies
from taxosim.reference_standard.subgroups import ReferenceSubgroups

Keywords = ParamSpec("Keywords")


class _Reference(Protocol[Keywords]):
    """Tells editors which result to expect."""

    @overload
    def __call__(self, data: Any, *, by: str, **options: Any) -> ReferenceSubgroups: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *data: Keywords.args, **options: Keywords.kwargs) -> ReferenceResult: ...


def _typed(function: Callable[Keywords, object]) -> _Reference[Keywords]:
    return cast(_Reference[Keywords], function)


@_typed
@takes(ReferenceOptions)
def reference(options: ReferenceOptions) -> ReferenceResult | ReferenceSubgroups:
    """Judge whether the reference of several diagnostic studies is a gold standard.

    Each study compares one test with the same reference, such as a clinical interview. Two
    models are fitted to the studies' counts: the reference never errs, or it errs too. The
    verdict lets the test's accuracy differ between studies. The analysis of Botella, Huang and
    Suero, which does not, is given beside it.

    Returns
    -------
    ReferenceResult
        The verdict with its reason, the test's accuracy, and the models.
    ReferenceSubgroups
        With ``by``, or where the table holds several tests: each value of that column maps to
        its ``ReferenceResult``.

    Raises
    ------
    InputError
        If the table cannot be read, or does not hold the counts of at least two studies.

    References
    ----------
    Botella, Huang and Suero (2013), Frontiers in Psychology 4:694.
    Chu, Chen and Louis (2009), Journal of the American Statistical Association,
    doi:10.1198/jasa.2009.0017.

    Examples
    --------
    >>> result = taxosim.reference("mmse")
    >>> result.verdict, result.paper_verdict
    ('undetermined', 'imperfect_reference')
    >>> len(result.studies)
    4
    """
    results = list(map(_result, read_studies(options)))
    if results[0].by is None:
        return results[0]
    return ReferenceSubgroups({str(result.subgroup): result for result in results})


def _result(studies: StudyCounts) -> ReferenceResult:
    record = assess(studies)
    return ReferenceResult(
        **vars(record),
        reason=wording.reason(record),
        paper_reason=paper_wording.reason(record),
        warnings=[*studies.notes, *wording.cautions(record), *paper_wording.cautions(record)],
    )
