"""How people write numbers and missing values in text."""

import re
from collections.abc import Iterable

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", "."})
"""What R, Excel, pandas, SPSS, Stata and SAS write for a missing value, in lower case."""

AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""``1,234`` is a little over one in Berlin and over a thousand in Boston."""

OTHER_MARK = {".": ",", ",": "."}
SPACES = " \u00a0\u202f'’"


def pattern(decimal: str) -> str:
    """A regular expression for a number with this decimal mark, with or without thousands."""
    mark, between = f"[{decimal}]", f"[{OTHER_MARK[decimal]}{SPACES}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+)"
    return f"[+−-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?"


NUMBER = f"(?:{pattern('.')}|{pattern(',')})"
_WITH_MARK = {mark: re.compile(pattern(mark)) for mark in OTHER_MARK}


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(form.fullmatch(cell.strip()) for form in _WITH_MARK.values())


def is_word(cell: str) -> bool:
    """Whether the cell is neither a number nor a missing value."""
    return cell.strip().lower() not in MISSING and not is_number(cell)


def shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of most of the cells that can be read in one way only, if there are any."""
    lead = 0
    for cell in cells:
        lead += bool(_WITH_MARK["."].fullmatch(cell)) - bool(_WITH_MARK[","].fullmatch(cell))
    return None if lead == 0 else "." if lead > 0 else ","
