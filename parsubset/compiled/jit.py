"""Compiled functions that Python calls, and where their machine code is kept between runs."""

import gc
import hashlib
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba

from parsubset.compiled import numba_internals
from parsubset.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

# Where the compiled code that several solvers call is kept.
SHARED_FOLDERS = [
    Path(__file__).parents[1] / name
    for name in ("compiled", "families", "search", "fitting", "solvers/perspective", "solvers")
]
_CALLBACKS: list[Any] = []  # their code must outlive its callers


def cached(function: Function, from_c: bool = False) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is kept on disk."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=not from_c)(function)
    if folder := _cache_folder(Path(function.__code__.co_filename).parent):
        numba_internals.cache_in(folder, compiled)
    return compiled


def callback(function: Callable[[int, int], float]) -> int:
    """The address at which any kernel can call a function, without being compiled again."""
    dispatcher = cached(function, from_c=True)
    _CALLBACKS.append(dispatcher)
    compile_now(dispatcher, "float64(int64, int64)")
    return numba_internals.c_address(dispatcher)


def compile_now(function: Any, signature: str) -> None:
    """Garbage collection would take a tenth of the time, and find little."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        function.compile(signature)
    finally:
        if collecting:
            gc.enable()


@cache
def _cache_folder(sources: Path) -> Path | None:
    """A writable folder for this code on this CPU, if there is one.

    Its name covers the sources of callees too, since their code is compiled into the caller's.
    """
    cpu, details = numba_internals.target()
    digest = hashlib.sha256(details.encode())
    shared = (path for folder in SHARED_FOLDERS for path in sorted(folder.glob("[!.]*.py")))
    for path in (*sorted(sources.glob("[!.]*.py")), *shared):
        digest.update(path.read_bytes())
    for home in (*numba_internals.cache_homes(), str(sources / "__pycache__")):
        folder = Path(home, f"{__version__}-{cpu}-{digest.hexdigest()[:12]}").absolute()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


def _explain_compiling(function: Callable[..., Any]) -> None:
    if (function.__module__ or "").startswith("parsubset."):
        numba_internals.say_once(
            "parsubset is compiling for this machine; later runs start at once."
        )


numba_internals.on_compile(_explain_compiling)
numba_internals.finish_compiling_before_forks()
