"""The declaration of a stored variable. The cube's layout follows from these alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Label = str | int | float


@dataclass(frozen=True)
class Output:
    """One variable of the cube.

    ``dims`` maps each dimension beyond ``sample`` to its labels, in axis order.
    ``dtype`` is a numpy name, or ``"str"``.
    """

    name: str
    long_name: str
    dims: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    dtype: str = "float64"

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

    def blank(self, samples: int) -> NDArray[Any]:
        """An array of missing values for so many samples. Text is held as Python objects."""
        dtype = object if self.dtype == "str" else self.dtype
        return np.full((samples, *self.shape), self.missing, dtype=dtype)
