"""Reading ``run.json``, in whichever format it has."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from taxosim.errors import InputError
from taxosim.simulation.store.chunks import MAX_LENGTH, SAMPLE, STATUS
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import FORMAT_VERSION, DriverRecord, Manifest
from taxosim.simulation.store.older_formats import Format1, Format2
from taxosim.simulation.store.shards import Shard
from taxosim.simulation.variables import MAX_SAMPLES, Output

_READERS: dict[int, Callable[..., Manifest]] = {1: Format1.implied_by, 2: Format2}


def load_manifest(folder: Folder) -> Manifest:
    """Read a run's manifest, which may come from a stranger. Nothing in it is executed."""
    if not folder.has(folder.manifest):
        if folder.path.is_file():
            raise InputError(
                f"{folder.path} is a file. An archive is only read: to run its code, unpack it and "
                "follow its README.md."
            )
        raise InputError(f"{folder.path} is not a run: it has no {folder.manifest.name}.")
    try:
        document = json.loads(folder.read(folder.manifest) or b"")
        _check_format(folder, max(document["format_version"], _cube_format(folder)))
        document["variables"] = [Output(**entry) for entry in document["variables"]]
        document["legs"] = [DriverRecord(**entry) for entry in document["legs"]]
        document["shard"] = Shard(**document.get("shard", {}))
        manifest = _READERS.get(document["format_version"], Manifest)(**document)
        _check_layout(manifest)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder.manifest} is damaged, or is not a run's ({type(error).__name__}: {error})."
        ) from error
    return manifest


def _cube_format(folder: Folder) -> int:
    try:
        group = json.loads(folder.read(folder.cube / "zarr.json") or b"")
        return int(group["attributes"]["format_version"])
    except InputError:
        raise
    except (ValueError, KeyError, TypeError):
        return FORMAT_VERSION  # Damage, which resuming mends.


def _check_format(folder: Folder, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder.path} has format version {version}, and this taxosim reads up to version "
            f"{FORMAT_VERSION}. Upgrade taxosim to open it."
        )


def _check_layout(manifest: Manifest) -> None:
    shard = manifest.shard
    sized = 1 <= manifest.chunk_length <= MAX_LENGTH and 1 <= manifest.size <= MAX_SAMPLES
    divided = 1 <= shard.number <= shard.count <= manifest.size and shard.cells >= 1
    if not (sized and divided and manifest.attributes["name"]):
        raise ValueError("it describes no cube")
    if manifest.columns.keys() != {variable.name for variable in manifest.variables}:
        raise ValueError("its steps and its variables disagree")
    for name, digest in manifest.files.items():
        if not (digest.isalnum() and re.fullmatch(r"(.*/)?(?!\.*$)[^/\\]+", name, re.DOTALL)):
            raise ValueError(f"{name!r} cannot name a file")
    for variable in manifest.variables:
        variable.blank(0)  # Fails on a dtype that is none.
    for name in [*(variable.name for variable in manifest.variables), *manifest.labels]:
        # Names become paths, which must stay inside the cube.
        if name in ("", "..", SAMPLE.name, STATUS.name) or Path(name).name != name:
            raise ValueError(f"{name!r} cannot name a variable")
