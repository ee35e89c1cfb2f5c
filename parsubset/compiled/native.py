"""Pointers, structures and functions for Numba.

The kernel's state is one block of memory that NumPy allocates. Its functions pass pointers into
that block, which compile and run much faster than tuples of arrays and still read as attributes.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Self, TypeVar, get_type_hints

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from parsubset.compiled import numba_internals

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])
Byte = Annotated[int, "eight bits"]
HalfWord = Annotated[int, "32 bits"]
Single = Annotated[float, "32 bits"]


class Pointer(Generic[Item]):
    """In annotations, the address of some numbers: `row[i]` is one and `row + i` its address."""

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Item: ...
        def __setitem__(self, index: int, value: Item) -> None: ...
        def __add__(self, count: int) -> Self: ...


Row = Pointer[float]
Indices = Pointer[int]
Bytes = Pointer[Byte]
HalfWords = Pointer[HalfWord]
Singles = Pointer[Single]


class _PointerType(types.CPointer):
    pass


class _StructType(types.Type):
    def can_convert_to(self, context: Any, other: types.Type) -> Any:
        return numba_internals.SAFE_CONVERSION if other in _BASES[self] else None


@lower_cast(_StructType, _StructType)
def _as_base(context: Any, builder: Any, derived: Any, base: Any, record: Any) -> Any:
    return record


register_model(_PointerType)(models.PointerModel)
register_model(_StructType)(models.OpaqueModel)

ROW = _PointerType(types.float64)
NUMBA_TYPES: dict[Any, types.Type] = {
    int: types.int64,
    bool: types.boolean,
    type(None): types.none,
    float: types.float64,
    Row: ROW,
    Indices: _PointerType(types.int64),
    Bytes: _PointerType(types.int8),
    HalfWords: _PointerType(types.int32),
    Singles: _PointerType(types.float32),
}
_BASES: dict[types.Type, list[types.Type]] = {}
_FIELDS: dict[types.Type, dict[str, types.Type]] = {}


class Struct:
    """A record of eight-byte fields, declared by annotations and passed by address.

    Python fills an array of `dtype`, with an address in each pointer field. In compiled code
    `record + 1` is the next record of that array. A subclass adds fields, and may be passed
    wherever its base may.
    """

    dtype: ClassVar[np.dtype]

    if TYPE_CHECKING:

        def __add__(self, count: int) -> Self: ...

    def __init_subclass__(cls) -> None:
        kinds = get_type_hints(cls, include_extras=True)
        del kinds["dtype"]
        fields = {name: NUMBA_TYPES[int if kind is bool else kind] for name, kind in kinds.items()}
        NUMBA_TYPES[cls] = _StructType(f"{cls.__name__}*")
        _FIELDS[NUMBA_TYPES[cls]] = fields
        _BASES[NUMBA_TYPES[cls]] = [NUMBA_TYPES[base] for base in cls.__mro__[1:-2]]
        cls.dtype = np.dtype(
            [(name, "f8" if kind == types.float64 else "i8") for name, kind in fields.items()]
        )


class Meter(Struct):
    """Compiled code sees neither clock nor signal, so it counts its work and watches a flag."""

    work: int  # roughly in vector operations
    abandoned: bool  # set by another thread; long loops then end early, with no valid result
    ask: int  # the address of a function that may set it, which a long fit calls
    ask_at: int  # once its work has reached this


def opener(struct: type[Item]) -> Callable[[int], Item]:
    """A compiled function that gives the record, or the pointer, at an address."""

    @intrinsic
    def open_at(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

        return NUMBA_TYPES[struct](types.int64), emit

    return open_at


@intrinsic
def address_of(_: Any, pointer: Any) -> Any:
    """A pointer as a whole number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(args[0], context.get_value_type(types.int64))

    return types.int64(pointer), emit


@intrinsic
def call_at(_: Any, function: Any, address: Any, task: Any) -> Any:
    """Call a function of `jit.callback` by its address."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)] * 2)
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), args[1:])

    return types.float64(types.int64, types.int64, types.int64), emit


numba_internals.type_attributes(_StructType, lambda struct, name: _FIELDS[struct].get(name))


def _field(context: Any, builder: Any, struct: _StructType, record: Any, name: str) -> Any:
    offset = context.get_constant(types.int64, 8 * list(_FIELDS[struct]).index(name))
    pointer = context.get_value_type(_FIELDS[struct][name]).as_pointer()
    return builder.bitcast(builder.gep(record, [offset]), pointer)


@lower_getattr_generic(_StructType)
def _get(context: Any, builder: Any, struct: _StructType, record: Any, name: str) -> Any:
    kind = context.get_value_type(_FIELDS[struct][name])
    return builder.load(_field(context, builder, struct, record, name), typ=kind)


@lower_setattr_generic(_StructType)
def _set(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, args[1], given, _FIELDS[struct][name])
    builder.store(value, _field(context, builder, struct, args[0], name))


@type_callable(operator.add)
def _type_advance(_: Any) -> Any:
    def typer(pointer: Any, count: Any) -> Any:
        fits = isinstance(pointer, _PointerType | _StructType) and isinstance(count, types.Integer)
        return pointer if fits else None

    return typer


@lower_builtin(operator.add, _PointerType, types.Integer)
@lower_builtin(operator.add, _StructType, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = context.cast(builder, args[1], signature.args[1], types.int64)
    if fields := _FIELDS.get(signature.args[0]):
        count = builder.mul(count, count.type(8 * len(fields)))
    return builder.gep(args[0], [count])


def compiled(
    function: Function, inline: bool = False, reorder: bool = False, kinds: Any = None
) -> Function:
    """Make a function callable from compiled code, with the types of its annotations or `kinds`.

    It joins its caller's library, which LLVM optimises once. Numba's own decorators would optimise
    it again for every function above it, and double the time of a first run. It may not allocate.
    """
    kinds = kinds or get_type_hints(function, include_extras=True).values()
    *parameters, result = (NUMBA_TYPES[kind] for kind in kinds)
    numba_internals.compile_into_callers(function, parameters, result, inline, reorder)
    return function


def inlined(function: Function) -> Function:
    """As `compiled`, for a function so short that a call would cost as much as its body."""
    return compiled(function, inline=True)


def vectorised(function: Function) -> Function:
    """As `compiled`, for a long loop whose sums LLVM may reorder to use the CPU's own vectors."""
    return compiled(function, reorder=True)
