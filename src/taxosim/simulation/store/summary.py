"""What ``status`` reports. It imports neither Zarr, xarray nor Dask, so as to answer at once."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any

from taxosim.simulation.batch import FAILED
from taxosim.simulation.store.folder import Folder, current_driver
from taxosim.simulation.store.incidents import LOST, LOST_WARNING, flagged
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.verification import ChunkState, Tally, check_chunks, damaged_metadata

_EXAMPLES = 5


@dataclass
class _Causes:
    """Samples counted by cause, with the first few of each."""

    entries: dict[str, dict[str, Any]] = field(default_factory=dict)
    _last: dict[str, int] = field(default_factory=dict)

    def add(self, cause: str, sample: int, **details: str) -> None:
        """Samples come in order, and one that has a cause in several steps counts once."""
        if self._last.get(cause) == sample:
            return
        self._last[cause] = sample
        if cause not in self.entries:
            self.entries[cause] = {"cause": cause, "count": 0, "samples": [], **details}
        entry = self.entries[cause]
        entry["count"] += 1
        if entry["count"] <= _EXAMPLES:
            entry["samples"].append(sample)

    def commonest_first(self) -> list[dict[str, Any]]:
        return sorted(self.entries.values(), key=lambda entry: -entry["count"])


_CausesByStep = dict[tuple[str, str | None], _Causes]
"""By kind of incident, and by step or None for the whole sample."""


def summarise(folder: Folder) -> dict[str, Any]:
    """Progress, speed, failures, warnings and damage, after checking every chunk."""
    folder.check_whole()
    driver = current_driver(folder)
    manifest = load_manifest(folder)
    tally = Tally(manifest.target, len(manifest.steps))
    causes: _CausesByStep = defaultdict(_Causes)
    unexpected = 0
    # A driver may be in the middle of laying out the frame, and mends it in any case.
    damaged = [] if driver else damaged_metadata(folder, manifest)
    for state in check_chunks(folder, manifest):
        tally.add(state.status[: len(manifest.span(state.index))])
        damaged += state.damaged
        unexpected += _count_incidents(folder, manifest, state, causes)

    def listed(key: str | None) -> dict[str, Any]:
        return {kind: causes[kind, key].commonest_first() for kind in ("failures", "warnings")}

    analyses = zip(manifest.analyses, list(manifest.steps)[1:], strict=True)
    shard = manifest.shard
    slow = manifest.legs[-1].slow if manifest.legs and tally.pending else []
    return {
        "name": manifest.spec["name"],
        "shard": f"{shard.number}/{shard.count}" if shard.count > 1 else None,
        "target": manifest.target,
        "done": tally.done,
        "failed": tally.failed,
        "failed_unexpectedly": unexpected,
        "pending": tally.pending,
        "running": driver is not None,
        "driver": driver,
        **_speed(manifest, tally.pending, unknown=bool(slow)),
        "slow": slow,
        **listed(None),
        "analyses": {
            name: tally.of_step(at) | listed(key) for at, (name, key) in enumerate(analyses, 1)
        },
        "damaged": [path.relative_to(folder.path).as_posix() for path in damaged],
    }


def provenance(manifest: Manifest) -> dict[str, Any]:
    """What produced a run. ``versions`` and ``commit`` are the last driver's that computed."""
    legs = [leg for leg in manifest.legs if leg.samples]
    return {
        "format_version": manifest.format_version,
        "seed": manifest.spec["seed"],
        "versions": legs[-1].versions if legs else manifest.versions,
        "commit": legs[-1].commit if legs else None,
        "processors": sorted({name for leg in legs for name in leg.processors}),
        "processor_seconds": sum(leg.processor_seconds for leg in legs),
        "wall_seconds": sum(leg.wall_seconds for leg in legs),
        "legs": [asdict(leg) for leg in legs],
        "amendments": manifest.amendments,
    }


def _count_incidents(
    folder: Folder, manifest: Manifest, state: ChunkState, causes: _CausesByStep
) -> int:
    """Returns how many samples have a failure that ``may_fail`` does not allow."""
    unexpected = set()
    incidents = manifest.read_incidents(folder, state.index)
    samples, rows = manifest.samples_of(state.index), len(manifest.span(state.index))
    for sample, key in flagged(manifest.steps, samples, state.status[:rows] == FAILED):
        failure = incidents.failures.get((sample, key), LOST)
        expected = key in manifest.may_fail and failure.is_exception
        # One that follows from another is judged by that.
        if not (expected or failure.cause.startswith("EarlierFailure:")):
            unexpected.add(sample)
        for scope in (key, None):
            causes["failures", scope].add(failure.cause, sample, traceback=failure.traceback)
    for sample, key in flagged(manifest.steps, samples, state.warned[:rows]):
        for cause, scope in product(
            incidents.warnings.get((sample, key), LOST_WARNING), (key, None)
        ):
            causes["warnings", scope].add(cause, sample)
    return len(unexpected)


def _speed(manifest: Manifest, pending: int, *, unknown: bool) -> dict[str, float | None]:
    legs = [leg for leg in manifest.legs if leg.samples and leg.wall_seconds]
    rate = legs[-1].samples / legs[-1].wall_seconds if legs else None
    return {
        "samples_per_second": rate,
        "seconds_left": pending / rate if rate and not unknown else None,
        "processor_seconds": sum(leg.processor_seconds for leg in legs),
    }
