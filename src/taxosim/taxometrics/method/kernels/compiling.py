"""How kernels are compiled, or loaded if this machine has compiled them before."""

import pkgutil
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from taxosim.taxometrics.method.kernels.cache import CHECKS_BOUNDS as CHECKS_BOUNDS
from taxosim.taxometrics.method.kernels.cache import KernelCache, turn_to_compile

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "boundscheck": CHECKS_BOUNDS,
}
_ENTRIES: list[tuple[Any, str]] = []
_LOADING = threading.Lock()
_COMPILING = "Compiling the kernels, once for this machine..."


def _callee(**options: bool) -> Callable[[Function], Function]:
    compiler = numba.njit(no_cpython_wrapper=True, **options, **_OPTIONS)
    return cast(Callable[[Function], Function], compiler)


allocating = _callee()
"""Compiles a function that only other compiled functions call."""
inner = _callee(_nrt=False)
"""The same for one that makes no arrays, and so need not count references to any."""
inlined = _callee(_nrt=False, forceinline=True)
"""Like ``inner``, for a few instructions in the middle of a hot loop."""


def kernel(signature: str) -> Callable[[Function], Function]:
    """Compile a function that Python calls, for exactly these argument types."""

    def decorate(function: Function) -> Function:
        compiled = numba.njit(**_OPTIONS)(function)
        compiled._cache = KernelCache(f"{function.__module__.split('.')[-1]}.{function.__name__}")
        _ENTRIES.append((compiled, signature))

        @wraps(function)
        def call(*args: Any) -> Any:
            if not compiled.overloads:
                load_kernels()
            return compiled(*args)

        call.signature = signature  # type: ignore[attr-defined]
        return cast(Function, call)

    return decorate


def load_kernels() -> None:
    """Load every imported kernel, compiling those that this machine has not seen."""
    with _LOADING:
        wanted = [entry for entry in _ENTRIES if not entry[0].overloads]

        def all_stored() -> bool:
            return all(compiled._cache.stored() for compiled, _ in wanted)

        with ExitStack() as turn:
            if not all_stored():
                turn.enter_context(turn_to_compile())
                if all_stored():  # by another process meanwhile
                    turn.close()
                else:
                    print(_COMPILING, file=sys.stderr, flush=True)
            for compiled, signature in wanted:
                compiled.compile(signature)
                compiled.disable_compile()


@cache
def load_all_kernels() -> None:
    """Load the kernels that are imported late as well, before threads or workers wait for them."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    load_kernels()


def _empty(_: Any, shape: Any, dtype: Any) -> Any:
    """``np.empty`` that starts on a cache line, as vector loads like it, and compiles at once."""
    kind = types.Array(dtype.instance_type, len(shape), "C")

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, args[0]), shape, strict=True)
        sizes = [context.cast(builder, size, each, types.intp) for size, each in given]
        steps = [context.get_constant(types.intp, kind.dtype.bitwidth // 8)]
        for size in reversed(sizes):
            steps.insert(0, builder.mul(size, steps[0]))
        memory = context.nrt.meminfo_alloc_aligned(builder, steps[0], 64)
        array = context.make_array(kind)(context, builder)
        data = builder.bitcast(context.nrt.meminfo_data(builder, memory), array.data.type)
        context.populate_array(
            array, data=data, shape=sizes, strides=steps[1:], itemsize=steps[-1], meminfo=memory
        )
        return array._getvalue()

    return kind(shape, dtype), lower


empty = intrinsic(_empty)
