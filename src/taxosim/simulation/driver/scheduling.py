"""Which samples go into the next task."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.blocks.tiling import Tiling

TASK_SECONDS = 1.0
# Shorter tasks at the end of a run would cost more to schedule than their balance gains.
_SHORTEST_SECONDS = 0.05
_GROWTH = 8
_MEMORY = 0.9


class Pacer:
    """Sizes tasks from the measured cost of a sample, up to ``largest`` samples."""

    def __init__(self, largest: int) -> None:
        self._largest = largest
        self._trusted = 1
        self._samples = self._seconds = 0.0

    def observe(self, samples: int, seconds: float) -> None:
        self._samples = _MEMORY * self._samples + samples
        self._seconds = _MEMORY * self._seconds + seconds
        # A few samples say little about the next thousand, so sizes grow by steps.
        self._trusted = max(self._trusted, _GROWTH * samples)

    def seconds(self, samples: int) -> float:
        """What so many would take on one core; 0 while too little is known."""
        known = self._seconds > _SHORTEST_SECONDS
        return samples * self._seconds / max(self._samples, 1) if known else 0.0

    def size(self, left: int, slots: int, seconds: float = TASK_SECONDS) -> int:
        """About ``seconds`` of work, but less near the end, so that all slots finish together."""
        rate = self._samples / max(self._seconds, 1e-9)
        share = max(math.ceil(left / (2 * slots)), rate * _SHORTEST_SECONDS)
        return max(1, round(min(rate * seconds, share, self._trusted, self._largest)))


class Backlog:
    """The samples not yet handed out, read from the store as they are needed."""

    def __init__(self, pending: Iterator[NDArray[np.int64]], count: int, tiling: Tiling) -> None:
        self._source, self._tiling = tiling.gathered(pending), tiling
        self._next: NDArray[np.int64] = np.empty(0, dtype=np.int64)
        self.left = count

    def take(self, size: int) -> NDArray[np.int64]:
        """Up to ``size`` samples, and the rest of the last one's tile; none when all are out."""
        while len(self._next) < size and (more := next(self._source, None)) is not None:
            self._next = np.concatenate([self._next, more])
        tiles = self._tiling.of(self._next[size - 1 :][: self._tiling.size])
        size += int((tiles[1:] == tiles[:1]).sum())
        taken, self._next = self._next[:size], self._next[size:]
        self.left = max(self.left - len(taken), 0)
        return taken

    def put_back(self, samples: NDArray[np.int64]) -> None:
        self._next = np.concatenate([samples, self._next])
        self.left += len(samples)
