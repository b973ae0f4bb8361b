"""A study: a spec that has been checked in full, and can compute any of its samples."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taxosim.errors import InputError
from taxosim.options import takes
from taxosim.simulation.batch import Batch, Handling
from taxosim.simulation.blocks.data_files import read_files
from taxosim.simulation.blocks.library import Library
from taxosim.simulation.blocks.pipeline import Pipeline, Wanted
from taxosim.simulation.blocks.recording import result_variables
from taxosim.simulation.blocks.sources import digest
from taxosim.simulation.blocks.steps import Step, parse_step, with_files
from taxosim.simulation.blocks.streams import Addressing
from taxosim.simulation.durations import parse_time_limit
from taxosim.simulation.options import StudyOptions
from taxosim.simulation.spec.design import Design, parse_design
from taxosim.simulation.spec.nesting import check_depth
from taxosim.simulation.spec.overrides import apply_overrides
from taxosim.simulation.spec.parameters import Parameter, parse_parameter
from taxosim.simulation.spec.reading import Outline, check_overrides, find_spec, plain, read_spec
from taxosim.simulation.spec.validation import validated
from taxosim.simulation.variables import Domain, Label, Output


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A checked spec, as ``load_study`` returns it. It can compute any of its samples.

    It pickles with users' code, for workers that lack their files.
    """

    name: str
    title: str
    seed: int
    samples: int
    spec: dict[str, Any]
    """The spec as JSON holds it, with overrides applied and its size given as ``samples``."""
    sources: dict[str, str]
    """Users' code for the run folder to keep, by relative file name."""
    origin: str | None
    """The folder from which the spec's file names count, if it names any."""
    design: Design
    parameters: dict[str, Parameter]
    pipeline: Pipeline
    timeout: float = math.inf
    """The seconds that one block may take on one sample of a run."""

    @property
    def needs_runner(self) -> bool:
        """Whether its blocks must run in a process of their own, which can be watched and ended."""
        return self.pipeline.has_functions or self.timeout < math.inf

    @property
    def factors(self) -> dict[str, tuple[Label, ...]]:
        """The levels of each factor."""
        return self.design.factors

    @property
    def variables(self) -> list[Output]:
        """The factors, parameters and outputs, with one set of labels for each dimension."""
        drawn = [parameter.variable for parameter in self.parameters.values()]
        return [*self.design.variables(), *drawn, *self.pipeline.variables]

    @property
    def fingerprint(self) -> dict[str, str]:
        """All that decides the numbers and their place in the cube, by dotted key."""
        return self.fingerprint_in(format_1=False)

    def fingerprint_in(self, *, format_1: bool) -> dict[str, str]:
        """The fingerprint, or what a run of format 1 holds in its place."""
        found = {"seed": str(self.seed), "streams": str(self.pipeline.addressing.version)}
        found |= {f"design.{name}": json.dumps(levels) for name, levels in self.factors.items()}
        if self.spec.get("exclude"):
            kept = self.design.cells[:, np.argsort(list(self.factors))]
            found["exclude"] = f"{len(kept)} cells left ({digest(str(kept.tolist()))})"
        for parameter in self.parameters.values():
            found |= parameter.fingerprint()
        for step in self.pipeline.steps:
            own = step.file_fingerprint() if format_1 else {**step.fingerprint, **self._ends(step)}
            found |= {f"{step.key}.{key}": text for key, text in own.items()}
            found[f"{step.key}.outputs"] = ", ".join(sorted(self.pipeline.outputs[step.key]))
        return found

    def _ends(self, step: Step) -> dict[str, str]:
        """What goes into a step and what comes out. With a space, no key can be an option's."""
        read = sorted(name for name in step.reads if name in self.parameters)
        return {"parameters read": ", ".join(read) or "none"} | {
            f"output {x.name}": f"{np.dtype(x.dtype).name} {json.dumps([*plain(x.dims).items()])}"
            for x in step.outputs
        }

    def addressed(self, version: int) -> "Study":
        """The study with the random streams of this version, as a stored run may have them."""
        addressing = replace(self.pipeline.addressing, version=version)
        return replace(self, pipeline=replace(self.pipeline, addressing=addressing))

    def design_values(self, samples: ArrayLike) -> dict[str, NDArray[Any]]:
        """The factors and parameters of some samples."""
        index = np.asarray(samples, dtype=np.int64)
        values = self.design.values(index)
        if self.parameters:
            addresses, cells = self.pipeline.addressing.of(index), index % len(self.design.cells)
            for name, parameter in self.parameters.items():
                values[name] = parameter.draw(addresses.words(f"parameters.{name}"), cells)
        return values

    def compute(
        self, samples: ArrayLike, wanted: Wanted = None, handling: Handling | None = None
    ) -> Batch:
        """The results of some samples. An exception fails one analysis of one sample.

        ``wanted`` has a flag for each sample and step.
        """
        index = np.asarray(samples, dtype=np.int64)
        return self.pipeline.compute(
            index, self.design_values(index), wanted, handling or Handling()
        )

    def data(self, sample: int) -> Any:
        """One sample's data, as its analyses get them."""
        return self.pipeline.data(np.array([sample]), self.design_values([sample]))

    def figures(self, sample: int) -> dict[str, Any]:
        """A matplotlib figure of one sample from each analysis that draws one, by its name."""
        return self.pipeline.figures(np.array([sample]), self.design_values([sample]))

    def prepare(self) -> None:
        """Let the blocks do their one-off work."""
        for step in self.pipeline.steps:
            step.prepare()


@takes(StudyOptions)
def load_study(options: StudyOptions) -> Study:
    """Check a spec in full, to try its samples without workers or a run folder.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = taxosim.load_study("study1a", overrides={"parameters.n": 300, "parameters.k": 4})
    >>> study.data(7)["indicators"].shape
    (300, 4)
    """
    return study_from(options)


