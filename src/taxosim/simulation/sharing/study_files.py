"""A stored study as files again, laid out so that its spec runs anywhere."""

import posixpath
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import tomli_w

from taxosim.errors import InputError
from taxosim.simulation.blocks.parsing import entries_of
from taxosim.simulation.sharing.privacy import Scrubber, is_within
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.usercode.data_files import MAX_BYTES, content_digest
from taxosim.simulation.usercode.library import Library, stored_name
from taxosim.simulation.usercode.unlisted_files import MISSING, file_digest
from taxosim.text import first_few


@dataclass(frozen=True)
class StudyFiles:
    manifest: Manifest
    """The run's, with nothing of the author's machine."""
    scrubber: Scrubber
    files: dict[str, bytes]
    """By their paths in the archive."""
    spec: PurePosixPath
    data: dict[str, bytes]
    """The files that the spec lists, by their paths from its folder."""
    notes: list[str]
    """What the author and a colleague should know."""


def study_files(folder: Folder, run: Manifest) -> StudyFiles:
    library = Library(None, run.sources)
    for entry in entries_of(run.spec) if run.sources else ():
        if ":" in entry.use:
            library.find(entry.use)
    given = {name: library.places.get(name, (".", name)) for name in run.sources}
    # Code that was named by its full path gets a folder beside the spec.
    outside = (folder for folder, _ in given.values() if PureWindowsPath(folder).anchor)
    moved = {run.origin: "."} if run.origin else {}
    for path in sorted(set(outside), key=len):
        if PureWindowsPath(Scrubber(moved).paths(path).replace("~", "/")).anchor:
            moved[path] = f"code{len(moved) + (not run.origin)}"
    scrubber, notes = Scrubber(moved), list[str]()
    given = {name: (scrubber.paths(within), path) for name, (within, path) in given.items()}
    places = {name: posixpath.normpath(posixpath.join(*place)) for name, place in given.items()}
    sources = {name: scrubber.source(name, text) for name, text in run.sources.items()}
    files = {places[name]: text.encode() for name, text in sources.items()}
    if edited := [
        places[x]
        for x in sources
        if x.endswith((".py", ".R", ".r")) and sources[x] != run.sources[x]
    ]:
        notes.append(f"Paths of the author's machine were made relative in {first_few(edited, 5)}.")
    data = {name: _copy(folder, run, name) for name in run.files}
    unlisted = {}
    for path, digest in run.unlisted.items():
        place, file = (
            posixpath.normpath(scrubber.paths(path).replace("\\", "/")),
            Path(run.origin or ".", path),
        )
        if digest == MISSING:
            continue
        shareable = is_within(place) and not any(x.startswith((".", "~")) for x in place.split("/"))
        if shareable and file_digest(str(file)) == digest and file.stat().st_size <= MAX_BYTES:
            files[place], unlisted[place] = file.read_bytes(), digest
            notes.append(
                f"{place} is included: the blocks read it, though the spec does not list it."
            )
        else:
            notes.append(
                f"The blocks read a file {PurePosixPath(place).name}, which is not included: it is "
                "hidden, lies outside the spec's folder, is too large or has changed."
            )
    manifest = replace(
        run,
        spec=scrubber.paths(run.spec),
        fingerprint=scrubber.paths(run.fingerprint),
        origin=None,
        sources={stored_name(*given[name]): text for name, text in sources.items()},
        unlisted=unlisted,
        amendments=[
            x | {"changes": [*map(scrubber.message, x["changes"])]} for x in run.amendments
        ],
    )
    name = f"{PureWindowsPath(run.spec['name']).name}.toml".replace(" ", "_")
    files |= data | {name: tomli_w.dumps(_without_none(manifest.spec, "", notes)).encode()}
    # Deep enough for the paths that lead up from the spec's folder.
    home = posixpath.join("study", *["spec"] * max(path.split("/").count("..") for path in files))
    placed = {posixpath.normpath(posixpath.join(home, path)): x for path, x in files.items()}
    for path in (path for path in placed if not (is_within(path) and path.startswith("study/"))):
        raise InputError(f"{folder.path} names a file that an archive cannot hold: {path}")
    return StudyFiles(manifest, scrubber, placed, PurePosixPath(home, name), data, notes)


def _copy(folder: Folder, run: Manifest, name: str) -> bytes:
    content = folder.read(run.copies(folder)[name])
    if content is None or content_digest(content) != run.files[name]:
        raise InputError(
            f"{folder.path} has lost its copy of {name}. `taxosim resume` restores it."
        )
    return content


def _without_none(value: Any, key: str, notes: list[str]) -> Any:
    """TOML has no such value."""
    if value is None:
        raise InputError(f"{key}: a spec with None in a list cannot be written as TOML")
    if isinstance(value, list):
        return [_without_none(each, f"{key}.{at}", notes) for at, each in enumerate(value)]
    if not isinstance(value, dict):
        return value
    for name in (
        x for x in value if value[x] is None and key.startswith((".data", ".analysis", ".setup"))
    ):
        notes.append(f"{key[1:]}.{name} was None, which TOML cannot say. It must be the default.")
    return {
        name: _without_none(x, f"{key}.{name}", notes) for name, x in value.items() if x is not None
    }
