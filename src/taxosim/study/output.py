"""The declaration of a stored variable. The cube's layout follows from these alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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
