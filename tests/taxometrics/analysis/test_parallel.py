import os
import re
import time
from contextlib import closing
from functools import partial

import pytest

import taxosim
from taxosim import TaxosimError
from taxosim.clusters import Where
from taxosim.processes.helper import Helper
from taxosim.taxometrics.analysis import parallel
from tests.taxometrics.analysis.support import indicators, quick

OPTIONS = {"profile": True, "profile_points": 10, "bootstrap": 4}


def is_clean(client):
    deadline = time.monotonic() + 20
    while client.who_has() and time.monotonic() < deadline:
        time.sleep(0.05)
    return not client.who_has()


@pytest.fixture(scope="module")
def on_one_thread():
    return quick(indicators(), workers=1, **OPTIONS).to_dict()


@pytest.mark.parametrize("workers", [None, 2, 5])
def test_any_number_of_threads_gives_the_same(on_one_thread, workers):
    assert quick(indicators(), workers=workers, **OPTIONS).to_dict() == on_one_thread


def test_a_cluster_gives_the_same_and_is_left_clean(on_one_thread, client):
    assert quick(indicators(), client=client, **OPTIONS).to_dict() == on_one_thread
    assert is_clean(client)


def process_after_work(_):
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        pass
    return os.getpid()


def test_only_long_work_on_small_data_starts_processes(monkeypatch):
    def places(cases, seconds):
        monkeypatch.setattr(parallel, "_LONG_SECONDS", seconds)
        with (
            parallel.Workers(Where(workers=2), cases=cases, indicators=3) as workers,
            workers.stage("", items=30, visible=False) as run,
        ):
            return set(run(process_after_work, range(30)))

    assert places(3000, 1000) == places(10**6, 0) == {os.getpid()} != places(3000, 0)


def test_helping_processes_give_the_same(monkeypatch):
    def results(workers):
        choices = quick(indicators(), workers=workers, sensitivity=True, **OPTIONS).to_dict()
        return choices, taxosim.power(n=100, samples=10, workers=workers).to_dict()

    monkeypatch.setattr(parallel, "_LONG_SECONDS", 0)
    assert results(2) == results(1)


def test_an_error_in_a_helper_is_raised_here():
    with closing(Helper()) as helper, pytest.raises(ZeroDivisionError):
        helper(divmod, 1, 0)


def test_more_items_than_tasks_come_back_in_order(client, monkeypatch):
    monkeypatch.setattr(parallel, "_MOST_TASKS", 3)
    with (
        parallel.Workers(Where(client=client), cases=1, indicators=1) as workers,
        workers.stage("", items=8, total=8, visible=False) as run,
    ):
        powers = run(partial(pow, 2), range(8))
    assert powers == [1, 2, 4, 8, 16, 32, 64, 128]


def test_a_worker_with_other_numerics_is_refused(client, monkeypatch):
    ours = parallel.environment.numerics() | {"numpy": "0.1"}
    monkeypatch.setattr(parallel.environment, "numerics", lambda: ours)
    with pytest.raises(TaxosimError, match="numpy"):
        quick(indicators(), client=client)


def test_progress_shows_only_for_long_work(capsys, monkeypatch):
    monkeypatch.setattr(parallel, "_QUIET_SECONDS", 3600)
    quick(indicators(), **OPTIONS)
    monkeypatch.setattr(parallel, "_QUIET_SECONDS", 0)
    quick(indicators(), progress=False, **OPTIONS)
    assert "done" not in capsys.readouterr().err
    quick(indicators(), **OPTIONS)
    shown = capsys.readouterr()
    assert re.search(
        r"Comparison data: \d+ of (\d+) samples done.*\1 of \1 samples", shown.err, re.S
    )
    assert "Bootstrap: 4 of 4 samples done" in shown.err
    assert not shown.out


def test_a_failure_on_a_cluster_is_explained_and_leaves_it_clean(client):
    with (
        pytest.raises(TaxosimError, match=r"could not finish.*ZeroDivisionError"),
        parallel.Workers(Where(client=client), cases=1, indicators=1) as workers,
        workers.stage("", items=50, total=50, visible=False) as run,
    ):
        run(partial(divmod, 1), range(50))
    assert is_clean(client)
