"""Which of the paper's studies a run is, and when a figure or a claim counts as reproduced."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from taxosim.simulation.spec.overrides import analysis_name
from taxosim.simulation.spec.reading import bundled_specs, read_spec
from taxosim.simulation.tables.estimates import Floats


def judge_figure(difference: float, mcse: float, tolerance: float) -> str:
    # Rounded, so that 96.4 − 94.4 is within a tolerance of 2.
    excess = round(abs(difference) - tolerance, 12)
    if excess > 2 * mcse:
        return "no"
    return "yes" if excess <= 0 and 2 * mcse <= tolerance else "unclear"


def judge_claim(advantages: Floats, errors: Floats, margin: float) -> tuple[str, int]:
    """Whether a baseline holds against all its rivals, and which of them decides that.

    One rival that is clearly better refutes the claim; with many, one may be so by chance, so
    the 2 errors that a single rival needs grow by Bonferroni's rule. The claim stands if even
    2 errors below its advantage the baseline leads every rival, or trails by under the margin.
    """
    normal = NormalDist()
    upper = advantages - normal.inv_cdf(normal.cdf(-2) / advantages.size) * errors
    if np.any(upper < 0):
        return "no", int(np.nanargmin(upper))
    lower = np.nan_to_num(advantages - 2 * errors, nan=-np.inf)
    return "yes" if lower.min() > -margin else "unclear", int(lower.argmin())


@dataclass(frozen=True)
class Match:
    """A bundled study, and the keys of a run's spec that differ from its own."""

    study: str
    changes: tuple[str, ...]


def match_study(spec: Mapping[str, Any], studies: Iterable[str]) -> Match | None:
    """The study with the run's design, whatever its name; or else the one with its name."""
    matches = [Match(name, _changes(spec, read_spec(bundled_specs()[name]))) for name in studies]
    same = [match for match in matches if not match.changes]
    named = [match for match in matches if match.study == spec.get("name")]
    return next(iter(same + named), None)


def _changes(spec: Mapping[str, Any], paper: Mapping[str, Any]) -> tuple[str, ...]:
    """Seed, size and tables are no part of a design, and a further analysis changes no number."""
    analyses = [analysis_name(entry) for entry in paper["analysis"]]
    ours, theirs = dict(_design(spec, analyses)), dict(_design(paper, analyses))
    return tuple(key for key in theirs | ours if ours.get(key) != theirs.get(key))


def _design(spec: Mapping[str, Any], analyses: list[str]) -> Iterator[tuple[str, Any]]:
    for key in ("rows", "exclude", "paired", "setup"):
        yield key, spec.get(key) or None
    parts = {part: spec.get(part, {}) for part in ("design", "parameters", "data")}
    for entry in spec.get("analysis", []):
        if analysis_name(entry) in analyses:
            parts[f"analysis.{analysis_name(entry)}"] = entry
    for part, entries in parts.items():
        yield from ((f"{part}.{key}", value) for key, value in entries.items())
