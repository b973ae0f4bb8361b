"""Tables that a spec declares, computed from a cube with counts and Monte Carlo errors.

The names load lazily, so that checking a spec imports neither pandas nor xarray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from taxosim.tables.formats import render
    from taxosim.tables.requests import compute_table

__all__ = ["compute_table", "render"]

_MODULES = {"compute_table": "requests", "render": "formats"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
