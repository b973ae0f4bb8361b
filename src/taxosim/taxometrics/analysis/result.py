"""What ``taxosim.analyze`` returns: an outcome, with the ways to put it into words and files."""

import os
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from taxosim.rows import BySubgroup
from taxosim.taxometrics.analysis import reasons, record, wording
from taxosim.taxometrics.analysis.manuscript import manuscript
from taxosim.taxometrics.analysis.outcome import Outcome, overview


class AnalysisResult(Outcome):
    """What ``analyze`` found. Print it for a summary with the warnings.

    CCFIs and the like are dictionaries with a number for each procedure, and under ``mean`` the one
    for all of them.

    Attributes
    ----------
    settings : dict
        Every option that was in force, under its name in ``analyze``.
    cases : Cases
        The complete cases as analysed: ``cases.x`` has their scores, ``cases.names`` the columns.

    Examples
    --------
    >>> data = taxosim.generate("categorical")
    >>> result = taxosim.analyze(data, group="group")
    >>> result.verdict, result.n, list(result.ccfi)
    ('categorical', 600, ['mambac', 'maxeig', 'lmode', 'mean'])
    >>> taxosim.analyze(data, **result.settings).ccfi == result.ccfi
    True
    >>> result.plot().savefig("curves.pdf")
    """

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        return cls(**{field.name: getattr(outcome, field.name) for field in fields(outcome)})

    @property
    def reason(self) -> str:
        """Why the verdict is what it is, and what would decide an ambiguous one."""
        return reasons.reason(self)

    @cached_property
    def warnings(self) -> list[str]:
        """What was left out or looks wrong."""
        return wording.warnings(self)

    def methods(self) -> str:
        """Text for a paper: the method with every setting, the results, and the references."""
        return manuscript(self).text()

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the report, figures and tables into a folder, and return the report's path."""
        from taxosim.taxometrics.analysis.report import save_analysis

        return save_analysis(self, folder)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON: what is undefined is None."""
        return record.as_dict(self)

    def __repr__(self) -> str:
        return "\n".join([wording.summary(self), *(f"Warning: {line}" for line in self.warnings)])


class Subgroups(BySubgroup[AnalysisResult]):
    """What ``analyze`` found with ``by``: each value of that column, as text, maps to its result.

    Examples
    --------
    >>> data = taxosim.generate("categorical", n=800).assign(site=["north", "south"] * 400)
    >>> results = taxosim.analyze(data, columns="x*", by="site")
    >>> list(results), results["north"].n
    (['north', 'south'], 400)
    >>> results.table.verdict.tolist()
    ['categorical', 'categorical']
    """

    def __init__(self, results: dict[str, AnalysisResult], left_out: list[str]) -> None:
        super().__init__(results)
        self._left_out = left_out

    @property
    def table(self) -> pd.DataFrame:
        """A row for each subgroup: ``n``, the CCFIs and the ``verdict``."""
        return overview(self)

    @property
    def warnings(self) -> list[str]:
        """The subgroups that were too small, what concerns all others, and what concerns one."""
        return wording.subgroup_warnings(self, self._left_out)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write an overview, and each subgroup's files into a folder. Returns the page's path."""
        from taxosim.taxometrics.analysis.report import save_subgroups

        return save_subgroups(self, self._left_out, folder)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON. Each result's warnings name any subgroup that is absent."""
        return record.subgroups_as_dict(self, self._left_out)

    def __repr__(self) -> str:
        text = wording.subgroups_summary(self)
        return "\n".join([text, *(f"Warning: {line}" for line in self.warnings)])
