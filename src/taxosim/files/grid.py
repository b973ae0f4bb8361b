"""From rows of text cells to a table: its header, its data, and the notes and totals below them.

Delimited files and workbooks share this part.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from taxosim.errors import InputError
from taxosim.files.columns import (
    KEY,
    Origin,
    holds_numbers,
    is_number,
    is_word,
    numbers,
    place,
    shown_mark,
    tidy,
)
from taxosim.files.limits import check_size
from taxosim.text import counted

HEAD = 200
"""How many rows are searched for the header, the separator and the decimal mark."""

ROW_NAMES = "row name"
_CELLS_AT_ONCE = 50_000
_LONG = 2000
"""Up to so many rows are read too quickly to need a preview."""
_SUMMARY = re.compile(
    r"((grand )?totals?|sum|overall|pooled|mean|average|median|sd|stdev|min(imum)?|max(imum)?):?",
    re.IGNORECASE,
)

Line = tuple[int, list[str]]
"""A row's line in the file, counted from 1, and its cells."""
Preview = Callable[[pd.DataFrame], None]
"""Gets the first rows of a long table, and may refuse it before the rest is read."""


class NoHeader(InputError):
    """A file starts with data. Only some commands can do without names."""


def table_from_rows(
    rows: Iterable[Line],
    source: Origin,
    *,
    height: int,
    header: bool = True,
    preview: Preview = lambda start: None,
) -> pd.DataFrame:
    """The table among about ``height`` rows, as text, indexed by line."""
    remaining = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(remaining, HEAD))
    if not head:
        raise InputError(f"{source.name} is empty.")
    top = _find_header(head, source.name, source.unit) if header else _insert_header(head)
    (line, first), body = head[top], head[top + 1 :]
    extra = _further_headers(first, body) if header else 0
    if extra:
        first = _with_items(first, body[0][1])
    further, body = [line for line, _ in body[:extra]], body[extra:]
    names = _told_apart(_column_names(first, body), body)
    check_unique(names, f"{source.name}, {source.unit} {line}")
    check_size(source.name, rows=height - line, columns=len(names))

    shown = shown_mark(cell.strip() for _, cells in body for cell in cells)
    source = replace(source, decimal=source.decimal if source.declared else shown or source.decimal)

    footer: list[Line] = []
    even = _even(_above_notes(body, remaining, len(names), footer), names, source)
    start = list(islice(even, _LONG))
    if len(start) == _LONG:
        glimpse = _name_columns(_gather(iter(start), names), names)[0]
        glimpse.attrs[KEY] = source
        preview(glimpse)
    frame = _gather(chain(start, even), names)
    if frame.empty:
        raise InputError(f"{source.name} has a header on {source.unit} {line} but no data.")
    frame, notes = _name_columns(frame, names)
    data = _without_summaries(frame)
    below = [*frame.index[len(data) :], *(line for line, _ in footer)]
    if top:
        notes.append(_left_out(source, [line for line, _ in head[:top]], "above the header"))
    if further:
        notes.append(_left_out(source, further, "as further headers"))
    if below:
        notes.append(_left_out(source, below, "as notes or summaries below the data"))
    data.attrs[KEY] = replace(source, notes=tuple(notes))
    _refuse_totals(data)
    return data


def _filled(cells: Sequence[str]) -> list[str]:
    """The cells that are not blank."""
    return [cell for cell in cells if cell.strip()]


def _find_header(head: Sequence[Line], name: str, unit: str) -> int:
    """The position of the header: the fullest row of words above the first full row of data."""
    rows = [_filled(cells) for _, cells in head]
    widest = max(map(len, rows))
    wide = [position for position, row in enumerate(rows) if 2 * len(row) > widest]
    header = wide[0]
    for position in wide[1:]:
        row = rows[position]
        if all(map(is_word, row)):
            if len(row) > len(rows[header]):
                header = position
        elif len(row) == widest or 2 * sum(map(is_number, row)) > widest:
            break
    if 2 * sum(map(is_word, rows[header])) > len(rows[header]):
        return header
    data = f"{unit} {head[header][0]} starts with {rows[header][:4]}"
    if header:
        raise NoHeader(
            f"{name}: {data}, and has {len(rows[header])} fields. But {unit} "
            f"{head[header - 1][0]} above it has {counted(len(rows[header - 1]), 'field')}. Give "
            "each column a name, and put the same separator between the names as between the "
            "values: one tab, say, and not spaces."
        )
    raise NoHeader(
        f"{name} has no header: {data}. Put a row of column names, which are not numbers, above "
        "the data."
    )


