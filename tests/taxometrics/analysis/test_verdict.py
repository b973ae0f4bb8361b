import json
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import taxosim
from taxosim.taxometrics.analysis.reasons import chance, reason
from taxosim.taxometrics.blocks.profile import VerdictBlock
from taxosim.taxometrics.method.classifier.evidence import Detectable
from taxosim.taxometrics.method.verdict import Verdict
from tests.cli.commands import invoke


def scores(structure, **options):
    return taxosim.generate(structure, **options).drop(columns="group")


def analyze(data, **options):
    return taxosim.analyze(data, **{"base_rate": 0.3, "comparison_samples": 10, **options})


def said(verdict):
    findings = SimpleNamespace(verdict=verdict)
    return reason(SimpleNamespace(findings=findings, settings={"profile": True}))


def evidence(probability, **changes):
    usual = {
        **dict.fromkeys(["few_cases", "unfamiliar", "binary"], False),
        **dict.fromkeys(["tells_dimensions_apart", "could_show_a_taxon"], True),
        "dimension_below": 0.24,
        "false_taxon_rate": 0.01,
        "detectable": [Detectable(0.05, None, None), Detectable(0.25, 4.0, 1.8)],
    }
    return SimpleNamespace(probability=probability, **usual | changes)


@pytest.fixture(scope="module")
def skewed():
    return scores("dimensional", n=1000, k=5, r=0.6, trait="half_normal")


@pytest.mark.parametrize(
    ("ccfi", "label"), [(0.44, "dimensional"), (0.45, "ambiguous"), (0.56, "categorical")]
)
def test_the_classic_ccfi_decides_alone_by_the_dual_thresholds(ccfi, label):
    assert Verdict(ccfi).label == label
    assert ("could not be ruled out" in said(Verdict(ccfi))) == (label == "categorical")


def test_no_probability_is_written_as_certain():
    assert [chance(p) for p in (0.001, 0.5, 0.999)] == ["below .01", ".50", "above .99"]


@pytest.mark.parametrize(
    ("classic", "adjusted", "found", "label", "words"),
    [
        (0.70, 0.60, evidence(0.9), "categorical", "agrees"),
        (0.52, 0.40, evidence(0.9), "categorical", "skew-adjusted CCFI (.400) points to a dim"),
        (0.51, 0.60, evidence(0.9), "ambiguous", "curves hardly show"),
        (0.35, 0.50, evidence(0.9, binary=True), "categorical", "binary items"),
        (0.70, 0.60, evidence(0.9, tells_dimensions_apart=False), "ambiguous", "but 1% of"),
        (0.70, 0.60, evidence(0.7), "ambiguous", "between its limits"),
        (0.44, 0.50, evidence(0.2), "dimensional", "25% of the cases from about Cohen's d = 1.8"),
        (0.46, 0.30, evidence(0.2), "ambiguous", "favours neither"),
        (0.69, 0.30, evidence(0.1), "ambiguous", "Either the trait is skewed"),
        (0.69, 0.41, evidence(0.04), "dimensional", "when a trait is skewed"),
        (0.69, 0.43, evidence(0.04), "ambiguous", "to decide"),
        (0.69, 0.41, evidence(0.04, dimension_below=0.03), "ambiguous", "between its limits"),
        (0.39, 0.40, evidence(0.59), "dimensional", "leaves the matter open"),
        (0.34, 0.40, evidence(0.5, binary=True), "ambiguous", "between its limits"),
        (0.32, 0.40, evidence(0.5, binary=True), "dimensional", "leaves the matter open"),
        (0.39, 0.40, evidence(0.61), "ambiguous", "between its limits"),
        (0.41, 0.40, evidence(0.30), "ambiguous", "between its limits"),
        (0.30, 0.30, evidence(0.3, could_show_a_taxon=False), "ambiguous", "even a clear taxon"),
        (0.30, 0.30, evidence(0.01, unfamiliar=True), "ambiguous", "unlike"),
        (0.30, 0.30, evidence(0.01, few_cases=True), "ambiguous", "fewer than 100"),
    ],
)
def test_each_line_of_the_rule_and_its_reason(classic, adjusted, found, label, words):
    verdict = Verdict(classic, adjusted, found)
    assert verdict.label == label
    assert words in said(verdict)


