"""A study: a spec that has been checked in full, and can compute any of its samples."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taxosim.errors import InputError
from taxosim.study import streams
from taxosim.study.batch import Batch
from taxosim.study.checks import check_domains, check_readers, check_steps
from taxosim.study.design import Design, parse_design
from taxosim.study.library import Library
from taxosim.study.output import Label, Output
from taxosim.study.overrides import apply_overrides
from taxosim.study.parameters import Parameter, parse_parameter
from taxosim.study.pipeline import Pipeline
from taxosim.study.results import result_variables
from taxosim.study.sources import digest
from taxosim.study.spec import Outline, check_overrides, find_spec, plain, read_spec
from taxosim.study.steps import parse_step
from taxosim.study.trial import run_trial
from taxosim.study.validation import validated


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Made by ``load_study``. It pickles with users' code, for workers that lack their files."""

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
        found = {"seed": str(self.seed), "streams": str(streams.VERSION)}
        found |= {f"design.{name}": json.dumps(levels) for name, levels in self.factors.items()}
        if self.spec.get("exclude"):
            kept = self.design.cells[:, np.argsort(list(self.factors))]
            found["exclude"] = f"{len(kept)} cells left ({digest(str(kept.tolist()))})"
        for parameter in self.parameters.values():
            found |= parameter.fingerprint()
        for step in self.pipeline.steps:
            found |= {f"{step.key}.{key}": text for key, text in step.fingerprint.items()}
            names = sorted(step.prefix + output.name for output in step.outputs)
            found[f"{step.key}.outputs"] = ", ".join(names)
        for variable in self.pipeline.variables:
            found[f"variables.{variable.name}"] = f"{variable.dtype}({', '.join(variable.dims)})"
            found |= {f"dimensions.{dim}": json.dumps(x) for dim, x in variable.dims.items()}
        return found

    def design_values(self, samples: ArrayLike) -> dict[str, NDArray[Any]]:
        """The factors and parameters of some samples."""
        index = np.asarray(samples, dtype=np.int64)
        values = self.design.values(index)
        for name, parameter in self.parameters.items():
            words = streams.sample_words(self.seed, index, f"parameters.{name}")
            values[name] = parameter.draw(words, index % len(self.design.cells))
        return values

    def compute(self, samples: ArrayLike) -> Batch:
        """The results of some samples. An exception fails its sample, and no other."""
        index = np.asarray(samples, dtype=np.int64)
        return self.pipeline.compute(index, self.design_values(index))

    def data(self, sample: int) -> Any:
        """One sample's data, as its analyses get them."""
        return self.pipeline.data(np.array([sample]), self.design_values([sample]))

    def figures(self, sample: int) -> dict[str, Any]:
        """A matplotlib figure of one sample from each analysis that draws one, by its name."""
        return self.pipeline.figures(np.array([sample]), self.design_values([sample]))

    def prepare(self) -> None:
        """Let the blocks do their one-off work, then try them on a sample."""
        for step in self.pipeline.steps:
            step.prepare()
        run_trial(self.pipeline, self.design_values, self.samples)


def load_study(
    source: str | Path | Mapping[str, Any],
    *,
    samples: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Study:
    """Check a spec in full: a TOML file, the name of a bundled study, or a dictionary.

    ``overrides`` maps dotted keys, such as ``analysis.ccfi.comparison_samples``, to new values.
    """
    if isinstance(source, Mapping):
        spec, folder = source, Path.cwd()
    else:
        path = find_spec(source)
        spec, folder = read_spec(path), path.parent
    check_overrides(spec, overrides or {})
    spec = _changed(spec, overrides or {})
    given = {"samples": samples, "seed": seed}
    spec = _changed(spec, {key: value for key, value in given.items() if value is not None})
    return _build(spec, Library(folder))


def restore_study(
    spec: Mapping[str, Any],
    sources: Mapping[str, str],
    origin: str | None,
    samples: int | None = None,
) -> Study:
    """The study of a stored run. A user's file that has changed is refused; one that is gone
    is taken from ``sources``. The caller compares fingerprints, which cover all the rest."""
    spec = _changed(spec, {} if samples is None else {"samples": samples})
    return _build(spec, Library(Path(origin or "."), sources))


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


def _build(given: Mapping[str, Any], library: Library) -> Study:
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
    steps = (
        parse_step(outline.data, library, known, data=True),
        *(parse_step(entry, library, known, data=False) for entry in outline.analysis),
    )
    check_steps(steps)
    check_readers(steps, design, parameters, outline.tables)
    check_domains(steps, design, parameters)
    study = Study(
        name=outline.name,
        title=outline.title or outline.name,
        seed=outline.seed,
        samples=spec["samples"],
        spec=spec,
        sources=library.sources,
        origin=str(library.origin) if library.sources else None,
        design=design,
        parameters=parameters,
        pipeline=Pipeline(outline.seed, steps, tuple(result_variables(steps, known))),
    )
    if outline.tables:
        from taxosim.tables.spec import check_tables

        check_tables(outline.tables, study.variables)
    return study
