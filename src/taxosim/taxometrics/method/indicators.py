"""One data set's standardised indicators, ranked once for everything that follows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Group = NDArray[np.bool_]
"""True for each case of the putative taxon."""
Seeds = NDArray[np.uint32]
"""One for each comparison sample."""


class Samples(NamedTuple):
    """A block of samples in the kernels' layout, which ``kernels.sampling`` describes.

    Their ``shape`` is (samples,), or (populations, samples) if those of several follow each other.
    """

    values: NDArray[np.float32]
    codes: NDArray[np.uint32]
    shape: tuple[int, ...]


def canonical_order(x: Floats, taxon: Group | None = None) -> NDArray[np.intp]:
    """An order of the rows that depends on their contents alone."""
    return np.lexsort([*x.T] if taxon is None else [taxon, *x.T])


def resampled_rows(x: Floats, taxon: Group | None, rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows of a bootstrap resample, drawn again if it could form no two groups."""
    kinds = x if taxon is None else taxon
    if (kinds == kinds[0]).all():
        raise ValueError("all cases are alike, so no groups can be formed")
    while True:
        rows = rng.integers(len(x), size=len(x))
        if (kinds.take(rows, axis=0) != kinds[rows[0]]).any():
            return rows


class Indicators:
    """The columns of an (n, k) array with mean 0 and SD 1. A constant column becomes zeros."""

    def __init__(self, x: ArrayLike) -> None:
        # Late, as numba is slow to import.
        from taxosim.taxometrics.method.kernels.ranking import standardise
        from taxosim.taxometrics.method.kernels.sampling import padded

        self.z: Floats = np.array(np.asarray(x).T, dtype=np.float64, order="C")
        if self.z.ndim != 2 or not np.isfinite(self.z).all():
            raise ValueError("indicators must be an array of finite numbers, cases by indicators")
        self.k, self.n = k, n = self.z.shape
        self.order = self.z.argsort(axis=1)
        self.observed, self.levels = np.empty((k, n), np.uint64), np.empty(k, np.uint32)
        block = np.zeros((1, k + 1, padded(n)), np.float32), np.empty((1, k, n), np.uint32)
        standardise(self.z, self.order, self.observed, self.levels, *block)
        self.samples = Samples(*block, (1,))

    @property
    def ordered(self) -> NDArray[np.float32]:
        """Each indicator's values in rising order."""
        return self.observed.astype(np.uint32).view(np.float32)

    @cached_property
    def _by_total(self) -> tuple[Floats, Floats, NDArray[np.intp]]:
        # Rounding keeps equal totals of different ratings tied.
        totals = self.z.sum(axis=0).round(9)
        falling = np.sort(totals)[::-1]
        return totals, falling, np.flatnonzero(falling[1:] != falling[:-1]) + 1

    def classify(self, base_rate: float | Floats, *, smallest: int = 1) -> Group:
        """Base-rate classification (Ruscio 2009): the cases with the highest totals.

        The cut falls at the nearest boundary between distinct totals that leaves each group
        ``smallest`` cases, or as close to that as ties allow. Several base rates give a row each.
        """
        totals, falling, sizes = self._by_total
        if not sizes.size:
            raise ValueError("every case has the same total, so no groups can be formed")
        shortfall = np.maximum(smallest - np.minimum(sizes, self.n - sizes), 0)
        misses = np.abs(sizes - np.asarray(base_rate)[..., None] * self.n) + shortfall * self.n
        taxon: Group = totals > falling[sizes[misses.argmin(axis=-1)], None]
        return taxon
