"""The listings are written after each system's manual; SLURM's and SGE's are also read live."""

import pytest

from taxosim.clusters.queue import systems
from taxosim.clusters.queue.systems import QUEUES

LISTINGS = {
    "slurm": """
11 taxosim RUNNING (None)
12 taxosim PENDING (QOSMaxJobsPerUserLimit)
13 taxosim COMPLETING (None)
14 taxosim PENDING (QOSMaxWallDurationPerJobLimit)
""",
    "pbs": """
head:
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
11.head         user     workq    taxosim      4711   1   8    8gb 01:00 R 00:12
12.head.campus* user     workq    taxosim       --    1   8    8gb 01:00 Q   --
13.head         user     workq    taxosim      4712   1   8    8gb 01:00 C 00:58:03
""",
    "sge": """
job-ID  prior   name       user         state submit/start at     queue          slots ja-task-ID
-------------------------------------------------------------------------------------------------
     11 0.55500 taxosim    user         r     01/15/2026 10:00:00 all.q@node1        8
     12 0.00000 taxosim    user         qw    01/15/2026 10:00:01                    8
     13 0.55500 taxosim    user         dr    01/15/2026 10:00:00 all.q@node2        8
     14 0.00000 taxosim    user         Eqw   01/15/2026 10:00:02                    8
""",
    "lsf": """
JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME
11      user    RUN   normal     login1      8*node1     taxosim    Jan 15 10:00
12      user    PEND  normal     login1      -           taxosim    Jan 15 10:00
13      user    EXIT  normal     login1      8*node2     taxosim    Jan 15 10:00
""",
}


@pytest.mark.parametrize("system", LISTINGS)
def test_listings_tell_running_waiting_ended_and_hopeless_jobs_apart(system):
    jobs = QUEUES[system].parse(LISTINGS[system])
    assert {job.label for job in jobs.values()} == {"taxosim"}
    assert [id for id, job in jobs.items() if job.ended] == ["13"]
    expected = {"11": (False, False), "12": (True, False), "13": (False, False)}
    if system in ("slurm", "sge"):
        expected["14"] = (True, True)
    assert {id: (job.pending, job.hopeless) for id, job in jobs.items()} == expected


def test_slurms_reasons_that_never_pass_are_told_from_those_that_do():
    never = "QOSMinCpuNotSatisfied QOSMinGRES MaxMemPerLimit QOSMaxCpuPerNode AssocMaxMemPerNode"
    never += " AccountNotAllowed QOSNotAllowed"
    passing = "Priority JobHeldUser JobHeldAdmin QOSMaxCpuPerUserLimit AssocGrpCpuLimit"
    passing += " InvalidAccount InvalidQOS BadConstraints"
    for reason in f"{never} {passing}".split():
        job = QUEUES["slurm"].parse(f"1 my other job PENDING ({reason})")["1"]
        assert (job.state, job.hopeless) == (f"PENDING ({reason})", reason in never.split())


def test_pbs_gives_its_reason_in_a_comment(monkeypatch):
    shown = "Job Id: 12.head\n    comment = Can Never Run: Insufficient amo\n\tunt\n    etime = 1\n"
    monkeypatch.setattr(systems, "_call", lambda command: shown)
    assert QUEUES["pbs"].reason("12") == "(Can Never Run: Insufficient amount)"
