"""A cluster profile: the TOML file that says which jobs to ask a queue for."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Literal, Self

import platformdirs
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from taxosim.errors import InputError
from taxosim.validation import read_toml, validated

_LEAST_MEMORY_PER_CORE = 250e6
_SHORTEST_WALLTIME = 10
_CHANGES_JOB_IDS = re.compile(r"(^|\s)(-[aM]|--array|--clusters?[=\s])")


def _one_word(text: str) -> str:
    # A queue's directives have no dependable quoting, so a name must not need any.
    if not re.fullmatch(r"[\w@][\w@.,:+*/-]*", text):
        raise ValueError(f"{text!r} may hold only letters, digits and @ . , : + * / - _")
    return text


def _one_line(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError(f"{text!r} must be one line of text")
    return text


Word = Annotated[str, AfterValidator(_one_word)]
Line = Annotated[str, AfterValidator(_one_line)]


class Profile(BaseModel):
    """``cores``, ``memory`` and ``walltime`` are those of one job. See docs/clusters.md."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    system: Literal["slurm", "pbs", "sge", "lsf"]
    jobs: int = Field(ge=1, le=1000)
    cores: int = Field(ge=1, le=1024)
    memory: str
    walltime: str
    queue: Word | None = None
    account: Word | None = None
    parallel_environment: Word | None = None
    directives: list[Line] = []
    omit: list[Line] = []
    setup: list[Line] = []
    python: Line = sys.executable
    host: Word | None = None
    interface: Word | None = None
    shared_folder: Line = Field(
        default_factory=lambda: platformdirs.user_state_dir("taxosim"), validate_default=True
    )

    @property
    def seconds(self) -> int:
        return _seconds(self.walltime)

    @property
    def bytes(self) -> int:
        return _bytes(self.memory)

    @field_validator("walltime")
    @classmethod
    def _check_walltime(cls, text: str) -> str:
        if _seconds(text) < _SHORTEST_WALLTIME:
            raise ValueError(f"{text!r} leaves a worker no time; the form is HH:MM:SS")
        return text

    @field_validator("shared_folder")
    @classmethod
    def _check_folder(cls, text: str) -> str:
        folder = os.path.expanduser(text)
        if not os.path.isabs(folder) or re.search(r'["\\%]', folder):
            raise ValueError(f'{text!r} must start with / or ~, and hold none of " \\ %')
        return folder

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.bytes < self.cores * _LEAST_MEMORY_PER_CORE:
            raise ValueError(
                f"memory is for a whole job, and {self.memory!r} is too little for "
                f"{self.cores} core(s): allow 1 GB for each"
            )
        if self.host and self.interface:
            raise ValueError("host and interface both say where the driver listens: give only one")
        if self.system == "slurm" and any(map(_CHANGES_JOB_IDS.search, self.directives)):
            raise ValueError(
                "directives: with --array or --clusters the driver would lose track of its jobs; "
                "use the key jobs, or set SLURM_CLUSTERS in the environment"
            )
        if self.system != "sge" and self.parallel_environment:
            raise ValueError('parallel_environment is only for system = "sge"')
        if self.system == "sge" and self.cores > 1 and not self.parallel_environment:
            raise ValueError(
                "on SGE, several cores need a parallel_environment; `qconf -spl` lists them"
            )
        return self


def _seconds(walltime: str) -> int:
    match = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", walltime)
    if match is None:
        raise ValueError(f'{walltime!r} must be "HH:MM:SS" or "D-HH:MM:SS"')
    days, hours, minutes, seconds = map(int, match.groups(default="0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _bytes(memory: str) -> int:
    """As the queues count: a GB is 2³⁰ bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(?:I?B)?", memory.upper())
    if match is None:
        raise ValueError(f'memory must be a size such as "16 GB" or "800 MB", not {memory!r}')
    return int(float(match[1]) * 1024 ** (2 + "MGT".index(match[2])))


def load_profile(path: Path) -> Profile:
    content = read_toml(path, "cluster profile")
    if "walltime" in content:  # without quotes, TOML reads 01:00:00 as a time of day
        content["walltime"] = str(content["walltime"])
    try:
        return validated(Profile, content)
    except (InputError, TypeError) as error:
        raise InputError(f"cluster profile {path}: {error}") from None
