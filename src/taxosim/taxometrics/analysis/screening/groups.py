"""Putative groups from a column or an array."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.files import find_column, holds_numbers, labels, numbers
from taxosim.files.columns import listing, tidy
from taxosim.options import named
from taxosim.taxometrics.analysis.screening.selection import Selection
from taxosim.taxometrics.method.indicators import Floats


class Groups(NamedTuple):
    """``taxon`` is 1, 0 or NaN for each row. ``column`` is None for an array."""

    taxon: Floats
    column: str | None
    label: str
    warnings: list[str]


def kept_groups(group: Any, index: "pd.Index[Any]", places: NDArray[np.intp]) -> Any:
    """A column's name as it is, and of labels for all rows those at these places."""
    if np.ndim(group) == 0 or np.array_equal(places, np.arange(len(index))):
        return group
    return _as_frame(group, index)["group"].iloc[places]


def read_groups(frame: pd.DataFrame, group: Any, taxon: Any, selection: Selection) -> Groups:
    """``taxon`` is the taxon's label or code. Without it, the higher of two numbers marks it."""
    flags = isinstance(group, np.ndarray) and group.dtype == bool and group.shape == (len(frame),)
    if flags and taxon is None and 0 < group.sum() < len(group):  # nothing to interpret
        return Groups(group.astype(float), None, "True", [])
    column = find_column(frame, str(group)) if np.ndim(group) == 0 else None
    if column is None:
        frame = _as_frame(group, frame.index)
    name, codes = column or "group", selection.codes(column)
    text = labels(frame, name, missing=codes)
    found, present = sorted(set(text) - {""}), text != ""
    values = None
    if {label.lower() for label in found} <= {"true", "false"}:
        values = np.where(present, _labelled(text, found, "true"), np.nan)
    elif holds_numbers(frame, name, missing=codes):
        values = np.where(present, numbers(frame, name, missing=codes), np.nan)
    levels = found if values is None else np.unique(values[present])
    has = f"The group column {name!r} has" if column else "The groups have"
    has += f" the values {listing(found)}" if found else " no values"
    if len(levels) < 2:
        raise InputError(f"{has}, but two groups are needed.")

    if taxon is not None:
        members = _labelled(text, found, tidy(taxon))
        if values is not None and not members.any():
            members = values == pd.to_numeric(tidy(taxon), errors="coerce")
        if not members.any():
            raise InputError(
                f"{has}, and {taxon!r} is not among them. Give one to {named('taxon')}."
            )
    elif values is not None and len(levels) == 2:
        members = values == levels[-1]
    else:
        raise InputError(
            f"{has}. Say which marks the taxon with {named('taxon', 'LABEL')}, and declare any "
            f"code for missing values with {named('missing')}."
        )
    rest = sorted(set(text[present & ~members]))
    warnings = [f"The complement joins the groups {listing(rest)}."] if len(rest) > 1 else []
    return Groups(np.where(present, members, np.nan), column, min(text[members]), warnings)


def _labelled(text: NDArray[np.object_], found: list[str], label: str) -> NDArray[np.bool_]:
    return np.isin(text, [each for each in found if each.casefold() == label.casefold()])


def _as_frame(group: Any, index: "pd.Index[Any]") -> pd.DataFrame:
    if np.ndim(group) != 1 or len(group) != len(index):
        raise InputError(
            f"group must be a column's name, or hold one value for each of the {len(index):,} "
            f"cases; its shape is {np.shape(group)}"
        )
    # As everywhere in pandas, a Series with the table's own row labels goes by those.
    if isinstance(group, pd.Series) and group.index.is_unique and index.isin(group.index).all():
        group = group.reindex(index)
    return pd.Series(group).set_axis(index).to_frame("group")
