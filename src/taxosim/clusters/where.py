"""The user's choice of where to compute."""

import os
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from taxosim.errors import InputError
from taxosim.options import Option, named

if TYPE_CHECKING:
    from distributed import Client

File = Path | str | None
_option = partial(Option, panel="Where to compute")

# Where SLURM, Grid Engine, PBS, Torque and LSF tell a job how many cores it was given.
_GRANTED = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NSLOTS",
    "NCPUS",
    "PBS_NUM_PPN",
    "LSB_DJOB_NUMPROC",
)


def usable_cores() -> int:
    """The cores that this process may use. Many queues grant some of a node's, but bar none."""
    from dask.system import cpu_count  # It knows affinity masks and the quotas of containers.

    granted = (os.environ.get(name, "") for name in _GRANTED)
    return min([cpu_count(), *(int(text) for text in granted if text.isdecimal() and int(text))])


@dataclass(frozen=True, kw_only=True)
class Where:
    """At most one of ``workers``, ``cluster``, ``scheduler`` and ``client``.

    With none of them, a local cluster uses every core that this process may use.
    """

    workers: Annotated[int | None, _option("Cores to use on this machine. Default: all.", "N")] = (
        None
    )
    cluster: Annotated[File, _option("Profile of a SLURM, PBS, SGE or LSF cluster.", "FILE")] = None
    scheduler: Annotated[
        File, _option("A running Dask scheduler, or its scheduler file.", "ADDRESS")
    ] = None
    tls_ca: Annotated[File, _option("Certificate authority of that scheduler (PEM).", "FILE")] = (
        None
    )
    tls_cert: Annotated[File, _option("Your certificate for that scheduler (PEM).", "FILE")] = None
    tls_key: Annotated[File, _option("The key of your certificate (PEM).", "FILE")] = None
    dashboard: Annotated[
        bool, _option("Watch the workers in a browser. The address is printed.")
    ] = False
    client: Annotated["Client | None", Option("Your own Dask client.", command_line=False)] = None

    def __post_init__(self) -> None:
        choices = ("workers", "cluster", "scheduler", "client")
        chosen = [named(name) for name in choices if getattr(self, name) is not None]
        if len(chosen) > 1:
            raise InputError(f"{' and '.join(chosen)} each say where to compute: give only one")
        self._check_workers()
        self._check_tls()
        self._check_dashboard()
        if self.cluster is not None:
            from taxosim.clusters.queue.profile import load_profile

            load_profile(Path(self.cluster))

    @property
    def local_workers(self) -> int:
        """How many a plain cluster on this machine would have; 0 if another kind is asked for."""
        other = self.cluster or self.scheduler or self.dashboard or self.client is not None
        return 0 if other else self.workers or usable_cores()

    def _check_workers(self) -> None:
        # Each is a process of a few hundred MB, so a slip of the finger could stall the machine.
        most = max(64, 4 * (os.cpu_count() or 1))
        whole = isinstance(self.workers, Integral)
        if self.workers is not None and not (whole and 1 <= self.workers <= most):
            raise InputError(
                f"{named('workers')} must be a whole number from 1 to {most} on this machine, "
                f"not {self.workers!r}"
            )

    def _check_dashboard(self) -> None:
        if self.dashboard and (self.scheduler is not None or self.client is not None):
            raise InputError(
                f"{named('dashboard')} is for a cluster that taxosim starts; one that is already "
                "running has its own dashboard"
            )
        if self.dashboard and find_spec("bokeh") is None:
            raise InputError(f"{named('dashboard')} needs the library bokeh: pip install bokeh")

    def _check_tls(self) -> None:
        files = {name: getattr(self, name) for name in ("tls_ca", "tls_cert", "tls_key")}
        given = {named(name): file for name, file in files.items() if file is not None}
        if not given:
            return
        if self.scheduler is None:
            raise InputError(
                f"the TLS options go with {named('scheduler')}; a cluster that taxosim starts "
                "makes its own keys"
            )
        if self.tls_ca is None or self.tls_cert is None:
            raise InputError(
                f"TLS needs {named('tls_ca')} and {named('tls_cert')}, and {named('tls_key')} "
                "unless the certificate's file holds the key"
            )
        for option, file in given.items():
            if not Path(file).is_file():
                raise InputError(f"{option}: there is no file {file}")
