"""Files that name their columns and store their types: SPSS, Stata, SAS and Parquet.

Dates and durations become text, so that they are never taken for scores, and no calendar's
limits matter. Each library is imported when a file needs it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from taxosim.errors import InputError
from taxosim.files.columns import KEY, Origin, coded, tidy
from taxosim.files.grid import check_unique
from taxosim.files.limits import check_size

Clock = tuple[str | None, float]
"""The day from which a stored time counts, None for a duration, and its unit in seconds."""
DAY = 86_400
_SPSS: dict[str, Clock] = {
    r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR": ("1582-10-14", 1),
    r"[DM]?TIME": (None, 1),
}
_STATA: dict[str, Clock] = {r"%-?t?d": ("1960-01-01", DAY), r"%-?t[cC]": ("1960-01-01", 0.001)}
_STATA_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2}
"""How many a year has of the weeks, months, quarters and halves that Stata counts from 1960."""
_SAS: dict[str, Clock] = {
    r"DATETIME|DATEAMPM|(E|B|IS)8601D[TN]": ("1960-01-01", 1),
    r"DATE|DDMMYY|MMDDYY|YYMM|MONYY|WEEKDAT|WORDDAT|(E|B|IS)8601DA": ("1960-01-01", DAY),
    r"TIME|TOD|HHMM|MMSS|(E|B|IS)8601TM": (None, 1),
}


def times_as_text(values: Any, clock: Clock) -> Any:
    """Stored times as text."""
    start, unit = clock
    seconds = np.ma.filled(np.ma.asarray(values, float), np.nan) * unit
    known = np.isfinite(seconds)
    elapsed = np.where(known, seconds, 0).clip(-1e17, 1e17).astype("timedelta64[s]")
    text = (elapsed if start is None else np.datetime64(start, "s") + elapsed).astype(str)
    return pd.Series(text).str.removesuffix("T00:00:00").where(known).array


def _period(letter: str, count: float) -> str:
    """As Stata shows it, such as 2022m4."""
    years, within = divmod(int(count), _STATA_PERIODS[letter])
    return f"{1960 + years}{letter}{within + 1}"


@contextmanager
def reading(
    path: Path, kind: str, remedy: str = "Save it again, or export it as CSV."
) -> Iterator[None]:
    """The libraries raise errors of any class on a damaged file."""
    try:
        yield
    except (InputError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {kind} file ({tidy(error)[:200] or 'it is damaged'}). "
            f"{remedy}"
        ) from None


def with_origin(frame: pd.DataFrame, path: Path, labels: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with its cases numbered, and with its columns' value ``labels``."""
    if frame.empty:
        raise InputError(f"{path} has no cases.")
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    labels = {tidy(name): coded(own) for name, own in labels.items()}
    frame.attrs[KEY] = Origin(str(path), "case", value_labels=labels)
    return frame


def _read_stat(
    function: str, kind: str, clocks: dict[str, Clock], path: Path, cases: int
) -> pd.DataFrame:
    """Declared missing values become NaN, and codes keep their labels."""
    import pyreadstat

    read = getattr(pyreadstat, function)
    with reading(path, kind):
        _, about = read(path, metadataonly=True)
        rows = about.number_rows or 0
        if function == "read_xport":  # It states no count, but its rows have one length.
            data = path.stat().st_size - 1000 * (about.number_columns + 1)
            rows = data // sum(about.variable_storage_width.values())
        check_size(str(path), rows=rows, columns=about.number_columns)
        frame: pd.DataFrame = read(path, row_limit=cases, disable_datetime_conversion=True)[0]
    for name, shown in about.original_variable_types.items():
        if (stored := about.readstat_variable_types[name]) == "string":
            continue
        if frame[name].dtype == object:  # whole numbers with a gap
            frame[name] = frame[name].astype(float)
        clock = next((own for form, own in clocks.items() if re.match(form, shown or "")), None)
        if clock:
            frame[name] = times_as_text(frame[name].to_numpy(), clock)
        elif period := re.match(r"%-?t([wmqh])", shown or ""):
            frame[name] = frame[name].map(partial(_period, period[1]), na_action="ignore")
        elif stored == "float":
            frame[name] = frame[name].astype(np.float32)
    return with_origin(frame, path, about.variable_value_labels)


def _read_parquet(path: Path, cases: int) -> pd.DataFrame:
    from pyarrow import parquet

    with reading(path, "a Parquet"), parquet.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        check_size(str(path), rows=file.metadata.num_rows, columns=len(names))
        check_unique(names, str(path))
        table = next(file.iter_batches(cases, columns=names)) if cases else file.read(names)
        frame = pd.DataFrame({name: _from_arrow(table[name]) for name in names}, copy=False)
    return with_origin(frame, path, {})


def _from_arrow(column: Any) -> Any:
    kind = column.type
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return pd.Series(f"<{kind}>", range(len(column)))
    if pa.types.is_duration(kind) or pa.types.is_timestamp(kind) or pa.types.is_date32(kind):
        unit = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}.get(getattr(kind, "unit", ""), DAY)
        stored = column.cast(f"int{kind.bit_width}").to_numpy(zero_copy_only=False)
        return times_as_text(stored, (None if pa.types.is_duration(kind) else "1970-01-01", unit))
    if pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64()).to_pandas()
    return column.to_pandas()


IN_PIECES: dict[str, Callable[[Path, int], pd.DataFrame]] = {
    ".sav": partial(_read_stat, "read_sav", "an SPSS", _SPSS),
    ".zsav": partial(_read_stat, "read_sav", "an SPSS", _SPSS),
    ".dta": partial(_read_stat, "read_dta", "a Stata", _STATA),
    ".xpt": partial(_read_stat, "read_xport", "a SAS transport", _SAS),
    ".sas7bdat": partial(_read_stat, "read_sas7bdat", "a SAS", _SAS),
    ".parquet": _read_parquet,
}
"""Readers, by ending, of a file's first so many cases, or with 0 of all."""
