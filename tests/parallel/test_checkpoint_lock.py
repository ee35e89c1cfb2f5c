"""A checkpoint has one writer, and a finished one needs none."""

import errno
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from parsubset import InputError, best_subsets
from parsubset.cli.output import check_outputs
from parsubset.parallel import checkpoint
from tests.parallel.searches import PATIENCE, assert_same, noise, undisturbed


def search(path, **options):
    return best_subsets(*noise(44), top=3, checkpoint=path, **options)


def test_a_finished_checkpoint_opens_where_nothing_can_be_written(tmp_path, monkeypatch, caplog):
    search(tmp_path / "finished")
    search(tmp_path / "stopped", time_limit=0)
    read_only = mock.Mock(side_effect=OSError(errno.EROFS, "Read-only file system"))
    monkeypatch.setattr(checkpoint, "write_atomically", read_only)
    monkeypatch.setattr("locket.open", read_only, raising=False)
    monkeypatch.setattr("os.access", lambda *_: False)
    check_outputs([], checkpoint=tmp_path / "finished")
    assert_same(search(tmp_path / "finished"), undisturbed(44, 3))
    assert not read_only.called and not caplog.text
    with pytest.raises(InputError, match=r"cannot write .*stopped.*Read-only"):
        search(tmp_path / "stopped")


def test_another_thread_is_refused_by_any_name_of_the_file(tmp_path, steer, monkeypatch):
    def intrude(batch, planner):
        if batch == 1:
            before = (tmp_path / "c").read_bytes()
            refusals.append(pool.submit(search, "c").exception(PATIENCE))
            assert (tmp_path / "c").read_bytes() == before

    wanted, refusals = undisturbed(44, 3), []
    monkeypatch.chdir(tmp_path)
    steer(50, intrude)
    with ThreadPoolExecutor(1) as pool:
        assert_same(search(tmp_path / "c"), wanted)
    (refusal,) = refusals
    assert isinstance(refusal, InputError) and "'c' is in use by a search" in str(refusal)


def test_another_process_is_refused_until_the_first_is_killed(tmp_path, start):
    code = """if True:
        import sys, time
        from parsubset.parallel import run
        from tests.parallel.searches import best_subsets, noise

        run.begin = lambda *_: (print("begun", flush=True), time.sleep(999))
        best_subsets(*noise(44), top=3, checkpoint=sys.argv[1])
    """
    first = start("-c", code, tmp_path / "c")
    assert first.stdout.readline() == "begun\n"
    with pytest.raises(InputError, match="is in use"):
        search(tmp_path / "c")
    first.kill()
    first.wait(PATIENCE)
    assert_same(search(tmp_path / "c"), undisturbed(44, 3))


def test_a_search_that_fails_frees_its_checkpoint(tmp_path, steer):
    wanted = undisturbed(44, 3)
    steer(5, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as kept_with_its_frames:
        search(tmp_path / "c")
    steer(10**9)
    assert_same(search(tmp_path / "c"), wanted)
    assert kept_with_its_frames.traceback


def test_a_disk_without_locks_still_takes_a_checkpoint(tmp_path, monkeypatch, caplog):
    no_locks = mock.Mock(side_effect=OSError(errno.ENOSYS, "Function not implemented"))
    monkeypatch.setattr("locket._lock_file_non_blocking", no_locks)
    assert_same(search(tmp_path / "c"), undisturbed(44, 3))
    assert "has no locks" in caplog.text and (tmp_path / "c").exists()
