"""The options of the calls and commands that load, run and resume a study."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import Annotated, Any

from taxosim.clusters import Where
from taxosim.options import Option
from taxosim.simulation.spec.overrides import parse_settings

Samples = Annotated[
    int | None, Option("Number of samples. More extend a run; fewer delete nothing.", "N")
]
Goals = Annotated[
    str | Sequence[str] | None,
    Option(
        "Add samples until each row of the first table, or of TABLE.MEASURE, has this Monte Carlo "
        "error, such as bias=0.005. The number of samples is then a cap.",
        "MEASURE=MCSE",
        repeated=list,
    ),
]


@dataclass(frozen=True)
class StudyOptions:
    spec: Annotated[
        str | PathLike[str] | Mapping[str, Any],
        Option("A spec file, or the name of a bundled study.", "SPEC", python="Or a dictionary."),
    ]
    _: KW_ONLY
    samples: Samples = None
    seed: Annotated[int | None, Option("Replaces the spec's seed.", "S")] = None
    overrides: Annotated[
        Mapping[str, Any] | None,
        Option(
            "Change the spec by dotted keys, such as parameters.n.",
            "KEY=VALUE",
            flag="--set",
            repeated=parse_settings,
        ),
    ] = None

    @property
    def sets_size(self) -> bool:
        """Whether the size is given here, and not left to the spec."""
        return self.samples is not None or bool(
            {"samples", "replications"} & {*(self.overrides or ())}
        )


@dataclass(frozen=True, kw_only=True)
class PlanOptions(StudyOptions):
    until: Goals = None


@dataclass(frozen=True, kw_only=True)
class DriverOptions(Where):
    until: Goals = None
    time_limit: Annotated[
        str | float | None, Option("Stop after this long, such as 90m or 2h.", "TIME")
    ] = None
    redo: Annotated[
        str | Sequence[str] | None,
        Option(
            "Replace the stored results of this analysis, as after a fix; `data` replaces all.",
            "NAME",
            repeated=list,
        ),
    ] = None
    keep_rest: Annotated[
        bool,
        Option(
            "Your word that an edit leaves alone all blocks that are not redone. It is recorded."
        ),
    ] = False
    allow_differences: Annotated[
        bool,
        Option("Go on where known samples come out differently, as another processor can cause."),
    ] = False
    progress: Annotated[bool, Option("Show progress on standard error.", command_line=False)] = True


@dataclass(frozen=True, kw_only=True)
class RunOptions(DriverOptions, StudyOptions):
    out: Annotated[
        str | PathLike[str] | None, Option("The run folder. Default: runs/NAME.", "DIR")
    ] = None
    discard: Annotated[
        bool, Option("Delete the results of analyses and cells that the spec no longer has.")
    ] = False
    shard: Annotated[
        str | None, Option("Compute only the I-th of N equal parts, to be merged later.", "I/N")
    ] = None


@dataclass(frozen=True)
class ResumeOptions(DriverOptions):
    path: Annotated[str | PathLike[str], Option("The run folder.", "DIR")]
    _: KW_ONLY
    samples: Samples = None
    retry_failed: Annotated[
        bool, Option("Compute the failed analyses again, from the same random streams.")
    ] = False
