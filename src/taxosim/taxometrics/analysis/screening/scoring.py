"""From a table's columns to screened indicators, with a score or a gap in each row."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.files import holds_numbers
from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.taxometrics.analysis.screening import answers, codes
from taxosim.taxometrics.analysis.screening.relations import (
    directions,
    first_redundant,
    refuse_reversed,
)
from taxosim.taxometrics.analysis.screening.roles import bookkeeping, screen_roles
from taxosim.taxometrics.analysis.screening.selection import Columns, Selection
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.settings import MOST_INDICATORS
from taxosim.taxometrics.names import named_like_id

_FEWEST_CASES = 20


class TooFew(InputError):
    """There are not enough cases for an analysis."""


@dataclass(frozen=True, kw_only=True)
class Scored:
    """``items`` has each sum's items, reversed where asked, and ``used`` all columns scored.

    ``scales`` has the scale of each column of text answers. ``ids`` name the cases.
    """

    indicators: Columns
    items: dict[str, Floats]
    used: list[str]
    scales: dict[str, list[str]]
    ids: list[str]
    warnings: list[str]


def candidates(frame: pd.DataFrame, selection: Selection) -> tuple[list[str], list[str], list[str]]:
    """The columns that are indicators by themselves; and those that we pass over, as text, or as
    a survey tool's own records.
    """
    roles = dict.fromkeys(selection.covariates, "is a covariate")
    roles |= {selection.by or "": "splits the data", selection.group or "": "gives the groups"}
    singles, words, records = selection.columns, [], []
    if singles is None:
        rest = [name for name in frame.columns if name not in roles]
        records = [name for name in bookkeeping(rest) if name not in selection.keep]
        rest = [name for name in rest if name not in records]
        singles = [
            name
            for name in rest
            if holds_numbers(frame, name, missing=selection.codes(name))
            or answers.fitting_scales(frame, name, selection)
        ]
        words = [name for name in rest if name not in singles]
    for name in roles.keys() & {*singles, *selection.items}:
        raise InputError(f"Column {name!r} {roles[name]}, so it cannot be an indicator too.")
    if (k := len(singles) + len(selection.sums)) > MOST_INDICATORS:
        raise InputError(
            f"{k:,} indicators are more than the limit of {MOST_INDICATORS}. Choose some with "
            f"{named('columns')}, or add items up with {named('sums')}."
        )
    return singles, words, records


def score(frame: pd.DataFrame, selection: Selection, needed: Columns, filters: list[str]) -> Scored:
    """Choose, screen, reverse and sum the columns. A case is complete if it has the ``needed``
    values too, which are named for messages. Columns in ``filters`` chose the rows.

    What we chose ourselves and find unfit is left out with a warning. What the user named is
    never left out: it is used, or refused.
    """
    chosen, keep, items = selection.columns is not None, selection.keep, selection.items
    singles, words, records = candidates(frame, selection)
    warnings = (
        [f"Left out, as the survey tool's own records: {listing(records)}."] if records else []
    )
    if words:
        advice = answers.scale_advice(frame, words, selection, shared_by=2)
        advice = advice or f"{named('group')} takes the groups from such a column."
        warnings.append(f"Left out, as they hold no numbers: {listing(words)}. {advice}")
    if not chosen and (idle := [n for n in singles if n in filters and n not in keep]):
        singles = [name for name in singles if name not in idle]
        warnings.append(
            f"Left out, as they choose the rows: {listing(idle)}. {named('keep', *idle)} makes "
            "them indicators."
        )
    table, scales, notes = answers.read_scores(frame, [*singles, *items], selection)
    singles, ids, suspects = screen_roles({n: table[n] for n in singles}, chosen=chosen, keep=keep)
    table = {name: table[name] for name in [*singles, *items]}
    warnings += [*notes, *suspects]
    warnings += answers.screen_labels(frame, {n: table[n] for n in table if n not in scales}, keep)
    warnings += codes.screen_codes({n: table[n] for n in table if n not in scales}, keep)
    warnings += codes.screen_filled_rows(table, [[*table], singles, *selection.sums.values()], keep)
    warnings += codes.declared_among_scores(table, selection.codes(None))

    indicators, parts = _indicators(table, singles, scales, selection, warnings)
    complete = _drop_redundant(indicators, needed, selection, warnings)
    warnings += _screen_directions(indicators, parts, complete, selection)
    return Scored(
        indicators=indicators,
        items=parts,
        used=[name for name in table if name in indicators or name in items],
        scales={name: scales[name] for name in scales if name in indicators or name in items},
        ids=ids + _other_ids(frame, words, taken={*ids, *table, selection.group}),
        warnings=warnings,
    )


def _other_ids(frame: pd.DataFrame, words: list[str], taken: set[str | None]) -> list[str]:
    """Unused columns that name the cases: by their own name, or as text or a first column in
    which every case differs.
    """
    return [
        name
        for position, name in enumerate(frame.columns.tolist())
        if name not in taken
        and (
            named_like_id(name)
            or ((position == 0 or name in words) and frame[name].astype("string").is_unique)
        )
    ]


def _indicators(
    table: Columns,
    singles: list[str],
    scales: dict[str, list[str]],
    selection: Selection,
    warnings: list[str],
) -> tuple[Columns, dict[str, Floats]]:
    for name in selection.reverse:
        if name not in table and name not in selection.sums:
            raise InputError(
                f"{named('reverse')} names {name!r}, which is neither an indicator nor an item."
            )

    def turned(name: str, values: Floats, alike: list[Floats] | None = None) -> Floats:
        if name not in selection.reverse or np.isnan(values).all():
            return values
        span = [1, len(scales[name])] if name in scales else alike or values
        return float(np.nanmin(span) + np.nanmax(span)) - values

    columns, parts = {name: turned(name, table[name]) for name in singles}, {}
    for name, items in selection.sums.items():
        # Where items stand in for each other, an answer that one lacks must not shift its scores.
        alike = [table[item] for item in items] if selection.prorate else None
        parts[name] = np.array([turned(item, table[item], alike) for item in items]).T
        total = _total(parts[name], selection.prorate or 1)
        columns[name] = total if name in items else turned(name, total)
    uses = Counter([*singles, *selection.items])
    if shared := [name for name, count in uses.items() if count > 1]:
        warnings.append(
            f"In more than one indicator, which inflates their correlation: {listing(shared)}. "
            f"Give each item to one {named('sums')}."
        )
    return columns, parts


def items_needed(count: int, share: float) -> int:
    """How many of a sum's items must be answered. Two of three are a share of 0.67."""
    return max(int(np.ceil((share - 0.005 * (share < 1)) * count)), 1)


