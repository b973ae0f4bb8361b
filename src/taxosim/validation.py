"""Turning bad input into one message that names the key and the valid choices."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from taxosim.errors import InputError, unknown
from taxosim.nesting import parse_toml

Model = TypeVar("Model", bound=BaseModel)
MAX_TOML_BYTES = 1_000_000


def read_toml(path: Path, what: str) -> dict[str, Any]:
    """The contents of a spec or a cluster profile. A syntax error is shown with its line."""
    try:
        if path.stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_TOML_BYTES:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
        return dict(parse_toml(text, str(path)))
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"cannot read {path} as TOML: save it as plain text in UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        raise InputError(
            f"cannot read {path} as TOML: {error}\n  {line.strip():.200}\n"
            'Text needs "straight quotes", numbers look like 0.5 or 10_000, and flags like true.'
        ) from None


def validated(model: type[Model], data: Mapping[str, Any], key: str = "") -> Model:
    """The model for the part of a spec at ``key``. Nothing is coerced: "10" is no number."""
    try:
        # Strict JSON mode, unlike strict Python mode, lets a list stand for a tuple.
        return model.model_validate_json(json.dumps(data), strict=True)
    except ValidationError as error:
        raise InputError(_explain(error, model, data, key)) from None


def _explain(error: ValidationError, model: type[BaseModel], data: Any, key: str) -> str:
    # A misspelt key is also a missing one, and the misspelling is the cause.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    location = first["loc"]
    where = ".".join(filter(None, [key, *_path(location, data)]))
    if first["type"] == "missing" and isinstance(location[-1], int):
        return f"{where}: needs {location[-1] + 1} values or more, but is {first['input']!r}"
    if first["type"] == "missing":
        return f"{where + '.' if where else ''}{location[-1]} is missing"
    if first["type"] == "extra_forbidden":
        valid = [field.alias or name for name, field in model.model_fields.items()]
        reason = unknown("key", location[0], valid) if len(location) == 1 else "unknown key"
    elif first["type"] == "too_long":
        reason = f"takes {first['ctx']['max_length']} values at most, not {len(first['input'])}"
    elif first["type"] in ("list_type", "tuple_type"):
        reason = f"must be a list in square brackets, but is {first['input']!r:.80}"
    elif first["type"] == "value_error":
        reason = str(first["ctx"]["error"])
    else:
        reason = f"{first['msg'][0].lower()}{first['msg'][1:]}, but is {first['input']!r:.80}"
    return f"{where}: {reason}" if where else reason


def _path(location: tuple[int | str, ...], data: Any) -> list[str]:
    """The parts of pydantic's location that the user wrote, without its names for union members."""
    parts = []
    for part in location:
        if part in (range(len(data)) if isinstance(data, list) else ()) or (
            isinstance(data, Mapping) and part in data
        ):
            parts.append(str(part))
            data = data[part]
    return parts
