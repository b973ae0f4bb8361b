"""Another processor's last digits and rare flips are told from a change in the study."""

import numpy as np
import pytest

from taxosim.simulation.results import Results, differences

CELLS, SAMPLES = 4, np.arange(16)
ESTIMATE = np.sin(SAMPLES + 1.0)


def known(machine, estimate=ESTIMATE, steps=SAMPLES, samples=SAMPLES, failed=()):
    values = {"estimate": estimate[:, None], "steps": steps[:, None].astype(float)}
    status = (1 + np.isin(SAMPLES, failed)).astype(np.int8)
    return Results(machine, SAMPLES, {"fit": status}, {"fit": values})[samples]


@pytest.mark.parametrize(
    ("change", "here", "elsewhere"),
    [
        ({"estimate": ESTIMATE * (1 + 1e-7)}, False, False),
        ({"estimate": ESTIMATE + 1e-4}, True, False),
        ({"steps": SAMPLES + 1}, True, False),
        ({"estimate": ESTIMATE + (SAMPLES == 5)}, True, False),
        ({"estimate": np.where(SAMPLES == 5, np.nan, ESTIMATE)}, True, False),
        ({"estimate": ESTIMATE + (SAMPLES % CELLS == 1)}, True, True),
        ({"estimate": ESTIMATE * 1.1}, True, True),
        ({"estimate": ESTIMATE * 1.1, "samples": [3]}, True, True),
        ({"failed": [5]}, True, False),
        ({"failed": SAMPLES}, True, True),
    ],
)
def test_what_counts_as_a_difference(change, here, elsewhere):
    assert any(differences(known("a"), known("a", **change), CELLS)) == here
    assert any(differences(known("a"), known("b", **change), CELLS)) == elsewhere


def test_a_kept_trial_counts_only_whole_and_for_its_study():
    content = known("a").encode("one")
    assert Results.decode(content, "one").encode("one") == content
    assert Results.decode(content, "other") is Results.decode(content[:-5], "one") is None