def _total(items: Floats, share: float) -> Floats:
    count, answered = items.shape[1], np.isfinite(items).sum(axis=1)
    answered = np.where(answered >= items_needed(count, share), answered, np.nan)
    total: Floats = np.nansum(items, axis=1) * (count / answered)
    # Rounding keeps 0.1 + 0.2 tied with 0.3 + 0.
    return total.round(12 - int(np.log10(answers.magnitude(total) or 1)))


def _screen_directions(
    indicators: Columns, parts: dict[str, Floats], complete: NDArray[np.bool_], selection: Selection
) -> list[str]:
    """The sums are judged as they would be with their items mended, so one message has it all."""
    against, warnings, mended = {}, [], {name: x[complete] for name, x in indicators.items()}
    for name, items in selection.sums.items():
        x = parts[name][complete]
        x = np.nan_to_num(x - np.nansum(x, axis=0) / np.maximum(np.isfinite(x).sum(axis=0), 1))
        against[name], own = directions(x, items, selection.keep, within=name)
        warnings += own
        if against[name]:
            sign = -1 if name in selection.reverse and name not in items else 1
            mended[name] = x @ np.where(np.isin(items, list(against[name])), -sign, sign)
    against[""], own = directions(np.array([*mended.values()]).T, [*mended], selection.keep)
    refuse_reversed(against, selection.sums, selection.reverse)
    return warnings + own


def _drop_redundant(
    indicators: Columns, needed: Columns, selection: Selection, warnings: list[str]
) -> NDArray[np.bool_]:
    """Delete what adds nothing from ``indicators``. Gives the complete rows."""
    while True:
        names = list(indicators)
        if len(names) < 2:
            raise InputError(
                f"An analysis needs at least 2 indicators, but has {listing(names) or 'none'}. "
                + " ".join(warnings or [f"Name them with {named('columns')}."])
            )
        x, complete, _ = complete_cases(indicators, needed)
        if not (found := first_redundant(x, names, selection.keep)):
            return complete
        name, fault = found
        insist = "" if fault == "is constant" else f", or insist with {named('keep', name)}"
        if selection.columns is not None:
            option = named("sums" if name in selection.sums else "columns")
            raise InputError(f"Indicator {name!r} {fault}. Take it out of {option}{insist}.")
        warnings.append(
            f"Column {name!r} {fault} and is left out. Choose indicators with "
            f"{named('columns')}{insist}."
        )
        del indicators[name]


def complete_cases(
    indicators: Columns, needed: Columns
) -> tuple[Floats, NDArray[np.bool_], list[str]]:
    """The scores of the cases that have every value, their rows, and a warning of the others."""
    columns = {repr(name): x for name, x in indicators.items()} | needed
    gaps = {name: np.isnan(x) for name, x in columns.items()}
    complete = ~np.any(list(gaps.values()), axis=0)
    counts = +Counter({name: int(rows.sum()) for name, rows in gaps.items()})
    most = ", ".join(f"{count:,} in {name}" for name, count in counts.most_common(5))
    warnings = [
        f"{(~complete).sum():,} of {len(complete):,} cases are incomplete and were left out "
        f"(missing values: {most}{', ...' if len(counts) > 5 else ''})."
    ] * bool(counts)
    if (n := complete.sum()) < _FEWEST_CASES:
        raise TooFew(" ".join([f"{n} complete cases are too few for an analysis.", *warnings]))
    return np.array([x[complete] for x in indicators.values()]).T, complete, warnings
