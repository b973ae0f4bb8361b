"""The result of ``taxosim.analyze`` with ``by``."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from taxosim.pages.formats import one_line
from taxosim.taxometrics.analysis import wording
from taxosim.taxometrics.analysis.result import AnalysisResult


class Subgroups(Mapping[str, AnalysisResult]):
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
        self._results, self._left_out = results, left_out

    def __getitem__(self, value: str) -> AnalysisResult:
        return self._results[value]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each subgroup: ``n``, the mean CCFIs and the ``verdict``."""
        rows = [{"n": result.n, **result.in_brief()} for result in self.values()]
        return pd.DataFrame(rows, pd.Index(list(self), name="subgroup"))

    @property
    def warnings(self) -> list[str]:
        """The subgroups that were too small, what concerns all others, and what concerns one."""
        first, *others = (result.warnings for result in self.values())
        shared = [line for line in first if all(line in lines for lines in others)]
        own = [
            f"Subgroup {name!r}: {line}"
            for name, result in self.items()
            for line in result.warnings
            if line not in shared
        ]
        return [*self._left_out, *shared, *own]

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write an overview, and each subgroup's files into a folder. Returns the page's path."""
        from taxosim.taxometrics.analysis.report import save_subgroups

        return save_subgroups(self, folder)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, fit for JSON. Each result's warnings name any subgroup that is absent."""
        found = {name: result.to_dict() for name, result in self.items()}
        for result in found.values():
            result["warnings"] += self._left_out
        return {"subgroups": found}

    def __repr__(self) -> str:
        return "\n".join([summary(self), *(f"Warning: {line}" for line in self.warnings)])


def summary(results: Subgroups, text: Callable[[AnalysisResult], str] = wording.summary) -> str:
    """Each subgroup's ``text`` under a heading, and then a table of them all."""
    parts = [
        one_line(f"== {result.settings['by']} = {name} ==") + f"\n{text(result)}"
        for name, result in results.items()
    ]
    table = wording.as_text(wording.comparison_table(results.table))
    return "\n\n".join([*parts, f"== All subgroups ==\n{table}"])
