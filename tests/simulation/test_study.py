import re
from contextlib import nullcontext
from typing import ClassVar

import numpy as np
import pytest

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.blocks.protocol import AnalysisBlock
from taxosim.simulation.extensions import BLOCKS, installed
from taxosim.simulation.spec.overrides import parse_settings
from taxosim.simulation.spec.reading import bundled_specs
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.study import load_study, restore_study
from taxosim.simulation.variables import Output
from tests.simulation.specs import assert_same, describe, spec, study, values
from tests.systems import require_r


class Quantiles(AnalysisBlock):
    """Stands in for a bundled block."""

    version: ClassVar[int] = 1
    levels: tuple[float, ...] = (0.5,)
    spare: int = 0

    def outputs(self):
        return [Output("quantile", "quantile", {"level": self.levels})]

    def check(self, domains):
        if "arm" in domains and min(domains["n"].values) < domains["arm"].values[0]:
            raise InputError(f"{domains['n'].key}: too few cases")

    def analyze(self, data, parameters, streams):
        return {"quantile": np.quantile(data, self.levels)}


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(installed(BLOCKS), "quantiles", [f"{__name__}:Quantiles"])


@taxosim.block
def strict(rng, *, size, sigma=1.0):
    return rng.normal(0, sigma, size)


def drawn(form):
    return spec(parameters={"n": form})


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (spec(sampels=3), "sampels: unknown key 'sampels'; did you mean 'samples'?"),
        (spec(samples=0), "samples: input should be greater than or equal to 1"),
        (spec(samples="10"), "samples: input should be a valid integer"),
        (spec(samples=10**9), "limit of 100,000,000"),
        (spec(samples=3, replications=3), "either samples, or replications"),
        (spec(seed=-1), "seed: input should be greater"),
        (spec(name="../up"), "name: '../up' names the run's folder"),
        (spec(analysis=[]), "analysis is missing"),
        (spec(analysis={"use": "quantiles"}), "[[analysis]]"),
        (spec(design={"n": []}), "design.n: must be a list"),
        (spec(design={"n": [1, 1.0]}), "design.n: a value is listed twice"),
        (spec(design={"n": [1, "a"]}), "design.n: the values must be all text"),
        (spec(design={"status": [1]}), "design.status: the name 'status' is reserved"),
        (spec(design={"a/b": [1]}), "design.a/b: the name"),
        (spec(design={"replications": 5}), "belongs at the top level"),
        (spec(design={name: range(100) for name in "abcde"}), "limit of 100,000"),
        (spec(design={"n": [3]}, exclude=[{"m": 3}]), "exclude.0: unknown factor 'm'"),
        (spec(design={"n": [3]}, exclude=[{"n": 4}]), "exclude.0.n: unknown level 4"),
        (spec(design={"n": [3]}, exclude=[{"n": 3}]), "no cell of the design is left"),
        (spec(design={"n": [3]}, parameters={"n": 3}), "parameters.n: n is a factor"),
        (drawn({"integers": [9, 3]}), "parameters.n.integers: the range [9, 3] is reversed"),
        (drawn({"integers": [1.5, 3]}), "parameters.n.integers.0: input should be a valid int"),
        (drawn({"integers": [3]}), "parameters.n.integers: needs 2 values"),
        (drawn({"uniform": [0, float("inf")]}), "parameters.n.uniform.1: input should be a finite"),
        (drawn({"unifrom": [0, 1]}), "did you mean 'uniform'?"),
        (drawn({"uniform": [1, 2], "invert": 0.5}), "did you mean 'invert_chance'?"),
        (drawn({"uniform": [0, 2], "invert_chance": 0.5}), "needs a range above 0"),
        (drawn({"uniform": [0, 1], "normal": [0, 1]}), "choose one of uniform and normal"),
        (drawn({"choices": [1, 2], "weights": [1]}), "2 choices need as many weights"),
        (drawn([1, 2]), "parameters.n: a list is no parameter"),
        (drawn(float("nan")), "parameters.n: nan must be"),
        (drawn({"by": "arm", "cases": {}}), "parameters.n.by: unknown factor 'arm'"),
        (
            spec(design={"arm": [1, 2]}, parameters={"n": {"by": "arm", "cases": {1: 3}}}),
            "parameters.n.cases: there is no case for arm = 2",
        ),
        (spec(data=strict, parameters={"siz": 3}), "parameters.size is missing: data needs it; is"),
        (
            spec(data=strict, parameters={"size": 3, "sigm": 2}),
            "parameters.sigm: no block reads 'sigm'; did you mean 'sigma'?",
        ),
        (spec("quantile"), "analysis.quantile.use: unknown block 'quantile'; did you mean"),
        (spec({"level": 1}), "analysis.use is missing"),
        (spec({"use": "quantiles", "level": [1]}), "analysis.quantiles.level: unknown key"),
        (spec({"use": "quantiles", "spare": True}), "analysis.quantiles.spare: input should be"),
        (spec({"use": "quantiles", "levels": [1, 1]}), "dimension level: a value is listed twice"),
        (spec({"use": describe, "shfit": 1}), "did you mean 'shift'?"),
        (spec(data="quantiles"), "data.use: quantiles belongs under [[analysis]]"),
        (spec(len), "must be decorated with @taxosim.block"),
        (spec(strict), "analysis.strict.use: strict must take the data first"),
        (
            spec({"use": taxosim.block(lambda x: x), "name": "a"}),
            "analysis.a: <lambda> must declare",
        ),
        (spec(describe, describe), "analysis.describe is listed twice"),
        (spec(describe, {"use": describe, "name": "b"}), "'mean' is taken by analysis.describe"),
        (spec(parameters={"mean": 1}), "'mean' is taken by a factor or parameter"),
        (spec("quantiles", parameters={"level": 1}), "the dimension 'level' is taken"),
        (spec(tables={"t": {"use": "summary", "of": "man"}}), "tables.t.of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_spec_gets_a_message_that_names_the_key(bad, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_study(bad)


def test_a_file_that_is_no_spec_is_refused(tmp_path):
    with pytest.raises(InputError, match="did you mean 'admixture'"):
        load_study("admixtrue")
    with pytest.raises(InputError, match="is a folder"):
        load_study(tmp_path)
    for content, message in [
        (b"seed = ", "as TOML"),
        (b"seed = 1\r\nrate = .5\r\nn = 2", r"line 2.*\n  rate = \.5\n.*0\.5"),
        ("seed = 1".encode("utf-16"), "as TOML: save it .* UTF-8"),
        (b"#" * 2**20, "limit"),
    ]:
        (tmp_path / "bad.toml").write_bytes(content)
        with pytest.raises(InputError, match=message):
            load_study(tmp_path / "bad.toml")


@pytest.mark.parametrize("name", bundled_specs())
def test_each_bundled_spec_loads_and_survives_storage(name, tmp_path):
    if name == "mixture":
        require_r("mclust")
    loaded = load_study(name)
    loaded.manifest().save(folder := Folder(tmp_path))
    assert loaded.name == name
    assert restore_study(folder, load_manifest(folder)).fingerprint == loaded.fingerprint


def test_blocks_check_the_exact_domain_of_each_cell():
    def load(low):
        n = {"by": "arm", "cases": {4: {"integers": [4, 8]}, 5: {"integers": [low, 8]}}}
        return study("quantiles", design={"arm": [4, 5]}, parameters={"n": n})

    load(5)
    with pytest.raises(InputError, match=r"parameters\.n\.cases\.5: too few"):
        load(4)


def test_a_value_that_only_a_table_reads_is_used():
    table = {"use": "performance", "of": "mean", "truth": "target"}
    found = values(data=strict, parameters={"size": 3, "target": 0.5}, tables={"t": table})
    assert set(found["target"]) == {0.5}


def test_a_dimension_has_the_union_of_its_labels():
    first = {"use": "quantiles", "levels": [0.9, 0.5]}
    second = {"use": "quantiles", "levels": [0.1, 0.5], "prefix": "low_"}
    assert {v.dims["level"] for v in study(first, second).variables} == {(0.1, 0.5, 0.9)}
    both = values(first, second)
    np.testing.assert_array_equal(both["quantile"][:, [2, 1]], values(first)["quantile"])
    np.testing.assert_array_equal(both["low_quantile"][:, :2], values(second)["low_quantile"])
    assert np.isnan([both["quantile"][:, 0], both["low_quantile"][:, 2]]).all()


def test_the_fingerprint_ignores_what_decides_no_number():
    tables = {"t": {"use": "summary", "of": "mean"}}
    explicit = {"use": "quantiles", "levels": [0.5], "spare": 0}, {"use": describe, "shift": 0.0}
    other = study(*explicit, name="other", title="Other", samples=99, tables=tables)
    assert other.fingerprint == study(describe, "quantiles").fingerprint


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ({"seed": 8}, "seed"),
        ({"design.n": [4, 3]}, "design.n"),
        ({"exclude": [{"n": 3}]}, "exclude"),
        ({"parameters.mu.invert_chance": 0.5}, "parameters.mu"),
        ({"analysis.quantiles.spare": 1}, "analysis.quantiles.spare"),
        ({"analysis.1.shift": 1}, "analysis.describe.shift"),
    ],
)
def test_the_fingerprint_names_what_changed(overrides, key):
    base = spec("quantiles", describe, design={"n": [3, 4]}, parameters={"mu": {"uniform": [1, 2]}})
    changed = load_study(base, overrides=overrides).fingerprint
    assert [name for name, _ in changed.items() - load_study(base).fingerprint.items()] == [key]


