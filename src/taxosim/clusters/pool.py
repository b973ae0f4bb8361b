"""What the driver sees of a cluster, whichever kind it is."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from distributed import Client


class Pool(Protocol):
    """A client, and workers that come and go."""

    @property
    def client(self) -> "Client": ...

    def slots(self) -> int:
        """The number of worker threads present now. Cheap."""

    def waiting(self) -> str | None:
        """A line for the progress display while workers are awaited.

        Raises ``TaxosimError``, with the log that says why, when they can never come.
        """
