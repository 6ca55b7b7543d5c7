"""Machine instructions that Numba has no words for. Offsets count an array's elements, and are not checked."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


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


multiply_add: Any = intrinsic(_multiply_add)  # a × b + c, fused where the processor can
load_int32 = _unaligned_load(types.int32)
load_float32 = _unaligned_load(types.float32)
load_uint16 = _unaligned_load(types.uint16)
prefetch: Any = intrinsic(_prefetch)  # only a hint, so any offset is safe
