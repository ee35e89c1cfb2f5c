"""NumPy's functions for short vectors, so that one formula serves arrays and compiled code."""

import math
import sys
from functools import cache
from types import FunctionType
from typing import Any, get_args, get_type_hints

from numba.types import UniTuple

from parsubset.compiled.native import NUMBA_TYPES, compiled, inlined
from parsubset.compiled.simd import Vector, exponent_of, if_below, larger, power_of_two, smaller

LARGEST_EXPONENT = 700.0
# Adding this rounds a number to a whole one, which its last bits then hold.
ROUNDER = 1.5 * 2.0**52
# log 2 in two parts, of which the first has few enough bits that its multiples are exact.
LOG_2_HIGH = float.fromhex("0x1.62e42fee00000p-1")
LOG_2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
LOG_2, LOG2_E, ROOT_2 = math.log(2), math.log2(math.e), math.sqrt(2)


@inlined
def exp(x: Vector) -> Vector:
    """By Taylor's series, once whole powers of two are taken out."""
    x = smaller(larger(x, -LARGEST_EXPONENT), LARGEST_EXPONENT)
    shifted = x * LOG2_E + ROUNDER
    twos = shifted - ROUNDER
    r = x - twos * LOG_2_HIGH - twos * LOG_2_LOW
    square = r * r
    even = 1 / 24 + square * (
        1 / 720 + square * (1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600)))
    )
    odd = 1 / 120 + square * (
        1 / 5040 + square * (1 / 362880 + square * (1 / 39916800 + square * (1 / 6227020800)))
    )
    return (1.0 + (r + square * (0.5 + r * (1 / 6) + square * (even + r * odd)))) * power_of_two(
        shifted
    )


@inlined
def exp_above(x: Vector) -> Vector:
    """Up to 2% too much, and never too little, for x below the largest exponent."""
    x = smaller(larger(x, -LARGEST_EXPONENT), LARGEST_EXPONENT)
    shifted = x * LOG2_E + ROUNDER
    r = x - (shifted - ROUNDER) * LOG_2
    return (1.000001 + r * (1.0 + 0.565 * r)) * power_of_two(shifted)


@inlined
def log1p(x: Vector) -> Vector:
    """For x from 0 to 1, by the series of 2·artanh."""
    halved = if_below(ROOT_2 - 1, x, 1.0, 0.0)
    s = (x - halved) / (x + 2.0 + halved)
    t = s * s
    t2 = t * t
    even = 1 / 3 + t2 * (1 / 7 + t2 * (1 / 11 + t2 * (1 / 15 + t2 * (1 / 19))))
    odd = 1 / 5 + t2 * (1 / 9 + t2 * (1 / 13 + t2 * (1 / 17 + t2 * (1 / 21))))
    return 2.0 * (s + s * t * (even + t * odd)) + halved * LOG_2


@inlined
def log(x: Vector) -> Vector:
    """For positive x."""
    twos = exponent_of(x)
    return twos * LOG_2 + log1p(x * power_of_two(ROUNDER - twos) - 1.0)


@inlined
def heaviside(x: Vector, at_zero: float) -> Vector:
    return if_below(x, 0.0, 0.0, if_below(0.0, x, 1.0, at_zero))


@inlined
def where(flag: Vector, then: Vector, otherwise: Vector) -> Vector:
    return if_below(0.0, flag, then, otherwise)


maximum = larger


@cache
def for_vectors(formula: Any) -> Any:
    """A NumPy function from arrays to a tuple of them, compiled with this module in NumPy's place.

    It may use its module's constants, and call other such functions.
    """
    used = formula.__globals__.keys() & formula.__code__.co_names
    names = {name: formula.__globals__[name] for name in used} | {"np": sys.modules[__name__]}
    names |= {name: for_vectors(value) for name, value in names.items() if callable(value)}
    twin = FunctionType(formula.__code__, names | {"__name__": formula.__module__})
    result = get_type_hints(formula)["return"]
    NUMBA_TYPES[result] = UniTuple(NUMBA_TYPES[Vector], len(get_args(result)))
    return compiled(twin, inline=True, kinds=(*[Vector] * formula.__code__.co_argcount, result))
