import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets
from parsubset.parallel import checkpoint as module
from parsubset.search.incumbents import sizes_of
from parsubset.search.solver import Solver
from tests.parallel.searches import assert_brackets, assert_same, header, noise, undisturbed

HERE = Path(__file__).parent


@pytest.fixture
def stopped(tmp_path, steer):
    path = tmp_path / "run.ckpt"
    steer(50)
    assert not best_subsets(*noise(44), top=3, time_limit=0, checkpoint=path).stats.finished
    return path


def refused(path, message, *problem, **options):
    before = path.read_bytes()
    with pytest.raises(InputError, match=message) as caught:
        best_subsets(*(problem or noise(44)), checkpoint=path, **{"top": 3} | options)
    assert str(path) in str(caught.value)
    assert path.read_bytes() == before


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        parts = {part: archive.read(part) for part in archive.namelist()}
    if name == "header.json":
        parts[name] = json.dumps(change(json.loads(parts[name])))
    else:
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(parts[name]))))
        parts[name] = file.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for part, content in parts.items():
            archive.writestr(part, content)


def test_format_1_is_resumed(tmp_path):
    table = np.loadtxt(HERE / "checkpoint_version_1.csv", delimiter=",")
    path = shutil.copy(HERE / "checkpoint_version_1.ckpt", tmp_path)
    assert header(path)["version"] == 1
    assert len(np.load(path)["status"]) > 1
    x, y, nodes = table[:, :-1], table[:, -1], header(path)["nodes"]
    options = {"top": 3, "include": [2], "groups": [[4, 5]]}
    result = best_subsets(x, y, checkpoint=path, **options)
    assert_same(result, best_subsets(x, y, **options).table)
    assert result.stats.nodes > nodes


def test_format_1_with_a_term_that_it_banned_keeps_its_models_and_searches_again(tmp_path):
    frame = pd.read_csv(HERE / "checkpoint_version_1_banned.csv")
    path = shutil.copy(HERE / "checkpoint_version_1_banned.ckpt", tmp_path)
    assert header(path)["version"] == 1 and not len(np.load(path)["status"])  # it had finished
    result = best_subsets("y ~ f * g + a", data=frame, top=2, checkpoint=path)
    assert_same(result, best_subsets("y ~ f * g + a", data=frame, top=2).table)
    assert "f:g" in result.best().terms


def test_format_2_is_resumed(tmp_path):
    table = np.loadtxt(HERE / "checkpoint_version_1.csv", delimiter=",")
    path = shutil.copy(HERE / "checkpoint_version_2.ckpt", tmp_path)
    assert header(path)["version"] == 2 and len(np.load(path)["status"]) > 1
    x, y = table[:, :14], table[:, -1] > np.median(table[:, -1])
    options = {"family": "binomial", "top": 3, "include": [2], "groups": [[4, 5]]}
    assert_same(best_subsets(x, y, checkpoint=path, **options), best_subsets(x, y, **options).table)


def test_large_models_resume_without_being_refitted(tmp_path, steer, monkeypatch):
    wanted, path, sizes = undisturbed(28, 3), tmp_path / "run.ckpt", []
    steer(50)
    assert not best_subsets(*noise(28), top=3, time_limit=0, checkpoint=path).stats.finished
    refit = Solver.incumbents_of

    def noting(solver, models):
        sizes.extend(sizes_of(models))
        return refit(solver, models)

    monkeypatch.setattr("parsubset.search.solver.REFITTED_SIZE", 5)
    monkeypatch.setattr(Solver, "incumbents_of", noting)
    assert_same(best_subsets(*noise(28), top=3, checkpoint=path), wanted)
    assert not sizes


def test_a_chain_of_runs_with_no_time_at_all_still_ends(tmp_path, steer):
    wanted, nodes = undisturbed(28, 3), 0
    steer(3)
    while True:
        result = best_subsets(*noise(28), top=3, time_limit=0, checkpoint=tmp_path / "run.ckpt")
        assert_brackets(result.table, wanted)
        if result.stats.finished:
            break
        assert result.stats.nodes > nodes
        nodes = result.stats.nodes
    assert nodes
    assert_same(result, wanted)


@pytest.mark.parametrize(
    "options",
    [
        {"top": 4},
        {"top": 4, "criterion": "bic"},
        {"top": 2, "min_size": 3, "max_size": 9, "include": [1], "exclusive": [[4, 5]]},
        {"top": 2, "gap": 0.3},
    ],
)
@pytest.mark.parametrize("kind", ["plain", "repeated", "exact", "wide", "precise"])
def test_a_finished_checkpoint_gives_its_table_without_a_search(tmp_path, kind, options):
    x, y = (part.copy() for part in noise(14))
    if kind == "repeated":
        x[:, 7], x[:, 8] = x[:, 0], 1
    if kind in ("exact", "precise"):
        y = x[:, :3].sum(axis=1) + (kind == "precise") * 1e-7 * y
    if kind == "wide":
        x, y = x[:10], y[:10]
    first, again = (best_subsets(x, y, checkpoint=tmp_path / "c", **options) for _ in range(2))
    assert again.table.equals(first.table)
    assert again.stats.nodes == first.stats.nodes


