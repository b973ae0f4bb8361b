"""The bytes of one Zarr chunk: little-endian values or UTF-8 strings, then zstd, then crc32c.

Chunks are read and written whole with Zarr's codec library, not through Zarr's arrays, which
never sync a file and take a missing chunk for the fill value.
"""

import math
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from numcodecs import Blosc, VLenUTF8, Zstd
from numpy.typing import NDArray

from taxosim.simulation.store.folder import Folder
from taxosim.simulation.variables import Output

STATUS = Output("status", "0 pending, 1 done, 2 failed", dtype="int8")
ANALYSIS_STATUS, DATA_STATUS = "analysis_status", "data_status"
SAMPLE = Output("sample", "number of the sample", dtype="int64")

ZSTD_LEVEL = 1
# The CRC-32C of any bytes followed by their own checksum.
_RESIDUE = 0x48674BC7
MAX_LENGTH = 32768
_MAX_BYTES = 4 << 20
COORDINATE_LENGTH = 1 << 20
"""Sample numbers to a chunk. They are all written at the start, and so must be few files."""


def chunk_length(variables: list[Output]) -> int:
    """Samples to a chunk: many, for few files, yet cheap to rewrite every few seconds.

    It does not depend on the size of the run, so an extended run equals one made at once.
    """
    sample_bytes = sum(variable.blank(1).nbytes for variable in variables)
    length = MAX_LENGTH
    while length > 1 and length * sample_bytes > _MAX_BYTES:
        length //= 2
    return length


def encode(values: NDArray[Any]) -> bytes:
    if values.dtype == object:
        plain = VLenUTF8().encode(values.ravel())
    else:
        plain = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
    return _with_checksum(Zstd(ZSTD_LEVEL).encode(plain))


def encode_numbers(numbers: NDArray[np.int64]) -> bytes:
    """Blosc sorts the bytes of rising numbers so that next to nothing is left of them."""
    # In one block, which several threads cannot put into another order.
    codec = Blosc("zstd", ZSTD_LEVEL, Blosc.SHUFFLE, numbers.nbytes)
    return _with_checksum(codec.encode(numbers.astype("<i8", copy=False)))


def _with_checksum(packed: bytes) -> bytes:
    value: int = google_crc32c.value(packed)
    return packed + value.to_bytes(4, "little")


def checksum(content: bytes) -> int:
    return int.from_bytes(content[-4:], "little")


def read_checked(folder: Folder, path: Path) -> bytes | None:
    """The file's bytes, or None if it is missing, cut or corrupt."""
    content = folder.read(path) or b""
    # Four zero bytes would pass as the checksum of nothing.
    return content if len(content) > 4 and google_crc32c.value(content) == _RESIDUE else None


def decode(content: bytes | None, variable: Output, length: int) -> NDArray[Any] | None:
    """The values in a checked file. None if there is none, or it is of another shape."""
    if content is None:
        return None
    plain = Zstd().decode(memoryview(content)[:-4])
    dtype, count = variable.blank(0).dtype, length * math.prod(variable.shape)
    values: NDArray[Any]
    if dtype.kind == "O" and int.from_bytes(plain[:4], "little") == count:
        values = VLenUTF8().decode(plain)
    elif dtype.kind != "O" and len(plain) == count * dtype.itemsize:
        values = np.frombuffer(plain, dtype.newbyteorder("<")).astype(dtype)
    else:
        return None
    return values.reshape(length, *variable.shape)
