"""Choosing rows with ``where``, and splitting them with ``by``."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.files import find_column, holds_numbers, labels
from taxosim.files.columns import listing, plain
from taxosim.options import named
from taxosim.taxometrics.analysis.screening.answers import fitting_scales, read_scores
from taxosim.taxometrics.analysis.screening.selection import Selection

Rows = NDArray[np.bool_]
MOST_SUBGROUPS = 50


def filter_columns(frame: pd.DataFrame, where: Filter | None) -> dict[str, str]:
    """The column for each name that the filter reads."""
    return {name: find_column(frame, name) for name in (where.names if where else [])}


def matching_rows(
    frame: pd.DataFrame, where: Filter | None, selection: Selection
) -> tuple[Rows, list[str]]:
    """The rows that surely pass the filter, and warnings.

    A column that is compared with quoted labels is read as text, and any other as scores.
    """
    if where is None:
        return np.ones(len(frame), bool), []
    values: dict[str, Any] = {}
    warnings = []
    for name, column in filter_columns(frame, where).items():
        codes = selection.codes(column)
        wanted = {plain(label): label for each, label in where.labels() if each == name}
        if not wanted and (
            holds_numbers(frame, column, missing=codes) or fitting_scales(frame, column, selection)
        ):
            values[name] = read_scores(frame, [column], selection).table[column]
            continue
        places, texts = pd.factorize(labels(frame, column, missing=codes))
        found = list(map(plain, texts))
        if not wanted and set(found) <= {"true", "false", ""}:
            values[name] = np.array([{"true": 1, "false": 0}.get(t, np.nan) for t in found])[places]
            continue
        values[name] = np.array([wanted.get(text, text) for text in found], object)[places]
        warnings += [
            f"In {named('where')}, {label!r} is no value of column {column!r}, which has "
            f"{listing(sorted(filter(None, texts))) or 'none'}."
            for text, label in wanted.items()
            if text not in found
        ]
    passes = np.broadcast_to(where.matches(values), len(frame))
    if not (passes == 1).any():
        raise InputError(" ".join([f"No row meets {named('where', where.text)}.", *warnings]))
    if undecided := int(((passes > 0) & (passes < 1)).sum()):
        warnings.append(f"{undecided:,} rows lack a value for {named('where')} and are left out.")
    return passes == 1, warnings


def subgroup_rows(frame: pd.DataFrame, column: str, selection: Selection) -> dict[str, Rows]:
    """The rows with each value of the column. Letter case does not make another value."""
    places, texts = pd.factorize(labels(frame, column, missing=selection.codes(column)))
    spellings = {plain(text): text for text in sorted(filter(None, texts), reverse=True)}
    if not 0 < len(spellings) <= MOST_SUBGROUPS:
        raise InputError(
            f"{named('by')} needs a column with 1 to {MOST_SUBGROUPS} values, but {column!r} has "
            f"{len(spellings):,}."
        )
    keys = np.array(list(map(plain, texts)))
    order = pd.to_numeric(pd.Series({key: key for key in sorted(spellings)}), errors="coerce")
    return {spellings[key]: (keys == key)[places] for key in order.sort_values(kind="stable").index}
