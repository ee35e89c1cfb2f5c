import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import parsubset
from parsubset import InputError
from parsubset.results import subset_table
from tests.judging.rows import ANSWERS, NEW, TRAIN, reloaded, search

TIMES = [0.5, 3, 7.5, 12]


@pytest.mark.parametrize("known", ANSWERS["cox"], ids=lambda known: known["formula"])
def test_curves_concordance_and_the_hazards_test_are_those_of_r(known, tmp_path):
    options = {"data": TRAIN, "family": "cox", "weights": known["weights"]}
    result = parsubset.best_subsets(known["formula"], **options)
    for model in result.model(4), reloaded(result, tmp_path).model(4):
        curves = model.predict(NEW[:6], kind="survival", times=TIMES)
        assert_allclose(curves, known["survival"], atol=1e-6)
        assert list(curves) == TIMES and curves.index.equals(NEW.index[:6])
        score = model.score(NEW)
        assert_allclose(score, [known["concordance"], known["slope"]], rtol=1e-6)
        tests = model.hazards_test(data=TRAIN)
        assert_allclose(tests[["statistic", "df", "pvalue"]], known["zph"], rtol=1e-5)
    assert result.model(4).score()["concordance"] == pytest.approx(known["own"])


def test_brier_weighs_by_the_inverse_chance_of_being_uncensored():
    model, time, event = search("cox").model(4), NEW["time"].to_numpy(), NEW["event"].to_numpy()

    def uncensored_before(end):
        """At a tie, events come first."""
        times = np.unique(time[time < end])
        lost = np.array([((time == t) & (event == 0)).sum() for t in times])
        return np.prod(1 - lost / (lost + np.array([(time > t).sum() for t in times])))

    def brier(end):
        total, chances = 0, model.predict(NEW, kind="survival", times=end)[end]
        for t, is_event, chance in zip(time, event, chances, strict=True):
            if t > end:
                total += (1 - chance) ** 2 / uncensored_before(end)
            elif is_event:
                total += chance**2 / uncensored_before(t)
        return total / len(NEW)

    assert model.score(NEW, times=7.5)["brier"] == pytest.approx(brier(7.5))
    both = model.score(NEW, times=[2.5, 7.5])
    assert both["brier"] == pytest.approx((brier(2.5) + brier(7.5)) / 2)
    assert both["brier, event by 2.5"] == pytest.approx(brier(2.5))


def test_times_are_in_the_units_of_the_response(tmp_path):
    data = TRAIN.assign(start=pd.Timestamp("2020-01-01"), span=pd.to_timedelta(TRAIN["time"], "D"))
    data["end"] = data["start"] + data["span"]
    data["written"] = data["end"].dt.strftime("%Y-%m-%d")
    days = np.arange(1, 13)
    expected = search("cox").model(4).predict(NEW, kind="survival", times=days)
    for left, times in [
        ("end - start", days),
        ("written - start", days),
        ("span / 7", days / 7),
        ("span", pd.to_timedelta(days, "D")),
        ("time / 365", days * (1 / 365)),
        ("(end - start) / 365", days / 365),
    ]:
        result = parsubset.best_subsets(f"Surv({left}, event) ~ a + b + f", data=data, family="cox")
        model = reloaded(result, tmp_path).model(4)
        assert_allclose(model.predict(NEW, kind="survival", times=times), expected, rtol=1e-6)
        assert_allclose(model.score(data, times=times[4]), search("cox").model(4).score(times=5))


def test_new_rows_are_matched_to_their_strata():
    model = search("late").model(4)
    whole = model.predict(NEW, kind="survival", times=5)
    later = NEW[NEW["s"] == "v"]
    assert_allclose(model.predict(later, kind="survival", times=5), whole.loc[later.index])
    gappy = model.predict(NEW.assign(s=NEW["s"].where(NEW["s"] == "v")), kind="survival", times=5)
    assert gappy.dropna().index.equals(later.index)
    with pytest.raises(InputError, match=r"stratum 'z' was not fitted.*row 1"):
        model.predict(NEW.assign(s="z"), kind="survival", times=5)
    with pytest.raises(InputError, match="lacks 's'"):
        model.predict(NEW.drop(columns="s"), kind="survival", times=5)


def test_bad_times_are_named():
    model = search("cox").model(1)
    with pytest.warns(UserWarning, match="follow-up ends at 25"):
        model.predict(NEW, kind="survival", times=[1, 99])
    with pytest.raises(InputError, match="no row is at risk at the time 99"):
        model.score(NEW.assign(event=NEW["event"] * (NEW["time"] < 20)), times=99)
    for times in "five", [], [np.nan], None:
        with pytest.raises(InputError, match="times"):
            model.predict(NEW, kind="survival", times=times)
    with pytest.raises(InputError, match="family='cox'"):
        search("gaussian").best().score(NEW, times=1)


def test_a_large_table_stores_the_baseline_of_each_best_model(tmp_path, monkeypatch):
    monkeypatch.setattr(subset_table, "MOST_STORED_STEPS", 1)
    result = search("cox", top=3)
    loaded = reloaded(reloaded(result, tmp_path), tmp_path)
    for size in range(5):
        curves = (one.model(size).predict(NEW, "survival", times=5) for one in (result, loaded))
        assert_allclose(*curves)
    with pytest.raises(InputError, match="baseline hazard of this model needs the rows"):
        loaded.model(2, rank=2).predict(NEW, "survival", times=5)