def _insert_header(head: list[Line]) -> int:
    """Puts x1, x2, ... above the first row that is no title, and gives that position."""
    width = max(len(cells) for _, cells in head)
    top = next((at for at, (_, cells) in enumerate(head) if not _is_note(cells, width)), 0)
    line, cells = head[top]
    head.insert(top, (line - 1, [f"x{place}" for place in range(1, len(cells) + 1)]))
    return top


def _further_headers(header: Sequence[str], body: Sequence[Line]) -> int:
    """How many rows below the names describe the columns, as survey tools' questions do.

    Such a row has only words, and none that a case has in that column. Two of them stand above a
    column of numbers, or repeat its name. Qualtrics marks its last such row.
    """
    for count, (_, cells) in enumerate(body[:2], 1):
        if any(cell.lstrip().startswith('{"ImportId"') for cell in cells):
            return count
    if len(body) < 2 or any(map(is_number, body[0][1])):
        return 0
    columns = zip_longest(header, *(cells for _, cells in body), fillvalue="")
    words = [(name, cell, below) for name, cell, *below in columns if is_word(cell)]
    if any(cell in below for _, cell, below in words):
        return 0
    signs = (_letters(x) == _letters(cell) != "" or _mostly_numbers(y) for x, cell, y in words)
    return int(sum(signs) > 1)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return sum(map(is_number, cells)) > sum(map(is_word, cells))


def _with_items(header: Sequence[str], second: Sequence[str]) -> list[str]:
    """A question that spans several columns has the names of its items in the second header."""
    pairs = [(tidy(name), tidy(item)) for name, item in zip_longest(header, second, fillvalue="")]
    unnamed = [bool(item and not name) for name, item in pairs] + [False]
    uses = Counter(chain(*pairs))
    names = []
    for at, (name, item) in enumerate(pairs):
        if item and (unnamed[at] or unnamed[at + 1]):
            name = item if uses[item] == 1 else f"{item} (column {at + 1})"
        names.append(name)
    return names


def _letters(cell: str) -> str:
    return "".join(filter(str.isalpha, cell.lower()))


def _told_apart(names: list[str], body: Sequence[Line]) -> list[str]:
    """Forms repeat questions such as ``Comments``. Columns of words get their place added."""
    repeated = {name for name, count in Counter(names).items() if name and count > 1}
    for _, cells in body:
        pairs = zip(names, cells, strict=False)
        repeated -= {name for name, cell in pairs if name in repeated and is_number(cell)}
    return [f"{n} (column {place})" if n in repeated else n for place, n in enumerate(names, 1)]


def _column_names(header: Sequence[str], body: Sequence[Line]) -> list[str]:
    """The names, with an empty one for R's row names, above which ``write.table`` puts no cell."""
    names = [tidy(cell) for cell in header]
    longer = [cells for _, cells in body if len(cells) == len(names) + 1]
    if (
        2 * len(longer) > len(body)
        and all(cells[-1].strip() for cells in longer)
        and len({cells[0] for cells in longer}) == len(longer) > 1
    ):
        return ["", *names]
    return names


def check_unique(names: Sequence[str], where: str) -> None:
    """Refuse a name that two columns share."""
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            positions = " and ".join(str(i) for i, other in enumerate(names, 1) if other == name)
            raise InputError(
                f"{where}: columns {positions} are both named {name!r}. Give each its own name."
            )


def _above_notes(
    start: list[Line], rest: Iterable[Line], width: int, footer: list[Line]
) -> Iterator[Line]:
    """Holds back rows that look like notes until more data follow. The rest stay in ``footer``."""
    # Someone who broke off a survey leaves a few words too, but words that full rows have there.
    full = (cells for _, cells in start if not _is_note(cells, width))
    answers = {each for cells in full for each in enumerate(cells) if each[1].strip()}
    started = False
    for row in chain(start, rest):
        if started and _is_note(row[1], width) and answers.isdisjoint(enumerate(row[1])):
            footer.append(row)
            continue
        if footer:
            yield from footer
            footer.clear()
        started = True
        yield row


