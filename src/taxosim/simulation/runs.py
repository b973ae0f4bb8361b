"""A stored run, as ``taxosim.run`` and ``taxosim.open`` return it. Reading executes nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taxosim.errors import InputError, unknown
from taxosim.simulation.batch import FAILED, Failure
from taxosim.simulation.store.incidents import LOST
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.summary import provenance, summarise
from taxosim.simulation.store.verification import check_chunk
from taxosim.simulation.store.view import View
from taxosim.simulation.store.zipped import folder_at

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

    from taxosim.simulation.tables.source import Source

Names = str | Sequence[str]


class Run:
    """A run folder, finished or not. Each attribute and method shows it as it is at that moment."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.folder = folder_at(self.path.absolute())
        load_manifest(folder_at(self.path))

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def manifest(self) -> Manifest:
        """The stored spec, sources, fingerprint and layout."""
        return load_manifest(self.folder)

    @property
    def spec(self) -> dict[str, Any]:
        """The stored spec, with the run's size as ``samples``."""
        return self.manifest.spec

    @property
    def provenance(self) -> dict[str, Any]:
        """Versions, git commit, processors and processor time, in all and for each driver.

        ``amendments`` lists each change to the study, and each merge.
        """
        return provenance(self.manifest)

    @property
    def cube(self) -> "xr.Dataset":
        """The results, lazily. The samples of a damaged chunk show as pending.

        Each access verifies every checksum, so keep the Dataset of a large run in a variable.
        """
        from taxosim.simulation.store.reader import open_cube

        return open_cube(View(self.folder, self.manifest))

    def status(self) -> dict[str, Any]:
        """What ``taxosim status --json`` prints."""
        return summarise(self.folder)

    def failure(self, sample: int, analysis: str | None = None) -> Failure | None:
        """The cause and traceback of a sample's first failure, or of that analysis's; or None."""
        manifest = self.manifest
        if not 0 <= sample < manifest.size:
            raise InputError(f"{self.path} has samples 0 to {manifest.size - 1}, not {sample}.")
        if analysis is not None and analysis not in manifest.analyses:
            raise InputError(unknown("analysis", analysis, manifest.analyses))
        index, row = divmod(manifest.shard.rows(sample), manifest.chunk_length)
        if manifest.samples_of(index)[row] != sample:
            raise InputError(f"{self.path} holds {manifest.shard}, which has no sample {sample}.")
        marks = check_chunk(self.folder, manifest, index).status[row]
        for key, status in zip(manifest.steps, marks, strict=True):
            if status == FAILED and (analysis is None or key == f"analysis.{analysis}"):
                causes = manifest.read_incidents(self.folder, index).failures
                return causes.get((sample, key), LOST)
        return None

    def table(
        self,
        name: str | None = None,
        *,
        where: str | Sequence[str] | Mapping[str, str] | None = None,
        by: str | Sequence[str] | None = None,
        **options: Any,
    ) -> "pd.DataFrame":
        """A table that the spec declares, by default the first.

        ``where`` narrows its samples. ``by`` and any other key of its kind replace the spec's.
        """
        from taxosim.simulation.tables.requests import Request, one_table

        source = source_of(self)
        return one_table(source, source.spec.get("tables"), name, Request.of(where, by, options))

    def plot(
        self,
        name: str | None = None,
        *,
        kind: str = "",
        measure: Names = (),
        x: Names = (),
        colour: Names = (),
        panels: Names = (),
        width: float | None = None,
        out: str | PathLike[str] | None = None,
        where: str | Sequence[str] | Mapping[str, str] | None = None,
        by: Names | None = None,
        **options: Any,
    ) -> "Figure":
        """A matplotlib figure of a table, whose name and options are as in ``table``.

        ``kind`` is ``"lines"``, ``"nested"``, ``"zip"``, ``"lollipop"`` or ``"heat"``. ``measure``
        picks statistics. ``x``, ``colour`` and ``panels`` name what goes where, and all else finds
        a place by itself. ``width`` is in millimetres. ``out`` saves it as PDF, SVG or PNG.
        ``figure.get_label()`` is its caption.
        """
        from taxosim.simulation.tables.charts.arrangement import Choice
        from taxosim.simulation.tables.plotting import plot
        from taxosim.simulation.tables.requests import Request

        lists = (
            [each] if isinstance(each, str) else list(each) for each in (measure, x, colour, panels)
        )
        choice = Choice(kind, *lists, width=width)  # type: ignore[misc, arg-type]
        return plot(source_of(self), name, Request.of(where, by, options), choice, out)

    def measure(
        self,
        function: Callable[["xr.Dataset"], Any],
        *,
        by: str | Sequence[str] | None = None,
        where: str | None = None,
        of: str | Sequence[str] | None = None,
    ) -> "pd.DataFrame":
        """Your own statistic in each cell, or each group of ``by``, with its Monte Carlo error.

        ``function`` gets a row's samples as a Dataset, and returns a number or a dictionary of
        numbers. ``of`` names the outputs that it reads: it gets the samples that have those.
        """
        from taxosim.simulation.tables.own_measures import measure

        by, of = ([each] if isinstance(each, str) else each for each in (by, of))
        return measure(self.cube, function, by, where, of)

    def unstack(self) -> "xr.Dataset":
        """The cube with a dimension for each factor and one for the replication."""
        from taxosim.simulation.store.reader import unstack

        return unstack(self.cube)


def open(path: str | PathLike[str]) -> Run:
    """Open a run to read it, also while it is running. Nothing in it is executed.

    Parameters
    ----------
    path : str or path
        The run folder, or an archive.

    Returns
    -------
    Run

    Examples
    --------
    >>> run = taxosim.open("runs/example")
    >>> run.cube["ccfi"].dims
    ('sample', 'procedure')
    """
    return Run(path)


def as_run(run: Run | str | PathLike[str]) -> Run:
    return run if isinstance(run, Run) else Run(run)


Runs = Run | str | PathLike[str] | Iterable[Run | str | PathLike[str]]


def source_of(run: Run) -> "Source":
    """What tables read, as it is now."""
    from taxosim.simulation.tables.source import Source

    return Source(View(run.folder, run.manifest))


def open_sources(runs: Runs) -> list[tuple[Run, "Source"]]:
    listed = [runs] if isinstance(runs, Run | str | PathLike) else runs
    return [(run, source_of(run)) for run in map(as_run, listed)]
