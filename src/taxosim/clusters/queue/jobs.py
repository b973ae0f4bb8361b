"""Keeps a profile's number of jobs in the queue, and finds out when they can never work."""

import itertools
import math
import secrets
import string
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from taxosim.clusters.pool import Log
from taxosim.clusters.queue.cleanup import JobCleanup
from taxosim.clusters.queue.jobscript import write_script
from taxosim.clusters.queue.keys import job_log, mark_in_use
from taxosim.clusters.queue.profile import Profile
from taxosim.clusters.queue.reach import Probe
from taxosim.clusters.queue.systems import QUEUES, Listed, NoAnswer, QueueError
from taxosim.clusters.servers import OwnScheduler, worker_security
from taxosim.errors import TaxosimError
from taxosim.text import counted

_ATTEMPTS = 3
_RETRY_SECONDS = 30
_OUTAGE_SECONDS = 900
_SLOWEST_POLL_SECONDS = 30
_LAG_SECONDS = 15
_PROBE_SECONDS = 30
_SUBMISSIONS_AT_ONCE = 10
_FIREWALL = (
    "A firewall probably lies between them. Run the driver as a job, or split the study into "
    "shards, which need no network: `taxosim run SPEC --shard I/N`, then `taxosim merge`."
)


@dataclass
class _Job:
    id: str
    name: str
    false_starts: int  # of the jobs that this one replaces, in a row
    joined: bool = False  # a worker came, and the driver could connect to it
    listed: Listed | None = None
    missed: float = math.inf  # since when no listing has had it
    probe: Probe | None = None


