"""Where samples are computed: on this machine, in a job queue, or on an existing Dask cluster.

Importing this package is cheap. Dask is imported when ``connect`` is entered.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from taxosim.clusters.pool import Pool
from taxosim.clusters.where import Where, usable_cores

__all__ = ["Pool", "Where", "connect", "job_script", "usable_cores"]


@contextmanager
def connect(where: Where, *, logs: Path | None = None) -> Iterator[Pool]:
    """Start or reach a cluster, without waiting for its workers.

    A cluster that we start is closed on exit, and any other is left running. What Dask and the
    workers print goes to ``cluster.log`` in the folder ``logs``, never to the terminal.
    """
    from taxosim.clusters.pool import Log

    log = Log(logs)
    if where.client is not None:
        from taxosim.clusters.existing import ExistingPool

        yield ExistingPool(where.client)
        return
    if where.scheduler is not None:
        from taxosim.clusters.existing import existing_cluster

        cluster = existing_cluster(where, log)
    elif where.cluster is not None:
        from taxosim.clusters.queue.cluster import queue_cluster

        cluster = queue_cluster(Path(where.cluster), log, dashboard=where.dashboard)
    else:
        from taxosim.clusters.local.processes import local_cluster

        cluster = local_cluster(where.workers or usable_cores(), log, dashboard=where.dashboard)
    with cluster as pool:
        yield pool


def job_script(profile: Path) -> str:
    """The script that a run would submit for each job of this cluster profile."""
    from taxosim.clusters.queue.jobscript import example_script
    from taxosim.clusters.queue.profile import load_profile

    return example_script(load_profile(profile))
