"""A stored run, as ``taxosim.run`` and ``taxosim.open`` return it. Reading executes nothing."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taxosim.errors import InputError
from taxosim.store.chunks import FAILED
from taxosim.store.folder import Folder
from taxosim.store.incidents import LOST, read_incidents
from taxosim.store.manifest import Manifest, load_manifest
from taxosim.store.summary import provenance, summarise
from taxosim.store.survey import check_chunk, survey
from taxosim.study.batch import Failure

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Run:
    """A run folder, finished or not. Each attribute and method shows it as it is at that moment."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._folder = Folder(self.path.absolute())
        load_manifest(Folder(self.path))

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def manifest(self) -> Manifest:
        """The stored spec, sources, fingerprint and layout."""
        return load_manifest(self._folder)

    @property
    def spec(self) -> dict[str, Any]:
        return self.manifest.spec

    @property
    def provenance(self) -> dict[str, Any]:
        """Versions, git commit, processors and processor time, in all and for each driver."""
        return provenance(self.manifest)

    @property
    def cube(self) -> "xr.Dataset":
        """The results, lazily. The samples of a damaged chunk show as pending.

        Each access verifies every checksum, so keep the Dataset of a large run in a variable.
        """
        from taxosim.store.reader import open_cube

        manifest = self.manifest
        return open_cube(self._folder, manifest, list(survey(self._folder, manifest)))

    def status(self) -> dict[str, Any]:
        """What ``taxosim status --json`` prints."""
        return summarise(self._folder)

    def failure(self, sample: int) -> Failure | None:
        """The cause and traceback of a sample's failure, or None if it has not failed."""
        manifest = self.manifest
        if not 0 <= sample < manifest.target:
            raise InputError(f"{self.path} has samples 0 to {manifest.target - 1}, not {sample}.")
        index, row = divmod(sample, manifest.chunk_length)
        if check_chunk(self._folder, manifest, index).status[row] != FAILED:
            return None
        return read_incidents(self._folder.incidents(index)).failures.get(sample, LOST)

    def table(self, name: str | None = None, **options: Any) -> "pd.DataFrame":
        """A table that the spec declares, with ``where``, ``by`` or its own options changed."""
        from taxosim.tables import compute_table

        return compute_table(self.cube, self.spec.get("tables"), name, **options)

    def unstack(self) -> "xr.Dataset":
        """The cube with a dimension for each factor and one for the replication."""
        from taxosim.study.design import unstack

        return unstack(self.cube)


def open(path: str | PathLike[str]) -> Run:
    """Open a run to read it, also while it is running."""
    return Run(path)
