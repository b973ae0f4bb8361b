"""What the options of a table give it to read: a variable, an expression or a constant."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxosim.errors import InputError, unknown
from taxosim.expressions import Expression, Labelled, is_undefined
from taxosim.simulation.variables import Label, Output

Variables = Mapping[str, Output]
Input = str | float | tuple[float, ...]
"""Text is a variable's name, or else an expression."""

WARNED = "warned"
"""The flag, for filters and groupings, of the samples on which a row's analyses warned."""


def dimensions(variables: Iterable[Output]) -> dict[str, Sequence[Label]]:
    return {dim: labels for variable in variables for dim, labels in variable.dims.items()}


@dataclass(frozen=True)
class Scope(Labelled):
    """A cube's variables at some labels of their dimensions, as an expression reads them."""

    variables: Variables
    read: Callable[[str, Mapping[str, Label]], Any]
    known: Callable[[str], Any]
    """The samples in which a variable's analysis is done."""
    labels: Mapping[str, Label]
    named: Mapping[str, Label] = field(default_factory=dict)
    """Labels for which a dimension's name stands, if they are not those that are read."""
    blind: bool = False

    def __getitem__(self, name: str) -> Any:
        if name not in self.variables and name in (labels := {**self.labels, **self.named}):
            return labels[name]
        return self.read(name, self.labels)

    def is_dimension(self, name: str) -> bool:
        return any(name in variable.dims for variable in self.variables.values())

    def along(self, dim: str, names: Sequence[str]) -> Iterator[Labelled]:
        dims = self._dims(names)
        if dim not in dims:
            raise InputError(f"nothing in it varies by {dim}")
        named = {name: x for name, x in self.named.items() if name != dim}
        return (replace(self, labels={**self.labels, dim: x}, named=named) for x in dims[dim])

    def picking(self, name: str, labels: Sequence[Label]) -> Labelled:
        dims, chosen = self._dims([name]), {}
        for label in labels:
            dim = next((dim for dim, known in dims.items() if label in known), None)
            if dim is None:
                raise InputError(unknown("label", label, (x for own in dims.values() for x in own)))
            chosen[dim] = label
            del dims[dim]
        return replace(self, labels={**self.labels, **chosen})

    def absent(self, name: str) -> Any:
        if (variable := self.variables.get(name)) is None:
            return np.False_
        if any(pair in variable.lacks for pair in self.labels.items()):
            return np.True_
        return self.known(name) & is_undefined(self[name]) if variable.ragged else np.False_

    def varies(self, names: Sequence[str], but: str) -> bool:
        return bool(self._dims(names).keys() & self.labels.keys() - {but})

    def _dims(self, names: Iterable[str]) -> dict[str, Sequence[Label]]:
        return dimensions(self.variables[name] for name in names if name in self.variables)


def declaration(text: str, variables: Variables, kind: type[Expression] = Expression) -> Output:
    """A variable; or an expression as if it were one, with the dimensions that it leaves open."""
    if text in variables and kind is Expression:
        return variables[text]
    expression, dims = kind(text), dict[str, Sequence[Label]]()
    known = {
        dim: Output(dim, dim, {dim: labels}, "str" if isinstance(labels[0], str) else "float64")
        for dim, labels in dimensions(variables.values()).items()
    } | dict(variables)
    if kind is not Expression:
        known.setdefault(WARNED, Output(WARNED, WARNED))
    for name in expression.names:
        if name not in known:
            quotes = "" if kind is Expression else ". Labels need quotes."
            raise InputError(unknown("variable", name, variables) + quotes)

    def example(name: str, labels: Mapping[str, Label]) -> Any:
        dims.update({dim: own for dim, own in known[name].dims.items() if dim not in labels})
        return "" if known[name].dtype == "str" else 1.0

    is_text = expression.gives_text(Scope(variables, example, lambda _: np.False_, {}))
    return Output("expression", text, dims, "str" if is_text else "float64")


def variables_read(
    inputs: Iterable[Input], variables: Variables, *, needed: bool = False
) -> list[str]:
    """The stored variables behind some inputs. Not ``needed`` are those only asked if defined."""
    names: list[str] = []
    for text in (text for text in inputs if isinstance(text, str)):
        if text in variables:
            names.append(text)
        else:
            names += Expression(text).needed if needed else Expression(text).names
    return [name for name in dict.fromkeys(names) if name in variables]


def repeated(value: Any, samples: int) -> NDArray[Any]:
    """A constant as if each sample had it, without the memory for that."""
    return np.broadcast_to(value, (samples, *np.shape(value)))
