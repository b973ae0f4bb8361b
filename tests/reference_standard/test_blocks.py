import numpy as np
import pandas as pd
import pytest

import taxosim
from taxosim.reference_standard.blocks import DiagnosticStudies, PartitionedStudy, ReferenceModels

DESIGN = {
    "studies": 3,
    "n": 10**7,
    "prevalence": 0.4,
    "spread": 0.2,
    "sensitivity": 0.9,
    "specificity": 0.85,
    "reference_accuracy": 0.9,
}


def tables(generator, **changes):
    return pd.DataFrame(generator.generate(DESIGN | changes, lambda _: np.random.default_rng(1)))


def test_studies_have_the_intended_proportions():
    found = tables(DiagnosticStudies()) / DESIGN["n"]
    assert found.iloc[0].tolist() == pytest.approx([0.174, 0.086, 0.126, 0.614], abs=1e-3)
    assert (found.TP + found.FN).tolist() == pytest.approx([0.26, 0.42, 0.58], abs=1e-3)


@pytest.mark.parametrize(("errs", "apparent"), [("sensitivity", 0.18), ("specificity", 0.28)])
def test_a_reference_can_err_on_one_side(errs, apparent):
    found = tables(DiagnosticStudies(), errs=errs).iloc[0] / DESIGN["n"]
    assert found[["TP", "FN"]].sum() == pytest.approx(apparent, abs=1e-3)


def test_heterogeneity_is_the_sd_of_the_logit_accuracies():
    found = tables(DiagnosticStudies(), studies=500, reference_accuracy=1, heterogeneity=0.5)
    logits = np.log([found.TP / found.FN, found.TN / found.FP])
    assert logits.std(axis=1) == pytest.approx([0.5, 0.5], abs=0.05)


def test_a_random_split_deals_the_same_cases_into_equal_parts():
    by_site, at_random = (tables(PartitionedStudy(), split=how) for how in ("site", "random"))
    assert at_random.sum().equals(by_site.sum())
    assert (at_random.sum(axis=1) == DESIGN["n"]).all()
    assert ((at_random.TP + at_random.FN) / DESIGN["n"]).tolist() == pytest.approx([0.42] * 3, 1e-2)


def test_the_analysis_equals_the_command():
    data = tables(DiagnosticStudies(), n=500)
    found, result = ReferenceModels().analyze(data, {}, None), taxosim.reference(data)
    assert (found["verdict"], found["paper_verdict"]) == (result.verdict, result.paper_verdict)
    assert found["random_effects_p"] == result.random_effects_difference.p
    assert found["summary_specificity"][1] == result.random_effects.imperfect_reference.specificity
    assert found["difference_p"] == [result.difference.p, result.difference.p_chi2]
    assert found["test_specificity"][1] == result.imperfect_reference.specificity
    assert found["reference_sensitivity"] == result.imperfect_reference.reference_sensitivity


@pytest.mark.slow
@pytest.mark.parametrize(("name", "samples"), [("standard", 156), ("partition", 24)])
def test_every_table_of_a_bundled_study_can_be_computed(tmp_path, client, name, samples):
    run = taxosim.run(f"reference_{name}", samples=samples, out=tmp_path / "run", client=client)
    assert run.status()["done"] == samples
    for table in run.spec["tables"]:
        assert len(run.table(table)) > 1


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("design.studies", [2, 4], "must be from 3"),
        ("design.n", [100.5], "whole number"),
        ("design.split", ["odd"], "'site' or 'random'"),
        ("parameters.spread", 0.4, "within 0 and 1"),
        ("parameters.sensitivity", "high", "must be a number"),
    ],
)
def test_an_impossible_design_is_refused(key, value, message):
    with pytest.raises(taxosim.InputError, match=f"{key}: .*{message}"):
        taxosim.load_study("reference_partition", overrides={key: value})
