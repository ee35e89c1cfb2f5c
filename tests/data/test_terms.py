from itertools import product

import numpy as np
import pandas as pd
import pytest

from parsubset.data.preparing import prepare
from parsubset.errors import InputError


def allowed(design):
    names = np.array(design.encoding.names)
    subsets = map(np.array, product([False, True], repeat=len(names)))
    return {" ".join(names[members]) for members in subsets if design.constraints.allows(members)}


def test_a_factor_enters_whole(frame):
    both = "f[T.v] f[T.w]"
    assert allowed(prepare(frame[["a", "f"]], frame.y)) == {"", "a", both, f"a {both}"}


def test_an_interaction_needs_those_main_effects_that_the_formula_has(frame):
    assert allowed(prepare("y ~ a * b", data=frame)) == {"", "a", "b", "a b", "a b a:b"}
    assert allowed(prepare("y ~ a + a:b", data=frame)) == {"", "a", "a a:b"}
    assert len(allowed(prepare("y ~ a * b", data=frame, hierarchy=False))) == 8


def test_groups_and_exclusive_sets(frame):
    design = prepare("y ~ a + b + c", data=frame, groups=[["a", 1]], exclusive=[["b", "c"]])
    assert allowed(design) == {"", "a b", "c"}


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
    design = prepare("y ~ a * f + I(c**2)", data=frame, include=[name])
    assert np.flatnonzero(design.constraints.forced).tolist() == forced


def test_exclusion_takes_along_what_needs_the_term(frame):
    def names(**options):
        return prepare("y ~ a * g + b + log(c)", data=frame, **options).encoding.names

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
        ({"include": ["a"], "exclude": ["a"]}, "'a' is in include, but exclude"),
        ({"include": ["a:b"], "exclude": ["b"]}, "a term that it needs"),
        ({"include": ["a", "c"], "exclusive": [["a", "c"]]}, "'a', 'c'.*exclusive"),
        ({"include": ["a:b"], "exclusive": [["a", "b"]]}, "exclusive"),
        ({"groups": [["a", "c"]], "exclusive": [["a", "c"]]}, "must enter together"),
        ({"exclusive": [["f[T.v]", "f[T.w]"]]}, "must enter together"),
    ],
)
def test_unknown_names_and_contradictions_are_errors(frame, options, message):
    with pytest.raises(InputError, match=message):
        _ = prepare("y ~ a * b + c + f", data=frame, **options).constraints


def test_a_number_that_is_both_a_name_and_a_position_is_refused(frame):
    x = pd.DataFrame(frame[["a", "b", "c"]].to_numpy(), columns=[1, 2, 30])
    assert prepare(x, frame.y, exclude=[30, "1"]).encoding.names == ("2",)
    with pytest.raises(InputError, match="one column's name and another's position"):
        prepare(x, frame.y, exclude=[1])
