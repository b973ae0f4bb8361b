"""Reading what a study's generator returns as indicators and a putative taxon.

A column's role depends on its name and type, never on its values, so it is the same in all samples.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from taxosim.taxometrics.method.indicators import Floats, Group
from taxosim.taxometrics.names import name_words, named_like_group, named_like_id

_OF_SIMULATIONS = re.compile(
    r"(.* )?taxon .*|(true|latent)( .*)?|trait|theta|structure|sample|rep|replication"
)
"""What a generator may return beside its indicators, IDs and groups."""


def unpack(data: Any) -> tuple[Floats, Group | None]:
    """The indicators, and the putative taxon if the generator names one."""
    indicators, taxa = data, []
    if isinstance(data, Mapping):
        if len(named := _named(data, "indicators")) != 1:
            raise ValueError(
                "taxometric data are an (n, k) array, a DataFrame, or a mapping with 'indicators'"
            )
        indicators, taxa = named[0], _named(data, "taxon")
    if hasattr(indicators, "to_pandas"):  # xarray, Arrow and Polars
        indicators = indicators.to_pandas()
    if hasattr(indicators, "columns"):
        taxa = [_aligned(each, indicators) for each in taxa] + _named(indicators, "taxon")
        x = _indicator_columns(indicators)
    else:
        x = _numbers(indicators, "the indicators")
    if x.ndim != 2:
        raise ValueError(f"the indicators must be cases by indicators, not of shape {x.shape}")
    groups = [_group(each, len(x)) for each in taxa]
    if any((each != groups[0]).any() for each in groups[1:]):
        raise ValueError("'taxon' is given twice, with different values")
    return x, groups[0] if groups else None


def _named(entries: Any, name: str) -> list[Any]:
    return [each for key, each in entries.items() if name_words(key) == name and each is not None]


def _aligned(taxon: Any, frame: Any) -> Any:
    """A Series goes with the frame's rows by their labels."""
    if not hasattr(taxon, "iloc") or taxon.index.equals(frame.index):
        return taxon
    if not (taxon.index.is_unique and frame.index.isin(taxon.index).all()):
        raise ValueError("the index of 'taxon' does not match that of the indicators")
    return taxon.loc[frame.index]


def _indicator_columns(frame: Any) -> Floats:
    columns = [each for each in frame.items() if name_words(each[0]) not in ("taxon", "true taxon")]
    if not columns:
        raise ValueError("the DataFrame has no indicators")
    all_logical = all(column.dtype.kind == "b" for _, column in columns)
    for name, column in columns:
        if (
            named_like_id(name)
            or named_like_group(name)
            or _OF_SIMULATIONS.fullmatch(name_words(name))
            or (column.dtype.kind == "b" and not all_logical)
        ):
            raise ValueError(
                f"the column {name!r} looks like no indicator: drop it, or name it 'taxon' if it "
                "is the putative taxon; to analyse it, give the indicators as an array"
            )
    return np.column_stack([_numbers(column, f"the column {name!r}") for name, column in columns])


def _numbers(values: Any, what: str) -> Floats:
    array = np.ma.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    if array.dtype.kind == "O":
        array = np.ma.array(array.data.tolist(), mask=array.mask)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold numbers only, with none missing")
    if np.ma.is_masked(array):
        raise ValueError(f"{what} must have no masked values: drop or fill those cases")
    numbers = np.asarray(array, dtype=np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError(f"{what} must have no missing or infinite values")
    return numbers


def _group(values: Any, n: int) -> Group:
    taxon = _numbers(values, "'taxon'")
    if taxon.shape != (n,) or set(np.unique(taxon)) != {0, 1}:
        raise ValueError("'taxon' must be true or false for each case, and some of each")
    return taxon.astype(np.bool_)
