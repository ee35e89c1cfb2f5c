"""All use of Numba's internals. tests/compiled shows what an upgrade breaks."""

import hashlib
import logging
import os
import pickle
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numba
from llvmlite import binding
from numba.core import caching, compiler, compiler_lock, event, serialize, sigutils
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import lower_builtin
from numba.misc.appdirs import user_cache_dir

from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically

CHECKSUM_BYTES = hashlib.sha256().digest_size
SAFE_CONVERSION = Conversion.safe


def type_attributes(kind: type, type_of: Callable[[Any, str], Any]) -> None:
    """Let a function give the type of each attribute of these Numba types."""

    @templates.infer_getattr
    class Attributes(templates.AttributeTemplate):
        key = kind

        def generic_resolve(self, owner: Any, name: str) -> Any:
            return type_of(owner, name)


def compile_into_callers(
    function: Callable[..., Any], parameters: list[Any], result: Any, inline: bool, reorder: bool
) -> None:
    """Compile a function into the library of each that calls it, with no wrapper of its own."""
    descriptors: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    template = templates.make_concrete_template(function.__name__, function, [result(*parameters)])
    templates.infer_global(function, numba.types.Function(template))

    @lower_builtin(function, *parameters)
    def _call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        library = context.active_code_library
        if library not in descriptors:
            _optimise_once(library)
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.no_rewrites = True
            flags.error_model, flags.forceinline = "numpy", inline
            flags.fastmath = {"contract", "reassoc", "nsz"} if reorder else {"contract"}
            descriptors[library] = compiler.compile_extra(
                context.typing_context, context, function, parameters, result, flags, {}, library
            ).fndesc
        return context.call_internal(builder, descriptors[library], signature, args)


def _optimise_once(library: Any) -> None:
    """Numba optimises three times, to remove reference counts, of which this code has none."""
    codegen = library.codegen

    def prepare(module: Any) -> None:
        module.data_layout = codegen._data_layout

    def optimise() -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        tuning.loop_unrolling = False  # the loops are short, or unrolled by hand
        builder = binding.create_pass_builder(codegen._tm, tuning)
        builder.getModulePassManager().run(library._final_module, builder)

    library._optimize_functions, library._optimize_final_module = prepare, optimise


class CheckedCache(caching.NullCache):
    """A function's machine code on disk: a file for each signature, which starts with a checksum.

    Numba's own cache runs whatever bytes it finds, and processes race on its index.
    """

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._function, self._folder = function, folder

    @property
    def cache_path(self) -> str:
        return str(self._folder)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None to have it compiled and saved again."""
        context.refresh()
        path = self._path(signature)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        payload = content[CHECKSUM_BYTES:]
        if content[:CHECKSUM_BYTES] != _checksum(path, payload):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            say_once(f"{self._function.__name__} has dynamic globals, so every run compiles it.")
            return
        path, payload = self._path(signature), serialize.dumps(compiled._reduce())
        try:
            write_atomically(path, _checksum(path, payload) + payload)
        except (InputError, OSError):
            say_once(f"Cannot write to '{self._folder}', so the next run will compile again.")

    def _path(self, signature: Any) -> Path:
        function = self._function
        arguments, _ = sigutils.normalize_signature(signature)
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        key = [function.__module__, function.__qualname__, function.__code__.co_firstlineno]
        key += [sys.implementation.cache_tag, [str(argument) for argument in arguments]]
        digest = hashlib.sha256(repr(key).encode() + serialize.dumps(closure)).hexdigest()
        return self._folder / f"{function.__name__.strip('<>')}-{digest[:16]}.nbc"


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the file's name, so that one function's code never passes for another's."""
    return hashlib.sha256(path.name.encode() + payload).digest()


@cache
def say_once(notice: str) -> None:
    logging.getLogger("parsubset").warning(notice)


def cache_in(folder: Path, dispatcher: Any) -> None:
    """Make a function that Numba has decorated keep its machine code in this folder."""
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = CheckedCache(dispatcher.py_func, folder)


def c_address(dispatcher: Any) -> int:
    """Where C can call a function that has been compiled for one signature."""
    (result,) = dispatcher.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


def cache_homes() -> list[str]:
    """The folder in NUMBA_CACHE_DIR, if that is set, and the user's cache folder."""
    return [*filter(None, [numba.config.CACHE_DIR]), user_cache_dir("parsubset", False)]


def target() -> tuple[str, str]:
    """The name of the CPU that Numba compiles for, and all else that shapes the machine code."""
    cpu = numba.config.CPU_NAME or binding.get_host_cpu_name()
    features = numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten()
    return cpu, f"{binding.get_process_triple()} {features} {numba.__version__}"


def on_compile(callback: Callable[[Callable[..., Any]], None]) -> None:
    """Call back with each function that Numba starts to compile, having found it in no cache."""

    class Listener(event.Listener):
        def on_start(self, compilation: event.Event) -> None:
            callback(compilation.data["dispatcher"].py_func)

        def on_end(self, compilation: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())


def finish_compiling_before_forks() -> None:
    """A child that is forked while another thread compiles would wait for its locks for ever."""
    if not hasattr(os, "register_at_fork"):
        return
    # The last to be registered is taken first, which gives the compiler's own order.
    for lock in (binding.ffi.lib._lock._lock, compiler_lock.global_compiler_lock._lock):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
