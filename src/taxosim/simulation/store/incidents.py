"""The causes of the failures and warnings in one chunk, kept as JSON beside the cube."""

import json
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from taxosim.simulation.batch import FAILED, Batch, Failure, Incidents, Steps

LOST = Failure("unknown: the record of this failure is lost", "")
LOST_WARNING = ("unknown: the record of this warning is lost",)


def flagged(
    steps: Steps, samples: NDArray[np.int64], flags: NDArray[np.bool_]
) -> Iterator[tuple[int, str]]:
    """The sample and step of each flag in an array of shape (samples, steps), in order."""
    keys, (rows, columns) = list(steps), np.nonzero(flags)
    return zip(samples[rows].tolist(), (keys[column] for column in columns), strict=True)


def encode_incidents(identity: int, chunk: Batch) -> bytes:
    """Grouped, since thousands of samples may share one traceback."""
    failed, warned = defaultdict(list), defaultdict(list)
    for sample, key in flagged(chunk.steps, chunk.samples, chunk.status == FAILED):
        failed[key, chunk.incidents.failures.get((sample, key), LOST)].append(sample)
    for sample, key in flagged(chunk.steps, chunk.samples, chunk.warned):
        warned[key, chunk.incidents.warnings.get((sample, key), LOST_WARNING)].append(sample)
    document = {
        "identity": identity,
        "failures": [
            {"step": key, "cause": failure.cause, "traceback": failure.traceback, "samples": where}
            for (key, failure), where in failed.items()
        ],
        "warnings": [
            {"step": key, "causes": causes, "samples": where}
            for (key, causes), where in warned.items()
        ],
    }
    return json.dumps(document).encode()


def decode_incidents(content: bytes | None, identity: int) -> Incidents:
    """There are none if the file is lost or damaged, or belongs to another manifest."""
    found = Incidents()
    try:
        if (document := json.loads(content or b""))["identity"] != identity:
            return found
        for entry in document["failures"]:
            failure = Failure(str(entry["cause"]), str(entry["traceback"]))
            found.failures |= {(int(s), entry["step"]): failure for s in entry["samples"]}
        for entry in document["warnings"]:
            causes = tuple(map(str, entry["causes"]))
            found.warnings |= {(int(s), entry["step"]): causes for s in entry["samples"]}
    except (ValueError, KeyError, TypeError, AttributeError):
        return Incidents()
    return found
