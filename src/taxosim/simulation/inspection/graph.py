"""``taxosim.graph``: a study as a lazy Dask graph, with the layout and numbers of its cube."""

from dataclasses import dataclass
from operator import getitem
from typing import Annotated, Any

import dask.array
import xarray as xr
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from numpy.typing import NDArray

from taxosim import environment
from taxosim.errors import InputError
from taxosim.options import Option, takes
from taxosim.simulation.batch import Work
from taxosim.simulation.checks.trial import checking, try_study
from taxosim.simulation.options import StudyOptions
from taxosim.simulation.runner.pool import borrowed
from taxosim.simulation.runner.runner import PackedStudy
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.reader import assemble
from taxosim.simulation.study import study_from

# Enough tasks to spread a small study over a machine; a large one gets chunks like the cube's.
_TASKS = 64


@dataclass(frozen=True, kw_only=True)
class GraphOptions(StudyOptions):
    batch: Annotated[int | None, Option("The number of samples in a task.")] = None


@takes(GraphOptions)
def graph(options: GraphOptions) -> xr.Dataset:
    """The cube that ``taxosim.run`` would store, as a Dask-backed Dataset. Nothing is stored.

    Only the trial is computed now. Each task computes all variables of its samples, so
    compute or persist the variables that you need in one call. Any Dask scheduler will do.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> taxosim.graph("study1a", samples=4).compute()["status"].values.tolist()
    [1, 1, 1, 1]
    """
    batch = options.batch
    if batch is not None and (not isinstance(batch, int) or batch < 1):
        raise InputError(f"batch must be a positive number of samples, not {batch!r}")
    study = study_from(options)
    with checking(study) as runner:
        trial = try_study(study, runner)
    manifest = study.manifest()
    length = batch or min(-(-study.samples // _TASKS), manifest.chunk_length)
    if (tiling := study.pipeline.tiling).size > 1:  # Or several tasks would compute one tile.
        length += -length % tiling.stride
    spans = [range(study.samples)[at : at + length] for at in range(0, study.samples, length)]
    token = tokenize(study.token, length)
    held, source = f"study-{token}", f"samples-{token}"
    tasks: dict[Any, Any] = {held: DataNode(held, (trial.study, manifest, environment.numerics()))}
    for index, span in enumerate(spans):
        tasks[source, index] = Task((source, index), _compute, TaskRef(held), span)

    arrays = {}
    for variable in manifest.arrays:
        name = f"{variable.name}-{token}"
        picks = {}
        for index in range(len(spans)):
            key = (name, index, *(0 for _ in variable.dims))
            picks[key] = Task(key, getitem, TaskRef((source, index)), variable.name)
        layers = HighLevelGraph({source: tasks, name: picks}, {source: set(), name: {source}})
        chunks = (tuple(map(len, spans)), *((size,) for size in variable.shape))
        arrays[variable.name] = dask.array.Array(layers, name, chunks, meta=variable.blank(0))
    return assemble(manifest, arrays)


def _compute(
    held: tuple[PackedStudy, Manifest, dict[str, str]], span: range
) -> dict[str, NDArray[Any]]:
    study, manifest, numerics = held
    environment.check_worker(numerics)
    with borrowed(study) as runner:
        return manifest.arrays_of(
            runner.compute_all(Work.of(span, [True] * len(study.steps))).batch
        )
