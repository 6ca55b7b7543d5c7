"""Machine instructions that Numba has no words for. Offsets count an array's elements, and are not checked."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 8


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _unaligned_load(kind: Any) -> Any:
    def load(_: Any, raw: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = context.get_value_type(kind).as_pointer()
            return builder.load(builder.bitcast(_address(context, builder, signature, arguments), pointer), align=1)

        return kind(raw, types.int64), generate

    return intrinsic(load)


def _prefetch(_: Any, raw: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])  # to read, into the second level, as data

    return types.void(raw, types.int64), generate


def _multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.f64"), arguments)

    return types.float64(a, b, c), generate


def _transpose(_: Any, source: Any, start: Any, pitch: Any, target: Any, target_start: Any, target_pitch: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lines(first: int) -> list[Any]:
            kind, (array, offset, step) = signature.args[first], arguments[first : first + 3]
            data = context.make_array(kind)(context, builder, array).data
            places = (builder.add(offset, builder.mul(step, step.type(line))) for line in range(BLOCK))
            return [builder.bitcast(builder.gep(data, [place]), vector.as_pointer()) for place in places]

        vector, choice = ir.VectorType(ir.FloatType(), BLOCK), ir.VectorType(ir.IntType(32), BLOCK)
        values = [builder.load(line, align=4) for line in lines(0)]
        for bit in (1, 2, 4):  # swap that bit of the line's number with the same bit of the place in it
            low = [BLOCK + k - bit if k & bit else k for k in range(BLOCK)]
            high = [k + bit for k in low]
            values = [
                builder.shuffle_vector(values[k & ~bit], values[k | bit], choice(high if k & bit else low))
                for k in range(BLOCK)
            ]
        for value, line in zip(values, lines(3), strict=True):
            builder.store(value, line, align=4)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), generate


transpose_block: Any = intrinsic(_transpose)  # BLOCK × BLOCK float32, from and to (array, start, pitch)
multiply_add: Any = intrinsic(_multiply_add)  # a × b + c, fused where the processor can
load_int32 = _unaligned_load(types.int32)
load_float32 = _unaligned_load(types.float32)
load_uint16 = _unaligned_load(types.uint16)
prefetch: Any = intrinsic(_prefetch)  # only a hint, so any offset is safe
