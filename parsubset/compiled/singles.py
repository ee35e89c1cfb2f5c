"""Sixteen single-precision numbers in the place of one vector."""

from typing import Any

from llvmlite import ir
from numba import types

from parsubset.compiled.simd import DOUBLES, LANES, VECTOR, instruction

_SINGLES = ir.VectorType(ir.FloatType(), 2 * LANES)
_HALF = ir.VectorType(ir.FloatType(), LANES)


def _places(first: int, count: int) -> Any:
    return ir.VectorType(ir.IntType(32), count)(list(range(first, first + count)))


@instruction(VECTOR, VECTOR, VECTOR)
def pack_inverses(builder: Any, left: Any, right: Any) -> Any:
    halves = builder.fptrunc(left, _HALF), builder.fptrunc(right, _HALF)
    both = builder.shuffle_vector(*halves, _places(0, 2 * LANES))
    return builder.bitcast(builder.fdiv(_SINGLES([1.0] * 2 * LANES), both), DOUBLES)


@instruction(VECTOR, VECTOR, VECTOR)
def packed_product(builder: Any, *factors: Any) -> Any:
    product = builder.fmul(*(builder.bitcast(factor, _SINGLES) for factor in factors))
    return builder.bitcast(product, DOUBLES)


@instruction(VECTOR, VECTOR)
def packed_root(builder: Any, packed: Any) -> Any:
    kind = ir.FunctionType(_SINGLES, [_SINGLES])
    function = builder.module.declare_intrinsic(f"llvm.sqrt.v{2 * LANES}f32", (), kind)
    return builder.bitcast(builder.call(function, [builder.bitcast(packed, _SINGLES)]), DOUBLES)


@instruction(VECTOR, VECTOR, types.boolean)
def unpack(builder: Any, packed: Any, is_right: Any) -> Any:
    both = builder.bitcast(packed, _SINGLES)
    right, left = (builder.shuffle_vector(both, both, _places(at, LANES)) for at in (LANES, 0))
    return builder.fpext(builder.select(is_right, right, left), DOUBLES)
