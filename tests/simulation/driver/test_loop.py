"""Failures are data: exceptions, warnings, and workers that die."""

from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest

import taxosim
from taxosim import environment
from taxosim.clusters import Where, connect
from taxosim.errors import InputError, TaxosimError
from tests.clusters.watching import until
from tests.simulation.specs import computed
from tests.simulation.support import (
    TOY,
    assert_done_samples_equal,
    counts,
    cube_files,
    own_cluster,
    toy,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def reference(client, tmp_path_factory):
    return taxosim.run(toy(), out=tmp_path_factory.mktemp("reference"), client=client).cube.load()


@pytest.fixture(scope="module")
def fragile():
    """A cluster whose scheduler gives up on a task at its first lost worker.

    It is our own kind: Dask's nannies now and then fail to restart a killed worker.
    """
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        connect(Where(workers=2)) as pool,
    ):
        yield pool.client


@pytest.fixture
def switch(tmp_path):
    (path := tmp_path / "switch").touch()
    return path


def lowest(reference, count):
    """The ``below`` that picks so many samples, and those samples."""
    below = float(np.sort(reference.u)[count])
    return below, np.flatnonzero(reference.u < below).tolist()


def test_an_exception_fails_its_sample_alone_until_it_is_retried(
    client, reference, tmp_path, switch
):
    below, unlucky = lowest(reference, 12)
    spec = toy(fault="raise", below=below, switch=str(switch))
    run = taxosim.run(spec, out=tmp_path / "run", client=client)
    cube = run.cube.load()
    assert np.flatnonzero(cube.status == 2).tolist() == unlucky
    assert cube["mean"][unlucky].isnull().all()
    assert cube.u.equals(reference.u)
    assert_done_samples_equal(cube, reference)
    [cause] = run.status()["failures"]
    assert (cause["cause"], cause["count"]) == ("ArithmeticError: no convergence", 12)
    assert "in _misbehave" in run.failure(unlucky[-1]).traceback
    assert run.failure(int(cube.u.argmax("sample"))) is None

    switch.unlink()
    taxosim.resume(run.path, client=client)
    assert counts(run.path) == (188, 12, 0)
    taxosim.resume(run.path, retry_failed=True, client=client)
    assert run.provenance["legs"][-1]["samples"] == 12
    assert run.status()["failures"] == []
    taxosim.run(spec, out=tmp_path / "undisturbed", client=client)
    assert cube_files(run.path) == cube_files(tmp_path / "undisturbed")


def test_warnings_are_counted_once_a_sample_however_often_it_is_computed(
    client, reference, tmp_path
):
    below, warned = lowest(reference, 30)
    run = taxosim.run(toy(fault="warn", below=below), samples=100, out=tmp_path, client=client)
    expected = [{"cause": "UserWarning: nearly singular", "count": 30, "samples": warned[:5]}]
    assert taxosim.resume(tmp_path, samples=200, client=client).status()["warnings"] == expected
    (tmp_path / "cube.zarr/mean/c.0").unlink()
    assert run.status()["warnings"] == []
    assert taxosim.resume(tmp_path, client=client).status()["warnings"] == expected


def test_a_study_whose_every_sample_fails_stops_early(client, tmp_path):
    with pytest.raises(TaxosimError, match=r"Stopped early.*no convergence") as caught:
        taxosim.run(toy(fault="raise", below=1), samples=100_000, out=tmp_path, client=client)
    assert caught.value.exit_code == 1
    done, failed, _ = counts(tmp_path)
    assert done == 0
    assert 50 <= failed < 5000


def test_a_sample_that_kills_its_worker_fails_alone(reference, tmp_path):
    below, [killer] = lowest(reference, 1)
    run = taxosim.run(toy(fault="crash", below=below), out=tmp_path, workers=2)
    assert counts(tmp_path) == (199, 1, 0)
    assert run.failure(killer).cause == "killed its worker: SIGKILL"
    assert run.cube.n.equals(reference.n)
    assert_done_samples_equal(run.cube, reference)


def test_a_trial_sample_that_crashes_does_not_take_the_driver_along(fragile, tmp_path):
    changes = {"analysis.describe.fault": "crash", "analysis.describe.below": 1}
    taxosim.run(TOY, samples=1, overrides=changes, out=tmp_path, client=fragile)
    assert counts(tmp_path) == (0, 1, 0)


