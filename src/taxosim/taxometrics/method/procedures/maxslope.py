"""MAXSLOPE (Grove 2004): the local slope of each of two indicators on the other."""

import numpy as np
from numpy.typing import NDArray

from taxosim.taxometrics.method.curves import Curves, CurveSet, Procedure, vertical_fit
from taxosim.taxometrics.method.indicators import Floats, Indicators, Samples
from taxosim.taxometrics.method.settings import Settings

_ROBUSTNESS_ROUNDS = 3


def smooth(x: Floats, y: Floats) -> Floats:
    """Lowess of y on x, which is in rising order, with bisquare weights against outliers."""
    from taxosim.taxometrics.method.kernels.lowess import lowess

    fitted = lowess(x, y, np.ones(len(x)))
    for _ in range(_ROBUSTNESS_ROUNDS):
        residuals = np.abs(y - fitted)
        reach = 6 * np.median(residuals)
        if reach <= 1e-5 * residuals.mean() + 1e-6:  # most cases lie on the curve already
            break
        fitted = lowess(x, y, np.maximum(1 - (residuals / reach) ** 2, 0) ** 2)
    return fitted


def _slopes(x: Floats, y: Floats) -> Floats:
    """The n − 1 slopes between neighbours; between tied cases the nearest defined one."""
    runs = np.diff(x)
    defined = np.flatnonzero(runs)
    if not defined.size:
        return runs
    slopes: Floats = np.diff(smooth(x, y))[defined] / runs[defined]
    return slopes[np.searchsorted((defined[1:] + defined[:-1]) / 2, np.arange(len(runs)))]


def slope_curves(samples: NDArray[np.float32]) -> tuple[Floats, NDArray[np.float32]]:
    """The x and both curves of each sample, from (samples, 2, n) values."""
    count, _, n = samples.shape
    inputs, curves = np.zeros((count, n)), np.empty((count, 2, n - 1), np.float32)
    for s, j in np.ndindex(count, 2):
        order = np.lexsort((samples[s, 1 - j], samples[s, j]))
        x, y = samples[s, j, order].astype(np.float64), samples[s, 1 - j, order].astype(np.float64)
        inputs[s] += x
        curves[s, j] = _slopes(x, y)
    return (inputs[:, 1:] + inputs[:, :-1]) / 4, curves


def _curves(samples: Samples, data: Indicators, settings: Settings, panels: bool) -> CurveSet:
    x, y = slope_curves(samples.values[:, :2, : data.n])
    x, y = x.reshape(*samples.shape, -1).mean(axis=-2), y.reshape(*samples.shape, 2, -1)
    return {"maxslope": Curves(x, y if panels else y.mean(axis=-2, keepdims=True))}


def base_rate(x: Floats, y: Floats, settings: Settings) -> float:
    """The share of cases beyond the steepest slope, or beyond the middle of a level stretch."""
    steepest = np.flatnonzero(y >= y.max() - 1e-5)
    return float((len(y) - np.median(steepest)) / (len(y) + 1))


PROCEDURES = (
    Procedure(
        name="maxslope",
        title="MAXSLOPE",
        curves=_curves,
        panel=lambda k: [((0,), (1,)), ((1,), (0,))],
        fit=vertical_fit,
        base_rate=base_rate,
        wording=lambda settings: "lowess with a span of 2/3",
        axes=("Input (z)", "Slope"),
        kernels=("lowess",),
        fewest_indicators=2,
        exactly=True,
    ),
)
