"""Light samples, many to a request. Asking for each call would cost more than the call.

This only saves time. R leaves any sample with a warning, an error or an unusual result to the
ordinary calls, which give the same numbers.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.usercode.r.functions import RFunction, loaded

_ROWS, _SECONDS = 2000, 0.2
"""The most in one request."""
LIGHT_SECONDS = 0.003
_MOST_LEFT = 0.25
"""Samples that are left are computed twice, so after this share R is no longer asked."""
_HANGING_SECONDS = 3.0


def compute_light(
    code: RFunction,
    columns: Mapping[str, Mapping[str, NDArray[Any]]],
    marks: NDArray[np.bool_],
    go_on: Callable[[], bool],
) -> NDArray[np.bool_]:
    """Fill the ``columns`` of each step's outputs, for the samples and steps that are marked.

    The steps are all those of a study, and have been bound. Returns, for the rows up to the last
    that was reached, whether each is finished.
    """
    file, finished = loaded(code.files), np.zeros(0, dtype=bool)
    steps = [file.bound.get(key) for key in columns]
    if not all(step and step.ready() for step in steps):
        return finished
    while file.light and len(finished) < len(marks) and go_on():
        rows = np.arange(len(finished), len(marks))[:_ROWS]
        plan: Sequence[Any] = [
            step.plan(rows) | {"wanted": marks[rows, at], "outputs": list(own)}
            for at, (step, own) in enumerate(zip(steps, columns.values(), strict=True))
            if step
        ]
        with file.r.within(_HANGING_SECONDS):
            flags, *results = file.r.command("light", rows + 1, plan, _SECONDS).values
        done = flags.values == 1
        for at, (own, result) in enumerate(zip(columns.values(), results, strict=True)):
            filled = np.flatnonzero(done & marks[rows[: len(done)], at])
            matrix = result.values.reshape(len(rows), len(own))
            for column, values in zip(own.values(), matrix[filled].T, strict=True):
                column[rows[filled]] = values
        finished = np.concatenate([finished, done])
        file.light = (~done).sum() <= 2 + _MOST_LEFT * len(done)
    return finished
