"""The user's choice of where to compute."""

import os
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from taxosim.errors import InputError

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, kw_only=True)
class Where:
    """At most one of ``workers``, ``cluster``, ``scheduler`` and ``client``.

    With none of them, a local cluster uses every core that this process may use.
    """

    workers: int | None = None
    cluster: Path | str | None = None
    scheduler: Path | str | None = None
    tls_ca: Path | str | None = None
    tls_cert: Path | str | None = None
    tls_key: Path | str | None = None
    client: "Client | None" = None

    def __post_init__(self) -> None:
        choices = ("workers", "cluster", "scheduler", "client")
        chosen = [name for name in choices if getattr(self, name) is not None]
        if len(chosen) > 1:
            raise InputError(f"{' and '.join(chosen)} each say where to compute: give only one")
        self._check_workers()
        self._check_tls()
        if self.cluster is not None:
            from taxosim.clusters.profile import load_profile

            load_profile(Path(self.cluster))

    def _check_workers(self) -> None:
        # Each is a process of a few hundred MB, so a slip of the finger could stall the machine.
        most = max(64, 4 * (os.cpu_count() or 1))
        whole = isinstance(self.workers, Integral)
        if self.workers is not None and not (whole and 1 <= self.workers <= most):
            raise InputError(
                f"workers must be a whole number from 1 to {most} on this machine, "
                f"not {self.workers!r}"
            )

    def _check_tls(self) -> None:
        files = {"--tls-ca": self.tls_ca, "--tls-cert": self.tls_cert, "--tls-key": self.tls_key}
        given = {option: file for option, file in files.items() if file is not None}
        if not given:
            return
        if self.scheduler is None:
            raise InputError(
                "the TLS options go with --scheduler; a cluster that taxosim starts "
                "makes its own keys"
            )
        if self.tls_ca is None or self.tls_cert is None:
            raise InputError(
                "TLS needs --tls-ca and --tls-cert, and --tls-key unless the certificate's "
                "file holds the key"
            )
        for option, file in given.items():
            if not Path(file).is_file():
                raise InputError(f"{option}: there is no file {file}")
