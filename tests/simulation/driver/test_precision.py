"""Runs that grow until their Monte Carlo errors are small enough."""

import numpy as np
import pytest
import xarray as xr

import taxosim
from taxosim.errors import InputError, Stopped, TaxosimError
from taxosim.simulation.checks.trial import checking
from taxosim.simulation.driver.precision import Until
from taxosim.simulation.tables.goals import parse_goals
from taxosim.simulation.tables.source import Source
from taxosim.tables import compute_table
from tests.simulation.support import out_of_time_after_the_trial, toy
from tests.simulation.tables.cubes import make_cube

TABLES = {
    "bias": {"use": "performance", "of": ["x", "y"], "truth": 0, "against": {"result": "x"}},
    "size": {"use": "performance", "p": "p", "alpha": [0.01, 0.5], "by": [], "columns": "sd"},
    "rare": {"use": "summary", "of": "x", "where": "p < 0.02"},
    "empty": {"use": "summary", "of": "x", "where": "p > 2"},
}


@pytest.fixture(scope="module")
def cube():
    """Two cells, in which x has an SD of 1 and of 2."""
    rng, sd = np.random.default_rng(0), np.tile([1, 2], 20_000)
    x, spec = rng.normal(0, sd), {"design": {"sd": [1, 2]}}
    return make_cube(
        spec=spec, sd=sd, x=x, y=x + rng.normal(0, 0.5, sd.size), p=rng.random(sd.size)
    )


def rounds(cube, *goals, stored=0, cap=None):
    """The sizes of a run whose samples are those of the cube, and what it says."""
    seen, said = [], []
    parsed = parse_goals(goals, TABLES, Source(cube).variables)

    def read():
        return cube.isel(sample=slice(max(seen[-1], stored)))

    for size in Until(parsed, 2, cap).sizes(stored, read, said.append):
        seen.append(size)
    return seen, said[-1]


@pytest.mark.parametrize(
    ("goals", "needed"),
    [
        (["bias=0.05"], 2 * 4.25 / 0.05**2),
        (["bias_difference=0.01"], 2 * 0.25 / 0.01**2),
        (["size.rejection=1"], 2 * 50**2),
        (["size.rejection_0.5=2", "bias=0.05"], 2 * 4.25 / 0.05**2),
        (["size.rejection_0.01=1"], 2 * 400),
        (["rare.mean=100"], 100 / 0.02),
    ],
)
def test_a_run_stops_near_the_size_that_theory_gives(cube, goals, needed):
    seen, said = rounds(cube, *goals)
    assert 0.8 < seen[-1] / needed < 1.25
    assert len(seen) < 10
    assert said.startswith("Precise enough")


def test_the_goal_is_met_at_the_last_size_and_at_none_before(cube):
    seen, _ = rounds(cube, "bias=0.05")
    tables = [compute_table(cube.isel(sample=slice(size)), TABLES) for size in seen]
    met = [table["bias_mcse"].max() <= 0.05 for table in tables]
    assert met == [False] * (len(seen) - 1) + [True]


def test_no_earlier_size_below_the_stop_moves_it(cube):
    seen, _ = rounds(cube, "bias=0.05")
    for stored in [1, 101, *seen, seen[-2] + 1, seen[-1] - 1]:
        assert rounds(cube, "bias=0.05", stored=stored)[0][-1] == seen[-1]


def test_a_larger_run_grows_only_if_all_of_it_misses_the_goal(cube):
    assert rounds(cube, "bias=0.05", stored=9000)[0] == [9000]
    spoilt = cube.copy(deep=True)
    spoilt["x"][8999] = 250
    assert rounds(spoilt, "bias=0.05", stored=9000)[0][-1] > 9000


@pytest.mark.parametrize("cap", [7, 1001])
def test_the_cap_is_never_passed(cube, cap):
    seen, said = rounds(cube, "bias=0.05", cap=cap)
    assert (seen[-1], said.startswith("Not precise enough")) == (cap, True)


@pytest.mark.parametrize(
    ("goal", "message"),
    [("size.rejection=0.005", "give a cap .* percentage points"), ("empty.mean=1", "Gave up")],
)
def test_a_goal_out_of_reach_ends_the_run(cube, goal, message):
    with pytest.raises(TaxosimError, match=message):
        rounds(cube, goal)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        *((goal, "an error above 0") for goal in ["mean", "=1", "mean=0", "mean=nan", "mean=1%"]),
        ("maen=1", "did you mean 'mean'"),
        ("means.rmse=1", "Valid: mean, sd"),
    ],
)
def test_a_bad_goal_is_refused(goal, message):
    with pytest.raises(InputError, match=message):
        Until.of(taxosim.load_study(toy()), [goal])


GOAL = "mean=0.004"
QUIET = {"workers": 1, "progress": False}


@pytest.mark.slow
def test_workers_and_interruptions_do_not_move_the_stop(tmp_path):
    spec = toy(fault="raise", below=0.05)
    whole = taxosim.run(spec, until=GOAL, out=tmp_path / "whole", workers=2, progress=False)
    assert 0.0037 < whole.table()["mean_mcse"].max() <= 0.004
    assert len(whole.provenance["legs"]) == 1

    out = tmp_path / "parts"
    assert taxosim.run(spec, until=GOAL, samples=333, out=out, **QUIET).status()["target"] == 333
    advice = f"resume .* --until {GOAL} --samples 9000 "
    with pytest.raises(Stopped, match=advice), out_of_time_after_the_trial():
        taxosim.resume(out, until=GOAL, samples=9000, **QUIET)
    xr.testing.assert_equal(taxosim.resume(out, until=GOAL, **QUIET).cube, whole.cube)


def test_a_shard_cannot_judge_the_errors(tmp_path):
    with pytest.raises(InputError, match="a shard has only some"):
        taxosim.run(toy(), until=GOAL, shard="1/2", out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_a_pilot_forecasts_the_size_that_theory_gives():
    study = taxosim.load_study(toy())
    with checking(study) as runner:
        size, words = Until.of(study, ["mean=0.001"]).forecast(study, runner)
    variance = np.mean(1 / 12 / np.arange(3, 10))
    # Under load the pilot may end at 128 samples a row, whose variance is rough.
    assert 0.6 < size / (2 * variance / 0.001**2) < 1.6
    assert words.startswith(f"about {size // 2:,} replications")
