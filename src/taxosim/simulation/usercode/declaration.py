"""``@taxosim.block``: what a user's function says of itself."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar, overload

from taxosim.errors import InputError
from taxosim.simulation.variables import Output

Function = TypeVar("Function", bound=Callable[..., Any])
Outputs = Mapping[str, str] | Iterable[str | Output] | str | Output


@dataclass(frozen=True)
class Declaration:
    """What ``block`` records on a function."""

    outputs: tuple[Output, ...]
    repeatable: bool


@dataclass(frozen=True)
class Vectorised(Declaration):
    """A class of its own, since a frozen function's digest has all its declaration's fields."""

    tile: int
    checked: bool


MAX_TILE = 100_000


@overload
def block(function: Function, /) -> Function: ...
@overload
def block(
    *, outputs: Outputs = (), repeatable: bool = True, tile: int | None = None, checked: bool = True
) -> Callable[[Function], Function]: ...
def block(
    function: Any = None,
    /,
    *,
    outputs: Outputs = (),
    repeatable: bool = True,
    tile: int | None = None,
    checked: bool = True,
) -> Any:
    """Declare a function as a study's generator or as an analysis. It stays a plain function.

    A generator is ``f(rng, *, n, ...)`` and returns the data. An analysis is
    ``f(data, rng, *, level=0.95, ...)``, with or without ``rng``. The other arguments come by name
    from the spec's options, factors and parameters.

    Parameters
    ----------
    function : callable
        Given by the bare form, ``@taxosim.block``.
    outputs : list of names or of Output, or mapping
        The keys of the dictionary that the function returns: names of numbers, a mapping from
        names to descriptions, or ``Output`` objects for arrays and text.
    repeatable : bool, default True
        False if an output is not decided by the data and ``rng``, as a timing is not.
    tile : int, optional
        Makes the block vectorised: it takes up to so many samples of one cell in a call. The
        generator is then ``f(rng, size, *, n, ...)``. Data, outputs and drawn parameters have the
        samples along a first axis.
    checked : bool, default True
        False skips the trial's test that the samples of a tile have no effect on each other.

    Examples
    --------
    >>> @taxosim.block(outputs=["mean"])
    ... def describe(data):
    ...     return {"mean": sum(data) / len(data)}
    >>> describe([1, 2])
    {'mean': 1.5}
    """
    declaration = Declaration(_outputs(outputs), repeatable)
    if tile is not None:
        if not (isinstance(tile, Integral) and 2 <= tile <= MAX_TILE):
            raise InputError(f"tile must be a whole number from 2 to {MAX_TILE:,}, not {tile!r}")
        declaration = Vectorised(declaration.outputs, repeatable, int(tile), bool(checked))

    def declare(function: Any) -> Any:
        if not callable(function):
            raise InputError("give the outputs by keyword: @taxosim.block(outputs=[...])")
        function.taxosim_block = declaration
        return function

    return declare if function is None else declare(function)


def declaration_of(function: Any) -> Declaration | None:
    """What the function declared, if it is a block."""
    return getattr(function, "taxosim_block", None)


def _outputs(outputs: Outputs) -> tuple[Output, ...]:
    if isinstance(outputs, Mapping):
        return tuple(Output(name, long_name) for name, long_name in outputs.items())
    listed = [outputs] if isinstance(outputs, str | Output) else outputs
    return tuple(
        output if isinstance(output, Output) else Output(output, str(output).replace("_", " "))
        for output in listed
    )
