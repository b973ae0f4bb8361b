"""Populations of comparison data: the observed marginals and correlations, of known structure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from taxosim.taxometrics.method.indicators import Group, Indicators, Samples, Seeds
from taxosim.taxometrics.method.kernels.copula import fit_mixtures
from taxosim.taxometrics.method.kernels.normals import SEED_SHAPE
from taxosim.taxometrics.method.kernels.sampling import draw_mixtures, padded, room
from taxosim.taxometrics.method.skew import skewed_dimension


def comparison_seeds(rng: np.random.Generator, *shape: int) -> Seeds:
    """A seed for each comparison sample."""
    return rng.integers(2**32, size=(*shape, *SEED_SHAPE), dtype=np.uint32)


class Population(Protocol):
    """Anything that comparison samples can be drawn from."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Empty, unless it stands for several populations."""

    def draw(self, seeds: Seeds) -> Samples:
        """One sample of n cases for each seed. The thread's next draw overwrites them."""


class Mixture(NamedTuple):
    """A taxon and a complement, each a Gaussian copula. Without a taxon it is dimensional.

    With the ``shape`` (populations,) it stands for several. Their samples share one set of seeds,
    or have a row of seeds each.
    """

    observed: NDArray[np.uint64]
    roots: NDArray[np.float32]
    taxon_sizes: NDArray[np.int64]
    shape: tuple[int, ...]

    def draw(self, seeds: Seeds) -> Samples:
        rows = np.ascontiguousarray(seeds).reshape(-1, *seeds.shape[-3:])
        count, k, n = self.observed.shape
        draw_mixtures(rows, *self[:3], *(block := room(count * rows.shape[1], k, n)))
        return Samples(*block, (*self.shape, rows.shape[1]))


def _normal_steps(size: int) -> NDArray[np.float32]:
    quantiles = ndtri(np.arange(1, size) / size)
    steps = np.zeros((2, padded(size)), np.float32)
    steps[:, : len(quantiles)] = quantiles, np.exp(-0.5 * quantiles**2) / np.sqrt(2 * np.pi)
    return steps


_SMALL = 1024
_small_normal_steps = lru_cache(maxsize=_SMALL)(_normal_steps)


def categorical(data: Indicators, taxon: Group) -> Mixture:
    """The population fitted to the putative taxon and its complement apart; one for each row."""
    taxa = taxon.reshape(-1, data.n)
    sizes = [each for size in taxa.sum(axis=1).tolist() for each in (size, data.n - size)]
    steps = [(_small_normal_steps if size <= _SMALL else _normal_steps)(size) for size in sizes]
    fitted = Mixture(
        np.empty((len(taxa), data.k, data.n), np.uint64),
        np.zeros((len(taxa), 2, data.k, data.k), np.float32),
        np.empty(len(taxa), np.int64),
        taxon.shape[:-1],
    )
    values = data.samples.values[0]
    fit_mixtures(values, data.observed, data.order, taxa, np.concatenate(steps, 1), *fitted[:3])
    return fitted


def dimensional(data: Indicators) -> Mixture:
    """The population fitted to all cases together."""
    return categorical(data, np.zeros(data.n, np.bool_))


@dataclass(frozen=True)
class Structure:
    """A kind of comparison population."""

    name: str
    title: str
    fit: Callable[[Indicators, Any], Population]
    """To the data and their putative taxon, which a dimension ignores."""


CATEGORICAL = Structure("categorical", "Categorical comparison data", categorical)
DIMENSIONAL = Structure(
    "dimensional", "Dimensional comparison data", lambda data, _: dimensional(data)
)
SKEWED = Structure("skewed", "Skewed dimension", lambda data, _: skewed_dimension(data))
STRUCTURES = (CATEGORICAL, DIMENSIONAL, SKEWED)
