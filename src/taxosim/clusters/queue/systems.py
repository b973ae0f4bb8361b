"""Talking to a job queue: submit, list, cancel.

dask-jobqueue knows each system's commands and job ids, but never asks what became of a job. A job
that dies before its worker connects would be awaited for ever, so we list the queue ourselves.
We submit too: its own submission has no time limit, can be cut short by Ctrl-C, and takes the
first number in a site's banner for the job's id.
"""

import getpass
import os
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dask_jobqueue.lsf import LSFJob
from dask_jobqueue.pbs import PBSJob
from dask_jobqueue.sge import SGEJob
from dask_jobqueue.slurm import SLURMJob

from taxosim.errors import InputError, TaxosimError, printable
from taxosim.options import named

_TIMEOUT = 120
_SILENCE = re.compile(
    r"timed? ?out|unable to contact|cannot connect|not responding|failed receiving gdi", re.I
)


class QueueError(TaxosimError):
    """A command of the queue failed. The message holds what it printed."""


class NoAnswer(QueueError):
    """The queue did not answer, so it may or may not have done what it was asked."""


@dataclass(frozen=True)
class Listed:
    """A job in the queue. ``hopeless`` ones would wait for ever."""

    label: str
    state: str
    pending: bool
    ended: bool
    hopeless: bool


@dataclass(frozen=True, kw_only=True)
class Queue:
    """One system. ``row`` finds id, label and state in the listing; three patterns sort the states.

    Where the state does not say why a job waits, ``why`` finds that in what ``why_command`` prints.
    """

    job_class: Any
    list_command: str
    row: str
    pending: str
    ended: str
    hopeless: str = "(?!)"
    why_command: str = ""
    why: str = ""

    def check_installed(self) -> None:
        job = self.job_class
        for command in (job.submit_command, job.cancel_command, self.list_command.split()[0]):
            if shutil.which(command) is None:
                raise InputError(
                    f"the command {command} is not on this machine: {named('cluster')} works "
                    f"where {job.config_name.upper()} jobs can be submitted, such as a login node"
                )

    def submit(self, script: str) -> str:
        """Returns the job's id. All four systems read a script from standard input."""
        output = _call([self.job_class.submit_command], script)
        # A site's banner comes first, and a number in it must not be taken for the job.
        match = re.search(self.job_class.job_id_regexp, output.strip().rpartition("\n")[2])
        if match is None:
            raise QueueError(f"{self.job_class.submit_command} gave no job id:\n{output}")
        return match["job_id"]

    def cancel(self, job: str) -> None:
        with suppress(QueueError):  # most have ended already
            _call([self.job_class.cancel_command, job])

    def reason(self, job: str) -> str:
        """Why the job waits, in the queue's words, if it gives any."""
        with suppress(QueueError):
            if self.why_command and (
                found := re.search(self.why, _call([*self.why_command.split(), job]), re.M)
            ):
                # PBS breaks long lines in the middle of a word.
                words = found["why"].replace("\n\t", "").split()
                return f"({printable(' '.join(words))[:200]})"
        return ""

    def jobs(self, *, seconds: float | None = None) -> dict[str, Listed]:
        """This user's jobs by id, with those that the queue still shows as ended."""
        command = self.list_command.format(user=shlex.quote(getpass.getuser()))
        return self.parse(_call(shlex.split(command), seconds=seconds))

    def parse(self, listing: str) -> dict[str, Listed]:
        rows = (re.match(self.row, line.strip()) for line in listing.splitlines())
        return {
            row["id"]: Listed(
                row["label"] or "",
                row["state"],
                pending=bool(re.fullmatch(self.pending, row["state"])),
                ended=bool(re.fullmatch(self.ended, row["state"])),
                hopeless=bool(re.fullmatch(self.hopeless, row["state"])),
            )
            for row in rows
            if row
        }


QUEUES = {
    "slurm": Queue(
        job_class=SLURMJob,
        list_command="squeue --noheader --all --states=all --user={user} '--format=%i %j %T (%r)'",
        row=r"(?P<id>\d+) (?P<label>.*?) (?P<state>[A-Z_]+ \(.*\))$",
        pending="PENDING .*",
        ended=r"(COMPLET\w+|CANCELLED|\w*FAIL\w*|TIMEOUT|PREEMPTED|DEADLINE|OUT_OF_MEMORY) .*",
        # By slurmctld's source (job_mgr.c, acct_policy.c), these mean that the job itself exceeds
        # a fixed limit, or is held until someone releases it. The scheduler clears InvalidAccount
        # and InvalidQOS by itself, and BadConstraints when a node's features change.
        hopeless=r"PENDING \((Partition(TimeLimit|Config)|(Account|QOS)NotAllowed|QOSMin\w+"
        r"|MaxMemPerLimit|\w+PerJob(Limit)?|\w+PerNode"
        r"|DependencyNeverSatisfied|JobHoldMaxRequeue|launch failed requeued held)\)",
    ),
    "pbs": Queue(
        job_class=PBSJob,
        list_command="qstat -u {user}",
        row=r"(?P<id>\d+)\S*(\s+\S+){2}\s+(?P<label>\S+).*\s(?P<state>[A-Z])\s+\S+$",
        pending="[QHWT]",
        ended="[CEF]",
        why_command="qstat -f",
        why=r"^ +comment = (?P<why>.*(\n\t.*)*)",
    ),
    "sge": Queue(
        job_class=SGEJob,
        list_command="qstat -u {user}",
        row=r"(?P<id>\d+)\s+\S+\s+(?P<label>\S+)\s+\S+\s+(?P<state>\S+)",
        pending=".*q.*",
        ended="d.*",
        hopeless="E.*",
        why_command="qstat -j",
        why=r"^(error reason +\d+|scheduling info): +(?P<why>.*)",
    ),
    "lsf": Queue(
        job_class=LSFJob,
        list_command="bjobs -a -w -u {user}",
        row=r"(?P<id>\d+)\s+\S+\s+(?P<state>[A-Z]+)(.*\s(?P<label>taxosim\S*))?",
        pending="PEND|PSUSP",
        ended="DONE|EXIT|ZOMBI",
        why_command="bjobs -p",
        why=r"^\d+ .*\n(?P<why>( .*\n?)+)",
    ),
}


def _call(command: list[str], text: str = "", *, seconds: float | None = None) -> str:
    # A user's filters for squeue would hide our jobs, which would then count as lost.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        # In its own session, or Ctrl-C could cut a submission short and hide the job's id.
        done = subprocess.run(
            command,
            input=text,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds or _TIMEOUT,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(f"{command[0]} gave no answer in {error.timeout:.0f} seconds") from None
    except OSError as error:
        raise QueueError(f"{command[0]} failed: {error}") from None
    if done.returncode:
        said = (done.stdout + done.stderr).strip()
        raise (NoAnswer if _SILENCE.search(said) else QueueError)(f"{command[0]} failed:\n{said}")
    return done.stdout
