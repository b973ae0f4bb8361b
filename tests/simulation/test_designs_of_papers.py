"""Listed rows, formulas, pairs, set-ups, analyses that apply in part, and ragged outputs."""

import numpy as np
import pytest
import xarray as xr

import taxosim
from taxosim.errors import InputError, TaxosimError
from tests.cli.commands import invoke
from tests.simulation.specs import spec, study, values
from tests.simulation.support import cube_files

USE = "tests.simulation.regression:"
ROWS = [{"n": 3, "k": 4}, {"n": 12, "k": 2}, {"n": 20, "k": 4}]
RIDGE = {"use": USE + "ridge", "where": "k < n"}
FRAGILE = {"use": USE + "fragile", "may_fail": True}
SPEC = {
    "name": "slopes",
    "seed": 3,
    "replications": 30,
    "rows": ROWS,
    "design": {"penalty": [0.0, 2.0]},
    "paired": ["penalty"],
    "parameters": {"sd": {"formula": "sqrt(variance)"}, "variance": {"formula": "k / 4"}},
    "setup": {"use": USE + "predictors"},
    "data": {"use": USE + "respond"},
    "analysis": [RIDGE, FRAGILE],
    "tables": {"bias": {"use": "performance", "of": "b", "truth": 1, "pool": "term"}},
}


@pytest.fixture(scope="module")
def whole(client, tmp_path_factory):
    return taxosim.run(SPEC, out=tmp_path_factory.mktemp("whole"), client=client)


@pytest.fixture(scope="module")
def frame(whole):
    return whole.cube[["n", "k", "penalty", "sd", "corner", "noise"]].to_dataframe()


def test_rows_are_crossed_with_the_design_and_formulas_follow_them(frame):
    cells = frame.groupby(["n", "k", "penalty"]).size().to_dict()
    assert cells == {(*row.values(), x): 30 for row in ROWS for x in (0.0, 2.0)}
    np.testing.assert_array_equal(frame["sd"], np.sqrt(frame["k"] / 4))


def test_paired_cells_have_the_same_data_and_others_do_not(frame):
    plain, shrunk = (rows.sort_values("n", kind="stable") for _, rows in frame.groupby("penalty"))
    np.testing.assert_array_equal(plain[["corner", "noise"]], shrunk[["corner", "noise"]])
    assert plain["noise"].nunique() == 90


def test_a_cell_has_one_setup_which_no_call_can_change(frame):
    assert frame.groupby("n")["corner"].nunique().tolist() == [1, 1, 1]
    assert frame["corner"].nunique() == 3
    assert 99 not in frame["corner"].values


def test_an_analysis_has_neither_failures_nor_rows_where_it_does_not_apply(whole):
    table = whole.table("bias")
    assert table["n"].tolist() == [12, 12, 20, 20]
    assert table[["samples", "undefined", "failed"]].values.tolist() == [[30, 0, 0]] * 4
    assert table["values"].tolist() == [60, 60, 120, 120]


def test_labels_that_a_model_lacks_have_no_row(whole):
    table = whole.table("bias", pool=[], where="penalty == 0")
    assert table.groupby("n")["term"].agg(" ".join).to_dict() == {12: "x1 x2", 20: "x1 x2 x3 x4"}


def test_a_ragged_series_is_placed_by_its_labels():
    loaded = taxosim.load_study(
        SPEC | {"analysis": [{"use": USE + "backwards"}, RIDGE | {"prefix": "r_"}]}
    )
    found = loaded.compute(np.arange(6)).values
    np.testing.assert_array_equal(found["b"][found["k"] == 2][0], [np.nan, np.nan, 1, 0])


def test_failures_that_are_expected_leave_a_run_finished(whole):
    assert whole.status()["failed"] > 0
    shown = invoke("status", whole.path)
    assert "Finished" in shown.out
    assert "retry" not in shown.out
    assert "Finished run: 180 of 180 samples" in " ".join(invoke("table", whole.path).out.split())
    assert invoke("resume", whole.path, "--workers", 1).code == 0


@pytest.mark.parametrize(
    "before",
    [
        {"rows": ROWS[1:2]},
        {"rows": ROWS[::-1], "design": {"penalty": [2.0]}, "replications": 7},
        {"analysis": [RIDGE]},
        {"analysis": [RIDGE, {"use": USE + "fragile"}]},
    ],
)
def test_an_amended_run_ends_as_a_fresh_one(before, whole, client, tmp_path):
    taxosim.run(SPEC | before, out=tmp_path, client=client)
    amended = taxosim.run(SPEC, out=tmp_path, client=client)
    xr.testing.assert_identical(amended.cube.load(), whole.cube.load())


