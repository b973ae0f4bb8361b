"""Putative groups from a column or an array."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from taxosim.analysis.selection import Selection, listing
from taxosim.errors import InputError
from taxosim.files import find_column, holds_numbers, labels, numbers
from taxosim.files.columns import tidy


class Groups(NamedTuple):
    """``taxon`` is 1, 0 or NaN for each row. ``column`` is None for an array."""

    taxon: "pd.Series[float]"
    column: str | None
    label: str
    warnings: list[str]


def read_groups(frame: pd.DataFrame, group: Any, taxon: Any, selection: Selection) -> Groups:
    """``taxon`` is the taxon's label or code. Without it, the higher of two numbers marks it."""
    column = find_column(frame, str(group)) if np.ndim(group) == 0 else None
    if column is None:
        frame = _as_frame(group, frame.index)
    name, codes = column or "group", selection.codes(column)
    text = labels(frame, name, missing=codes)
    found = sorted(text.dropna().unique())
    values = None
    if {label.lower() for label in found} <= {"true", "false"}:
        values = (text.str.lower() == "true").astype(float).where(text.notna())
    elif holds_numbers(frame, name, missing=codes):
        values = numbers(frame, name, missing=codes).where(text.notna())
    has = f"The group column {name!r} has" if column else "The groups have"
    has += f" the values {listing(found)}" if found else " no values"
    if (len(found) if values is None else values.nunique()) < 2:
        raise InputError(f"{has}, but two groups are needed.")

    if taxon is not None:
        members = _members(text, values, tidy(taxon))
        if not members.any():
            raise InputError(f"{has}, and {taxon!r} is not among them. Give one to --taxon.")
    elif values is not None and values.nunique() == 2:
        members = values == values.max()
    else:
        raise InputError(
            f"{has}. Say which marks the taxon with --taxon LABEL, and declare any code for "
            "missing values with --missing."
        )
    rest = sorted(text[~members].dropna().unique())
    warnings = [f"The complement joins the groups {listing(rest)}."] if len(rest) > 1 else []
    return Groups(members.astype(float).where(text.notna()), column, min(text[members]), warnings)


def _members(
    text: "pd.Series[str]", values: "pd.Series[float] | None", label: str
) -> "pd.Series[bool]":
    members = (text.str.casefold() == label.casefold()).fillna(False).astype(bool)
    if values is None or members.any():
        return members
    return values == pd.to_numeric(label, errors="coerce")


def _as_frame(group: Any, index: "pd.Index[Any]") -> pd.DataFrame:
    if np.ndim(group) != 1 or len(group) != len(index):
        raise InputError(
            f"group must be a column's name, or hold one value for each of the {len(index):,} "
            f"cases; its shape is {np.shape(group)}"
        )
    values = pd.Series(group)
    # As everywhere in pandas, a Series with the table's own row labels goes by those.
    if isinstance(group, pd.Series) and index.is_unique and index.isin(values.index).all():
        values = values.reindex(index)
    return values.set_axis(index).to_frame("group")