def test_the_fingerprint_has_each_blocks_version(monkeypatch):
    before = study("quantiles").fingerprint
    monkeypatch.setattr(Quantiles, "version", 2)
    assert study("quantiles").fingerprint == {**before, "analysis.quantiles.version": "2"}


def test_settings_are_toml_or_bare_words():
    settings = ["parameters.n={ integers = [3, 4] }", "title=a=b c", "analysis.describe.shift=1e1"]
    changed = load_study(spec(), overrides=parse_settings(settings))
    expected = values({"use": describe, "shift": 10.0}, parameters={"n": {"integers": [3, 4]}})
    assert changed.title == "a=b c"
    assert_same(changed.compute(range(12)).values, expected)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("seed", "KEY=VALUE"),
        ("design.n=[1, 2", "no TOML value"),
        ("a..b=1", "no dotted key"),
        ("analysis.other.shift=1", "no entry 'other'. Valid: describe, 0"),
        ("parameters.m={ integers = [1, 2, 3] }", "integers: takes 2 values at most, not 3"),
        ("exclude=n", "exclude: must be a list in square brackets"),
        ("paramters.n=1", "did you mean 'parameters'"),
    ],
)
def test_a_bad_setting_is_refused(setting, message):
    with pytest.raises(InputError, match=message):
        load_study(spec(), overrides=parse_settings([setting]))


