"""From scored columns to indicators: reversing, summing and prorating."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.taxometrics.analysis.screening.answers import magnitude
from taxosim.taxometrics.analysis.screening.selection import Columns, Selection
from taxosim.taxometrics.method.indicators import Floats

Ends = tuple[float, float]


class Scored(NamedTuple):
    """``items`` has each sum's items, reversed where asked. ``ends`` has the scale on which each
    column or sum was reversed.
    """

    indicators: Columns
    items: dict[str, Floats]
    ends: dict[str, Ends]


def score(
    table: Columns, singles: list[str], scales: dict[str, list[str]], selection: Selection
) -> Scored:
    """``table`` has the ``singles`` and all items, and ``scales`` those that had text answers."""
    for name in selection.reverse:
        if name not in table and name not in selection.sums:
            raise InputError(
                f"{named('reverse')} names {name!r}, which is neither an indicator nor an item."
            )
    ends: dict[str, Ends] = {}

    def turned(name: str, values: Floats, shown: Ends, count: int = 1) -> Floats:
        if name not in selection.reverse or np.isnan(values).all():
            return values
        if name in scales:
            shown = 1, len(scales[name])
        elif selection.range:
            shown = _declared(name, values, selection.range, count)
        ends[name] = shown
        return sum(shown) - values

    spans = {name: _span(values) for name, values in table.items()}
    indicators = {n: turned(n, table[n], _shared(n, singles, spans)) for n in singles}
    parts = {}
    for name, items in selection.sums.items():
        # Items that are added up share a scale, so an answer that one lacks must not shift it.
        shown = _span(np.array([spans[item] for item in items]))
        parts[name] = np.array([turned(item, table[item], shown) for item in items]).T
        indicators[name] = total = _total(parts[name], selection.prorate or 1)
        if name not in items:
            low, high = (len(items) * end for end in shown)
            indicators[name] = turned(name, total, (low, high), len(items))
    return Scored(indicators, parts, ends)


def _span(values: Floats) -> Ends:
    low, high = (each.reduce(values, axis=None, initial=np.nan) for each in (np.fmin, np.fmax))
    return float(low), float(high)


def _shared(name: str, singles: list[str], spans: dict[str, Ends]) -> Ends:
    """The span of most other indicators, if it takes in this one's own."""
    others = Counter(spans[other] for other in singles if other != name)
    for (low, high), count in others.most_common(1):
        if 2 * count > others.total() and low <= spans[name][0] and spans[name][1] <= high:
            return low, high
    return spans[name]


def _declared(name: str, values: Floats, declared: Ends, count: int) -> Ends:
    low, high = (count * end for end in declared)
    lowest, highest = _span(values)
    if lowest < low or highest > high:
        raise InputError(
            f"{name!r} runs from {lowest:g} to {highest:g}, but {named('range')} allows only "
            f"{low:g} to {high:g}. Correct that, or declare a code with {named('missing')}."
        )
    return low, high


def items_needed(count: int, share: float) -> int:
    """How many of a sum's items must be answered. Two of three are a share of 0.67."""
    return max(int(np.ceil((share - 0.005 * (share < 1)) * count)), 1)


def _total(items: Floats, share: float) -> Floats:
    count, answered = items.shape[1], np.isfinite(items).sum(axis=1)
    answered = np.where(answered >= items_needed(count, share), answered, np.nan)
    total: Floats = np.nansum(items, axis=1) * (count / answered)
    # Rounding keeps 0.1 + 0.2 tied with 0.3 + 0.
    return total.round(12 - int(np.log10(magnitude(total) or 1)))
