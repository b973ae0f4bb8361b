"""Vectorised blocks keep every guarantee of ordinary ones."""

import os
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.batch import Work
from taxosim.simulation.blocks import stacks
from taxosim.simulation.blocks.recording import WrongOutput
from taxosim.simulation.blocks.tiling import Tiling
from taxosim.simulation.driver.scheduling import Backlog
from taxosim.simulation.runner.pool import borrowed
from taxosim.simulation.store.shards import Shard
from tests.simulation.support import command, cube_files
from tests.systems import require_r

TILE = 8


@taxosim.block(tile=TILE)
def draw(rng, size, *, n):
    return rng.normal(size=(size, n))


@taxosim.block
def draw_one(rng, *, n):
    return rng.normal(size=n)


@taxosim.block(tile=TILE, outputs=["mean", "noise"])
def means(x, rng):
    return {"mean": x.mean(axis=1), "noise": rng.random(len(x))}


@taxosim.block(outputs=["own"])
def own_mean(x):
    return {"own": x.mean()}


def spec(data, *analyses, **more):
    entries = [each if isinstance(each, dict) else {"use": each} for each in analyses]
    return {
        **{"name": "tiles", "seed": 1, "replications": 20, "design": {"n": [3, 5]}},
        **{"data": {"use": data}, "analysis": entries, **more},
    }


def computed(*blocks, **more):
    study = taxosim.load_study(spec(*blocks, **more))
    return study, study.compute(np.arange(study.samples))


def run(study, out, **options):
    return taxosim.run(study, out=out, workers=1, progress=False, **options)


@pytest.mark.parametrize("generator", [draw, draw_one])
def test_a_sample_depends_on_its_address_alone(generator):
    study, whole = computed(generator, means, own_mean)
    assert (whole.status == 1).all()
    assert len({*whole.values["noise"]}) == len({*whole.values["mean"]}) == 40
    np.testing.assert_allclose(whole.values["mean"], whole.values["own"])
    some = study.compute(picked := [39, 2, 17, 3])
    for name in ("mean", "noise", "own"):
        assert some.values[name].tolist() == whole.values[name][picked].tolist()
    assert study.data(17).mean() == whole.values["own"][17]


def test_factors_come_single_and_what_is_drawn_or_computed_as_arrays():
    @taxosim.block(tile=TILE, outputs=["shifted"])
    def shifted(rng, size, *, n, twice, shift, more):
        assert (type(n), np.ndim(twice), shift.shape, more.shape) == (int, 0, (size,), (size,))
        return {"x": np.zeros((size, n)) + more[:, None], "shifted": shift}

    @taxosim.block(outputs=["first"])
    def first(data):
        return {"first": data["x"][0]}

    ends = taxosim.Output("ends", "ends", {"end": ["low", "high"]})

    @taxosim.block(tile=3, outputs=[ends, taxosim.Output("sign", "sign", dtype="str")])
    def last(data, *, first, shift):
        table = pd.DataFrame({"high": first, "low": shift})
        return {"ends": table, "sign": np.where(shift > 0, "up", "down")}

    parameters = {
        "twice": {"formula": "2 * n"},
        "shift": {"uniform": [-1, 1]},
        "more": {"formula": "shift + 1"},
    }
    where = {"use": last, "where": "shift > -0.5", "timed": True}
    _, batch = computed(shifted, first, where, parameters=parameters)
    shift, applies = batch.values["shift"], batch.values["shift"] > -0.5
    assert batch.values["shifted"].tolist() == shift.tolist()
    assert batch.status[:, 2].tolist() == np.where(applies, 1, 3).tolist()
    assert (batch.values["ends"] == np.column_stack([shift, shift + 1]))[applies].all()
    assert (batch.values["sign"] == np.where(shift > 0, "up", "down"))[applies].all()
    assert (batch.values["seconds"] > 0)[applies].all()


def test_failures_and_warnings_belong_to_their_samples():
    @taxosim.block(tile=TILE, outputs=["fussy"])
    def fussy(x):
        if (x[:, 0] > 1).any():
            raise ValueError("too high")
        if (x[:, 0] < -1).any():
            warnings.warn("low", stacklevel=1)
        return {"fussy": x[:, 0]}

    @taxosim.block(tile=TILE, outputs=["later"])
    def later(x, *, fussy):
        return {"later": -fussy}

    study, batch = computed(draw, fussy, later, own_mean)
    first = np.array([study.data(sample)[0] for sample in range(40)])
    high, low = first > 1, first < -1
    assert high.any()
    assert low.any()
    assert batch.status.tolist() == [[1, 1 + x, 1 + x, 1] for x in high]
    assert sorted(batch.failures) == np.flatnonzero(high).tolist()
    assert batch.warnings == dict.fromkeys(np.flatnonzero(low).tolist(), ("UserWarning: low",))
    np.testing.assert_array_equal(batch.values["later"], np.where(high, np.nan, -first))
    assert not study.compute([int(np.flatnonzero(~high)[0])]).failures


