"""What becomes of a warning, and of a floating-point error in numpy, while a block runs.

Both are settings of the whole process. So each block has rules of its own, as importing its file
leaves them, and every call starts from those.
"""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

_NUMPY = {"divide": "warn", "over": "warn", "under": "ignore", "invalid": "warn"}
_PYTHONS_OWN = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


class WarningFilter(NamedTuple):
    """One of ``warnings.filters``. Its category goes by name, so it imports no library."""

    action: str
    message: str
    category: str
    module: str
    line: int


@dataclass(frozen=True)
class WarningRules:
    """By default, every warning is recorded."""

    filters: tuple[WarningFilter, ...] = ()
    numpy: Mapping[str, Any] = field(default_factory=_NUMPY.copy)

    @classmethod
    def current(cls) -> "WarningRules":
        """This process's. A warning that Python would show once is recorded every time."""
        filters = [
            WarningFilter(
                action if action in ("error", "ignore") else "always",
                _pattern(message),
                _name(category),
                _pattern(module),
                line,
            )
            for action, message, category, module, line in warnings.filters
        ]
        while filters and _is_default(filters[-1]):
            filters.pop()
        return cls(tuple(filters), np.geterr())

    def install(self) -> None:
        """Make them this process's."""
        warnings.resetwarnings()
        warnings.simplefilter("always")
        for action, message, category, module, line in reversed(self.filters):
            warnings.filterwarnings(action, message, _category(category), module, line)  # type: ignore[arg-type]
        np.seterr(**self.numpy)


def _is_default(entry: WarningFilter) -> bool:
    """Python hides some warnings unasked, which a run records."""
    hidden = entry.action == "ignore" and entry.category in map(_name, _PYTHONS_OWN)
    return entry.action == "always" or (hidden and not (entry.message or entry.module))


def _pattern(given: re.Pattern[str] | str | None) -> str:
    return given.pattern if isinstance(given, re.Pattern) else given or ""


def _name(kind: Any) -> str:
    kinds = kind if isinstance(kind, tuple) else [kind]
    return " ".join(f"{each.__module__}.{each.__qualname__}" for each in kinds)


class _ByName(type):
    def __subclasscheck__(cls, kind: type) -> bool:
        return not set(cls.__name__.split()).isdisjoint(map(_name, kind.__mro__))


@cache
def _category(name: str) -> Any:
    """A class that passes for the base of all warnings with a class of this name."""
    return _ByName(name, (Warning,), {})
