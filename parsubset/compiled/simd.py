"""An eight-lane vector of doubles for Numba, which LLVM lowers to what the CPU has.

Rows here hold 10 to 100 numbers, too short for the auto-vectoriser's loop prologues to pay.
Every row is padded, so a loop may run over its end; what the spare lanes hold is arbitrary.
In arithmetic, a number stands for a vector that has it in every lane.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from parsubset.compiled.native import NUMBA_TYPES, ROW, inlined

LANES = 8
DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_LANE_NUMBERS = ir.VectorType(ir.IntType(64), LANES)(list(range(LANES)))
_INT, _FLOAT = types.int64, types.float64


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, DOUBLES)


if TYPE_CHECKING:
    Vector = Any
else:

    class Vector:
        """In annotations, the type of a vector."""


NUMBA_TYPES[Vector] = VECTOR = _VectorType("float64x8")


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM instructions into one that compiled code can call."""

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = []
            for value, given, wanted in zip(args, signature.args[0], parameters, strict=False):
                if wanted != VECTOR:
                    values.append(context.cast(builder, value, given, wanted))
                elif given != VECTOR:
                    values.append(_spread(builder, context.cast(builder, value, given, _FLOAT)))
                else:
                    values.append(value)
            return emit(builder, *values)

        def typer(_: Any, *args: Any) -> Any:
            def unpack(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                items = [builder.extract_value(packed[0], i) for i in range(len(parameters))]
                return lower(context, builder, signature, items)

            return result(types.StarArgTuple.from_types(args)), unpack

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return define


@instruction(VECTOR, ROW)
def load(builder: Any, row: Any) -> Any:
    return builder.load(builder.bitcast(row, DOUBLES.as_pointer()), typ=DOUBLES, align=8)


@instruction(types.void, ROW, VECTOR)
def store(builder: Any, row: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(row, DOUBLES.as_pointer()), align=8)


@instruction(VECTOR, VECTOR)
def splat(builder: Any, value: Any) -> Any:
    return value


@instruction(VECTOR, VECTOR, _INT, VECTOR)
def pad(builder: Any, value: Any, count: Any, filler: Any) -> Any:
    """`value` in the first `count` lanes, and `filler` in the others."""
    inside = builder.icmp_signed("<", _LANE_NUMBERS, _spread(builder, count))
    return builder.select(inside, value, filler)


@instruction(VECTOR, VECTOR, _INT, VECTOR)
def put(builder: Any, value: Any, lane: Any, entry: Any) -> Any:
    """`value` with `entry` in one lane. A scalar store would stall the next vector load."""
    chosen = builder.icmp_signed("==", _LANE_NUMBERS, _spread(builder, lane))
    return builder.select(chosen, entry, value)


@instruction(VECTOR, VECTOR, VECTOR, VECTOR, VECTOR)
def if_below(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left < right, and `otherwise` in the rest."""
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@instruction(VECTOR, VECTOR, VECTOR)
def larger(builder: Any, left: Any, right: Any) -> Any:
    """The larger in each lane; `right` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@instruction(VECTOR, VECTOR, VECTOR)
def smaller(builder: Any, left: Any, right: Any) -> Any:
    """The smaller in each lane; `right` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@instruction(VECTOR, VECTOR)
def root(builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(DOUBLES, [DOUBLES])
    return builder.call(
        builder.module.declare_intrinsic(f"llvm.sqrt.v{LANES}f64", (), kind), [value]
    )


@instruction(VECTOR, VECTOR)
def power_of_two(builder: Any, value: Any) -> Any:
    """2 to the power of the whole number in each lane's last bits."""
    whole = _LANE_NUMBERS.type
    exponent = builder.add(builder.bitcast(value, whole), whole([1023] * LANES))
    return builder.bitcast(builder.shl(exponent, whole([52] * LANES)), DOUBLES)


@instruction(VECTOR, VECTOR)
def exponent_of(builder: Any, value: Any) -> Any:
    """The whole part of each positive lane's logarithm to base 2."""
    whole = _LANE_NUMBERS.type
    biased = builder.lshr(builder.bitcast(value, whole), whole([52] * LANES))
    return builder.sitofp(builder.sub(biased, whole([1023] * LANES)), DOUBLES)


@inlined
def absolute(value: Vector) -> Vector:
    return larger(value, 0.0 - value)


@instruction(_INT, VECTOR, VECTOR)
def not_above(builder: Any, left: Any, right: Any) -> Any:
    """One bit a lane, set unless left > right. So NaN sets it."""
    bits = builder.bitcast(builder.fcmp_unordered("<=", left, right), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@instruction(_INT, _INT)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


def _fold(builder: Any, value: Any, pair: Callable[[Any, Any], Any]) -> Any:
    for step in (4, 2, 1):
        order = ir.VectorType(ir.IntType(32), LANES)([lane ^ step for lane in range(LANES)])
        value = pair(value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, ir.IntType(32)(0))


@instruction(_FLOAT, VECTOR)
def total(builder: Any, value: Any) -> Any:
    return _fold(builder, value, builder.fadd)


@instruction(_FLOAT, VECTOR)
def largest(builder: Any, value: Any) -> Any:
    return _fold(builder, value, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _define_operator(python_operator: Any, name: str) -> None:
    @type_callable(python_operator)
    def _type(_: Any) -> Any:
        return lambda left, right: VECTOR if VECTOR in (left, right) else None

    @lower_builtin(python_operator, _VectorType, _VectorType)
    @lower_builtin(python_operator, _VectorType, types.Float)
    @lower_builtin(python_operator, types.Float, _VectorType)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, name)(*(_spread(builder, a) for a in args), flags=("contract",))


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
