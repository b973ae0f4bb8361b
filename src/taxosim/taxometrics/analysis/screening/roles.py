"""Telling columns of IDs and of groups from indicators, by their names and their values.

The order of the rows is never consulted, so that it cannot change a result.
"""

import numpy as np
import pandas as pd

from taxosim.options import named
from taxosim.taxometrics.analysis.screening.selection import Columns
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.names import name_words, named_like_group, named_like_id

_MOST_GROUPS = 12


def _id_columns(table: Columns, levels: dict[str, int]) -> list[str]:
    """Columns of whole numbers that are named like an ID, or that differ for nearly every case
    and either count the cases or are related to no other column.
    """
    many = [n for n, x in table.items() if levels[n] > _MOST_GROUPS and not (np.floor(x) < x).any()]
    unique = [name for name in many if levels[name] >= 0.95 * np.isfinite(table[name]).sum()]
    counting = [name for name in unique if _counts(table[name])]
    if 2 * len(counting) > len(table):  # indicators that were turned into ranks
        counting = []
    ids = [n for n in many if n in counting or (named_like_id(n) and not _is_scale(table, n))]
    rest = {name: x for name, x in table.items() if name not in ids and levels[name] > 1}
    return ids + [name for name in unique if name in rest and _is_unrelated(rest, name)]


def _is_scale(table: Columns, name: str) -> bool:
    """A single word such as Person or IDS may name a scale. Its scores then go with the other
    columns, and some are far more common than others.
    """
    words, counts = name_words(name), pd.Series(table[name]).value_counts()
    if " " in words or words == "id" or len(table) < 2 or 2 * len(counts) > counts.sum():
        return False
    return bool(counts.max() > 1.5 * counts.median()) and not _is_unrelated(table, name)


def _distinct(column: Floats) -> Floats:
    return np.unique(column[~np.isnan(column)])


def _counts(column: Floats) -> bool:
    """Whether the values mostly rise in equal steps, as 101, 102, 104, 105, 201, 202 do."""
    steps = np.diff(_distinct(column))
    return bool((steps == steps.min()).mean() > 1 / 3)


def _is_unrelated(table: Columns, name: str) -> bool:
    others = pd.DataFrame(table, copy=False)
    ranks = others.pop(name).rank()
    with np.errstate(all="ignore"):
        return bool(others.corrwith(ranks).abs().max() < 3.5 / np.sqrt(ranks.count()))


def _group_columns(levels: dict[str, int]) -> list[str]:
    """Columns with few values that are named like a grouping, and columns with just two values
    unless those are the majority, as in a set of binary items.
    """
    by_name = [n for n in levels if 1 < levels[n] <= _MOST_GROUPS and named_like_group(n)]
    binary = [name for name in levels if levels[name] == 2 and name not in by_name]
    graded = [name for name in levels if levels[name] > 2 and name not in by_name]
    exceptional = binary if len(graded) >= max(len(binary), 2) else []
    return [name for name in levels if name in by_name or name in exceptional]


def screen_roles(
    table: Columns, *, chosen: bool, keep: list[str]
) -> tuple[list[str], list[str], list[str]]:
    """The columns that stay, the IDs among the others, and a warning for each suspect.

    Suspects that the user has ``chosen`` as indicators stay.
    """
    levels = {name: len(_distinct(column)) for name, column in table.items()}
    ids = [name for name in _id_columns(table, levels) if name not in keep]
    levels = {name: count for name, count in levels.items() if name not in ids}
    groups = [name for name in _group_columns(levels) if name not in keep]
    warnings = []
    for name in (*ids, *groups):
        looks = f"Column {name!r} looks like {'an ID' if name in ids else 'a group column'}"
        use = "" if name in ids else f"{named('group', name)} takes the groups from it; "
        if chosen:
            warnings.append(
                f"{looks}, but is used as an indicator: {use}if it is none, take it out of "
                f"{named('columns')}. {named('keep', name)} drops this warning."
            )
        else:
            warnings.append(
                f"{looks} and is left out: {use}{named('columns')} chooses the indicators, and "
                f"{named('keep', name)} makes it one."
            )
    out = [] if chosen else [*ids, *groups]
    return [name for name in table if name not in out], [] if chosen else ids, warnings