def test_other_rounding_of_the_same_data_resumes(stopped):
    x, y = noise(44)
    rows = np.random.default_rng(1).permutation(len(y))
    result = best_subsets(np.nextafter(x[rows], 0), y[rows], top=3, checkpoint=stopped)
    assert_same(result, undisturbed(44, 3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 2}, "top 3, not 2"),
        ({"gap": 0.1}, "gap 0.0, not 0.1"),
        ({"min_size": 1}, "min_size"),
        ({"max_size": 5}, "max_size"),
        ({"criterion": "aic"}, "criterion"),
        ({"intercept": False}, "intercept"),
        ({"include": [0]}, "include"),
        ({"exclude": [0]}, "predictors"),
        ({"groups": [[0, 1]]}, "groups"),
        ({"exclusive": [[0, 1]]}, "exclusive"),
        ({"requires": {0: [1]}}, "requires"),
        ({"ridge": 1}, "ridge 0.0, not 1.0"),
        ({"weights": np.arange(1, 89)}, "weights"),
    ],
)
def test_other_options_are_refused_by_name(stopped, options, message):
    refused(stopped, message, **options)


def test_other_data_is_refused(stopped):
    x, y = noise(44)
    refused(stopped, "rows 88, not 87", x[1:], y[1:])
    refused(stopped, "the response", x, y[::-1])  # every column's values are the same
    refused(stopped, "the response", x, 2 * y)
    x[3, 7] += 1e-6
    refused(stopped, "column 'x7'", x, y)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK\x05\x06" + bytes(18)])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    refused(tmp_path / "file", "not a parsubset checkpoint")


def test_damage_anywhere_is_refused_or_harmless(stopped):
    whole = stopped.read_bytes()
    stopped.write_bytes(whole[:-100])
    refused(stopped, "damaged")
    places = [*range(0, len(whole), len(whole) // 40), *range(len(whole) - 200, len(whole))]
    for place in places:
        stopped.write_bytes(whole[:place] + bytes([whole[place] ^ 9]) + whole[place + 1 :])
        try:
            result = best_subsets(*noise(44), top=3, checkpoint=stopped, time_limit=0)
        except InputError as error:
            assert "damaged" in str(error)
        else:
            assert_brackets(result.table, undisturbed(44, 3))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("status.npy", lambda status: status + 3),
        ("status.npy", lambda status: status[:, 1:]),
        ("bounds.npy", lambda bounds: bounds * np.nan),
        ("models.npy", lambda models: models.astype(object)),
        ("models.npy", lambda models: models + 50),
        ("objectives.npy", lambda objectives: objectives[1:]),
        ("objectives.npy", lambda objectives: objectives * np.nan),
    ],
)
def test_arrays_that_no_search_wrote_are_refused(stopped, name, change):
    with np.errstate(invalid="ignore"):
        rewrite(stopped, name, change)
    refused(stopped, "damaged")


def test_a_later_format_is_refused(stopped):
    rewrite(stopped, "header.json", lambda fields: fields | {"version": 4})
    refused(stopped, "format 4 of a later parsubset")


def test_a_path_that_cannot_be_written_is_refused_before_the_search(tmp_path):
    for path, message in [(tmp_path / "no" / "c", "cannot write"), (tmp_path, "not a file")]:
        with pytest.raises(InputError, match=message):
            best_subsets(*noise(200), checkpoint=path)
    with pytest.raises(InputError, match="path of a file"):
        best_subsets(*noise(200), checkpoint=True)


def test_a_disk_that_fails_later_costs_neither_search_nor_result(tmp_path, steer, caplog):
    wanted = undisturbed(44, 3)
    (folder := tmp_path / "disk").mkdir()
    steer(20, lambda *_: shutil.rmtree(folder, ignore_errors=True))
    assert_same(best_subsets(*noise(44), top=3, checkpoint=folder / "c"), wanted)
    assert "checkpoint is out of date" in caplog.text


def test_the_file_is_written_while_the_search_runs(tmp_path, steer, monkeypatch):
    monkeypatch.setattr(module, "FIRST_INTERVAL", 0.0)
    saved = set()
    steer(5, lambda *_: saved.add(header(tmp_path / "c")["nodes"]))
    best_subsets(*noise(44), top=3, checkpoint=tmp_path / "c")
    assert len(saved) > 1
