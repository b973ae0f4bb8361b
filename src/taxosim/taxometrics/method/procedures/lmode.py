"""L-Mode (Waller and Meehl 1998): the density of the scores on the indicators' first factor."""

import math

import numpy as np

from taxosim.taxometrics.method.curves import (
    Curve,
    Curves,
    CurveSet,
    Procedure,
    others,
    vertical_fit,
)
from taxosim.taxometrics.method.indicators import Floats, Indicators, Samples
from taxosim.taxometrics.method.settings import Settings

GRID = np.linspace(-5, 5, 501)
"""Where the densities are evaluated for the ``grid`` fit."""


def _curves(samples: Samples, data: Indicators, settings: Settings, panels: bool) -> CurveSet:
    from taxosim.taxometrics.method.kernels.lmode import POINTS, lmode_curves

    count, shape = len(samples.values), samples.shape
    y, grids = np.zeros((count, POINTS), np.float32), np.empty((count, 3))
    if settings.lmode_fit == "grid":
        lmode_curves(samples.values, data.n, GRID[0], GRID[1] - GRID[0], y, grids)
        return {"lmode": Curves(GRID, y.reshape(*shape, 1, -1)[..., : len(GRID)])}
    lmode_curves(samples.values, data.n, 0.0, 0.0, y, grids)
    mean = np.add.reduce(grids.reshape(*shape, 3), axis=-2) / shape[-1]
    x = mean[..., :1] + mean[..., 1:2] * np.arange(POINTS, dtype=np.float64)
    return {"lmode": Curves(x, y.reshape(*shape, 1, -1))}


def _fit(data: Curve, simulated: Curve, settings: Settings) -> Floats:
    from taxosim.taxometrics.method.kernels.nearest import nearest_fits

    if settings.lmode_fit == "grid":
        return vertical_fit(data, simulated, settings)
    rows = (each.reshape(-1, each.shape[-1]) for each in simulated)
    return nearest_fits(*data, *rows).reshape(simulated[1].shape[:-1])


def modes(x: Floats, y: Floats, settings: Settings) -> list[float]:
    """Where the highest local maximum lies on the left, and on the right, if there is one."""
    peaks = np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] >= y[2:])) + 1
    sides = peaks[x[peaks] < settings.left_mode], peaks[x[peaks] >= settings.right_mode]
    return [float(x[side[y[side].argmax()]]) for side in sides if side.size]


def base_rate(x: Floats, y: Floats, settings: Settings) -> float:
    """The mean of x² / (1 + x²) at the left mode and 1 / (1 + x²) at the right."""
    estimates = [(at**2 if at < 0 else 1) / (1 + at**2) for at in modes(x, y, settings)]
    return sum(estimates) / len(estimates) if estimates else math.nan


def _wording(settings: Settings) -> str:
    fit = "on a common grid" if settings.lmode_fit == "grid" else "to the nearest point"
    return (
        f"Bartlett factor scores; modes sought below {settings.left_mode:g} and above "
        f"{settings.right_mode:g}; distances {fit}"
    )


PROCEDURES = (
    Procedure(
        name="lmode",
        title="L-Mode",
        curves=_curves,
        panel=lambda k: [(others(k), ())],
        fit=_fit,
        base_rate=base_rate,
        wording=_wording,
        axes=("Factor score", "Density"),
        kernels=("lmode", "nearest"),
        fewest_indicators=3,
        options=("lmode_fit", "left_mode", "right_mode"),
        own_x=True,
    ),
)
