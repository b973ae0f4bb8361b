"""Which of a table's columns hold the counts, name the studies, and tell several tests apart."""

import re
from collections.abc import Mapping
from itertools import accumulate

import pandas as pd

from taxosim.errors import InputError, unknown
from taxosim.files import find_column, holds_numbers, labels
from taxosim.files.columns import listing, plain
from taxosim.options import named
from taxosim.reference_standard.models.model import CELLS, Array

TOTALS = {"diseased": ("TP", "FN"), "healthy": ("FP", "TN")}
"""A total can stand for either of its two cells."""
_ROLES = {role.casefold(): role for role in (*CELLS, *TOTALS, "study")}
_STUDY = ("study", "studyid", "studyname", "author", "authors", "firstauthor", "paper")
_TEST = ("test", "indextest", "testname", "testtype")
_YEAR = re.compile(r"(19|20)\d\d\b")


def find_roles(table: pd.DataFrame, given: str | Mapping[str, str] | None) -> dict[str, str]:
    """The column of each cell or total, and that of the study if the user or its name says so."""
    roles: dict[str, str] = {}
    for key, name in _pairs(given):
        if (role := _ROLES.get(key.strip().casefold())) is None:
            problem = unknown("name", key.strip(), _ROLES.values())
            raise InputError(f"In {named('columns')}: {problem}")
        if role in roles:
            raise InputError(f"{named('columns')} gives {role} twice.")
        roles[role] = find_column(table, name)
    for total, cells in TOTALS.items():
        lacking = any(cell not in roles and not _called(table, (cell.lower(),)) for cell in cells)
        if lacking and total not in roles and (own := _called(table, (total,))):
            roles[total] = own
        spare = total in roles
        for cell in (cell for cell in cells if cell not in roles):
            try:
                roles[cell] = find_column(table, cell)
            except InputError as error:
                if not spare:
                    raise InputError(
                        f"{error} Each study needs a row with {', '.join(CELLS)}. Give other "
                        f"names as in {named('columns', f'{cell}=NAME')}, or the total of "
                        f"{' and '.join(cells)} as in {named('columns', f'{total}=NAME')}."
                    ) from None
                spare = False
    for column in roles.values():
        if len(both := [role for role in roles if roles[role] == column]) > 1:
            raise InputError(
                f"Column {column!r} cannot be both {both[0]} and {both[1]}. Give each its own in "
                f"{named('columns')}."
            )
    if "study" not in roles and (study := _called(table, _STUDY)):
        roles["study"] = study
    return roles


def _pairs(given: str | Mapping[str, str] | None) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [(str(key), str(name)) for key, name in given.items()]
    if given is None:
        return []
    if not isinstance(given, str) or "=" not in given:
        raise InputError(f"{named('columns')} takes pairs such as TP=a,FN=b, not {given!r}.")
    parts = (part.partition("=") for part in re.split(r",(?=[^,]*=)", given))
    return [(key, name) for key, _, name in parts]


def _called(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    """The column with the earliest of these names, in whatever case and punctuation.

    A closing sign is no punctuation: ``Test+`` counts results.
    """
    unsigned = (column for column in table.columns if not re.search(r"[-+−–]\W*$", column))
    columns = {re.sub(r"[\W_]", "", column.casefold()): column for column in unsigned}
    return next((columns[name] for name in names if name in columns), None)


def study_names(table: pd.DataFrame, roles: dict[str, str]) -> list[str]:
    """From the study's column, a text index, or the first text column that tells all rows apart.

    Names that repeat get their years. A study without a name is "".
    """
    if "study" in roles:
        names: list[str] = labels(table, roles["study"]).tolist()
    elif any(isinstance(label, str) for label in table.index):
        names = [label if isinstance(label, str) else "" for label in table.index]
    else:
        worded = (each for each in _texts(table) if all(any(map(str.isalpha, x)) for x in each))
        return next((each for each in worded if not repeated(each)), [""] * len(table))
    if repeated(names) and (column := _years(table)):
        dated = zip(names, labels(table, column), strict=True)
        return [f"{name} {year}" if name and year not in name else name for name, year in dated]
    return names


def _years(table: pd.DataFrame) -> str | None:
    """The column called ``year``, or else the first with that word in its name and years in it."""
    dated = (
        column
        for column in table.columns
        if "year" in column.casefold() and any(map(_YEAR.match, labels(table, column)))
    )
    return _called(table, ("year",)) or next(dated, None)


def _texts(table: pd.DataFrame) -> list[list[str]]:
    return [
        labels(table, each).tolist() for each in table.columns if not holds_numbers(table, each)
    ]


def repeated(names: list[str]) -> list[str]:
    """The name of each row that shares it with another."""
    shared = pd.Index(map(plain, names)).duplicated(keep=False)
    return [name for name, twice in zip(names, shared, strict=True) if name and twice]


def group_sizes(counts: Array) -> list[str]:
    """Each row's diseased and healthy. Tests that were given to the same cases share them.

    Empty unless three sizes repeat: one or two may be a design, such as 50 cases and 50 controls.
    """
    sizes = [f"{tp + fn:.0f} and {fp + tn:.0f}" for tp, fn, fp, tn in counts]
    return sizes if len(set(repeated(sizes))) >= 3 else []


def column_of_tests(table: pd.DataFrame) -> str | None:
    """The column called ``test``, if it names several."""
    column = _called(table, _TEST)
    return column if column and len({*map(plain, labels(table, column))} - {""}) > 1 else None


def sign_of_stacking(table: pd.DataFrame, names: list[str], sizes: list[str]) -> str | None:
    """Why the rows seem to hold several tests, if they do."""
    if column := column_of_tests(table):
        return f"column {column!r} tells them apart"
    # Merged cells name a study in its first row only.
    filled = list(accumulate(names, lambda above, name: name or above, initial=""))[1:]
    ids = labels(table, column).tolist() if (column := _called(table, ("id",))) else []
    for what, own in [("studies", filled), ("IDs", ids), ("the groups' sizes", sizes)]:
        if len(repeated(own)) > len(own) / 2:
            return f"{what} repeat: {listing(dict.fromkeys(repeated(own)), 3)}"
    return None
