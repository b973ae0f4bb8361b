"""Diagnostic studies from a user's table or from one of the examples."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from taxosim import rows
from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.files import find_column, holds_numbers, numbers, origin, place, read_table
from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.reference_standard import layout
from taxosim.reference_standard.models.decision import TooFew, check_margins
from taxosim.reference_standard.models.model import Array
from taxosim.reference_standard.options import ReferenceOptions
from taxosim.text import first_few

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).with_name("examples").glob("*.csv"))}
"""The paper's two data sets."""

MAX_STUDIES = 500
MAX_COUNT = 10**9


@dataclass(frozen=True, eq=False)
class StudyCounts:
    """Named 2 × 2 tables, and what there is to say about how they were read."""

    source: str
    names: list[str]
    counts: Array
    notes: list[str]
    where: str | None
    by: str | None = None
    subgroup: str | None = None


def read_studies(options: ReferenceOptions) -> list[StudyCounts]:
    """One study from each chosen row: a single set of them, or one for each subgroup."""
    table, source = _read(options)
    roles, notes = layout.find_roles(table, options.columns), list(origin(table).notes)
    if options.where is not None:
        chosen, warnings = rows.matching(table, Filter(options.where), partial(_scores, table))
        table, notes = table[chosen], notes + warnings
    by = None if options.by is None else find_column(table, options.by)
    if by is None and not options.pool and (by := layout.column_of_tests(table)):
        notes.append(
            f"Column {by!r} seems to tell several tests apart, so each has its own analysis. If "
            f"all rows are separate studies of one test, use {named('pool', True)}."
        )
    if by is None:
        sets = [_studies(table, roles, source, options)]
    else:
        sets, subgroups = [], rows.split(table, by)
        notes += rows.lacking(~np.any([*subgroups.values()], axis=0), "by")
        for name, own in subgroups.items():
            part = table[own]
            try:
                sets.append(replace(_studies(part, roles, source, options), by=by, subgroup=name))
            except TooFew as error:
                notes.append(f"Subgroup {name!r} is left out. {error}")
            except InputError as error:
                raise InputError(f"In subgroup {name!r}: {error}") from None
        if not sets:
            raise InputError(f"No subgroup can be analysed. {' '.join(notes[:3])}")
    return [replace(each, notes=notes + each.notes) for each in sets]


def _scores(table: pd.DataFrame, column: str) -> Array | None:
    return numbers(table, column) if holds_numbers(table, column) else None


def _read(options: ReferenceOptions) -> tuple[pd.DataFrame, str]:
    def refuse_early(start: pd.DataFrame) -> None:
        if options.where is None and options.by is None and not layout.column_of_tests(start):
            _check_number(start)

    source = options.data
    example = isinstance(source, str) and source.lower() in EXAMPLES and not Path(source).is_file()
    file = EXAMPLES[str(source).lower()] if example else source
    table = read_table(file, sheet=options.sheet, decimal=options.decimal, preview=refuse_early)
    return table, f"the example {source}" if example else origin(table).name


def _studies(
    table: pd.DataFrame, roles: dict[str, str], source: str, options: ReferenceOptions
) -> StudyCounts:
    _check_number(table)
    if len(table) < 2:
        raise TooFew(
            f"There {'is 1 study' if len(table) else 'are no studies'} to analyse. Judging the "
            "reference takes at least three. With two, only the gold-standard model can be tested."
        )
    counts = _all_cells(table, roles)
    if (empty := counts.sum(axis=1) == 0).any():
        where = place(table, table.index[int(empty.argmax())])
        raise InputError(f"{where}: the study is empty, as all four counts are 0. Delete the row.")
    check_margins(counts)
    given = layout.study_names(table, roles)
    notes = [] if options.pool else _check_one_test(table, given, counts)
    names = [name or f"Study {number}" for number, name in enumerate(given, 1)]
    return StudyCounts(source, names, counts, notes + _repeats(names, counts), options.where)


def _check_one_test(table: pd.DataFrame, names: list[str], counts: Array) -> list[str]:
    """Refuse rows that plainly hold several tests, and note weaker signs of that."""
    twice = listing(dict.fromkeys(layout.repeated(names)), 3)
    remedy = f"Keep one test with {named('where')}, or analyse each with {named('by')}."
    sizes = layout.group_sizes(counts)
    if sign := layout.sign_of_stacking(table, names, sizes):
        raise InputError(
            f"The rows seem to hold several tests, as {sign}. {remedy} If all rows are separate "
            f"studies of one test, use {named('pool', True)}."
        )
    # Tests seldom reach quite the same cases, so in a stacked table many sizes differ a little.
    if len(layout.repeated(sizes)) >= len(table) / 4:
        return [
            "Many rows have the same numbers of diseased and healthy as another row, as when "
            "several tests were given to the same cases. They count as separate studies of one "
            f"test. If they are not: {remedy}"
        ]
    if not twice:
        return []
    return [f"Rows with the same name count as separate studies of one test: {twice}."]


def _check_number(table: pd.DataFrame) -> None:
    if len(table) > MAX_STUDIES:
        raise InputError(
            f"{origin(table).name} has more rows than the limit of {MAX_STUDIES} studies. "
            "A row is a study's 2 × 2 table, not a case."
        )


def _all_cells(table: pd.DataFrame, roles: dict[str, str]) -> Array:
    return np.hstack([_cells(table, roles, total) for total in layout.TOTALS])


def _cells(table: pd.DataFrame, roles: dict[str, str], total: str) -> Array:
    """The two counts of this total, (k, 2). One that has no column is the rest of it."""
    cells = layout.TOTALS[total]
    found = {role: _counts(table, roles[role]) for role in (*cells, total) if role in roles}
    if total in found:
        known = [cell for cell in cells if cell in found]
        rest = found[total] - sum(found[cell] for cell in known)
        if (wrong := rest < 0 if len(known) == 1 else rest != 0).any():
            where = place(table, table.index[int(wrong.argmax())], roles[total])
            problem = f"is less than {known[0]}" if len(known) == 1 else "is not their sum"
            raise InputError(f"{where}: the total of {' and '.join(cells)} {problem}.")
        found = dict.fromkeys(cells, rest) | found
    return np.column_stack([found[cell] for cell in cells])


def _counts(table: pd.DataFrame, column: str) -> Array:
    values = numbers(table, column)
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


def _repeats(names: list[str], counts: Array) -> list[str]:
    first: dict[tuple[float, ...], int] = {}
    pairs = [(first.setdefault(tuple(row), i), i) for i, row in enumerate(counts.tolist())]
    same = [f"{names[i]!r} and {names[j]!r}" for i, j in pairs if i != j]
    if not same:
        return []
    return [f"Studies with the same counts, perhaps entered twice: {first_few(same, 5, '; ')}."]
