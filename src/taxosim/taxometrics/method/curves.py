"""What a procedure is, and the curves that it draws of the data and of comparison samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxosim.taxometrics.method.indicators import Floats, Indicators, Samples
from taxosim.taxometrics.method.settings import Settings


class Curves(NamedTuple):
    """One procedure's curves for some samples.

    ``y`` is (samples, curves, points), with one curve, the panel's average, unless panels were
    asked for. ``x`` is averaged over all of them: the cases below a cut, a window's mean input,
    a factor score, or an input midway between neighbouring cases.

    The curves of several populations have one more axis in front; ``x`` only if it varies.
    """

    x: Floats
    y: NDArray[np.float32]

    def mean(self) -> Floats:
        """The average over samples and curves."""
        return average(self.y)

    def band(self) -> dict[str, Floats]:
        """The extremes and quartiles of the samples' averaged curves, point by point."""
        each = self.y[:, 0] if self.y.shape[1] == 1 else self.y.mean(axis=1)
        values = np.quantile(each, [0, 0.25, 0.75, 1], axis=0).astype(np.float64)
        return dict(zip(("min", "q1", "q3", "max"), values, strict=True))

    @staticmethod
    def join(parts: Sequence["Curves"]) -> "Curves":
        """The samples of all parts together."""
        y = np.concatenate([part.y for part in parts], axis=-3)
        return Curves(np.add.reduce([part.x * part.y.shape[-3] for part in parts]) / y.shape[-3], y)

    def of(self, population: int) -> "Curves":
        """Those of one of several populations."""
        return Curves(self.x[population] if self.x.ndim > 1 else self.x, self.y[population])


def average(curves: NDArray[np.float32]) -> Floats:
    count = curves.shape[-3] * curves.shape[-2]
    # Single precision is several times as fast, and enough for short sums.
    total = np.add.reduce(curves, axis=(-3, -2), dtype=np.float32 if count <= 32 else np.float64)
    mean: Floats = np.divide(total, count, dtype=np.float64)
    return mean


Curve = tuple[Floats, Floats]
"""x and y."""
CurveSet = dict[str, Curves]
"""Curves by ``Procedure.key``."""
Panel = list[tuple[tuple[int, ...], tuple[int, ...]]]
"""The input and the output indicators of each of a procedure's curves, in their order."""


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """All that is particular to one taxometric procedure, or to one variant of it."""

    name: str
    variant: str = ""
    title: str
    curves: Callable[[Samples, Indicators, Settings, bool], CurveSet]
    """Of (samples, the data on whose scale they are, settings, whether to keep whole panels).
    Procedures that have the same function share one call of it."""
    panel: Callable[[int], Panel]
    """For k indicators."""
    fit: Callable[[Curve, Curve, Settings], Floats]
    """The distance from the data's averaged curve to each of some others, whose y may have more
    axes in front. Their x has the first of those, if it varies."""
    base_rate: Callable[[Floats, Floats, Settings], float]
    """The taxon's share from the data's averaged curve (x, y). NaN where undefined."""
    wording: Callable[[Settings], str]
    """How it was run, for a methods paragraph."""
    axes: tuple[str, str]
    kernels: tuple[str, ...] = ()
    """The modules in ``kernels`` that it uses, so that they can be compiled beforehand."""
    fewest_indicators: int
    exactly: bool = False
    """Whether it takes no more than ``fewest_indicators`` either."""
    check_cases: Callable[[int, Settings], None] | None = None
    """Raises ``InputError`` for a number of cases that it cannot run on."""
    options: tuple[str, ...] = ()
    """The fields of ``CurveOptions`` that are its own."""
    own_x: bool = False
    """Whether comparison curves are drawn at their own x, and not point for point at the data's."""

    @property
    def key(self) -> str:
        """Its name in a spec, such as ``maxeig_each``."""
        return f"{self.name}_{self.variant}" if self.variant else self.name


def vertical_fit(data: Curve, others: Curve, settings: Settings) -> Floats:
    """The root mean square difference, point for point."""
    return root_mean_square(others[1] - data[1])


def root_mean_square(residuals: Floats) -> Floats:
    """Along the last axis."""
    return np.asarray(np.sqrt(np.add.reduce(residuals * residuals, axis=-1) / residuals.shape[-1]))


def others(k: int, *taken: int) -> tuple[int, ...]:
    """The indicators that are not taken."""
    return tuple(j for j in range(k) if j not in taken)
