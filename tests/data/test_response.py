import numpy as np
import pandas as pd
import pytest

import parsubset
from parsubset.design.preparing import prepare
from parsubset.families.named import FAMILIES

ROWS = pd.DataFrame(
    {
        "a": [0.3, np.nan, 0.1, 0.9, 0.4, 0.7, 0.2, 0.8],
        "label": ["no", "yes", "no", "yes", "yes", "no", "no", "yes"],
        "count": [1, 0, 3, 2, 0, 4, 1, 2],
        "time": [2.0, 1, 4, 3, 6, 5, 8, 7],
        "event": [1, 1, 0, 1, 0, 1, 1, 0],
    }
)
METHODS = {
    "best_subsets": parsubset.best_subsets,
    "stepwise": parsubset.stepwise,
    "all_subsets": parsubset.all_subsets,
    "lasso": parsubset.lasso,
    "cross_validate": lambda *given, **more: parsubset.cross_validate(
        "lasso", *given, folds=2, **more
    ),
    "compare": lambda *given, **more: parsubset.compare(*given, folds=2, inner_folds=2, **more),
    "infer": parsubset.infer,
    "selection_frequency": parsubset.selection_frequency,
}


def changed(column, value, rows=4):
    frame = ROWS.copy()
    frame.loc[rows, column] = value
    return frame


EVERY = slice(None)
BAD = [
    (
        "label",
        "binomial",
        changed("label", "maybe"),
        r"'label' has a third label in row 5 \('maybe'",
    ),
    ("label", "binomial", changed("label", "no", EVERY), "'label' is constant at 'no'"),
    ("a", "binomial", ROWS, "shares need their trials as weights"),
    (
        "count",
        "poisson",
        changed("count", -2),
        "'count' is -2 in row 5; a count cannot be negative",
    ),
    ("count", "poisson", changed("count", 0, EVERY), "^the response 'count' is constant in"),
    ("count", "gaussian", changed("count", 3, EVERY), "^the response 'count' is constant in"),
    ("cbind(count, 3 - count)", "binomial", ROWS, "'3 - count' is -1 in row 6"),
    ("cbind(0 * count, count)", "binomial", ROWS, "^the response .* is constant in"),
    ("Surv(time, event)", "cox", changed("time", -1), "'time' is -1 in row 5; a time cannot be"),
    ("Surv(time, event)", "cox", changed("event", 0, EVERY), "'event' .* there are no events"),
    ("Surv(time, event)", "cox", changed("event", 2), "'event' has a third label in row 5"),
    ("Surv(event, time)", "cox", ROWS, "the time comes first"),
    ("time", "cox", ROWS, "a time and an event"),
    ("Surv(time, event)", "gaussian", ROWS, "needs family='cox'"),
]


@pytest.mark.parametrize("method", METHODS)
def test_a_bad_response_is_named_by_its_cell(method):
    for response, family, data, message in BAD:
        with pytest.raises(parsubset.InputError, match=message):
            METHODS[method](f"{response} ~ I(2 * a)", data=data, family=family)


@pytest.mark.parametrize("method", [parsubset.best_subsets, parsubset.lasso])
def test_a_response_that_its_offset_makes_constant_is_called_so(method):
    with pytest.raises(parsubset.InputError, match="'count', less its offset, is constant"):
        method("count ~ time + offset(count + 2)", data=ROWS)


@pytest.mark.parametrize(
    ("cells", "positive", "event"),
    [
        (ROWS["label"], None, "yes"),
        (ROWS["label"], "no", "no"),
        (pd.Categorical(ROWS["label"], ["yes", "unused", "no"]), None, "no"),
        (ROWS["event"] + 1.0, None, 2),
        (ROWS["event"] * 1.0, "0", 0),
        (ROWS["event"] > 0, "false", False),
    ],
)
def test_the_event_is_the_later_label_unless_it_is_named(cells, positive, event):
    design = prepare(ROWS["time"], cells, family=FAMILIES["binomial"](), positive=positive)
    assert design.response.event == event
    assert design.sample.y.tolist() == [cell == event for cell in cells]


def test_an_event_that_is_not_a_label_is_refused():
    with pytest.raises(parsubset.InputError, match="'dead', but 'label' has only 'no', 'yes'"):
        prepare(ROWS[["a", "label"]], "label", family=FAMILIES["binomial"](), positive="dead")
    with pytest.raises(parsubset.InputError, match="not read as two labels"):
        prepare(ROWS[["a", "count"]], "count", family=FAMILIES["poisson"](), positive=1)


def test_two_columns_may_be_names_values_or_a_call():
    rows = ROWS[["a", "time", "event"]]
    for design in (
        prepare(rows, ["time", "event"], family=FAMILIES["cox"]()),
        prepare(rows["a"], rows[["time", "event"]].to_numpy(), family=FAMILIES["cox"]()),
        prepare("Surv(time, event=event == 1) ~ .", data=rows, family=FAMILIES["cox"]()),
    ):
        assert design.encoding.names == ("a",)
        np.testing.assert_array_equal(design.sample.y, rows.dropna()[["time", "event"]])


def test_rows_without_trials_are_as_if_absent():
    design = prepare("cbind(count, event) ~ time", data=ROWS, family=FAMILIES["binomial"]())
    assert design.sample.kept.tolist() == [0, 1, 2, 3, 5, 6, 7]
    assert design.sample.trials.tolist() == [2, 1, 3, 3, 5, 2, 2]


def test_offsets_add_up_and_their_columns_are_no_candidates():
    rows = ROWS[["a", "time", "event", "count"]]
    design = prepare(
        "count ~ . + offset(log(time))", data=rows, offset="event", family=FAMILIES["poisson"]()
    )
    assert design.encoding.names == ("a",)
    np.testing.assert_allclose(design.sample.offset, (np.log(rows["time"]) + rows["event"]).drop(1))
