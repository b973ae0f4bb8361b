"""Checks the tables of a spec against the variables of its study."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from taxosim.errors import InputError, unknown
from taxosim.pages.words import Labels
from taxosim.simulation.spec.reading import plain
from taxosim.simulation.tables.inputs import (
    WARNED,
    Input,
    Variables,
    declaration,
    dimensions,
    repeated,
)
from taxosim.simulation.tables.kinds import KINDS
from taxosim.simulation.tables.naming import check_selection, require
from taxosim.simulation.tables.table import (
    OTHERS,
    RESULT,
    USABLE,
    RowInput,
    Series,
    Table,
    label_text,
)
from taxosim.simulation.variables import Label, Output
from taxosim.validation import validated

_LEVEL = "LEVEL"


def check_tables(
    tables: Mapping[str, Any], variables: Sequence[Output], factors: Mapping[str, Sequence[Label]]
) -> set[str]:
    """Refuse a table that could not be computed. Returns the variables behind their numbers."""
    by_name = {variable.name: variable for variable in variables}
    parsed = [parse_table(name, declared, by_name) for name, declared in tables.items()]
    for name, table in zip(tables, parsed, strict=True):
        check_baseline(name, table, by_name, factors)
    return {name for table in parsed for name in table.variables_read(by_name)}


def check_baseline(
    name: str, table: Table, variables: Variables, factors: Mapping[str, Sequence[Label]]
) -> None:
    """What ``against`` names beside dimensions must be a factor's level."""
    for factor in table.baseline().keys() & variables.keys() - {RESULT}:
        require(f"tables.{name}.against", "factor", factor, factors)
        require(
            f"tables.{name}.against.{factor}", "level", table.baseline()[factor], factors[factor]
        )


def parse_table(name: str, declared: Any, variables: Variables) -> Table:
    """A table's checked options."""
    key = f"tables.{name}"
    if not isinstance(declared, Mapping) or "use" not in declared:
        raise InputError(f"{key}.use is missing; choose from {', '.join(KINDS)}")
    require(f"{key}.use", "kind of table", str(declared["use"]), KINDS)
    table = validated(KINDS[declared["use"]], plain(declared, key), key)
    for option, each in table.inputs().items():
        for text in _texts(each):
            try:
                is_text = declaration(text, variables).dtype == "str"
            except InputError as error:
                raise InputError(f"{key}.{option}: {error}") from None
            if is_text and option not in table.text_inputs:
                raise InputError(f"{key}.{option}: {text} holds text, and numbers are needed")
    for mismatch in table.mismatches(variables):
        raise InputError(f"{key}.{mismatch}")
    _check_names(key, table, variables)
    check_labels(f"{key}.labels", table.labels, variables)
    try:
        series = table.series(variables)
        baselines = [table.baseline_of(own, variables) for own in series]
    except InputError as error:
        raise InputError(f"{key}.{error}") from None
    for own in filter(None, series + baselines):
        _check_dims(key, table, own, variables)
    check_selection(key, table, variables)
    for measure in table.picked():
        require_measure(f"{key}.measures", measure, statistics_of(table, variables))
    for measure in table.digits if isinstance(table.digits, dict) else ():
        names = statistics_of(table, variables)
        # One that `measures` leaves out for now is no mistake.
        if not (table.measures or any(name.startswith(measure) for name in names)):
            require_measure(f"{key}.digits", measure, names)
    return table


def check_labels(key: str, labels: Labels, variables: Variables) -> None:
    """A table among them holds the labels of one variable."""
    own = (name for kind in KINDS.values() for name in kind.row_keys)
    known = [*variables, *dimensions(variables.values()), RESULT, WARNED, *own]
    for name in (name for name, words in labels.items() if isinstance(words, dict)):
        if name not in known:
            is_number = name.lstrip("-").isdigit()
            quotes = ' Quote a key with a decimal point: "0.5" = ...' if is_number else ""
            raise InputError(f"{key}: {unknown('variable', name, known)}.{quotes}")


def require_measure(key: str, measure: str, known: Sequence[str]) -> None:
    """Refuse what is no known statistic. Those that name a level must wait for samples."""
    if not any(
        name.endswith(_LEVEL) and measure.startswith(name.removesuffix(_LEVEL)) for name in known
    ):
        require(key, "measure", measure, known)


def statistics_of(table: Table, variables: Variables) -> list[str]:
    """The names of the statistics that the rows can have, found from a row without samples."""
    inputs = table.series(variables)[0].inputs
    values = {o: np.empty(0) if isinstance(x, str) else repeated(x, 0) for o, x in inputs.items()}
    given = RowInput(values, (values, values) if table.baseline() else None, [_LEVEL])
    names = [name for row in table.rows(given) for name in row.statistics]
    return list(dict.fromkeys([*names, USABLE] if USABLE in table.measures else names))


def _texts(each: Any) -> list[str]:
    inputs: Iterable[Input] = (
        each.values() if isinstance(each, dict) else each if isinstance(each, list) else [each]
    )
    return [text for text in inputs if isinstance(text, str)]


def _check_dims(key: str, table: Table, series: Series, variables: Variables) -> None:
    for option, text in series.inputs.items():
        for dim in declaration(text, variables).dims if isinstance(text, str) else ():
            if dim not in series.labels:
                lead = table.results()[series.result]
                raise InputError(f"{key}.{option}: {text} varies by {dim}; {lead} does not")


def _check_names(key: str, table: Table, variables: Variables) -> None:
    dims = table.dims(variables)
    names = [*table.results(), *(label_text(label) for own in dims.values() for label in own)]
    for option, each in (table.inputs() | {"where": table.where}).items():
        for label in each if isinstance(each, dict) else ():
            if (option, label) != ("where", OTHERS):
                require(f"{key}.{option}", "label", label, names)
    for dim in table.pool:
        require(f"{key}.pool", "dimension", dim, dims)
        if dim in (*table.baseline(), *table.columns, *(table.by or ())):
            raise InputError(f"{key}.pool: {dim} cannot both be pooled and tell rows apart")
    for dim, labels in table.select.items():
        require(f"{key}.select", "dimension", dim, dims)
        for label in labels:
            require(f"{key}.select.{dim}", "label", label, dims[dim])
    choices = {**dims, RESULT: list(table.results())}
    for dim, label in table.baseline().items():
        if dim in variables and dim not in choices:
            continue
        require(f"{key}.against", "dimension", dim, choices)
        require(f"{key}.against.{dim}", "label", label, choices[dim])
    if RESULT in table.baseline():
        for dim in declaration(table.results()[str(table.baseline()[RESULT])], variables).dims:
            if dim not in table.baseline() and dim not in table.shared_dims(variables):
                raise InputError(f"{key}.against: needs a label of {dim} too")
