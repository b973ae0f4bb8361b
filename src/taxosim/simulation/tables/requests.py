"""Picks the tables that a user asks for, and applies their filter, grouping and options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from taxosim.errors import InputError, unknown
from taxosim.expressions import Filter
from taxosim.simulation.spec.overrides import apply_overrides
from taxosim.simulation.tables.compute import tabulate
from taxosim.simulation.tables.kinds import KINDS
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.spec import parse_table
from taxosim.simulation.tables.table import OTHERS
from taxosim.simulation.variables import Output

if TYPE_CHECKING:
    import xarray as xr

Tables = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """``where`` narrows a table's own filter; the others replace its own."""

    where: Sequence[str] = ()
    by: str | Sequence[str] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    columns: Sequence[str] | None = None

    @classmethod
    def of(
        cls, where: Any, by: str | Sequence[str] | None, options: Mapping[str, Any]
    ) -> "Request":
        """From Python's keywords, where a filter for each method replaces the table's."""
        if isinstance(where, str):
            return cls([where], by, options)
        return cls([], by, {**options, **({"where": where} if where else {})})

    def applied_to(self, declared: Mapping[str, Any]) -> dict[str, Any]:
        changed = apply_overrides(declared, self.options)
        if any(self.where):
            own, narrow = changed.get("where"), partial(_all_of, self.where)
            if isinstance(own, dict):
                changed["where"] = {label: narrow(x) for label, x in {OTHERS: "", **own}.items()}
            else:
                changed["where"] = (
                    [*map(narrow, own)] if isinstance(own, list | tuple) else narrow(own)
                )
        if self.by is not None:
            changed["by"] = self.by
        if self.columns is not None:
            changed["columns"] = [name for name in self.columns if name]
        return changed


def _all_of(more: Sequence[str], own: Any) -> str:
    texts = [Filter(str(text)).text for text in (own, *more) if text]
    return " and ".join(f"({text})" for text in texts) if texts[1:] else texts[0]


def compute_table(
    cube: "xr.Dataset",
    tables: Tables | None,
    name: str | None = None,
    *,
    where: str | Sequence[str] | Mapping[str, str] | None = None,
    by: str | Sequence[str] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Compute a table from any cube, such as one to which you have added a variable.

    For a run as it is stored, ``Run.table`` is shorter.

    Parameters
    ----------
    cube : xarray.Dataset
        A run's results, as ``Run.cube`` gives them.
    tables : mapping or None
        The declared tables, as in ``run.spec["tables"]``. Without any, the outputs are summarised.
    name : str, optional
        Which of them; by default the first.
    where : str, list or mapping, optional
        A filter such as ``"n < 500 and k >= 4"``, which narrows the table's own. One for each
        method replaces that.
    by : str or list of str, optional
        What to group by, such as ``"k"`` or, in four bins, ``"n:4"``. It replaces the table's own.
    **options : any
        Options of the table's kind, which replace its own. ``use``, the kind, starts a new table.
        ``columns`` names a dimension or factor to go across the page; ``columns=[]`` gives none.

    Returns
    -------
    pandas.DataFrame
        Unrounded numbers. The Monte Carlo standard error of a column ``x`` is in ``x_mcse``.

    Examples
    --------
    >>> cube = taxosim.open("runs/example").cube
    >>> table = taxosim.tables.compute_table(cube, {}, use="summary", of="n", measures="mean")
    >>> list(table.columns)
    ['samples', 'undefined', 'failed', 'mean', 'mean_mcse']
    """
    return one_table(Source(cube), tables, name, Request.of(where, by, options))


def one_table(
    source: Source, tables: Tables | None, name: str | None, request: Request
) -> pd.DataFrame:
    return tabulate(source, *requested(source, tables, name, request))


def requested(
    source: Source, tables: Tables | None, name: str | None, request: Request
) -> tuple[str, dict[str, Any]]:
    """One table's name and options."""
    if "use" in request.options:
        return name or str(request.options["use"]), request.applied_to({})
    tables = declared_tables(source, tables)
    name = name or next(iter(tables), "")
    if name not in tables:
        raise InputError(unknown("table", name, tables))
    return name, request.applied_to(tables[name])


def all_tables(
    source: Source, tables: Tables | None, request: Request
) -> tuple[list[pd.DataFrame], list[str]]:
    """The tables that the filter and grouping fit, and why they do not fit each of the others.

    An option changes the tables whose kind has it. A bad one is refused.
    """
    tables = declared_tables(source, tables)
    if "use" in request.options or not tables:
        return [one_table(source, tables, None, request)], []
    fitting = {
        name: [key for key in request.options if key.partition(".")[0] in _options_of(declared)]
        for name, declared in tables.items()
    }
    unfit = [key for key in request.options if not any(key in keys for keys in fitting.values())]
    frames, refusals = [], []
    for name, declared in tables.items():
        changed = apply_overrides(declared, {k: request.options[k] for k in fitting[name] + unfit})
        parse_table(name, changed, source.variables)
        try:
            frames.append(tabulate(source, name, replace(request, options={}).applied_to(changed)))
        except InputError as error:
            refusals.append(error)
    if not frames:
        raise refusals[0]
    return frames, [f"left out: {refusal}" for refusal in refusals]


def declared_tables(source: Source, tables: Tables | None) -> Tables:
    """A spec's tables; if it has none, a summary of its outputs by its factors."""
    outputs = [source.variables[name] for name in source.outputs]
    return tables or default_tables(outputs, list(source.factors))


def default_tables(outputs: Sequence[Output], by: list[str]) -> Tables:
    numbers = [output.name for output in outputs if output.dtype != "str"]
    summary = {"summary": {"use": "summary", "of": numbers, "by": by}} if numbers else {}
    texts = [output.name for output in outputs if output.name not in numbers]
    return summary | {f"{name}_shares": {"use": "shares", "of": name, "by": by} for name in texts}


def _options_of(declared: Mapping[str, Any]) -> Sequence[str]:
    kind = KINDS.get(str(declared.get("use")))
    return list(kind.model_fields) if kind else []
