"""A table's columns, by name, as numbers or as labels, with messages that point into its file."""

import difflib
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.text import first_few

# A column's kind shows in its first values, and regular expressions over millions are slow.
_GLANCE = 2000
KEY = "taxosim"

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!", "."})
"""What R, Excel, pandas, SPSS, Stata and SAS write for a missing value, in lower case."""

AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
"""``1,234`` is a little over one in Berlin and over a thousand in Boston."""

OTHER_MARK = {".": ",", ",": "."}
SPACES = " \u00a0\u202f'’"


def _pattern(decimal: str) -> str:
    """A regular expression for a number with this decimal mark, with or without thousands."""
    mark, between = f"[{decimal}]", f"[{OTHER_MARK[decimal]}{SPACES}]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+)"
    return f"[+−-]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][+-]?[0-9]+)?"


NUMBER = f"(?:{_pattern('.')}|{_pattern(',')})"
_WITH_MARK = {mark: re.compile(_pattern(mark)) for mark in OTHER_MARK}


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


@dataclass(frozen=True)
class Origin:
    """Kept in a table's ``attrs``, which pandas carries through selections of rows and columns."""

    name: str = "the data"
    unit: str = "row"
    """What the index counts: ``line``, ``row`` or ``case``."""
    notes: tuple[str, ...] = ()
    """What the reader left out, as sentences. Callers show them with their warnings."""
    decimal: str | None = "."
    """The decimal mark, or None where the file does not show it."""
    declared: bool = False
    """Whether the user gave the decimal mark. Only then is ``1,234`` read as thousands."""
    value_labels: Mapping[str, Mapping[float | str, str]] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> "Origin":
        # pandas would copy all the value labels whenever a column is selected.
        return self


def coded(meanings: Mapping[Any, str]) -> dict[float | str, str]:
    """Value labels by their codes. A number counts as one even if it is stored as text."""
    return {
        code.strip() if (value := _as_float(code)) is None else value: label
        for code, label in meanings.items()
    }


def origin(frame: pd.DataFrame) -> Origin:
    """Where a table came from."""
    found = frame.attrs.get(KEY)
    return found if isinstance(found, Origin) else Origin()


def place(frame: pd.DataFrame, row: Hashable, column: str | None = None) -> str:
    """The start of a message about the row with this index label: ``a.csv, line 7, column 'x'``."""
    source = origin(frame)
    where = f"{source.name}, {source.unit} {row}"
    return where if column is None else f"{where}, column {column!r}"


def tidy(name: object) -> str:
    """A name with composed accents and single plain spaces, as it would be typed."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def plain(word: object) -> str:
    """A word as it is compared: letter case, spacing and the kind of apostrophe do not count."""
    return tidy(word).casefold().replace("’", "'")


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names in quotes, for a message."""
    return first_few(map(repr, names), most)


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The column that the user means by ``name``, whatever its letter case and spacing."""
    names = [str(column) for column in frame.columns]
    if tidy(name) in names:
        return tidy(name)
    matches = [column for column in names if _key(column) == _key(name)]
    if len(matches) == 1:
        return matches[0]
    source = origin(frame).name
    if matches:
        raise InputError(f"{source}: {name!r} could be {listing(matches)}. Spell it as one does.")
    by_key = {_key(column): column for column in names}
    nearest = difflib.get_close_matches(_key(name), by_key, n=1)
    hint = f" Did you mean {by_key[nearest[0]]!r}?" if nearest else ""
    raise InputError(f"{source} has no column {name!r}.{hint} Its columns: {listing(names, 30)}.")


def holds_numbers(frame: pd.DataFrame, column: str, *, missing: Iterable[float | str] = ()) -> bool:
    """Whether the column is meant as numbers: at least half of its values are.

    A stray word does not make it a text column. ``numbers`` then names the word.
    """
    values = frame[column]
    if pd.api.types.is_numeric_dtype(values):
        return not np.isnan(values.to_numpy(float)).all()
    text = _text(values, missing).dropna().head(_GLANCE)
    return len(text) > 0 and bool(text.str.fullmatch(NUMBER).mean() >= 0.5)


def numbers(
    frame: pd.DataFrame, column: str, *, missing: Iterable[float | str] = ()
) -> NDArray[np.float64]:
    """The column as finite floats, with NaN for empty cells, ``NA`` and the ``missing`` codes.

    A code is a number (``99`` also matches ``99.0``), a word or a value label. Any other cell
    that is not a number beyond doubt raises ``InputError``.
    """
    codes = list(missing)
    words, meanings = _word_codes(codes) - MISSING, origin(frame).value_labels.get(column, {})
    codes += [code for code, label in meanings.items() if plain(label) in words]
    values = frame[column]
    if not pd.api.types.is_numeric_dtype(values):
        values = _parse(frame, column, _text(values, codes))
    result = values.to_numpy(float, copy=True)
    for code in _numeric_codes(codes):
        result[result == code] = np.nan
    if (infinite := np.isinf(result)).any():
        _refuse(frame, column, infinite, "is not finite. Correct it or empty the cell.")
    return result


def labels(
    frame: pd.DataFrame, column: str, *, missing: Iterable[float | str] = ()
) -> NDArray[np.object_]:
    """The column as text, empty where missing. SPSS and Stata codes become their value labels."""
    codes = list(missing)
    meanings = origin(frame).value_labels.get(column, {})
    numeric, words = _numeric_codes(codes), _word_codes(codes)

    def label(cell: str) -> str:
        value = _as_float(cell)
        if value is None:
            shown = tidy(meanings.get(cell, cell))
        else:
            shown = tidy(meanings.get(value, cell.removesuffix(".0")))
        return "" if value in numeric or words & {plain(cell), plain(shown)} else shown

    values = frame[column]
    places, cells = pd.factorize(values.astype("string") if values.dtype == object else values)
    # A missing cell has the place -1.
    return np.array([*(label(str(cell).strip()) for cell in cells), ""], object)[places]


def has_code(frame: pd.DataFrame, column: str, code: str) -> NDArray[np.bool_]:
    """The rows in which declaring this code makes the column's value missing."""
    values, word = frame[column], plain(code)
    meanings = origin(frame).value_labels.get(column, {})
    codes = [code, *(each for each, label in meanings.items() if plain(label) == word)]
    if pd.api.types.is_numeric_dtype(values):
        return np.isin(values.to_numpy(float), _numeric_codes(codes))
    text = values.astype("string[pyarrow]").str.strip()
    found = _text(values, codes).isna() & _text(values, []).notna()
    spelled = text.where(_matches(text, r"-?[0-9]+([.,][0-9]*)?")).str.replace(",", ".")
    same = np.isin(spelled.astype("float64[pyarrow]").to_numpy(float), _numeric_codes(codes))
    return np.asarray(found.to_numpy(bool) | same)


