import hashlib

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import taxosim
from taxosim.simulation.blocks.streams import Addresses, sample_streams
from tests.simulation.specs import assert_same, describe, study, values

DRAWN = {"n": {"integers": [3, 9]}, "mu": {"uniform": [0, 1]}}


@taxosim.block(outputs=["child", "sobol"])
def spawning(x, rng):
    return {
        "child": rng.spawn(2)[1].random(),
        "sobol": stats.qmc.Sobol(1, seed=rng).random().item(),
    }


STUDY = study(describe, spawning, parameters=DRAWN, design={"arm": ["a", "b", "c"]}, samples=30)
WHOLE = STUDY.compute(np.arange(30))


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(0, 29), max_size=8))
def test_a_sample_is_the_same_in_any_batch(samples):
    assert not WHOLE.failures
    assert_same(STUDY.compute(samples).values, {k: v[samples] for k, v in WHOLE.values.items()})


def test_spawned_generators_differ_between_samples():
    assert len({*WHOLE.values["child"], *WHOLE.values["sobol"], *WHOLE.values["noise"]}) == 90


def test_more_analyses_and_parameters_change_no_other_number():
    other = {"use": describe, "prefix": "other_"}
    more = values(other, describe, parameters={"extra": {"normal": [0, 1]}, **DRAWN})
    assert_same(values(parameters=DRAWN), more)
    np.testing.assert_array_equal(more["mean"], more["other_mean"])
    assert not set(more["noise"]) & set(more["other_noise"])


def test_neighbouring_samples_seeds_and_purposes_are_independent():
    def first_draws(seed, purpose):
        return np.array([sample_streams(seed, s, "block")(purpose).random() for s in range(1500)])

    base = first_draws(1, "a")
    others = [np.roll(base, 1), first_draws(2, "a"), first_draws(1, "b")]
    assert stats.kstest(base, "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef([base, *others])[0, 1:]).max() < 4 / 1500**0.5


def test_no_word_is_shared_between_samples_or_addresses():
    samples = np.arange(5000)
    addresses = STUDY.pipeline.addressing.of(samples)
    words = [addresses.words(*names) for names in (["ab"], ["a", "b"], ["b", "a"])]
    assert len(np.unique(words)) == 3 * 5000 * 4


def test_the_words_are_those_of_philox_at_each_samples_counter():
    hashes, random = {0: 2**191 + 5, 1: 3, 2: 2**100}, np.random.default_rng(0)
    replications, cells = random.integers(0, 3000, 200), random.integers(0, 3, 200)
    name = np.frombuffer(hashlib.sha256(b'["x"]').digest(), "<u4")
    key = np.random.SeedSequence(9, spawn_key=name.tolist())
    expected = [
        np.random.Philox(key, counter=(hashes[cell] << 64) + replication).random_raw(4)
        for replication, cell in zip(replications.tolist(), cells.tolist(), strict=True)
    ]
    np.testing.assert_array_equal(Addresses(9, replications, cells, hashes).words("x"), expected)


def test_a_cell_has_its_numbers_whatever_else_the_design_has_and_in_any_order():
    def means(design):
        found = study(describe, parameters={"n": 5}, design=design).compute(np.arange(36)).values
        return found["mean"][(found["arm"] == "b") & (found["mu"] == 1)][:4].tolist()

    first = means({"arm": ["a", "b"], "mu": [0, 1]})
    assert len(set(first)) == 4
    assert means({"mu": [1, 0.5, 0], "arm": ["c", "b", "a"]}) == first


def test_a_purpose_gives_a_fresh_generator_each_time():
    streams = sample_streams(1, 2, "block")
    first, second = streams("a"), streams("a")
    assert first.random(3).tolist() == second.random(3).tolist()


def test_the_streams_of_stored_runs_stay_as_they_are():
    """If this fails, every stored run has become another one: raise streams.VERSION."""
    assert sample_streams(2018, 5, "data")("rng").integers(10**9) == 686148297