def test_a_setting_may_leave_out_the_zero_of_a_decimal():
    settings = ["a=[.4, -.6]", "b=.5", "c=p < .05", 'd="p < .05"', "e=1.5"]
    assert list(parse_settings(settings).values()) == [[0.4, -0.6], 0.5, "p < .05", "p < .05", 1.5]


def test_any_file_name_gives_a_name_for_the_run(tmp_path):
    text = bundled_specs()["study1a"].read_text().replace('name = "study1a"', "")
    (tmp_path / "_my study (1).toml").write_text(text)
    assert load_study(tmp_path / "_my study (1).toml").name == "my study _1_"


@pytest.mark.parametrize(
    ("key", "meant"), [("n", "parameters.n"), ("procedures", "analysis.0.procedures")]
)
def test_a_bare_key_gets_the_dotted_one(key, meant):
    with pytest.raises(InputError, match=f"give the whole key, {meant}"):
        load_study("study1a", overrides={key: 500})


def test_a_parameter_that_only_a_tables_expression_reads_is_used():
    tables = {"t": {"use": "performance", "of": "mean", "truth": "2 * half"}}
    loaded = taxosim.load_study(spec(data=strict, parameters={"size": 3, "half": 0}, tables=tables))
    assert "half" in loaded.parameters


@pytest.mark.parametrize(
    ("options", "read"),
    [
        ({"truth": "2 * `w`"}, True),
        ({"se": "w"}, True),
        ({"of": {"w": "mean"}}, False),
        ({"truth": "size == 3", "by": "w"}, False),
    ],
)
def test_a_parameter_that_no_block_reads_may_give_a_table_its_numbers(options, read):
    tables = {"t": {"use": "performance", "of": "mean", **options}}
    given = spec(data=strict, parameters={"size": 3, "w": 1}, tables=tables)
    with nullcontext() if read else pytest.raises(InputError, match="no block reads 'w'"):
        taxosim.load_study(given)
