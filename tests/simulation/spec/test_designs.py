"""Levels that are lists, options that are factors, and analyses that use earlier ones."""

import numpy as np
import pytest

import taxosim
from taxosim import InputError
from taxosim.simulation.report.design import describe_design
from taxosim.simulation.spec.overrides import parse_settings
from taxosim.tables import compute_table
from tests.simulation.specs import computed, describe, spec, study, values

MEANS = {"means": [[0, 0], [0, 0.5, 1]]}


@taxosim.block
def groups(rng, *, means, **_):
    means.append(100)
    return np.array(means)


@taxosim.block(outputs="total")
def total(x, *, means):
    return {"total": x.sum() + len(means)}


def test_a_level_can_be_a_list_which_each_block_gets_afresh():
    found = values(total, data=groups, design=MEANS, samples=4)
    assert found["means"].tolist() == ["[0, 0]", "[0, 0.5, 1]"] * 2
    assert found["total"].tolist() == [102, 104.5] * 2


def test_tables_and_reports_name_such_a_level_by_its_text():
    given = spec(total, data=groups, design={"means": MEANS["means"][::-1]}, samples=4)
    cube = taxosim.graph(given).compute()
    assert list(compute_table(cube, None)["means"]) == ["[0, 0.5, 1]", "[0, 0]"]
    assert list(compute_table(cube, None, where="means == '[0, 0]'")["mean"]) == [102]
    assert describe_design(given)["Crossed factors"] == {"means": "[0, 0.5, 1], [0, 0]"}


@pytest.mark.parametrize("rule", [[0, 0], [[0, 0]]])
def test_such_a_level_can_be_excluded_and_have_a_case(rule):
    by = {"w": {"by": "means", "cases": {"[0,0.5,1]": 3}}}
    found = values(data=groups, design=MEANS, exclude=[{"means": rule}], parameters=by)
    assert (set(found["means"]), set(found["w"])) == ({"[0, 0.5, 1]"}, {3})


@taxosim.block
def indicators(rng, *, overlap=None):
    return rng.normal(size=(300, 3)) + rng.normal(size=(300, 1))


CCFI = {"use": "ccfi", "procedures": ["maxeig_each"], "comparison_samples": 2}


def test_a_bundled_blocks_option_can_be_a_factor():
    design = {"windows": [10, 20]}
    varied = study(CCFI, data=indicators, design=design).compute([0, 1]).values["ccfi"]
    unread = {"w": {"by": "windows", "cases": {10: 0, 20: 0}}}
    for sample, windows in enumerate(design["windows"]):
        tables = {"t": {"use": "performance", "of": "ccfi", "truth": "w"}}
        keys = {"design": design, "parameters": unread, "tables": tables}
        fixed = study(CCFI | {"windows": windows}, data=indicators, **keys).compute([0, 1])
        assert (fixed.values["ccfi"] == varied).all(axis=1).tolist() == [not sample, bool(sample)]


def test_a_factor_that_the_generator_takes_is_no_option():
    loaded = study(CCFI, data=indicators, design={"overlap": [5, 6]})
    assert loaded.fingerprint["analysis.ccfi.overlap"] == "0.9"


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"windows": [10, 0]}, "windows"),
        ({"mean": [True, False]}, "outputs or their labels change with mean"),
        ({"overlap": [[1], 2]}, "if one level is a list, all must be"),
    ],
)
def test_levels_that_cannot_work_are_refused(design, message):
    with pytest.raises(InputError, match=message):
        study(CCFI, data=indicators, design=design)


@taxosim.block(outputs=[taxosim.Output("ends", "ends", {"end": ["low", "high"]})])
def ends(x, *, n):
    assert n > 3
    return {"ends": [x.min(), x.max()]}


@taxosim.block(outputs="place")
def place(x, *, a_ends, mean):
    a_ends -= mean
    return {"place": a_ends[1]}


CHAIN = (describe, {"use": ends, "prefix": "a_"}, place)


def test_an_analysis_takes_earlier_outputs_by_name_and_fails_with_them():
    loaded = study(*CHAIN, design={"n": [5, 3]})
    batch = loaded.compute([0, 1], np.array([[False, False, False, True]] * 2))
    found = batch.values
    assert found["place"][0] == found["a_ends"][0, 1] - found["mean"][0]
    assert batch.status.tolist() == [[1, 1, 1, 1], [1, 1, 2, 2]]
    assert "analysis.a_ends has failed" in batch.incidents.failures[1, "analysis.place"].cause
    waiting = computed(loaded, [0], skip={(0, 2): None})
    assert waiting.status.tolist() == [[1, 1, 0, 0]]


def test_an_argument_that_is_named_like_an_earlier_output_never_takes_its_default_unasked():
    @taxosim.block(outputs="twice")
    def twice(x, *, mean=0.0):
        return {"twice": 2 * mean}

    with pytest.raises(InputError, match=r"mean has a default, and is also an output of analysis"):
        study(describe, twice)
    assert study(describe, {"use": twice, "mean": 3}).compute([0]).values["twice"] == 6


def test_it_is_redone_with_them(client, tmp_path):
    def chain(shift):
        return spec({"use": describe, "shift": shift}, *CHAIN[1:], parameters={"n": 5})

    before = taxosim.run(chain(0), out=tmp_path, client=client).cube.load()
    after = taxosim.run(chain(1), redo="describe", out=tmp_path, client=client).cube
    np.testing.assert_allclose(after.place, before.place - 1)


@pytest.mark.parametrize(
    "text",
    [
        "a = " + "[" * 5000 + "]" * 5000,
        "a" + ".b" * 300_000 + " = 1",
        "a = " + "{b=" * 60 + "1" + "}" * 60,
    ],
    ids=["lists", "keys", "tables"],
)
def test_deep_nesting_is_refused(tmp_path, text):
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError, match="nested past the limit"):
        taxosim.load_study(tmp_path / "s.toml")
    with pytest.raises(InputError, match="nested past the limit"):
        taxosim.load_study(spec(), overrides=parse_settings([text]))