def _even(rows: Iterable[Line], names: list[str], source: Origin) -> Iterator[Line]:
    """Rows of the header's length. A cell too many or too few would shift its neighbours."""
    width = len(names)
    named = max(position for position, name in enumerate(names, 1) if name)
    for line, cells in rows:
        if len(cells) == width:
            yield line, cells
        elif len(cells) >= named and not _filled(cells[named:]):
            yield line, cells[:named] + [""] * (width - named)
        else:
            raise InputError(
                f"{source.name}, {source.unit} {line} has {len(cells)} fields, but the header has "
                f"{named}: {cells[:8]}. Give every row one field for each column, and put quotes "
                "around a value that contains the separator."
            )


def _gather(rows: Iterator[Line], names: list[str]) -> pd.DataFrame:
    """Moves the cells into Arrow piece by piece: as Python strings they take ten times the room."""
    width = len(names)
    lines: list[int] = []
    pieces: list[list[pa.Array]] = [[] for _ in names]
    while piece := list(islice(rows, _CELLS_AT_ONCE // width + 1)):
        lines.extend(line for line, _ in piece)
        cells = pa.array([cells for _, cells in piece], pa.list_(pa.large_string())).flatten()
        for position, column in enumerate(pieces):
            column.append(cells.take(np.arange(position, len(cells), width)))
    columns = [pa.chunked_array(column, pa.large_string()) for column in pieces]
    return pd.DataFrame(
        {
            position: pd.arrays.ArrowStringArray(column)
            for position, column in enumerate(columns)
            if names[position] or pc.any(pc.not_equal(pc.utf8_trim_whitespace(column), "")).as_py()
        },
        index=pd.Index(lines, dtype="int64"),
        copy=False,
    )


def _name_columns(frame: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """Names the columns. One without a name is R's or pandas' row names, or is named by place."""
    positions = [int(position) for position in frame.columns]
    given = [names[position] or f"column {position + 1}" for position in positions]
    frame = frame.set_axis(given, axis="columns")
    notes = []
    if not names[positions[0]] and frame[given[0]].is_unique:
        notes.append("The first column has no name and was taken for row names.")
        if frame[given[0]].str.strip().str.isdigit().all():
            frame = frame.iloc[:, 1:]
        elif not holds_numbers(frame, given[0]):
            frame = frame.rename(columns={given[0]: ROW_NAMES})
        else:
            notes.clear()
    check_unique(list(frame.columns), "the header")
    return frame, notes


def _left_out(source: Origin, lines: list[int], why: str) -> str:
    span = f" {lines[0]}" if len(lines) == 1 else f"s {lines[0]} to {lines[-1]}"
    return f"Left out {source.unit}{span} of {source.name}, {why}."


def _is_note(cells: list[str], width: int) -> bool:
    """Whether a row at the foot of a table holds words only, and not one for each column."""
    if not all(is_word(cell) for cell in cells if cell.strip()):
        return False
    return len(cells) != width or 2 * len(_filled(cells)) <= width


def _without_summaries(frame: pd.DataFrame) -> pd.DataFrame:
    """The table without last rows that are labelled ``Total``, ``Mean`` and the like."""
    found: list[str] = []
    while len(found) < len(frame) - 1:
        last = frame.iloc[-1 - len(found)]
        column, label = next((name, cell.strip()) for name, cell in last.items() if cell.strip())
        # A label that other rows have too is a group's name.
        if not _SUMMARY.fullmatch(label) or (frame[str(column)] == last[str(column)]).sum() > 1:
            break
        found.append(label.lower())
    # Alone, these two are more likely to be people.
    return frame if found in (["max"], ["min"]) else frame.iloc[: len(frame) - len(found)]


def _refuse_totals(frame: pd.DataFrame) -> None:
    """Refuse a last row that sums the others, whatever its label."""
    columns = [str(name) for name, cell in frame.iloc[-1].items() if is_number(cell)]
    if len(frame) > 3 and len(columns) > 1 and all(_sums(frame, name) for name in columns):
        raise InputError(
            f"{place(frame, frame.index[-1])} is the sum of the rows above it. "
            "Delete it if it is a row of totals; if it is data, move it up."
        )


def _sums(frame: pd.DataFrame, column: str) -> bool:
    try:
        values = numbers(frame, column)
    except InputError:
        return False
    return bool(np.isclose(np.nansum(values[:-1]), values[-1]))
