"""What the solvers need of Numba. If an upgrade breaks one of these, see numba_internals.py."""

import re
from pathlib import Path

import numba
import numpy as np
import pytest

import parsubset
from parsubset.compiled import vector_math
from parsubset.compiled.memory import Record
from parsubset.compiled.native import Row, Struct, compiled, opener
from parsubset.compiled.rows import dot
from parsubset.compiled.simd import LANES, load, store


class Base(Struct):
    count: int
    values: Row


class Derived(Base):
    square: float


open_derived = opener(Derived)


@compiled
def squared_length(base: Base) -> float:
    return dot(base.values, base.values, base.count)


def record_of(values, count):
    record = Record(Derived)
    record.set(count=count, values=np.array(values, float))
    return record


def test_numba_passes_records_by_address_to_functions_compiled_into_their_caller():
    @numba.njit
    def call(address):
        record = open_derived(address)
        record.square = squared_length(record)

    record = record_of([1, 2, 3, *[np.nan] * 13], 3)
    call(record.address)
    assert record.fields["square"] == 14


@pytest.mark.parametrize(
    ("name", "values"),
    [("exp", np.linspace(-700, 700, 4000)), ("log1p", np.geomspace(1e-300, 1, 4000) ** 0.1)],
)
def test_vector_functions_are_numpys_to_rounding(name, values):
    function = getattr(vector_math, name)

    @numba.njit
    def apply(address):
        record = open_derived(address)
        for at in range(0, record.count, LANES):
            store(record.values + at, function(load(record.values + at)))

    record = record_of(values, len(values))
    apply(record.address)
    np.testing.assert_allclose(record.arrays["values"], getattr(np, name)(values), rtol=1e-15)


def test_one_module_uses_numbas_internals():
    sources = Path(parsubset.__file__).parent.rglob("*.py")
    users = [
        path.name for path in sources if re.search(r"numba\.(core|misc)", path.read_text("utf-8"))
    ]
    assert users == ["numba_internals.py"]