def _text(values: "pd.Series[str]", missing: Iterable[float | str]) -> "pd.Series[str]":
    text = values.astype("string[pyarrow]").str.strip()
    words = _word_codes(missing)
    absent = text.str.lower().isin(words)
    if any(map(is_word, words)):
        wordy = text[_matches(text, ".*[^0-9.,-].*")].unique()
        absent |= text.isin([cell for cell in wordy if plain(cell) in words])
    return text.mask(absent)


def _parse(frame: pd.DataFrame, column: str, text: "pd.Series[str]") -> "pd.Series[float]":
    source = origin(frame)
    mark = source.decimal
    if mark is None:
        marked = text[_matches(text, ".*[.,].*") & ~_matches(text, AMBIGUOUS)]
        mark = shown_mark(marked.head(_GLANCE))
    decimal = mark or "."
    # Nearly every column is plain, and skips the slower steps.
    if not (text.isna().to_numpy() | _matches(text, rf"-?[0-9]+(?:[{mark or 0}][0-9]+)?")).all():
        _check_notation(frame, column, text, mark)
        separators = f"[+{OTHER_MARK[decimal]}{SPACES}]"
        text = text.str.replace(separators, "", regex=True).str.replace("−", "-")
    if decimal == ",":
        text = text.str.replace(",", ".")
    return text.astype("float64[pyarrow]")


def _check_notation(
    frame: pd.DataFrame, column: str, text: "pd.Series[str]", mark: str | None
) -> None:
    present = text.notna().to_numpy()
    if (unreadable := present & ~_matches(text, _pattern(mark or "."))).any():
        if is_number(text.iloc[int(unreadable.argmax())]):
            problem = (
                f"does not fit the decimal mark {mark or '.'!r} that the file is read with. "
                f"Write all numbers one way, or give the mark with {named('decimal')}."
            )
        else:
            problem = (
                "is not a number. Correct it, empty the cell if the value is missing, "
                "or delete the row if it holds no data."
            )
        _refuse(frame, column, unreadable, problem)
    if origin(frame).declared:
        return
    doubtful = _matches(text, AMBIGUOUS)
    if mark is not None:
        doubtful = doubtful & ~_matches(text, f".*[{mark}].*")
    if doubtful.any():
        problem = (
            "could have decimals or thousands. Give the file's decimal mark with "
            f"{named('decimal', 'point')} or {named('decimal', 'comma')}."
        )
        _refuse(frame, column, doubtful, problem)


def _matches(text: "pd.Series[str]", pattern: str) -> np.ndarray:
    return text.str.fullmatch(pattern).to_numpy(bool, na_value=False)


def _refuse(frame: pd.DataFrame, column: str, wrong: np.ndarray, problem: str) -> NoReturn:
    first, count = int(wrong.argmax()), int(wrong.sum())
    value = str(frame[column].iloc[first])[:60]
    others = f" The column has {count:,} such cells." if count > 1 else ""
    raise InputError(f"{place(frame, frame.index[first], column)}: {value!r} {problem}{others}")


def _word_codes(codes: Iterable[float | str]) -> frozenset[str]:
    return MISSING | set(map(plain, codes))


def _numeric_codes(codes: Iterable[float | str]) -> list[float]:
    return [value for code in codes if (value := _as_float(code)) is not None]


def _as_float(cell: float | str) -> float | None:
    try:
        return float(cell)
    except ValueError:
        return None


def _key(name: str) -> str:
    return tidy(name).casefold().replace(" ", "")
