"""On a real SLURM."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import taxosim
from taxosim.clusters import Where, connect
from taxosim.errors import InputError, TaxosimError
from tests.clusters.studies import SAMPLES, TAXOSIM, assert_same_cube
from tests.clusters.watching import gone, listening, running, until
from tests.systems import require

pytestmark = pytest.mark.slow


def pids(pool):
    return set(pool.client.run(os.getpid, on_error="ignore").values())


def test_jobs_are_private_reported_mended_and_cancelled(slurm, profile, shared, tmp_path):
    # The node has four cores, so one job runs and the other waits.
    where = Where(cluster=profile(jobs=2, cores=2, omit=["--cpus"], directives=["--exclusive"]))
    before = listening(os.getpid())
    with connect(where, logs=tmp_path / "logs") as pool:
        line = "1 job waiting in the queue as PENDING (Resources)"
        until(lambda: pool.waiting() == line and pool.slots() == 2)
        workers = pids(pool)

        sockets = listening(os.getpid(), *workers) - before
        assert [host for host, _ in sockets] == ["127.0.0.1"] * 3
        daemons = listening(*(daemon.pid for daemon in slurm.daemons))
        assert [host[:4] for host, _ in daemons] == ["127."] * 2
        (folder,) = shared.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert stat.S_IMODE((folder / "key.pem").stat().st_mode) == 0o600

        jobs = slurm.jobs()
        os.kill(victim := workers.pop(), signal.SIGKILL)
        until(lambda: gone(victim) and len(pids(pool) - {victim}) == 2)
        assert slurm.jobs() == jobs
    assert not slurm.jobs("PENDING,RUNNING")
    assert not list(shared.iterdir())
    assert f"worker {victim} ended: SIGKILL" in (tmp_path / "logs/cluster.log").read_text()


def test_workers_retire_before_the_wall_time_and_are_replaced(slurm, profile, tmp_path):
    with connect(Where(cluster=profile(walltime="00:00:16")), logs=tmp_path) as pool:
        first = pool.client.submit(os.getenv, "SLURM_JOB_ID", pure=False).result(timeout=90)
        until(lambda: pool.waiting() and first not in slurm.jobs())
        second = pool.client.submit(os.getenv, "SLURM_JOB_ID", pure=False).result(timeout=90)
    assert second != first
    assert "JobState=COMPLETED" in slurm("scontrol", "show", "job", first)
    assert "retired before the wall time" in (tmp_path / "cluster.log").read_text()


def test_a_rejected_job_is_refused_in_the_words_of_slurm(slurm, profile, shared):
    where = Where(cluster=profile(queue="nowhere"))
    with pytest.raises(InputError, match="invalid partition specified: nowhere"), connect(where):
        pass
    assert not list(shared.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"python": "/no/such/python"}, "log of job .* ends:\n.*/no/such/python: No such file"),
        ({"walltime": "2-00:00:00"}, r"holds job \d+ as PENDING \(PartitionTimeLimit\)"),
    ],
)
def test_jobs_that_can_never_start_end_in_an_error(slurm, profile, changes, message, monkeypatch):
    monkeypatch.setenv("SQUEUE_NAMES", "the-users-other-jobs")
    with connect(Where(cluster=profile(**changes))) as pool:
        with pytest.raises(TaxosimError, match=message):
            until(lambda: pool.waiting() == "")
        assert pool.slots() == 0
    monkeypatch.delenv("SQUEUE_NAMES")
    assert not slurm.jobs("PENDING,RUNNING")


def test_a_held_job_is_shown_as_held_and_works_once_released(slurm, profile):
    with connect(Where(cluster=profile(directives=["--hold"]))) as pool:
        until(lambda: pool.waiting() == "1 job waiting in the queue as PENDING (JobHeldUser)")
        slurm("scontrol", "release", *slurm.jobs())
        assert pool.client.submit(abs, -1).result(timeout=90) == 1


DRIVER = """
import sys, time
from taxosim.clusters import Where, connect
with connect(Where(cluster=sys.argv[1])) as pool:
    pool.client.wait_for_workers(1)
    print("ready", flush=True)
    time.sleep(600)
