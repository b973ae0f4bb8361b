"""``taxosim.merge``: one run from the shards or partial runs of a study."""

import json
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from taxosim.errors import InputError, Stopped
from taxosim.options import named
from taxosim.simulation.changes.amendment import describe_mismatches
from taxosim.simulation.changes.edits import find_edits
from taxosim.simulation.results import Results, differences, other_machine
from taxosim.simulation.runs import Run
from taxosim.simulation.store.folder import Folder, check_creatable, driving, holds_a_run
from taxosim.simulation.store.inputs import keep_inputs, keep_trial, kept_trial
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.manifest import FORMAT_VERSION, Manifest, amendment_record
from taxosim.simulation.store.rebuilding import Stored, rebuild
from taxosim.simulation.store.shards import Shard
from taxosim.simulation.store.zipped import folder_at
from taxosim.simulation.usercode.unlisted_files import moved
from taxosim.stopping import stopping


def merge(
    runs: Iterable[Run | str | PathLike[str]],
    out: str | PathLike[str],
    *,
    allow_differences: bool = False,
    keep_rest: bool = False,
) -> Run:
    """Make one run from shards or partial runs of one study. Those stay as they are.

    Samples that none of them has are pending, and ``resume`` computes them.

    Parameters
    ----------
    runs : list of Run, str or path
        The runs, or their folders. The first gives the title and the tables.
    out : str or path
        The folder of the merged run. If it holds a run of the study already, that is added to.
    allow_differences : bool, default False
        Merge even if the runs' trials came out differently, as another processor can cause.
    keep_rest : bool, default False
        Your word that the differences between the runs' code or files change no result.

    Returns
    -------
    Run

    Raises
    ------
    InputError
        The runs differ in seed, spec or code, or in the results of their trials or of a sample
        that they share.

    Examples
    --------
    >>> parts = [
    ...     taxosim.run("study1a", samples=4, shard=shard, workers=1, progress=False)
    ...     for shard in ("1/2", "2/2")
    ... ]
    >>> taxosim.merge(parts, "runs/whole").status()["done"]
    4
    """
    listed = [runs] if isinstance(runs, Run | str | PathLike) else runs
    paths = dict.fromkeys(run.path if isinstance(run, Run) else Path(run) for run in listed)
    folder = Folder(Path(out))
    if not paths:
        raise InputError("there is nothing to merge: name at least one run")
    if folder.path.resolve() in {path.resolve() for path in paths}:
        raise InputError(f"{out} is among the runs to merge. Choose another {named('out')}.")
    try:
        with stopping(None):
            parts = [Stored(each, load_manifest(each)) for each in map(folder_at, paths)]
            _merge(parts, folder, allow_differences=allow_differences, keep_rest=keep_rest)
    except Stopped as stopped:
        raise Stopped(f"{stopped} Repeat the command to merge.") from stopped.__cause__
    return Run(folder.path)


def _merge(
    parts: list[Stored], folder: Folder, *, allow_differences: bool, keep_rest: bool
) -> None:
    _merged_manifest([*parts, *_held(folder)], keep_rest=keep_rest)  # A refusal creates nothing.
    trial = None if allow_differences else _common_trial([*parts, *_held(folder)])
    check_creatable(folder)
    existed = folder.path.exists()
    try:
        with driving(folder) as held:
            stored = [*parts, *_held(held)]
            manifest = _merged_manifest(stored, keep_rest=keep_rest)
            rebuild(held, manifest, stored)
            keep_inputs(held, manifest, _data_files(stored))
            if trial:
                keep_trial(held, manifest, trial)
    except InputError:
        if not (existed or folder.driver.exists()) and folder.is_vacant():
            shutil.rmtree(folder.path, ignore_errors=True)
        raise


def _common_trial(parts: list[Stored]) -> Results | None:
    """Each run has computed the same first samples, so merging need not execute their code."""
    cells = max(part.manifest.shard.cells for part in parts)
    firsts: dict[str, tuple[Stored, Results]] = {}
    for part in parts:
        if (trial := kept_trial(part.folder, part.manifest)) is None:
            continue
        # Runs from one kind of processor are held to each other, and its first to all.
        first, known = firsts.get(trial.machine) or next(iter(firsts.values()), (part, trial))
        firsts.setdefault(trial.machine, (part, trial))
        for found in differences(known, trial, cells):
            raise InputError(
                f"{part.folder.path} was not computed as {first.folder.path} was, so nothing was "
                f"merged: {found.step} gave {found.what} in sample {found.sample}. Probably a data "
                "file, outside script or library differed between the two."
                f"{'' if found.same_machine else other_machine()}"
            )
    return next((known for _, known in firsts.values()), None)


def _data_files(parts: list[Stored]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for part in parts:
        for name, path in part.manifest.copies(part.folder).items():
            if name not in found and (content := part.folder.read(path)) is not None:
                found[name] = content
    return found


def _held(folder: Folder) -> list[Stored]:
    return [Stored(folder, load_manifest(folder))] if holds_a_run(folder) else []


def _merged_manifest(parts: list[Stored], *, keep_rest: bool) -> Manifest:
    first, manifests = parts[0], [part.manifest for part in parts]
    for part in parts:
        if part.manifest.format_version == 1:
            raise InputError(
                f"{part.folder.path} has format 1, which cannot be merged. It is upgraded when "
                "`taxosim resume` next adds to it."
            )
        if found := _how_it_differs(first.manifest, part.manifest, keep_rest=keep_rest):
            raise InputError(
                f"{part.folder.path} is of another study than {first.folder.path}, so nothing "
                f"was merged:\n{found}"
            )
    # Runs that were copied or merged before share some of their history.
    legs = {repr(leg): leg for manifest in manifests for leg in manifest.legs}
    history = Counter[str]()
    for manifest in manifests:
        history |= Counter(map(json.dumps, manifest.amendments))
    amendments = sorted(map(json.loads, history.elements()), key=lambda entry: entry["time"])
    word = ", on the user's word that their code gives the same results" if keep_rest else ""
    merged: dict[str, Any] = {
        "spec": {**first.manifest.spec, "samples": max(manifest.size for manifest in manifests)},
        "fingerprint": first.manifest.settings,
        "requested": max(manifest.requested for manifest in manifests),
        "shard": Shard(),
        "legs": sorted(legs.values(), key=lambda leg: leg.started),
        "amendments": [*amendments, amendment_record([f"merge {len(parts):,} runs{word}"])],
        "unlisted": {
            path: x for each in manifests for path, x in _unlisted(first.manifest, each).items()
        },
        "format_version": FORMAT_VERSION,
    }
    return Manifest(**{x.name: getattr(first.manifest, x.name) for x in fields(Manifest)} | merged)


def _how_it_differs(first: Manifest, other: Manifest, *, keep_rest: bool) -> str:
    if found := first.differences(other):
        return describe_mismatches(found, "in the first", "in this one")
    # Each part knows only the files that its own samples have read.
    theirs = _unlisted(first, other)
    edits = find_edits(
        replace(first, unlisted=theirs | first.unlisted),
        replace(other, unlisted=first.unlisted | theirs),
    )
    if (
        keep_rest
        or not edits.steps
        or (not edits.certain and first.fingerprint == other.fingerprint)
    ):
        return ""
    advice = (
        "Continue each part with the same code and files, and merge them then. If you know that "
        f"this changes no result, add {named('keep_rest')}."
    )
    return "".join(f"  {line}\n" for line in edits.lines) + advice


def _unlisted(first: Manifest, other: Manifest) -> dict[str, str]:
    return moved(other.unlisted, other.origin, first.origin)
