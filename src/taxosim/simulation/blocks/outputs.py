"""From the outputs that steps declare to the cube's variables."""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace

import numpy as np

from taxosim.errors import InputError
from taxosim.simulation.blocks.recording import ACCEPTED, valid_text
from taxosim.simulation.blocks.steps import Step
from taxosim.simulation.spec.reading import plain
from taxosim.simulation.variables import Label, Output, check_name, distinct_labels

MAX_VALUES = 100_000


def result_variables(steps: Sequence[Step], given: Sequence[str]) -> list[Output]:
    """The steps' outputs as the cube holds them: each dimension has the union of its labels."""
    owners = {name.lower(): "a factor or parameter" for name in given}
    if len(owners) < len(given):
        raise InputError(f"parameters: two of the names {', '.join(given)} differ only in case")
    labels: dict[str, tuple[Label, ...]] = {}
    outputs = []
    for step in steps:
        for declared in step.outputs:
            output = _checked(declared, step)
            # Each variable is a folder, and some file systems ignore case.
            if (other := owners.get(output.name.lower())) is not None:
                raise InputError(
                    f"{step.key}: the name of its output {output.name!r} is taken by {other}. "
                    'Rename one, or give the analysis a prefix, such as prefix = "other_"'
                )
            owners[output.name.lower()] = step.key
            for dim, own in output.dims.items():
                labels[dim] = _union(labels.get(dim, ()), own, f"{step.key}: dimension {dim}")
            outputs.append(output)
    for dim in labels:
        if dim.lower() in owners:
            raise InputError(f"the name of the dimension {dim!r} is taken by {owners[dim.lower()]}")
    variables = [_along(output, labels) for output in outputs]
    if (count := sum(math.prod(variable.shape) for variable in variables)) > MAX_VALUES:
        raise InputError(
            f"analysis: {count:,} values a sample are past the limit of {MAX_VALUES:,}"
        )
    return variables


def _along(output: Output, labels: Mapping[str, Sequence[Label]]) -> Output:
    """With the cube's labels."""
    own = {(dim, label) for dim, known in output.dims.items() for label in known}
    lacks = tuple((dim, x) for dim in output.dims for x in labels[dim] if (dim, x) not in own)
    return replace(output, dims={dim: labels[dim] for dim in output.dims}, lacks=lacks)


def _checked(output: Output, step: Step) -> Output:
    key = f"{step.key}: output {output.name}"
    check_name(output.name, step.key)
    check_name(step.prefix + output.name, f"{step.key}.prefix")
    if not (isinstance(output.long_name, str) and isinstance(output.dims, Mapping)):
        raise InputError(f"{key} must be Output(name, description, {{dimension: labels}}, dtype)")
    try:
        dtype = np.dtype(output.dtype)
    except TypeError:
        dtype = np.dtype(object)
    if dtype.kind not in ACCEPTED:
        raise InputError(f"{key}: dtype {output.dtype!r} is no float, int, bool or str")
    sizes = [len(labels) for labels in output.dims.values() if isinstance(labels, Sized)]
    if (count := math.prod(sizes)) > MAX_VALUES:
        raise InputError(f"{key}: {count:,} values a sample are past the limit of {MAX_VALUES:,}")
    dims = {}
    for dim, labels in output.dims.items():
        check_name(dim, key)
        listed = distinct_labels(plain(labels, key), f"{key}, dimension {dim}")
        if any(isinstance(label, str) and label != valid_text(label) for label in listed):
            raise InputError(f"{key}: a label of {dim} is not valid Unicode")
        dims[dim] = listed
    # Only floats have NaN, and a result that was not computed must never read as 0.
    stored = {"U": "str", "f": dtype.name}.get(dtype.kind, "float64")
    long_name = (
        f"{output.long_name} ({step.prefix.strip('_')})" if step.prefix else output.long_name
    )
    return Output(
        step.prefix + output.name, valid_text(long_name), dims, stored, bool(output.ragged and dims)
    )


def _union(known: Sequence[Label], more: Sequence[Label], key: str) -> tuple[Label, ...]:
    seen = set(known)
    new = [label for label in more if label not in seen]
    labels = distinct_labels([*known, *new], key)
    return tuple(sorted(labels)) if known and new and not isinstance(new[0], str) else labels
