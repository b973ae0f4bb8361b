"""R's files. Only the table that is asked for is converted, so a workspace may hold anything."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.files.columns import listing
from taxosim.files.grid import check_unique
from taxosim.files.limits import check_size
from taxosim.files.typed import DAY, reading, times_as_text, with_origin
from taxosim.files.workbook import find_sheet
from taxosim.options import named

R_ENDINGS = (".rds", ".rdata", ".rda")

_UNITS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY, "weeks": 7 * DAY}
_VECTORS = ("LGL", "INT", "REAL", "STR")
_LABELS = ("labels", "value.labels")
"""Where haven and sjlabelled keep value labels, and where foreign does."""
_REMEDY = (
    'In R, save the table alone with saveRDS(table, "data.rds", compress = "gzip"): zstd '
    "compression and some fitted models cannot be read. Or export it as CSV."
)


class _Object:
    """A node of rdata's tree. Its parts are converted when they are asked for."""

    def __init__(self, node: Any, encoding: str) -> None:
        self._node, self._encoding = node.referenced_object or node, encoding
        self.kind: str = self._node.info.type.name

    def _text(self, node: Any) -> Any:
        from rdata.conversion import convert_char

        return convert_char(node, default_encoding=self._encoding)

    def _pairs(self, node: Any) -> dict[str, "_Object"]:
        found = {}
        while node is not None and node.tag is not None:
            name = self._text((node.tag.referenced_object or node.tag).value)
            found[name], node = _Object(node.value[0], self._encoding), node.value[1]
        return found

    @cached_property
    def attributes(self) -> dict[str, "_Object"]:
        return self._pairs(self._node.attributes)

    @cached_property
    def values(self) -> Any:
        """Floats with NaN, texts with None, or a list's elements."""
        stored = self._node.value
        if self.kind == "STR":
            return np.array([self._text(each) for each in stored], object)
        if self.kind in _VECTORS:
            return np.ma.filled(np.ma.asarray(stored, float), np.nan)
        return [_Object(each, self._encoding) for each in stored] if self.kind == "VEC" else []

    def attribute(self, name: str) -> list[Any]:
        return list(self.attributes[name].values) if name in self.attributes else []

    def members(self) -> dict[str, "_Object"]:
        """What a workspace or a list holds, by name."""
        if self.kind == "LIST":
            return self._pairs(self._node)
        if self.kind != "VEC":
            return {}
        return dict(zip(self.attribute("names"), self.values, strict=False))

    @property
    def is_frame(self) -> bool:
        return self.kind == "VEC" and "data.frame" in self.attribute("class")

    @property
    def is_matrix(self) -> bool:
        flat = self.kind in _VECTORS and len(self.attribute("dim")) == 2
        return flat and "table" not in self.attribute("class")

    @property
    def shape(self) -> tuple[int, int]:
        if self.is_matrix:
            rows, columns = self.attribute("dim")
            return int(rows), int(columns)
        names = self.attributes["row.names"]
        # R stores the row names 1 to n as NA and ±n.
        counted = names.kind == "INT" and np.isnan(names.values).any()
        return abs(int(names.values[1])) if counted else len(names._node.value), len(self.values)


class _Column(NamedTuple):
    name: str
    values: Any
    labels: dict[Any, str]


def read_r(path: Path, sheet: str | int | None) -> pd.DataFrame:
    """The data frame or matrix in an R file. Factors are text, whose order may be any."""
    from rdata.parser import parse_file

    # It warns where a file's ending does not say whether it is a workspace.
    with reading(path, "an R", _REMEDY), warnings.catch_warnings(action="ignore"):
        parsed = parse_file(path)
        table = _choose(_Object(parsed.object, parsed.extra.encoding or "utf-8"), path, sheet)
        rows, width = table.shape
        check_size(str(path), rows=rows, columns=width)
        columns = list(_columns(table, "", rows))
    check_unique([each.name for each in columns], str(path))
    frame = pd.DataFrame({each.name: each.values for each in columns}, copy=False)
    return with_origin(frame, path, {each.name: each.labels for each in columns if each.labels})


def _choose(content: _Object, path: Path, sheet: str | int | None) -> _Object:
    objects = {path.stem: content} if content.is_frame or content.is_matrix else content.members()
    frames = [name for name, each in objects.items() if each.is_frame]
    matrices = [name for name, each in objects.items() if each.is_matrix]
    if not frames and not matrices:
        raise InputError(f"{path} holds no data frame. Save your data with as.data.frame().")
    if sheet is not None:
        return objects[find_sheet(frames + matrices, path, sheet)]
    first, *others = frames or matrices
    if others:
        raise InputError(
            f"{path} holds the tables {listing([first, *others])}. Choose one with "
            f"{named('sheet')}."
        )
    return objects[first]


def _columns(part: _Object, name: str, rows: int) -> Iterator[_Column]:
    """A matrix or a frame within a frame becomes several columns, named as R prints them."""
    prefix = f"{name}." if name else ""
    if part.is_frame:
        for at, (own, each) in enumerate(zip(part.attribute("names"), part.values, strict=True)):
            yield from _columns(each, prefix + (own or f"V{at + 1}"), rows)
    elif part.is_matrix and (part.shape[1] > 1 or not name):
        dimnames = part.attribute("dimnames")
        given = list(dimnames[1].values) if dimnames else []
        values = _vector(part)
        for at in range(part.shape[1]):
            own = (given and given[at]) or f"{'' if name else 'V'}{at + 1}"
            yield _Column(f"{prefix}{own}", values[at * rows : (at + 1) * rows], _labels(part))
    elif part.kind in _VECTORS and len(part.values) == rows:
        yield _Column(name, _vector(part), _labels(part))
    else:
        yield _Column(name, pd.array(["<list>"] * rows, "string"), {})


def _labels(vector: _Object) -> dict[Any, str]:
    given = [vector.attributes[name] for name in _LABELS if name in vector.attributes]
    return {
        code: label
        for codes in given
        for code, label in zip(codes.values, codes.attribute("names"), strict=False)
        if not pd.isna(code)
    }


def _vector(vector: _Object) -> Any:
    """Numbers or texts. What SPSS declared missing is missing."""
    values, classes = vector.values, vector.attribute("class")
    if "POSIXct" in classes and (zone := next(iter(vector.attribute("tzone")), "")):
        times = pd.to_datetime(values, unit="s", utc=True, errors="coerce").tz_convert(zone)
        values = (times.tz_localize(None) - pd.Timestamp(0)).total_seconds().to_numpy()
    if "Date" in classes or "POSIXct" in classes:
        return times_as_text(values, ("1970-01-01", DAY if "Date" in classes else 1))
    if "difftime" in classes:
        return times_as_text(values, (None, _UNITS[vector.attribute("units")[0]]))
    if "integer64" in classes:  # whole numbers in the bits of doubles; as text they stay exact
        whole = values.view(np.int64)
        values = np.where(whole == np.iinfo(np.int64).min, np.array(None), whole.astype(str))
    elif "factor" in classes:
        levels = np.array([None, *vector.attribute("levels")], object)
        values = levels[np.nan_to_num(values).astype(int)]
    column = pd.Series(values, dtype="string" if values.dtype == object else float)
    absent = column.isin(vector.attribute("na_values"))
    if ends := vector.attribute("na_range"):
        absent |= column.between(*ends).fillna(False)
    column = column.mask(absent)
    return column.array if values.dtype == object else column.to_numpy()
