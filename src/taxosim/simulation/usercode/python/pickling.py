"""Pickles that carry the user's own functions and classes by value, and libraries' by name."""

import functools
import io
import os
import pickle
import random
import re
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
from numpy.random import mtrand

import taxosim
from taxosim.simulation.usercode.declaration import Declaration, Vectorised

_STANDARD = (sysconfig.get_path("stdlib"), str(Path(taxosim.__file__).parent) + os.sep)
_CACHED = type(functools.cache(len))


def is_users(module: str | None) -> bool:
    """Whether a module is the user's own, and no library that workers have too."""
    if module is None or module == "__main__" or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__dict__", {}).get("__file__")
    if not isinstance(file, str) or file.startswith(_STANDARD):
        return False
    parts = Path(file).parts
    depth = module.count(".") + 1 + (Path(file).stem == "__init__")
    return not (
        {"site-packages", "dist-packages"} & set(parts)
        or _is_library(Path(*parts[:-depth]), module.partition(".")[0])
    )


@functools.cache
def _is_library(root: Path, package: str) -> bool:
    """Wherever the import path leads: whether an installer put it there, or it is compiled."""
    for record in root.glob("*.dist-info/RECORD"):
        if re.search(rf"^{re.escape(package)}[/.]", record.read_text("utf-8"), re.MULTILINE):
            return True
    return any(
        isinstance(getattr(module, "__loader__", None), ExtensionFileLoader)
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] == package
    )


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # SciPy's distributions hold numpy's global generator. A copy of it would never be seeded.
        if value is mtrand._rand:
            return getattr, (mtrand, "_rand")
        if value is vars(random)["_inst"]:
            return getattr, (random, "_inst")
        # A cached function pickles by its name alone, which means nothing on a worker.
        if isinstance(value, _CACHED) and is_users(value.__module__):
            return _cache_again, (value.__wrapped__, value.cache_parameters(), _declared(value))
        return super().reducer_override(value)


def _declared(function: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(function).items() if name == "taxosim_block"}


def _cache_again(function: Any, parameters: dict[str, Any], declared: Any = ()) -> Any:
    cached = functools.lru_cache(**parameters)(function)
    vars(cached).update(declared)
    return cached


@contextmanager
def by_value(but: Collection[str] = ()) -> Iterator[None]:
    """Meanwhile, the user's modules are pickled by value."""
    with ExitStack() as stack:
        loaded = sys.modules.copy().items()
        own = {name for name, module in loaded if is_users(name) and module.__name__ == name}
        for name in own - cloudpickle.list_registry_pickle_by_value() - set(but):
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield


def dumps(value: Any, pickler: type[Pickler] = Pickler) -> bytes:
    buffer = io.BytesIO()
    pickler(buffer).dump(value)
    return buffer.getvalue()


def loads(content: bytes) -> Any:
    return _Unpickler(io.BytesIO(content)).load()


class _Unpickler(pickle.Unpickler):
    """A stored run outlives our layout, so what it takes from taxosim is found by name alone."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("taxosim."):
            if name in dir(taxosim):
                return getattr(taxosim, name)
            if name in _PICKLED:
                return _PICKLED[name]
        return super().find_class(module, name)


class HomewardPickler(Pickler):
    """For the user's own process. Where that has a class or function already, it gets its own."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type) and is_users(value.__module__):
            return _own_or_copy, (value.__module__, value.__qualname__, dumps(value))
        return super().reducer_override(value)


def by_name(module: str, name: str) -> Any:
    """What an imported module has under this dotted name."""
    return functools.reduce(getattr, name.split("."), sys.modules[module])


def _own_or_copy(module: str, name: str, copy: bytes) -> Any:
    try:
        return by_name(module, name)
    except (KeyError, AttributeError):
        return loads(copy)


_PICKLED = {"Declaration": Declaration, "Vectorised": Vectorised, "_cache_again": _cache_again}
