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

    def along(self, dim: str, names: Sequence[str]) -> Iterator[tuple[Labelled, Any]]:
        having = [self.variables[n] for n in names if n in self.variables]
        if not (having := [variable for variable in having if dim in variable.dims]):
            raise InputError(f"nothing in it varies by {dim}")
        for label in having[0].dims[dim]:
            named = {name: x for name, x in self.named.items() if name != dim}
            scope = replace(self, labels={**self.labels, dim: label}, named=named)
            ragged = [v for v in having if v.ragged and v.dims.keys() <= scope.labels.keys()]
            absent = [is_undefined(scope[v.name]) for v in ragged if not self.blind]
            yield scope, np.any(absent, axis=0)

    def picked(self, name: str, labels: Sequence[Label]) -> Any:
        dims, chosen = dict(self.variables[name].dims) if name in self.variables else {}, {}
        for label in labels:
            dim = next((dim for dim, known in dims.items() if label in known), None)
            if dim is None:
                raise InputError(unknown("label", label, (x for own in dims.values() for x in own)))
            chosen[dim] = label
            del dims[dim]
        return self.read(name, {**self.labels, **chosen})


def declaration(text: str, variables: Variables, kind: type[Expression] = Expression) -> Output:
    """A variable; or an expression as if it were one, with the dimensions that it leaves open."""
    if text in variables and kind is Expression:
        return variables[text]
    expression, dims, ragged = kind(text), dict[str, Sequence[Label]](), False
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
        nonlocal ragged
        left = {dim: own for dim, own in known[name].dims.items() if dim not in labels}
        dims.update(left)
        ragged |= known[name].ragged and (bool(left) or not expression.reduces)
        return "" if known[name].dtype == "str" else 1.0

    is_text = expression.gives_text(Scope(variables, example, {}))
    return Output("expression", text, dims, "str" if is_text else "float64", ragged)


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
