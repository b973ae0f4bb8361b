"""The limit on how deeply a spec's lists and tables lie within each other."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from taxosim.errors import InputError

MAX_DEPTH = 50


def parse_toml(text: str, where: str) -> Any:
    """TOML that is not nested too deeply. A dotted key takes time by the square of its length."""
    with suppress(RecursionError):
        if not re.search(rf"(\.[ \t]*([\w-]++|\"[^\"]*+\"|'[^']*+')[ \t]*){{{MAX_DEPTH}}}", text):
            return check_depth(tomllib.loads(text), where)
    raise _too_deep(where)


def check_depth(spec: Any, where: str) -> Any:
    """The spec, unless its lists and tables are nested too deeply."""
    level = [spec]
    for _ in range(MAX_DEPTH):
        parts = (each.values() if isinstance(each, Mapping) else each for each in level)
        nested = (x for part in parts for x in part if isinstance(x, Mapping | list | tuple))
        if not (level := list({id(each): each for each in nested}.values())):
            return spec
    raise _too_deep(where)


def _too_deep(where: str) -> InputError:
    return InputError(f"{where} has lists or tables nested past the limit of {MAX_DEPTH} levels")
