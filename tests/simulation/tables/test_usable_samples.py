"""Which samples each row rests on, and expressions over a dimension."""

import numpy as np
import pytest

import taxosim
from taxosim.errors import InputError
from taxosim.tables import compute_table
from tests.simulation.tables.cubes import make_cube

TESTS = {"test": ["a", "b", "c"]}


@taxosim.block(outputs=["x"])
def draw(rng, **_):
    return {"x": rng.normal()}


@taxosim.block(outputs=["a"])
def steady(data):
    return {"a": data["x"]}


@taxosim.block(outputs=["b", "proper"])
def fragile(data):
    if data["x"] > 1:
        raise ArithmeticError("no convergence")
    return {"b": 2 * data["x"], "proper": data["x"] > -0.5}


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    spec = {
        "name": "two",
        "seed": 1,
        "samples": 600,
        "design": {"cut": [-np.inf, 0.0, np.inf]},
        "data": {"use": draw},
        "analysis": [{"use": steady}, {"use": fragile, "may_fail": True}],
        "tables": {"t": {"use": "performance", "of": ["a", "b"], "truth": 0, "by": []}},
    }
    return taxosim.run(spec, out=tmp_path_factory.mktemp("run"), client=client)


@pytest.fixture(scope="module")
def x(run):
    return run.cube.a.values


def test_infinite_levels_have_rows_of_their_own(run):
    assert run.table(use="summary", of="a", by="cut")["cut"].tolist() == [-np.inf, 0, np.inf]
    assert run.table(use="summary", of="a", by=[], where="cut > 0")["samples"].item() == 200


@pytest.mark.parametrize("where", [["", "proper"], {"b": "proper"}])
def test_each_method_has_its_own_filter(run, x, where):
    table, kept = run.table(where=where, measures=["bias", "usable"]), (x <= 1) & (x > -0.5)
    assert table["bias"].tolist() == pytest.approx([x.mean(), 2 * x[kept].mean()])
    assert table["usable"].tolist() == pytest.approx([100, 100 * kept.mean()])
    assert table["usable_mcse"][1] == pytest.approx(100 * kept.std() / 600**0.5)
    counts = table.loc[1, ["samples", "failed", "excluded"]].tolist()
    assert counts == [kept.sum(), (x > 1).sum(), (x <= -0.5).sum()]


def test_complete_keeps_the_samples_that_all_methods_can_use(run, x):
    table, kept = run.table(where={"b": "proper"}, complete=True), (x <= 1) & (x > -0.5)
    assert table["samples"].tolist() == [kept.sum()] * 2
    assert table["bias"].tolist() == pytest.approx([x[kept].mean(), 2 * x[kept].mean()])


def test_the_median_measures(run, x):
    table = run.table(of="a", truth=0.5, measures=["median_bias", "median_absolute_error"])
    assert table["median_bias"].item() == pytest.approx(np.median(x) - 0.5)
    assert table["median_absolute_error"].item() == pytest.approx(np.median(abs(x - 0.5)))


def test_a_users_statistic_has_the_error_that_theory_gives(run, x):
    table = run.measure(lambda row: {"m": row.a.mean(), "top": row.a.max()}, by=[], of=["a"])
    assert (table["m"].item(), table["top"].item()) == pytest.approx((x.mean(), x.max()))
    assert table["m_mcse"].item() == pytest.approx(x.std() / 600**0.5, rel=0.15)


def test_a_users_statistic_gets_only_the_samples_of_its_row_and_outputs(run, x):
    table = run.measure(lambda row: row.b.mean(skipna=False), of=["b"], where="proper")
    kept = [own[(own <= 1) & (own > -0.5)] for own in x.reshape(-1, 3).T]
    assert table["value"].tolist() == pytest.approx([2 * own.mean() for own in kept])
    with pytest.raises(InputError, match="Name the outputs"):
        run.measure(lambda row: row.a.mean())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"where": ["proper"]}, "where"),
        ({"where": {"c": "proper"}}, "where"),
        ({"pool": "item"}, "pool"),
        ({"complete": "all"}, "complete"),
        ({"against": {"cut": 3}}, "against"),
    ],
)
def test_a_wrong_key_is_named(run, keys, message):
    with pytest.raises(InputError, match=rf"tables\.t\b.*{message}"):
        run.table(**keys)


@pytest.fixture(scope="module")
def p():
    return np.random.default_rng(2).random((4000, 3)) ** [1, 1, 4]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("any(p < 0.05, test)", lambda p: (p < 0.05).any(axis=1)),
        ("all(p < 0.5, test)", lambda p: (p < 0.5).all(axis=1)),
        ("min(p, test) + max(p, test)", lambda p: p.min(axis=1) + p.max(axis=1)),
        ("mean(p ** 2, test)", lambda p: (p**2).mean(axis=1)),
        ("p['a'] - p['c']", lambda p: p[:, 0] - p[:, 2]),
        ("defined(log(p['a'] - 0.5))", lambda p: p[:, 0] > 0.5),
        (
            "sum(p < 0.05 and test != 'c', test) / max(sum(p < 0.05, test), 1)",
            lambda p: (p[:, :2] < 0.05).sum(axis=1) / np.maximum((p < 0.05).sum(axis=1), 1),
        ),
    ],
)
def test_expressions_reduce_and_pick(p, text, expected):
    cube = make_cube(p=(["test"], p), coords=TESTS)
    table = compute_table(cube, {}, use="summary", of=text, measures="mean")
    assert table["mean"].item() == pytest.approx(expected(p).mean())


def test_an_undefined_term_leaves_a_reduction_undefined_unless_the_others_decide():
    cube = make_cube(p=(["test"], [[0.01, np.nan, 1], [0.5, np.nan, 1], [1, 1, 1]]), coords=TESTS)
    table = compute_table(cube, {}, use="summary", of="any(p < 0.05, test)", measures="mean")
    assert table.loc[0, ["samples", "undefined", "mean"]].tolist() == [2, 1, 0.5]


@pytest.mark.parametrize("text", ["p['d']", "any(p < 1, tests)", "p[0][1]", "sum(p)"])
def test_a_wrong_expression_is_refused(p, text):
    with pytest.raises(InputError, match=r"tables\..*of"):
        compute_table(make_cube(p=(["test"], p), coords=TESTS), {}, use="summary", of=text)
