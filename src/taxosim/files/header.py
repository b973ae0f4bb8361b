"""Finding the row of column names among the first rows of a file or sheet."""

from collections import Counter
from collections.abc import Sequence

from taxosim.errors import InputError
from taxosim.files.columns import tidy
from taxosim.files.notation import is_number, is_word

Row = tuple[int, list[str]]
"""A row's line in the file, counted from 1, and its cells."""


def filled(cells: Sequence[str]) -> list[str]:
    """The cells that are not blank."""
    return [cell for cell in cells if cell.strip()]


def find_header(head: Sequence[Row], name: str, unit: str) -> int:
    """The position of the header: the fullest row of words above the first full row of data."""
    rows = [filled(cells) for _, cells in head]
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
    if 2 * sum(map(is_word, rows[header])) <= len(rows[header]):
        raise InputError(
            f"{name} has no header: {unit} {head[header][0]} starts with {rows[header][:4]}. "
            "Put a row of column names, which are not numbers, above the data."
        )
    return header


def column_names(header: Sequence[str], body: Sequence[Row]) -> list[str]:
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
