"""The software and hardware of this process: for provenance, and to tell workers that differ."""

import hashlib
import os
import platform
import socket
import subprocess
from collections.abc import Mapping
from functools import cache
from importlib.metadata import Distribution, version
from json import loads
from pathlib import Path

from taxosim.errors import InputError

_PACKAGE = Path(__file__).parents[2]
NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba")
_OTHER_LIBRARIES = ("taxosim", "dask", "distributed", "xarray", "zarr")
_PROCESSOR_SETTINGS = (
    "NUMBA_CPU_NAME",
    "NUMBA_CPU_FEATURES",
    "NUMBA_ENABLE_AVX",
    "NPY_DISABLE_CPU_FEATURES",
    "NPY_ENABLE_CPU_FEATURES",
    "OPENBLAS_CORETYPE",
)
# Listing what cannot change a sample's numbers means that a new package is checked by default.
_PLUMBING = {
    "analysis",
    "cli",
    "clusters",
    "engine",
    "files",
    "published",
    "pages",
    "report",
    "store",
    "tables",
}


@cache
def versions() -> dict[str, str]:
    libraries = (*_OTHER_LIBRARIES, *NUMERICAL_LIBRARIES)
    return {"python": platform.python_version(), **{name: version(name) for name in libraries}}


@cache
def numerics() -> dict[str, str]:
    """What must be equal in the driver and each worker. A block's version is part of its code."""
    found = {name: version(name) for name in ("taxosim", *NUMERICAL_LIBRARIES)}
    for package in sorted(path.parent for path in _PACKAGE.glob("*/**/__init__.py")):
        parts = package.relative_to(_PACKAGE.parent).parts
        if _PLUMBING.isdisjoint(parts):
            code = "".join(path.read_text("utf-8") for path in sorted(package.glob("*.py")))
            found[f"code of {'.'.join(parts)}"] = hashlib.sha256(code.encode()).hexdigest()[:8]
    return found


def check_worker(drivers: Mapping[str, str]) -> None:
    """Refuse to compute in this process, unless its ``numerics`` are the driver's."""
    if found := differences(drivers, numerics()):
        listed = "; ".join(f"{key} is {its}, not {ours}" for key, ours, its in found)
        raise WorkerRefused(
            f"A worker on {socket.gethostname()} has other numerics than the driver and was "
            f"refused: {listed}. Give all workers the driver's environment."
        )


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """Each key whose values differ, with the two values."""
    return [
        (key, old.get(key, "absent"), new.get(key, "absent"))
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]


@cache
def processor() -> str:
    """Its name, with any setting that has libraries treat it as another kind."""
    settings = [f"{name}={os.environ[name]}" for name in _PROCESSOR_SETTINGS if name in os.environ]
    return ", ".join([_processor_name(), *settings])


def machine(kind: str | None = None, libraries: Mapping[str, str] | None = None) -> str:
    """What decides the last digits of a result: by default, in this process."""
    used = versions() if libraries is None else libraries
    return ", ".join([kind or processor(), *(f"{x} {used.get(x)}" for x in NUMERICAL_LIBRARIES)])


def _processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def commit() -> str | None:
    """The git commit of taxosim itself, with ``-dirty`` if its source has been changed since."""
    root = _PACKAGE.parents[1]
    if _PACKAGE.parent.name == "src" and (root / ".git").exists():
        try:
            changed = _git(root, "status", "--porcelain", "--", "src")
            return _git(root, "rev-parse", "HEAD") + ("-dirty" if changed else "")
        except (OSError, subprocess.SubprocessError):
            return None
    # Installers record the commit of an install from a git URL.
    origin = loads(Distribution.from_name("taxosim").read_text("direct_url.json") or "{}")
    installed: str | None = origin.get("vcs_info", {}).get("commit_id")
    return installed


def _git(root: Path, *arguments: str) -> str:
    command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
    return done.stdout.strip()


class WorkerRefused(InputError):
    """A worker would not compute the driver's numbers."""
