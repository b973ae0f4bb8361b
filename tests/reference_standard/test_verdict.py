"""The verdict that allows for heterogeneity, and the figures that go with it."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest

import taxosim
from taxosim.reference_standard.models import model
from taxosim.reference_standard.models.decision import decide
from taxosim.reference_standard.models.verdict import compare


def table(k, *, reference=1.0, sd=0.0, slope=0.0, spread=0.25, accuracy=0.85, rng=None):
    """Studies of 1,000. Without ``rng``: expected counts, with shifts unrelated to prevalence."""
    place = np.linspace(-1, 1, k)
    shifts = rng.standard_normal((k, 2)) if rng else np.resize([1, -1, -1, 1], k)[:, None] * [1, -1]
    test = expit(logit(accuracy) + sd * shifts + slope * place[:, None] * [1, -1])
    p = model.probabilities(
        np.column_stack([test, np.full((k, 2), reference), 0.35 + spread * place])
    )
    return rng.multinomial(1000, p[:, 0]).astype(float) if rng else np.round(1000 * p[:, 0])


@cache
def assess(k, **design):
    return taxosim.reference(pd.DataFrame(table(k, **design), columns=model.CELLS))


def corrected_is_drawn(result):
    figures = result.plot(), result.plot_forest()
    texts = [*figures[0].legends[0].texts, *figures[1].axes[0].texts]
    return sum("Corrected" in text.get_text() for text in texts)


def test_heterogeneity_alone_is_no_fault_of_the_reference():
    result = assess(12, sd=0.5)
    assert (result.verdict, result.paper_verdict) == ("gold_standard", "neither_fits")
    assert list(result.accuracy.values()) == pytest.approx([0.85, 0.85], abs=0.005)
    assert result.random_effects.gold_standard.sd_sensitivity == pytest.approx(0.5, abs=0.05)
    assert not corrected_is_drawn(result)


def test_an_imperfect_reference_is_found_through_heterogeneity_and_corrected_for():
    result = assess(12, sd=0.3, reference=0.9)
    assert (result.verdict, result.paper_verdict) == ("imperfect_reference", "neither_fits")
    assert list(result.accuracy.values()) == pytest.approx([0.85, 0.85], abs=0.02)
    assert result.random_effects.gold_standard.sensitivity < 0.75
    assert result.ratios["positive_likelihood_ratio"].estimate == pytest.approx(0.85 / 0.15, 0.1)
    assert corrected_is_drawn(result) == 2
    assert "unrelated to prevalence" in result.warnings[0]


def test_where_the_data_cannot_tell_the_summary_comes_with_how_far_it_could_move():
    result = assess(4, sd=0.2, reference=0.9, spread=0.05)
    assert result.verdict == "undetermined"
    assert "cannot tell heterogeneity" in result.reason
    assert result.accuracy["sensitivity"] == result.random_effects.gold_standard.sensitivity
    at_95, at_90 = result.what_if[:2]
    assert result.accuracy["sensitivity"] + 0.03 < at_95.sensitivity < at_90.sensitivity
    assert (at_90.sensitivity, at_90.specificity) == pytest.approx((0.85, 0.85), abs=0.01)
    assert not at_90.ruled_out
    assert f"{at_90.sensitivity:.3f}"[1:] in str(result)
    assert not corrected_is_drawn(result)


def test_no_gold_standard_is_declared_where_the_papers_imperfect_reference_explains_the_studies():
    result = taxosim.reference("mmse")
    assert (result.verdict, result.paper_verdict) == ("undetermined", "imperfect_reference")


def test_no_gold_standard_is_declared_while_a_reference_of_90_fits():
    result = assess(8, sd=0.6, reference=0.92, spread=0.1, accuracy=0.9)
    ends = result.random_effects.imperfect_reference.intervals
    assert min(ends["reference_sensitivity"][0], ends["reference_specificity"][0]) > 0.8
    assert result.random_effects_difference.p > 0.05
    assert not result.what_if[1].ruled_out
    assert result.verdict == "undetermined"


def test_the_papers_gold_standard_could_be_missing_a_tenth_of_the_cases():
    result = taxosim.reference("audit")
    assert (result.verdict, result.paper_verdict) == ("undetermined", "gold_standard")
    assert not result.what_if[3].ruled_out


def test_a_reference_cannot_call_more_healthy_cases_positive_than_it_calls_at_all():
    result = taxosim.reference("audit")
    assert min(study.prevalence for study in result.studies) < 0.05
    assert all(row.ruled_out for row in result.what_if if row.reference_specificity == 0.9)


def test_a_trend_that_no_reference_could_cause_fits_neither_model():
    result = assess(12, sd=0.1, slope=-1.0)
    assert (result.verdict, result.accuracy, result.what_if) == ("neither_fits", None, [])
    assert result.ratios is None
    assert "the test has" not in str(result)
    assert not corrected_is_drawn(result)


def test_equal_prevalences_give_a_summary_but_no_verdict():
    result = assess(8, sd=0.4, spread=0.0)
    assert result.verdict == "undetermined"
    assert "do not differ significantly in prevalence" in result.reason
    assert result.accuracy["specificity"] == pytest.approx(0.85, abs=0.005)


@pytest.mark.parametrize("errs", ["sensitivity", "specificity"])
def test_no_gold_standard_is_declared_while_one_accuracy_of_90_fits(errs):
    counts = table(8, sd=0.5, reference=(0.9, 1), spread=0.2)
    # Reversing the cells swaps the condition with its absence.
    counts = counts if errs == "sensitivity" else counts[:, ::-1]
    result = taxosim.reference(pd.DataFrame(counts, columns=model.CELLS))
    assert result.verdict == "undetermined"
    assert [name for name, p in result.mediocre_p.items() if p > 0.05] == [errs]
    assert f"allow it a {errs} of .90" in result.reason
    assert result.what_if[1].ruled_out  # both at .90


def test_a_gold_standard_rules_out_every_supposed_reference_of_90():
    result = assess(12, sd=0.5)
    assert result.verdict == "gold_standard"
    assert max(result.mediocre_p.values()) < 0.05
    assert all(row.ruled_out for row in result.what_if[1::2])


def test_the_one_sided_p_is_025_at_the_end_of_the_interval(monkeypatch):
    result = assess(8, sd=0.2, accuracy=0.7)
    lowest = result.random_effects.imperfect_reference.intervals["reference_sensitivity"][0]
    monkeypatch.setattr("taxosim.reference_standard.models.verdict.MEDIOCRE_REFERENCE", lowest)
    compared = compare(decide(table(8, sd=0.2, accuracy=0.7)))
    assert compared.mediocre_p[0] == pytest.approx(0.025, abs=0.002)


@pytest.mark.slow
def test_a_reference_that_misses_a_tenth_is_seldom_a_gold_standard():
    rng = np.random.default_rng(6)
    tables = [table(8, sd=0.25, reference=(0.9, 1), spread=0.2, rng=rng) for _ in range(200)]
    verdicts = Counter(compare(decide(each)).verdict for each in tables)
    assert verdicts["gold_standard"] <= 17  # 5%, with two and a half standard errors


@pytest.mark.slow
def test_the_test_keeps_its_size_where_few_studies_differ_widely():
    rng = np.random.default_rng(5)
    compared = [compare(decide(table(4, sd=1.0, rng=rng))) for _ in range(200)]
    verdicts = Counter(each.verdict for each in compared)
    # 5% and 3%, each with two and a half standard errors.
    assert verdicts["imperfect_reference"] <= 17
    assert verdicts["neither_fits"] <= 12
    # Uncorrected for the number of studies, the critical value would be 4.23.
    assert sum(each.g2 > 4.23 for each in compared) > 20


def test_the_figures_put_each_study_at_its_accuracy():
    result = taxosim.reference("audit")
    roc, (forest, _) = result.plot().axes[0], result.plot_forest().axes
    assert roc.collections[0].get_offsets()[0].tolist() == pytest.approx([6 / 156, 58 / 105])
    assert forest.lines[0].get_xdata()[0] == 58 / 105
    interval = forest.collections[0].get_segments()[0][:, 0]
    assert interval == pytest.approx(tuple(binomtest(58, 105).proportion_ci()))
