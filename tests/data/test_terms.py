import pandas as pd
import pytest

from parsubset import all_subsets
from parsubset.design.preparing import prepare
from parsubset.errors import InputError


def allowed(*arguments, **options):
    return {" ".join(subset.predictors) for subset in all_subsets(*arguments, **options)}


def test_a_factor_enters_whole(frame):
    both = "f[T.v] f[T.w]"
    assert allowed(frame[["a", "f"]], frame.y) == {"a", both, f"a {both}"}


def test_an_interaction_needs_those_main_effects_that_the_formula_has(frame):
    assert allowed("y ~ a * b", data=frame) == {"a", "b", "a b", "a b a:b"}
    assert allowed("y ~ a + a:b", data=frame) == {"a", "a a:b"}
    assert len(allowed("y ~ a * b", data=frame, hierarchy=False)) == 7


def test_groups_and_exclusive_sets(frame):
    found = allowed("y ~ a + b + c", data=frame, groups=[["a", 1]], exclusive=[["b", "c"]])
    assert found == {"a b", "c"}


def test_a_term_enters_only_with_those_that_it_requires(frame):
    requires = {"I(a**3)": "I(a**2)", "I(a**2)": ["a"]}
    found = allowed("y ~ a + I(a**2) + I(a**3)", data=frame, requires=requires)
    assert found == {"a", "a I(a ** 2)", "a I(a ** 2) I(a ** 3)"}


@pytest.mark.parametrize(
    ("name", "forced"),
    [
        ("f", [1, 2]),
        ("f[T.w]", [1, 2]),
        ("c", [3]),
        ("I(c**2)", [3]),
        (2, [3]),
        ("f:a", [0, 1, 2, 4, 5]),
        ("a:f[T.v]", [0, 1, 2, 4, 5]),
    ],
)
def test_a_term_is_named_by_variable_spelling_column_or_position(frame, name, forced):
    names = ["a", "f[T.v]", "f[T.w]", "I(c ** 2)", "a:f[T.v]", "a:f[T.w]"]
    smallest = next(all_subsets("y ~ a * f + I(c**2)", data=frame, include=[name], order="natural"))
    assert list(smallest.predictors) == [names[j] for j in forced]


def test_exclusion_takes_along_what_needs_the_term(frame):
    def names(**options):
        design = prepare("y ~ a * g + b + log(c)", data=frame, own_coding=False, **options)
        return design.encoding.names

    assert names(exclude="a") == ("g[T.q]", "b", "log(c)")
    assert names(exclude="a", hierarchy=False) == ("g[T.q]", "b", "log(c)", "a:g[T.q]")
    assert names(exclude=["c", "f"], groups=[["log(c)", "b"]]) == ("a", "g[T.q]", "a:g[T.q]")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["cc"]}, "'cc' is not in the data; did you mean 'c'"),
        ({"include": ["y"]}, "not among the predictors"),
        ({"exclude": [9]}, "positions run from 0 to 4"),
        ({"include": [True]}, "not True and False"),
        ({"groups": ["a", "b"]}, "list of lists"),
        ({"requires": [["a", "b"]]}, "dict of lists"),
        ({"requires": {"a": "c"}, "include": "a", "exclude": "c"}, "a term that it needs"),
        ({"include": ["a"], "exclude": ["a"]}, "'a' is in include, but exclude"),
        ({"include": ["a:b"], "exclude": ["b"]}, "a term that it needs"),
        ({"include": ["a", "c"], "exclusive": [["a", "c"]]}, "'a' and 'c'.*exclusive"),
        ({"include": ["a:b"], "exclusive": [["a", "b"]]}, "exclusive"),
        ({"groups": [["a", "c"]], "exclusive": [["a", "c"]]}, "must enter together"),
        ({"exclusive": [["f[T.v]", "f[T.w]"]]}, "must enter together"),
    ],
)
def test_unknown_names_and_contradictions_are_errors(frame, options, message):
    with pytest.raises(InputError, match=message):
        allowed("y ~ a * b + c + f", data=frame, **options)


def test_a_number_that_is_both_a_name_and_a_position_is_refused(frame):
    x = pd.DataFrame(frame[["a", "b", "c"]].to_numpy(), columns=[1, 2, 30])
    assert prepare(x, frame.y, exclude=[30, "1"]).encoding.names == ("2",)
    with pytest.raises(InputError, match="one column's name and another's position"):
        prepare(x, frame.y, exclude=[1])
