"""Blocks that hang, leak or hold Python's lock hold up nothing else, and leave nothing behind."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dask
import numpy as np
import psutil
import pytest

import taxosim
from taxosim.simulation.batch import Batch
from taxosim.simulation.clusters import Where, connect
from taxosim.simulation.engine.stragglers import Stragglers
from taxosim.simulation.engine.supervision import compute_isolated
from taxosim.simulation.engine.task import Outcome, Payload
from taxosim.simulation.engine.trial import try_study
from tests.simulation.clusters.watching import gone, running, until
from tests.simulation.engine.support import TAXOSIM, command, counts
from tests.simulation.engine.test_trial import blocks, spec_of

pytestmark = pytest.mark.slow

HANGS = {
    "sleeping": "time.sleep(600)",
    "holding the lock": "re.match('(a*)*b', 'a' * 100)",
    "in another program": "subprocess.run([sys.executable, '-c', 'import time; time.sleep(600)'])",
}
OTHER = "\n@taxosim.block(outputs='first')\ndef other(x): return {'first': x[0]}\n"


def hanging(folder, how, count=2, **keys):
    """A spec whose analysis ``fit`` hangs on so many samples past the trial's, and those."""
    study = taxosim.load_study(spec_of(folder, blocks()))
    stuck = [40 + 30 * at for at in range(count)]
    values = [float(study.data(sample)[0]) for sample in stuck]
    fit = f"if x[0] in {values}: {how}\nreturn {{'m': 1}}"
    spec = spec_of(folder, blocks("import re, subprocess, sys", fit=fit) + OTHER, **keys)
    spec["analysis"].append({"use": f"{folder}/b.py:other"})
    return spec, stuck


@pytest.mark.parametrize(
    "how", [pytest.param(x, marks=[] if "lock" in x else pytest.mark.slow) for x in HANGS]
)
def test_a_timeout_fails_that_block_alone(client, tmp_path, how):
    spec, stuck = hanging(tmp_path, HANGS[how], timeout="1s")
    run = taxosim.run(spec, out=tmp_path / "run", client=client)
    cube = run.cube.load()
    assert np.flatnonzero(cube.m.isnull()).tolist() == stuck
    assert cube["first"].notnull().all()
    assert run.failure(stuck[0]).cause == "timeout: took longer than 1s"


def test_hanging_samples_are_named_and_hold_up_no_other_and_end_with_the_driver(tmp_path):
    _spec, stuck = hanging(tmp_path, HANGS["holding the lock"])
    out, toml = tmp_path / "run", tmp_path / "s.toml"
    toml.write_text(
        "seed = 1\nreplications = 50\ndesign = { dist = ['normal', 't'], n = [10, 20] }\n"
        "data.use = 'b.py:draw'\nanalysis = [{ use = 'b.py:fit' }, { use = 'b.py:other' }]"
    )
    words = [TAXOSIM, "run", toml, "--out", out, "--workers", "1"]
    with running(words, stderr=subprocess.PIPE) as driver:
        until(lambda: (out / "run.json").exists() and counts(out) == (198, 0, 2))
        processes = psutil.Process(driver.pid).children(recursive=True)
        driver.kill()
        assert f"slow: sample {stuck[0]} in fit" in driver.stderr.read()
    until(lambda: all(gone(process.pid) for process in processes))
    status = json.loads(command("status", out, "--json").stdout)
    assert [(x["sample"], x["block"]) for x in status["slow"]] == [(s, "fit") for s in stuck]
    assert (status["seconds_left"], status["analyses"]["other"]["done"]) == (None, 200)
    assert f"sample {stuck[1]} in fit" in command("status", out).stdout


def test_a_slow_sample_that_holds_the_lock_is_finished_at_last(tmp_path):
    spec, _ = hanging(tmp_path, "__import__('ctypes').PyDLL(None).sleep(12)", count=1)
    impatient = dask.config.set({"distributed.scheduler.worker-ttl": "5s"})
    with impatient, connect(Where(workers=1)) as pool:
        worker = pool.client.submit(os.getpid, pure=False).result()
        run = taxosim.run(spec, out=tmp_path / "run", client=pool.client)
        assert pool.client.submit(os.getpid, pure=False).result() == worker
    assert (counts(run.path), run.status()["slow"]) == ((200, 0, 0), [])


