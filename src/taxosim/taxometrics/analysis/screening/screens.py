"""The checks in their order: of the columns as they were read, then of the indicators.

What we chose ourselves and find unfit is left out with a warning. What the user named is never
left out: it is used, or refused.
"""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.taxometrics.analysis.screening import codes
from taxosim.taxometrics.analysis.screening.answers import screen_labels
from taxosim.taxometrics.analysis.screening.relations import (
    directions,
    first_redundant,
    refuse_reversed,
    refuse_strangers,
)
from taxosim.taxometrics.analysis.screening.scoring import Scored
from taxosim.taxometrics.analysis.screening.selection import Columns, Selection
from taxosim.taxometrics.method.indicators import Floats
from taxosim.text import first_few

_FEWEST_CASES = 20


class TooFew(InputError):
    """There are not enough cases for an analysis."""


def screen_answers(
    frame: pd.DataFrame,
    table: Columns,
    singles: list[str],
    scales: dict[str, list[str]],
    selection: Selection,
) -> list[str]:
    """Refuse what is no answer in the ``singles`` and the items. Gives warnings."""
    keep, numeric = selection.keep, {name: x for name, x in table.items() if name not in scales}
    warnings = [
        *screen_labels(frame, numeric, keep),
        *codes.screen_codes(numeric, keep),
        *codes.screen_filled_rows(table, [[*table], singles, *selection.sums.values()], keep),
        *codes.declared_among_scores(table, selection.codes(None)),
    ]
    uses = Counter([*singles, *selection.items])
    if shared := [name for name, count in uses.items() if count > 1]:
        warnings.append(
            f"In more than one indicator, which inflates their correlation: {listing(shared)}. "
            f"Give each item to one {named('sums')}."
        )
    return warnings


def screen_indicators(
    scored: Scored, needed: Columns, selection: Selection, earlier: list[str]
) -> tuple[Columns, list[str]]:
    """The indicators that stay, and warnings. A case is complete if it has the ``needed`` values
    too, which are named for messages. The ``earlier`` warnings may explain a lack of indicators.
    """
    indicators, warnings = dict(scored.indicators), list[str]()
    while True:
        names = list(indicators)
        if len(names) < 2:
            raise InputError(
                f"An analysis needs at least 2 indicators, but has {listing(names) or 'none'}. "
                + " ".join([*earlier, *warnings] or [f"Name them with {named('columns')}."])
            )
        x, complete, _ = complete_cases(indicators, needed)
        if not (found := first_redundant(x, names, selection.keep)):
            break
        warnings.append(_without(*found, selection))
        del indicators[found[0]]
    if selection.columns is None:
        refuse_strangers(x, names, selection.keep)
    return indicators, warnings + _screen_directions(indicators, scored.items, complete, selection)


def _without(name: str, fault: str, selection: Selection) -> str:
    insist = "" if fault == "is constant" else f", or insist with {named('keep', name)}"
    if selection.columns is not None:
        option = named("sums" if name in selection.sums else "columns")
        raise InputError(f"Indicator {name!r} {fault}. Take it out of {option}{insist}.")
    return (
        f"Column {name!r} {fault} and is left out. Choose indicators with "
        f"{named('columns')}{insist}."
    )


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


def complete_cases(
    indicators: Columns, needed: Columns
) -> tuple[Floats, NDArray[np.bool_], list[str]]:
    """The scores of the cases that have every value, their rows, and a warning of the others."""
    columns = {repr(name): x for name, x in indicators.items()} | needed
    gaps = {name: np.isnan(x) for name, x in columns.items()}
    complete = ~np.any(list(gaps.values()), axis=0)
    counts = +Counter({name: int(rows.sum()) for name, rows in gaps.items()})
    most = (f"{count:,} in {name}" for name, count in counts.most_common())
    warnings = []
    if counts:
        warnings.append(
            f"{(~complete).sum():,} of {len(complete):,} cases are incomplete and were left out "
            f"(missing values: {first_few(most, 5)})."
        )
    if (n := complete.sum()) < _FEWEST_CASES:
        raise TooFew(" ".join([f"{n} complete cases are too few for an analysis.", *warnings]))
    return np.array([x[complete] for x in indicators.values()]).T, complete, warnings
