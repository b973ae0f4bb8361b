"""A study: a spec that has been checked in full, and can compute any of its samples."""

import json
import math
import pickle
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from taxosim import environment
from taxosim.durations import parse_time_limit
from taxosim.errors import InputError, TaxosimError
from taxosim.nesting import check_depth
from taxosim.options import takes
from taxosim.simulation.batch import GENERATOR, SETUP, Batch, Work
from taxosim.simulation.blocks.outputs import result_variables
from taxosim.simulation.blocks.parsing import UNDECLARED, entries_of, find_codes, parse_steps
from taxosim.simulation.blocks.pipeline import Pipeline
from taxosim.simulation.blocks.readers import check_needed, check_used
from taxosim.simulation.blocks.steps import SECONDS, Step
from taxosim.simulation.blocks.streams import Addressing
from taxosim.simulation.options import StudyOptions
from taxosim.simulation.runner.describing import describe
from taxosim.simulation.runner.pool import borrowed
from taxosim.simulation.runner.process import Interrupted
from taxosim.simulation.runner.runner import PackedStudy
from taxosim.simulation.runner.serving import Server
from taxosim.simulation.spec.design import Design, parse_design
from taxosim.simulation.spec.overrides import apply_overrides
from taxosim.simulation.spec.parameters import Parameter, parse_parameters
from taxosim.simulation.spec.reading import Outline, check_overrides, find_spec, plain, read_spec
from taxosim.simulation.store.chunks import ANALYSIS_STATUS, DATA_STATUS, chunk_length
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.usercode.code import digest
from taxosim.simulation.usercode.data_files import DataFiles, read_files
from taxosim.simulation.usercode.library import Library
from taxosim.simulation.usercode.python import pickling
from taxosim.simulation.usercode.python.libraries import library_versions
from taxosim.simulation.variables import Label, Output
from taxosim.validation import validated

_ONE_BATCH = threading.Lock()
"""Python's warning filters are the whole process's."""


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
    pipeline: Pipeline
    files: DataFiles
    timeout: float
    """The seconds that one block may take on one sample."""
    token: str

    @property
    def design(self) -> Design:
        return self.pipeline.addressing.design

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return self.pipeline.parameters

    @cached_property
    def packed(self) -> PackedStudy:
        pipeline, steps = pickle.dumps(self.pipeline), tuple(self.pipeline.outputs)
        return PackedStudy(
            self.files, pipeline, steps, self.pipeline.tiling, self.timeout, token=self.token
        )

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
        """All that decides the numbers and their place in the cube, but users' code and files."""
        found = {"seed": str(self.seed), "streams": str(self.pipeline.addressing.version)}
        found |= {f"design.{name}": json.dumps(levels) for name, levels in self.factors.items()}
        if self.spec.get("exclude") or self.spec.get("rows"):
            kept = self.design.cells[:, np.argsort(list(self.factors))]
            found["exclude"] = f"{len(kept)} cells left ({digest(str(kept.tolist()))})"
        found |= {f"paired.{name}": "true" for name in self.design.paired}
        found |= {f"was_constant.{n}": json.dumps(x) for n, x in self.design.was_constant.items()}
        for parameter in self.parameters.values():
            found |= parameter.fingerprint()
        for step in self.pipeline.steps:
            own = {**step.fingerprint, **self._ends(step)}
            found |= {f"{step.key}.{key}": text for key, text in own.items()}
            found[f"{step.key}.outputs"] = ", ".join(sorted(self.pipeline.outputs[step.key]))
        return found

    def _ends(self, step: Step) -> dict[str, str]:
        """What goes into a step and what comes out. With a space, no key can be an option's."""
        setup = self.pipeline.setup if step.takes_setup else None
        names = {*step.reads, *(setup.reads if setup else ())}
        read = sorted(names & self.parameters.keys())
        return {"parameters read": ", ".join(read) or "none"} | {
            f"output {x.name}": f"{np.dtype(x.dtype).name} {json.dumps([*plain(x.dims).items()])}"
            for x in step.outputs
        }

    @cached_property
    def versions(self) -> dict[str, str]:
        """Of the software that computes it."""
        return environment.versions() | library_versions(self.sources) | self.pipeline.versions

    def manifest(self) -> Manifest:
        """That of a run which nobody has worked on yet."""
        steps = self.pipeline.steps
        return Manifest(
            # Overrides move these keys, and equal runs should be equal byte for byte.
            spec={"name": self.name, "seed": self.seed, "samples": self.samples, **self.spec},
            fingerprint=self.fingerprint,
            origin=self.origin,
            sources=dict(self.sources),
            variables=self.variables,
            chunk_length=chunk_length(self.variables),
            versions=self.versions,
            legs=[],
            outputs=self.pipeline.outputs,
            requested=self.samples,
            unrepeatable=[
                *(step.key for step in steps if not step.repeatable),
                *(f"{step.key}.{step.prefix}{SECONDS.name}" for step in steps if step.timed),
            ],
            may_fail=[step.key for step in steps if step.may_fail],
            files=dict(self.files.digests),
        )

    def sized(self, samples: int) -> "Study":
        return replace(self, samples=samples, spec={**self.spec, "samples": samples})

    def as_in(self, run: Manifest) -> "Study":
        """With the kind of random streams that the run was begun with."""
        addressing = replace(self.pipeline.addressing, version=int(run.fingerprint["streams"]))
        return replace(self, pipeline=replace(self.pipeline, addressing=addressing))

    def compute(self, samples: ArrayLike, wanted: ArrayLike | None = None) -> Batch:
        """The results of some samples. An exception fails one analysis of one sample.

        ``wanted`` has a flag for each sample and step.
        """
        work = Work.of(samples, [True] * len(self.pipeline.steps) if wanted is None else wanted)
        if not self.pipeline.codes:
            with _ONE_BATCH:
                return self.pipeline.compute(work)
        with borrowed(self.packed) as runner:
            return runner.compute_all(work).batch

    def data(self, sample: int) -> Any:
        """One sample's data, as its analyses get them."""
        if not self.pipeline.codes:
            with _ONE_BATCH:
                return self.pipeline.data(sample)
        with borrowed(self.packed) as runner:
            try:
                data, error = pickling.loads(runner.call(Server.data, int(sample)))
            except Interrupted as ended:
                raise TaxosimError(f"Sample {sample} killed its process: {ended}") from None
        if error:
            raise error
        return data

    def figures(self, sample: int) -> dict[str, Any]:
        """A matplotlib figure of one sample from each analysis that draws one, by its name."""
        return self.pipeline.figures(sample, self.data(sample))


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


