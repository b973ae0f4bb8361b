"""What a computed table carries, beside its numbers, so that it can be shown."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Coverage:
    """How much of a run a table covers."""

    target: int
    done: int
    failed: int

    @property
    def pending(self) -> int:
        return self.target - self.done - self.failed

    def __str__(self) -> str:
        failed = f"; {self.failed:,} failed" if self.failed else ""
        if self.pending:
            share = math.floor(100 * self.done / self.target)
            return f"Unfinished run: {self.done:,} of {self.target:,} samples ({share}%){failed}."
        return f"Finished run: {self.done:,} of {self.target:,} samples{failed}."


@dataclass(frozen=True)
class Layout:
    """The roles of a table's columns. It travels in ``frame.attrs["layout"]``.

    ``statistics`` gives the unit of each; the error of ``x`` is the column ``x_mcse``, or
    ``errors[x]``. A column in no role is shown as it is. ``hidden`` ones are for CSV and JSON only.
    """

    name: str = ""
    title: str = ""
    keys: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    statistics: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    printed: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    """For a column of quoted numbers, how their source writes them."""
    notes: tuple[str, ...] = ()
    coverage: Coverage | None = None
