import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import taxosim
from taxosim.simulation.spec.design import parse_design
from tests.simulation.specs import assert_same, describe, spec, study, values

DESIGN = {"n": [9, 3, 6], "arm": ["b", "a"]}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=4))
def test_each_cycle_has_every_cell_and_every_prefix_is_balanced(sizes):
    design = parse_design(
        {"design": {f"f{at}": list(range(size)) for at, size in enumerate(sizes)}}
    )
    cells = math.prod(sizes)
    levels = list(design.values(np.arange(2 * cells)).values())
    assert len(set(zip(*(level[:cells] for level in levels), strict=True))) == cells
    for level, size in zip(levels, sizes, strict=True):
        counts = np.cumsum(level[:, None] == np.arange(size), axis=0)
        assert np.ptp(counts, axis=1).max() <= 1


def test_the_order_of_the_factors_changes_nothing():
    assert_same(values(design=DESIGN), values(design=dict(reversed(DESIGN.items()))))


def test_replications_fill_the_cells_that_are_not_excluded():
    found = values(design=DESIGN, exclude=[{"n": [3, 6], "arm": "a"}], replications=3)
    cells = sorted(zip(found["n"].tolist(), found["arm"], strict=True))
    assert cells == sorted([(3, "b"), (6, "b"), (9, "a"), (9, "b")] * 3)


def test_a_new_size_replaces_the_old_in_either_form():
    assert taxosim.load_study(spec(design=DESIGN, replications=3), samples=5).samples == 5
    assert taxosim.load_study(spec(design=DESIGN), overrides={"replications": 4}).samples == 24


def test_an_excluded_level_needs_no_case():
    mu = {"by": "arm", "cases": {"b": 2.0}}
    loaded = study(design=DESIGN, exclude=[{"arm": "a"}], parameters={"mu": mu})
    assert set(loaded.pipeline.conditions(np.arange(6))["mu"]) == {2.0}


@taxosim.block(outputs=[taxosim.Output("ends", "range", {"end": ["low", "high"]})])
def ends(x):
    return {"ends": [x.min(), x.max()]}


@pytest.mark.parametrize(("exclude", "samples"), [([], 12), ([{"n": 3, "arm": "a"}], 13)])
def test_unstacking_puts_each_sample_in_its_cell(exclude, samples):
    lazy = taxosim.graph(spec(describe, ends, design=DESIGN, exclude=exclude, samples=samples))
    unstacked = taxosim.unstack(lazy)
    assert unstacked["ends"].chunks is not None
    assert unstacked["ends"].dims == ("n", "arm", "replication", "end")
    assert unstacked["n"].values.tolist() == DESIGN["n"]
    assert unstacked["ends"].attrs["long_name"] == "range"
    cube, unstacked = lazy.compute(), unstacked.compute()
    assert unstacked["status"].sum() == unstacked["mean"].count() == samples
    for sample in range(samples):
        row = cube.sel(sample=sample)
        replication = sample // (6 - len(exclude))
        cell = unstacked.sel(n=row["n"].item(), arm=row["arm"].item(), replication=replication)
        assert cell["sample"] == sample
        np.testing.assert_array_equal(cell["ends"], row["ends"])


def test_one_factor_unstacks_too():
    cube = taxosim.graph(spec(design={"n": [4, 2]}, samples=6)).compute()
    np.testing.assert_array_equal(taxosim.unstack(cube)["mean"].sel(n=2), cube["mean"][1::2])
