"""A spec's design in words."""

import json
from collections.abc import Mapping
from typing import Any

from taxosim.simulation.spec.design import label_of
from taxosim.text import first_few

_MOST_ROWS = 50
_FORMS = {
    "integers": "whole numbers from {} to {}",
    "uniform": "uniform from {} to {}",
    "log_uniform": "log-uniform from {} to {}",
    "normal": "normal with mean {} and SD {}",
    "beta": "beta({}, {})",
}


def describe_design(spec: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Named facts under each heading that the spec has something for."""
    factors = {name: in_words(levels) for name, levels in spec.get("design", {}).items()}
    if spec.get("rows"):
        factors["(listed rows)"] = first_few(map(in_words, spec["rows"]), _MOST_ROWS, ". ")
    if spec.get("paired"):
        factors["(with the same random numbers)"] = in_words(spec["paired"])
    if spec.get("exclude"):
        factors["(left out)"] = ". ".join(map(in_words, spec["exclude"]))
    steps = {"setup, once for each cell": spec["setup"]} if spec.get("setup") else {}
    steps["data"] = spec["data"]
    steps |= {f"analysis {n}": entry for n, entry in enumerate(spec.get("analysis", []), 1)}
    described = {
        "Crossed factors": factors,
        "Parameters": {name: in_words(form) for name, form in spec.get("parameters", {}).items()},
        "Steps of each sample": {name: _step(entry) for name, entry in steps.items()},
    }
    return {heading: facts for heading, facts in described.items() if facts}


def _step(entry: Mapping[str, Any]) -> str:
    options = {key: value for key, value in entry.items() if key != "use"}
    return f"{entry['use']} ({in_words(options)})" if options else str(entry["use"])


def in_words(value: Any) -> str:
    """A value of a spec, such as a parameter's form."""
    match value:
        case {"by": factor, "cases": dict(cases)}:
            return ", ".join(
                f"{in_words(form)} if {factor} = {case}" for case, form in cases.items()
            )
        case {"formula": str(formula)}:
            return formula
        case {"choices": list(choices), **rest}:
            weights = f" with the weights {in_words(rest['weights'])}" if "weights" in rest else ""
            return f"one of {in_words(choices)}{weights}"
        case dict():
            return ", ".join(_entry(key, item) for key, item in value.items())
        case list():
            return ", ".join(in_words(label_of(each)) for each in value)
    return value if isinstance(value, str) else json.dumps(value)


def _entry(key: str, value: Any) -> str:
    if key in _FORMS and isinstance(value, list) and len(value) == 2:
        return _FORMS[key].format(*value)
    return (
        f"inverted with chance {value}" if key == "invert_chance" else f"{key}: {in_words(value)}"
    )
