"""Whether the blocks and tables of a study can use its factors and parameters."""

from collections import defaultdict
from collections.abc import Collection
from difflib import get_close_matches

from taxosim.errors import InputError, unknown
from taxosim.simulation.blocks.pipeline import Pipeline
from taxosim.simulation.spec.parameters import domains_in
from taxosim.simulation.variables import Label


def check_needed(pipeline: Pipeline) -> None:
    """Every value that a step needs is given, and suits it in each cell."""
    design, given, unread = pipeline.addressing.design, _keys(pipeline), _unread(pipeline)
    for step in pipeline.with_setup:
        for name, required in step.reads.items():
            if required and name not in given:
                near = get_close_matches(name, unread, n=1)
                hint = f"; is {given[near[0]]} a misspelling of it?" if near else ""
                raise InputError(f"parameters.{name} is missing: {step.key} needs it{hint}")
    levels: dict[str, set[Label]] = defaultdict(set)
    for cell in range(len(design.cells)):
        domains, fixed = domains_in(design, cell, pipeline.parameters)
        for name, domain in domains.items():
            levels[name].update(domain.values)
        for name in pipeline.setup.reads if pipeline.setup else ():
            if name in domains and name not in fixed:
                raise InputError(f"setup cannot take {name}, which is drawn afresh for each sample")
        for step in pipeline.steps:
            if not (step.where and {*step.where.names} <= {*fixed}) or step.where.matches(fixed):
                step.check(domains)
    for step in pipeline.steps:
        for name, label in step.where.labels() if step.where else ():
            if label not in levels[name]:
                problem = unknown(f"level of {name}", label, sorted(levels[name]))
                raise InputError(f"{step.key}.where: {problem}")


def check_used(pipeline: Pipeline, tabulated: Collection[str]) -> None:
    """An unused value is mostly a misspelling, for which a default would stand in unnoticed."""
    given, read = _keys(pipeline), {name for step in pipeline.with_setup for name in step.reads}
    for name in _unread(pipeline):
        if name not in tabulated:
            near = get_close_matches(name, read - set(given), n=1)
            hint = f"; did you mean {near[0]!r}?" if near else "."
            valid = ", ".join(sorted(read)) or "none"
            raise InputError(f"{given[name]}: no block reads {name!r}{hint} They read: {valid}")


def _keys(pipeline: Pipeline) -> dict[str, str]:
    factors = {name: f"design.{name}" for name in pipeline.addressing.design.factors}
    return factors | {name: f"parameters.{name}" for name in pipeline.parameters}


def _unread(pipeline: Pipeline) -> list[str]:
    """What no block takes, and no parameter or ``where`` depends on."""
    read: set[str] = set()
    for step in pipeline.with_setup:
        read.update(step.reads, step.where.names if step.where else ())
    for parameter in pipeline.parameters.values():
        read.update(parameter.reads, *(case.factors for case in parameter.cases))
    return [name for name in _keys(pipeline) if name not in read]
