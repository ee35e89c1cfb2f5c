import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.families.named import FAMILIES

X = np.random.default_rng(0).normal(size=(12, 3))
Y = X @ [1, 2, 3] + np.sin(np.arange(12))


def changed(values, where, value):
    values = np.array(values, object if isinstance(value, str) else float)
    values[where] = value
    return values


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((X, Y[:-1]), {}, "12 rows but y has 11"),
        ((X, Y), {"weights": Y[:3]}, "weights has 3"),
        ((X, Y), {"weights": X}, "one value for each row"),
        ((X, Y), {"weights": changed(np.ones(12), 4, -2)}, r"negative weight in row 5 \(-2\)"),
        ((X, Y), {"weights": changed(np.ones(12), 4, np.inf)}, "infinite value in row 5"),
        ((X, Y), {"weights": np.zeros(12)}, "no rows of positive weight"),
        ((X, Y), {"weights": "w"}, "weights column 'w' is not in the data"),
        ((changed(X, (3, 1), np.inf), Y), {}, "'x1' has an infinite value in row 4"),
        ((X, changed(Y, 2, -np.inf)), {}, "'y' has an infinite value in row 3"),
        ((changed(X, (3, 1), "n/a?"), Y), {}, r"'x1' has text in row 4 \('n/a\?'\).*--exclude x1"),
        ((X, changed(Y, 2, "high")), {}, "'y' has text in row 3"),
        ((X * 1j, Y), {}, "'x0' has a complex"),
        ((X[:0], Y[:0]), {}, "no rows"),
        ((X[:, :0], Y), {}, "no predictors"),
        ((X[None], Y), {}, "3 dimensions"),
        ((X, X), {}, "must be one column"),
        (([[1, 2], [3]], [1, 2]), {}, "differ in length"),
        ((None, Y), {}, "is a NoneType"),
        ((X,), {}, "response y"),
        (("y ~ a",), {}, "data="),
        ((pd.DataFrame(X, columns=[1, "1", "b"]), Y), {}, "repeated: '1'"),
        ((pd.DataFrame(X, columns=["a", "b", "Intercept"]), Y), {}, "named 'Intercept'"),
        ((pd.DataFrame({"d": pd.date_range("2020", periods=12)}), Y), {}, "Timestamp.*--exclude d"),
        ((pd.DataFrame({"d": [[1]] * 12}), Y), {}, "holds lists"),
        ((pd.DataFrame(X).astype(str), Y), {}, "numbers stored as text"),
    ],
)
def test_bad_input_names_its_cause(arguments, keywords, message):
    with pytest.raises(InputError, match=message):
        prepare(*arguments, **keywords)


@pytest.mark.parametrize(("y", "message"), [(np.full(12, 0.1), "constant"), (Y * 1e200, "rescale")])
def test_a_response_with_no_usable_variation_is_refused(y, message):
    with pytest.raises(InputError, match=message):
        _ = prepare(X, y).reduction


def test_rows_with_gaps_are_dropped_once_and_counted(frame):
    frame.loc[[1, 2], "a"] = np.nan
    frame.loc[[2, 3], "f"] = None, " "
    frame.loc[4, "y"] = np.nan
    frame.loc[5:, "c"] = np.nan
    weights = changed(np.ones(60), [1, 6, 7], [0, 0, np.nan])
    design = prepare(frame, "y", exclude="c", weights=weights)
    assert design.dropped == 4
    assert design.sample.kept.tolist() == [0, 5, *range(8, 60)]
    np.testing.assert_array_equal(design.x[:, :2], frame.loc[design.sample.kept, ["a", "b"]])
    np.testing.assert_array_equal(design.sample.y, frame.y[design.sample.kept])


def test_columns_are_blamed_when_most_rows_go(frame):
    frame.loc[10:, "b"] = np.nan
    with pytest.warns(UserWarning, match=r"50 of 60 rows.*'b' \(50\).*--exclude b"):
        prepare(frame, "y")
    with pytest.raises(InputError, match=r"no rows are left.*'c' \(60\)"):
        prepare(frame.assign(c=np.nan), "y")


def test_rows_of_zero_weight_are_as_if_absent(frame):
    frame["w"] = (frame.f != "u") * frame.a
    frame.loc[frame.w == 0, "b"] = np.inf
    found, expected = (prepare(rows, "y", weights="w") for rows in (frame, frame[frame.w > 0]))
    assert found.encoding.names == ("a", "b", "c", "f[T.w]", "g[T.q]")
    assert (found.dropped, found.reduction.n) == (0, expected.reduction.n)
    np.testing.assert_allclose(found.reduction.r, expected.reduction.r, atol=1e-14)


