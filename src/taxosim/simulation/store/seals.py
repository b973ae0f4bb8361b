"""A chunk's seal: the status of each step of each sample, and a digest of the values that it means.

A file's own checksum cannot tell whether it is as old as its neighbours. The seal can, and sample
by sample, so that data which are newer than the seal, as after a kill, cost nothing that it marks.
"""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import PENDING, Batch
from taxosim.simulation.store import chunks
from taxosim.simulation.variables import Output

_WORDS = Output("seal", "seal", dtype="uint32")
_WARNED = 4


@dataclass(frozen=True)
class Seal:
    """The arrays have the shape (samples, steps)."""

    status: NDArray[np.int8]
    warned: NDArray[np.bool_]
    digests: NDArray[np.uint32]
    checksums: Mapping[str, int]
    """Of each variable's file. While these agree, no digest needs to be computed."""


def encode_seal(identity: int, chunk: Batch, checksums: Iterable[int]) -> bytes:
    """``identity`` is the manifest's, and ``checksums`` are in the order of its variables."""
    head = [identity, *checksums]
    found = np.zeros(chunk.status.T.shape, dtype=np.uint32)
    for column, names in enumerate(chunk.steps.values()):
        if (marked := chunk.status[:, column] != PENDING).any():
            found[column] = digests((chunk.values[name] for name in names), len(marked)) * marked
    marks = (chunk.status + _WARNED * chunk.warned).T
    return chunks.encode(np.concatenate([head, marks.ravel(), found.ravel()]).astype(np.uint32))


def decode_seal(
    content: bytes | None, identity: int, names: Sequence[str], shape: tuple[int, int]
) -> Seal | None:
    """For these variables, and so many steps and samples. None if it has another identity."""
    head = 1 + len(names)
    words = chunks.decode(content, _WORDS, head + 2 * shape[0] * shape[1])
    if words is None or words[0] != identity:
        return None
    marks, found = words[head:].reshape(2, *shape).transpose(0, 2, 1)
    checksums = dict(zip(names, words[1:head].tolist(), strict=True))
    return Seal((marks % _WARNED).astype(np.int8), marks >= _WARNED, found, checksums)


def digests(arrays: Iterable[NDArray[Any]], samples: int) -> NDArray[np.uint32]:
    """32 bits for each sample, from its values in all the arrays. This is part of the format."""
    total = np.zeros(samples, dtype=np.uint64)
    for values in arrays:
        if values.dtype == object:
            words = np.array([zlib.crc32(text.encode()) for text in values.flat], dtype=np.uint64)
        else:
            bits = np.ascontiguousarray(values).view(f"u{min(values.itemsize, 8)}")
            words = bits.astype(np.uint64, copy=False)
        words = words.reshape(samples, -1)
        weights = _mixed(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) | 1
        # A product carries a difference only upwards, and round floats differ only at the top.
        total = _mixed(total + (words ^ (words >> 32)) @ weights)
    return total.astype(np.uint32)


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014), in Stafford's variant 13."""
    words = (words ^ (words >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ (words >> 31), dtype=np.uint64)
