"""Blocks in R, with a real R."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import taxosim
from taxosim import InputError
from taxosim.environment import WorkerRefused
from taxosim.simulation.checks import stored
from tests.cli.commands import invoke
from tests.clusters.watching import until
from tests.simulation import specs
from tests.simulation.specs import tried, write
from tests.simulation.support import counts
from tests.systems import require, require_r

DRAW = "draw <- function(n) rnorm(n)\n"
SIMDESIGN = """
Generate <- function(condition, fixed_objects) {
  with(condition, rgamma(n, shape, shape)) + fixed_objects$shift
}
Analyse <- function(condition, dat, fixed_objects) {
  print("what R prints spoils nothing")
  c(estimate = mean(dat) - fixed_objects$shift, size = condition$n, noise = runif(1))
}
prepare <- function() list(shift = 100 * runif(1))
"""


@pytest.fixture(autouse=True)
def _with_r(tmp_path, monkeypatch):
    require("Rscript")
    monkeypatch.chdir(tmp_path)


def spec(text, outputs=("m",), **keys):
    Path("sim.R").write_text(text, "utf-8")
    fit = {"use": "sim.R:fit", "outputs": list(outputs) if isinstance(outputs, tuple) else outputs}
    base = {"name": "r", "seed": 1, "samples": 8, "design": {"n": [5]}}
    return base | {"data": {"use": "sim.R:draw"}, "analysis": [fit]} | keys


def computed(given):
    return taxosim.load_study(given).compute(range(given["samples"]))


def values(given):
    batch = computed(given)
    assert not batch.failures, next(iter(batch.failures.values())).traceback
    return batch.values


def test_a_simdesign_study_gives_one_cube_however_it_is_divided(client):
    given = spec(SIMDESIGN, samples=2000, design={"n": [10, 40], "shape": [4]})
    given |= {"data": {"use": "sim.R:Generate"}, "setup": {"use": "sim.R:prepare"}}
    given["analysis"] = [{"use": "sim.R:Analyse", "outputs": ["estimate", "size", "noise"]}]
    run = taxosim.run(given, client=client)
    cube = run.cube.load()
    assert (cube["size"] == cube.n).all()
    assert (
        stats.kstest(cube.estimate[cube.n == 10], stats.gamma(40, scale=1 / 40).cdf).pvalue > 0.001
    )
    assert stats.kstest(cube.noise, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(cube.noise, cube.estimate)[0, 1]) < 0.08
    assert run.provenance["versions"]["R"].startswith(("4.", "5."))
    parts = [taxosim.run(given, shard=f"{at}/2", client=client) for at in (1, 2)]
    xr.testing.assert_identical(taxosim.merge(parts, "all").cube.load(), cube)
    assert invoke("replay", run.path, 3, "--data", "d.csv").code == 0
    assert len(pd.read_csv("d.csv")) == 40


@pytest.mark.parametrize(
    "result", ["c(b = runif(1), a = x[1])", "list(a = x[1] > 0, b = c(z = 1L))"]
)
def test_many_samples_to_a_request_give_what_single_calls_do(result):
    text = f"""fit <- function(x, setup) {{
      if (x[2] > 1.5) stop("high") else if (x[2] < -1.5) warning("low")
      if (x[3] > 2) return(c(a = 1, wrong = 2))
      {result}
    }}
    prepare <- function(n) n
    other <- function(x, n, setup) c(m = n + setup + rnorm(1))"""
    given = spec(DRAW + text, ("a", "b"), design={"n": [3, 4]}, setup={"use": "sim.R:prepare"})
    given["analysis"].append({"use": "sim.R:other", "outputs": ["m"], "where": "n == 4"})
    study = taxosim.load_study(given)
    singly = specs.computed(study, range(4500), singly=True)
    study.compute(range(500))  # This makes the setups, and shows that samples are light.
    light = study.compute(range(4500))
    specs.assert_same(singly.values, light.values)
    np.testing.assert_array_equal(singly.status, light.status)
    assert singly.incidents.warnings == light.incidents.warnings
    assert {*singly.failures} == {*light.failures} != set()


def test_data_from_r_reach_python_exactly():
    text = """
    draw <- function(n) list(
      frame = data.frame(x = c(0.1, NA), i = c(1L, NA), s = c("ü", NA), b = c(TRUE, FALSE),
                         f = factor(c("b", NA), c("b", "a")), row.names = c("p", "q")),
      grid = matrix(1:6, 2), named = c(a = 1, b = Inf), one = 2^53 - 1, parts = list(NULL, sum))
    fit <- function(d) c(m = d$parts[[2]](d$grid))
    """
    data = taxosim.load_study(given := spec(text)).data(0)
    expected = {"x": [0.1, np.nan], "i": [1, np.nan], "s": ["ü", None], "b": [True, False]}
    expected["f"] = pd.Categorical(["b", None], ["b", "a"])
    pd.testing.assert_frame_equal(data["frame"], pd.DataFrame(expected, ["p", "q"]))
    assert data["grid"].tolist() == [[1, 3, 5], [2, 4, 6]]
    assert (data["named"].to_dict(), data["one"]) == ({"a": 1, "b": np.inf}, 2**53 - 1)
    assert set(values(given)["m"]) == {21}


def test_data_from_python_reach_r_exactly_and_options_are_no_code():
    @taxosim.block
    def draw(rng, *, n):
        frame = {"x": [0.1, np.nan], "i": pd.array([1, None]), "s": ["ü", None], "b": [True, False]}
        frame["f"] = pd.Categorical(["b", None], ["b", "a"])
        return {"frame": pd.DataFrame(frame), "grid": np.arange(6).reshape(2, 3)}

    text = """
    fit <- function(d, label, means, n) {
      frame <- data.frame(x = c(0.1, NA), i = c(1L, NA), s = c("\\u00fc", NA), b = c(TRUE, FALSE),
                          f = factor(c("b", NA), c("b", "a")))
      stopifnot(identical(d$frame, frame), identical(d$grid, matrix(0:5, 2, byrow = TRUE)),
                label == '"); quit() #', identical(means, c(0, 0.5)), identical(n, 5))
      list(m = 1)
    }
    """
    given = spec(text, data={"use": draw})
    given["analysis"][0] |= {"label": '"); quit() #', "means": [0, 0.5]}
    assert set(values(given)["m"]) == {1}


def test_an_array_that_python_fills_again_is_sent_again():
    buffer = np.zeros(3)

    @taxosim.block(outputs=["first"])
    def draw(rng, *, n, kept={"x": buffer}):  # noqa: B006
        rng.random(out=kept["x"])
        kept["first"] = kept["x"][0]
        return kept

    found = values(spec("fit <- function(d) c(m = d$x[1])", data={"use": draw}))
    np.testing.assert_array_equal(found["m"], found["first"])


def test_named_results_are_stored_by_label():
    text = """fit <- function(x) list(
      b = c(slope = 2, intercept = 1), l = c(`2` = 20), best = factor("b"), none = NA,
      grid = matrix(1:4, 2, dimnames = list(c("v", "u"), c("slope", "intercept"))))"""
    terms = {"term": ["intercept", "slope"]}
    outputs = {"b": terms, "l": {"item": [1, 2], "ragged": True}, "best": {"dtype": "str"}}
    found = values(spec(DRAW + text, outputs | {"none": {}, "grid": {"way": ["u", "v"]} | terms}))
    assert (found["b"][0].tolist(), found["best"][0]) == ([1, 2], "b")
    np.testing.assert_array_equal([*found["l"][0], found["none"][0]], [np.nan, 20, np.nan])
    assert found["grid"][0].tolist() == [[4, 2], [3, 1]]


def test_arguments_are_matched_by_their_whole_names():
    text = "fit <- function(x, nboot = 999, ...) c(m = nboot + list(...)$n)"
    assert set(values(spec(DRAW + text))["m"]) == {1004}


def test_simdesigns_form_may_have_further_arguments():
    text = "fit <- function(condition, dat, fixed_objects, k = 2, n) c(m = k * length(dat) + n)"
    assert set(values(spec(DRAW + text))["m"]) == {15}


def test_a_factor_may_be_called_condition():
    text = "draw <- function(condition, ...) condition == 'a'\nfit <- function(x) c(m = x)"
    assert values(spec(text, design={"condition": ["a", "b"]}))["m"][:2].tolist() == [1, 0]


def test_data_that_python_cannot_hold_still_reach_r():
    text = "draw <- function(n) addNA(factor(c('a', NA)))\nfit <- function(x) c(m = nlevels(x))"
    tried(taxosim.load_study(spec(text)))
    assert set(values(spec(text))["m"]) == {2}


@pytest.mark.parametrize(
    "form", ["c(p.value = 1, `(Intercept)` = 2)", "cbind(p.value = 1, Intercept = 2)"]
)
def test_results_are_taken_as_r_users_write_them(form):
    idle = "idle <- function() nowhere::f()\nif (file.exists('no.R')) source('no.R')\n"
    found = values(spec(f"{DRAW}{idle}fit <- function(x) {form}", ("p_value", "Intercept")))
    assert (found["p_value"][0], found["Intercept"][0]) == (1, 2)


def test_a_tables_named_dimensions_decide_its_axes():
    text = "fit <- function(x) list(m = table(a = c(1, 1, 2, 1) * 1e5, b = c(1, 2, 2, 2) * 1e5))"
    outputs = {"m": {"b": [100_000, 200_000], "a": [100_000, 200_000]}}
    assert values(spec(DRAW + text, outputs))["m"][0].tolist() == [[1, 0], [2, 1]]


@pytest.mark.parametrize(
    ("name", "files", "shared"),
    [("'in.txt'", [], True), ("tempfile()", [], False), ("'in.txt'", ["sim.R"], False)],
)
def test_no_sample_can_read_the_scratch_file_of_another(name, files, shared):
    text = f"fit <- function(x) {{ write.csv(x, f <- {name}); c(m = nrow(read.csv(f))) }}"
    causes = {each.cause for each in computed(spec(DRAW + text, files=files)).failures.values()}
    assert ["would write in.txt at once" in cause for cause in causes] == [True] * shared


def test_a_number_is_no_text():
    given = spec(DRAW + "fit <- function(x) list(m = 2)", {"m": {"dtype": "str"}})
    with pytest.raises(InputError, match="must hold text"):
        tried(taxosim.load_study(given))


def test_a_worker_with_another_r_is_refused():
    study = taxosim.load_study(spec(DRAW + "fit <- function(x) c(m = 1)"))
    study.pipeline.steps[1].description.versions["R"] = "3.0.0"
    with pytest.raises(WorkerRefused, match=r"R is [\d.]+, not 3\.0\.0"):
        study.compute([0])


def test_files_are_apart_and_get_the_data_as_r_made_them():
    write(Path(), {"b.R": "K <- 2\nfit <- function(d, m) c(twice = (m + attr(d, 'size')) * K)"})
    text = "K <- 1\ndraw <- function(n) structure(DATA, size = n)\nfit <- function(d) c(m = K)"
    analyses = [*spec("")["analysis"], {"use": "b.R:fit", "name": "b", "outputs": ["twice"]}]
    assert set(values(spec(text.replace("DATA", "1L"), analysis=analyses))["twice"]) == {12}
    failed = computed(spec(text.replace("DATA", "list(f = function() K)"), analysis=analyses))
    assert "the data hold a function" in failed.failures[0].cause


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ("inner()", "RError: no convergence"),
        ("quit(status = 3)", "killed its worker: exit code 3"),
        ("tools::pskill(Sys.getpid(), tools::SIGKILL)", "killed its worker: SIGKILL"),
        pytest.param("repeat {}", "timeout", marks=pytest.mark.slow),
    ],
)
def test_trouble_fails_that_analysis_alone(trouble, cause, monkeypatch):
    monkeypatch.setattr("taxosim.simulation.runner.runner._SET_UP_SECONDS", 1)
    text = f"""inner <- function() stop("no convergence")
    fit <- function(x, n) {{ if (n == 1) {trouble}; c(m = x[1]) }}
    other <- function(x) c(first = x[1])"""
    given = spec(DRAW + text, samples=2, design={"n": [1, 2]}, timeout="1s")
    given["analysis"].append({"use": "sim.R:other", "outputs": ["first"]})
    batch = computed(given)
    assert batch.status.tolist() == [[1, 2, 1], [1, 1, 1]]
    assert batch.values["m"][1] == batch.values["first"][1]
    (failure,) = batch.failures.values()
    assert failure.cause.startswith(cause)
    assert ("\n  inner()\n" in failure.traceback) == (trouble == "inner()")


@pytest.mark.parametrize("trouble", ["quit()", pytest.param("repeat {}", marks=pytest.mark.slow)])
def test_trouble_among_light_samples_is_traced_to_its_own(trouble, monkeypatch):
    monkeypatch.setattr("taxosim.simulation.runner.runner._SET_UP_SECONDS", 1)
    text = f"fit <- function(x, n) {{ if (n == 7) {trouble}; c(m = n) }}"
    study = taxosim.load_study(spec(DRAW + text, design={"n": [1, 2, 7, 4]}, timeout="1s"))
    study.compute(range(0, 2000, 4))
    assert list(study.compute(range(4)).failures) == [2]


def test_warnings_are_recorded_unless_r_is_told_otherwise():
    text = DRAW + 'fit <- function(x) { warning("nearly\nsingular"); c(m = 1) }\n'
    assert set(computed(spec(text)).incidents.warnings.values()) == {("RWarning: nearly singular",)}
    assert not computed(spec(text + "options(warn = -1)")).incidents.warnings
    assert len(computed(spec(text + "options(warn = 2)")).failures) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            DRAW + "fit <- function(x) { set.seed(1); c(m = mean(sample(x, 2))) }",
            "fit sets a fixed",
        ),
        ("draw <- function(n) { set.seed(1); rnorm(n) }\nfit <- function(x) c(m = 1)", "draw sets"),
        (
            "M <- lm(dist ~ 1, cars)\ndraw <- function(n) simulate(M, seed = 1)[[1]]\n"
            "fit <- function(x) c(m = x[1])",
            "draw sets a fixed",
        ),
        (DRAW + "Z <- rnorm(1)\nfit <- function(x) c(m = Z)", "not repeatable"),
        (DRAW + "fit <- function(x) nowhere::f(x)", "no package called .nowhere."),
        (DRAW + "fit <- function(x) {", r"cannot load sim\.R: sim\.R:"),
        (DRAW + "source('gone.R')", "there is no file .*gone.R"),
        (DRAW, "defines no function 'fit'"),
        (DRAW + "fit <- function(x) c(other = 1)", "declares the outputs m, but returned other"),
        (DRAW + "fit <- function(x, k) c(m = 1)", r"parameters\.k is missing"),
    ],
)
def test_a_mistake_is_refused_before_any_work(text, message):
    with pytest.raises(InputError, match=message):
        tried(taxosim.load_study(spec(text)))


def test_a_seed_at_the_top_of_a_file_does_no_harm():
    given = spec("set.seed(1)\nZ <- rnorm(1)\n" + DRAW + "fit <- function(x) c(m = x[1] + Z)")
    tried(taxosim.load_study(given))
    assert len(set(values(given)["m"])) == 8


@pytest.mark.parametrize("result", ["c(a = 1, b = 2)", "list(a = 1, b = c(x = 1, y = 2), t = 'u')"])
def test_without_outputs_the_refusal_has_the_line_to_paste(result):
    with pytest.raises(InputError, match="Add this") as refusal:
        taxosim.load_study(spec(text := f"{DRAW}fit <- function(x) {result}", ()))
    outputs = tomllib.loads(str(refusal.value).splitlines()[-1])["outputs"]
    assert set(values(spec(text, outputs))["a"]) == {1}


def test_without_r_there_is_one_message(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(InputError, match="R is not installed on"):
        taxosim.load_study(spec(DRAW))


def test_edits_follow_the_rule(client, monkeypatch):
    monkeypatch.setattr(stored, "ALL_SECONDS", 0)
    write(Path(), {"tools.R": "clip <- function(x) min(x, 100)", "cut.txt": "100\n"})
    text = DRAW + "source('tools.R')\nCUT <- scan(paste0('CUTS', '.txt'))\n"
    text += "fit <- function(x) c(m = clip(x[1]))\n"
    text = text.replace("CUTS", Path("cut").resolve().as_posix())
    taxosim.run(spec(text), client=client)
    given = spec(f"# A comment.\n{text}added <- function(x) c(top = max(x))")
    given["analysis"].append({"use": "sim.R:added", "outputs": ["top"]})
    assert taxosim.run(given, client=client).status()["done"] == 8
    write(Path(), {"tools.R": "clip <- function(x) min(x, 50)"})
    with pytest.raises(InputError, match=r"(?s)tools.R, line 1: \+.*redo='fit'"):
        taxosim.run(given, client=client)
    taxosim.run(given, client=client, redo="fit")
    write(Path(), {"cut.txt": "50\n"})
    with pytest.raises(InputError, match=r"cut\.txt has changed"):
        taxosim.run(given, client=client)


@pytest.mark.slow
def test_a_killed_run_ends_as_an_undisturbed_one(client):
    slowly = "fit <- function(x) { Sys.sleep(0.02); c(m = x[1] + runif(1)) }"
    given = spec(DRAW + slowly, samples=400)
    script = f"import taxosim; taxosim.run({given!r}, workers=1)"
    with subprocess.Popen([sys.executable, "-c", script]) as driver:
        until(lambda: Path("runs/r/run.json").exists() and counts("runs/r")[0])
        driver.kill()
    assert counts("runs/r")[2]
    resumed, fresh = (
        taxosim.resume("runs/r", client=client),
        taxosim.run(given, out="f", client=client),
    )
    xr.testing.assert_identical(resumed.cube.load(), fresh.cube.load())


@pytest.mark.slow
def test_lavaans_loadings_are_pooled_over_models_of_two_sizes(client):
    require_r("lavaan")
    text = """
    draw <- function(p) as.data.frame(0.7 * rnorm(500) + matrix(rnorm(500 * p, 0, sqrt(0.51)), 500))
    fit <- function(d) {
      model <- lavaan::cfa(paste("f =~", paste(names(d), collapse = "+")), d, std.lv = TRUE)
      list(loading = lavaan::lavInspect(model, "est")$lambda[, 1])
    }"""
    outputs = {"loading": {"item": ["V1", "V2", "V3", "V4", "V5", "V6"], "ragged": True}}
    run = taxosim.run(spec(text, outputs, design={"p": [4, 6]}, samples=40), client=client)
    table = run.table(use="performance", of="loading", truth=0.7, pool="item")
    assert table["values"].tolist() == [80, 120]
    assert (abs(table["bias"]) < 4 * table["bias_mcse"]).all()
    assert "R package lavaan" in run.provenance["versions"]
