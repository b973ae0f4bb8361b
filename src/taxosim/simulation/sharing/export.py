"""A run as a flat file, written chunk by chunk."""

from collections.abc import Sequence
from itertools import chain
from os import PathLike
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, csv, parquet

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.pages.folder import replacing_file
from taxosim.pages.formats import FORMULA
from taxosim.pages.tables import Coverage
from taxosim.simulation.runs import Run, as_run
from taxosim.simulation.sharing.columns import Long, Wide
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.verification import Tally, read_chunk


def export(
    run: Run | str | PathLike[str],
    path: str | PathLike[str],
    *,
    long: bool = False,
    method: str | Sequence[str] | None = None,
) -> Coverage:
    """Write a run as one flat file, with a row for each sample, for R or any other program.

    A variable with dimensions has a column for each of their labels, such as ``ccfi.lmode``.
    Whatever was not computed is missing. With several analyses, the last columns give the status
    of each. The file appears whole or not at all, and replaces only an unchanged earlier export.

    Parameters
    ----------
    run : Run, str or path
        The run, its folder or its archive. It need not be finished.
    path : str or path
        The file, which must end in ``.csv`` or ``.parquet``.
    long : bool, default False
        A row for each sample and method, with that method's status, warning and cause of failure.
    method : str or list of str, optional
        With ``long``, the dimensions whose labels are methods. By default, those that all outputs
        of an analysis have.

    Returns
    -------
    Coverage
        How many of the run's ``target`` samples were ``done``, ``failed`` and ``pending``.

    Examples
    --------
    >>> print(taxosim.export("runs/example", "samples.csv"))
    Finished run: 20 of 20 samples.
    """
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: the file must end in .csv or .parquet")
    if method is not None and not long:
        raise InputError(f"{named('method')} is for {named('long', True)}")
    down = (
        None if method is None else [*filter(None, [method] if isinstance(method, str) else method)]
    )
    manifest = (run := as_run(run)).manifest
    form = Long(manifest, down) if long else Wide(manifest)
    with replacing_file(path) as file:
        return write_flat(run.folder, manifest, form, file)


def write_flat(folder: Folder, manifest: Manifest, form: Wide | Long, file: Path) -> Coverage:
    tally, is_csv = Tally(manifest.target, len(manifest.steps)), file.suffix.lower() == ".csv"

    def table(index: int) -> pa.Table:
        chunk = read_chunk(folder, manifest, index)[1].part(slice(len(manifest.span(index))))
        tally.add(chunk.status)
        return _defused(form.table(chunk)) if is_csv else form.table(chunk)

    tables = map(table, manifest.chunks)
    first = next(tables)
    with (csv.CSVWriter if is_csv else parquet.ParquetWriter)(str(file), first.schema) as writer:
        for each in chain([first], tables):
            writer.write_table(each)
    return Coverage(tally.total, tally.done, tally.failed)


def _defused(table: pa.Table) -> pa.Table:
    """With a quote before any text that a spreadsheet would take for a formula."""
    columns = [
        compute.replace_substring_regex(column, FORMULA, r"'\1")
        if column.type == pa.string()
        and compute.any(compute.match_substring_regex(column.unique(), FORMULA)).as_py()
        else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)
