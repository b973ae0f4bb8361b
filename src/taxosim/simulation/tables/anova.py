"""Least squares for crossed categorical variables, in designs of any balance."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.simulation.tables.estimates import Floats
from taxosim.simulation.tables.grouping import combined

MAX_TERMS, MAX_COLUMNS = 500, 3000
_BLOCK = 50_000

Term = tuple[int, ...]
"""The variables of a main effect or an interaction."""


class Fit(NamedTuple):
    coefficients: Floats
    rank: int
    explained: float
    chance: float
    """The sum of squares that it would explain of noise alone, once ``learn_noise`` is called."""


class LinearModel:
    """The normal equations of all terms, from which any model of some of them is fitted.

    Each variable has codes from 0. Level 0 is the reference, so a model needs the terms that its
    terms contain.
    """

    def __init__(self, codes: Sequence[NDArray[np.intp]], terms: Sequence[Term], y: Floats) -> None:
        from scipy import sparse

        self._cells, examples = combined(codes)
        levels, sizes = [own[examples] for own in codes], [int(own.max()) for own in codes]
        self._columns: dict[Term, NDArray[np.intp]] = {(): np.arange(1)}
        width = 1
        for term in terms:
            if (width := width + (count := math.prod(sizes[at] for at in term))) > MAX_COLUMNS:
                raise InputError(
                    f"effects fits {MAX_COLUMNS:,} coefficients at most: lower order, or name "
                    "fewer factors, or bin them as in n:4"
                )
            self._columns[term] = np.arange(width - count, width)
        self._noise: Floats | float = 0.0
        counts, sums = np.bincount(self._cells), np.bincount(self._cells, y)
        self._blocks, self._products, self._sums = [], np.zeros((width, width)), np.zeros(width)
        for start in range(0, examples.size, _BLOCK):
            rows = slice(start, start + _BLOCK)
            places = np.zeros((len(self._columns), len(counts[rows])), dtype=np.int32)
            present = np.ones(places.shape, dtype=bool)
            for place, there, (term, columns) in zip(
                places, present, self._columns.items(), strict=True
            ):
                for at in term:
                    place[:] = place * sizes[at] + levels[at][rows] - 1
                    there &= levels[at][rows] > 0
                place += columns[0]
            starts = np.append(0, present.sum(axis=0).cumsum()).astype(np.int32)
            entries = np.ones(starts[-1]), places.T[present.T], starts
            self._blocks.append(block := sparse.csr_array(entries, (places.shape[1], width)))
            self._products += (block.T @ block.multiply(counts[rows, None])).toarray()
            self._sums += block.T @ sums[rows]

    def learn_noise(self, residuals: Floats, df: float, draws: NDArray[np.intp] | None) -> None:
        """Where values of one draw go together, their covariances count, as in a sandwich."""
        from scipy import sparse

        self._noise = float(residuals @ residuals) / df
        if draws is not None:
            scores = sparse.csr_array((residuals, (draws, self._cells))) @ sparse.vstack(
                self._blocks
            )
            self._noise = (scores.T @ scores).toarray() * residuals.size / df

    def fit(self, terms: Sequence[Term]) -> Fit:
        """Pivoting leaves out the columns that empty cells or confounding make redundant."""
        from scipy.linalg import cho_solve, lapack

        columns = np.concatenate([self._columns[term] for term in [(), *terms]])
        columns = columns[self._products.diagonal()[columns] > 0]
        scale = self._products.diagonal()[columns] ** -0.5
        scaled = self._products[np.ix_(columns, columns)] * scale * scale[:, None]
        factor, order, rank, _ = lapack.dpstrf(scaled, tol=1e-10)
        kept, coefficients = order[:rank] - 1, np.zeros_like(self._sums)
        root, columns, scale = (factor[:rank, :rank], False), columns[kept], scale[kept]
        coefficients[columns] = cho_solve(root, self._sums[columns] * scale) * scale
        if isinstance(self._noise, float):
            chance = self._noise * rank
        else:
            noise = self._noise[np.ix_(columns, columns)] * scale * scale[:, None]
            chance = cho_solve(root, noise, check_finite=False).trace()
        return Fit(coefficients, int(rank), float(coefficients @ self._sums), float(chance))

    def fitted(self, fit: Fit) -> Floats:
        """For each sample."""
        return np.concatenate([block @ fit.coefficients for block in self._blocks])[self._cells]
