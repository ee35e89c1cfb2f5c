from parsubset.compiled import jit


def test_a_change_to_any_source_file_changes_the_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(jit.numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "callee.py").write_text("1")
    before = jit._cache_folder.__wrapped__(tmp_path)
    (tmp_path / "callee.py").write_text("2")
    assert jit._cache_folder.__wrapped__(tmp_path) != before


def test_another_cpu_has_another_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(jit.numba.config, "CACHE_DIR", str(tmp_path))
    here = jit._cache_folder.__wrapped__(tmp_path)
    monkeypatch.setattr(jit.numba.config, "CPU_NAME", "another")
    assert jit._cache_folder.__wrapped__(tmp_path) != here


def test_functions_compile_where_no_folder_is_writable(monkeypatch):
    def refuse(**_):
        raise PermissionError

    monkeypatch.setattr(jit, "_cache_folder", jit._cache_folder.__wrapped__)
    monkeypatch.setattr(jit.Path, "mkdir", lambda self, **options: refuse())
    double = jit.cached(lambda number: 2 * number)
    assert double(2) == 4 and double.stats.cache_path is None
