"""A label that a model lacks is neither a value nor a failure."""

import numpy as np
import pytest

import taxosim

ITEMS = {"item": [1, 2, 3, 4]}


@taxosim.block(outputs=[taxosim.Output("null", "null", ITEMS, ragged=True)])
def draw(rng, *, k):
    return {"x": rng.normal(size=(2, k)), "null": rng.random(k) < 0.5}


@taxosim.block(outputs=[taxosim.Output("L", "L", {"method": ["u", "v"]} | ITEMS, ragged=True)])
def sturdy(data):
    return {"L": data["x"]}


@taxosim.block(outputs=[taxosim.Output("b", "b", ITEMS, ragged=True)])
def fragile(data):
    if data["x"][0, 0] > 0.5:
        raise ArithmeticError("no convergence")
    return {"b": data["x"][1] ** 2}


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    spec = {"name": "r", "seed": 1, "replications": 50, "design": {"k": [2, 4]}}
    analyses = [{"use": sturdy}, {"use": fragile, "may_fail": True}]
    spec |= {"data": {"use": draw}, "analysis": analyses}
    return taxosim.run(spec, out=tmp_path_factory.mktemp("run"), client=client)


def summary(run, of, **keys):
    return run.table(**{"use": "summary", "of": of, "measures": ["mean", "usable"], **keys})


def test_a_failed_analysis_is_not_one_without_terms(run):
    converged = (run.cube.L.values[:, 0, 0] <= 0.5).sum()
    assert summary(run, "all(defined(b), item)")["mean"].item() == pytest.approx(converged / 100)
    row = summary(run, "L['u', 1]", where="all(b > 0, item)")
    assert row.loc[0, ["samples", "undefined"]].tolist() == [converged, 100 - converged]


@pytest.mark.parametrize(
    ("of", "keys", "expected"),
    [
        ("any(L['u'] > 0, item)", {}, lambda x: (x[:, 0] > 0).any(axis=1)),
        ("mean(mean(L, method), item)", {}, lambda x: x),
        ("sum(L > 0, method)", {"pool": "item"}, lambda x: (x > 0).sum(axis=1)),
    ],
)
def test_reductions_pass_over_absent_labels(run, of, keys, expected):
    row = summary(run, of, where="k == 2", **keys)
    assert row["mean"].item() == pytest.approx(np.mean(expected(run.cube.L.values[::2, :, :2])))
    assert row["usable"].item() == 100


def test_a_row_that_mixes_sizes_counts_the_absent_apart(run):
    table = summary(run, "L['u']")
    assert table["absent"].tolist() == [0, 0, 50, 50]
    assert table["usable"].tolist() == [100] * 4


def test_a_pooled_row_of_labels_that_a_cell_lacks_is_left_out(run):
    assert summary(run, "L['u']", pool="item", where="item > 2", by="k")["k"].tolist() == [4]


def test_what_the_generator_drew_is_a_condition_and_no_failure(run):
    null, failed = run.cube.null.values == 1, run.cube.L.values[:, 0, 0] > 0.5
    table = summary(run, {"L": "L['u']", "b": "b"}, where="null", complete=True)
    assert table["samples"][::2].tolist() == null[~failed].sum(axis=0).tolist()
    assert summary(run, "L['u']", where="null")["usable"].tolist() == [100] * 4


def test_rows_of_one_cell_are_neighbours_where_a_method_lacks_some(run):
    table = summary(run, ["L['u', 1]", "L['v', 1]"], where=["k == 4", ""], by="k")
    assert table["k"].tolist() == [2, 4, 4]
