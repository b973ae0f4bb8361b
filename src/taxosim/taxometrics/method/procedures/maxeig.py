"""MAXEIG (Waller and Meehl 1998): how much the outputs covary in windows along the input.

The measure is the largest eigenvalue of their covariance matrix, with zeros on its diagonal.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from taxosim.errors import InputError
from taxosim.taxometrics.method.curves import Procedure, others, vertical_fit
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.procedures.sorted_cases import single_inputs, summed_inputs, window
from taxosim.taxometrics.method.settings import Settings

_SMALLEST_WINDOW = 5


def base_rate(x: Floats, y: Floats, settings: Settings) -> float:
    """The mean over windows of the taxon's share, (1 ∓ √(1 − y / max y)) / 2."""
    peak = int(y.argmax())
    if y[peak] <= 0:
        return math.nan
    distance = np.sqrt(1 - np.maximum(y, 0) / y[peak])
    return float(0.5 + (distance[peak:].sum() - distance[:peak].sum()) / (2 * len(y)))


def _check_cases(n: int, settings: Settings) -> None:
    size, step = window(n, settings)
    if size < _SMALLEST_WINDOW or step < 1:
        raise InputError(
            f"{n} cases are too few for {settings.windows} windows that overlap by "
            f"{settings.overlap}: each must hold {_SMALLEST_WINDOW} cases and differ from the last"
        )


def _wording(roles: str, settings: Settings) -> str:
    windows = f"{settings.windows} windows with an overlap of {settings.overlap:g}"
    return f"{roles}; {windows}; tied cases averaged"


def _pairs(among: tuple[int, ...]) -> list[tuple[int, int]]:
    return sorted(combinations(among, 2), key=lambda pair: pair[::-1])


_EACH = Procedure(
    name="maxeig",
    variant="each",
    title="MAXEIG",
    curves=single_inputs,
    panel=lambda k: [((i,), others(k, i)) for i in range(k)],
    fit=vertical_fit,
    base_rate=base_rate,
    wording=partial(_wording, "each indicator as input and all others as outputs"),
    axes=("Input (z)", "Eigenvalue"),
    kernels=("sorted_curves",),
    fewest_indicators=3,
    check_cases=_check_cases,
    options=("windows", "overlap"),
)
_TRIPLETS = replace(
    _EACH,
    variant="triplets",
    panel=lambda k: [((i,), pair) for i in range(k) for pair in _pairs(others(k, i))],
    wording=partial(_wording, "each indicator as input with every pair of the others as outputs"),
)
_COMPOSITE = replace(
    _EACH,
    variant="composite",
    curves=summed_inputs,
    kernels=("composites",),
    panel=lambda k: [(others(k, *pair), pair) for pair in _pairs(others(k))],
    wording=partial(
        _wording, "every pair of indicators as outputs and the sum of the rest as input"
    ),
)
PROCEDURES = (_EACH, _TRIPLETS, _COMPOSITE)
