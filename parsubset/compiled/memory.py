"""The Python side of a `Struct`: a record, and the memory that its pointers point into."""

import ctypes
import mmap
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.native import Struct
from parsubset.compiled.simd import LANES

# Touching fresh pages would take a third of a small search, so blocks up to 32 MB are used again.
REUSED_DOUBLES = 2**22
WATCH_SECONDS = 0.05
_free_blocks: list[Floats] = []


def stride_for(count: int) -> int:
    """The distance between rows of this length, with room for a loop to run over the end.

    An odd number of cache lines spreads a matrix's rows over the cache's sets.
    """
    return LANES * ((count // LANES + 2) | 1)


def aligned(shape: tuple[int, int]) -> Floats:
    """Zeros that start on a cache line, which vector loads then never straddle."""
    block = np.zeros(shape[0] * shape[1] + LANES)
    first = -block.ctypes.data % (8 * LANES) // 8
    return block[first : first + shape[0] * shape[1]].reshape(shape)


class Record:
    """One record of a `Struct`, which keeps alive the arrays that it points to."""

    def __init__(self, struct: type[Struct]) -> None:
        self._array = np.zeros(1, struct.dtype)
        self.fields = self._array[0]
        self.address: int = self._array.ctypes.data
        self.arrays: dict[str, Any] = {}
        self.errors: list[BaseException] = []  # of Python callbacks, which cannot raise them
        self._blocks: list[Any] = []

    def set(self, **fields: Any) -> None:
        """Set numbers, and point the other fields at arrays or records."""
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self.arrays[name] = value = np.ascontiguousarray(value)
                value = value.ctypes.data
            elif isinstance(value, Record):
                self.arrays[name], value = value, value.address
            self.fields[name] = value

    def allocate(self, zeroed: dict[str, int], raw: dict[str, int]) -> None:
        """Point each field at so many eight-byte numbers. The `raw` ones have arbitrary content.

        They come from one block, of which pages that are never touched cost nothing.
        """
        lengths = {name: -(-count // LANES) * LANES for name, count in (zeroed | raw).items()}
        self._blocks.append(block := self._borrow(sum(lengths.values()) + 2 * LANES))
        block[: sum(lengths[name] for name in zeroed)] = 0
        base, start = block.ctypes.data, 0
        for name, length in lengths.items():
            self.fields[name] = base + 8 * start
            self.arrays[name] = block[start : start + length]
            start += length

    def python_callback(self, function: Callable[[int], float | None]) -> int:
        """Where `call_at` reaches a function of its task. An error abandons this `Meter`."""
        errors, fields = self.errors, self.fields

        @ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)
        def guarded(_: int, task: int) -> float:
            try:
                return function(task) or 0.0
            except BaseException as error:
                errors.append(error)
                fields["abandoned"] = True
                return np.inf

        self._blocks.append(guarded)
        return ctypes.cast(guarded, ctypes.c_void_p).value or 0

    def watch(self, work: Callable[[], Any], abandoned: Callable[[], bool]) -> Any:
        """Do the work in another thread, and abandon this `Meter` as soon as nobody waits."""
        with ThreadPoolExecutor(1) as thread:
            call = thread.submit(work)
            try:
                while not (wait([call], WATCH_SECONDS).done or abandoned()):
                    pass
            finally:
                if not call.done():
                    self.fields["abandoned"] = True
        return call.result()

    def _borrow(self, doubles: int) -> Floats:
        if doubles > REUSED_DOUBLES:
            return aligned((1, doubles))[0]
        try:
            block = _free_blocks.pop()
        except IndexError:
            # NumPy would ask for huge pages, of which a small search would use little.
            block = np.frombuffer(mmap.mmap(-1, 8 * REUSED_DOUBLES, access=mmap.ACCESS_COPY))
        weakref.finalize(self, _free_blocks.append, block)
        return block


def addresses_of(rows: Floats) -> np.ndarray:
    return rows.ctypes.data + rows.strides[0] * np.arange(len(rows))
