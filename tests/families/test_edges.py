"""The ends of a parameter's range, grouped rows in folds, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import parsubset
from parsubset import InputError
from parsubset.data import grouping
from tests.families.cases import NEW, ROWS

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
MIXED, LATE = "y ~ a + b + (1 | site)", "Surv(start, stop, event) ~ a"
SITE_MEANS = ROWS.groupby("site")["y"].transform("mean")


def with_cell(column, value):
    return ROWS.assign(**{column: ROWS[column].mask(ROWS.index == 6, value)})


def test_counts_that_vary_too_little_give_the_poisson_fit():
    rows = ROWS.assign(count=np.random.default_rng(0).binomial(5, 0.5, len(ROWS)))
    ours, plain = (
        parsubset.best_subsets("count ~ a + b", data=rows, family=family)
        for family in ("negbinomial", "poisson")
    )
    assert (ours.table["theta"] == np.inf).all()
    assert_allclose(ours.table["aic"], plain.table["aic"] + 2)
    assert_allclose(ours.model(2).conf_int(), plain.model(2).conf_int(), 1e-6)


def test_groups_that_do_not_differ_give_the_plain_fit():
    rows = ROWS.assign(y=ROWS["y"] - SITE_MEANS)
    ours, plain = (parsubset.best_subsets(formula, data=rows) for formula in (MIXED, "y ~ a + b"))
    assert (ours.table[["icc", "group_variance"]] == 0).all(axis=None)
    assert_allclose(ours.table["aic"], plain.table["aic"] + 2)
    assert_allclose(ours.model(2).predict(NEW), plain.model(2).predict(NEW))


def test_the_warning_of_overdispersion_names_the_negative_binomial():
    with pytest.warns(UserWarning, match="use family='negbinomial'"):
        parsubset.best_subsets("count ~ a + b", data=ROWS, family="poisson")


def test_too_few_rows_within_groups_are_named():
    rows = ROWS.assign(site=np.maximum(ROWS.index, 2))
    with pytest.warns(UserWarning, match="only 2 more rows than groups.*max_size=1"):
        parsubset.best_subsets(MIXED, data=rows)
    assert parsubset.best_subsets(MIXED, data=rows, max_size=1).table["deviance"].min() > 500


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_table_of_counts_is_as_its_cases(family):
    counts = ROWS.groupby(["f", "event", "grade"], as_index=False).size()
    cases, table = (
        parsubset.best_subsets("grade ~ f + event", family=family, **rows).table
        for rows in ({"data": ROWS}, {"data": counts, "weights": "size"})
    )
    assert_allclose(table[["aic", "aicc", "bic"]], cases[["aic", "aicc", "bic"]])


def test_a_new_group_is_held_out_at_the_mean():
    folds, errors = ROWS["site"] < "G", []
    checked = parsubset.cross_validate("best_subsets", MIXED, data=ROWS, folds=folds, min_size=2)
    for held in (folds, ~folds):
        model = parsubset.best_subsets(MIXED, data=ROWS[~held]).model(2)
        errors.extend(ROWS["y"][held] - model.predict(ROWS[held]))
    assert_allclose(checked.table["error"], np.square(errors).mean(), 1e-6)


def test_samples_keep_a_random_intercepts_groups_whole():
    """Else the half that tests would share the groups' luck with the half that chose."""
    luck = ROWS.assign(luck=SITE_MEANS)
    for repeat, count in (parsubset.selection_frequency, "samples"), (parsubset.infer, "splits"):
        plain, clustered = (
            repeat(f"{MIXED} + luck", data=luck, criterion="aic", **{count: 8}, **options)
            for options in ({}, {"cluster_by": "site"})
        )
        if repeat is parsubset.infer:
            plain, clustered = plain.table["frequency"], clustered.table["frequency"]
        assert plain.to_dict() == clustered.to_dict()


