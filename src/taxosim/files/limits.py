"""The largest tables that are read."""

from taxosim.errors import InputError

MAX_BYTES = 2 * 10**9
MAX_ROWS = 2_000_000
MAX_CELLS = 120_000_000


def check_size(name: str, *, size: int = 0, rows: int = 0, columns: int = 1) -> None:
    """Refuse a file before the work of parsing it."""
    for count, limit, unit in [
        (size, MAX_BYTES, "bytes"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    ]:
        if count > limit:
            raise InputError(
                f"{name} has more {unit} than the limit of {limit:,}. "
                "Save only the rows and columns that you need."
            )
