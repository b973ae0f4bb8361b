"""From a user's table to the complete cases of screened indicators."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.analysis.codes import declared_among_scores, screen_codes
from taxosim.analysis.groups import Groups
from taxosim.analysis.relations import first_redundant, screen_directions
from taxosim.analysis.roles import screen_roles
from taxosim.analysis.selection import Selection, listing, typed
from taxosim.errors import InputError
from taxosim.files import holds_numbers, numbers, origin, read_table
from taxosim.files.limits import check_size
from taxosim.taxometrics.indicators import Floats, Group
from taxosim.taxometrics.settings import MOST_INDICATORS

_FEWEST_CASES = 20
_LARGEST = 1e100


@dataclass(frozen=True, kw_only=True)
class Cases:
    """``x`` and ``taxon`` hold the ``complete`` rows. ``ids`` has every row, and its ID columns."""

    source: str
    names: list[str]
    x: Floats
    taxon: Group | None
    complete: NDArray[np.bool_]
    ids: pd.DataFrame
    warnings: list[str]

    def column_order(self) -> NDArray[np.intp]:
        """An order of the indicators that depends on neither their places, names nor units.

        Computing in it gives each indicator the same random numbers however the file is arranged.
        """
        z = (self.x - self.x.mean(axis=0)) / self.x.std(axis=0)
        with_total, skew = z.mean(axis=1) @ z / len(z), (z * z * z).mean(axis=0)
        return np.lexsort([skew.round(8), with_total.round(8)])

    def coded(self, taxon: Group) -> "pd.Series[int]":
        """For every row 2 in the taxon, 1 in the complement, and missing if it is incomplete."""
        values = np.full(len(self.complete), np.nan)
        values[self.complete] = 1 + taxon
        return pd.Series(values, index=self.ids.index, name="group").astype("Int64")


def as_table(data: Any, *, sheet: str | int | None, decimal: str | None) -> pd.DataFrame:
    """A file, a DataFrame, or an array, whose columns are called x1, x2, ..."""
    if not isinstance(data, str | os.PathLike | pd.DataFrame):
        try:
            rows, columns = np.shape(data)
        except ValueError:
            raise InputError(
                "the data must be a file's path, a DataFrame, or an array of cases by indicators"
            ) from None
        check_size("the data", rows=rows, columns=columns)
        data = pd.DataFrame(data).set_axis([f"x{j + 1}" for j in range(columns)], axis="columns")
    return read_table(data, sheet=sheet, decimal=decimal)


def prepare_cases(frame: pd.DataFrame, selection: Selection, groups: Groups | None) -> Cases:
    """Choose, screen, reverse and sum the columns, and drop incomplete cases.

    What we chose ourselves and find unfit is left out with a warning. What the user named is
    never left out: it is used, or refused.
    """
    source, named, keep = origin(frame), selection.columns is not None, selection.keep
    warnings = [*source.notes, *(groups.warnings if groups else [])]
    singles, words = _candidates(frame, selection, groups.column if groups else None, warnings)
    items = list(dict.fromkeys(item for own in selection.sums.values() for item in own))
    table = _read(frame, list(dict.fromkeys([*singles, *items])), selection)
    singles, ids, suspects = screen_roles(table[singles], named=named, keep=keep)
    table = table[list(dict.fromkeys([*singles, *items]))]
    warnings += [*suspects, *screen_codes(table, keep)]
    warnings += declared_among_scores(table, selection.codes(None))

    grouped = np.ones(len(frame), bool) if groups is None else groups.taxon.notna().to_numpy()
    indicators = _indicators(table, singles, selection, warnings)
    indicators = _without_redundant(indicators, grouped, selection, warnings)
    complete = grouped & indicators.notna().all(axis="columns").to_numpy()
    if not complete.all():
        warnings.append(_incomplete(indicators, grouped))
    warnings += screen_directions(indicators[complete], keep)
    ids += [name for name in words if frame[name].astype("string").is_unique]
    return Cases(
        source=source.name,
        names=[str(name) for name in indicators],
        x=indicators[complete].to_numpy(),
        taxon=None if groups is None else groups.taxon.to_numpy()[complete] == 1,
        complete=complete,
        ids=frame[ids].rename_axis(index=[str(name or source.unit) for name in frame.index.names]),
        warnings=warnings,
    )


def _candidates(
    frame: pd.DataFrame, selection: Selection, group: str | None, warnings: list[str]
) -> tuple[list[str], list[str]]:
    """The columns that are indicators by themselves, and the columns of text that we pass over."""
    singles, words = selection.columns, []
    if singles is None:
        rest = [str(name) for name in frame if name != group]
        words = [n for n in rest if not holds_numbers(frame, n, missing=selection.codes(n))]
        singles = [name for name in rest if name not in words]
        if words:
            warnings.append(
                f"Left out, as they hold no numbers: {listing(words)}. "
                "--group takes the groups from such a column."
            )
    if group in singles or any(group in items for items in selection.sums.values()):
        raise InputError(f"Column {group!r} gives the groups, so it cannot be an indicator too.")
    if (k := len(singles) + len(selection.sums)) > MOST_INDICATORS:
        raise InputError(
            f"{k:,} indicators are more than the limit of {MOST_INDICATORS}. Choose some with "
            "--columns, or add items up with --sum."
        )
    return singles, words


def _read(frame: pd.DataFrame, names: list[str], selection: Selection) -> pd.DataFrame:
    columns = {name: numbers(frame, name, missing=selection.codes(name)) for name in names}
    for name, values in columns.items():
        if (size := values.abs().max()) > _LARGEST or 0 < size < 1 / _LARGEST:
            raise InputError(
                f"Column {name!r} has values of size {size:g}, beyond what can be computed with. "
                "Rescale it, or declare a code with --missing."
            )
    return pd.DataFrame({name: values.to_numpy() for name, values in columns.items()})


def _indicators(
    table: pd.DataFrame, singles: list[str], selection: Selection, warnings: list[str]
) -> pd.DataFrame:
    for name in selection.reverse:
        if name not in table and name not in selection.sums:
            raise InputError(
                f"--reverse names {name!r}, which is neither an indicator nor an item."
            )

    def turned(name: str, values: "pd.Series[float]") -> "pd.Series[float]":
        return values.min() + values.max() - values if name in selection.reverse else values

    columns = {name: turned(name, table[name]) for name in singles}
    for name, items in selection.sums.items():
        parts = pd.DataFrame({item: turned(item, table[item]) for item in items})
        warnings += screen_directions(parts.dropna(), selection.keep, within=name)
        total = parts.sum(axis="columns", skipna=False)
        # Rounding keeps 0.1 + 0.2 tied with 0.3 + 0.
        total = total.round(12 - int(np.log10(np.nanmax([total.abs().max(), 1 / _LARGEST]))))
        columns[name] = total if name in items else turned(name, total)
    uses = Counter([*singles, *(item for items in selection.sums.values() for item in items)])
    if shared := [name for name, count in uses.items() if count > 1]:
        warnings.append(
            f"In more than one indicator, which inflates their correlation: {listing(shared)}. "
            "Give each item to one --sum."
        )
    return pd.DataFrame(columns)


def _without_redundant(
    indicators: pd.DataFrame, grouped: NDArray[np.bool_], selection: Selection, warnings: list[str]
) -> pd.DataFrame:
    while True:
        names = [str(name) for name in indicators]
        if len(names) < 2:
            raise InputError(
                f"An analysis needs at least 2 indicators, but has {listing(names) or 'none'}. "
                + " ".join(warnings or ["Name them with --columns."])
            )
        complete = indicators[grouped].dropna()
        if len(complete) < _FEWEST_CASES:
            gaps = f" {_incomplete(indicators, grouped)}" if len(complete) < len(grouped) else ""
            raise InputError(f"{len(complete)} complete cases are too few for an analysis.{gaps}")
        if not (found := first_redundant(complete, selection.keep)):
            return indicators
        name, fault = found
        insist = "" if fault == "is constant" else f", or insist with {typed('--keep', [name])}"
        if selection.columns is not None:
            option = "--sum" if name in selection.sums else "--columns"
            raise InputError(f"Indicator {name!r} {fault}. Take it out of {option}{insist}.")
        warnings.append(
            f"Column {name!r} {fault} and is left out. Choose indicators with --columns{insist}."
        )
        indicators = indicators.drop(columns=name)


def _incomplete(indicators: pd.DataFrame, grouped: NDArray[np.bool_]) -> str:
    gaps = indicators.isna()
    dropped = int((gaps.any(axis="columns").to_numpy() | ~grouped).sum())
    counts = Counter({repr(name): int(gaps[name].sum()) for name in gaps})
    counts["the groups"] = int((~grouped).sum())
    most = ", ".join(f"{count:,} in {name}" for name, count in (+counts).most_common(5))
    return (
        f"{dropped:,} of {len(gaps):,} cases are incomplete and were dropped "
        f"(missing values: {most}{', ...' if len(+counts) > 5 else ''})."
    )
