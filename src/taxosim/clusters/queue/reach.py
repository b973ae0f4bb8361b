"""Whether the driver can connect to a job's workers, as it must to fetch their results.

A firewall often lets nodes call out and nobody call in. Such workers join and take tasks, and Dask
would try for ever to fetch what they computed.
"""

import socket
import ssl
import threading
import time
from contextlib import suppress

from distributed.comm.addressing import get_address_host_port

_TRIES = 3
_TRY_SECONDS = 4


class Probe(threading.Thread):
    """Connects to one worker. When the thread has ended, ``failure`` says why it could not."""

    def __init__(self, worker: str, context: ssl.SSLContext) -> None:
        super().__init__(daemon=True)
        self.worker, self._tls, self.began = worker, context, time.monotonic()
        self.failure: str | None = None
        self.start()

    def run(self) -> None:
        for _ in range(_TRIES):
            try:
                plain = socket.create_connection(get_address_host_port(self.worker), _TRY_SECONDS)
            except OSError as error:
                self.failure = str(error)
                time.sleep(0.5)
            else:
                self.failure = None
                # A busy worker may not answer. The greeting only keeps a warning out of its log.
                with plain, suppress(OSError):
                    self._tls.wrap_socket(plain).close()
                return
