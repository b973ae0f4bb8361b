"""``run.json``: all that a run is, from which everything in the cube but results can be remade."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.environment import differences
from taxosim.simulation.batch import GENERATOR, Batch, Incidents, overall, step_name, steps_of
from taxosim.simulation.store.chunks import (
    ANALYSIS_STATUS,
    COORDINATE_LENGTH,
    DATA_STATUS,
    STATUS,
    read_checked,
)
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.incidents import decode_incidents
from taxosim.simulation.store.seals import Seal, decode_seal
from taxosim.simulation.store.shards import Shard
from taxosim.simulation.variables import Output, label_array, label_dtype

FORMAT_VERSION = 3


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def amendment_record(changes: list[str]) -> dict[str, Any]:
    """To the microsecond, since the shards of a study may all be amended alike at once."""
    return {"time": datetime.now(UTC).isoformat(), "changes": changes}


@dataclass(frozen=True)
class DriverRecord:
    """One driver's work on a run, from its start to its stop."""

    started: str
    versions: dict[str, str]
    commit: str | None
    processors: list[str]
    samples: int = 0
    wall_seconds: float = 0.0
    processor_seconds: float = 0.0
    slow: list[dict[str, Any]] = field(default_factory=list)
    """Samples that it has set aside: the ``sample``, the ``block`` and its ``seconds`` so far."""
    allowed_differences: bool = False
    until: list[str] = field(default_factory=list)
    """The goals of precision that decided its size."""


