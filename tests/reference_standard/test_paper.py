"""Botella, Huang and Suero's two data sets, against values from a separate EM and MPTinR."""

from functools import cache

import numpy as np
import pytest

import taxosim
from taxosim.reference_standard.models.decision import alternative
from taxosim.reference_standard.models.fit import fit_gold_standard, fit_imperfect_reference
from taxosim.reference_standard.models.model import ACCURACIES, probabilities
from taxosim.reference_standard.options import ReferenceOptions
from taxosim.reference_standard.studies import read_studies


@cache
def result(name):
    return taxosim.reference(name).to_dict()


def assert_printed(values, printed):
    for value, text in zip(values, printed.split(), strict=True):
        assert round(value, len(text.partition(".")[2]) or 9) == float(text)


@pytest.mark.parametrize(
    ("name", "model", "df", "printed"),
    [
        ("audit", "gold_standard", 6, ".6369 .9598 1 1 13.9913 .0297 25.991 54.313 574.83"),
        (
            "audit",
            "imperfect_reference",
            4,
            ".6369 .9604 .9957 1 13.9851 .0073 29.985 67.747 577.01",
        ),
        ("mmse", "gold_standard", 6, ".8641 .8522 1 1 21.1359 .0017 33.136 66.641 1495.23"),
        (
            "mmse",
            "imperfect_reference",
            4,
            ".8641 .8716 .8760 1 12.1363 .0164 28.136 72.810 1493.65",
        ),
    ],
)
def test_estimates_and_fit(name, model, df, printed):
    fit = result(name)[model]
    assert_printed([fit[key] for key in (*ACCURACIES, "g2", "p", "aic", "bic", "mdl")], printed)
    assert fit["df"] == df


@pytest.mark.parametrize(
    ("name", "model", "penalties", "tolerance"),
    [
        ("audit", "gold_standard", [17.888, 16.501], 0.001),
        ("audit", "imperfect_reference", [20.072, 18.458], 0.05),
        ("mmse", "gold_standard", [20.110, 18.724], 0.001),
        ("mmse", "imperfect_reference", [23.023, 21.408], 0.05),
    ],
)
def test_fia_penalties(name, model, penalties, tolerance):
    fit = result(name)[model]
    found = [fit["fia_penalty"], fit["fia_penalty_above_half"]]
    assert found == pytest.approx(penalties, abs=tolerance)


def test_standard_errors():
    assert_printed(result("audit")["gold_standard"]["standard_errors"].values(), ".0384 .0076")
    errors = result("mmse")["imperfect_reference"]["standard_errors"]
    assert_printed([errors["reference_sensitivity"]], ".0403")


def test_differences_and_verdicts():
    audit, mmse = result("audit"), result("mmse")
    assert_printed([audit["difference"][key] for key in ("g2", "p_chi2")], ".0063 .997")
    assert_printed([mmse["difference"][key] for key in ("g2", "p_chi2", "p")], "8.9996 .0111 .0041")
    assert audit["paper_verdict"] == "gold_standard"
    assert mmse["paper_verdict"] == "imperfect_reference"
    assert_printed(audit["paper_accuracy"].values(), ".6369 .9598")
    assert_printed(mmse["paper_accuracy"].values(), ".8641 .8716")
    assert audit["warnings"] == []


def fit_of(name):
    return fit_imperfect_reference(read_studies(ReferenceOptions(name))[0].counts)


@pytest.mark.parametrize(
    ("name", "accuracy", "printed"),
    [
        ("audit", 0.95, ".09712 .7070 .4747"),
        ("audit", 0.80, ".20081 .9997 .9979"),
        ("mmse", 0.975, ".09899 .9819 .9323"),
        ("mmse", 0.91, ".20314 1.0000 1.0000"),
    ],
)
def test_power(name, accuracy, printed):
    against = alternative(fit_of(name), accuracy)
    assert_printed([against.w, against.power(0.05), against.power(0.01)], printed)


def test_a_gold_standard_comes_with_the_smallest_detectable_imperfection():
    fit, accuracy = fit_of("audit"), result("audit")["detectable_accuracy"]
    powers = [alternative(fit, accuracy + step).power(0.05) for step in (0, 0.001)]
    assert powers[0] >= 0.8 > powers[1]
    assert f"{accuracy:.3f}"[1:] in result("audit")["paper_reason"]


def test_the_bias_of_ignoring_an_imperfect_reference():
    counts = 1000 * probabilities(np.array([0.90, 0.85, 0.90, 0.90, 0.2]))
    assert counts[0] == pytest.approx([174, 86, 126, 614])
    assert_printed(fit_gold_standard(counts).theta[[0, 1, 4]], ".669 .830 .26")
