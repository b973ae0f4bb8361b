import time

import pytest

from taxosim import TaxosimError
from taxosim.analysis import spread
from taxosim.clusters import Where
from tests.analysis.support import indicators, quick

OPTIONS = {"profile": True, "profile_points": 10, "bootstrap": 4}


@pytest.fixture(scope="module")
def on_one_thread():
    return quick(indicators(), workers=1, **OPTIONS).to_dict()


@pytest.mark.parametrize("workers", [None, 2, 5])
def test_any_number_of_threads_gives_the_same(on_one_thread, workers):
    assert quick(indicators(), workers=workers, **OPTIONS).to_dict() == on_one_thread


def test_a_cluster_gives_the_same_and_is_left_clean(on_one_thread, client):
    assert quick(indicators(), client=client, **OPTIONS).to_dict() == on_one_thread
    deadline = time.monotonic() + 20
    while client.who_has() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not client.who_has()


def meter(items):
    return spread.Meter("Test", items=items, each=1, visible=False)


def test_more_items_than_tasks_come_back_in_order(client, monkeypatch):
    monkeypatch.setattr(spread, "_MOST_TASKS", 3)
    with spread.computing(Where(client=client), values=1) as compute:
        assert compute(meter(8), pow, 2, range(8)) == [1, 2, 4, 8, 16, 32, 64, 128]


def test_a_worker_with_other_numerics_is_refused(client, monkeypatch):
    ours = spread.environment.numerics() | {"numpy": "0.1"}
    monkeypatch.setattr(spread.environment, "numerics", lambda: ours)
    with pytest.raises(TaxosimError, match="numpy"):
        quick(indicators(), client=client)


def test_progress_shows_only_for_long_work(capsys, monkeypatch):
    monkeypatch.setattr(spread, "_QUIET_SECONDS", 3600)
    quick(indicators(), **OPTIONS)
    monkeypatch.setattr(spread, "_QUIET_SECONDS", 0)
    quick(indicators(), progress=False, **OPTIONS)
    assert "done" not in capsys.readouterr().err
    quick(indicators(), **OPTIONS)
    shown = capsys.readouterr()
    assert "Comparison data: 60 of 60 samples done" in shown.err
    assert "Bootstrap: 4 of 4 samples done" in shown.err
    assert not shown.out
