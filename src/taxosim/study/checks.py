"""Whether the parts of a spec fit each other."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from taxosim.errors import InputError
from taxosim.study.block import Domain
from taxosim.study.design import Design
from taxosim.study.parameters import Parameter
from taxosim.study.steps import Step


def check_steps(steps: Sequence[Step]) -> None:
    """Analyses need names of their own, because their random streams go by name."""
    keys = [step.key for step in steps]
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(
                f"{key} is listed twice. Keep the two apart with a prefix for the outputs of "
                'one, such as prefix = "other_", or with a name for each'
            )
    if not any(step.outputs for step in steps):
        raise InputError("analysis is missing: the study would store no result")


def check_readers(
    steps: Sequence[Step],
    design: Design,
    parameters: Mapping[str, Parameter],
    tables: Mapping[str, Any],
) -> None:
    """Every value that a step needs is given, and every given value is used.

    An unused one is mostly a misspelling, for which a default would stand in unnoticed.
    """
    given = {name: f"design.{name}" for name in design.factors}
    given |= {name: f"parameters.{name}" for name in parameters}
    read = {name for step in steps for name in step.reads}
    selectors = {name for item in parameters.values() for c in item.cases for name in c.factors}
    truths = {str(table.get("truth")) for table in tables.values() if isinstance(table, Mapping)}
    unused = [name for name in given if name not in read | selectors | truths]
    for step in steps:
        for name, required in step.reads.items():
            if required and name not in given:
                near = get_close_matches(name, unused, n=1)
                hint = f"; is {given[near[0]]} a misspelling of it?" if near else ""
                raise InputError(f"parameters.{name} is missing: {step.key} needs it{hint}")
    for name in unused:
        near = get_close_matches(name, read - set(given), n=1)
        hint = f"; did you mean {near[0]!r}?" if near else "."
        valid = ", ".join(sorted(read)) or "none"
        raise InputError(f"{given[name]}: no block reads {name!r}{hint} They read: {valid}")


def check_domains(
    steps: Sequence[Step], design: Design, parameters: Mapping[str, Parameter]
) -> None:
    """Let each step refuse values that it could not work with, cell by cell."""
    for cell, levels in enumerate(design.levels()):
        domains = {name: Domain(f"design.{name}", [level]) for name, level in levels.items()}
        domains |= {name: parameter.domain(cell) for name, parameter in parameters.items()}
        for step in steps:
            step.check(domains)
