"""An R function declares nothing itself: its entry in the spec has its ``outputs``."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from taxosim.simulation.usercode.declaration import Declaration
from taxosim.simulation.variables import Output
from taxosim.validation import validated


class Declared(BaseModel):
    """Each output's table has its dimensions, and may have ``dtype`` and ``ragged``."""

    model_config = ConfigDict(extra="forbid")

    outputs: list[str] | dict[str, dict[str, Any]] = []
    repeatable: bool = True


def declaration(keys: Mapping[str, Any], key: str) -> Declaration:
    given = validated(Declared, keys, key)
    tables = given.outputs if isinstance(given.outputs, dict) else {x: {} for x in given.outputs}
    outputs = []
    for name, table in tables.items():
        dims = dict(table)
        dtype, ragged = dims.pop("dtype", "float64"), dims.pop("ragged", False)
        outputs.append(Output(name, name.replace("_", " "), dims, dtype, ragged))
    return Declaration(tuple(outputs), given.repeatable)


def line_for(result: Mapping[str, Any]) -> str:
    """The ``outputs`` of a function that has returned this, in TOML."""
    tables = {name: _table(name, value) for name, value in result.items()}
    if not any(tables.values()):
        return f"outputs = {json.dumps(list(tables), ensure_ascii=False)}"
    entries = (f"{json.dumps(name)} = {{{table}}}" for name, table in tables.items())
    return f"outputs = {{ {', '.join(entries)} }}"


def _table(name: str, value: Any) -> str:
    array = np.asarray(value)
    axes = getattr(value, "axes", [range(1, size + 1) for size in array.shape])
    keys = [f"{name}_{word}".replace(".", "_") for word in ("row", "column", "layer", "block")]
    parts = [
        f"{key} = {json.dumps(list(labels), ensure_ascii=False)}"
        for key, labels in zip(keys, axes if array.size > 1 else (), strict=False)
    ]
    parts += ['dtype = "str"'] if array.dtype.kind in "OU" else []
    return f" {', '.join(parts)} " if parts else ""
