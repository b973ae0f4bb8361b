"""Choosing a table's rows with ``where``, and splitting them with ``by``."""

from typing import Any

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.expressions import UNKNOWN, Filter
from taxosim.files import find_column, holds_numbers, labels, numbers
from taxosim.files.columns import listing, plain
from taxosim.options import named
from taxosim.text import counted

MOST_SUBGROUPS = 50


def matching(table: pd.DataFrame, condition: str, notes: list[str]) -> pd.DataFrame:
    """The rows that surely meet the condition. A column compared with quoted words is text."""
    where, unknown = Filter(condition), []
    values: dict[str, Any] = {}
    for name in where.names:
        column = find_column(table, name)
        wanted = {plain(label): label for each, label in where.labels() if each == name}
        texts = labels(table, column)
        keys = list(map(plain, texts))
        if not wanted and holds_numbers(table, column):
            values[name] = numbers(table, column)
        elif not wanted and set(keys) <= {"true", "false", ""}:
            values[name] = np.array([float(key == "true") if key else np.nan for key in keys])
        else:
            values[name] = np.array([wanted.get(key, key) for key in keys], object)
        if absent := [label for key, label in wanted.items() if key not in keys]:
            has = listing(sorted(set(texts) - {""})) or "none"
            unknown.append(f"{listing(absent)} is no value of column {column!r}, which has {has}.")
    passes = np.broadcast_to(where.matches(values), len(table))
    if 1 not in passes:
        raise InputError(" ".join([f"No row meets {named('where', condition)}.", *unknown]))
    notes += [f"In {named('where')}, {line}" for line in unknown]
    notes += _lacking(passes == UNKNOWN, "where")
    return table.iloc[np.flatnonzero(passes == 1)]


def split(table: pd.DataFrame, column: str, notes: list[str]) -> dict[str, pd.DataFrame]:
    """The rows with each value of the column, numbers in their order. Letter case is ignored."""
    texts = pd.Series(labels(table, column))
    keys = texts.map(plain).to_numpy()
    names = texts[keys != ""].groupby(keys[keys != ""]).min()
    if not 0 < len(names) <= MOST_SUBGROUPS:
        raise InputError(
            f"{named('by')} needs a column with 1 to {MOST_SUBGROUPS} values, but {column!r} has "
            f"{len(names):,}."
        )
    notes += _lacking(keys == "", "by")
    names = names.sort_values(key=lambda each: pd.to_numeric(each, errors="coerce"), kind="stable")
    return {name: table[keys == key] for key, name in names.items()}


def _lacking(rows: np.ndarray, option: str) -> list[str]:
    if not rows.any():
        return []
    return [f"Left out for lack of a value for {named(option)}: {counted(rows.sum(), 'row')}."]
