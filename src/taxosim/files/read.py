"""Reading a user's table, whatever its format."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from taxosim.errors import InputError
from taxosim.files.columns import KEY, origin, tidy
from taxosim.files.delimited import read_delimited
from taxosim.files.grid import Preview, check_unique
from taxosim.files.limits import check_size
from taxosim.files.r import R_ENDINGS, read_r
from taxosim.files.typed import IN_PIECES
from taxosim.files.workbook import read_workbook
from taxosim.options import named

_TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_PREVIEW_BYTES = 4_000_000
_PREVIEW_CASES = 2000


def read_table(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    header: bool = True,
    preview: Preview = lambda start: None,
) -> pd.DataFrame:
    """The table in a file, indexed by line. A DataFrame keeps its index and is not changed.

    ``sheet`` is a name or a position from 1. ``decimal`` is ``"point"`` or ``"comma"``, for a
    file whose numbers do not show it. Cells of text files and workbooks stay text.
    Without a ``header`` their columns are x1, x2, ... ``preview`` gets the start of a large file,
    unless that is a workbook or R's, and may refuse it at once.
    """
    if decimal is not None and decimal not in _MARKS:
        raise InputError(f"{named('decimal')} is 'point' or 'comma', not {decimal!r}.")
    mark = _MARKS.get(decimal or "")
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, mark)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    path = Path(os.path.expanduser(source))
    try:
        return _from_file(path, sheet, mark, header, preview)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None


def _from_file(
    path: Path, sheet: str | int | None, decimal: str | None, header: bool, preview: Preview
) -> pd.DataFrame:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the data file itself.")
    size, ending = path.stat().st_size, path.suffix.lower()
    if size == 0 and path.is_file():
        raise InputError(f"{path} is empty.")
    check_size(str(path), size=size)
    if ending in _WORKBOOKS:
        return read_workbook(path, sheet=sheet, decimal=decimal, header=header)
    if not header and ending in (*IN_PIECES, *R_ENDINGS):
        raise InputError(f"{path} has names for its columns, so leave out {named('no_header')}.")
    if ending in R_ENDINGS:
        return _from_frame(read_r(path, sheet), decimal)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
    if read := IN_PIECES.get(ending):
        if size > _PREVIEW_BYTES:
            preview(_from_frame(read(path, _PREVIEW_CASES), decimal))
        return _from_frame(read(path, 0), decimal)
    if ending in _TEXT or not ending:
        return read_delimited(path, decimal=decimal, header=header, preview=preview)
    endings = ", ".join([*_TEXT, *_WORKBOOKS, *IN_PIECES, *R_ENDINGS])
    raise InputError(f"{path}: {ending} files cannot be read. Save the data as one of {endings}.")


def _from_frame(frame: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    source = origin(frame)
    names = [tidy(name) or f"column {place}" for place, name in enumerate(frame.columns, 1)]
    check_unique(names, source.name)
    check_size(source.name, rows=len(frame), columns=len(names))
    if names != frame.columns.tolist():
        frame = frame.set_axis(names, axis="columns")
    frame = frame.copy(deep=False)
    # Single precision stores 99.9 as 99.9000015, which would match no code and no filter.
    for name in (name for name in names if str(frame[name].dtype).lower() == "float32"):
        typed = pa.array(frame[name]).cast(pa.string())
        frame[name] = typed.cast(pa.float64()).to_numpy(zero_copy_only=False)
    if decimal:
        frame.attrs[KEY] = replace(source, decimal=decimal, declared=True)
    return frame