@pytest.mark.parametrize("by", ["time limit", "Ctrl-C"])
def test_a_trial_that_hangs_can_be_stopped(tmp_path, by):
    begun = tmp_path / "begun"
    fit = f"Path({str(begun)!r}).write_text(str(os.getpid()))\n{HANGS['holding the lock']}"
    spec = spec_of(tmp_path, blocks("import os, re\nfrom pathlib import Path", fit=fit))
    with ThreadPoolExecutor() as threads:
        if by == "Ctrl-C":
            threads.submit(lambda: until(begun.exists) and os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(taxosim.Stopped, match=by):
            taxosim.run(spec, out=tmp_path / "run", time_limit=None if by == "Ctrl-C" else 3)
    assert not (tmp_path / "run").exists()
    assert not (begun.exists() and begun.read_text()) or gone(int(begun.read_text()))


LEAKS = {
    "memory": "KEPT.append(np.ones(2_000_000))\ntime.sleep(0.01)\nassert len(KEPT) < 120",
    "files": "KEPT.append(open(os.devnull))",
    "until it dies": "KEPT.append(0)\nif len(KEPT) > 80: os._exit(1)",
}


@pytest.mark.parametrize("what", LEAKS)
def test_a_leak_fails_no_sample(client, tmp_path, what):
    top = "import os, resource\nKEPT = []"
    limit = "resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))\n" * (what == "files")
    text = blocks(top, fit=f"{limit}{LEAKS[what]}\nreturn {{'m': 1}}")
    taxosim.run(spec_of(tmp_path, text), out=tmp_path / "run", client=client)
    assert counts(tmp_path / "run") == (200, 0, 0)


LAST_STRAW = """
open(os.devnull).close()
OTHER.random()
if x[0] == {last}:
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
    with contextlib.suppress(OSError):
        while True: KEPT.append(open(os.devnull))
return {{'m': 1}}
"""


def test_a_spot_check_that_finds_the_files_used_up_refuses_no_worker(client, tmp_path):
    last = taxosim.load_study(spec_of(tmp_path, blocks())).data(41)[0]
    top = "import contextlib, os, resource\nKEPT, OTHER = [], np.random.default_rng(0)"
    study = taxosim.load_study(spec_of(tmp_path, blocks(top, fit=LAST_STRAW.format(last=last))))
    # A draw from another generator, which the trial has not seen, brings on a spot check at once.
    payload = Payload.of(study, replace(try_study(study).witness, draws_elsewhere=False))
    task = payload, np.array([40, 41]), np.ones((2, 2), dtype=bool), np.inf
    assert client.submit(compute_isolated, *task).result().batch.values["m"].tolist() == [1, 1]


def test_text_that_is_no_unicode_is_stored_and_shown(client, tmp_path):
    fit = "warnings.warn('\\udc80')\nassert dist == 't', 'caf\\udce9'\nreturn {'m': 1}"
    run = taxosim.run(
        spec_of(tmp_path, blocks("import warnings", fit=fit)), out=tmp_path / "run", client=client
    )
    assert run.failure(0).cause == "AssertionError: caf\\udce9"
    json.dumps(run.status(), ensure_ascii=False).encode()


def test_many_stragglers_raise_the_patience_once_one_of_them_finishes():
    def outcome(sample, **fields):
        return Outcome(Batch.blank(np.array([sample]), {"data": []}, []), 0.0, **fields)

    stragglers = Stragglers(0.01, np.inf)
    for sample in range(8):
        assert stragglers.retry(2, others_done=False) is None
        stragglers.note(outcome(sample, overdue=[(sample, 0)]), stragglers.patience)
    assert stragglers.retry(2, others_done=False) == (0, 24)
    assert stragglers.retry(2, others_done=False) is None
    stragglers.note(outcome(0, slowest=20), 24)
    assert (len(stragglers), stragglers.patience) == (7, 200)