def test_another_where_replaces_only_its_analysis(whole, client, tmp_path):
    narrow = SPEC | {"analysis": [RIDGE | {"where": "k == 2"}, FRAGILE]}
    taxosim.run(narrow, out=tmp_path, client=client)
    with pytest.raises(InputError, match=r"ridge.*where"):
        taxosim.run(SPEC, out=tmp_path, client=client)
    amended = taxosim.run(SPEC, out=tmp_path, client=client, redo="ridge")
    xr.testing.assert_identical(amended.cube.load(), whole.cube.load())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"paired": []}, "paired"),
        ({"parameters": SPEC["parameters"] | {"variance": {"formula": "k / 2"}}}, "variance"),
        ({"setup": {"use": USE + "predictors", "k": 2}}, "setup"),
    ],
)
def test_what_would_change_stored_numbers_is_refused(change, named, whole, client):
    before = cube_files(whole.path)
    with pytest.raises(InputError, match=named):
        taxosim.run(SPEC | change, out=whole.path, client=client)
    assert cube_files(whole.path) == before


def test_shards_merge_into_the_fresh_run(whole, client, tmp_path):
    for number in (1, 2):
        taxosim.run(SPEC, shard=f"{number}/2", out=tmp_path / str(number), client=client)
    merged = taxosim.merge([tmp_path / "1", tmp_path / "2"], out=tmp_path / "all")
    xr.testing.assert_identical(merged.cube.load(), whole.cube.load())
    assert merged.table().equals(whole.table())


def test_a_constant_becomes_a_factor_with_the_line_that_the_refusal_prints(client, tmp_path):
    first = SPEC | {"parameters": {"sd": 1.0}}
    stored = taxosim.run(first, out=tmp_path / "run", client=client).cube.load()
    second = SPEC | {"parameters": {}, "design": {"penalty": [0.0, 2.0], "sd": [0.5, 1.0]}}
    with pytest.raises(InputError, match=r"\n  was_constant = \{ sd = 1\.0 \}\n"):
        taxosim.run(second, out=tmp_path / "run", client=client)
    with pytest.raises(InputError, match="was_constant"):
        taxosim.run(second | {"was_constant": {"sd": 0.5}}, out=tmp_path / "run", client=client)
    second["was_constant"] = {"sd": 1.0}
    amended = taxosim.run(second, out=tmp_path / "run", client=client).cube.load()
    fresh = taxosim.run(second, out=tmp_path / "fresh", client=client).cube.load()
    xr.testing.assert_identical(amended, fresh)
    assert sorted(fresh.noise[fresh.sd == 1].values) == sorted(stored.noise.values)


def test_a_run_grows_until_each_row_has_enough_usable_samples(client, tmp_path):
    spec = SPEC | {"tables": {"top": {"use": "summary", "of": "top"}}}
    run = taxosim.run(spec, out=tmp_path, client=client, until="samples=60")
    assert 60 <= run.table()["samples"].min() < 90


def test_a_row_whose_samples_all_fail_is_named_once_the_others_are_precise(client, tmp_path):
    table = {"use": "summary", "of": "top", "by": "n", "where": "n > 3 or top > 100"}
    with pytest.raises(TaxosimError, match="no usable sample for n = 3"):
        taxosim.run(SPEC | {"tables": {"t": table}}, out=tmp_path, client=client, until="mean=0.1")
    assert taxosim.open(tmp_path).table()["mean_mcse"].max() <= 0.1


def test_rows_that_the_design_leaves_out_do_not_hold_a_run_back(client, tmp_path):
    run = taxosim.run(SPEC, out=tmp_path, client=client, until="samples=40")
    assert run.table()["samples"].min() >= 40


def test_a_timed_analysis_records_its_seconds_and_still_passes_the_checks(client, tmp_path):
    timed = SPEC | {"analysis": [RIDGE | {"timed": True, "prefix": "r_"}], "tables": {}}
    taxosim.run(timed | {"replications": 5}, out=tmp_path, client=client)
    cube = taxosim.run(timed, out=tmp_path, client=client).cube.load()
    assert (cube.r_seconds[cube.n > 3] > 0).all()
    assert cube.r_seconds[cube.n == 3].isnull().all()


