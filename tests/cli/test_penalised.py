import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import parsubset
from parsubset.cli import main

random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.normal(size=(36, 3)), columns=["a", "b", "=c"]).assign(
    f=list("uvw") * 12
)
FRAME["y"] = 2 * FRAME["a"] + random.normal(size=36)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)
    return lambda command, options: CliRunner().invoke(
        main, [command, "data.csv", *options.split()]
    )


def frame(outcome):
    assert outcome.exit_code == 0, outcome.output
    return pd.read_csv(io.StringIO(outcome.stdout))


def test_the_table_is_the_librarys(run):
    table = frame(run("path", "--target y --method group_lasso --groups a,b --format csv"))
    expected = parsubset.group_lasso("y ~ .", data=FRAME, groups=[["a", "b"]]).table
    pd.testing.assert_frame_equal(table, expected)


def test_each_class_has_a_row_of_coefficients_and_names_stay_text(run):
    table = frame(run("path", "--target f --family multinomial --lambdas 0.02,0.01 --coef"))
    expected = parsubset.lasso("f ~ .", data=FRAME, family="multinomial", lambdas=0.01).model(0)
    assert list(table.columns) == ["lambda", "output", "Intercept", "a", "b", "'=c", "y"]
    assert list(table["output"]) == list("uvwuvw")
    assert_allclose(
        table[["Intercept", "y"]][3:].T, expected.coef.loc[["Intercept", "y"]], atol=1e-6
    )


def test_several_targets(run):
    table = frame(run("path", "--target y,b --family mgaussian --lambdas 0.1 --coef"))
    assert list(table["output"]) == ["y", "b"]


def test_cross_validation_prints_the_chosen_model_and_writes_its_files(run, tmp_path):
    outcome = run("path", "--target y --cross-validate 3 --rule 1se --plot cv.png --output cv.csv")
    checked = parsubset.cross_validate("lasso", "y ~ .", data=FRAME, folds=3)
    assert outcome.stdout.endswith(f"{checked.best('1se')}\n")
    assert_allclose(pd.read_csv("cv.csv")["error"], checked.table["error"])
    assert (tmp_path / "cv.png").read_bytes().startswith(b"\x89PNG")


def saved(line):
    return CliRunner().invoke(main, line.split())


def test_a_saved_path_predicts_with_its_cross_validated_choice(run):
    run("path", "--target y --include b --cross-validate 3 --rule 1se --output p.json")
    checked = parsubset.cross_validate("lasso", "y ~ .", data=FRAME, include=["b"], folds=3)
    for options, model in {"": checked.best("1se"), "--best min": checked.best("min")}.items():
        found = frame(saved(f"predict p.json data.csv {options}"))
        assert_allclose(found["prediction"], model.predict(FRAME))
        assert_allclose(
            frame(saved(f"show p.json --chosen --format csv {options}")).coef, model.coef
        )


def test_a_saved_path_without_a_choice_needs_a_row_and_has_a_column_for_each_class(run):
    run("path", "--target f --family multinomial --lambdas 0.02,0.01 --output p.json")
    assert "give --row" in saved("predict p.json data.csv").stderr
    assert "penalised path" in saved("report p.json --output p.html").stderr
    found = frame(saved("predict p.json data.csv --row 1"))
    assert list(found.columns) == list("uvw")
    assert_allclose(found.sum(axis=1), 1)


def test_compare(run, tmp_path):
    options = "--target y --methods best_subsets,ridge --folds 2 --format csv --plot c.svg"
    table = frame(run("compare", options))
    assert list(table["method"]) == ["best_subsets", "ridge"]
    assert table["optimum_proven"].all()
    assert (tmp_path / "c.svg").exists()


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("path", "--method ridge --l1-ratio 0", "--l1-ratio is not for ridge"),
        ("path", "--groups a,b", "--groups is not for lasso"),
        ("path", "--rule 1se", "--rule needs --cross-validate"),
        ("path", "--lambdas 1,x", "lambdas must be numbers"),
        ("path", "--output data.csv", "would overwrite an input"),
        ("compare", "--methods forest", "not 'forest'"),
    ],
)
def test_bad_input_exits_with_status_2(run, command, options, message):
    outcome = run(command, f"--target y {options}")
    assert outcome.exit_code == 2
    assert message in outcome.stderr
