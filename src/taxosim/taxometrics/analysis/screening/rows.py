"""Choosing the rows that are cases."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.files import find_column, holds_numbers, labels, numbers, origin, place
from taxosim.files.columns import plain
from taxosim.files.limits import check_size
from taxosim.options import named
from taxosim.rows import Rows, matching
from taxosim.taxometrics.analysis.screening.answers import fitting_scales, read_scores
from taxosim.taxometrics.analysis.screening.selection import Selection
from taxosim.taxometrics.names import name_words
from taxosim.text import counted

_TRIAL_RUNS = {
    "status": {"survey preview", "survey test"},
    "distribution channel": {"preview", "test"},
}
"""How Qualtrics marks the rows that no participant gave."""


class ChosenRows(NamedTuple):
    """``whole`` has a row for each case of the table, whose row there ``places`` gives.

    ``flow`` says how many of those that are not ``kept`` each step left out.
    """

    whole: pd.DataFrame
    places: NDArray[np.intp]
    kept: Rows
    flow: dict[str, int]
    warnings: list[str]


def choose_rows(table: pd.DataFrame, where: Filter | None, selection: Selection) -> ChosenRows:
    """Repeat rows by their frequency, and leave out trial runs, filtered rows and repeats."""
    whole, places = table, np.arange(len(table))
    if selection.frequency is not None:
        places = places.repeat(_frequencies(table, selection.frequency))
        whole = table.iloc[places]
    trials, warnings = _trial_runs(whole, selection.keep)
    passes, doubts = _matching_rows(whole, where, selection)
    kept, flow = ~trials & passes, {"were previews or tests of the survey": int(trials.sum())}
    if where is not None:
        flow[f"did not meet the condition {where.text}"] = int((~trials & ~passes).sum())
    if selection.first_per is not None:
        repeats = _repeats(whole, kept, selection.first_per, selection)
        flow[f"repeated an earlier row's {selection.first_per}"] = int(repeats.sum())
        kept = kept & ~repeats
    if trials.any() and not kept.any():
        raise InputError(" ".join(["No row is left to analyse.", *warnings]))
    return ChosenRows(whole, places, kept, flow, warnings + doubts)


def _frequencies(table: pd.DataFrame, column: str) -> NDArray[np.intp]:
    counts = numbers(table, column)
    if (wrong := ~(counts >= 0) | (counts % 1 > 0)).any():
        raise InputError(
            f"{place(table, table.index[wrong][0], column)}: {named('frequency')} needs a whole "
            "number of cases, 0 or more, in every row. Sampling weights cannot be used."
        )
    source = f"{origin(table).name}, with a row for each case,"
    check_size(source, rows=int(min(counts.sum(), 1e18)), columns=table.shape[1])
    return counts.astype(np.intp)


def _trial_runs(frame: pd.DataFrame, keep: list[str]) -> tuple[Rows, list[str]]:
    marks = {name: _TRIAL_RUNS.get(name_words(name), set()) for name in frame.columns.tolist()}
    found = {
        name: pd.Series(labels(frame, name)).str.lower().isin(own).to_numpy()
        for name, own in marks.items()
        if own
    }
    marking = [name for name, rows in found.items() if rows.any()]
    if not marking or set(marking) & set(keep):
        return np.zeros(len(frame), bool), []
    trials = np.any([found[name] for name in marking], axis=0)
    return trials, [
        f"Left out {counted(int(trials.sum()), 'row')} that column {marking[0]!r} marks as "
        f"previews or tests of the survey. {named('keep', marking[0])} keeps them."
    ]


def _repeats(frame: pd.DataFrame, kept: Rows, column: str, selection: Selection) -> Rows:
    """Kept rows of a person who has an earlier one in that subgroup. An empty ID is nobody's."""
    keys = pd.DataFrame({"person": labels(frame, column, missing=selection.codes(column))})
    if selection.by is not None:
        keys["subgroup"] = list(map(plain, labels(frame, selection.by)))
    repeats: Rows = keys.assign(kept=kept).duplicated().to_numpy() & kept
    return repeats & (keys["person"] != "").to_numpy()


def filter_columns(frame: pd.DataFrame, where: Filter | None) -> dict[str, str]:
    """The column for each name that the filter reads."""
    return {name: find_column(frame, name) for name in (where.names if where else [])}


def _matching_rows(
    frame: pd.DataFrame, where: Filter | None, selection: Selection
) -> tuple[Rows, list[str]]:
    """A column of numbers, or of a known scale's answers, is read as scores."""

    def scores(column: str) -> Any:
        numeric = holds_numbers(frame, column, missing=selection.codes(column))
        if numeric or fitting_scales(frame, column, selection):
            return read_scores(frame, [column], selection).table[column]
        return None

    if where is None:
        return np.ones(len(frame), bool), []
    return matching(frame, where, scores, selection.codes)
