"""The complete cases of screened indicators, and what was done to get them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.files import Origin
from taxosim.taxometrics.method.indicators import Floats, Group

_CLEAR_EFFECT = 0.8
"""Cohen's d."""


@dataclass(frozen=True, kw_only=True)
class History:
    """What was really done to the data. A choice that touched no case is not here."""

    flow: dict[str, int]
    """How many rows each step left out, by its reason."""
    subgroup: str | None
    scales: dict[str, list[str]]
    """The scale of each column that had text answers."""
    ends: dict[str, tuple[float, float]]
    """The ends of the scale on which each column or sum was reversed."""
    codes: list[str]
    """The declared codes that some case had."""
    prorated: dict[str, tuple[int, int]]
    """Of each sum with items filled in: the items that it needed, and the cases concerned."""
    covariates: dict[str, int]
    """Each one's number of categories, or 0 if it entered as a number."""


@dataclass(frozen=True, kw_only=True)
class Cases:
    """``x`` and ``taxon`` hold the ``complete`` rows. ``index`` and ``ids`` have every row.

    ``scores`` is ``x`` before any covariates were taken out, and ``items`` has each sum's items.
    ``choices`` are the options that chose all this, spelled out.
    """

    source: Origin
    names: list[str]
    x: Floats
    scores: Floats
    items: dict[str, Floats]
    taxon: Group | None
    complete: NDArray[np.bool_]
    dropped: int
    index: "pd.Index[Any]"
    ids: list["pd.Series[Any]"]
    history: History
    choices: dict[str, Any]
    warnings: list[str]

    @property
    def taxon_stands_apart(self) -> bool:
        """Whether the user named a taxon whose totals clearly differ, as a profile's taxon's do."""
        return abs(self._taxon_effect()) >= _CLEAR_EFFECT

    @property
    def taxon_scores_lower(self) -> bool:
        """Whether it has clearly lower ones, as patients do on tests."""
        return self._taxon_effect() <= -_CLEAR_EFFECT

    def _taxon_effect(self) -> float:
        if self.taxon is None:
            return 0.0
        totals = (self.x / self.x.std(axis=0)).sum(axis=1)
        own, others = totals[self.taxon], totals[~self.taxon]
        within = np.concatenate([own - own.mean(), others - others.mean()]).std()
        return float((own.mean() - others.mean()) / max(within, 1e-12))

    def column_order(self) -> NDArray[np.intp]:
        """An order of the indicators that depends on neither their places, names nor units.

        Computing in it gives each indicator the same random numbers however the file is arranged.
        """
        z = (self.x - self.x.mean(axis=0)) / self.x.std(axis=0)
        with_total, skew = z.mean(axis=1) @ z / len(z), (z * z * z).mean(axis=0)
        return np.lexsort([skew.round(8), with_total.round(8)])

    def coded(self, taxon: Group) -> "pd.Series[int]":
        """For every row 2 in the taxon, 1 in the complement, and missing if it was left out."""
        values = np.full(len(self.complete), np.nan)
        values[self.complete] = 1 + taxon
        return pd.Series(values, index=self.index, name="group").astype("Int64")
