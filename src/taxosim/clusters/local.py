"""A cluster on this machine: one process for each core, on loopback."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from dask.system import cpu_count

from taxosim.clusters.crew import Crew
from taxosim.clusters.log import Log
from taxosim.clusters.pool import Pool
from taxosim.errors import TaxosimError


@contextmanager
def local_cluster(workers: int | None, log: Log) -> Iterator[Pool]:
    """``cpu_count`` respects the affinity mask and the quota of a container or a job."""
    with closing(Crew(workers or cpu_count(), log.write)) as crew:
        # Imported only now, so that this process and the workers import Dask side by side.
        from taxosim.clusters.servers import start_hub
        from taxosim.clusters.tended import tended_pool

        with log.capturing_dask(), start_hub("127.0.0.1") as hub:
            orders = hub.orders()
            crew.dispatch(orders)

            def tend() -> None:
                try:
                    crew.replace_dead(orders)
                except TaxosimError as error:
                    raise TaxosimError(f"{error}. Its log ends:\n{log.tail()}") from None

            with closing(crew), tended_pool(hub, tend, every=0.25) as pool:
                yield pool
