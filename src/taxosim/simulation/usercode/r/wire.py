"""R's own serialisation (version 2, native byte order), for vectors, lists and their attributes.

The format is in "R Internals", section 1.8.
"""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

SYMBOL, PAIR, TEXT, LOGICAL, INTEGER, DOUBLE, TEXTS, LIST, RAW = 1, 2, 9, 10, 13, 14, 16, 19, 24
_TYPES = {LOGICAL: np.int32, INTEGER: np.int32, DOUBLE: np.float64, RAW: np.uint8}
_NULL, _REFERENCE = 254, 255
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _LATIN_1, _UTF_8 = 0x100, 0x200, 0x400, 0x4000, 0x8000
_HEADER = b"B\n" + struct.pack("=3i", 2, 0x040000, 0x020300)
_ONE, _TWO = struct.Struct("=i"), struct.Struct("=2i")
NA_INTEGER = -(2**31)


class Vector(NamedTuple):
    """``values`` are an array, or a list of texts (None for NA) or of vectors (None for NULL)."""

    kind: int
    values: Any
    attributes: Mapping[str, "Vector"]

    def attribute(self, name: str) -> Any:
        return self.attributes[name].values if name in self.attributes else None


def dumps(value: Vector | None) -> bytes:
    parts = [_HEADER]
    _write(value, parts)
    return b"".join(parts)


def _write(value: Vector | None, parts: list[bytes]) -> None:
    if value is None:
        parts.append(_ONE.pack(_NULL))
        return
    kind, values, attributes = value
    flags = kind | _HAS_ATTRIBUTES * bool(attributes) | _IS_OBJECT * ("class" in attributes)
    parts.append(_TWO.pack(flags, len(values)))
    if kind == LIST:
        for each in values:
            _write(each, parts)
    elif kind == TEXTS:
        parts += map(_text, values)
    else:
        parts.append(np.asarray(values, _TYPES[kind]).tobytes())
    for name, attribute in attributes.items():
        parts += _TWO.pack(PAIR | _HAS_TAG, SYMBOL), _text(name)
        _write(attribute, parts)
    if attributes:
        _write(None, parts)


def _text(text: str | None) -> bytes:
    if text is None:
        return _TWO.pack(TEXT, -1)
    return _TWO.pack(TEXT | _UTF_8, len(content := text.encode())) + content


def loads(content: bytes) -> Any:
    at, symbols = len(_HEADER), list[str]()

    def read() -> Any:
        nonlocal at
        (flags,), at = _ONE.unpack_from(content, at), at + 4
        if (kind := flags & 0xFF) == _NULL:
            return None
        if kind == _REFERENCE:
            return symbols[(flags >> 8) - 1]
        if kind == SYMBOL:
            symbols.append(read())
            return symbols[-1]
        if kind == PAIR:
            return {read(): read(), **(read() or {})}
        (size,), at = _ONE.unpack_from(content, at), at + 4
        if kind == TEXT:
            start, at = at, at + max(size, 0)
            encoding = "latin-1" if flags & _LATIN_1 else "utf-8"
            return None if size < 0 else content[start:at].decode(encoding, "backslashreplace")
        values: Any
        if kind in (TEXTS, LIST):
            values = [read() for _ in range(size)]
        else:
            values = np.frombuffer(content, _TYPES[kind], size, at)
            at += values.nbytes
        return Vector(kind, values, read() if flags & _HAS_ATTRIBUTES else {})

    return read()
