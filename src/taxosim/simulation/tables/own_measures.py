"""A user's own statistic of each row's samples, with a Monte Carlo error from a bootstrap."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from taxosim.errors import InputError
from taxosim.pages.tables import Layout
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.kinds.description import Summary
from taxosim.simulation.tables.naming import check_selection, require
from taxosim.simulation.tables.selection import Positions, Selection, groups
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Series

RESAMPLES = 400
"""The error is then itself known to about 4%."""

Statistic = Callable[[xr.Dataset], Any]


def measure(
    cube: xr.Dataset,
    function: Statistic,
    by: Sequence[str] | None,
    where: str | None,
    of: Sequence[str] | None,
) -> pd.DataFrame:
    """See ``Run.measure``."""
    source = Source(cube)
    for name in of or ():
        require("of", "output", name, source.outputs)
    names = list(of or source.outputs)
    if not of and any((source.status([name]) != source.status(names)).any() for name in names):
        raise InputError(
            "The analyses are not all done in the same samples. Name the outputs that the function "
            "reads with `of`, so that no other method's failures leave samples out."
        )
    by = list(source.factors if by is None else by)
    check_selection("measure", Summary(use="", of={"1": "1"}, by=by, where=where), source.variables)
    selection = Selection(source, Series("", {name: name for name in names}, {}, where or ""))
    passes = selection.passes == 1
    cube = cube[[*source.factors, *source.parameters, *names]].load()
    groupings, rows = [*map(parse_grouping, by)], []
    statistics: dict[str, str] = {}
    for group in sorted(groups(source, [selection], groupings), key=lambda group: group.order):
        used = group.samples[passes[group.samples]]
        counts = {"samples": used.size, "failed": group.failed.size}
        found = _bootstrap(function, cube.isel(sample=used), source.draws[used])
        if taken := found.keys() & {*group.keys, *counts, "excluded"}:
            raise InputError(f"the function returns {min(taken)}, which names a column already")
        statistics |= {name: "" for name in found if not name.endswith("_mcse")}
        rows.append(group.keys | counts | {"excluded": group.samples.size - used.size} | found)
    if not statistics:
        raise InputError(f"no finished sample is left to measure. {source.coverage}")
    frame, name = pd.DataFrame(rows), getattr(function, "__name__", "measure")
    frame.attrs["layout"] = Layout(
        name=name,
        title=name,
        keys=tuple(grouping.name for grouping in groupings),
        counts=("samples", "failed", "excluded"),
        statistics=statistics,
        notes=(*([f"Where {where}."] if where else []), f"Errors from {RESAMPLES} resamples."),
        coverage=source.coverage,
    )
    return frame


def _bootstrap(function: Statistic, row: xr.Dataset, draws: Positions) -> dict[str, float]:
    """Samples from one draw, as in paired cells, are resampled together."""
    if not draws.size:
        return {}
    order, rng = np.argsort(draws, kind="stable"), np.random.default_rng(0)
    _, starts, sizes = np.unique(draws[order], return_index=True, return_counts=True)
    values, resampled = _values(function, row), []
    for _ in range(RESAMPLES if starts.size > 1 else 0):
        picks = rng.integers(starts.size, size=starts.size)
        ends = np.cumsum(sizes[picks])
        places = np.arange(ends[-1]) + np.repeat(starts[picks] + sizes[picks] - ends, sizes[picks])
        resample = row.isel(sample=order[places]).assign_coords(sample=np.arange(ends[-1]))
        resampled.append(_values(function, resample))
    errors = pd.DataFrame(resampled, columns=list(values), dtype=float).std(skipna=False)
    return {key: x for n in values for key, x in ((n, values[n]), (f"{n}_mcse", float(errors[n])))}


def _values(function: Statistic, row: xr.Dataset) -> dict[str, float]:
    found = function(row)
    named = found if isinstance(found, Mapping) else {"value": found}
    try:
        return {str(name): float(value) for name, value in named.items()}
    except (TypeError, ValueError):
        raise InputError(
            f"the function must return a number, or a dictionary of numbers, not {found!r:.200}"
        ) from None