def test_a_blocks_own_argument_wins_over_a_key_of_that_name():
    @taxosim.block(outputs=["seen"])
    def own(x, *, where, timed, setup):
        return {"seen": len(where) + timed + setup}

    found = values({"use": own, "where": "left", "timed": 10, "setup": 100})
    assert set(found["seen"]) == {114}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2 * n", [10, 200]),
        ("floor(0.29 * n)", [1, 29]),
        ("n ** 2 / 4", [6.25, 2500.0]),
        ("max(n, 7)", [7, 100]),
        ("n > 5", [False, True]),
    ],
)
def test_a_formula_gives_whole_numbers_where_it_must(formula, expected):
    found = values(design={"n": [5, 100]}, parameters={"m": {"formula": formula}})["m"][:2].tolist()
    assert [(x, type(x)) for x in found] == [(x, type(x)) for x in expected]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rows": [{"n": 3}, {"k": 3}]}, r"rows\.1: each row needs the same keys"),
        ({"rows": [{"n": 3}, {"n": 3.0}]}, r"rows\.1: it is the same as rows\.0"),
        ({"rows": [{"n": 3}], "design": {"n": [4]}}, "rows: n is a factor"),
        ({"rows": {"n": 3}}, "rows"),
        ({"design": [{"n": 3}]}, "design: .* under rows"),
        ({"paired": ["trim"]}, "paired: .*trim"),
        ({"was_constant": {"n": 3}}, "was_constant: .*n"),
        ({"was_constant": {"n": 3}, "design": {"n": [4]}}, r"was_constant\.n: "),
        ({"parameters": {"a": {"formula": "b"}, "b": {"formula": "a + 1"}}}, "a → b → a"),
        ({"parameters": {"a": {"formula": "a"}}}, r"parameters\.a: its formula refers to itself"),
        ({"parameters": {"a": {"formula": "nn"}}}, r"parameters\.a\.formula: .*nn"),
        ({"parameters": {"a": {"formula": "print(1)"}}}, r"parameters\.a\.formula: .*not allowed"),
        ({"parameters": {"a": {"formula": "2 *"}}}, r"parameters\.a\.formula: cannot read"),
        ({"parameters": {"a": {"formula": "log(0 - 1)"}}}, r"parameters\.a: .*has no value"),
        ({"setup": {"n": 3}}, r"setup\.use"),
        ({"setup": {"use": USE + "predictors"}}, "setup"),
    ],
)
def test_a_wrong_key_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        study(**keys)


@pytest.mark.parametrize(
    "keys",
    [{"where": "m > 1"}, {"where": "mean > 0"}, {"where": 3}, {"may_fail": "yes"}, {"timed": 2}],
)
def test_a_wrong_key_of_an_analysis_is_named(keys):
    with pytest.raises(InputError, match=rf"analysis\.\w+\.{next(iter(keys))}"):
        study({"use": "tests.simulation.specs:describe", **keys}, design={"n": [3]})


def test_formulas_that_build_on_each_other_are_tried_with_values_that_can_occur():
    formulas = {"n1": "round(n / 2)", "n2": "n - n1", "root": "sqrt(n2)"}
    parameters = {name: {"formula": text} for name, text in formulas.items()}
    found = values(parameters=parameters | {"n": {"integers": [20, 100]}})
    np.testing.assert_allclose(found["root"] ** 2 + found["n1"], found["n"])


@pytest.mark.parametrize("formula", ["z - w", "round(50 + 10 * z)", "exp(z) / (1 + exp(z))"])
def test_a_formula_can_read_what_has_no_ends(formula):
    normal = {"normal": [0, 1]}
    found = values(parameters={"z": normal, "w": normal, "mu": {"formula": formula}})
    assert np.isfinite(found["mu"]).all()


def test_a_setup_cannot_take_what_follows_from_a_drawn_value():
    parameters = {"p": {"uniform": [0, 1]}, "k": {"formula": "ceil(p * (1 - p))"}, "sd": 1.0}
    keys = {"rows": [{"n": 9}], "parameters": parameters}
    with pytest.raises(InputError, match="setup cannot take k"):
        taxosim.load_study(SPEC | keys)


def test_a_misspelt_label_in_the_where_of_an_analysis_is_refused():
    entry = {"use": "tests.simulation.specs:describe", "where": "kind == 'typo'"}
    with pytest.raises(InputError, match=r"where: unknown level of kind"):
        study(entry, parameters={"kind": {"choices": ["a", "b"]}})


def test_the_labels_of_a_neighbour_change_no_table(client, tmp_path):
    @taxosim.block(outputs=[taxosim.Output("p", "p", {"h": ["a", "b"]})])
    def two(x, *, n):
        return {"p": [0.01, 0.5] if n > 1 else [np.nan] * 2}

    @taxosim.block(outputs=[taxosim.Output("q", "q", {"h": ["a", "b", "c"]})])
    def three(x):
        return {"q": [1, 2, 3]}

    run = taxosim.run(spec(two, three, design={"n": [1, 2]}), out=tmp_path, client=client)
    each, some = (run.table(use="summary", of=x, by="n") for x in ("p", "any(p < 0.05, h)"))
    assert each["undefined"].tolist() == [6, 0, 6, 0]
    assert (some["undefined"].tolist(), some["mean"][1]) == ([6, 0], 1)


def test_an_expression_of_one_ragged_label_has_no_row_where_that_is_absent(whole):
    assert whole.table(use="summary", of="max(b['x4'], 0)", by="n")["n"].tolist() == [20]
