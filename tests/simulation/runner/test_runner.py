"""Blocks that hang, leak or hold Python's lock hold up nothing else, and leave nothing behind."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import psutil
import pytest

import taxosim
from taxosim.clusters import Where, connect
from taxosim.simulation.batch import Batch, Work
from taxosim.simulation.checks.trial import checking
from taxosim.simulation.driver.cluster import on_a_worker
from taxosim.simulation.driver.stragglers import Stragglers
from taxosim.simulation.driver.task import Payload
from taxosim.simulation.runner.runner import Outcome
from tests.clusters.watching import gone, running, until
from tests.simulation.checks.test_trial import blocks, spec_of
from tests.simulation.specs import tried
from tests.simulation.support import TAXOSIM, command, counts, own_cluster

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


SET_UPS = {
    "for a level of the analysis": {"fit": "compiled(dist == 't')\nreturn {'m': 1}"},
    "for a shape of the data": {"fit": "compiled(len(x) == 20)\nreturn {'m': 1}"},
    "in the generator": {"draw": "compiled(dist == 't')\nreturn rng.normal(size=n)"},
}


@pytest.mark.parametrize("kind", SET_UPS)
def test_a_one_off_set_up_is_not_held_against_the_timeout(client, tmp_path, kind):
    text = blocks(
        "compiled = functools.cache(lambda slow: time.sleep(1.5 * slow))", **SET_UPS[kind]
    )
    design = (
        {"dist": ["normal", "t"], "n": [10]}
        if "shape" not in kind
        else {"dist": ["t"], "n": [10, 20]}
    )
    spec = spec_of(tmp_path, text, timeout="1s", replications=4, design=design)
    assert counts(taxosim.run(spec, out=tmp_path / "run", client=client).path) == (8, 0, 0)


def test_a_cell_that_is_always_too_slow_is_taken_for_no_set_up(client, tmp_path):
    text = blocks(fit="time.sleep(1.2 * (dist == 't'))\nreturn {'m': 1}")
    design = {"dist": ["normal", "t"], "n": [10]}
    spec = spec_of(tmp_path, text, timeout="0.6s", replications=2, design=design)
    cube = taxosim.run(spec, out=tmp_path / "run", client=client).cube
    assert cube.status.values.tolist() == [1, 2, 1, 2]


BURN = "[sys.executable, '-c', 'import time\\nwhile time.process_time() < 0.2: pass']"
CHILDREN = {
    "that it waits for": f"subprocess.run({BURN})",
    "of a shell": f"subprocess.run(shlex.join({BURN}) + '; true', shell=True)",
    "that it keeps": f"pool().submit(subprocess.run, {BURN}).result()",
}


@pytest.mark.parametrize("kind", CHILDREN)
def test_the_processor_time_of_children_counts(client, tmp_path, kind):
    top = "import shlex, subprocess, sys, concurrent.futures as cf\n"
    top += "pool = functools.cache(lambda: cf.ProcessPoolExecutor(1))"
    text = blocks(top, fit=f"{CHILDREN[kind]}\nreturn {{'m': 1}}")
    run = taxosim.run(spec_of(tmp_path, text, replications=1), out=tmp_path / "run", client=client)
    assert run.status()["processor_seconds"] > 4 * 0.15


def test_the_memory_of_children_counts(tmp_path):
    hog = "[sys.executable, '-c', 'import time; kept = b\"x\" * 400_000_000; time.sleep(600)']"
    study = taxosim.load_study(
        spec_of(tmp_path, blocks("import subprocess, sys", fit=f"subprocess.run({hog})"))
    )
    with checking(study) as runner:
        runner.memory_limit = runner.leak = 300_000_000
        batch = runner.compute(Work.of([0], [True, True])).batch
    assert batch.failures[0].cause == "killed its worker: out of memory"


LEFT = {
    "in a group of its own": "process_group=0",
    "in a session of its own": "start_new_session=True",
    "without our environment": "start_new_session=True, env={}",
}


@pytest.mark.parametrize("kind", LEFT)
def test_no_program_outlives_the_run_even_on_a_cluster_that_does(client, tmp_path, kind):
    pids = tmp_path / "pids"
    sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
    fit = f"child = subprocess.Popen({sleep}, {LEFT[kind]})\n"
    fit += f"print(child.pid, file=open({str(pids)!r}, 'a'))\nreturn {{'m': 1}}"
    spec = spec_of(tmp_path, blocks("import subprocess, sys", fit=fit), replications=1)
    taxosim.run(spec, out=tmp_path / "run", client=client)
    until(lambda: all(gone(int(pid)) for pid in pids.read_text().split()), 5)


def test_workers_in_one_process_share_its_runners(tmp_path):
    text = blocks(fit="time.sleep(0.1)\nreturn {'m': x[0]}")
    with own_cluster(2, processes=False, protocol="tcp") as client:
        for seed in range(3):
            spec = spec_of(tmp_path, text, seed=seed, replications=3)
            assert counts(taxosim.run(spec, out=tmp_path / str(seed), client=client).path) == (
                12,
                0,
                0,
            )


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
    # A draw from another generator brings on a spot check at once.
    payload = Payload(study.packed, tried(study).for_workers, 0.0, study.pipeline.outputs)
    work = Work.of([40, 41], [True, True])
    delivery = client.submit(on_a_worker, payload, work.samples, work.wanted, np.inf).result()
    assert delivery.outcome.batch.values["m"].tolist() == [1, 1]


def test_text_that_is_no_unicode_is_stored_and_shown(client, tmp_path):
    fit = "warnings.warn('\\udc80')\nassert dist == 't', 'caf\\udce9'\nreturn {'m': 1}"
    run = taxosim.run(
        spec_of(tmp_path, blocks("import warnings", fit=fit)), out=tmp_path / "run", client=client
    )
    assert run.failure(0).cause == "AssertionError: caf\\udce9"
    json.dumps(run.status(), ensure_ascii=False).encode()


def test_many_stragglers_raise_the_patience_once_one_of_them_finishes():
    def outcome(sample, overdue=(), slowest=0.0):
        batch = Batch.blank(np.array([sample]), {"data": []}, [])
        return Outcome(batch, dict.fromkeys(overdue), slowest)

    stragglers = Stragglers(0.01, np.inf)
    for sample in range(8):
        assert stragglers.retry(2, others_done=False) is None
        stragglers.note(outcome(sample, overdue=[(sample, 0)]), stragglers.patience)
    assert stragglers.retry(2, others_done=False) == (0, 24)
    assert stragglers.retry(2, others_done=False) is None
    stragglers.note(outcome(0, slowest=20), 24)
    assert (len(stragglers), stragglers.patience) == (7, 200)
