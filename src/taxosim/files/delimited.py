"""CSV, TSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from taxosim.errors import InputError
from taxosim.files.columns import Origin, is_number
from taxosim.files.grid import HEAD, Line, Preview, table_from_rows
from taxosim.files.limits import MAX_BYTES, check_size

_SEPARATORS = "\t;,| "
_QUOTED = re.compile(rf'(?<![^{_SEPARATORS}\r\n])"((?:[^"]++|"")*+)(?:"|\Z)')
_GLANCE = 100_000


def read_delimited(
    path: Path, *, decimal: str | None, header: bool, preview: Preview
) -> pd.DataFrame:
    """The table in a text file."""
    content = path.read_bytes()
    height = max(content.count(b"\n"), content.count(b"\r"))
    check_size(str(path), rows=height - 1)
    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    del content
    if len(re.findall("[\x00-\x08]", text[:_GLANCE])) > len(text[:_GLANCE]) / 100:
        raise InputError(
            f"{path} is not a text file. If it is a workbook or an SPSS or Stata file, give it "
            "its own ending (.xlsx, .sav, .dta); otherwise save it as CSV."
        )
    csv.field_size_limit(MAX_BYTES)  # an open answer may be an essay
    separator = _separator(text[:_GLANCE])
    # Where commas separate the fields, the locale's decimal mark is the point.
    usual = "." if separator in ", " else None
    source = Origin(str(path), "line", decimal=decimal or usual, declared=decimal is not None)
    # StringIO would take four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    del text
    rows = _rows(lines, separator, path)
    return table_from_rows(rows, source, height=height, header=header, preview=preview)


def _separator(start: str) -> str:
    """The separator that leaves most of the text in cells that are numbers.

    Counting fields instead would split ``1,5;2,5`` at its decimal commas. In a table of words,
    where a few numbers prove nothing, it is the one with the most cells in rows of one length.
    """
    start = _QUOTED.sub(lambda cell: cell[0] if is_number(cell[1]) else '"text"', start)
    lines = list(islice(filter(str.strip, start.splitlines()), HEAD))

    def merit(separator: str) -> tuple[float, float]:
        split = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [row for row in split if len(row) > 1]
        found = [len(cell.strip()) for row in rows for cell in row if is_number(cell)]
        in_numbers = sum(found) if 10 * sum(found) >= sum(map(len, lines)) else 0
        if separator == " ":  # Spaces also follow other separators and stand between words.
            return in_numbers / 2, 0.5 if found and not in_numbers else -1
        widths = Counter(map(len, rows))
        even = max((width * count for width, count in widths.items() if count > 1), default=0)
        return in_numbers, 0 if in_numbers else even or len(rows)

    return max(_SEPARATORS, key=merit)


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is unclosed or misplaced ({error}). "
            "Put quotes around the whole value, and double any inside it."
        ) from None
