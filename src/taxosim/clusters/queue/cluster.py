"""A cluster whose workers are jobs in a queue, with the scheduler in the driver."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from distributed.utils import get_ip_interface

from taxosim.clusters.pool import Log, Pool
from taxosim.clusters.queue.jobs import Jobs
from taxosim.clusters.queue.keys import key_folder
from taxosim.clusters.queue.profile import Profile, load_profile
from taxosim.clusters.queue.systems import QUEUES, QueueError
from taxosim.clusters.servers import managed_pool, start_scheduler
from taxosim.errors import InputError


@contextmanager
def queue_cluster(path: Path, log: Log, *, dashboard: bool) -> Iterator[Pool]:
    profile = load_profile(path)
    QUEUES[profile.system].check_installed()
    with (
        log.capturing_dask(),
        start_scheduler(_own_address(profile), dashboard=dashboard) as scheduler,
        key_folder(Path(profile.shared_folder), scheduler.invitation()) as folder,
        closing(Jobs(profile, scheduler, folder, log)) as jobs,
    ):

        def replace_lost() -> str | None:
            try:
                return jobs.replace_lost()
            except QueueError as error:
                raise InputError(
                    f"the queue rejected the job of {path} (`taxosim plan SPEC --cluster {path}` "
                    f"prints its script): {error}"
                ) from None

        replace_lost()  # A rejection should come before any other work.
        with managed_pool(scheduler, replace_lost, every=0.25) as pool:
            yield pool


def _own_address(profile: Profile) -> str:
    """One definite address: for "all interfaces" Dask would probe an outside host."""
    host = profile.host or socket.gethostname()
    try:
        if profile.interface:
            return str(get_ip_interface(profile.interface))
        address = socket.gethostbyname(host)
        if address == "0.0.0.0":
            raise ValueError("the jobs need one address to connect to")
        # Loopback that is asked for by name is right for a queue of one machine.
        if ipaddress.ip_address(address).is_loopback and profile.host not in (address, "localhost"):
            raise ValueError(
                f"that name stands for {address}, which no other machine can reach (if the jobs "
                'run on this one, set host = "127.0.0.1")'
            )
        socket.create_server((address, 0)).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"the driver cannot listen on {profile.interface or host}: {error}. Set host or "
            "interface in the profile to one of this machine's that the nodes can reach. "
            f"Its interfaces: {', '.join(psutil.net_if_addrs())}"
        ) from None
    return address
