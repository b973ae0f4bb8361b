"""What users' functions can get wrong, and that none of it reaches another block or sample."""

import re
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import taxosim
from taxosim import Output
from taxosim.errors import InputError
from tests.simulation.specs import assert_same, computed, describe, study, values

# ruff: noqa: NPY002

PAIR = Output("y", "y", {"side": ["left", "right"]})


def returning(result, output="y"):
    @taxosim.block(outputs=output)
    def constant(x):
        return result

    return constant


@pytest.mark.parametrize(
    ("result", "output", "message"),
    [
        (1.0, "y", "must return a dictionary with the keys y, but returned float"),
        ({"z": 1.0}, "y", "declares the outputs y, but returned z"),
        ({"y": 1.0, "z": 1.0}, "y", "but returned y, z"),
        ({"y": [1.0]}, "y", "declared with the shape (), but has (1,)"),
        ({"y": 1.0}, PAIR, "declared with the shape (2,), but has ()"),
        ({"y": [1.0, [2.0]]}, PAIR, "unequal length"),
        ({"y": "1.5"}, "y", "must hold numbers"),
        ({"y": None}, "y", "must hold numbers"),
        ({"y": 1j}, "y", "must hold numbers"),
        ({"y": 1.5}, Output("y", "y", dtype="int64"), "must hold whole numbers"),
        ({"y": 0.5}, Output("y", "y", dtype="bool"), "must hold true or false"),
        ({"y": 1}, Output("y", "y", dtype="str"), "must hold text"),
    ],
)
def test_a_wrong_output_is_refused_on_trial_and_fails_its_sample_later(result, output, message):
    wrong = study(returning(result, output))
    with pytest.raises(InputError, match=r"analysis\.constant.*" + re.escape(message)):
        computed(wrong, [0], strict=True)
    assert message in wrong.compute([3]).failures[3].traceback


@pytest.mark.parametrize(
    ("value", "output", "stored"),
    [
        (3, Output("y", "y", dtype="int64"), 3.0),
        (np.nan, Output("y", "y", dtype="int64"), np.nan),
        (np.True_, Output("y", "y", dtype="bool"), 1.0),
        (np.str_("best"), Output("y", "y", dtype="str"), "best"),
        (np.ma.array([1, 2], mask=[True, False]), PAIR, [np.nan, 2.0]),
        (pd.Series({"right": 2.0, "left": 1.0}), PAIR, [1.0, 2.0]),
    ],
)
def test_outputs_of_every_kind_are_stored(value, output, stored):
    np.testing.assert_array_equal(values(returning({"y": value}, output))["y"][0], stored)


@taxosim.block(outputs=[Output("count", "count", dtype="int64")])
def moody(x, *, mood):
    if mood == "warns":
        for _ in range(2):
            warnings.warn(f"{x[0]} is near 0", stacklevel=1)
        time.sleep(0.001)
    if mood == "raises":
        raise ValueError(f"{x[0]} in 3 steps\nmore")
    if mood == "exits":
        sys.exit("gone")
    return {"count": len(x)}


MOODS = {"mood": ["raises", "fine", "warns", "exits"]}


def test_failures_and_warnings_belong_to_their_sample():
    moods = study(describe, moody, design=MOODS)
    batch = moods.compute(range(8))
    causes = {sample: failure.cause for sample, failure in batch.failures.items()}
    assert causes == dict.fromkeys([0, 4], "ValueError: # in 3 steps more") | dict.fromkeys(
        [3, 7], "SystemExit: gone"
    )
    assert batch.warnings == dict.fromkeys([2, 6], ("UserWarning: # is near 0",))
    assert batch.values["mood"].tolist() == MOODS["mood"] * 2
    assert np.flatnonzero(np.isnan(batch.values["count"])).tolist() == [0, 3, 4, 7]
    assert not np.isnan(batch.values["mean"]).any()


def test_threads_keep_their_warnings_apart():
    moods, before = study(moody, design=MOODS), (warnings.showwarning, list(warnings.filters))
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(moods.compute, np.arange(80).reshape(-1, 5)))
    assert [sample for batch in batches for sample in batch.warnings] == list(range(2, 80, 4))
    assert (warnings.showwarning, warnings.filters) == before


@taxosim.block(outputs="seeded")
def reseeding(x):
    np.random.seed(0)
    return {"seeded": np.random.random()}


@taxosim.block(outputs="legacy")
def legacy(x, *, n=5):
    time.sleep(0.0005)
    return {"legacy": np.random.normal() if n == 5 else 0.0}


def test_reseeding_the_global_generator_changes_no_other_block():
    together = values(reseeding, describe, legacy)
    assert_same(values(describe), together)
    assert_same(values(legacy), together)
    assert len(set(together["legacy"])) == 12
    assert set(together["seeded"]) == {np.random.RandomState(0).random()}


def test_global_draws_that_the_trial_missed_repeat_in_threads():
    rare = study(legacy, design={"n": [4, 5]})
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(rare.compute, np.arange(48).reshape(-1, 4)))
    drawn = np.concatenate([batch.values["legacy"] for batch in batches])
    np.testing.assert_array_equal(drawn, values(legacy, design={"n": [4, 5]}, samples=48)["legacy"])


def test_the_callers_global_generator_is_left_as_it_was():
    np.random.seed(1)
    expected = np.random.normal(size=3)
    np.random.seed(1)
    first = np.random.normal()
    values(reseeding)
    assert [first, *np.random.normal(size=2)] == expected.tolist()


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame])
def test_changing_the_data_or_an_option_changes_nothing_else(wrap):
    @taxosim.block
    def table(rng):
        return wrap({"x": rng.random(4)})

    @taxosim.block(outputs="left")
    def vandal(data, *, items):
        data["x"] *= 0
        return {"left": items.pop()}

    @taxosim.block(outputs="total")
    def total(data):
        return {"total": data["x"].sum()}

    together = values({"use": vandal, "items": [1, 2]}, total, data=table)
    assert_same(values(total, data=table), together)
    assert set(together["left"]) == {2}


def test_a_generator_can_store_outputs_beside_its_data():
    @taxosim.block(outputs={"truth": "the drawn mean"})
    def drawn(rng):
        truth = rng.random()
        return {"truth": truth, "x": np.full(3, truth)}

    @taxosim.block(outputs="top")
    def top(data):
        return {"top": data["x"].max()}

    found = values(top, data=drawn)
    np.testing.assert_array_equal(found["truth"], found["top"])
    assert len(set(found["truth"])) == 12
