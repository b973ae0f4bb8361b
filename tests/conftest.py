import signal

import pytest

from taxosim.clusters import Where, connect


def pytest_configure():
    # Children inherit an ignored signal, as under nohup, but not a handler that does nothing.
    for name in ("SIGHUP", "SIGINT"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda *_: None)


@pytest.fixture(scope="session")
def client():
    """A real local cluster of two workers, shared by the tests that leave it as they found it."""
    with connect(Where(workers=2)) as pool:
        pool.client.wait_for_workers(2, timeout=120)
        yield pool.client
