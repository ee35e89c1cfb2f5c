import multiprocessing
import threading

import numba
import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

from parsubset.compiled import jit, numba_internals

PATIENCE = 60
DAMAGE = {
    "emptied": lambda old: b"",
    "truncated": lambda old: old[: len(old) // 2],
    "zeroed": lambda old: old[:2048] + bytes(1024) + old[3072:],
    "one bit": lambda old: old[:-99] + bytes([old[-99] ^ 1]) + old[-98:],
    "extended": lambda old: old + old,
}


def double(number):
    return 2 * number


@pytest.fixture(autouse=True)
def cache_home(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "_cache_folder", jit._cache_folder.__wrapped__)
    return tmp_path / "cache"


def is_cached(argument=3):
    """Call `double` as a new process would, and say whether it was read from the cache."""
    compiled = jit.cached(double)
    assert np.all(compiled(argument) == 2 * argument)
    return bool(compiled.stats.cache_hits)


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_each_signature_is_compiled_once():
    arguments = [3, 0.5, np.float32(2)]
    assert not any(map(is_cached, arguments))
    assert all(map(is_cached, arguments))


def test_a_signature_given_as_text_finds_the_code_of_a_call():
    is_cached(0.5)
    compiled = jit.cached(double)
    compiled.compile("(float64,)")
    assert compiled.stats.cache_hits


def test_closures_over_other_values_have_other_code():
    def times(factor):
        return jit.cached(lambda number: factor * number)

    assert [times(factor)(1) for factor in (2, 3, 2)] == [2, 3, 2]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(cache_home, damage):
    is_cached()
    (file,) = files(cache_home)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert not is_cached()
    assert is_cached()


def test_files_that_were_swapped_are_rebuilt(cache_home):
    is_cached(3), is_cached(0.5)
    first, second = files(cache_home)
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1]), second.write_bytes(contents[0])
    assert not is_cached(3) and not is_cached(0.5)


def test_a_full_disk_costs_only_a_notice(cache_home, caplog):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        is_cached()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "the next run will compile again" in caplog.text
    assert not files(cache_home)


def test_only_a_compile_is_announced():
    compiled = []
    numba_internals.on_compile(lambda function: function is double and compiled.append(function))
    is_cached(), is_cached()
    assert compiled == [double]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_a_thread_compiles_can_compile():
    locked, forked = threading.Event(), threading.Event()

    def hold_the_compiler():
        with global_compiler_lock:
            locked.set()
            forked.wait(0.3)

    threading.Thread(target=hold_the_compiler).start()
    locked.wait()
    child = multiprocessing.get_context("fork").Process(target=is_cached, daemon=True)
    child.start()
    forked.set()
    child.join(PATIENCE)
    assert child.exitcode == 0


def test_a_change_to_any_source_file_changes_the_cache_folder(tmp_path):
    (tmp_path / "callee.py").write_text("1")
    before = jit._cache_folder(tmp_path)
    (tmp_path / "callee.py").write_text("2")
    assert jit._cache_folder(tmp_path) != before


def test_another_cpu_has_another_cache_folder(tmp_path, monkeypatch):
    here = jit._cache_folder(tmp_path)
    monkeypatch.setattr(numba.config, "CPU_NAME", "another")
    assert jit._cache_folder(tmp_path) != here


def test_functions_compile_where_no_folder_is_writable(monkeypatch):
    def refuse(self, **options):
        raise PermissionError

    monkeypatch.setattr(jit.Path, "mkdir", refuse)
    assert not is_cached()
    assert jit.cached(double).stats.cache_path is None
