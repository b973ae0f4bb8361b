"""Which columns are scored: those that the user named, or else all that can be."""

import re
from typing import NamedTuple

import pandas as pd

from taxosim.errors import InputError
from taxosim.files import holds_numbers
from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.taxometrics.analysis.screening import answers
from taxosim.taxometrics.analysis.screening.selection import Selection
from taxosim.taxometrics.method.settings import MOST_INDICATORS
from taxosim.taxometrics.names import named_like_id

_TIME_STAMP = re.compile(r"\d+[-/.]\d+[-/.]\d+[ T,]+(?!00:00)\d\d?:\d\d")
_GLANCE = 20


class ChosenColumns(NamedTuple):
    """``singles`` would be indicators by themselves, and ``words`` are passed over as text."""

    singles: list[str]
    words: list[str]
    warnings: list[str]


def choose_columns(frame: pd.DataFrame, selection: Selection, filters: list[str]) -> ChosenColumns:
    """The columns in ``filters`` chose the rows, so we do not take them for indicators."""
    roles, chosen = selection.roles, ChosenColumns(selection.columns or [], [], [])
    if selection.columns is None:
        chosen = _all_that_can(frame, selection, filters)
    for name in roles.keys() & {*chosen.singles, *selection.items}:
        raise InputError(f"Column {name!r} {roles[name]}, so it cannot be an indicator too.")
    if (k := len(chosen.singles) + len(selection.sums)) > MOST_INDICATORS:
        raise InputError(
            f"{k:,} indicators are more than the limit of {MOST_INDICATORS}. Choose some with "
            f"{named('columns')}, or add items up with {named('sums')}."
        )
    return chosen


def _all_that_can(frame: pd.DataFrame, selection: Selection, filters: list[str]) -> ChosenColumns:
    rest = [name for name in frame.columns if name not in selection.roles]
    scaled = [name for name in rest if answers.fitting_scales(frame, name, selection)]
    singles = [
        name
        for name in rest
        if name in scaled or holds_numbers(frame, name, missing=selection.codes(name))
    ]
    words, warnings = [name for name in rest if name not in singles], []
    if words:
        advice = answers.scale_advice(frame, words, selection, shared_by=2)
        advice = advice or f"{named('group')} takes the groups from such a column."
        warnings.append(f"Left out, as they hold no numbers: {listing(words)}. {advice}")
    if idle := [name for name in singles if name in filters and name not in selection.keep]:
        singles = [name for name in singles if name not in idle]
        warnings.append(
            f"Left out, as they choose the rows: {listing(idle)}. {named('keep', *idle)} makes "
            "them indicators."
        )
    if set(singles) - set(scaled):
        _refuse_export(frame, singles, words, selection)
    return ChosenColumns(singles, words, warnings)


def _refuse_export(
    frame: pd.DataFrame, singles: list[str], words: list[str], selection: Selection
) -> None:
    """A program that stamps each row with the time also records numbers that are no answers."""
    for name in words:
        if any(_TIME_STAMP.match(str(cell)) for cell in frame[name].head(_GLANCE)):
            advice = answers.scale_advice(frame, words, selection, shared_by=2)
            raise InputError(
                f"Column {name!r} has time stamps, so this seems to be a raw export, with more "
                f"numbers than answers. Name the indicators with {named('columns')} or "
                f"{named('sums')}. These columns could be scored: {listing(singles, 30)}. "
                f"{advice}".strip()
            )


def id_columns(
    frame: pd.DataFrame, words: list[str], given: str | None, taken: set[str | None]
) -> list[str]:
    """Unused columns that name the cases: the one ``given``, those named so, and text or a first
    column in which every case differs.
    """
    return [
        name
        for position, name in enumerate(frame.columns.tolist())
        if name not in taken
        and (
            name == given
            or named_like_id(name)
            or ((position == 0 or name in words) and frame[name].astype("string").is_unique)
        )
    ]
