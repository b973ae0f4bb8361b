"""The script of one job: dask-jobqueue's directives, the user's setup, and our workers."""

import math
import os
import shlex
from pathlib import Path
from typing import Any

from taxosim.clusters.queue.keys import PREFIX, job_log
from taxosim.clusters.queue.profile import Profile
from taxosim.clusters.queue.systems import QUEUES

_RETIRE_EARLY = 120


def write_script(
    profile: Profile,
    *,
    scheduler: str,
    folder: Path,
    name: str,
    label: str = "taxosimRUN",
    watched: bool = False,
) -> str:
    """Only ``setup`` reaches the shell as code. Every other text is quoted or checked.

    The driver knows the job by ``name``, and the queue lists it under ``label``.
    """
    log = job_log(folder, name)
    command = [
        os.path.expanduser(profile.python),
        "-P",
        "-m",
        "taxosim.clusters.queue.node",
        scheduler,
    ]
    command += ["--keys", str(folder), "--name", name, "--workers", str(profile.cores)]
    command += ["--watched"] * watched
    lifetime = profile.seconds - min(_RETIRE_EARLY, profile.seconds // 4)
    lines = [
        "#!/usr/bin/env bash",
        "",
        _directives(profile, log, label),
        "",
        "SECONDS=0",
        f"exec >>{shlex.quote(str(log))} 2>&1",
        *profile.setup,
        # Bash counts SECONDS, so a slow setup cannot push retirement past the wall time.
        f"exec {shlex.join(command)} --lifetime $(({lifetime} - SECONDS))",
    ]
    return "\n".join(lines) + "\n"


def example_script(profile: Profile) -> str:
    """With capitals for what is known only once a run has started."""
    folder = Path(profile.shared_folder) / f"{PREFIX}RUN"
    return write_script(profile, scheduler="tls://DRIVER:PORT", folder=folder, name="job-1")


def _directives(profile: Profile, log: Path, label: str) -> str:
    options = _system_options(profile, log)
    options["job_extra_directives"] = [
        line
        for line in options["job_extra_directives"]
        if not any(text in line for text in profile.omit)
    ] + profile.directives
    job = QUEUES[profile.system].job_class(
        name="taxosim",
        job_name=label,
        cores=profile.cores,
        processes=profile.cores,
        memory=profile.bytes,
        queue=profile.queue,
        job_directives_skip=profile.omit,
        **options,
    )
    return str(job.job_header)


def _system_options(profile: Profile, log: Path) -> dict[str, Any]:
    """The script redirects its own output, so the queue's log files are turned off.

    SLURM's is the exception: it gets the reason why SLURM killed the job.
    """
    minutes, seconds = divmod(profile.seconds, 60)
    walltime = f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    match profile.system:
        case "slurm":
            extra = ["--nodes=1", f'--output="{log}"', "--open-mode=append"]
            options = {"account": profile.account, "walltime": walltime}
        case "pbs":
            extra = ["-j oe", "-o /dev/null"]
            options = {"account": profile.account, "walltime": walltime}
        case "sge":
            extra = ["-S /bin/bash", "-o /dev/null"]
            if profile.parallel_environment:
                extra.append(f"-pe {profile.parallel_environment} {profile.cores}")
            per_slot = f"mem_free={math.ceil(profile.bytes / profile.cores / 2**20)}M"
            options = {"project": profile.account, "walltime": walltime, "resource_spec": per_slot}
        case "lsf":
            extra = ["-o /dev/null"]
            # LSF reads its limit as hours and minutes.
            hours, minutes = divmod(math.ceil(profile.seconds / 60), 60)
            options = {"project": profile.account, "walltime": f"{hours:02}:{minutes:02}"}
    return {**options, "job_extra_directives": extra}
