"""A stored study as files again, laid out so that its spec runs anywhere."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import tomli_w

from taxosim.errors import InputError
from taxosim.simulation.batch import GENERATOR, SETUP
from taxosim.simulation.blocks.parsing import entries_of
from taxosim.simulation.blocks.streams import BY_NUMBER
from taxosim.simulation.sharing.privacy import Scrubber
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.zipped import is_within
from taxosim.simulation.usercode.data_files import MAX_BYTES, content_digest
from taxosim.simulation.usercode.library import Library, stored_name
from taxosim.simulation.usercode.unlisted_files import MISSING, file_digest
from taxosim.text import first_few

_STEPS = (SETUP, GENERATOR, "analysis")
"""Only here can a path be changed. A factor's level decides its cell's random numbers."""


@dataclass(frozen=True)
class StudyFiles:
    manifest: Manifest
    """The run's, with relative paths."""
    scrubber: Scrubber
    files: dict[str, bytes]
    """By their paths in the archive."""
    spec: PurePosixPath
    data: dict[str, bytes]
    """The files that the spec lists, by their paths from its folder."""
    notes: list[str]
    """What the author and a colleague should know."""

    @property
    def spec_suffices(self) -> bool:
        """Whether its TOML gives the run's numbers: that has no None, nor format 1's streams."""
        steps = [self.manifest.spec.get(key) or {} for key in _STEPS]
        return steps == _without_none(steps) and self.manifest.fingerprint.get("streams") != str(
            BY_NUMBER
        )


def study_files(folder: Folder, run: Manifest) -> StudyFiles:
    places = _places(run)
    scrubber = _scrubber(run.origin, {within for within, _ in places.values()})
    places = {name: (scrubber.paths(within), path) for name, (within, path) in places.items()}
    sources = {name: scrubber.source(name, text) for name, text in run.sources.items()}
    files = {posixpath.join(*places[name]): text.encode() for name, text in sources.items()}
    notes, unlisted = list[str](), dict[str, bytes]()
    code = (name for name in sources if name.lower().endswith((".py", ".r")))
    if edited := [places[name][1] for name in code if sources[name] != run.sources[name]]:
        notes.append(f"Full paths were made relative in {first_few(edited, 5)}.")
    for place, content in dict(_unlisted(run, scrubber)).items():
        if content is None:
            notes.append(
                f"The blocks read {place}, which is not included. It is hidden, outside the "
                "spec's folder, too large, gone or changed."
            )
        else:
            unlisted[place] = content
            notes.append(
                f"{place} is included: the blocks read it, though the spec does not list it."
            )

    def relative(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {
            k: scrubber.paths(x) if k.partition(".")[0] in _STEPS else x for k, x in parts.items()
        }

    manifest = replace(
        run,
        spec=relative(run.spec),
        fingerprint=relative(run.fingerprint),
        origin=None,
        sources={stored_name(*places[name]): text for name, text in sources.items()},
        unlisted={place: content_digest(content) for place, content in unlisted.items()},
        amendments=[
            x | {"changes": [*map(scrubber.message, x["changes"])]} for x in run.amendments
        ],
    )
    data = {name: _copy(folder, run, name) for name in run.files}
    name = f"{PureWindowsPath(run.spec['name']).name}.toml".replace(" ", "_")
    files |= unlisted | data | {name: tomli_w.dumps(_without_none(manifest.spec)).encode()}
    # Deep enough for the paths that lead up from the spec's folder.
    home = posixpath.join("study", *["spec"] * max(path.split("/").count("..") for path in files))
    placed = {posixpath.normpath(posixpath.join(home, path)): x for path, x in files.items()}
    if stray := [path for path in placed if not (is_within(path) and path.startswith("study/"))]:
        raise InputError(f"{folder.path} names a file that an archive cannot hold: {stray[0]}")
    return StudyFiles(manifest, scrubber, placed, PurePosixPath(home, name), data, notes)


def _places(run: Manifest) -> dict[str, tuple[str, str]]:
    """For each source: the folder that the spec names for it, and its path there."""
    library = Library(None, run.sources)
    for entry in entries_of(run.spec):
        if run.sources and ":" in entry.use:
            library.find(entry.use)
    return {name: library.places.get(name, (".", name)) for name in run.sources}


def _scrubber(origin: str | None, folders: set[str]) -> Scrubber:
    """Code that was named by a full path elsewhere gets a folder beside the spec."""
    moved = {origin: "."} if origin else {}
    for number, folder in enumerate(sorted(folders), 1):
        if PureWindowsPath(Scrubber(moved).paths(folder)).anchor:
            moved[folder] = f"code{number}"
    return Scrubber(moved)


def _unlisted(run: Manifest, scrubber: Scrubber) -> Iterator[tuple[str, bytes | None]]:
    """The files that blocks have read, each with its content if it may be shared."""
    origin = Path(run.origin or ".").absolute()
    for path, digest in run.unlisted.items():
        place = posixpath.normpath(scrubber.paths(path).replace("\\", "/"))
        if digest == MISSING:
            continue
        if not is_within(place) or any(part.startswith(".") for part in place.split("/")):
            yield PurePosixPath(place).name, None
            continue
        # The run has not recorded in which folder it was started, but the digest tells.
        tried = (start / path for start in (origin, Path.cwd(), *origin.parents))
        file = next((each for each in tried if file_digest(str(each)) == digest), None)
        yield place, file.read_bytes() if file and file.stat().st_size <= MAX_BYTES else None


def _copy(folder: Folder, run: Manifest, name: str) -> bytes:
    content = folder.read(run.copies(folder)[name])
    if content is None or content_digest(content) != run.files[name]:
        raise InputError(
            f"{folder.path} has lost its copy of {name}. `taxosim resume` restores it."
        )
    return content


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_none(each) for name, each in value.items() if each is not None}
    return [_without_none(x) for x in value if x is not None] if isinstance(value, list) else value