@dataclass(frozen=True)
class Manifest:
    """A run's study, the layout of its cube, and who computed it."""

    spec: dict[str, Any]
    fingerprint: dict[str, str]
    origin: str | None
    sources: dict[str, str]
    variables: list[Output]
    chunk_length: int
    versions: dict[str, str]
    """Of the libraries that created the run."""
    legs: list[DriverRecord]
    outputs: dict[str, list[str]]
    """The variables that each step computes, by its key."""
    requested: int
    """The largest size that was asked for. New cells can make the run larger than this."""
    unrepeatable: list[str] = field(default_factory=list)
    """The steps whose results may differ when they are computed again; or, as
    ``STEP.OUTPUT``, single outputs."""
    may_fail: list[str] = field(default_factory=list)
    """The steps whose exceptions are a result."""
    shard: Shard = field(default_factory=Shard)
    amendments: list[dict[str, Any]] = field(default_factory=list)
    """The ``time`` and ``changes`` of each amendment and merge."""
    redoing: list[str] = field(default_factory=list)
    """The steps whose redoing was interrupted. The same command again must not start it afresh."""
    files: dict[str, str] = field(default_factory=dict)
    """The digest of each data file, by its path from the spec's folder."""
    unlisted: dict[str, str] = field(default_factory=dict)
    """The digest of each other file that blocks have read, by the path that they gave."""
    format_version: int = FORMAT_VERSION

    @property
    def size(self) -> int:
        """The samples of the whole study."""
        return int(self.spec["samples"])

    @property
    def target(self) -> int:
        """The samples of this run, which are the rows of its cube."""
        return self.shard.share(self.size)

    @property
    def chunks(self) -> range:
        return range(-(-self.target // self.chunk_length))

    @property
    def coordinate_chunks(self) -> range:
        return range(-(-self.target // COORDINATE_LENGTH))

    def span(self, index: int) -> range:
        """The rows of a chunk."""
        return range(index * self.chunk_length, min((index + 1) * self.chunk_length, self.target))

    def samples_of(self, index: int) -> NDArray[np.int64]:
        """The samples of a chunk at its full length, which may reach past the target."""
        rows = np.arange(index * self.chunk_length, (index + 1) * self.chunk_length)
        return np.asarray(self.shard.samples(rows), dtype=np.int64)

    @cached_property
    def steps(self) -> dict[str, list[str]]:
        return steps_of(self.outputs, (variable.name for variable in self.variables))

    @cached_property
    def columns(self) -> dict[str, int]:
        """For each variable, the position of the step that fills it."""
        return {name: at for at, names in enumerate(self.steps.values()) for name in names}

    def owner(self, name: str) -> str | None:
        """The step that fills a variable, if the run has it."""
        return list(self.steps)[self.columns[name]] if name in self.columns else None

    @property
    def analyses(self) -> list[str]:
        return [step_name(key) for key in self.steps if key != GENERATOR]

    @property
    def needs_whole_samples(self) -> bool:
        """Whether the data cannot be made again, so that a sample's analyses must go together."""
        return GENERATOR in self.unrepeatable

    @cached_property
    def identity(self) -> int:
        """A checksum of all that gives a chunk's bytes their meaning, for the seals to carry."""
        layout = [(v.name, v.dtype, list(v.dims.items())) for v in self.variables]
        shard = {n: x for n, x in asdict(self.shard).items() if (n, x) != ("tile", 1)}
        shape = [layout, list(self.steps.items()), self.chunk_length, shard]
        text = json.dumps([self.fingerprint, self.amendments, shape], sort_keys=True)
        return zlib.crc32(text.encode())

    @cached_property
    def status_variables(self) -> list[Output]:
        """The arrays in which the cube shows the status of its samples."""
        if not self.analyses:
            return [STATUS]
        dim, taken = "analysis", {x.lower() for v in self.variables for x in (v.name, *v.dims)}
        while dim in taken:
            dim += "_"
        own = [Output(ANALYSIS_STATUS, STATUS.long_name, {dim: self.analyses}, "int8")]
        if self.outputs[GENERATOR]:
            own.append(Output(DATA_STATUS, STATUS.long_name, dtype="int8"))
        return [STATUS, *own]

    def statuses(self, status: NDArray[np.int8]) -> list[tuple[Output, NDArray[np.int8]]]:
        """Those arrays with their values, from a status of the shape (samples, steps)."""
        values = overall(status), status[:, 1:], status[:, 0]
        return list(zip(self.status_variables, values, strict=False))

    @property
    def arrays(self) -> list[Output]:
        """All that the cube has for each sample."""
        return [*self.status_variables, *self.variables]

    def arrays_of(self, batch: Batch) -> dict[str, NDArray[Any]]:
        """Those arrays for the samples of a batch."""
        return {v.name: status for v, status in self.statuses(batch.status)} | batch.values

    @property
    def labels(self) -> dict[str, NDArray[Any]]:
        """The labels of each dimension beyond ``sample``."""
        dims = {dim: labels for v in self.arrays for dim, labels in v.dims.items()}
        return {dim: label_array(labels, label_dtype(labels, dim)) for dim, labels in dims.items()}

    @property
    def attributes(self) -> dict[str, Any]:
        """The cube's attributes: flat, so that netCDF takes them, and free of any timing."""
        return {
            "format_version": self.format_version,
            "name": self.spec["name"],
            "seed": self.spec["seed"],
            "spec": json.dumps(self.spec),
            "versions": json.dumps(self.versions),
            "outputs": json.dumps(self.outputs),
        }

    @property
    def settings(self) -> dict[str, str]:
        """The fingerprint in today's form."""
        return self.fingerprint

    def differences(self, other: "Manifest") -> list[tuple[str, str, str]]:
        """Each key of the fingerprint that differs, with this value and the other's."""
        return differences(self.settings, other.settings)

    def seal_file(self, folder: Folder, index: int) -> Path:
        return folder.seal(index)

    def read_seal(self, folder: Folder, index: int) -> Seal | None:
        """None if it is missing or damaged, or is from before or after an amendment."""
        names = [variable.name for variable in self.variables]
        shape = len(self.steps), self.chunk_length
        return decode_seal(read_checked(folder, folder.seal(index)), self.identity, names, shape)

    def read_incidents(self, folder: Folder, index: int) -> Incidents:
        """No number depends on this file, so its loss recomputes nothing: causes become unknown."""
        return decode_incidents(folder.read(folder.incidents(index)), self.identity)

    def copies(self, folder: Folder) -> dict[str, Path]:
        """Where the run keeps each data file."""
        return {
            name: folder.files / digest / PurePosixPath(name).name
            for name, digest in self.files.items()
        }

    @property
    def study_digest(self) -> str:
        """The fingerprint in short."""
        return f"{zlib.crc32(json.dumps(self.fingerprint, sort_keys=True).encode()):08x}"

    def encode(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()

    def save(self, folder: Folder) -> None:
        folder.ensure({folder.manifest: self.encode()})