"""


def test_jobs_and_keys_go_when_the_driver_is_killed(slurm, profile, shared):
    path = profile(jobs=2, directives=["--exclusive"])
    with running([sys.executable, "-c", DRIVER, path], stdout=subprocess.PIPE) as driver:
        assert driver.stdout.readline() == "ready\n"
        (waiting,) = slurm.jobs("PENDING")
        for child in psutil.Process(driver.pid).children():
            child.terminate()  # as a queue does to every process of a job
        os.killpg(driver.pid, signal.SIGKILL)
    until(lambda: not slurm.jobs() and not list(shared.iterdir()))
    assert "JobState=CANCELLED" in slurm("scontrol", "show", "job", waiting)


def test_jobs_go_by_themselves_when_nothing_is_left_to_cancel_them(slurm, profile, shared):
    """As when the driver's machine goes down. The next start removes the keys."""
    path = profile(jobs=2, directives=["--exclusive"])
    with running([sys.executable, "-c", DRIVER, path], stdout=subprocess.PIPE) as driver:
        assert driver.stdout.readline() == "ready\n"
        jobs = slurm.jobs()
        for process in [*psutil.Process(driver.pid).children(), driver]:
            process.kill()
    until(lambda: not slurm.jobs())
    (stale,) = shared.iterdir()
    logs = [log.read_text() for log in stale.glob("*.log")]
    assert ["cannot reach the driver" in log for log in logs] == [True] * len(jobs)
    with connect(Where(cluster=path)):
        assert not stale.exists()


def test_a_limit_on_submissions_leaves_the_accepted_jobs_working(
    slurm, profile, tmp_path, monkeypatch
):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text(
        "#!/bin/sh\necho Maintenance on May 12\n"
        f'mkdir "$0.used" 2>/dev/null && exec {shutil.which("sbatch")}\n'
        "echo Job violates the submit limit >&2; exit 1"
    )
    sbatch.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with connect(Where(cluster=profile(jobs=3))) as pool:
        assert pool.client.submit(abs, -1).result(timeout=90) == 1
        until(lambda: pool.waiting() == "2 jobs not yet submitted (Job violates the submit limit)")
    assert not slurm.jobs("PENDING,RUNNING")


def test_a_study_with_a_job_cancelled_midway_equals_the_local_one(
    slurm, profile, shared, spec, local_cube, gate, tmp_path
):
    out = tmp_path / "run"
    command = [TAXOSIM, "run", spec, "--out", out, "--cluster", profile(jobs=2)]
    with running(command, stderr=subprocess.PIPE) as driver:
        victim = until(lambda: next(tmp_path.glob("gate.*"), None)).suffix[1:]
        until(lambda: 0 < taxosim.open(out).status()["done"] < SAMPLES)
        first_jobs = set(slurm.jobs())
        slurm("scancel", victim)
        until(lambda: set(slurm.jobs("RUNNING")) - first_jobs)
        gate.unlink()
        _, errors = driver.communicate(timeout=120)
    assert driver.returncode == 0, errors
    assert "waiting in the queue" in errors
    ours = "means: ", "analysis.mean takes far longer"
    assert all(line.startswith(ours) for line in errors.splitlines()), errors
    assert_same_cube(out, local_cube)
    assert f"JOB {victim} ON" in (out / "logs/cluster.log").read_text()
    assert not slurm.jobs("PENDING,RUNNING")
    assert not list(shared.iterdir())


def test_the_driver_as_a_job_carries_on_after_its_wall_time(
    slurm, spec, local_cube, gate, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(TAXOSIM.parent), prepend=os.pathsep)
    script = Path(__file__).parents[2] / "cluster/driver.sbatch"
    arguments = ["run", spec, "--out", "my run", "--workers", "1"]
    job = slurm("sbatch", "--parsable", script, *arguments, cwd=tmp_path).strip()
    until(tmp_path.joinpath(f"gate.{job}").exists)

    # The signal that SLURM sends two minutes before the wall time.
    slurm("scancel", "--batch", "--signal=USR1", job)
    until(lambda: job in slurm.jobs("PENDING"))
    assert taxosim.open(tmp_path / "my run").status()["pending"] > 0
    gate.unlink()
    until(lambda: not slurm.jobs())

    assert "Restarts=1" in (shown := slurm("scontrol", "show", "job", job))
    assert "JobState=COMPLETED" in shown
    assert_same_cube(tmp_path / "my run", local_cube)


def test_a_study_in_r_equals_the_local_one(slurm, profile, client, tmp_path):
    require("Rscript")
    (tmp_path / "m.R").write_text("draw <- function() rnorm(5)\nfit <- function(x) c(m = mean(x))")
    spec = {"name": "r", "seed": 1, "samples": 500, "data": {"use": f"{tmp_path}/m.R:draw"}}
    spec["analysis"] = [{"use": f"{tmp_path}/m.R:fit", "outputs": ["m"]}]
    queued = taxosim.run(spec, out=tmp_path / "queued", cluster=profile(jobs=1))
    assert queued.cube.identical(taxosim.run(spec, out=tmp_path / "here", client=client).cube)