def test_different_indexes_are_never_paired_silently(frame):
    x, y = frame[["a", "b"]], frame.y
    with pytest.raises(InputError, match="X and y have different indexes"):
        prepare(x, y.sort_values())
    with pytest.raises(InputError, match="y and weights have different indexes"):
        prepare(x.to_numpy(), y, weights=frame.c[::-1])
    np.testing.assert_array_equal(prepare(x[::-1], y[::-1]).sample.y, y[::-1])


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, 0, None, 1], "Int64"),
        pd.array([True, False, None, True], "boolean"),
        pd.array([1, 0, None, 1], "double[pyarrow]"),
        pd.array([True, False, None, True], object),
        pd.array([Decimal(1), 0, pd.NA, 1.0], object),
        pd.arrays.SparseArray([1, 0, np.nan, 1]),
        np.ma.array([1, 0, 7, 1], mask=[0, 0, 1, 0]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_every_kind_of_number_and_gap_is_read(column):
    for design in prepare(column, [1, 2, 3, 5]), prepare({"a": column}, [1, 2, 3, 5]):
        assert (design.x.tolist(), design.dropped) == ([[1], [0], [1]], 1)
    assert prepare([1, 2, 3, 5], column).sample.y.tolist() == [1, 0, 1]


def test_the_design_and_the_users_data_share_nothing():
    x, y, weights = np.asfortranarray(X), Y.copy(), np.ones(12)
    design = prepare(x, y, weights=weights)
    assert design.reduction.n == 12
    np.testing.assert_array_equal(x, X)
    for ours in design.x, design.sample.y, design.sample.weights:
        assert not any(np.shares_memory(ours, theirs) for theirs in (x, y, weights))


def test_taken_rows_get_their_own_reduction_and_survive_pickling(frame):
    design = prepare("y ~ scale(a) * f", data=frame, weights="b")
    assert design.reduction.n == 60
    part = pickle.loads(pickle.dumps(design.take(np.array([3, 3, 5, 8]))))
    assert (part.reduction.n, part.sample.kept.tolist()) == (4, [3, 3, 5, 8])
    np.testing.assert_array_equal(part.sample.weights, frame.b[[3, 3, 5, 8]])


def test_classes_and_several_responses(frame):
    design = prepare("f ~ .", data=frame, family=FAMILIES["multinomial"]())
    assert (
        np.array(design.response.classes)[design.sample.y.astype(int)].tolist() == frame.f.tolist()
    )
    design = prepare("a + log(b) ~ .", data=frame, family=FAMILIES["mgaussian"]())
    assert design.response.names == ("a", "log(b)")
    assert list(design.encoding.terms) == ["c", "f", "g", "y"]
    np.testing.assert_array_equal(design.sample.y, np.column_stack([frame.a, np.log(frame.b)]))


def test_a_large_x_of_single_precision_is_not_copied():
    x = np.ones((400, 50_000), np.float32)
    design = prepare(x, np.arange(400))
    assert np.shares_memory(design.sample.matrix, x)
    assert design.sample.columns(np.arange(3)).dtype == np.float64


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"patient {j}" for j in range(60)], "identifiers.*--exclude t"),
        ([f"{j % 20}.5 mm" for j in range(60)], "numbers with units"),
        ([f"2024-01-{j % 20 + 1:02}" for j in range(60)], "dates"),
        (["1", "2"] * 29 + ["2", "l"], r"text in row 60 \('l'\)"),
        (["<LOD"] * 50 + [f"{j}.5" for j in range(10)], r"text in row 1 \('<LOD'\)"),
        (["Dream", "Biscoe"] * 29 + ["dream", "Dream"], "both 'Dream' and 'dream'"),
        (["Dream", "Biscoe"] * 29 + ["Dream\u200b", "Dream"], "both 'Dream' and 'Dream.u200b'"),
    ],
)
def test_text_that_is_no_factor_is_refused_unless_declared_one(frame, cells, message):
    with pytest.raises(InputError, match=message):
        prepare(frame.assign(t=cells), "y")
    assert "t" not in prepare(frame.assign(t=cells), "y", exclude=["t"]).encoding.terms
    declared = prepare(frame.assign(t=pd.Categorical(cells)), "y")
    assert len(declared.encoding.terms["t"]) == len(set(cells)) - 1


def test_short_codes_and_ordered_categories_are_factors(frame):
    order = pd.Categorical(frame.f, ["w", "unused", "u", "v"])
    x = pd.DataFrame({"gene": ["AA", "Aa", "aa"] * 20, "code": ["1", "2"] * 30, "f": order})
    names = ("gene[T.Aa]", "gene[T.aa]", "code[T.2]", "f[T.u]", "f[T.v]")
    assert prepare(x, frame.y).encoding.names == names
