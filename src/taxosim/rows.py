"""Choosing the rows of a user's table with ``where``, and splitting them with ``by``."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.expressions import UNKNOWN, Filter
from taxosim.files import find_column, labels
from taxosim.files.columns import listing, plain
from taxosim.options import named
from taxosim.text import counted

Rows = NDArray[np.bool_]
Codes = Iterable[float | str]
MOST_SUBGROUPS = 50
Result = TypeVar("Result")


class BySubgroup(Mapping[str, Result]):
    """A result for each value of the column that has split the rows."""

    def __init__(self, results: dict[str, Result]) -> None:
        self._results = results

    def __getitem__(self, value: str) -> Result:
        return self._results[value]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)


def matching(
    frame: pd.DataFrame,
    where: Filter,
    scores: Callable[[str], Any],
    codes: Callable[[str], Codes] = lambda _: (),
) -> tuple[Rows, list[str]]:
    """The rows that surely pass the filter, and warnings. Letter case does not count.

    A column that is compared with quoted labels is text. Any other has its ``scores``, unless
    those are None. ``codes`` gives a column's codes for a missing value.
    """
    values: dict[str, Any] = {}
    warnings = []
    for name in where.names:
        column = find_column(frame, name)
        wanted = [label for each, label in where.labels() if each == name]
        if not wanted and (numbers := scores(column)) is not None:
            values[name] = numbers
            continue
        places, texts = pd.factorize(labels(frame, column, missing=codes(column)))
        found = list(map(plain, texts))
        if not wanted and set(found) <= {"true", "false", ""}:
            values[name] = np.array([{"true": 1, "false": 0}.get(t, np.nan) for t in found])[places]
            continue
        values[name] = np.array(found, object)[places]
        warnings += [
            f"In {named('where')}, {label!r} is no value of column {column!r}, which has "
            f"{listing(sorted(filter(None, texts))) or 'none'}."
            for label in dict.fromkeys(wanted)
            if plain(label) not in found
        ]
    passes = np.broadcast_to(where.with_labels(plain).matches(values), len(frame))
    if not (passes == 1).any():
        raise InputError(" ".join([f"No row meets {named('where', where.text)}.", *warnings]))
    return passes == 1, warnings + lacking(passes == UNKNOWN, "where")


def split(frame: pd.DataFrame, column: str, codes: Codes = ()) -> dict[str, Rows]:
    """The rows with each value of the column, numbers in their order."""
    places, texts = pd.factorize(labels(frame, column, missing=codes))
    spellings = {plain(text): text for text in sorted(filter(None, texts), reverse=True)}
    if not 0 < len(spellings) <= MOST_SUBGROUPS:
        raise InputError(
            f"{named('by')} needs a column with 1 to {MOST_SUBGROUPS} values, but {column!r} has "
            f"{len(spellings):,}."
        )
    keys = np.array(list(map(plain, texts)))
    order = pd.to_numeric(pd.Series({key: key for key in sorted(spellings)}), errors="coerce")
    return {spellings[key]: (keys == key)[places] for key in order.sort_values(kind="stable").index}


def lacking(rows: Rows, option: str) -> list[str]:
    """A warning, if there are any such rows."""
    if not rows.any():
        return []
    return [f"Left out for lack of a value for {named(option)}: {counted(int(rows.sum()), 'row')}."]
