"""A Dask cluster that someone else started. We change nothing in it and leave it running."""

import json
import math
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from distributed import Client, Security

from taxosim.clusters.pool import Log, Pool
from taxosim.clusters.where import Where
from taxosim.errors import InputError, Stopped
from taxosim.options import named

_CONNECT_SECONDS = 10


class ExistingPool:
    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client) or client.asynchronous or client.status != "running":
            raise InputError("client must be a distributed.Client that is open and synchronous")
        self.client = client
        self._slots = 0
        self._asked = -math.inf

    def slots(self) -> int:
        if time.monotonic() - self._asked > 1 and self.client.status == "running":
            with suppress(OSError):  # `waiting` reports a scheduler that stays away
                self._slots = sum(self.client.nthreads().values())
            self._asked = time.monotonic()
        return self._slots

    def waiting(self) -> str | None:
        if self.client.status in ("closing", "closed"):
            raise Stopped("the connection to the Dask scheduler was lost")
        if self.client.status != "running":
            return "reconnecting to the scheduler"
        return None if self.slots() else "waiting for workers to join the scheduler"


@contextmanager
def existing_cluster(where: Where, log: Log) -> Iterator[Pool]:
    with log.capturing_dask(), _client(where) as client:
        yield ExistingPool(client)


def _client(where: Where) -> Client:
    address = _address(str(where.scheduler))
    security = _security(where)
    if "://" not in address:
        address = ("tls://" if security.require_encryption else "tcp://") + address
    if address.startswith("tls://") and not security.get_tls_config_for_role("client")["cert"]:
        keys = f"{named('tls_ca')}, {named('tls_cert')} and {named('tls_key')}"
        raise InputError(f"the scheduler at {address} needs {keys}")
    if address.startswith("tcp://") and security.require_encryption:
        raise InputError(f"TLS keys were given, but {address} is not a tls:// address")
    try:
        return Client(address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = str(error.__cause__ or error) or "it did not answer in time"
        raise InputError(
            f"cannot connect to a Dask scheduler at {address}: {cause}. "
            "Check that it is running and, if it uses TLS, the tls:// address and the keys"
        ) from None


def _address(scheduler: str) -> str:
    """The address itself, or the one in a scheduler file, for which Dask would wait for ever."""
    if ":" in scheduler and not Path(scheduler).is_file():
        return scheduler
    try:
        return str(json.loads(Path(scheduler).read_bytes())["address"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{scheduler} is neither an address such as tls://host:8786 nor a file written by "
            "`dask scheduler --scheduler-file`"
        ) from None


def _security(where: Where) -> Security:
    if where.tls_ca is None:
        return Security()  # what Dask's own configuration says
    security = Security(
        require_encryption=True,
        tls_ca_file=str(where.tls_ca),
        tls_client_cert=str(where.tls_cert),
        tls_client_key=None if where.tls_key is None else str(where.tls_key),
    )
    try:
        security.get_connection_args("client")
    except (ssl.SSLError, PermissionError) as error:
        raise InputError(
            f"the TLS files must be readable PEM certificates and the matching key: {error}"
        ) from None
    return security