def test_a_sample_over_the_memory_limit_fails_alone(reference, tmp_path):
    below, [hog] = lowest(reference, 1)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        own_cluster(2, memory_limit="600MB") as client,
    ):
        run = taxosim.run(toy(fault="hog", below=below), out=tmp_path, client=client)
    assert counts(tmp_path) == (199, 1, 0)
    assert run.failure(hog).cause == "killed its worker: out of memory"


def test_cancelled_jobs_fail_no_sample(fragile, reference, tmp_path, switch):
    below, _ = lowest(reference, 1)
    switch.write_text("xxx")
    spec = toy(fault="cancel", below=below, switch=str(switch))
    run = taxosim.run(spec, out=tmp_path / "run", client=fragile)
    assert switch.read_text() == ""
    assert run.cube.equals(reference)


def test_a_sample_that_outlasts_every_worker_stays_pending(fragile, reference, tmp_path, switch):
    """As when it needs more than a job's wall time."""
    u = reference.u.values[:4]
    assert u.argmin() > 1, "the first two are those by which workers are checked"
    switch.write_text("x" * 100)
    spec = toy(fault="cancel", below=float(np.sort(u)[1]), switch=str(switch))
    with pytest.raises(taxosim.Stopped, match=f"took sample {u.argmin()} was lost"):
        taxosim.run(spec, samples=4, out=tmp_path / "run", client=fragile)
    assert counts(tmp_path / "run") == (3, 0, 1)


@pytest.mark.parametrize("key", ["numpy", "taxosim's code"])
def test_a_worker_with_other_numerics_computes_nothing(client, tmp_path, monkeypatch, key):
    theirs = environment.numerics()[key]
    monkeypatch.setitem(environment.numerics(), key, "other")
    journal = tmp_path / "journal"
    with pytest.raises(InputError, match=f"refused: {key} is {theirs}, not other"):
        taxosim.run(toy(journal=str(journal)), out=tmp_path / "run", client=client)
    assert counts(tmp_path / "run") == (0, 0, 200)
    tried = {line.split()[0] for line in journal.read_text().splitlines()}
    assert len(tried) == 2  # The driver's own trial, of each level.


def test_an_adaptive_cluster_without_workers_gets_something_to_start_for(tmp_path):
    with own_cluster(0) as client:
        client.cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
        taxosim.run(toy(), out=tmp_path, client=client, time_limit=120)
    assert counts(tmp_path) == (200, 0, 0)


def test_a_lost_scheduler_stops_the_run_with_its_work_stored(tmp_path):
    def close_when_some_are_stored():
        until(lambda: (tmp_path / "run.json").exists() and counts(tmp_path)[0])
        client.cluster.close()

    with own_cluster(1) as client, ThreadPoolExecutor() as threads:
        threads.submit(close_when_some_are_stored)
        with pytest.raises(taxosim.Stopped, match=r"scheduler was lost.*\n  taxosim resume"):
            taxosim.run(toy(pause=0.01), samples=50_000, out=tmp_path, client=client)
    assert counts(tmp_path)[0] > 0
    assert counts(tmp_path)[1] == 0


def test_a_task_that_overruns_returns_what_it_has_and_the_rest_is_not_lost(
    client, reference, tmp_path
):
    below, [slow] = lowest(reference, 1)
    spec = toy(fault="dawdle", below=below)
    batch = computed(taxosim.load_study(spec), np.arange(slow - 1, slow + 7), seconds=3)
    assert batch.samples.tolist() == [slow - 1, slow]
    run = taxosim.run(spec, out=tmp_path, client=client)
    assert run.cube.equals(reference)
    assert run.provenance["legs"][0]["samples"] == 200


def test_many_killers_each_fail_alone(fragile, reference, tmp_path):
    below, killers = lowest(reference, 5)
    run = taxosim.run(toy(fault="crash", below=below), out=tmp_path, client=fragile)
    assert np.flatnonzero(run.cube.status != 1).tolist() == killers
    assert counts(tmp_path) == (195, 5, 0)
