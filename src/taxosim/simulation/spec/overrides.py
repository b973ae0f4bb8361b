"""Changing a spec from the command line: ``--set KEY=VALUE``."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from taxosim.errors import InputError
from taxosim.nesting import parse_toml
from taxosim.options import named


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Dotted keys and their values. A value is TOML; a bare word is text."""
    parsed = {}
    for setting in settings:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not (key and equals and text):
            raise InputError(f"--set takes KEY=VALUE, such as parameters.n=500, not {setting!r}")
        # The field writes .45, which TOML does not know.
        value = re.sub(r"(?<![\w.])\.(?=\d)", "0.", text) if set(text).isdisjoint("\"'") else text
        try:
            parsed[key] = parse_toml(f"value = {value}", f"--set {key:.80}")["value"]
        except tomllib.TOMLDecodeError as error:
            if text[0] in "[{\"'":
                raise InputError(
                    f'--set {key}: {text} is no TOML value, as [0.45, 0.55] or ["a", "b"] are'
                ) from error
            parsed[key] = text
    return parsed


def apply_overrides(spec: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the spec with each dotted key set. An analysis goes by its name or its index."""
    changed = dict(spec)
    for key, value in overrides.items():
        changed = _replaced(changed, _parts(key), value, key)
    return changed


def analysis_name(entry: Mapping[str, Any]) -> str:
    """An analysis's ``name``; by default its prefix and the name of its block or function."""
    use = entry.get("use", "")
    block = getattr(use, "__name__", str(use).rpartition(":")[2])
    return str(entry.get("name", f"{entry.get('prefix', '')}{block}"))


def _parts(key: str) -> list[str]:
    try:
        node = parse_toml(f"{key} = 0", f"the key {key:.80}")
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"{named('overrides')} {key}: this is no dotted key, as parameters.n is"
        ) from None
    parts = []
    while isinstance(node, dict):
        part, node = next(iter(node.items()))
        parts.append(part)
    return parts


def _replaced(node: Any, parts: list[str], value: Any, key: str) -> Any:
    if not parts:
        return value
    part, *rest = parts
    if isinstance(node, list):
        index = _index(node, part, key)
        return [*node[:index], _replaced(node[index], rest, value, key), *node[index + 1 :]]
    table = node if isinstance(node, Mapping) else {}
    return {**table, part: _replaced(table.get(part), rest, value, key)}


def _index(entries: list[Any], part: str, key: str) -> int:
    names = [analysis_name(entry) if isinstance(entry, Mapping) else "" for entry in entries]
    indices = [str(index) for index in range(len(entries))]
    for choices in (names, indices):
        if part in choices:
            return choices.index(part)
    valid = ", ".join([*filter(None, names), *indices]) or "none"
    raise InputError(f"{named('overrides')} {key}: there is no entry {part!r}. Valid: {valid}")
