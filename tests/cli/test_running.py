"""The commands ``run``, ``resume`` and ``status``, as real processes that get real signals."""

import json
import os
import shlex
import signal
import subprocess
import sys
import warnings
from contextlib import suppress

import pytest
import xarray as xr

import taxosim
from tests.clusters.watching import running, until
from tests.simulation.support import (
    TAXOSIM,
    TOY,
    assert_done_samples_equal,
    command,
    counts,
    settings,
)

pytestmark = pytest.mark.slow

SLOW = settings(pause=0.01)
ENDLESS = 20_000


@pytest.fixture(scope="module")
def reference(client, tmp_path_factory):
    out = tmp_path_factory.mktemp("reference")
    return taxosim.run(TOY, samples=ENDLESS, out=out, client=client).cube.load()


def slow_run(out, samples=ENDLESS):
    return [TAXOSIM, "run", TOY, f"--samples={samples}", "--out", out, "--workers=1", *SLOW]


def until_some_are_stored(out, driver):
    until(lambda: driver.poll() or ((out / "run.json").exists() and counts(out)[0]))
    assert driver.poll() is None


def test_run_prints_the_first_table_and_status_the_counts(tmp_path):
    done = command("run", TOY, "--workers=1", cwd=tmp_path)
    assert done.returncode == 0
    assert "200 of 200 samples" in done.stdout
    assert "median" in done.stdout
    assert done.stderr.splitlines()[-1].startswith("toy: 200 of 200 samples done")
    assert "\x1b" not in done.stderr
    status = json.loads(command("status", "runs/toy", "--json", cwd=tmp_path).stdout)
    expected = {"target": 200, "done": 200, "failed": 0, "pending": 0, "running": False}
    assert status.items() >= expected.items()

    refused = command("run", TOY, "--seed=8", cwd=tmp_path)
    assert refused.returncode == 2
    assert "seed: 7 in the run, 8 now" in refused.stderr


def test_failed_samples_give_exit_code_1_and_status_shows_why(tmp_path):
    done = command(
        "run", TOY, "--out", tmp_path, "--workers=1", *settings(fault="raise", below=0.1)
    )
    assert done.returncode == 1
    assert "median" in done.stdout
    assert "--retry-failed" in done.stderr
    assert "Traceback" not in done.stderr
    shown = command("status", tmp_path).stdout
    assert f"{counts(tmp_path)[1]} × ArithmeticError: no convergence" in shown
    assert "in _misbehave" in shown


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["run", TOY, "--set", "sample=3"], "samples"),
        (["run", TOY, "--time-limit", "soon"], "1h30m"),
        (["resume", "nowhere"], "nowhere is not a run"),
        (["status", "nowhere"], "nowhere is not a run"),
    ],
)
def test_bad_input_creates_nothing(tmp_path, words, named):
    refused = command(*words, cwd=tmp_path)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert named in refused.stderr
    assert len(refused.stderr.splitlines()) == 1
    assert not any(tmp_path.iterdir())


def test_status_imports_nothing_heavy():
    stored = TOY.parent / "store/format1"
    done = command("status", stored, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "6 done, 2 failed, 4 pending" in done.stdout
    assert "numpy" in imported
    assert not imported & {"numba", "matplotlib", "dask", "distributed", "xarray", "pandas", "zarr"}


def test_a_running_run_can_be_read_but_not_driven_and_survives_kill_9(client, reference, tmp_path):
    out = tmp_path / "run"
    with running(slow_run(out, 1500)) as driver:
        until_some_are_stored(out, driver)
        with pytest.raises(taxosim.InputError, match=f"process {driver.pid} on "):
            taxosim.resume(out)
        assert taxosim.open(out).status()["running"]
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            live = xr.open_zarr(out / "cube.zarr")
            live.status.load()
        assert_done_samples_equal(live, reference)
        driver.kill()
    assert not taxosim.open(out).status()["running"]
    assert counts(out)[2] > 0
    assert taxosim.resume(out, client=client).cube.equals(reference.isel(sample=slice(1500)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stores_what_is_finished(reference, tmp_path, number):
    out = tmp_path / "my run"
    with running(slow_run(out), stderr=subprocess.PIPE) as driver:
        until_some_are_stored(out, driver)
        os.killpg(driver.pid, number)
        said = driver.communicate(timeout=60)[1]
    assert driver.returncode == 3
    assert "Traceback" not in said
    assert shlex.split(said.splitlines()[-1]) == ["taxosim", "resume", str(out), "--workers", "1"]
    run = taxosim.open(out)
    assert counts(out)[:2] == (run.provenance["legs"][0]["samples"], 0)
    assert_done_samples_equal(run.cube, reference)


def test_a_dropped_connection_stops_the_run_in_good_order(tmp_path):
    """Closing the far end of its terminal is what a dying SSH server does to a program."""
    server, terminal = os.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    words = [sys.executable, "-c", login, *slow_run(tmp_path)]
    with running(words, stdin=terminal, env={**os.environ, "TERM": "xterm"}) as driver:
        os.close(terminal)
        shown = b""
        while b" left" not in shown:
            shown += os.read(server, 1000)
        os.close(server)
        assert driver.wait(60) == 3
    assert "━" in shown.decode(errors="ignore")
    assert counts(tmp_path)[0] > 0


def test_under_nohup_only_the_time_limit_stops_it(tmp_path):
    words = ["nohup", *slow_run(tmp_path), "--time-limit=8s"]
    with running(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as driver:
        until((tmp_path / "run.json").exists)
        driver.send_signal(signal.SIGHUP)
        said = driver.communicate(timeout=60)[1]
    assert driver.returncode == 3
    assert "time limit" in said


def test_a_full_and_then_a_read_only_disk_leave_a_run_that_resumes(client, tmp_path):
    """On a small file system, mounted where only this test's processes see it."""
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=2m tmpfs disk"
    possible = False
    with suppress(FileNotFoundError):
        possible = subprocess.run([*private, mount], cwd=tmp_path).returncode == 0
    if not possible:
        pytest.skip("this user cannot mount a file system in a namespace")
    samples = 100_000
    script = f"""{mount}
        "$0" run "$1" --samples {samples} --out disk/run --workers 1 2> full; echo $?
        mount -o remount,ro disk
        "$0" resume disk/run 2> read-only; echo $?
        "$0" status disk/run > status; echo $?
        cp -r disk/run saved"""
    done = subprocess.run([*private, script, TAXOSIM, TOY], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"3", b"3", b"0"]
    for name, cause in [("full", "No space left on device"), ("read-only", "Read-only")]:
        said = (tmp_path / name).read_text()
        assert said.count(cause) == 1
        assert "Traceback" not in said
    assert 0 < counts(tmp_path / "saved")[0] < samples
    whole = taxosim.run(TOY, samples=samples, out=tmp_path / "whole", client=client)
    assert taxosim.resume(tmp_path / "saved", client=client).cube.equals(whole.cube)