def test_a_step_that_is_only_needed_still_takes_its_whole_tile():
    @taxosim.block(outputs=["again"])
    def again(_, *, noise):
        return {"again": noise}

    study, whole = computed(draw, means, again)
    alone = study.compute([7], [True, False, True])
    assert alone.values["again"] == whole.values["noise"][7]


def test_a_first_cell_that_always_fails_stops_nothing(tmp_path):
    @taxosim.block(tile=100)
    def brittle(rng, size, *, n):
        return rng.normal(size=(size, n)) + 1 / (n - 3)

    assert run(spec(brittle, means, replications=200), tmp_path).status()["done"] == 200


def test_stacking_keeps_masks_and_what_a_refilled_array_held():
    @taxosim.block
    def masked(rng, *, n, kept={}):  # noqa: B006
        x = kept.setdefault(n, np.ma.zeros(n))
        x[:] = rng.normal(size=n)
        x[0] = np.ma.masked
        return x

    study, batch = computed(masked, means, own_mean)
    expected = [study.data(sample).mean() for sample in range(40)]
    np.testing.assert_allclose(batch.values["mean"], expected)
    np.testing.assert_allclose(batch.values["own"], expected)


def test_a_slow_ordinary_analysis_stops_between_the_samples_of_a_tile():
    study = taxosim.load_study(spec(draw, means, own_mean))
    with borrowed(study.packed) as runner:
        batch = runner.compute(Work.of(range(0, 16, 2), [True] * 3, seconds=0)).batch
    assert (batch.samples.tolist(), batch.status.tolist()) == ([0], [[1, 1, 1]])


def test_r_gets_each_samples_own_data_beside_a_vectorised_analysis(tmp_path):
    require_r("stats")
    (file := tmp_path / "a.R").write_text(
        "draw <- function(n) ts(rnorm(n), frequency = 4)\n"
        "look <- function(x, mean) c(gap = sum(x) / length(x) - mean, frequency = frequency(x))\n"
    )
    look = {"use": f"{file}:look", "outputs": ["gap", "frequency"]}
    _, batch = computed(f"{file}:draw", means, look)
    np.testing.assert_allclose(batch.values["gap"], 0, atol=1e-12)
    assert (batch.values["frequency"] == 4).all()


def test_the_global_generator_is_no_leak(tmp_path):
    @taxosim.block(tile=TILE, outputs=["y"])
    def jittered(x):
        return {"y": x.mean(axis=1) + np.random.normal(size=len(x))}  # noqa: NPY002

    assert run(spec(draw, jittered), tmp_path).status()["done"] == 40


def test_the_trial_tests_a_flag_where_its_analysis_applies(tmp_path):
    @taxosim.block(tile=40, outputs=["covers"])
    def covers(x):
        return {"covers": abs(x.mean(axis=1)) < x.std()}

    entry = {"use": covers, "where": "n == 3 and other == 1"}
    with pytest.raises(InputError, match="when other samples change"):
        run(spec(draw_one, entry, design={"n": [2, 3, 4], "other": [1, 2, 3]}), tmp_path)


def test_a_shard_keeps_its_tiles(tmp_path):
    run(spec(draw_one, own_mean), tmp_path, shard="1/2")
    with pytest.raises(InputError, match="merge the shards first"):
        run(spec(draw_one, own_mean, means), tmp_path, shard="1/2")


def test_a_warning_changes_no_number():
    @taxosim.block(tile=TILE, outputs=["noise"])
    def noisy(x, rng, *, loud):
        np.log(x[:, 0] if loud else 1)
        return {"noise": rng.random(len(x))}

    loud, quiet = (computed(draw, {"use": noisy, "loud": x})[1] for x in (True, False))
    assert 0 < loud.warned.sum() < 40
    assert loud.values["noise"].tolist() == quiet.values["noise"].tolist()


@pytest.mark.parametrize(("how", "cause"), [("crash", "killed its worker"), ("hang", "timeout")])
def test_a_crash_or_hang_fails_one_sample(how, cause):
    study = taxosim.load_study(spec(draw, means, replications=TILE, design={"n": [3]}))
    culprit = float(study.data(5)[0])

    @taxosim.block(tile=TILE, outputs=["first"])
    def deadly(x):
        if culprit in x[:, 0]:
            os._exit(1) if how == "crash" else time.sleep(600)
        return {"first": x[:, 0]}

    study, batch = computed(draw, deadly, replications=TILE, design={"n": [3]}, timeout="1s")
    assert batch.status[:, 1].tolist() == [1, 1, 1, 1, 1, 2, 1, 1]
    assert batch.failures[5].cause.startswith(cause)
    assert batch.values["first"][6] == study.data(6)[0]


def test_a_generator_fails_with_its_whole_tile():
    @taxosim.block(tile=TILE)
    def brittle(rng, size, *, n):
        return rng.normal(size=(size, n)) + 1 / (n - 3)

    _, batch = computed(brittle, means)
    assert (batch.status[0::2] == 2).all()
    assert (batch.status[1::2] == 1).all()


