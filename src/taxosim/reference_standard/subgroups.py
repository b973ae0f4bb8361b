"""What ``taxosim.reference`` returns for several sets of studies."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from taxosim.reference_standard import summary
from taxosim.reference_standard.result import ReferenceResult
from taxosim.rows import BySubgroup


class ReferenceSubgroups(BySubgroup[ReferenceResult]):
    """What ``reference`` found with ``by``, or for several tests: each value maps to its result.

    Examples
    --------
    >>> import pandas as pd
    >>> counts = {"TP": [24, 66, 20, 51], "FN": [5, 16, 9, 31], "FP": [31, 48, 9, 12], "TN": 200}
    >>> results = taxosim.reference(pd.DataFrame({"test": ["A", "A", "B", "B"], **counts}))
    >>> list(results), len(results["A"].studies)
    (['A', 'B'], 2)
    >>> results.table.sensitivity.round(2).tolist()
    [0.81, 0.64]
    """

    @property
    def table(self) -> pd.DataFrame:
        """A row for each subgroup: its size, the summary accuracy and ratios, and the verdict."""
        return summary.subgroups(self)

    @property
    def warnings(self) -> list[str]:
        """Each warning once, with its subgroups unless it concerns all."""
        concerned: dict[str, list[str]] = {}
        for name, result in self.items():
            for line in result.warnings:
                concerned.setdefault(line, []).append(repr(name))
        return [
            line if len(names) == len(self) else f"Subgroup {', '.join(names)}: {line}"
            for line, names in concerned.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as ``taxosim reference --json`` prints them."""
        return {"subgroups": {name: result.to_dict() for name, result in self.items()}}

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write an overview, and a folder with each subgroup's report; return the page's path."""
        from taxosim.reference_standard.report import save_subgroups  # late: it loads matplotlib

        return save_subgroups(self, self.warnings, self.to_dict(), folder)

    def __repr__(self) -> str:
        return summary.with_warnings(summary.of_subgroups(self), self.warnings)
