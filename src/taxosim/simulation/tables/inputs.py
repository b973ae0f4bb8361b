"""What the options of a table give it to read: a variable, an expression or a constant."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError, unknown
from taxosim.expressions import Expression
from taxosim.simulation.variables import Label, Output

Variables = Mapping[str, Output]
Input = str | float | tuple[float, ...]
"""Text is a variable's name, or else an expression."""


def dimensions(variables: Iterable[Output]) -> dict[str, Sequence[Label]]:
    return {dim: labels for variable in variables for dim, labels in variable.dims.items()}


def declaration(text: str, variables: Variables) -> Output:
    """A variable; or an expression as if it were one, with the dimensions of all that it reads."""
    if text in variables:
        return variables[text]
    expression = Expression(text)
    known = {
        dim: Output(dim, dim, {dim: labels}, "str" if isinstance(labels[0], str) else "float64")
        for dim, labels in dimensions(variables.values()).items()
    } | dict(variables)
    for name in expression.names:
        if name not in known:
            raise InputError(unknown("variable", name, variables))
    read = {name: known[name] for name in expression.names}
    is_text = expression.gives_text({name: own.dtype == "str" for name, own in read.items()})
    return Output("expression", text, dimensions(read.values()), "str" if is_text else "float64")


def variables_read(inputs: Iterable[Input], variables: Variables) -> list[str]:
    """The stored variables behind some inputs, those inside expressions too."""
    texts = [text for text in inputs if isinstance(text, str)]
    names = [n for t in texts for n in ([t] if t in variables else Expression(t).names)]
    return [name for name in dict.fromkeys(names) if name in variables]


def repeated(value: Any, samples: int) -> NDArray[Any]:
    """A constant as if each sample had it, without the memory for that."""
    return np.broadcast_to(value, (samples, *np.shape(value)))
