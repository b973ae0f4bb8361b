"""How runs of formats 1 and 2 differ from today's. They are read in place.

The first launch converts one by building its cube anew, as it would for an amendment.
"""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from taxosim.simulation.batch import GENERATOR, Incidents
from taxosim.simulation.store import chunks
from taxosim.simulation.store.chunks import STATUS
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.incidents import decode_incidents
from taxosim.simulation.store.manifest import Manifest
from taxosim.simulation.store.seals import Seal
from taxosim.simulation.variables import Output

_STEP = r"(data|analysis\.[^.]+)\."


class Format2(Manifest):
    """Its fingerprint also has digests of users' code and data files, by a former algorithm."""

    @property
    def settings(self) -> dict[str, str]:
        # An option's value is JSON, which a digest is not.
        return {
            key: value
            for key, value in self.fingerprint.items()
            if not (re.match(rf"{_STEP}(source\b|file )", key) and re.fullmatch(r"\w{16}", value))
        }


class Format1(Format2):
    """It has no seals, and one status for all steps of a sample."""

    @classmethod
    def implied_by(cls, **document: Any) -> "Format1":
        outputs: dict[str, list[str]] = {
            found[1]: names.split(", ") if names else []
            for key, names in document["fingerprint"].items()
            if (found := re.fullmatch(f"{_STEP}outputs", key))
        }
        document.update(outputs=outputs, requested=document["spec"]["samples"])
        return cls(**document)

    @property
    def coordinate_chunks(self) -> range:
        return self.chunks

    @cached_property
    def status_variables(self) -> list[Output]:
        return [STATUS]

    @property
    def attributes(self) -> dict[str, Any]:
        return {key: value for key, value in super().attributes.items() if key != "outputs"}

    def differences(self, other: Manifest) -> list[tuple[str, str, str]]:
        """It lists the layout in another way, and does not say which steps read a parameter."""
        unknown = rf"(variables|dimensions)\.|{_STEP}(output |parameters read)"
        return [
            (f"{GENERATOR}.{key}" if key.startswith("parameters.") else key, old, new)
            for key, old, new in super().differences(other)
            if not re.match(unknown, key)
        ]

    def seal_file(self, folder: Folder, index: int) -> Path:
        return folder.chunk(STATUS.name, index)

    def read_seal(self, folder: Folder, index: int) -> Seal | None:
        """One that vouches for whichever files are whole."""
        content = chunks.read_checked(folder, self.seal_file(folder, index))
        if (status := chunks.decode(content, STATUS, self.chunk_length)) is None:
            return None
        status = status[:, None].repeat(len(self.steps), axis=1)
        warned = np.zeros(status.shape, dtype=bool)
        samples = [sample for sample, _ in self.read_incidents(folder, index).warnings]
        warned[:, 0] = np.isin(self.samples_of(index), samples)
        paths = {v.name: folder.chunk(v.name, index, len(v.dims)) for v in self.variables}
        checksums = {
            n: chunks.checksum(chunks.read_checked(folder, p) or b"") for n, p in paths.items()
        }
        return Seal(status, warned, np.zeros(status.shape, dtype=np.uint32), checksums)

    def read_incidents(self, folder: Folder, index: int) -> Incidents:
        """They name no step: a failure is the whole sample's."""
        try:
            found = json.loads(folder.read(folder.incidents(index)) or b"")
            failures = [entry | {"step": key} for entry in found["failures"] for key in self.steps]
            warnings = [entry | {"step": GENERATOR} for entry in found["warnings"]]
        except (ValueError, KeyError, TypeError):
            return Incidents()
        document = {"identity": 0, "failures": failures, "warnings": warnings}
        return decode_incidents(json.dumps(document).encode(), 0)
