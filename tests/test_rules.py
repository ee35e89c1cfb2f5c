"""What the rules on a fit mean, what they cost, and what is refused."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, Interrupted, best_subsets, stepwise
from parsubset.api import rules, subsets
from tests import ruled

# R fitted every model of these simulated files. The answers are the best that keep the rules.
FROM_R = Path(__file__).with_name("rules")
ANSWERS = json.loads((FROM_R / "answers.json").read_text(encoding="utf-8"))
ROWS = pd.read_csv(FROM_R / "linear.csv").assign(g=lambda d: np.where(d.a + d.h > 0, "hi", "lo"))
SCORECARD = {"signs": "marginal", "max_vif": 4, "max_pvalue": 0.1}


def search(formula="y ~ .", data=ROWS, **options):
    return best_subsets(formula, data=data, n_jobs=1, **options)


def listed(formula="y ~ .", data=ROWS, **options):
    return set(search(formula, data, top=1000, **options).table["terms"])


def words(printed):
    return " ".join(str(printed).split())


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.parametrize("wide", [False, True], ids=["dense", "wide"])
def test_tables_are_those_of_r(name, wide):
    case = ANSWERS[name]
    given = case["formula"], pd.read_csv(FROM_R / case["file"])
    options = case["options"] | {"family": case["family"], "max_size": 8}
    with ruled.choosing(wide):
        table = search(*given, top=case["top"], **options).table.query("size > 0")
        best = search(*given, criterion="aic", **options).table.iloc[0]
    losses = table["rss" if case["family"] == "gaussian" else "deviance"]
    found = {str(size): list(part) for size, part in losses.groupby(table["size"])}
    assert found == {size: pytest.approx(part, 1e-7) for size, part in case["best"].items()}
    assert table["proven"].all() and best.proven and best.aic == pytest.approx(case["aic"], 1e-7)


PROBLEMS = {
    "terms": {"k": 9, "extras": ("factors", "products", "units")},
    "ill-conditioned": {"shape": "spectrum", "extras": ("twins", "weights")},
    "dependent": {"extras": ("copies",)},
    "no intercept": {"intercept": False, "extras": ("units",)},
    "ridge": {"ridge": 20.0, "extras": ("weights", "units")},
    "binomial": {"family": "binomial", "k": 8, "extras": ("factors",)},
    "quasipoisson": {"family": "quasipoisson", "k": 9, "extras": ("weights",)},
    "cox": {"family": "cox", "k": 7, "extras": ("products",)},
    "sampled events": {"family": "binomial", "k": 6, "extras": ("weights",)},
    "sampled times": {"family": "cox", "k": 6, "extras": ("weights",)},
    "wide": {"n": 14, "k": 18, "most": 3, "ridge": 0.5, "extras": ("units",)},
    "wide counts": {"family": "poisson", "k": 14, "most": 3},
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_searches_agree_with_enumeration(name):
    models = ruled.draw(6, **PROBLEMS[name])
    end = float(np.nanmedian(abs(models.slopes)))
    tests = {} if models.ridge else {"max_pvalue": 0.1}
    rule_sets = [
        {"signs": "marginal", "max_vif": 4} | tests,
        {"signs": {"x0": 1, "x1": -1, "x2": "marginal"}, "max_correlation": 0.7},
        {"bounds": (-end, 2 * end)},
        {"bounds": {"x1": (end / 2, None), "x4": (None, 0)}, "include": ["x3"]} | tests,
    ]
    goals = [{"top": 3}, {"depth": 3, "n_jobs": 2}, {"time_limit": 0}]
    goals += [{"criterion": "aic", "top": 5}] * (not models.ridge)
    for rule_set, goal in product(rule_sets, goals):
        options = rule_set | goal | ({"max_size": models.most} if models.most else {})
        models.check(models.search(bool(models.most), **options), options)


def test_a_models_vif_is_that_of_the_rule_and_is_printed():
    models = ruled.draw(6, k=4, extras=("factors", "products", "weights"))
    model = models.search(max_vif=1e3).model_at(-1)
    expected = dict(zip(models.terms, models.vifs[models.row(models.terms)], strict=True))
    assert model.vif.to_dict() == pytest.approx(expected)
    assert f"{expected['f']:.2f} f[T.c]" in words(model.summary())
    assert "Rules: max_vif=1000." in model.summary()


def test_a_factor_of_two_levels_has_a_sign_only_by_name():
    assert search("y ~ g").model(1).coef["g[T.lo]"] < 0
    assert ("g",) in listed("y ~ g + a", signs=1, bounds={"g": (-9, 0)})
    assert ("g",) not in listed("y ~ g + a", signs={"g": 1}, bounds=(-9, 0))


def test_a_term_is_not_held_against_one_that_it_needs_either_way():
    rows, caps = ROWS.assign(a=ROWS.a + 50), {"max_vif": 3, "max_correlation": 0.9}
    both = ("a", "I(a^2)")
    assert both not in listed("y ~ a + I(a^2)", rows, **caps)
    assert both in listed("y ~ a + I(a^2)", rows, requires={"I(a^2)": ["a"]}, **caps)


def test_a_forced_or_needed_term_need_not_be_significant():
    assert ("c", "d") not in listed("y ~ c + d", max_pvalue=1e-6)
    assert ("c", "d") in listed("y ~ c + d", max_pvalue=1e-6, include=["d"])
    assert ("c", "d") in listed("y ~ c + d", max_pvalue=1e-6, requires={"c": ["d"]})


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_loosest_limits_allow_every_model(family):
    rows = ROWS[["a", "b", "c", "f"]].assign(y=1 * (ROWS.y > 0))
    loosest = {"max_pvalue": 1, "max_correlation": 1, "bounds": (None, None)}
    assert len(listed(data=rows, family=family, **loosest)) == 2**4


def test_an_infinite_coefficient_and_an_exact_fit_pass_no_test():
    rows = ROWS.assign(event=1 * (ROWS.y > 0), sure=1 * (ROWS.y > 2), exact=ROWS.a - ROWS.b)
    assert listed("event ~ c + sure", rows, family="binomial", max_pvalue=1) == {(), ("c",)}
    assert listed("exact ~ a + b", rows, max_pvalue=1) == {(), ("a",), ("b",)}


@pytest.mark.parametrize("wide", [False, True], ids=["dense", "wide"])
def test_a_figure_that_is_exactly_at_its_limit_keeps_the_rule(wide):
    plan = pd.DataFrame(product([0.1, 0.7], repeat=4), columns=list("abcd"))
    plan["y"] = plan @ [2, -2, 2, 2] + (plan.a - 0.4) * (plan.b - 0.4)
    levels = pd.DataFrame(np.eye(3).repeat(7, axis=0), columns=list("abc")).assign(y=range(21))
    with ruled.choosing(wide):
        assert len(listed(data=plan, max_vif=1, bounds=(-2, 2), max_size=4)) == 2**4
        assert len(listed(data=levels, max_correlation=0.5, max_size=2)) == 7


@pytest.mark.parametrize("wide", [False, True], ids=["dense", "wide"])
def test_a_column_of_ones_in_place_of_the_intercept_inflates_nothing(wide):
    rows = ROWS.assign(one=1.0, y=ROWS.y + 5)
    with ruled.choosing(wide):
        own = search("y ~ a + b + c + one - 1", rows, max_vif=2, max_correlation=0.9, max_size=4)
    usual = search("y ~ a + b + c", rows).model(3).vif.to_dict()
    assert own.model(4).vif.to_dict() == pytest.approx(usual | {"one": 1})


def test_the_cost_is_the_best_model_without_the_rules():
    result, free = search(criterion="aic", **SCORECARD), search(criterion="aic").best()
    cost = result.cost_of_rules()
    assert (cost.terms, cost.criterion, cost.proven) == (free.terms, "aic", True)
    assert cost.ahead == pytest.approx(result.table["aic"][0] - free.figures["aic"])
    assert free.vif.max() > 4 and free.pvalues.drop("Intercept").max() < 0.1
    assert cost.broken == ("signs", "max_vif")
    assert "Rules: signs=marginal, max_vif=4, max_pvalue=0.1." in words(result)
    assert f"{cost.ahead:.4g} ahead by AIC, and breaks signs and max_vif." in words(result)
    with pytest.raises(InputError, match="had no rules"):
        search().cost_of_rules()


@pytest.mark.parametrize("method", [best_subsets, stepwise])
def test_rules_that_the_best_model_keeps_cost_nothing(method):
    result = method("y ~ .", data=ROWS, signs={"b": -1}, include=["b"])
    assert result.cost_of_rules()[2:4] == (0, ()) and "The rules cost nothing" in words(result)


def test_an_interrupted_search_for_the_blame_gives_no_models_that_break_the_rules(monkeypatch):
    table = search(**SCORECARD)._subsets

    def interrupted(design, options):
        raise Interrupted(subsets.as_result(table))

    monkeypatch.setattr(subsets, "blame", lambda _, *rest: rules.blame(interrupted, *rest))
    with pytest.raises(KeyboardInterrupt) as stopped:
        search(min_size=9, **SCORECARD)
    assert not isinstance(stopped.value, Interrupted)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signs": {"z": 1}}, "in signs, the name 'z' is not in the data"),
        ({"signs": {"y": 1}}, "'y', which is not among the predictors"),
        ({"signs": {"f": 1}}, "signs has 'f', which has 2 columns"),
        ({"bounds": {"f": (0, 1)}}, "bounds has 'f', which has 2 columns"),
        ({"signs": {"a": 0}}, "signs for 'a' must be 1, -1 or 'marginal', not 0"),
        ({"signs": [1, -1]}, "or a dict of those"),
        ({"signs": {"a": 1, 0: -1}}, "signs has 'a' twice"),
        ({"bounds": 5}, "bounds must be a pair"),
        ({"bounds": {"a": (2, 1)}}, "bounds for 'a' is an empty range: 2 is not below 1"),
        ({"signs": 1, "bounds": (-2, 0)}, "signs and bounds leave an empty range:"),
        ({"signs": -1, "bounds": {"a": (0, 1)}}, "leave an empty range for 'a'"),
        ({"signs": {"g": 1}, "bounds": {"g": (-1, 0)}}, "leave an empty range for 'g"),
        ({"max_vif": 0.5}, "max_vif must be a number of at least 1"),
        ({"max_correlation": 70}, "max_correlation must be a number above 0 and at most 1"),
        ({"max_pvalue": 0}, "max_pvalue must be a number above 0"),
        ({"max_pvalue": 0.05, "ridge": 1}, "max_pvalue cannot go with ridge"),
        (
            {"include": ["a", "b"], "max_correlation": 0.1},
            "^include has '[ab]', which breaks max_c",
        ),
        (
            {"include": ["a", "c", "v"], "signs": {"a": -1}, "max_vif": 2},
            "^include has '[cv]', which breaks max_vif=2;",
        ),
        (
            {"include": ["a", "b"], "signs": 1, "bounds": {"a": (5, 6)}},
            r"include has 'b', which breaks signs=\+1;",
        ),
        ({"min_size": 9, "max_pvalue": 0.01, "max_vif": 99}, "keeps max_pvalue=0.01; loosen"),
        ({"min_size": 9, "max_pvalue": 0.01, "max_vif": 2}, "each of those leaves none"),
        ({"min_size": 6, "signs": "marginal", "max_vif": 3, "max_pvalue": 0.3}, "0.3 together"),
        ({"min_size": 9, "max_vif": 2, "exclusive": [list("abcdeh")]}, "meets the constraints"),
    ],
)
def test_an_error_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        search(**options)


@pytest.mark.parametrize("rule", [{"max_pvalue": 0.05}, {"bounds": (-2, 2)}])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_column_that_separates_alone_costs_a_search_nothing(family, rule):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(600, 14))).add_prefix("x")
    rows["rare"] = 1.0 * (rows.index < 40)
    rows["y"] = (rows.x0 - rows.x1 + rng.logistic(size=600) > 0) * (1 - rows.rare)
    whole, without = (
        search(data=part, family=family, criterion="bic", top=3, **rule)
        for part in (rows, rows.drop(columns="rare"))
    )
    assert whole.table["terms"].tolist() == without.table["terms"].tolist()
    assert whole.stats.nodes < 3 * without.stats.nodes + 10


def test_a_term_that_separates_alone_may_still_enter_as_another_needs_it():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=400), "rare": 1.0 * (np.arange(400) < 30)})
    rows["y"] = (rows.x + rng.logistic(size=400) > 0) * (1 - rows.rare)
    options = {"family": "binomial", "max_pvalue": 0.05, "requires": {"x": ["rare"]}}
    assert search(data=rows, **options).table["size"].tolist() == [0, 2]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_separated_column_has_its_sign_even_if_no_step_moves_it(family):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"rare": 1.0 * (np.arange(200) < 20), "y": rng.integers(2, size=200)})
    rows["y"] *= rows.rare == 0
    options = {"data": rows, "family": family, "offset": -40 * rows.rare.to_numpy()}
    assert search(**options).model(1).coef["rare"] == -np.inf
    assert [search(**options, signs=sign).table["size"].max() for sign in (1, -1)] == [0, 1]


def test_a_marginal_sign_is_right_where_the_column_alone_gains_next_to_nothing():
    rng = np.random.default_rng(0)
    for _ in range(20):
        # Only zeros have more x, and the one huge offset makes their means tiny.
        rows = pd.DataFrame({"y": [*rng.poisson(4, 20), 0, 0], "x": [0.3] * 20 + [6e3, 2e4]})
        rows["o"] = [rng.uniform(25, 32), *rng.normal(size=21)]
        options = {"family": "negbinomial", "theta": 1e4, "offset": "o", "signs": "marginal"}
        rows["z"] = -rows.o
        assert ("x", "z") in listed("y ~ x + z", rows, **options)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_matched_column_has_no_marginal_sign(family, direction):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"y": [0, 1] * 50, "age": rng.normal(50, 10, 50).repeat(2)})
    rows["x"] = rows.y + direction * rows.age / 10 + rng.normal(size=100)
    for seed in range(4):
        shuffled = rows.sample(frac=1, random_state=seed)
        assert ("age", "x") in listed(data=shuffled, family=family, signs="marginal")


def test_a_marginal_sign_under_a_random_intercept_is_that_of_the_fit_alone():
    rng = np.random.default_rng(2)
    for _ in range(10):
        # The effect within the pairs opposes that between them, so the likelihood has two peaks.
        level, own = rng.normal(size=30).repeat(2), 0.3 * rng.normal(size=60)
        rows = pd.DataFrame({"g": np.arange(60) // 2, "x": level + own})
        rows["y"] = level - rng.uniform(0.02, 0.3) * own + 0.1 * rng.normal(size=60)
        assert ("x",) in listed("y ~ x + (1 | g)", rows, signs="marginal")
