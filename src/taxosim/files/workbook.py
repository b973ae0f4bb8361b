"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from taxosim.errors import InputError
from taxosim.files.columns import AMBIGUOUS, Origin, holds_numbers, tidy
from taxosim.files.grid import table_from_rows
from taxosim.options import named

_AMBIGUOUS = re.compile(AMBIGUOUS)


def read_workbook(
    path: Path, *, sheet: str | int | None, decimal: str | None, header: bool
) -> pd.DataFrame:
    """The table on the given sheet, or on the only sheet that has one."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            read = partial(_read_sheet, book, path, decimal, header)
            if sheet is None:
                return _only_table(book, path, read)
            return read(find_sheet(book.sheet_names, path, sheet))
    except CalamineError as error:
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). "
            "Save it again as .xlsx without a password, or as CSV with the ending .csv."
        ) from None
    except BaseException as error:
        # The library's panic is no Exception, and its class cannot be imported.
        if type(error).__name__ not in ("OverflowError", "PanicException"):
            raise
        raise InputError(
            f"{path} cannot be read ({error}). A cell that is formatted as a date or a duration "
            "seems to hold millions of years: format it as a number, or save the sheet as CSV."
        ) from None


def find_sheet(names: list[str], path: Path, sheet: str | int) -> str:
    """The name that the user means by a name in any letter case, or by a position from 1."""
    choices = {str(position): name for position, name in enumerate(names, 1)}
    choices |= {tidy(name).casefold(): name for name in names}
    if (name := choices.get(tidy(sheet).casefold())) is None:
        raise InputError(f"{path} has no sheet {sheet!r}. Its sheets: {names}.")
    return name


def _only_table(
    book: CalamineWorkbook, path: Path, read: Callable[[str], pd.DataFrame]
) -> pd.DataFrame:
    tables, errors = {}, []
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
            try:
                tables[sheet.name] = read(sheet.name)
            except InputError as error:
                errors.append((sheet.name, error))
    found = [name for name, table in tables.items() if _has_data(table)]
    # A sheet that was refused may be the one meant, so it is never passed over for a smaller one.
    cells = max((tables[name].size for name in found), default=0)
    refused = [(name, error) for name, error in errors if _area(book, name) > cells]
    if not found and (refused or not tables):
        if not errors:
            raise InputError(f"{path} has no visible sheet.")
        raise (refused or errors)[0][1]
    found = (found or list(tables)[:1]) + [name for name, _ in refused]
    if len(found) > 1:
        raise InputError(
            f"{path} has data on several sheets: {found}. Choose one with {named('sheet')}."
        )
    return tables[found[0]]


def _has_data(table: pd.DataFrame) -> bool:
    return len(table) > 1 and any(holds_numbers(table, column) for column in table.columns)


def _area(book: CalamineWorkbook, name: str) -> int:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.height * sheet.width if sheet.width > 1 else 0


def _read_sheet(
    book: CalamineWorkbook, path: Path, decimal: str | None, header: bool, name: str
) -> pd.DataFrame:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    label = str(path) if len(book.sheet_names) == 1 else f"{path} (sheet {name!r})"
    source = Origin(label, "row", decimal=decimal, declared=decimal is not None)
    cells = sheet.iter_rows() if sheet.height else iter(())
    rows = (
        (line, [_text(cell, decimal or ".") for cell in row]) for line, row in enumerate(cells, 1)
    )
    return table_from_rows(rows, source, height=sheet.height, header=header)


def _text(cell: object, decimal: str) -> str:
    """A cell as text. A stored number is written so that it can be read in one way only."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return (text + "0" if _AMBIGUOUS.fullmatch(text) else text).replace(".", decimal)
