"""From a user's table to the complete cases of screened indicators, for all or for a subgroup."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.files import Origin, origin, read_table
from taxosim.files.columns import is_word, listing
from taxosim.files.grid import NoHeader
from taxosim.files.limits import check_size
from taxosim.options import named
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.screening.answers import declared_rows
from taxosim.taxometrics.analysis.screening.covariates import (
    read_covariates,
    residuals,
    screen_ties,
)
from taxosim.taxometrics.analysis.screening.groups import kept_groups, read_groups
from taxosim.taxometrics.analysis.screening.persons import screen_persons
from taxosim.taxometrics.analysis.screening.rows import (
    Rows,
    filter_columns,
    matching_rows,
    subgroup_rows,
)
from taxosim.taxometrics.analysis.screening.scoring import (
    candidates,
    complete_cases,
    items_needed,
    score,
)
from taxosim.taxometrics.analysis.screening.selection import select
from taxosim.taxometrics.method.indicators import Floats, Group


@dataclass(frozen=True, kw_only=True)
class History:
    """What was really done to the data. A choice that touched no case is not here."""

    flow: dict[str, int]
    """How many rows each step left out, by its reason."""
    subgroup: str | None
    scales: dict[str, list[str]]
    """The scale of each column that had text answers."""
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


def _as_table(data: Any) -> str | os.PathLike[str] | pd.DataFrame:
    """A path or a DataFrame as it is, and an array with its columns called x1, x2, ..."""
    if isinstance(data, str | os.PathLike | pd.DataFrame):
        return data
    if hasattr(data, "columns") and hasattr(data, "to_pandas"):  # Arrow and Polars
        return _as_table(data.to_pandas())
    try:
        rows, columns = np.shape(data)
    except ValueError:
        raise InputError(
            "the data must be a file's path, a DataFrame, or an array of cases by indicators"
        ) from None
    check_size("the data", rows=rows, columns=columns)
    names = pd.Index([f"x{j + 1}" for j in range(columns)], dtype=object)
    return pd.DataFrame(data, columns=names, copy=False)


def _read(options: AnalyzeOptions, where: Filter | None) -> pd.DataFrame:
    def refuse_early(start: pd.DataFrame) -> None:
        filter_columns(start, where)
        candidates(start, select(start, options))

    try:
        return read_table(
            _as_table(options.data),
            sheet=options.sheet,
            decimal=options.decimal,
            header=not options.no_header,
            preview=refuse_early,
        )
    except NoHeader as error:
        raise InputError(f"{error} Or use {named('no_header', True)}.") from None


class Table:
    """A user's data, read, filtered and scored. All its subgroups have the same indicators."""

    def __init__(self, options: AnalyzeOptions) -> None:
        where = None if options.where is None else Filter(options.where)
        self._options, self._whole = options, (whole := _read(options, where))
        self._selection = selection = select(whole, options)
        self._kept, warnings = matching_rows(whole, where, selection)
        self._frame = frame = whole if self._kept.all() else whole[self._kept]
        self._warnings = warnings = [*origin(whole).notes, *warnings]
        self._groups = groups = None
        self._needed = {}
        if options.group is not None:
            group = kept_groups(options.group, whole.index, self._kept)
            self._groups = groups = read_groups(frame, group, options.taxon, selection)
            self._needed["the groups"] = groups.taxon
            warnings += groups.warnings
        self._covariates = read_covariates(frame, selection, warnings)
        self._needed |= {f"the covariate {each.name!r}": each.values for each in self._covariates}
        filters = list(filter_columns(whole, where).values())
        self._scored = scored = score(frame, selection, self._needed, filters)
        warnings += scored.warnings

        used = [*scored.used, *selection.covariates, *filter(None, [selection.group, selection.by])]
        self._declared = dict(declared_rows(frame, used, selection))
        idle = [code for code, rows in self._declared.items() if not rows.any()]
        if idle := [code for code in idle if is_word(code.partition(" in ")[0])]:
            warnings.append(f"In {named('missing')}, but no case's answer: {listing(idle)}.")

    def subgroups(self) -> dict[str, Rows]:
        """The rows for ``cases`` with each value of the column ``by``."""
        assert self._selection.by is not None
        return subgroup_rows(self._frame, self._selection.by, self._selection)

    def cases(self, subgroup: str | None = None, rows: Rows | None = None) -> Cases:
        """The complete cases of all rows, or of those of one subgroup."""
        scored, selection, kept = self._scored, self._selection, self._kept
        rows = np.ones(len(self._frame), bool) if rows is None else rows
        names = list(scored.indicators)
        scores, filled, warnings = complete_cases(
            {name: x[rows] for name, x in scored.indicators.items()},
            {name: x[rows] for name, x in self._needed.items()},
        )
        taken = np.flatnonzero(rows)[filled]
        if (constant := np.ptp(scores, axis=0) == 0).any():
            raise InputError(f"Indicator {names[constant.argmax()]!r} is constant.")
        frame = self._frame if len(taken) == len(rows) else self._frame.iloc[taken]
        warnings += screen_persons(frame, scores, scored.used, selection)
        covariates = [each._replace(values=each.values[taken]) for each in self._covariates]
        if covariates:
            warnings += screen_ties(scores, names, selection.keep)
        complete = np.zeros(len(kept), bool)
        complete[np.flatnonzero(kept)[taken]] = True
        items = {name: x[taken] for name, x in scored.items.items()}
        flow = {
            f"did not meet the condition {self._options.where}": int((~kept).sum()),
            f"were outside the subgroup {selection.by} = {subgroup}": int((~rows).sum()),
            "were incomplete": int((~filled).sum()),
        }
        history = History(
            flow={reason: count for reason, count in flow.items() if count},
            subgroup=subgroup,
            scales=scored.scales,
            codes=[code for code, found in self._declared.items() if found[rows].any()],
            prorated={
                name: (items_needed(x.shape[1], selection.prorate or 1), count)
                for name, x in items.items()
                if (count := int(np.isnan(x).any(axis=1).sum()))
            },
            covariates={c.name: c.categorical * len(np.unique(c.values)) for c in covariates},
        )
        return Cases(
            source=origin(self._whole),
            names=names,
            x=residuals(scores, names, covariates) if covariates else scores,
            scores=scores,
            items=items,
            taxon=None if self._groups is None else self._groups.taxon[taken] == 1,
            complete=complete,
            dropped=int((~filled).sum()),
            index=self._whole.index,
            ids=[self._whole[name] for name in scored.ids],
            history=history,
            choices=self._choices(),
            warnings=[*self._warnings, *warnings],
        )

    def _choices(self) -> dict[str, Any]:
        selection, groups = self._selection, self._groups
        missing = selection.missing.items()
        return {
            "sums": selection.sums,
            "scale": selection.scales,
            "prorate": selection.prorate,
            "reverse": selection.reverse,
            "missing": [f"{n}={code}" if n else code for n, own in missing for code in own],
            "covariates": selection.covariates,
            "keep": selection.keep,
            "no_header": self._options.no_header,
            "where": self._options.where,
            "by": selection.by,
            "group": groups.column if groups else None,
            "taxon": groups.label if groups else None,
        }
