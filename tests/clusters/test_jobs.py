"""The driver's dealings with a queue that misbehaves: imitated commands, and a clock we turn."""

import os
import re
from contextlib import closing
from types import SimpleNamespace

import pytest

from taxosim.clusters import Where, connect
from taxosim.clusters.pool import Log
from taxosim.clusters.queue import jobs as module
from taxosim.clusters.queue import systems
from taxosim.clusters.queue.profile import load_profile
from taxosim.clusters.servers import start_scheduler
from taxosim.errors import InputError, TaxosimError

SUBMIT = 'cat > script; echo "Job <$(grep -c bsub calls)> is submitted."'


class Lsf:
    """Commands that note each call, and then do what the test says."""

    def __init__(self, folder):
        self.folder, self.now = folder, 0.0
        (folder / "calls").touch()
        self.does(bsub=SUBMIT, bjobs="", bkill="")

    def does(self, **commands):
        for name, code in commands.items():
            script = f'#!/bin/sh\ncd {self.folder}; echo {name} "$@" >> calls\n{code}\n'
            (self.folder / name).write_text(script)
            (self.folder / name).chmod(0o700)

    def lists(self, *rows):
        self.does(bjobs="\n".join(f"echo '{row}'" for row in rows))

    def calls(self, start):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.startswith(start)]

    def label(self):
        return re.search(r"-J (\w+)", (self.folder / "script").read_text())[1]

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            line = self.jobs.replace_lost()
        return line


@pytest.fixture(scope="module")
def scheduler():
    with start_scheduler("127.0.0.1") as scheduler:
        yield scheduler


@pytest.fixture
def lsf(tmp_path, monkeypatch, profile, scheduler):
    lsf = Lsf(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: lsf.now))
    loaded = load_profile(profile(system="lsf"))
    with closing(module.Jobs(loaded, scheduler, tmp_path / "keys", Log(None))) as lsf.jobs:
        yield lsf


def test_a_job_is_lost_only_when_listings_have_lacked_it_for_a_while(lsf):
    lsf.wait(10)
    lsf.lists("1 me PEND normal")
    lsf.wait(10)
    lsf.lists()
    lsf.wait(10)
    assert (len(lsf.calls("bsub")), lsf.calls("bkill")) == (1, [])
    lsf.wait(30)
    assert (len(lsf.calls("bsub")), lsf.calls("bkill")) == (2, ["bkill 1"])


def test_a_waiting_job_is_shown_with_the_queues_reason(lsf):
    lsf.lists("1 me PSUSP normal", " Job was suspended by the user while pending;")
    said = "PSUSP (Job was suspended by the user while pending;)"
    assert lsf.wait(3) == f"1 job waiting in the queue as {said}"


def test_polling_stays_slow_when_jobs_come_and_go(lsf):
    lsf.lists("1 me PEND normal")
    lsf.wait(150)
    before = len(lsf.calls("bjobs -a"))
    lsf.lists("1 me EXIT normal", "2 me PEND normal")
    lsf.wait(120)
    assert len(lsf.calls("bsub")) == 2
    assert len(lsf.calls("bjobs -a")) - before == 4


@pytest.mark.parametrize("driver_ends", [False, True])
def test_a_job_accepted_without_an_answer_is_cancelled_and_no_other(lsf, driver_ends):
    lsf.does(bsub="cat > script; echo Request timed out; exit 255")
    assert lsf.wait(1) == "1 job not yet submitted (Request timed out)"
    lsf.does(bsub=SUBMIT)
    lsf.lists(f"1 me PEND normal login - {lsf.label()}", "7 me PEND normal login - taxosim123")
    lsf.jobs.close() if driver_ends else lsf.wait(30)
    assert lsf.calls("bkill") == ["bkill 1"]
    assert len(lsf.calls("bsub")) == (1 if driver_ends else 2)


def test_a_first_submission_that_hangs_is_not_a_rejection(lsf, profile, monkeypatch):
    monkeypatch.setattr(systems, "_TIMEOUT", 0.2)
    lsf.does(bsub="exec sleep 60")
    with connect(Where(cluster=profile(system="lsf"))):
        pass
    assert "bsub gave no answer" in lsf.wait(1)


def test_a_rejection_after_a_silence_is_still_a_rejection(lsf):
    lsf.does(bsub="echo LSF daemon not responding; exit 255")
    lsf.wait(1)
    lsf.does(bsub="echo No such queue; exit 255")
    with pytest.raises(TaxosimError, match="No such queue"):
        lsf.wait(31)


@pytest.mark.parametrize("host", [None, "login1"])
def test_a_name_for_loopback_is_refused_before_any_job(lsf, profile, monkeypatch, host):
    monkeypatch.setattr("socket.gethostbyname", lambda name: "127.0.1.1")
    where = Where(cluster=profile(system="lsf", host=host))
    with pytest.raises(InputError, match=r"127\.0\.1\.1, which no other machine"), connect(where):
        pass
    assert not lsf.calls("bsub")
