"""What a reviewer asks for: errors, absolute fit, other choices, descriptives and the text."""

import re

import numpy as np
import pandas as pd
import pytest

import taxosim
from taxosim.taxometrics.analysis.manuscript import REFERENCES
from taxosim.taxometrics.analysis.wording import fitting
from tests.taxometrics.analysis.support import indicators, quick, warned


def test_the_monte_carlo_error_is_the_spread_over_seeds():
    data = indicators("dimensional", n=200, k=3)
    results = [quick(data, seed=seed, comparison_samples=50) for seed in range(30)]
    spread = pd.DataFrame([result.ccfi for result in results]).std()
    stated = pd.DataFrame([result.ccfi_mcse for result in results]).mean()
    assert (stated / spread).between(0.6, 1.6).all()
    assert quick(data, comparison_samples=1).ccfi_mcse is None


def test_bootstrap_intervals_and_the_weighted_base_rate():
    result = quick(indicators(), profile=True, profile_points=12, bootstrap=4)
    low, high = result.ccfi_interval["mean"]
    assert ((low + high) / 2, (high - low) / 3.92) == pytest.approx(
        (result.ccfi["mean"], result.ccfi_se["mean"])
    )
    assert result.base_rate_interval[0] < result.base_rate < result.base_rate_interval[1]
    assert result.base_rate_estimates["weighted"]["mean"] == pytest.approx(0.4, abs=0.06)


def test_absolute_fit_finds_the_population_or_says_that_none_fits():
    assert fitting(quick(indicators(n=1000), comparison_samples=100)) == ["categorical"]
    rng = np.random.default_rng(0)
    classes = 3 * rng.integers(3, size=(1000, 1)) + rng.normal(size=(1000, 4))
    result = quick(classes, comparison_samples=100)
    assert warned(result, "No population of comparison data fitted")
    assert "No population" in result.methods()
    assert "too few comparison samples" in quick(classes).methods()


def test_a_profile_without_a_peak_is_checked_and_drawn_at_a_usable_base_rate():
    result = taxosim.analyze(indicators("dimensional", n=500), comparison_samples=30)
    assert result.peakless
    assert min(result.check.sizes.values()) >= 50
    assert not warned(result, "Data check")
    rate = f"{result.group_base_rate:.3f}"
    assert rate in result.plot().axes[0].get_title()
    assert (
        f"No real peak; groups cut at {rate}" in result.plot_profile().axes[0].texts[0].get_text()
    )
    assert "no real peak" in repr(result).replace("\n", " ")
    assert result.base_rate == result.group_base_rate
    assert "base rate" not in repr(result)


def test_a_taxons_base_rate_never_is_the_end_of_its_profile():
    data = indicators(n=1000, base_rate=0.1, validity=3)
    result = quick(data, profile=True, profile_low=0.15, profile_points=12)
    assert (result.verdict, result.base_rate_estimates["profile"]["mean"]) == ("categorical", 0.15)
    assert result.base_rate == result.base_rate_estimates["weighted"]["mean"]
    assert result.group_base_rate == pytest.approx(result.base_rate, abs=0.002)
    assert "highest at an end" in result.methods()


def test_only_a_mean_is_called_one():
    data = indicators("dimensional")
    plain, profiled = quick(data), quick(data, profile=True)
    *own, overall = plain.ccfi.values()
    assert overall == pytest.approx(np.mean(own))
    assert "the mean of the procedures' CCFIs" in plain.methods()
    for text in (repr(profiled), profiled.methods(), profiled.to_dict()["ccfi_definition"]):
        assert "triangular aggregate of the procedures' mean profile" in text
        assert not re.search(r"mean CCFI|a mean of|^Mean +0", text, re.M)


def test_each_score_of_a_rating_has_its_bar():
    data = indicators(categories=5)
    axes = quick(data).plot_indicators().axes[1]
    assert axes.get_title() == "x2"
    assert [bar.get_height() for bar in axes.patches] == np.bincount(data.x2).tolist()


def test_a_small_taxon_keeps_its_peak():
    data = indicators(n=1000, base_rate=0.06, validity=3)
    result = taxosim.analyze(data, comparison_samples=20)
    assert not result.peakless
    assert result.group_base_rate == pytest.approx(result.base_rate, abs=0.002)


def test_each_other_choice_is_the_analysis_that_one_would_run():
    data = indicators()
    result = quick(data, sensitivity=True)
    rows = result.sensitivity.set_index("choice")
    assert len(rows) == 1 + 5 + 4 + 4
    for choice, options in {
        "As analysed": {},
        "Profile": {"profile": True},
        "Base rate 0.25": {"base_rate": 0.25},
        "MAXEIG: triplets": {"maxeig": "triplets"},
        "L-Mode: fit on a common grid": {"lmode_fit": "grid"},
        "Without x2": {"columns": "x1,x3,x4"},
    }.items():
        alone = quick(data, **options)
        assert (rows.ccfi[choice], rows.verdict[choice]) == (alone.ccfi["mean"], alone.verdict)
    assert [row["choice"] for row in result.to_dict()["sensitivity"]] == rows.index.tolist()
    labels = result.plot_sensitivity().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == rows.index.tolist()


def test_other_choices_with_given_groups_and_three_indicators():
    data = taxosim.generate("categorical", n=200, k=3)
    result = quick(data, group="group", sensitivity=True, procedures="mambac,lmode")
    rows = result.sensitivity.set_index("choice")
    assert rows.ccfi["Without x3"] == quick(data, group="group", columns="x1,x2").ccfi["mean"]
    assert rows.ccfi["Base rate 0.10"] != rows.ccfi["As analysed"]
    assert "maxslope" in repr(result).lower()


def test_descriptives():
    items = indicators(k=6, categories=4)
    result = quick(items, sums={"a": "x1:x3"}, columns="x4:x6")
    found, own, total = result.descriptives, items.loc[:, :"x3"], items.loc[:, :"x3"].sum(axis=1)
    covariances = own.cov().to_numpy()
    assert found.alpha["a"] == pytest.approx(1.5 * (1 - covariances.trace() / covariances.sum()))
    assert np.isnan(found.alpha["x4"])
    assert found.floor["x4"] == (items.x4 == 0).mean()
    assert found.taxon_mean["a"] == pytest.approx(total[result.group == 2].mean())
    assert found.complement_sd["a"] == pytest.approx(total[result.group == 1].std())


@pytest.mark.parametrize("k", [2, 4])
def test_the_text_gives_the_reason_and_lists_what_it_cites(k):
    result = quick(indicators(k=k))
    text, _, listed = result.methods().partition("\n\nReferences\n\n")
    cited = set(re.findall(r"[A-Z]\w+(?: & \w+| et al\.)?, \d{4}", text))
    assert set(listed.split("\n\n")) == {REFERENCES[key] for key in cited}
    assert result.reason in text
