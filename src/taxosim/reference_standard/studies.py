"""Diagnostic studies from a user's table or from one of the examples."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.files import find_column, labels, numbers, origin, place, read_table
from taxosim.reference_standard.model import CELLS, Array

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).with_name("examples").glob("*.csv"))}
"""The paper's two data sets."""

MAX_STUDIES = 500
MAX_COUNT = 10**9

Source = str | os.PathLike[str] | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Studies:
    """Named 2 × 2 tables, and what there is to say about how they were read."""

    source: str
    names: list[str]
    counts: Array
    notes: list[str]


def read_studies(source: Source, *, sheet: str | int | None, decimal: str | None) -> Studies:
    """One study from each row, with the columns TP, FN, FP, TN and perhaps ``study``."""
    example = isinstance(source, str) and source.lower() in EXAMPLES and not Path(source).is_file()
    table = read_table(
        EXAMPLES[str(source).lower()] if example else source, sheet=sheet, decimal=decimal
    )
    name = f"the example {source}" if example else origin(table).name
    try:
        columns = [find_column(table, cell) for cell in CELLS]
    except InputError as error:
        raise InputError(f"{error} Each study needs a row with {', '.join(CELLS)}.") from None
    if not 2 <= len(table) <= MAX_STUDIES:
        raise InputError(
            f"{name} has {len(table):,} {'study' if len(table) == 1 else 'studies'}. Judging the "
            f"reference takes at least three, and the limit is {MAX_STUDIES}. With two, only "
            "the gold-standard model can be tested."
        )
    counts = np.column_stack([_counts(table, column) for column in columns])
    if (empty := counts.sum(axis=1) == 0).any():
        where = place(table, table.index[int(empty.argmax())])
        raise InputError(f"{where}: the study is empty, as all four counts are 0. Delete the row.")
    names = _names(table)
    return Studies(name, names, counts, [*origin(table).notes, *_repeats(names, counts)])


def _counts(table: pd.DataFrame, column: str) -> Array:
    values = np.asarray(numbers(table, column), dtype=np.float64)
    for wrong, problem in [
        (np.isnan(values), "the count is missing. Write 0 if there were no such cases."),
        (values < 0, "{:g} is negative, and a count cannot be."),
        (values % 1 > 0, "{} is not a whole number. Give raw counts: a 0 needs no correction."),
        (values > MAX_COUNT, f"{{:g}} is above the limit of {MAX_COUNT:,}."),
    ]:
        if wrong.any():
            row = int(wrong.argmax())
            where = place(table, table.index[row], column)
            raise InputError(f"{where}: {problem.format(values[row])}")
    return values


def _names(table: pd.DataFrame) -> list[str]:
    named = [name for name in table.columns if name.casefold() in ("study", "row name")]
    if named:
        given = labels(table, named[-1]).fillna("").tolist()
    else:
        given = [label if isinstance(label, str) else "" for label in table.index]
    return [name or f"Study {number}" for number, name in enumerate(given, 1)]


def _repeats(names: list[str], counts: Array) -> list[str]:
    first: dict[tuple[float, ...], int] = {}
    pairs = [(first.setdefault(tuple(row), i), i) for i, row in enumerate(counts.tolist())]
    same = [f"{names[i]!r} and {names[j]!r}" for i, j in pairs if i != j]
    if not same:
        return []
    return [f"Studies with the same counts, perhaps entered twice: {'; '.join(same[:5])}."]
