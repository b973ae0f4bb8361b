"""The variables of a cube: how each is declared, and what may be its name and its labels."""

import json
import keyword
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError

Label = str | int | float


@dataclass(frozen=True)
class Output:
    """One variable of the cube, as a block declares it.

    Attributes
    ----------
    name : str
        Its name in the cube, and its key in what the block returns.
    long_name : str
        A description, for figures and for readers of the cube.
    dims : mapping
        The labels of each dimension beyond ``sample``, in the order of the axes.
    dtype : str, default 'float64'
        A numpy name, or ``"str"`` for text.
    ragged : bool, default False
        Whether a sample may lack some of the labels. A shorter array then fills the first ones.
    lacks : tuple
        Set by taxosim: each dimension and label of the cube that only other outputs have.

    Examples
    --------
    >>> taxosim.Output("p", "p value", {"test": ["t", "sign"]}).shape
    (2,)
    """

    name: str
    long_name: str
    dims: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    dtype: str = "float64"
    ragged: bool = False
    lacks: tuple[tuple[str, Label], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "lacks", tuple(map(tuple, self.lacks)))  # JSON gives lists.

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one sample's value."""
        return tuple(len(labels) for labels in self.dims.values())

    @property
    def missing(self) -> Any:
        """What stands for a value that was not computed."""
        if self.dtype == "str":
            return ""
        return np.nan if np.dtype(self.dtype).kind == "f" else np.dtype(self.dtype).type(0).item()

    @property
    def attributes(self) -> dict[str, Any]:
        """Those that it has in a cube."""
        gaps = {"ragged": int(self.ragged), "lacks": self.lacks and json.dumps(self.lacks)}
        return {"long_name": self.long_name} | {name: x for name, x in gaps.items() if x}

    def blank(self, samples: int) -> NDArray[Any]:
        """An array of missing values for so many samples. Text is held as Python objects."""
        dtype = object if self.dtype == "str" else self.dtype
        return np.full((samples, *self.shape), self.missing, dtype=dtype)


RESERVED = ("sample", "status", "replication")
MAX_INTEGER = 2**53
MAX_SAMPLES = 100_000_000


def check_name(name: object, key: str) -> None:
    """A name is an argument of a function, a folder in the cube and a word in a filter."""
    if not (isinstance(name, str) and name.isidentifier() and len(name) <= 100):
        raise InputError(
            f"{key}: the name {name!r} must be at most 100 letters, digits and underscores, "
            "with no digit first"
        )
    if name in RESERVED or keyword.iskeyword(name) or name.startswith("__"):
        raise InputError(f"{key}: the name {name!r} is reserved; choose another")


def label_dtype(labels: Iterable[Any], key: str) -> str:
    """The one dtype that holds all the labels."""
    kinds = {_kind(label, key) for label in labels}
    if kinds == {"int64", "float64"}:
        return "float64"
    if len(kinds) != 1:
        raise InputError(f"{key}: the values must be all text, all numbers or all true and false")
    return kinds.pop()


def distinct_labels(labels: Any, key: str) -> tuple[Label, ...]:
    """The levels of a factor or the labels of a dimension, checked."""
    if not isinstance(labels, list | tuple) or not labels:
        raise InputError(f"{key}: must be a list of at least one value, but is {labels!r}")
    dtype = label_dtype(labels, key)
    if len(set(labels)) < len(labels):
        raise InputError(f"{key}: a value is listed twice in {list(labels)!r:.200}")
    return tuple(label_array(labels, dtype).tolist())


def label_array(labels: Iterable[Label], dtype: str) -> NDArray[Any]:
    """The labels as an array. Text is held as Python objects."""
    return np.array(list(labels), dtype=object if dtype == "str" else dtype)


def _kind(label: Any, key: str) -> str:
    if isinstance(label, str):
        return "str"
    if isinstance(label, bool):
        return "bool"
    if isinstance(label, int) and abs(label) <= MAX_INTEGER:
        return "int64"
    if isinstance(label, float) and not math.isnan(label):
        return "float64"
    raise InputError(
        f"{key}: {label!r:.80} must be text, true, false or a number (a whole one up to 2^53)"
    )


@dataclass(frozen=True)
class Domain:
    """The values that a factor or parameter can take in a study."""

    key: str
    """Where the spec defines it, such as ``parameters.n``: for messages."""
    values: Sequence[Label]
    """Every level of a factor or choice; the lowest and highest value of a drawn number."""
