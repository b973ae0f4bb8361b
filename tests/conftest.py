import pytest

from taxosim.clusters import Where, connect


@pytest.fixture(scope="session")
def client():
    """A real local cluster of two workers, shared by the tests that leave it as they found it."""
    with connect(Where(workers=2)) as pool:
        pool.client.wait_for_workers(2, timeout=120)
        yield pool.client