class Jobs:
    def __init__(self, profile: Profile, scheduler: OwnScheduler, folder: Path, log: Log) -> None:
        self._profile, self._scheduler, self._folder, self._log = profile, scheduler, folder, log
        self._queue = QUEUES[profile.system]
        self._cleanup = JobCleanup(self._queue.job_class.cancel_command, folder)
        self._tls = worker_security(scheduler.invitation()).get_connection_args("client")[
            "ssl_context"
        ]
        # The name of this run's jobs in the queue. qstat shows ten characters.
        self._label = "taxosim" + "".join(secrets.choice(string.ascii_letters) for _ in range(3))
        self._numbers = itertools.count(1)
        self._jobs: list[_Job] = []
        self._vacancies = deque([0] * profile.jobs)  # each with its count of false starts
        self._workers: dict[str, list[str]] = {}
        self._began = self._polled = self._served = time.monotonic()
        self._paused_until = self._unanswered = -math.inf
        self._accepted = False
        self._trouble = self._reason = ""

    def replace_lost(self) -> str | None:
        """Replace the jobs that have ended. Returns a line while some jobs have no worker.

        Raises ``QueueError`` if the queue rejects a job before it has accepted any.
        """
        mark_in_use(self._folder)
        self._notice_workers()
        if time.monotonic() >= self._paused_until:
            try:
                self._poll()
                for _ in range(min(len(self._vacancies), _SUBMISSIONS_AT_ONCE)):
                    self._submit()
            except QueueError as error:
                if not (self._accepted or isinstance(error, NoAnswer)):
                    raise
                # A limit on jobs per user or a busy controller: the jobs that we have work on.
                self._log.write(str(error))
                self._trouble = str(error)
                self._paused_until = time.monotonic() + _RETRY_SECONDS
        if self._working():
            self._served = time.monotonic()
        elif self._trouble and time.monotonic() - self._served > _OUTAGE_SECONDS:
            raise TaxosimError(f"no worker is left, and the queue keeps failing. {self._trouble}")
        return self._line()

    def close(self) -> None:
        for job in self._jobs:
            self._collect_log(job)
        if self._unanswered > -math.inf:
            with suppress(QueueError):
                self._cancel_strays(self._queue.jobs(seconds=15))
        self._cleanup.close()

    def _submit(self) -> None:
        name = f"job-{next(self._numbers)}"
        invitation = self._scheduler.invitation()
        script = write_script(
            self._profile,
            scheduler=invitation.scheduler,
            folder=self._folder,
            name=name,
            label=self._label,
            watched=invitation.watched,
        )
        try:
            self._jobs.append(_Job(self._queue.submit(script), name, self._vacancies[0]))
        except NoAnswer:
            self._unanswered = time.monotonic()
            raise
        self._vacancies.popleft()
        self._cleanup.watch(job.id for job in self._jobs)
        self._accepted, self._trouble = True, ""

    def _notice_workers(self) -> None:
        self._workers = self._scheduler.jobs()
        for job in [job for job in self._jobs if job.name in self._workers]:
            job.missed, job.listed = math.inf, None
            self._probe(job, self._workers[job.name])
        # The cancelling of a job may never arrive at a node that is cut off.
        for name in self._workers.keys() - {job.name for job in self._jobs}:
            for worker in self._workers[name]:
                self._scheduler.dismiss(worker)

    def _probe(self, job: _Job, workers: list[str]) -> None:
        probe = job.probe
        if probe is None or probe.worker not in workers:
            job.probe = Probe(workers[0], self._tls)
        elif probe.is_alive():
            return
        elif probe.failure:
            cause = f"The driver cannot reach job {job.id} at {probe.worker} ({probe.failure})."
            self._log.write(cause)
            self._write_off(job, f"{cause} {_FIREWALL}")
        else:
            job.joined = True
            if time.monotonic() - probe.began > _PROBE_SECONDS:
                job.probe = None

    def _working(self) -> bool:
        return any(job.joined and job.name in self._workers for job in self._jobs)

    def _absent(self) -> list[_Job]:
        return [job for job in self._jobs if job.name not in self._workers]

    def _poll(self) -> None:
        """Ask only while something is unknown, and less often as the run goes on."""
        now = time.monotonic()
        interval = min(max(1, (now - self._began) / 4), _SLOWEST_POLL_SECONDS)
        unsure = now - self._unanswered < _OUTAGE_SECONDS
        if not (self._absent() or unsure) or now - self._polled < interval:
            return
        self._polled = now
        listing = self._queue.jobs()
        if self._unanswered > -math.inf:
            self._cancel_strays(listing)
        self._notice_workers()
        for job in self._absent():
            self._judge(job, listing.get(job.id), now)
        waiting = [job for job in self._absent() if job.listed and job.listed.pending]
        self._reason = self._queue.reason(waiting[0].id) if waiting else ""
        if self._jobs:
            self._served, self._trouble = now, ""

    def _judge(self, job: _Job, listed: Listed | None, now: float) -> None:
        job.listed = listed
        if listed is None:
            # A listing may lag behind a submission, or leave a job out once.
            job.missed = min(job.missed, now)
            if now - job.missed >= _LAG_SECONDS:
                self._write_off(job)
            return
        job.missed = math.inf
        if listed.hopeless:
            state = " ".join(filter(None, [listed.state, self._queue.reason(job.id)]))
            self._write_off(job, f"The queue holds job {job.id} as {state}: check the profile.")
        elif listed.ended:
            self._write_off(job)

    def _cancel_strays(self, listing: dict[str, Listed]) -> None:
        """A submission that got no answer may have been accepted all the same."""
        for job in listing.keys() - {job.id for job in self._jobs}:
            if listing[job].label == self._label and not listing[job].ended:
                self._queue.cancel(job)

    def _write_off(self, job: _Job, cause: str = "") -> None:
        self._queue.cancel(job.id)
        self._jobs.remove(job)
        self._cleanup.watch(job.id for job in self._jobs)
        log = self._collect_log(job)
        false_starts = 0 if job.joined else job.false_starts + 1
        self._vacancies.append(false_starts)
        if false_starts < _ATTEMPTS:
            return
        if not self._working():
            raise TaxosimError(
                f"the jobs cannot start: {_ATTEMPTS} in a row brought no usable worker. "
                + (cause or self._explain(job, log))
            )
        self._paused_until = time.monotonic() + _RETRY_SECONDS  # others work: perhaps one bad node

    def _collect_log(self, job: _Job) -> str:
        """Move the end of a job's log to the run's log."""
        path, text = job_log(self._folder, job.name), ""
        with suppress(OSError):
            with path.open(errors="replace") as file:
                text = "".join(deque(file, maxlen=200)).strip()
            path.unlink()
        if text:
            self._log.write(f"--- job {job.id}\n{text}")
        return text

    def _explain(self, job: _Job, log: str) -> str:
        if log:
            return f"The log of job {job.id} ends:\n" + "\n".join(log.splitlines()[-25:])
        return (
            f"Job {job.id} left no log. It was cancelled, or the nodes do not see "
            f"{self._folder.parent}: set shared_folder in the profile to a folder that they do."
        )

    def _line(self) -> str | None:
        counts = Counter(map(self._doing, self._absent()))
        counts["not yet submitted"] = len(self._vacancies)
        parts = [f"{counted(n, 'job')} {doing}" for doing, n in counts.items() if n]
        if parts and self._trouble:
            parts[-1] += f" ({self._trouble.splitlines()[-1]})"
        return ", ".join(parts) or None

    def _doing(self, job: _Job) -> str:
        if job.listed and job.listed.pending:
            return f"waiting in the queue as {job.listed.state} {self._reason}".strip()
        if job.joined:
            return "being replaced"
        return "starting" if job.listed else "waiting in the queue"
