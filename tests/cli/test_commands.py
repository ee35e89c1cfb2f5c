import inspect
import io
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import parsubset
from parsubset.cli import main, reading

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins_raw.csv"
SEARCH = "search data.csv --target y"
PROGRAM = [sys.executable, "-c", "from parsubset.cli import main; main()"]


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    """The rows of data.csv, in the working folder."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(1, 5, (40, 4)), columns=list("abcw"))
    frame["f"] = random.choice(list("uvz"), 40)
    frame["y"] = frame.a - 2 * frame.c + (frame.f == "v") + random.normal(0, 0.3, 40)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


def run(line, *more, status=0):
    done = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def printed(line, *more):
    return pd.read_csv(io.StringIO(run(line, *more).stdout))


def test_every_keyword_is_an_option():
    keywords = set(inspect.signature(parsubset.best_subsets).parameters)
    options = {option.name for option in main.commands["search"].params}
    assert keywords - options == {"X", "y", "data", "client"}


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("--top 2 --min-size 1 --max-size 3", {"top": 2, "min_size": 1, "max_size": 3}),
        ("--include b --exclude a,3", {"include": ["b"], "exclude": ["a", "w"]}),
        ("--weights w --no-intercept", {"weights": "w", "intercept": False}),
        ("--groups a,b --exclusive c,f", {"groups": [["a", "b"]], "exclusive": [["c", "f"]]}),
        ("--criterion AIC --top 3 --n-jobs 1 --depth 2", {"criterion": "aic", "top": 3}),
    ],
)
def test_options_give_the_table_of_their_keywords(frame, options, keywords):
    found = printed(f"{SEARCH} --format csv {options}")
    expected = parsubset.best_subsets("y ~ .", data=frame, **keywords).table
    assert list(found.columns) == list(expected.columns)
    assert found.predictors.fillna("").tolist() == expected.predictors.map(" + ".join).tolist()
    np.testing.assert_allclose(found.rss, expected.rss, rtol=1e-12)


def test_commas_in_names_and_terms_do_not_split_them(frame):
    frame.rename(columns={"b": "b, mm"}).to_csv("data.csv", index=False)
    arguments = ["--formula", "y ~ . + poly(a, 2)", "--exclude", "b, mm,poly(a, 2),f,w"]
    assert printed("search data.csv --format csv", *arguments).predictors.iloc[-1] == "a + c"


def test_a_raw_file_goes_to_predictions():
    formula = "body_mass_g ~ . + log(bill_depth_mm):sex"
    searched = run("search --output r.json --formula", formula, PENGUINS)
    assert "11 more dropped" in searched.stdout
    assert run("show r.json").stdout == searched.stdout
    rows = pd.read_csv(PENGUINS)
    result = parsubset.best_subsets(formula, data=rows)
    for options, expected in {
        "": result.best("bic").predict(rows),
        "--best aic": result.best("aic").predict(rows),
        "--size 1": result.model(1).predict(rows),
        "--average": result.predict_average(rows),
    }.items():
        found = printed(f"predict r.json {options}", PENGUINS)
        np.testing.assert_allclose(found.prediction, expected, rtol=1e-10)


def test_an_empty_row_keeps_its_place_in_predictions():
    run(f"{SEARCH} --output r.json")
    Path("new.csv").write_text("c,a\n1,2\n,\n3,4\n")
    assert "1 of 3 rows" in run("predict r.json new.csv --size 2 --output p.csv").stderr
    assert pd.read_csv("p.csv").prediction.isna().tolist() == [False, True, False]


def test_show_gives_a_model_or_the_importance():
    run(f"{SEARCH} --top 2 --output r.json")
    result = parsubset.load("r.json")
    assert run("show r.json --size 2 --rank 2").stdout.strip() == result.model(2, 2).summary()
    np.testing.assert_allclose(
        printed("show r.json --best bic --format csv").coef, result.best().coef
    )
    found = printed("show r.json --importance --format csv")
    np.testing.assert_allclose(found.weight, result.importance().weight)


def test_show_gives_the_ranking_and_the_average():
    run(f"{SEARCH} --top 3 --output r.json")
    result = parsubset.load("r.json")
    found = printed("show r.json --ranking --best aic --format csv")
    assert found["row"].tolist() == result.ranking("aic").index.tolist()
    found = printed("show r.json --average --best 3 --top 4 --format csv")
    np.testing.assert_allclose(found.iloc[:, 1:], result.average(3, top=4))
    assert "over 4 models of the search's table" in run("show r.json --importance --top 4").stdout
    assert "\nf " in run("show r.json --importance").stdout


def test_a_long_ranking_is_cut_short_as_text_but_not_as_csv():
    run("search data.csv --top 30 --output r.json --formula", "y ~ . + log(a) + log(b)")
    assert "Showing the leading 60 of 128 rows" in run("show r.json --ranking").stdout
    assert len(printed("show r.json --ranking --format csv")) == 128


def test_predict_carries_an_identifier_and_gives_an_interval(frame):
    run(f"{SEARCH} --output r.json")
    frame.assign(id=[f"{row:03}" for row in frame.index]).to_csv("new.csv", index=False)
    text = run("predict r.json new.csv --id id --interval prediction --level 0.8").stdout
    assert text.startswith("id,prediction,low,high\n000,")
    expected = parsubset.load("r.json").best().predict(frame, interval="prediction", level=0.8)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(text)).iloc[:, 1:], expected)


def test_a_logistic_search_goes_to_odds_ratios_classes_and_a_report(frame):
    frame = frame.assign(y=np.where(frame.y + 9 * np.sin(frame.index) > -2, "ill", "well"))
    frame.to_csv("data.csv", index=False)
    options = "--family binomial --positive ill --criterion aic --include a --output r.json"
    assert "the event is 'ill'" in run(f"{SEARCH} {options}").stdout
    model = parsubset.load("r.json").best()
    found = printed("show r.json --chosen --format csv")[["ratio", "ratio_low", "ratio_high"]]
    np.testing.assert_allclose(found[1:], model.ratios())
    classes = printed("predict r.json data.csv --kind class")["prediction"]
    assert classes.tolist() == model.predict(frame, "class").tolist()
    assert "--data FILE" in run("show r.json --importance", status=2).stderr
    run("report r.json --output r.html --data data.csv")
    assert "odds ratio" in Path("r.html").read_text(encoding="utf-8")


def test_two_targets_are_the_times_and_events_of_a_cox_model(frame):
    frame = frame.assign(event=frame.index % 3 > 0)
    frame.to_csv("data.csv", index=False)
    found = printed("search data.csv --target w,event --family cox --format csv")
    expected = parsubset.best_subsets("Surv(w, event) ~ .", data=frame, family="cox").table
    np.testing.assert_allclose(found["deviance"], expected["deviance"])


def test_requires_is_split_at_the_sign_outside_brackets():
    formula = "y ~ b + I(a >= 2) + c"
    found = printed(
        "search data.csv --top 9 --format csv --formula", formula, "--requires", "I(a >= 2)=b,c"
    )
    assert [terms for terms in found["terms"].dropna() if "I(" in terms] == ["b + I(a >= 2) + c"]


def test_infer_gives_the_librarys_table(frame):
    found = printed("infer data.csv --target y --splits 6 --n-jobs 1 --format csv")
    expected = parsubset.infer(frame, "y", splits=6, n_jobs=1).table
    np.testing.assert_allclose(found["pvalue"], expected["pvalue"])
    assert "share its joint test" in run("infer data.csv --target y --splits 6").stdout


def test_a_saved_choice_of_penalty_and_size_is_what_predicts_and_is_drawn(frame):
    run(f"{SEARCH} --ridge 1,20 --cross-validate 3 --rule 1se --fold-groups f --output r.json")
    checked = parsubset.cross_validate(
        "best_subsets", frame, "y", 3, ridge=[1, 20], fold_groups="f"
    )
    checked.save("whole.json")
    for options in "r.json", "whole.json --best 1se":
        found = printed(f"predict {options} data.csv")["prediction"]
        np.testing.assert_allclose(found, checked.best("1se").predict(frame))
    run("show r.json --plot p.svg")
    assert "Held-out" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show r.json --size 1 --best aic", "either --size or --best"),
        ("show r.json --size 1 --ranking", "either --size or --ranking"),
        ("show r.json --rank 2", "--rank needs --size"),
        ("show r.json --top 2", "--top is for"),
        ("show r.json --best 1se", "needs a cross-validation"),
        ("predict r.json data.csv --level 0.9", "--level needs --interval"),
        ("predict r.json data.csv --average --interval confidence", "for one model"),
        ("predict r.json data.csv --id name", "'name' is not a column"),
        ("report r.json --output r.json", "would overwrite an input"),
    ],
)
def test_options_that_do_not_fit_a_saved_search_exit_with_2(line, message):
    run(f"{SEARCH} --output r.json")
    assert message in run(line, status=2).stderr


def test_stepwise_and_cross_validation(frame):
    assert "above_optimum" in printed(f"{SEARCH} --stepwise both --format csv")
    found = printed(f"{SEARCH} --cross-validate 4 --seed 3 --format csv --output r.json")
    expected = parsubset.cross_validate("best_subsets", frame, "y", folds=4, seed=3)
    np.testing.assert_allclose(found.error, expected.table.error)
    assert parsubset.load("r.json").best().predictors == expected.fit.best().predictors


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ("--plot p.png", b"\x89PNG"),
        ("--plot p.pdf --plot-kind inclusion", b"%PDF"),
        ("--plot p.svg --cross-validate 3", b"<?xml"),
        ("--output p.csv", b"size,rank"),
        ("--report p.html --max-size 0", b"<!DOCTYPE html>"),
    ],
)
def test_a_files_ending_chooses_its_format(options, start):
    run(f"{SEARCH} {options}")
    assert Path(options.split()[1]).read_bytes().startswith(start)


def test_a_large_file_is_read_in_blocks_to_the_same_table(monkeypatch):
    whole = printed(f"{SEARCH} --format csv --exclude b")
    monkeypatch.setattr(reading, "LARGE_FILE", 0)
    pd.testing.assert_frame_equal(printed(f"{SEARCH} --format csv --exclude b"), whole)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("search data.csv", "--target or --formula"),
        ("search absent.csv --target y", "No such file"),
        ("search . --target y", "Is a directory"),
        ("search data.csv --target yy", "did you mean 'y'"),
        ("search data.csv --target f", "'f' has text in row 1"),
        (f"{SEARCH} --top 0", "top"),
        (f"{SEARCH} --min-size 9", "min_size"),
        (f"{SEARCH} --encoding klingon", "klingon"),
        (f"{SEARCH} --stepwise both --top 2", "--top cannot be used with --stepwise"),
        (f"{SEARCH} --ridge 1,2", "need --cross-validate"),
        (f"{SEARCH} --fold-time w", "--fold-time needs --cross-validate"),
        (f"{SEARCH} --report data.csv", "would overwrite an input"),
        (f"{SEARCH} --plot p.txt", ".png"),
        (f"{SEARCH} --checkpoint out.json", "would overwrite the file of --checkpoint"),
        (f"{SEARCH} --weights y --plot p.png", "negative weight"),
    ],
)
def test_bad_input_exits_with_2_and_overwrites_nothing(line, message):
    Path("out.json").write_text("precious")
    done = run(line, "--output", "out.json", status=2)
    assert message in done.stderr
    assert (done.stdout, Path("out.json").read_text()) == ("", "precious")
    assert sorted(os.listdir()) == ["data.csv", "out.json"]


def test_a_plot_that_fails_loses_neither_the_search_nor_an_older_result(frame):
    frame[:5].to_csv("data.csv", index=False)  # too few rows for Cp
    Path("old.json").write_text("precious")
    for output in "old.json", "new.json":
        assert (
            "rss" in run(f"{SEARCH} --plot p.png --plot-kind cp --output {output}", status=2).stdout
        )
    assert (Path("old.json").read_text(), parsubset.load("new.json").n) == ("precious", 5)


@pytest.mark.parametrize(
    ("output", "message"),
    [("./data.csv", "an input"), ("link", "an input"), ("no/r.json", "folder"), (".", "folder")],
)
def test_a_bad_output_path_is_refused_before_the_search(monkeypatch, output, message):
    Path("link").symlink_to("data.csv")
    monkeypatch.setattr(parsubset, "best_subsets", None, raising=False)
    assert message in run(f"{SEARCH} --output {output}", status=2).stderr


def test_a_damaged_result_and_an_unseen_level_are_named(frame):
    assert "data.csv" in run("show data.csv", status=2).stderr
    run(f"{SEARCH} --output r.json")
    frame.assign(f="new").to_csv("new.csv", index=False)
    assert "unseen level 'new'" in run("predict r.json new.csv", status=2).stderr


def test_names_like_spreadsheet_formulas_stay_text(frame):
    frame = frame.rename(columns={"c": "=1+1", "a": "@a"}, index=lambda row: f"-{row}x")
    frame.to_csv("data.csv")
    assert printed(f"{SEARCH} --format csv --output r.json").predictors[1] == "'=1+1"
    shown = printed("show r.json --size 2 --format csv")
    assert (shown.predictor.tolist(), shown.coef[2] < 0) == (["Intercept", "'@a", "'=1+1"], True)
    assert printed("predict r.json data.csv").iloc[0, 0] == "'-0x"
    for view, column in ("ranking", "terms"), ("average", "predictor"), ("importance", "predictor"):
        cells = printed(f"show r.json --{view} --format csv")[column].dropna()
        assert cells.str.startswith("'").any() and not cells.str.startswith(("=", "@")).any()


def test_labels_and_identifiers_like_spreadsheet_formulas_stay_text(frame):
    frame.assign(y=np.where(frame.index % 2, "=yes", "+no")).to_csv("data.csv", index=False)
    run(f"{SEARCH} --family binomial --output r.json")
    found = printed("predict r.json data.csv --size 1 --kind class --id y")
    assert set(found["y"]) == set(found["prediction"]) == {"'=yes", "'+no"}


def test_blame_for_dropped_rows_is_a_plain_notice(frame):
    frame.assign(b=frame.b[:15]).to_csv("data.csv", index=False)
    assert run(SEARCH).stderr.startswith("Warning: 25 of 40 rows")


def test_the_time_limit_exits_with_3_and_saves():
    noise = np.random.default_rng(0).normal(size=(200, 121))
    pd.DataFrame(noise).add_prefix("x").to_csv("hard.csv", index=False)
    run("search hard.csv --target x0 --time-limit 0.2 --output r.json", status=3)
    assert not parsubset.load("r.json").table.proven.all()


def test_an_interrupted_search_is_printed_and_saved(frame, monkeypatch):
    result = parsubset.best_subsets(frame, "y")
    monkeypatch.setattr(parsubset, "best_subsets", partial(fail, parsubset.Interrupted(result)))
    assert run(f"{SEARCH} --output r.json", status=130).stdout == run("show r.json").stdout


def fail(error, *arguments, **keywords):
    raise error


def test_a_cluster_from_a_config_gives_the_same_table():
    Path("local.yaml").write_text("kind: local\nworkers: 1\n")
    assert run(f"{SEARCH} --cluster local.yaml --depth 2").stdout == run(SEARCH).stdout
    assert "absent.json" in run(f"{SEARCH} --scheduler-file absent.json", status=2).stderr


def test_a_cluster_fault_is_one_message(monkeypatch):
    error = parsubset.ClusterError("a worker lacks the package")
    monkeypatch.setattr(parsubset, "best_subsets", partial(fail, error))
    assert run(SEARCH, status=1).stderr == f"Error: {error}\n"


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_and_a_small_search_import_only_what_they_need():
    assert not imported("search", "--help") & {"numpy", "numba", "pandas", "dask"}
    heavy = {"formulaic", "sklearn", "matplotlib", "scipy.stats", "distributed", "dask.array"}
    assert not imported(*SEARCH.split()) & {*heavy, "dask.dataframe"}


def test_a_pipe_may_feed_the_command_and_a_closed_one_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*PROGRAM, "search", "/dev/stdin", "--target", "y", "--output", "r.json"],
        input=Path("data.csv").read_bytes(),
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.stderr, parsubset.load("r.json").n) == (b"", 40)
