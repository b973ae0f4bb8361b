"""What a table remembers of its file, so that messages can point into it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import pandas as pd

KEY = "taxosim"


@dataclass(frozen=True)
class Origin:
    """Kept in a table's ``attrs``, which pandas carries through selections of rows and columns."""

    name: str = "the data"
    unit: str = "row"
    """What the index counts: ``line``, ``row`` or ``case``."""
    notes: tuple[str, ...] = ()
    """What the reader left out, as sentences. Callers show them with their warnings."""
    decimal: str | None = "."
    """The decimal mark, or None where the file does not show it."""
    declared: bool = False
    """Whether the user gave the decimal mark. Only then is ``1,234`` read as thousands."""
    value_labels: Mapping[str, Mapping[float | str, str]] = field(default_factory=dict)

    def __deepcopy__(self, memo: object) -> "Origin":
        # pandas would copy all the value labels whenever a column is selected.
        return self


def origin(frame: pd.DataFrame) -> Origin:
    """Where a table came from."""
    found = frame.attrs.get(KEY)
    return found if isinstance(found, Origin) else Origin()


def place(frame: pd.DataFrame, row: Hashable, column: str | None = None) -> str:
    """The start of a message about the row with this index label: ``a.csv, line 7, column 'x'``."""
    source = origin(frame)
    where = f"{source.name}, {source.unit} {row}"
    return where if column is None else f"{where}, column {column!r}"
