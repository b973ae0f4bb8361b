"""Each person must be one case. Counted twice, people make curves look surer than they are."""

import math
import re

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.files import labels, origin
from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.taxometrics.analysis.screening.selection import Columns, Selection
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.settings import MOST_INDICATORS
from taxosim.taxometrics.names import name_words

_PERSON = re.compile(
    r"id|uid|pid|seqn|usubjid|vpn?|e ?mail( address)?|(prolific|mturk) ?(pid|id)"
    r"|(subject|subj|participant|respondent|person|patient) ?(id|no|nr|num|number|code)?"
    r"|(response|record|case|user|worker) ?(id|no|nr|num|number)"
)
_OCCASION = re.compile(
    r"(redcap )?(event( name)?|repeat instance)|wave|time ?(point)?|visit|session|occasion|year"
)
_FEWEST_PERSONS = 20
"""A column with fewer values numbers something else, such as the members of a household."""
_FEWEST_COPIES = 3
_MOST_ANSWERS = 12
_MOST_PATTERNS = 50_000
_SURE_REPEATS = 20
"""Where chance gives so many pairs of equal rows on average, it gives none once in 500 million."""


def screen_persons(
    frame: pd.DataFrame, x: Floats, used: list[str], selection: Selection
) -> list[str]:
    """Refuse repeated persons among these rows, whose scores ``x`` come from ``used``."""
    names = [name for name in frame.columns.tolist() if name not in [*used, *selection.keep]]
    occasions = [name for name in names if _OCCASION.fullmatch(name_words(name))]
    occasions = [name for name in occasions if frame[name].nunique() > 1]
    warnings = []
    for name in names:
        by_name = _PERSON.fullmatch(name_words(name))
        if not (by_name or (occasions and name == frame.columns[0])):
            continue
        ids = pd.Series(labels(frame, name, missing=selection.codes(name)), frame.index)
        counts = ids[ids != ""].value_counts()
        repeated = counts[counts > 1]
        if len(counts) < _FEWEST_PERSONS or repeated.empty:
            continue
        # Under any name, a first column that has each value once on each occasion is an ID.
        once_each = [each for each in occasions if not frame.duplicated([name, each]).any()]
        if not (by_name or (once_each and 2 * len(repeated) > len(counts))):
            continue
        if len(repeated) == 1 and repeated.iloc[0] > _FEWEST_COPIES:  # such as "anonymous"
            warnings.append(
                f"{repeated.iloc[0]:,} cases have {repeated.index[0]!r} as their {name!r}, and are "
                f"taken for different people. If they are not, drop them with {named('where')}."
            )
            continue
        first = str(repeated.index[0])
        rows = " and ".join(map(str, ids.index[ids == first][:2]))
        raise InputError(
            f"{len(repeated):,} of the {len(counts):,} persons in column {name!r} have several "
            f"rows, such as {first!r} ({origin(frame).unit}s {rows}). Each must count once: "
            f"{_remedy(frame, name, once_each or occasions)}. If they are different people, "
            f"confirm that with {named('keep', name)}."
        )
    if not set(used) <= set(selection.keep):
        _refuse_copies(x, used)
    return warnings


def _remedy(frame: pd.DataFrame, person: str, occasions: list[str]) -> str:
    if not occasions:
        return (
            f"keep each one's first row with {named('first_per', person)}, choose rows with "
            f"{named('where')}, or split the data with {named('by')}"
        )
    name = occasions[0]
    value = str(next(filter(None, labels(frame, name)), ""))
    column = name if name.isidentifier() else f"`{name}`"
    condition = f"{column} == {value if value.isdigit() else repr(value)}"
    return (
        f"choose one occasion, as with {named('where', condition)}, analyse each with "
        f"{named('by', name)}, or keep each one's first row with {named('first_per', person)}"
    )


def refuse_patterns(whole: pd.DataFrame, table: Columns, selection: Selection) -> None:
    """Refuse a table of answer patterns: all its rows differ, where people's could not.

    A pattern may include other columns, such as a group. That with the most values may be the
    frequencies.
    """
    if selection.frequency or len(table) < 2 or set(table) <= set(selection.keep):
        return
    frames = [pd.DataFrame(table, copy=False)]
    if len(whole) <= _MOST_PATTERNS and whole.shape[1] <= MOST_INDICATORS:
        texts = {name: whole[name].astype(str) for name in whole.columns if name not in table}
        others = {name: x.to_numpy() for name, x in texts.items() if not x.is_unique}
        frames.append(pd.DataFrame({**table, **others}))
    for frame in frames:
        levels = frame.nunique(dropna=False)
        most = str(levels.idxmax())
        for answers, counts in ((levels.drop(most), most), (levels, "COLUMN")):
            if _all_differ(frame, answers):
                raise InputError(
                    f"No two of the {len(frame):,} rows agree on {listing(answers.index)}, so they "
                    "seem to be answer patterns, not people. Name the column that counts each "
                    f"pattern's cases with {named('frequency', counts)}, or insist with "
                    f"{named('keep', *table)}."
                )


def _all_differ(frame: pd.DataFrame, levels: "pd.Series[int]") -> bool:
    """In these columns, beyond what chance allows."""
    if not 0 < levels.max() <= _MOST_ANSWERS:
        return False
    fewest_pairs = math.comb(len(frame), 2) // math.prod(levels.tolist())
    return fewest_pairs > _SURE_REPEATS and not frame.duplicated(list(levels.index)).any()


def _refuse_copies(x: Floats, used: list[str]) -> None:
    """Equal rows are usual in short scales. But chance does not repeat every row equally often,
    nor rows whose scores no other case has.
    """
    # Equal rows have equal sums of their cells' hashes, each times an odd number for its column.
    cells = pd.util.hash_array(x.T.ravel()).reshape(x.T.shape)
    rows = pd.factorize((pd.util.hash_array(np.arange(1, len(cells) + 1)) | 1) @ cells)[0]
    counts = np.bincount(rows)
    copied = np.full(len(counts), len(counts) >= _FEWEST_PERSONS and np.gcd.reduce(counts) > 1)
    if not copied.any() and x.shape[1] > 2 and (counts > 1).sum() >= _FEWEST_COPIES:
        copied = counts > 1
        for column in cells:
            scores = pd.factorize(column)[0]
            copied[rows[np.bincount(scores)[scores] != counts[rows]]] = False
    if copied.sum() >= _FEWEST_COPIES:
        raise InputError(
            f"{(counts[copied] - 1).sum():,} of the {len(x):,} cases repeat another's scores on "
            f"{listing(used)}, which chance does not explain. Each person must count once: delete "
            f"the copies, choose rows with {named('where')}, or split the data with {named('by')}. "
            f"If they are different people, confirm that with {named('keep', *used)}."
        )
