"""What lies behind the indicators: groups or a trait, with the same covariances either way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxosim.taxometrics.method.indicators import Floats


class Latent(NamedTuple):
    """Each indicator is its ``true`` score, (k, n), plus an error with the SD ``noise``.

    The sum has mean 0 and SD about 1. ``classes`` numbers the cases' groups from 0.
    """

    true: Floats
    noise: Floats
    classes: NDArray[np.intp]

    def observed(self, rng: np.random.Generator) -> Floats:
        """(k, n) continuous indicators with normal errors."""
        return self.true + self.noise * rng.standard_normal(self.true.shape)


def standard(x: Floats) -> Floats:
    """Each row with mean 0 and SD 1."""
    centred = x - x.mean(axis=-1, keepdims=True)
    scaled: Floats = centred / np.sqrt(np.vecdot(centred, centred) / x.shape[-1] + 1e-12)[..., None]
    return scaled


def class_shares(base_rate: float, classes: int = 2) -> Floats:
    """The highest class has the base rate, and the others share the rest equally."""
    return np.append(np.full(classes - 1, (1 - base_rate) / (classes - 1)), base_rate)


def spreads(classes: NDArray[np.intp], variance_ratio: float) -> Floats:
    """Each case's SD, where the highest class has so many times the variance. They pool to 1."""
    variances = np.where(classes == classes.max(), variance_ratio, 1.0)
    found: Floats = np.sqrt(variances / variances.mean())
    return found


def latent(
    rng: np.random.Generator,
    trait: Floats,
    *,
    categorical: bool,
    shares: Floats,
    validity: Floats,
    within_r: Floats,
    variance_ratio: float = 1,
) -> Latent:
    """Ordered classes, each ``validity`` above the last, or a dimension that correlates alike.

    ``trait`` is standardised, (n,) or one row an indicator: the dimension, or the severity within
    classes. ``validity`` and ``within_r`` have one number for each indicator.
    """
    n, levels = trait.shape[-1], np.arange(len(shares))
    centred = levels - shares @ levels
    between, within = (shares @ centred**2) * validity[:, None] ** 2, within_r[:, None]
    if not categorical:
        true, noise = np.sqrt(between + within) * trait, np.sqrt((1 - within) / (1 + between))
        return Latent(true / np.sqrt(1 + between), noise, np.zeros(n, np.intp))
    classes = np.searchsorted(np.rint(shares.cumsum()[:-1] * n), rng.permutation(n), "right")
    spread = spreads(classes, variance_ratio)
    true = validity[:, None] * centred[classes] + np.sqrt(within) * trait * spread
    noise = np.sqrt((1 - within) / (1 + between)) * spread
    return Latent(true / np.sqrt(1 + between), noise, classes)


def factors(general: Floats, specific: Floats, k: int, factor_r: float) -> Floats:
    """(k, n) traits that correlate ``factor_r``: one for each row of ``specific``, in turn."""
    traits: Floats = np.sqrt(factor_r) * general + np.sqrt(1 - factor_r) * specific
    return traits[np.arange(k) % len(specific)]
