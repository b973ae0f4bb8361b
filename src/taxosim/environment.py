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

_PACKAGE = Path(__file__).parent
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


def is_numerical(name: str) -> bool:
    """Whether another version of this can change results."""
    return name in NUMERICAL_LIBRARIES or name.partition(" ")[0] == "R"


@cache
def versions() -> dict[str, str]:
    libraries = (*_OTHER_LIBRARIES, *NUMERICAL_LIBRARIES)
    return {"python": platform.python_version(), **{name: version(name) for name in libraries}}


@cache
def numerics() -> dict[str, str]:
    """What must be equal in the driver and each worker. A block's version is part of its code."""
    found = {name: version(name) for name in ("taxosim", *NUMERICAL_LIBRARIES)}
    code = hashlib.sha256()
    files = (path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".R", ".npz"))
    for name in sorted(path.relative_to(_PACKAGE).as_posix() for path in files):
        # Only an installed copy holds the bundled studies, and git may change the ends of lines.
        if not name.startswith("studies/"):
            code.update((_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n"))
    return found | {"taxosim's code": code.hexdigest()[:8]}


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