def restore_study(folder: Folder, run: Manifest, samples: int | None = None) -> Study:
    """The study of a run, with users' files as they are now, or as it has those that are gone."""
    spec = _changed(run.spec, {} if samples is None else {"samples": samples})
    return _build(spec, Library(Path(run.origin or "."), run.sources), run.copies(folder)).as_in(
        run
    )


def _changed(spec: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply overrides. A new size replaces the old one, in whichever way that was given."""
    sizes = {"samples", "replications"}
    kept = {key: spec[key] for key in spec if not (key in sizes and sizes & set(overrides))}
    return apply_overrides(kept, overrides)


def _frozen(spec: Mapping[str, Any], library: Library) -> dict[str, Any]:
    """A spec from Python, with text in the place of each function object."""
    listed = spec.get("analysis")
    analyses = list(listed) if isinstance(listed, list | tuple) else []
    entries = {key: spec[key] for key in (SETUP, GENERATOR) if key in spec}
    entries |= {f"analysis.{at}": entry for at, entry in enumerate(analyses)}
    uses = {key: entry.get("use") for key, entry in entries.items() if isinstance(entry, Mapping)}
    functions = {f"{key}.use": use for key, use in uses.items() if callable(use)}
    if not functions:
        return dict(spec)
    frozen = library.freeze(functions, [use for use in uses.values() if isinstance(use, str)])
    for key in entries:
        if f"{key}.use" in frozen:
            entries[key] = {**entries[key], "use": frozen[f"{key}.use"]}
    analyses = [entries.pop(f"analysis.{at}") for at in range(len(analyses))]
    return {**spec, **entries, **({"analysis": analyses} if analyses else {})}


def _check_declared(study: Study) -> None:
    for column, step in enumerate(study.pipeline.steps):
        if any(output.name.startswith(UNDECLARED) for output in step.outputs):
            with borrowed(study.packed) as runner:
                line = runner.call(Server.outputs_line, column)
            raise InputError(f"{step.key}.outputs is missing. Add this to its entry:\n  {line}")


def _build(
    given: Mapping[str, Any], library: Library, stored_files: Mapping[str, Path] | None = None
) -> Study:
    check_depth(given, "the spec")
    spec = plain(_frozen(given, library))
    if isinstance(spec.get("analysis"), dict):
        raise InputError("analysis: must be a list; in TOML, start each with [[analysis]]")
    if isinstance(spec.get("design"), list):
        raise InputError("design: it crosses the levels of factors. List combinations under rows")
    outline = validated(Outline, spec)
    design = parse_design(spec)
    spec["samples"] = outline.size(len(design.cells))
    spec.pop("replications", None)
    parameters = parse_parameters(outline.parameters, design)
    conditions = [*design.variables(), *(each.variable for each in parameters.values())]
    timeout = math.inf if outline.timeout is None else parse_time_limit(outline.timeout, "timeout")
    files = read_files(outline.files, Path(library.origin or "."), stored_files or {})
    entries = entries_of(spec)
    codes = find_codes(entries, library)
    descriptions = describe(codes, packed := PackedStudy(files))
    for entry in (entry for entry in entries if entry.key in codes):
        library.note_digest(entry.use, descriptions[entry.key].digest)
    setup, steps = parse_steps(entries, codes, descriptions, design, conditions)
    variables = tuple(result_variables(steps, [each.name for each in conditions]))
    study = Study(
        name=outline.name,
        title=outline.title or outline.name,
        seed=outline.seed,
        samples=spec["samples"],
        spec=spec,
        sources=library.sources,
        origin=str(library.origin) if library.sources or outline.files else None,
        pipeline=Pipeline(
            Addressing(outline.seed, design), parameters, steps, variables, codes, setup
        ),
        files=files,
        timeout=timeout,
        token=packed.token,
    )
    for name in (name for variable in study.variables for name in (variable.name, *variable.dims)):
        if name.lower() in (ANALYSIS_STATUS, DATA_STATUS):
            raise InputError(f"the name {name!r} is reserved; choose another")
    check_needed(study.pipeline)  # A step names a wrong value better than a table does.
    _check_declared(study)
    # Only now, so that the runner need not wait for this process to import the kinds of table.
    from taxosim.simulation.tables.spec import check_labels, check_tables

    check_labels("labels", outline.labels, {each.name: each for each in study.variables})
    check_used(study.pipeline, check_tables(outline.tables, study.variables, study.factors))
    return study