def study_from(options: StudyOptions) -> Study:
    """The study that these options name, with their changes."""
    if isinstance(options.spec, Mapping):
        spec, folder = options.spec, Path.cwd()
    else:
        path = find_spec(options.spec)
        spec, folder = read_spec(path), path.parent
    check_overrides(spec, options.overrides or {})
    spec = _changed(spec, options.overrides or {})
    given = {"samples": options.samples, "seed": options.seed}
    spec = _changed(spec, {key: value for key, value in given.items() if value is not None})
    return _build(spec, Library(folder))


def restore_study(
    spec: Mapping[str, Any],
    sources: Mapping[str, str],
    origin: str | None,
    samples: int | None = None,
    files: Mapping[str, Path] | None = None,
) -> Study:
    """The study of a stored run, with users' files as they are now, or as ``sources`` and
    ``files`` have those that are gone. The caller compares fingerprints."""
    spec = _changed(spec, {} if samples is None else {"samples": samples})
    return _build(spec, Library(Path(origin or "."), sources), files)


def _changed(spec: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply overrides. A new size replaces the old one, in whichever way that was given."""
    sizes = {"samples", "replications"}
    kept = {key: spec[key] for key in spec if not (key in sizes and sizes & set(overrides))}
    return apply_overrides(kept, overrides)


def _frozen(entry: Any, key: str, library: Library) -> Any:
    """An entry of a spec from Python, with text in the place of a function object."""
    if isinstance(entry, list | tuple):
        return [_frozen(item, f"{key}.{index}", library) for index, item in enumerate(entry)]
    if isinstance(entry, Mapping) and callable(entry.get("use")):
        return {**entry, "use": library.freeze(entry["use"], f"{key}.use")}
    return entry


def _build(
    given: Mapping[str, Any], library: Library, stored_files: Mapping[str, Path] | None = None
) -> Study:
    check_depth(given, "the spec")
    spec = plain({key: _frozen(value, key, library) for key, value in given.items()})
    if isinstance(spec.get("analysis"), dict):
        raise InputError("analysis: must be a list; in TOML, start each with [[analysis]]")
    outline = validated(Outline, spec)
    design = parse_design(outline.design, outline.exclude)
    spec["samples"] = outline.size(len(design.cells))
    spec.pop("replications", None)
    parameters = {
        name: parse_parameter(name, entry, design) for name, entry in outline.parameters.items()
    }
    known = [*design.factors, *parameters]
    timeout = math.inf if outline.timeout is None else parse_time_limit(outline.timeout, "timeout")
    files = library.files = read_files(outline.files, library.origin, stored_files or {})
    parsed: list[Step] = []
    for entry in (outline.data, *outline.analysis):
        parsed.append(parse_step(entry, library, design, known, parsed))
    steps = with_files(parsed, files.digests)
    check_steps(steps)
    study = Study(
        name=outline.name,
        title=outline.title or outline.name,
        seed=outline.seed,
        samples=spec["samples"],
        spec=spec,
        sources=library.sources,
        origin=str(library.origin) if library.sources or outline.files else None,
        design=design,
        parameters=parameters,
        pipeline=Pipeline(
            Addressing(outline.seed, design), steps, tuple(result_variables(steps, known)), files
        ),
        timeout=timeout,
    )
    check_readers(study, outline.tables)
    return study


def check_steps(steps: Sequence[Step]) -> None:
    """Analyses need names of their own, because their random streams go by name."""
    keys = [step.key for step in steps]
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(
                f"{key} is listed twice. Keep the two apart with a prefix for the outputs of "
                'one, such as prefix = "other_", or with a name for each'
            )
    if not any(step.outputs for step in steps):
        raise InputError("analysis is missing: the study would store no result")


def check_readers(study: Study, tables: Mapping[str, Any]) -> None:
    """Every value that a step or a table needs is given and suits it, and every given one is used.

    An unused one is mostly a misspelling, for which a default would stand in unnoticed.
    """
    steps, parameters = study.pipeline.steps, study.parameters
    given = {name: f"design.{name}" for name in study.factors}
    given |= {name: f"parameters.{name}" for name in parameters}
    read = {name for step in steps for name in step.reads}
    selectors = {name for item in parameters.values() for c in item.cases for name in c.factors}
    unread = [name for name in given if name not in read | selectors]
    for step in steps:
        for name, required in step.reads.items():
            if required and name not in given:
                near = get_close_matches(name, unread, n=1)
                hint = f"; is {given[near[0]]} a misspelling of it?" if near else ""
                raise InputError(f"parameters.{name} is missing: {step.key} needs it{hint}")
    check_domains(steps, study.design, parameters)  # a step names a wrong value better than a table
    # Only now: workers import this module too, and have no use for the kinds of table.
    from taxosim.simulation.tables.spec import check_tables

    tabulated = check_tables(tables, study.variables)
    for name in (name for name in unread if name not in tabulated):
        near = get_close_matches(name, read - set(given), n=1)
        hint = f"; did you mean {near[0]!r}?" if near else "."
        valid = ", ".join(sorted(read)) or "none"
        raise InputError(f"{given[name]}: no block reads {name!r}{hint} They read: {valid}")


def check_domains(
    steps: Sequence[Step], design: Design, parameters: Mapping[str, Parameter]
) -> None:
    """Let each step refuse values that it could not work with, cell by cell."""
    for cell, levels in enumerate(design.levels()):
        domains = {name: Domain(f"design.{name}", [level]) for name, level in levels.items()}
        domains |= {name: parameter.domain(cell) for name, parameter in parameters.items()}
        for step in steps:
            step.check(domains)
