"""Which samples a vectorised block computes together.

A tile is the replications ``i * size`` to ``(i + 1) * size - 1`` of one cell. It is always computed
whole, so a sample's numbers depend on its address alone, and not on what else was asked for.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import Rows, Work

Samples = NDArray[np.int64]


@dataclass(frozen=True)
class Tiling:
    """Tiles are numbered as samples are, cell by cell. Without vectorised blocks each is one."""

    cells: int = 1
    size: int = 1

    @property
    def stride(self) -> int:
        """From a sample to the same place in its cell's next tile."""
        return self.cells * self.size

    def of(self, samples: Any) -> Any:
        """Their tiles."""
        return samples // self.stride * self.cells + samples % self.cells

    def place(self, samples: Any) -> Any:
        """Their positions in their tiles."""
        return samples // self.cells % self.size

    def samples(self, tiles: Any) -> Samples:
        """Those of some tiles, one tile after the other."""
        rounds, cells = np.divmod(np.atleast_1d(tiles), self.cells)
        firsts = rounds * self.stride + cells
        return np.ravel(firsts[:, None] + self.cells * np.arange(self.size))

    def gathered(self, rising: Iterator[Samples]) -> Iterator[Samples]:
        """The same samples, with each tile's side by side and in one piece."""
        if self.size == 1:
            yield from rising
            return
        waiting = [np.empty(0, np.int64)]
        for samples in filter(len, rising):
            cut = np.searchsorted(samples, boundary := samples[-1] // self.stride * self.stride)
            if cut or (len(waiting[-1]) and waiting[-1][-1] < boundary):
                yield self._sorted([*waiting, samples[:cut]])
                waiting = []
            waiting.append(samples[cut:])
        yield self._sorted(waiting)

    def _sorted(self, pieces: list[Samples]) -> Samples:
        samples = np.concatenate(pieces)
        return samples[np.argsort(self.of(samples), kind="stable")]

    def filled(self, work: Work, most: int) -> Iterator[tuple[Work, Rows, Rows]]:
        """Work on whole tiles, about ``most`` samples at a time.

        With each come the positions of the samples that were asked for: in ``work``, and in it.
        """
        tiles, firsts, inverse = np.unique(self.of(work.samples), True, True)
        order, count = np.argsort(firsts), max(most // self.size, 1)
        rank = np.argsort(order)[inverse]
        places = rank * self.size + self.place(work.samples)
        for start in range(0, len(tiles), count):
            samples = self.samples(tiles[order[start : start + count]])
            theirs = np.flatnonzero((rank >= start) & (rank < start + count))
            rows = places[theirs] - start * self.size
            wanted = np.zeros((len(samples), work.wanted.shape[1]), dtype=bool)
            wanted[rows] = work.wanted[theirs]
            yield replace(work, samples=samples, wanted=wanted), theirs, rows
