"""Each family with and without a penalty, through the public call, against enumeration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from parsubset import InputError, best_subsets
from parsubset.solvers import choice
from tests import naive_likelihood
from tests.naive_likelihood import FAMILIES, FAULTS, make

pytestmark = pytest.mark.filterwarnings("ignore:the counts vary", "ignore:a term enters whole")
seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds, faults = st.integers(0, 2**32), st.lists(st.sampled_from(FAULTS), max_size=2)
RULES = {
    "none": ({}, lambda has: True),
    "include": ({"include": [1]}, lambda has: 1 in has),
    "groups": ({"groups": [[0, 3]]}, lambda has: (0 in has) == (3 in has)),
    "exclusive": ({"exclusive": [[0, 1, 2]]}, lambda has: len(has & {0, 1, 2}) < 2),
    "requires": ({"requires": {2: [4]}}, lambda has: 4 in has or 2 not in has),
}


def assert_is_the_enumeration(data, top, rule="none", largest=None, form=np.asarray):
    constraints, allows = RULES[rule]
    models = {s: value for s, value in data.every_model(largest).items() if allows(set(s))}
    options = data.options | constraints | {"top": top, "max_size": largest, "n_jobs": 1}
    table = best_subsets(form(data.x), data.y, **options).table
    loss = "objective" if data.ridge else "rss" if data.family == "gaussian" else "deviance"
    expected = [
        (size, value)
        for size in sorted(set(map(len, models)))
        for value in sorted(v for s, v in models.items() if len(s) == size)[:top]
    ]
    close = {"rtol": 1e-7, "atol": 1e-5}
    assert table["proven"].all() and table["predictors"].is_unique
    np.testing.assert_allclose(table[["size", loss]], expected, **close)
    refits = [models[tuple(int(name[1:]) for name in names)] for names in table["predictors"]]
    np.testing.assert_allclose(table[loss], refits, **close)


def rule_for(rule, faults, ridge):
    """Under a constraint a dependent column may stay as a term, which this oracle does not know."""
    return (
        rule
        if ridge or not {naive_likelihood.repeated, naive_likelihood.rare} & {*faults}
        else "none"
    )


@pytest.fixture
def wide(monkeypatch):
    monkeypatch.setattr(choice, "_suits_the_wide_solver", lambda *_: True)


@pytest.mark.parametrize("family", FAMILIES)
@seeded
@given(seeds, st.sampled_from([12, 40]), faults, st.integers(1, 3), st.sampled_from(list(RULES)))
def test_the_table_is_the_enumerations(family, seed, n, faults, top, rule):
    data = make(seed, family, n, 6, faults)
    assert_is_the_enumeration(data, top, rule_for(rule, faults, 0))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("criterion", ["aic", "bic", 7.0])
def test_a_criterion_finds_the_best_of_any_size(family, criterion):
    data = make(4, family, 80, 8, [naive_likelihood.rare], plain=True)
    n = data.y[:, 1].sum() if family == "cox" else len(data.y)
    penalty = {"aic": 2, "bic": np.log(n)}.get(criterion, criterion)
    models = data.every_model()
    ordered = sorted(models, key=lambda subset: models[subset] + penalty * len(subset))
    table = best_subsets(data.x, data.y, family=family, criterion=criterion, top=5).table
    assert table["predictors"].tolist() == [tuple(f"x{j}" for j in s) for s in ordered[:5]]
    assert table["proven"].all()


@pytest.mark.parametrize("family", ["gaussian", *FAMILIES])
@seeded
@given(
    seeds,
    st.sampled_from([5, 30]),
    faults,
    st.sampled_from([0.01, 10]),
    st.sampled_from(list(RULES)),
)
def test_a_penalty_on_few_columns_is_the_enumerations(family, seed, n, faults, ridge, rule):
    assert_is_the_enumeration(make(seed, family, n, 6, faults, ridge), 2, rule)


@pytest.mark.parametrize("family", ["gaussian", *FAMILIES])
def test_the_wide_solver_is_the_enumerations(family, wide):
    @seeded
    @given(
        seeds,
        st.sampled_from([7, 30]),
        faults,
        st.sampled_from([0, 0.01, 3, 30]),
        st.integers(1, 3),
        st.sampled_from(list(RULES)),
        st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array]),
    )
    def holds(seed, n, faults, ridge, top, rule, form):
        data = make(seed, family, n, 9, faults, ridge)
        data.x[(abs(data.x) < 0.3) & (form is sparse.csr_array) & (n > 7)] = 0
        assert_is_the_enumeration(data, top, rule_for(rule, faults, ridge), 3, form)

    holds()


def test_a_quasi_family_refuses_a_dispersion_that_is_only_rounding():
    data = make(0, "poisson", 12, 15, plain=True)
    x, y = np.tile(data.x, (2, 1)), np.tile(data.y, 2)
    with pytest.raises(InputError, match="fits exactly"):
        best_subsets(x, y, family="quasipoisson", criterion="bic")