def test_absorbed_effects_do_not_reach_the_held_out_error():
    rows = ROWS.assign(pair=ROWS.index // 2)
    plain, shifted = (
        parsubset.cross_validate("best_subsets", "y ~ a + b", data=data, absorb="pair", folds=3)
        for data in (rows, rows.assign(y=rows["y"] + 100 * np.sin(rows["pair"])))
    )
    assert_allclose(shifted.errors, plain.errors)


def test_an_absorbed_candidate_is_named_and_left_out():
    rows = ROWS.assign(fixed=SITE_MEANS + ROWS["year"])
    with pytest.warns(UserWarning, match="leave nothing of 'fixed'"):
        result = parsubset.best_subsets("y ~ a + fixed", data=rows, absorb=["site", "year"], top=2)
    assert result.table["terms"].tolist() == [(), ("a",)]


def test_an_array_predicts_with_its_absorbed_column():
    x = ROWS[["a", "year", "b"]]
    by_place = parsubset.best_subsets(x.to_numpy(), ROWS["y"].to_numpy(), absorb=[1]).model(2)
    by_name = parsubset.best_subsets("y ~ a + b + factor(year)", data=ROWS).model(6)
    assert_allclose(by_place.predict(x.to_numpy()), by_name.predict(x))


@pytest.mark.parametrize("links", ["at random", "in a chain"])
def test_two_factors_of_many_levels(links):
    """The noise is made orthogonal to both, so the slope and the RSS are known."""
    rng, levels = np.random.default_rng(0), 5 * grouping.FEW_LEVELS
    firm = np.arange(3 * levels) % levels
    third = rng.integers(levels, size=levels) if links == "at random" else np.full(levels, 2)
    worker = (firm + np.append(np.repeat([0, 1], levels), third)) % levels
    rows = pd.DataFrame({"firm": firm, "worker": worker, "x": rng.normal(size=len(firm))})
    noise = rng.normal(size=len(firm))
    rows = pd.concat([rows.assign(y=noise), rows.assign(y=-noise)], ignore_index=True)
    rows["y"] += 2 * rows["x"] + 50 * np.sin(rows["firm"]) + rows["worker"] / 100
    model = parsubset.best_subsets("y ~ x", data=rows, absorb=["firm", "worker"]).model(1)
    assert (model.coef["x"], model.rss) == pytest.approx((2, 2 * noise @ noise))
    assert model.df_resid == len(rows) - 2 * levels


def test_statsmodels_has_the_same_random_intercept():
    model = parsubset.best_subsets("y ~ a + b + f + (1 | site)", data=ROWS).model(4)
    assert model.to_statsmodels().llf == pytest.approx(model.loglik)


@pytest.mark.parametrize(
    ("formula", "rows", "options", "message"),
    [
        ("amount ~ a", with_cell("amount", 0), {"family": "gamma"}, "'amount' is 0 in row 7"),
        ("claim ~ a", with_cell("claim", -1), {"family": "tweedie"}, "'claim' is -1 in row 7"),
        ("count ~ a", with_cell("count", -1), {"family": "negbinomial"}, "is -1 in row 7"),
        (LATE, with_cell("start", 30), {"family": "cox"}, "30 in row 7; .* before its stop"),
        ("kind ~ a", ROWS.assign(kind="oak"), {"family": "multinomial"}, "constant at 'oak'"),
        ("grade ~ a", ROWS.assign(grade=2), {"family": "ordinal"}, "'grade' is constant at 2"),
        ("kind ~ a", ROWS, {"family": "ordinal"}, "in no order"),
        ("kind ~ a", ROWS, {"family": "binomial"}, "third label.*'multinomial'"),
        ("kind ~ a + offset(o)", ROWS, {"family": "multinomial"}, "an offset needs"),
        ("kind ~ a", ROWS, {"family": "multinomial", "signs": 1}, "signs and bounds cannot"),
        ("grade ~ a - 1", ROWS, {"family": "ordinal"}, "without its intercepts"),
        ("count ~ a", ROWS, {"family": "poisson", "theta": 1}, "theta is for"),
        (MIXED, ROWS.assign(site="A"), {}, "'site' has only one group"),
        (MIXED, ROWS.assign(site=ROWS.index), {}, "one row a group"),
        (MIXED, ROWS.assign(y=SITE_MEANS), {}, "'y' does not vary within any group of 'site'"),
        (MIXED, ROWS, {"ridge": 1}, "ridge cannot go with a random intercept"),
        (MIXED, ROWS, {"absorb": "year"}, "absorb cannot go with a random intercept"),
        ("y ~ a + (a | site)", ROWS, {}, "only term with a bar is one random intercept"),
        ("y ~ a + (1 | site) + (1 | year)", ROWS, {}, "may have one random intercept"),
        ("count ~ a + (1 | site)", ROWS, {"family": "poisson"}, "cluster_by='site'.*negbinomial"),
        ("count ~ a + (1 | site)", ROWS, {"family": "negbinomial"}, "groups, or force"),
        ("count ~ a", ROWS, {"family": "poisson", "absorb": "site"}, "absorb is for least squares"),
    ],
)
def test_what_is_refused(formula, rows, options, message):
    with pytest.raises(InputError, match=message):
        parsubset.best_subsets(formula, data=rows, **options)


@pytest.mark.parametrize("shape", [0.02, 1, 1e6])
def test_a_gamma_search_by_criterion_reports_the_deviance(shape):
    rows = ROWS.assign(y=np.random.default_rng(0).gamma(shape, np.exp(ROWS["a"])))
    ranked, by_size = (
        parsubset.best_subsets("y ~ a + b", data=rows, family="gamma", top=4, **options).table
        for options in ({"criterion": "aic"}, {})
    )
    assert_allclose(ranked["deviance"], by_size.sort_values("aic")["deviance"], 1e-10)
