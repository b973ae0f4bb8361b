"""Short vectors as values inside numba functions.

The kernels work on rows of 16 to 64 numbers, too short for LLVM's loop vectoriser to pay for its
run-time checks. These types are LLVM's own portable vectors, so the same source becomes AVX-512,
AVX2 or NEON instructions. Arithmetic, comparison and bit operators work lane by lane, and a plain
number stands for a vector of copies. Arrays are padded, and ``load``, ``store`` and ``transpose``
check bounds only under ``compiling.CHECKS_BOUNDS``.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from taxosim.taxometrics.method.kernels.compiling import CHECKS_BOUNDS

LANES = 16
REGISTER = 16 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8
"""The numbers that the processor takes at once. Arm takes 4, but has twice AVX2's registers."""
WIDE = 4 * REGISTER
"""For work that would otherwise wait on each result in turn. More would not stay in registers."""

Vector = Any
_INT = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Vector({dtype}, {width})")


@register_model(VectorType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes)
    )


def _spread(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    element = context.cast(builder, value, given, wanted.dtype)
    single = builder.insert_element(empty, element, _INT(0))
    return _shuffle(builder, single, empty, [0] * wanted.width)


def _common(*given: Any) -> VectorType | None:
    vectors = {each for each in given if isinstance(each, VectorType)}
    plain = all(isinstance(each, VectorType | types.Number) for each in given)
    return vectors.pop() if plain and len(vectors) == 1 else None


def _binary(*functions: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> VectorType | None:
        common = _common(left, right)
        return VectorType(types.boolean, common.width) if common and compares else common

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        common = _common(*signature.args)
        assert common is not None
        left, right = (
            _spread(context, builder, value, given, common)
            for value, given in zip(args, signature.args, strict=True)
        )
        return emit(builder, left, right, isinstance(common.dtype, types.Float))

    for function in functions:
        type_callable(function)(lambda _: typer)
        for pair in (
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        ):
            lower_builtin(function, *pair)(lower)


def _instruction(of_floats: str, of_integers: str) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any, floats: bool) -> Any:
        if floats:
            return getattr(builder, of_floats)(left, right, flags=["contract"])
        return getattr(builder, of_integers)(left, right)

    return emit


def _comparison(symbol: str, selects: bool = False) -> Callable[..., Any]:
    def emit(builder: Any, left: Any, right: Any, floats: bool) -> Any:
        mask = (builder.fcmp_ordered if floats else builder.icmp_unsigned)(symbol, left, right)
        return builder.select(mask, left, right) if selects else mask

    return emit


def minimum(left: Vector, right: Vector) -> Vector:
    """The smaller value in each lane."""
    return np.minimum(left, right)


def maximum(left: Vector, right: Vector) -> Vector:
    """The larger value in each lane."""
    return np.maximum(left, right)


_binary(operator.add, operator.iadd, emit=_instruction("fadd", "add"))
_binary(operator.sub, operator.isub, emit=_instruction("fsub", "sub"))
_binary(operator.mul, operator.imul, emit=_instruction("fmul", "mul"))
_binary(operator.truediv, emit=_instruction("fdiv", ""))
_binary(operator.and_, operator.iand, emit=_instruction("", "and_"))
_binary(operator.or_, emit=_instruction("", "or_"))
_binary(operator.xor, operator.ixor, emit=_instruction("", "xor"))
_binary(operator.lshift, emit=_instruction("", "shl"))
_binary(operator.rshift, emit=_instruction("", "lshr"))
_binary(operator.lt, emit=_comparison("<"), compares=True)
_binary(operator.gt, emit=_comparison(">"), compares=True)
_binary(minimum, emit=_comparison("<", selects=True))
_binary(maximum, emit=_comparison(">", selects=True))


def _pointer(context: Any, builder: Any, array: Any, index: Any, given: Any, count: int) -> Any:
    """The address of ``array[index]``; ``given`` has the two arguments' types.

    ``count`` is how many values will be touched from there along the last axis.
    """
    many = isinstance(given[1], types.BaseTuple)
    values = cgutils.unpack_tuple(builder, index) if many else [index]
    kinds = list(given[1]) if many else [given[1]]
    assert given[0].layout == "C"
    assert given[0].ndim == len(values)
    indices = [context.cast(builder, *pair, types.intp) for pair in zip(values, kinds, strict=True)]
    view = context.make_array(given[0])(context, builder, array)
    if CHECKS_BOUNDS:
        sizes = cgutils.unpack_tuple(builder, view.shape)
        last = builder.add(indices[-1], indices[-1].type(count - 1))
        for at, size in zip([*indices, last], [*sizes, sizes[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, at, size)
    return cgutils.get_item_pointer(context, builder, given[0], view, indices)


def _load(context: Any, builder: Any, vector: VectorType, args: Any, given: Any) -> Any:
    address = _pointer(context, builder, args[0], args[1], given, vector.width)
    pointer = context.get_value_type(vector).as_pointer()
    return builder.load(builder.bitcast(address, pointer), align=4)


def _loader(width: int) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _load(context, builder, signature.return_type, args, signature.args)

        return VectorType(array.dtype, width)(array, index), lower

    return intrinsic(load)


def _filler(width: int) -> Any:
    def full(_: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _spread(context, builder, args[0], signature.args[0], signature.return_type)

        return VectorType(types.float32, width)(value), lower

    return intrinsic(full)


load, load_wide = _loader(LANES), _loader(WIDE)
full, full_double, full_wide = map(_filler, (LANES, 2 * LANES, WIDE))
full_narrow = full_wide if REGISTER == 16 else full
"""An eighth of all registers, for loops that hold many vectors."""


def _load_like(_: Any, model: Any, array: Any, index: Any) -> Any:
    """Load a vector as wide as ``model``, so that one function serves several widths."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, model, args[1:], signature.args[1:])

    return model(model, array, index), lower


def _zeros_like(_: Any, vector: Any) -> Any:
    return vector(vector), lambda context, *_: context.get_constant_null(vector)


def _lanes(_: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.width)


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _pointer(context, builder, args[0], args[1], signature.args, vector.width)
        # In parts: LLVM would hand a whole one on to a narrower load number by number.
        for first in range(0, vector.width, REGISTER):
            part = _shuffle(builder, args[2], args[2], list(range(first, first + REGISTER)))
            target = builder.gep(address, [_INT(first)])
            builder.store(part, builder.bitcast(target, part.type.as_pointer()), align=4)
        return context.get_dummy_value()

    return (types.none(array, index, vector), lower) if vector.dtype == array.dtype else None


def _where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    common = _common(chosen, other) or VectorType(types.float32, mask.width)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        both = (_spread(context, builder, args[i], signature.args[i], common) for i in (1, 2))
        return builder.select(args[0], *both)

    return common(mask, chosen, other), lower


def _unary(dtype: Any, emit: Callable[..., Any]) -> Any:
    def apply(_: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, args[0], context.get_value_type(signature.return_type))

        return VectorType(dtype or vector.dtype, vector.width)(vector), lower

    return intrinsic(apply)


def _llvm_function(name: str) -> Any:
    def emit(builder: Any, value: Any, vector: Any) -> Any:
        full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector])
        function = cgutils.get_or_insert_function(builder.module, kind, full_name)
        return builder.call(function, [value])

    return _unary(None, emit)


def _reduction(emit: Callable[..., Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low, high = (
                    _shuffle(builder, value, value, list(range(start, start + half)))
                    for start in (0, half)
                )
                value = emit(builder, low, high, True)
            return builder.extract_element(value, _INT(0))

        return vector.dtype(vector), lower

    return intrinsic(reduce)


def _cumulative(_: Any, vector: Any) -> Any:
    """The running sums across the lanes of whole numbers, and the last of them."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, zeros = args[0], ir.Constant(args[0].type, None)
        for shift in 1, 2, 4, 8:
            lanes = list(range(LANES - shift, 2 * LANES - shift))
            value = builder.add(value, _shuffle(builder, zeros, value, lanes))
        last = builder.extract_element(value, _INT(LANES - 1))
        return context.make_tuple(builder, signature.return_type, [value, last])

    return types.Tuple([vector, vector.dtype])(vector), lower


def _transposed(builder: Any, tile: list[Any]) -> list[Any]:
    """By shuffles that are one instruction each: within fours of lanes, and then between them."""
    size = len(tile)
    for bit in (1 << power for power in range(size.bit_length() - 1)):
        low = [size + i - bit if i & bit else i for i in range(size)]
        high = [size + i if i & bit else i + bit for i in range(size)]
        if bit == 1:
            low = [i // 4 * 4 + i % 4 // 2 + size * (i & 1) for i in range(size)]
            high = [i + 2 for i in low]
        for i in (i for i in range(size) if not i & bit):
            pair = tile[i], tile[i + bit]
            tile[i], tile[i + bit] = (_shuffle(builder, *pair, each) for each in (low, high))
    # Interleaving has left the two middle rows of each four in each other's place.
    return [tile[i ^ 3 if i % 4 in (1, 2) else i] for i in range(size)]


def _transpose(_: Any, source: Any, start: Any, by: Any, target: Any, place: Any, step: Any) -> Any:
    """Write the 16 × 16 tile at ``source[start]``, transposed, at ``target[place]``.

    Its rows start ``by`` values apart in the source, and ``step`` apart in the target.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def rows(first: int) -> list[Any]:
            (array, index, apart), given = args[first : first + 3], signature.args[first:]
            corner = _pointer(context, builder, array, index, given, LANES)
            starts = [builder.gep(corner, [builder.mul(apart, apart.type(i))]) for i in range(16)]
            if CHECKS_BOUNDS:
                view = context.make_array(given[0])(context, builder, array)
                last, zero = (
                    builder.ptrtoint(each, apart.type) for each in (starts[-1], view.data)
                )
                reach = builder.add(
                    builder.sdiv(builder.sub(last, zero), last.type(4)), last.type(15)
                )
                cgutils.do_boundscheck(context, builder, reach, view.nitems)
            return starts

        def part(row: Any, first: int) -> Any:
            kind = ir.VectorType(ir.FloatType(), REGISTER).as_pointer()
            return builder.bitcast(builder.gep(row, [_INT(first)]), kind)

        sources, targets = rows(0), rows(3)
        for top, left in product(range(0, LANES, REGISTER), repeat=2):
            tile = [builder.load(part(row, left), align=4) for row in sources[top:][:REGISTER]]
            for value, row in zip(_transposed(builder, tile), targets[left:], strict=False):
                builder.store(value, part(row, top), align=4)
        return context.get_dummy_value()

    return types.none(source, start, types.intp, target, place, types.intp), lower


store, where, transpose = intrinsic(_store), intrinsic(_where), intrinsic(_transpose)
load_like, zeros_like, lanes = intrinsic(_load_like), intrinsic(_zeros_like), intrinsic(_lanes)
cumulative = intrinsic(_cumulative)
sqrt, absolute = _llvm_function("sqrt"), _llvm_function("fabs")
to_float = _unary(types.float32, ir.IRBuilder.sitofp)
to_integer = _unary(types.uint32, ir.IRBuilder.fptosi)
float_bits = _unary(types.uint32, ir.IRBuilder.bitcast)
bits_float = _unary(types.float32, ir.IRBuilder.bitcast)
low_bits = _unary(types.uint32, ir.IRBuilder.trunc)
total = _reduction(_instruction("fadd", ""))
least = _reduction(_comparison("<", selects=True))
most = _reduction(_comparison(">", selects=True))
