"""Which samples belong to one of N equal parts of a study."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from taxosim.errors import InputError
from taxosim.options import named


@dataclass(frozen=True)
class Shard:
    """Part ``number`` of ``count`` takes one tile from every ``count`` in a row.

    Its place among them moves on whenever it would come round to the same cells again, so every
    shard gets all cells equally often. A whole run is shard 1 of 1. Without vectorised blocks a
    tile is one sample.
    """

    number: int = 1
    count: int = 1
    cells: int = 1
    tile: int = 1

    def __str__(self) -> str:
        return f"shard {self.number}/{self.count}" if self.count > 1 else "a whole run"

    def samples(self, rows: Any) -> Any:
        """The samples in these rows of the shard's cube."""
        if self.count == 1:
            return rows
        if self.tile == 1:
            return self._tiles(rows)
        rounds = self._tiles(rows // self.tile) // self.cells
        before, own = self._in_round(rounds)
        replications, turn = (rows - before * self.tile) // own, (rows - before * self.tile) % own
        cells = self._tiles(before + turn) % self.cells
        return (rounds * self.tile + replications) * self.cells + cells

    def rows(self, samples: Any) -> Any:
        """How many of its samples come before each of these. For its own, that is their row."""
        if self.count == 1:
            return samples
        rounds, place = np.divmod(samples // self.cells, self.tile)
        before, own = self._in_round(rounds)
        beside = self._before(rounds * self.cells + samples % self.cells) - before
        return before * self.tile + place * own + beside

    def share(self, size: int) -> int:
        """How many of a study's first ``size`` samples are the shard's."""
        return int(self.rows(size))

    def _tiles(self, turns: Any) -> Any:
        period = self.cells // math.gcd(self.cells, self.count)
        return turns * self.count + (self.number - 1 + turns // period) % self.count

    def _before(self, tiles: Any) -> Any:
        return tiles // self.count + (self._tiles(tiles // self.count) < tiles)

    def _in_round(self, rounds: Any) -> tuple[Any, Any]:
        """How many tiles it has before the i-th tiles of all cells, and how many of those."""
        before = self._before(rounds * self.cells)
        return before, self._before((rounds + 1) * self.cells) - before


def parse_shard(text: str, cells: int, size: int, tile: int = 1) -> Shard:
    """A shard from ``I/N``, for a study with so many cells and samples, and such tiles."""
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
    number, count = map(int, found.groups()) if found else (0, 0)
    if not 1 <= number <= count:
        raise InputError(
            f"{named('shard')} takes I/N with I from 1 to N, such as 3/20, not {text!r}"
        )
    if count > (tiles := size // (cells * tile) * cells + min(size % (cells * tile), cells)):
        what = "samples" if tile == 1 else f"tiles of {tile:,} samples"
        raise InputError(
            f"{named('shard', text)}: {tiles:,} {what} are too few for {count:,} shards"
        )
    return Shard(number, count, cells, tile) if count > 1 else Shard()