FAULTS = {
    "when other samples change": lambda x: x.mean(axis=1) / x.std(),
    "other values of y": lambda x: x[:, 0].cumsum(),
    "gives a sample": lambda x: x[:, 0] / x.max(),
    "a value for each of 8 samples": lambda x: x.mean(),
    r"has the shape \(3,\)": lambda x: x.mean(axis=0),
    "on none alone": lambda x: (x - x.mean(axis=1)).std(axis=1),
}


@pytest.mark.parametrize("message", FAULTS)
def test_the_trial_refuses_a_forgotten_axis(message, tmp_path):
    statistic = FAULTS[message]

    @taxosim.block(tile=TILE, outputs=["y"])
    def leaky(x):
        return {"y": statistic(x)}

    with pytest.raises(InputError, match=message):
        run(spec(draw, leaky), tmp_path)


def test_the_user_can_overrule_that_test(tmp_path):
    @taxosim.block(tile=TILE, outputs=["y"], checked=False)
    def resampled(x, rng):
        return {"y": rng.poisson(np.exp(x)).mean(axis=1)}

    assert run(spec(draw, resampled), tmp_path).status()["done"] == 40


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rng, size, n: rng.normal(size=(n, size)), "along the first axis"),
        (lambda rng, size, n: np.random.default_rng(1).normal(size=(size, n)), "fixed seed"),
    ],
)
def test_the_trial_refuses_a_wrong_generator(make, message, tmp_path):
    @taxosim.block(tile=TILE)
    def wrong(rng, size, *, n):
        return make(rng, size, n)

    with pytest.raises(InputError, match=message):
        run(spec(wrong, own_mean), tmp_path)


def test_extended_amended_sharded_and_distributed_runs_are_the_same(client, tmp_path):
    study = spec(draw, means, own_mean)
    whole = taxosim.run(study, out=tmp_path / "whole", client=client, progress=False)
    run(spec(draw, means, design={"n": [5]}), tmp_path / "grown", samples=3)
    assert run(study, tmp_path / "grown").cube.equals(whole.cube)
    shards = [run(study, tmp_path / f"{i}", shard=f"{i}/4") for i in (1, 2, 3, 4)]
    for shard in shards:
        assert {
            *np.unique(Tiling(2, TILE).of(shard.cube["sample"].values), return_counts=True)[1]
        } <= {4, TILE}
    assert cube_files(taxosim.merge(shards, tmp_path / "merged").path) == cube_files(whole.path)
    assert taxosim.graph(study).compute().equals(whole.cube)
    assert command("replay", whole.path, 37).returncode == 0
    with pytest.raises(InputError, match="6 tiles of 8 samples are too few"):
        run(study, tmp_path / "many", shard="1/7")


@given(st.integers(1, 7), st.integers(1, 6), st.integers(1, 5), st.integers(0, 200))
def test_shards_share_out_whole_tiles(count, cells, tile, size):
    shards = [Shard(number + 1, count, cells, tile) for number in range(count)]
    own = [shard.samples(np.arange(shard.share(size))) for shard in shards]
    assert sorted(np.concatenate(own)) == list(range(size))
    tiles = [set(Tiling(cells, tile).of(samples)) for samples in own]
    assert sum(map(len, tiles)) == len(set().union(*tiles))
    for shard, samples in zip(shards, own, strict=True):
        assert (np.diff(samples) > 0).all()
        assert shard.rows(samples).tolist() == list(range(len(samples)))


@given(st.integers(1, 6), st.integers(2, 5), st.integers(1, 40), st.integers(1, 9), st.data())
def test_no_tile_is_split_between_tasks(cells, tile, chunk, size, data):
    pending = np.array(sorted(data.draw(st.sets(st.integers(0, 150)))), dtype=np.int64)
    chunks = (pending[pending // chunk == index] for index in range(150 // chunk + 1))
    backlog, tasks = Backlog(chunks, len(pending), tiling := Tiling(cells, tile)), []
    while len(task := backlog.take(size)):
        tasks.append(task)
    assert sorted(x for task in tasks for x in task) == pending.tolist()
    assert sum(len({*tiling.of(task)}) for task in tasks) == len({*tiling.of(pending)})


@dataclass(frozen=True)
class Groups:
    x: object
    tables: object
    more: object


def test_data_of_any_build_are_stacked_and_taken_apart():
    each = [Groups(np.full(2, i), pd.DataFrame({"a": [i]}), ({"k": i}, None)) for i in range(4)]
    stack = stacks.stacked(each)
    stacks.check_stacked(stack, 4)
    last = stacks.one(stacks.some(stack, np.array([1, 3])), 1)
    assert (last.x.tolist(), last.more) == ([3, 3], ({"k": 3}, None))
    assert last.tables is each[3].tables
    assert type(stacks.one(pd.DataFrame({"a": [0.5], "k": [1]}), 0)["k"]) is int
    assert stacks.stacked([{"a": None}, {"a": 1}]) == {"a": [None, 1]}
    with pytest.raises(WrongOutput, match="differ in their shape"):
        stacks.stacked([{"a": 1}, {"a": 1, "b": 2}])
