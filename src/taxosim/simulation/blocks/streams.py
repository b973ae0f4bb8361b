"""Random streams, addressed by (seed, the cell's levels by name, replication, purpose).

``SeedSequence`` turns the seed and the purpose's names into the key of a Philox generator. Philox
is counter-based: its four words at a counter are a function of the key and that counter alone. A
sample's counter is a hash of its cell's levels in the upper 192 bits, and its replication in the
lower 64. So a batch is addressed by one vectorised call for each cell, where a ``SeedSequence`` for
each sample would cost as much as a light sample itself.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator, Philox, SeedSequence
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

from taxosim.simulation.spec.design import Design

VERSION = 2
"""Part of every fingerprint: raise it with any change to streams, draws or the order of cells."""
BY_NUMBER = 1
"""The version of runs begun in format 1, in which a sample's counter is its number."""
# Shards skip replications. Across a gap up to this, drawing on is quicker than jumping.
_GAP = 32

Streams = Callable[[str], Generator]
"""Gives a fresh generator for a purpose, addressed by (seed, cell, replication, block, purpose)."""


class Addresses:
    """Where some samples lie in every stream: in the cell ``cells[i]``, at ``replications[i]``."""

    def __init__(
        self,
        seed: int,
        replications: NDArray[np.int64],
        cells: NDArray[np.int64],
        hashes: dict[int, int],
    ) -> None:
        self._seed, order = seed, np.lexsort((replications, cells))
        replications, cells = replications[order], cells[order]
        opens = (np.diff(cells, prepend=-1) != 0) | (np.diff(replications, prepend=0) > _GAP)
        first, stretch = replications[opens], np.cumsum(opens) - 1
        lengths = replications[np.roll(opens, -1)] - first + 1
        self._stretches = [
            ((hashes[cell] << 64) + start, length)
            for cell, start, length in np.column_stack([cells[opens], first, lengths]).tolist()
        ]
        self._places = np.empty(len(order), dtype=np.intp)
        self._places[order] = (np.cumsum(lengths) - lengths - first)[stretch] + replications

    def words(self, *names: str) -> NDArray[np.uint64]:
        """Four random 64-bit words for each sample, as an array of shape (samples, 4)."""
        address = np.frombuffer(hashlib.sha256(json.dumps(names).encode()).digest(), "<u4")
        philox = Philox(SeedSequence(self._seed, spawn_key=address.tolist()))
        words, at = [np.empty(0, np.uint64)], 0
        for counter, length in self._stretches:
            words.append(philox.advance((counter - at) % 2**256).random_raw(4 * length))
            at = counter + length
        return np.concatenate(words).reshape(-1, 4)[self._places]


@dataclass(frozen=True)
class Addressing:
    """How the samples of a study find their random numbers."""

    seed: int
    design: Design
    version: int = VERSION

    def of(self, samples: NDArray[np.int64]) -> Addresses:
        if self.version == BY_NUMBER:
            return Addresses(self.seed, samples, np.zeros_like(samples), {0: 0})
        replications, cells = np.divmod(samples, len(self.design.cells))
        hashes = {
            cell: int.from_bytes(
                hashlib.sha256(self.design.stream_name(cell).encode()).digest()[:24]
            )
            for cell in np.unique(cells).tolist()
        }
        return Addresses(self.seed, replications, cells, hashes)


class _Seed(ISpawnableSeedSequence):
    """A row of words that are random already, in the shape in which numpy takes a seed."""

    _parent: SeedSequence | None = None

    def __init__(self, words: NDArray[np.uint64], row: int) -> None:
        self._words, self._row = words, row

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        if n_words <= 4 and dtype is np.uint64:
            return self._words[self._row, :n_words]
        return SeedSequence(self._words[self._row]).generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        # Generator.spawn and scipy.stats.qmc call this.
        self._parent = self._parent or SeedSequence(self._words[self._row])
        return self._parent.spawn(n_children)


class BatchStreams:
    """The streams of one block, for each sample of a batch."""

    kind = Generator

    def __init__(self, addresses: Addresses, *names: str) -> None:
        self._addresses, self._names = addresses, names
        self._words: dict[str, NDArray[np.uint64]] = {}

    def words(self, purpose: str) -> NDArray[np.uint64]:
        """The words of every sample for a purpose."""
        if purpose not in self._words:
            self._words[purpose] = self._addresses.words(*self._names, purpose)
        return self._words[purpose]

    def for_rows(self, purpose: str) -> Callable[[int], Generator]:
        """Gives the generator of each row for a purpose."""
        words, kind = self.words(purpose), self.kind
        return lambda row: kind(SFC64(_Seed(words, row)))  # type: ignore[arg-type]

    def of(self, row: int) -> Streams:
        """The streams of the sample in this row of the batch."""
        return lambda purpose: self.for_rows(purpose)(row)


def sample_streams(seed: int, sample: int, *names: str) -> Streams:
    """The streams of one sample outside any design, under an address of stable names."""
    return BatchStreams(Addresses(seed, np.array([sample]), np.array([0]), {0: 0}), *names).of(0)