def test_the_network_does_not_overrule_the_ccfi_of_a_textbook_taxon():
    overruled = 0
    for seed in range(1, 13):
        data = taxosim.generate(
            "categorical", n=600, base_rate=0.1, validity=1.5, within_r=0.2, seed=seed
        )
        result = taxosim.analyze(data, group="group", comparison_samples=10)
        if result.taxon_probability < 0.24 and result.ccfi["mean"] > 0.55:
            overruled += 1
            assert result.verdict == "ambiguous"
            assert "rests on the given groups" in result.reason
    assert overruled


def test_a_plainly_skewed_dimension_is_called_one_against_the_classic_ccfi(skewed):
    result = analyze(skewed)
    assert (result.verdict, result.ccfi["mean"] > 0.55) == ("dimensional", True)
    assert "Cohen's d" in result.reason
    assert analyze(skewed, skew_adjust=False).verdict == "categorical"


def test_the_block_reads_the_ccfis_whether_or_not_it_stores_them():
    def streams(purpose):
        return np.random.default_rng(0)

    x = scores("categorical", n=600, base_rate=0.1, validity=1.5, within_r=0.2, seed=1)
    stored, bare = (
        VerdictBlock(ccfi=ccfi, comparison_samples=10).analyze(x.to_numpy(), {}, streams)
        for ccfi in (True, False)
    )
    assert stored["taxon_probability"] < 0.24 < 0.5 < stored["ccfi"][-1]
    assert bare == {"taxon_probability": stored["taxon_probability"], "verdict": "ambiguous"}


def test_no_seed_group_or_order_changes_the_probability_or_the_power(skewed):
    first = analyze(skewed)
    second = analyze(skewed.iloc[::-1, ::-1], seed=5, base_rate=0.6)
    assert (second.taxon_probability, second.power) == (first.taxon_probability, first.power)
    assert pickle.loads(pickle.dumps(first)).reason == first.reason


def test_two_indicators_get_no_firm_verdict_unless_the_classic_one_is_asked_for():
    data = scores("categorical", k=2, n=300, validity=3, base_rate=0.3)
    result = analyze(data)
    assert (result.verdict, result.taxon_probability, result.power) == ("ambiguous", None, None)
    assert "with two indicators" in result.reason
    assert taxosim.analyze(data, **result.settings).verdict == "ambiguous"
    assert analyze(data, skew_adjust=False).verdict == "categorical"


def test_the_report_and_the_text_for_a_paper_have_the_power(skewed, tmp_path):
    result = analyze(skewed, out=tmp_path)
    power = json.loads((tmp_path / "result.json").read_text())["power"]
    assert [each["base_rate"] for each in power["detectable"]] == [0.05, 0.1, 0.25, 0.5]
    table = pd.read_csv(tmp_path / "power.csv").query("base_rate == 0.25")
    assert table.found.tolist() == power["detectable"][2]["found"]
    least, validity = (power["detectable"][2][key] for key in ("separation", "validity"))
    assert np.interp(least, table.separation, table.found) == pytest.approx(0.8)
    assert "could have shown" in (tmp_path / "report.html").read_text("utf-8")
    assert f"{validity:.1f} at .25" in result.methods()
    assert "not been peer reviewed" in result.methods()


def test_power_counts_the_verdicts_at_each_size(tmp_path):
    options = "--n 1200,100 --validity 1.6 --base-rate 0.3 --samples 15 --json --out"
    rows = pd.DataFrame(json.loads(invoke("power", *options.split(), tmp_path).out))
    assert rows.n.tolist() == [100, 100, 1200, 1200]
    assert rows.structure.tolist() == ["categorical", "dimensional"] * 2
    assert (rows.correct + rows.ambiguous + rows.wrong).tolist() == pytest.approx([100] * 4)
    assert rows.correct[:2].mean() < 85 < rows.correct[2:].mean()
    assert pd.read_csv(tmp_path / "sample_size.csv").correct.tolist() == pytest.approx(rows.correct)
    assert (tmp_path / "sample_size.pdf").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": "200,many"}, "whole numbers from 100"),
        ({"n": [50]}, "whole numbers from 100"),
        ({"n": []}, "whole numbers from 100"),
        ({"k": 2}, "3 or more"),
        ({"validity": -1}, "validity"),
        ({"base_rate": 0.001}, "fewer than 2"),
    ],
)
def test_power_refuses_what_it_cannot_simulate(options, message):
    with pytest.raises(taxosim.InputError, match=message):
        taxosim.power(**options)
