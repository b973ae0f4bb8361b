"""MAMBAC (Meehl and Yonce 1994): an output's mean above a cut on the input, minus that below."""

import math
from dataclasses import replace
from functools import partial
from itertools import permutations

from taxosim.errors import InputError
from taxosim.taxometrics.method.curves import Procedure, others, vertical_fit
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.procedures.sorted_cases import single_inputs, summed_inputs
from taxosim.taxometrics.method.settings import Settings


def base_rate(x: Floats, y: Floats, settings: Settings) -> float:
    """1 / (last / first + 1), within [0, 1] (Meehl and Yonce 1994)."""
    first, last = float(y[0]), float(y[-1])
    return min(max(first / (first + last), 0.0), 1.0) if first + last else math.nan


def _check_cases(n: int, settings: Settings) -> None:
    if n < (fewest := 2 * settings.end_cases + settings.cuts - 1):
        raise InputError(
            f"{n} cases are too few for {settings.cuts} cuts that stay {settings.end_cases} cases "
            f"from each end: MAMBAC needs {fewest} cases, or fewer cuts or end cases"
        )


def _wording(roles: str, settings: Settings) -> str:
    cuts = f"{settings.cuts} cuts, {settings.end_cases} cases from each end"
    return f"{roles}; {cuts}; tied cases averaged"


_PAIRS = Procedure(
    name="mambac",
    variant="pairs",
    title="MAMBAC",
    curves=single_inputs,
    panel=lambda k: [((i,), (j,)) for i, j in permutations(range(k), 2)],
    fit=vertical_fit,
    base_rate=base_rate,
    wording=partial(_wording, "every ordered pair of indicators as input and output"),
    axes=("Cases below the cut", "Mean difference"),
    kernels=("sorted_curves",),
    fewest_indicators=2,
    check_cases=_check_cases,
    options=("cuts", "end_cases"),
)
_COMPOSITE = replace(
    _PAIRS,
    variant="composite",
    curves=summed_inputs,
    kernels=("composites",),
    panel=lambda k: [(others(k, j), (j,)) for j in range(k)],
    wording=partial(_wording, "each indicator as output and the sum of the others as input"),
)
PROCEDURES = (_PAIRS, _COMPOSITE)
