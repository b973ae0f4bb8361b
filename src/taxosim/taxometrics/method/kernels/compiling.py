"""How kernels are compiled, or loaded if this machine has compiled them before."""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache, wraps
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic
from numpy.typing import NDArray

from taxosim.taxometrics.method.kernels.cache import CHECKS_BOUNDS as CHECKS_BOUNDS
from taxosim.taxometrics.method.kernels.cache import KernelCache, turn_to_compile

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]
Whole = int | np.int64
"""A callee is compiled for each type that it gets, and a plain 0 is a type of its own."""

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "boundscheck": CHECKS_BOUNDS,
}
_KERNELS: dict[str, list[tuple[Any, str]]] = {}
"""Each imported module's kernels, with their signatures."""
_LOADING = threading.Lock()
_QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_MOST_PROCESSES = 4
"""More would only wait for the largest kernel."""


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleeCompiler(Compiler):  # type: ignore[misc]
    """Leaves optimising and machine code to the calling kernel, which would repeat both."""

    def __init__(self, typing: Any, target: Any, _: None, *others: Any) -> None:
        super().__init__(typing, target, _Unfinished(target.codegen(), "callee"), *others)
        self.state.targetctx.get_executable = lambda *_: [].clear  # a key, and never called


def _callee(**options: bool) -> Callable[[Function], Function]:
    own = {"no_cpython_wrapper": True, "pipeline_class": _CalleeCompiler, **options}
    return cast(Callable[[Function], Function], numba.njit(**own, **_OPTIONS))


allocating = _callee()
"""Compiles a function that only other compiled functions call."""
inner = _callee(_nrt=False)
"""The same for one that makes no arrays, and so need not count references to any."""
inlined = _callee(_nrt=False, forceinline=True)
"""Like ``inner``, for the middle of a hot loop, and for vectors as arguments."""


def kernel(signature: str) -> Callable[[Function], Function]:
    """Compile a function that Python calls, for exactly these argument types."""

    def decorate(function: Function) -> Function:
        compiled, module = numba.njit(**_OPTIONS)(function), function.__module__.split(".")[-1]
        compiled._cache = KernelCache(f"{module}.{function.__name__}")
        _KERNELS.setdefault(module, []).append((compiled, signature))

        @wraps(function)
        def call(*args: Any) -> Any:
            if not compiled.overloads:
                load_kernels(module)
            return compiled(*args)

        call.signature = signature  # type: ignore[attr-defined]
        return cast(Function, call)

    return decorate


@cache
def load_kernels(*modules: str, cores: int = 1) -> None:
    """Load these modules' kernels, and compile those that this machine has not seen, in order."""
    kernels = _kernels_of(modules)

    def missing() -> list[int]:
        return [at for at, (compiled, _) in enumerate(kernels) if not compiled._cache.stored()]

    with _LOADING:
        if missing():
            with turn_to_compile():
                if places := missing():  # unless another process has compiled them meanwhile
                    _announce()
                    _compile_together(modules, places, cores)
        for compiled, signature in kernels:
            if not compiled.overloads:
                compiled.compile(signature)
            compiled.disable_compile()


def _kernels_of(modules: Sequence[str]) -> list[tuple[Any, str]]:
    for module in modules:
        import_module(f"{__package__}.{module}")
    return [each for module in dict.fromkeys(modules) for each in _KERNELS[module]]


@cache
def _announce() -> None:
    print("Compiling what this needs, once for this machine...", file=sys.stderr, flush=True)


def _compile_together(modules: Sequence[str], places: list[int], cores: int) -> None:
    """Other processes take kernels from the same queue as this one, and put them in the cache."""
    queue, end = os.pipe()
    os.write(end, bytes(places))
    os.close(end)
    # This process waits for the others, so they leave without tidying up their memory.
    script = f"import os, sys, {__name__} as it; it._compile(sys.argv[1:], 0); os._exit(0)"
    command = [sys.executable, "-P", "-c", script, *modules]
    same_path = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with ExitStack() as stack:
        stack.callback(os.close, queue)
        for _ in range(1, min(cores, len(places), _MOST_PROCESSES)):
            with suppress(OSError):  # what no other process takes is left for this one
                stack.enter_context(subprocess.Popen(command, stdin=queue, env=same_path, **_QUIET))
        _compile(modules, queue)


def _compile(modules: Sequence[str], queue: int) -> None:
    kernels, collecting = _kernels_of(modules), gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and few of them are garbage
    try:
        while place := os.read(queue, 1):
            compiled, signature = kernels[place[0]]
            compiled.compile(signature)
    finally:
        if collecting:
            gc.enable()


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


empty: Callable[[tuple[Whole, ...], type], Array] = intrinsic(_empty)
