"""Compiled functions that Python calls, and where their machine code is kept between runs."""

import hashlib
import logging
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import binding
from numba.core import event
from numba.misc.appdirs import user_cache_dir

from parsubset.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

# Where the compiled code that several solvers call is kept.
SHARED_FOLDERS = [
    Path(__file__).parents[1] / name
    for name in ("compiled", "families", "search", "solvers/perspective", "solvers/newton")
]


def cached(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is kept on disk."""
    folder = _cache_folder(Path(function.__code__.co_filename).parent)
    # Numba reads this setting once, as it decorates.
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        return numba.njit(cache=bool(folder), **options)(function)
    finally:
        numba.config.CACHE_DIR = usual


@cache
def _cache_folder(sources: Path) -> str:
    """A writable folder for this code on this CPU, or "" where there is none.

    Numba would miss a change to a callee in another file, and nodes with different CPUs would
    race on one index, so both are part of the folder's name.
    """
    cpu = numba.config.CPU_NAME or binding.get_host_cpu_name()
    features = numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
    digest = hashlib.sha256(f"{features} {numba.__version__}".encode())
    for folder in (sources, *SHARED_FOLDERS):
        for path in sorted(folder.glob("*.py")):
            digest.update(path.read_bytes())
    homes = numba.config.CACHE_DIR, user_cache_dir("parsubset", False), sources / "__pycache__"
    for home in filter(None, homes):
        folder = Path(home, f"{__version__}-{cpu}-{digest.hexdigest()[:12]}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return str(folder)
    return ""


class _CompileNotice(event.Listener):
    """Explains the pause of a first run. Numba sends this event only when its cache misses."""

    said = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if not self.said and module.startswith("parsubset."):
            self.said = True
            notice = "parsubset is compiling for this machine; later runs start at once."
            logging.getLogger("parsubset").warning(notice)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
