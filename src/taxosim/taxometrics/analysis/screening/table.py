"""A user's table on its way to cases: read, choose, score and screen."""

import os
from typing import Any

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.expressions import Filter
from taxosim.files import origin, read_table
from taxosim.files.columns import is_word, listing
from taxosim.files.grid import NoHeader
from taxosim.files.limits import check_size
from taxosim.options import named
from taxosim.rows import Rows, split
from taxosim.taxometrics.analysis.options import AnalyzeOptions
from taxosim.taxometrics.analysis.screening.answers import declared_rows, read_scores
from taxosim.taxometrics.analysis.screening.cases import Cases, History
from taxosim.taxometrics.analysis.screening.choosing import choose_columns, id_columns
from taxosim.taxometrics.analysis.screening.covariates import (
    read_covariates,
    residuals,
    screen_ties,
)
from taxosim.taxometrics.analysis.screening.groups import kept_groups, read_groups
from taxosim.taxometrics.analysis.screening.persons import refuse_patterns, screen_persons
from taxosim.taxometrics.analysis.screening.roles import screen_roles
from taxosim.taxometrics.analysis.screening.rows import (
    choose_rows,
    filter_columns,
)
from taxosim.taxometrics.analysis.screening.scoring import items_needed, score
from taxosim.taxometrics.analysis.screening.screens import (
    complete_cases,
    screen_answers,
    screen_indicators,
)
from taxosim.taxometrics.analysis.screening.selection import select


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
        choose_columns(start, select(start, options), [*filter_columns(start, where).values()])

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
        self._options, where = options, None if options.where is None else Filter(options.where)
        table = _read(options, where)

        self._selection = selection = select(table, options)
        self._rows = rows = choose_rows(table, where, selection)
        self._frame = frame = rows.whole if rows.kept.all() else rows.whole[rows.kept]
        columns = choose_columns(frame, selection, [*filter_columns(table, where).values()])
        self._warnings = [*origin(table).notes, *rows.warnings]
        self._read_others(table.index)
        earlier, chosen = list(columns.warnings), selection.columns is not None

        # Items are screened as they were answered, since a sum would hide their codes.
        answers, scales, notes = read_scores(frame, [*columns.singles, *selection.items], selection)
        candidates = {name: answers[name] for name in columns.singles}
        singles, ids, suspects = screen_roles(candidates, chosen=chosen, keep=selection.keep)
        answers = {name: answers[name] for name in [*singles, *selection.items]}
        refuse_patterns(frame, answers, selection)
        earlier += [*notes, *suspects, *screen_answers(frame, answers, singles, scales, selection)]
        scored = score(answers, singles, scales, selection)
        indicators, later = screen_indicators(scored, self._needed, selection, earlier)

        self._scored = scored._replace(indicators=indicators)
        self._used = [name for name in answers if name in indicators or name in selection.items]
        self._scales = {name: scale for name, scale in scales.items() if name in self._used}
        taken = {*ids, *answers, selection.group}
        self._ids = ids + id_columns(frame, columns.words, selection.first_per, taken)
        self._declared = dict(declared_rows(frame, [*self._used, *selection.roles], selection))
        self._warnings += [*earlier, *later]
        idle = [code for code, found in self._declared.items() if not found.any()]
        if idle := [code for code in idle if is_word(code.partition(" in ")[0])]:
            self._warnings.append(f"In {named('missing')}, but no case's answer: {listing(idle)}.")

    def _read_others(self, index: "pd.Index[Any]") -> None:
        """The groups and covariates, which a case needs beside its indicators."""
        options, rows = self._options, self._rows
        self._groups, self._needed = None, {}
        if options.group is not None:
            group = kept_groups(options.group, index, rows.places[rows.kept])
            self._groups = read_groups(self._frame, group, options.taxon, self._selection)
            self._needed["the groups"] = self._groups.taxon
            self._warnings += self._groups.warnings
        self._covariates = read_covariates(self._frame, self._selection, self._warnings)
        self._needed |= {f"the covariate {each.name!r}": each.values for each in self._covariates}

    def subgroups(self) -> dict[str, Rows]:
        """The rows for ``cases`` with each value of the column ``by``."""
        assert self._selection.by is not None
        return split(self._frame, by := self._selection.by, self._selection.codes(by))

    def cases(self, subgroup: str | None = None, rows: Rows | None = None) -> Cases:
        """The complete cases of all rows, or of those of one subgroup."""
        scored, selection, kept = self._scored, self._selection, self._rows.kept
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
        if selection.frequency is None:
            warnings += screen_persons(frame, scores, self._used, selection)
        covariates = [each._replace(values=each.values[taken]) for each in self._covariates]
        if covariates:
            warnings += screen_ties(scores, names, selection.keep)
        complete = np.zeros(len(kept), bool)
        complete[np.flatnonzero(kept)[taken]] = True
        items = {name: x[taken] for name, x in scored.items.items()}
        flow = {
            **self._rows.flow,
            f"were outside the subgroup {selection.by} = {subgroup}": int((~rows).sum()),
            "were incomplete": int((~filled).sum()),
        }
        history = History(
            flow={reason: count for reason, count in flow.items() if count},
            subgroup=subgroup,
            scales=self._scales,
            ends=scored.ends,
            codes=[code for code, found in self._declared.items() if found[rows].any()],
            prorated={
                name: (items_needed(x.shape[1], selection.prorate or 1), count)
                for name, x in items.items()
                if (count := int(np.isnan(x).any(axis=1).sum()))
            },
            covariates={
                c.name: len(np.unique(c.values)) if c.categorical else 0 for c in covariates
            },
        )
        return Cases(
            source=origin(self._frame),
            names=names,
            x=residuals(scores, names, covariates) if covariates else scores,
            scores=scores,
            items=items,
            taxon=None if self._groups is None else self._groups.taxon[taken] == 1,
            complete=complete,
            dropped=int((~filled).sum()),
            index=self._rows.whole.index,
            ids=[self._rows.whole[name] for name in self._ids],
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
            "range": selection.range,
            "missing": [f"{n}={code}" if n else code for n, own in missing for code in own],
            "covariates": selection.covariates,
            "keep": selection.keep,
            "no_header": self._options.no_header,
            "where": self._options.where,
            "first_per": selection.first_per,
            "frequency": selection.frequency,
            "by": selection.by,
            "group": groups.column if groups else None,
            "taxon": groups.label if groups else None,
        }
