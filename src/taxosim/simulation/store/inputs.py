"""What a run keeps beside its results: users' code, data files and the trial's results."""

from collections.abc import Mapping

from taxosim import disks
from taxosim.simulation.results import Results
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest

_TRIAL = "trial.json"


def keep_inputs(folder: Folder, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """Write the code and the data files that the folder lacks, and remove all other copies.

    A run may be shared, so a file that has left the spec must leave the run.
    """
    code = {folder.sources / name: text.encode() for name, text in manifest.sources.items()}
    copies = {path: files[name] for name, path in manifest.copies(folder).items() if name in files}
    folder.ensure(code | copies)
    kept = {*code, *manifest.copies(folder).values()}
    with folder.writing():
        for path in sorted([*folder.sources.rglob("*"), *folder.files.rglob("*")], reverse=True):
            if path.is_file() and path not in kept:
                disks.remove(path)
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()


def keep_trial(folder: Folder, manifest: Manifest, trial: Results) -> None:
    folder.ensure({folder.path / _TRIAL: trial.encode(manifest.study_digest)})


def kept_trial(folder: Folder, manifest: Manifest) -> Results | None:
    """The results of the last trial. Every shard of a study tries the same samples."""
    return Results.decode(folder.read(folder.path / _TRIAL), manifest.study_digest)
