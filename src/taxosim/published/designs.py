"""Which of the paper's studies a run is, and where its design departs from that."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from taxosim.study.bundled import bundled_specs
from taxosim.study.overrides import analysis_name
from taxosim.study.spec import read_spec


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
    yield "exclude", spec.get("exclude") or None
    parts = {part: spec.get(part, {}) for part in ("design", "parameters", "data")}
    for entry in spec.get("analysis", []):
        if analysis_name(entry) in analyses:
            parts[f"analysis.{analysis_name(entry)}"] = entry
    for part, entries in parts.items():
        yield from ((f"{part}.{key}", value) for key, value in entries.items())
