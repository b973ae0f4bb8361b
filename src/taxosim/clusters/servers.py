"""Dask's scheduler and worker as we run them: mutual TLS, and no HTTP port.

Dask serves logs and task names over plain HTTP even under TLS, and on a login node every user can
reach loopback. So that server is started only for a dashboard.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import dask
from distributed import Client, Scheduler, Security, SpecCluster, Worker

from taxosim.clusters.dashboard import WatchedScheduler
from taxosim.clusters.pool import Invitation, Pool

# These wake up to a hundred times a second, or are slow to import, for a dashboard that is absent.
UNMONITORED = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.cycle": "1m",
    "distributed.admin.system-monitor.interval": "1m",
    "distributed.admin.system-monitor.gil.enabled": False,
}


class PrivateScheduler(Scheduler):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass


class PrivateWorker(Worker):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        pass

    async def close(self, *args: Any, **kwargs: Any) -> Any:
        # Nobody will collect the result of a task that is still running.
        return await super().close(*args, **{**kwargs, "executor_wait": False})


class OwnScheduler:
    """A scheduler in this process, with a client of it."""

    def __init__(self, scheduler: Scheduler, client: Client) -> None:
        self._scheduler = scheduler
        self.client = client

    def invitation(self) -> Invitation:
        keys = self._scheduler.security.get_tls_config_for_role("worker")
        return Invitation(
            scheduler=self._scheduler.address,
            certificate=keys["cert"],
            key=keys["key"],
            watched=isinstance(self._scheduler, WatchedScheduler),
        )

    def slots(self) -> int:
        return self._scheduler.total_nthreads

    def jobs(self) -> dict[str, list[str]]:
        """The addresses of the workers that are here, by the name of their job."""
        jobs: dict[str, list[str]] = {}
        for name, address in self._scheduler.aliases.copy().items():
            jobs.setdefault(str(name).partition("/")[0], []).append(address)
        return jobs

    def dismiss(self, worker: str) -> None:
        """Give a worker's tasks to others, without holding its loss against those tasks."""
        remove = self._scheduler.remove_worker
        self._scheduler.loop.add_callback(remove, worker, stimulus_id="dismiss", expected=True)


@contextmanager
def start_scheduler(host: str, *, dashboard: bool = False) -> Iterator[OwnScheduler]:
    """Listen on ``host`` for holders of a new key, which exists only in memory."""
    security = _security(*_new_key())
    options = {
        "host": host,
        "port": 0,
        "protocol": "tls",
        "security": security,
        "dashboard": dashboard,
    }
    # Jobs may wait in the queue for days, whatever the user's Dask configuration says.
    patient = {
        "distributed.scheduler.idle-timeout": None,
        "distributed.scheduler.no-workers-timeout": None,
    }
    kind = WatchedScheduler if dashboard else PrivateScheduler
    with dask.config.set(patient if dashboard else UNMONITORED | patient):
        cluster = SpecCluster(scheduler={"cls": kind, "options": options}, security=security)
    if isinstance(cluster.scheduler, WatchedScheduler):
        print(f"Dashboard: {cluster.scheduler.link}", file=sys.stderr, flush=True)
    # Not the default client, or the user's own Dask arrays would be computed here.
    with cluster, Client(cluster, set_as_default=False) as client:
        yield OwnScheduler(cast(Scheduler, cluster.scheduler), client)


def worker_security(invitation: Invitation) -> Security:
    return _security(invitation.certificate, invitation.key)


def _security(certificate: str, key: str) -> Security:
    """All roles share one key. Ciphers in the user's Dask configuration may not suit its kind."""
    roles = ("scheduler", "worker", "client")
    return Security(
        require_encryption=True,
        tls_ca_file=certificate,
        tls_ciphers=None,
        **{f"tls_{role}_cert": certificate for role in roles},
        **{f"tls_{role}_key": key for role in roles},
    )


def _new_key() -> tuple[str, str]:
    """A certificate and its key. ``Security.temporary`` takes 0.1 s to find one for RSA."""
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=taxosim")
    begin = datetime.now(UTC) - timedelta(days=1)  # A node's clock may lag behind ours.
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(begin)
        .not_valid_after(begin + timedelta(days=366))
        .sign(key, SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM).decode(), private.decode()


class _ManagedPool:
    def __init__(self, scheduler: OwnScheduler) -> None:
        self.client = scheduler.client
        self.slots = scheduler.slots
        self._line: str | None = None
        self._error: Exception | None = None

    def waiting(self) -> str | None:
        if self._error is not None:
            raise self._error
        return self._line

    def repeat(
        self, replace_lost: Callable[[], str | None], every: float, stop: threading.Event
    ) -> None:
        try:
            while not stop.is_set():
                self._line = replace_lost()
                stop.wait(every)
        except Exception as error:
            self._error = error


@contextmanager
def managed_pool(
    scheduler: OwnScheduler, replace_lost: Callable[[], str | None], *, every: float
) -> Iterator[Pool]:
    """Call ``replace_lost`` again and again. The pool's ``waiting`` gives its line or its error."""
    pool, stop = _ManagedPool(scheduler), threading.Event()
    thread = threading.Thread(target=pool.repeat, args=(replace_lost, every, stop), daemon=True)
    thread.start()
    try:
        yield pool
    finally:
        stop.set()
        thread.join()
