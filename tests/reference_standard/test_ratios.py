"""The likelihood ratios and the diagnostic odds ratio."""

import json

import numpy as np
import pandas as pd
import pytest

import taxosim


def assess(tp, fn, fp, tn):
    return taxosim.reference(pd.DataFrame({"TP": tp, "FN": fn, "FP": fp, "TN": tn}))


def test_many_equal_studies_give_the_textbook_intervals_of_their_pooled_table():
    found = assess([90] * 40, 10, 40, 160).ratios
    tp, fn, fp, tn = 3600, 400, 1600, 6400
    expected = {
        "positive_likelihood_ratio": (4.5, 1 / tp - 1 / (tp + fn) + 1 / fp - 1 / (fp + tn)),
        "negative_likelihood_ratio": (0.125, 1 / fn - 1 / (tp + fn) + 1 / tn - 1 / (fp + tn)),
        "diagnostic_odds_ratio": (36, 1 / tp + 1 / fn + 1 / fp + 1 / tn),
    }
    for name, (value, variance) in expected.items():
        assert found[name].estimate == pytest.approx(value, rel=1e-3)
        reach = np.log(np.array(found[name].interval) / value) / np.sqrt(variance * 42 / 40)
        assert reach == pytest.approx([-1.96, 1.96], rel=0.03)


def test_studies_that_differ_only_in_their_cut_offs_agree_on_the_odds_ratio():
    tp = [500, 667, 800, 889, 941]  # the odds of TP and of FP double together
    fp = [59, 111, 200, 333, 500]
    result = assess(tp, 1000 - np.array(tp), fp, 1000 - np.array(fp))
    low, high = result.ratios["diagnostic_odds_ratio"].interval
    assert 13 < low < 16 < high < 20
    assert np.ptp(result.random_effects.gold_standard.intervals["sensitivity"]) > 0.3


def test_a_test_that_misses_nobody_has_an_infinite_odds_ratio():
    result = assess([30, 20], 0, [10, 12], [90, 88])
    odds, negative = (result.ratios[name] for name in list(result.ratios)[:0:-1])
    assert (odds.estimate, odds.interval[1]) == (None, None)
    se = result.random_effects.gold_standard.intervals["sensitivity"][0]
    # The specificity's error adds a little to the sensitivity's.
    assert 0.9 < odds.interval[0] / (se / (1 - se) * 178 / 22) < 1
    assert (negative.estimate, negative.interval[0]) == (0, 0)
    assert "∞ [" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_odds_ratio_of_a_flawless_test_starts_at_that_of_the_lower_ends():
    table = pd.DataFrame({"TP": [22, 36, 15], "FN": 0, "FP": 0, "TN": [50, 80, 44]})
    model = taxosim.reference(table).random_effects.gold_standard
    se, sp = (model.intervals[name][0] for name in ("sensitivity", "specificity"))
    low, high = model.ratios["diagnostic_odds_ratio"].interval
    assert (low, high) == (pytest.approx(se / (1 - se) * sp / (1 - sp)), None)
