"""From files to CCFIs, beside RTaxometrics: see tests/data/oracle/README.md."""

import pandas as pd
import pytest

import taxosim
from tests.taxometrics.analysis.support import ORACLE

EXPECTED = pd.read_csv(ORACLE / "ccfi.csv", index_col="set")


@pytest.fixture(scope="module")
def results():
    return {
        name: [
            taxosim.analyze(ORACLE / f"{name}.csv", group="group", seed=seed, skew_adjust=seed == 1)
            for seed in (1, 2, 3)
        ]
        for name in EXPECTED.index
    }


@pytest.mark.parametrize(
    ("procedure", "on_average", "at_worst"),
    [("mean", 0.015, 0.05), ("mambac", 0.03, 0.1), ("maxeig", 0.03, 0.1), ("lmode", 0.03, 0.1)],
)
def test_ccfis_agree_with_r(results, procedure, on_average, at_worst):
    ours = pd.DataFrame({name: [r.ccfi[procedure] for r in own] for name, own in results.items()})
    differences = (ours.mean() - EXPECTED[procedure]).abs()
    assert differences.count() == 20
    assert differences.mean() <= on_average
    assert differences.max() <= at_worst


def test_clean_files_are_taken_whole_and_without_suspicion(results):
    for name, (result, *_) in results.items():
        assert (result.n, result.k) == (EXPECTED.n[name], EXPECTED.k[name])
        assert result.notes == []
