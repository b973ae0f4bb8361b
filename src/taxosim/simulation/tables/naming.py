"""Refuses the names that a table or figure cannot use."""

from collections.abc import Iterable

from taxosim.errors import InputError, unknown
from taxosim.expressions import Filter
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.inputs import (
    WARNED,
    Variables,
    declaration,
)
from taxosim.simulation.tables.table import (
    Table,
)
from taxosim.simulation.variables import Label


def require(key: str, noun: str, value: Label, choices: Iterable[Label]) -> None:
    """Refuse a value that is not among the choices."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{key}: {unknown(noun, value, choices)}")


def check_selection(key: str, table: Table, variables: Variables, spread: str = "columns") -> None:
    """Filters and groupings may use whatever has one value for each sample of a row."""
    dims = {dim: x for dim, x in table.shared_dims(variables).items() if dim not in table.pool}
    is_text = {
        name: variable.dtype == "str"
        for name, variable in variables.items()
        if variable.dims.keys() <= dims.keys()
    } | {dim: isinstance(labels[0], str) for dim, labels in dims.items()}
    if WARNED not in variables:
        is_text.setdefault(WARNED, False)
    try:
        for option, texts in {"by": table.by, spread: table.spread_variables(variables)}.items():  # noqa: B007 (the message below names it)
            for grouping in map(parse_grouping, texts or []):
                if grouping.name not in is_text:
                    raise InputError(unknown("variable", grouping.name, is_text))
                if grouping.bins and (is_text[grouping.name] or grouping.name in dims):
                    raise InputError(f"{grouping.name} has labels, which cannot be binned")
        option = "where"
        for result, where in {(each.result, each.where) for each in table.series(variables)}:
            lead = table.results()[result]
            for dim in declaration(where, variables, Filter).dims if where else ():
                if dim not in declaration(lead, variables).dims:
                    raise InputError(f"{where} varies by {dim}; {lead} does not")
    except InputError as error:
        raise InputError(f"{key}.{option}: {error}") from None
