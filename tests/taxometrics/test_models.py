import numpy as np
import pytest
from scipy import stats

import taxosim
from taxosim.taxometrics import training
from taxosim.taxometrics.blocks import models
from taxosim.taxometrics.blocks.classifier import RankStatistics
from taxosim.taxometrics.method.classifier.network import Classifier
from taxosim.taxometrics.method.classifier.statistics import statistics_of
from taxosim.taxometrics.method.generation import expected_correlation
from taxosim.taxometrics.method.models import latent, measurement, unseen

GROUPS = {"base_rate": 0.3, "validity": 2.0, "within_r": 0.2}
STRUCTURES = ["categorical", "dimensional"]


def sample(block, structure="dimensional", n=20_000, **more):
    given = {"structure": structure, "n": n, "k": 4, **GROUPS, **more}
    return block().generate(given, lambda _: np.random.default_rng(0))["indicators"]


def mean_r(x):
    return np.corrcoef(x.T)[np.triu_indices(x.shape[1], 1)].mean()


def test_classes_have_the_stated_shares_validity_and_correlation_within():
    rng = np.random.default_rng(0)
    found = latent.latent(
        rng,
        rng.standard_normal(30_000),
        categorical=True,
        shares=latent.class_shares(0.2, 3),
        validity=np.full(3, 1.5),
        within_r=np.full(3, 0.25),
    )
    assert np.bincount(found.classes).tolist() == [12_000, 12_000, 6000]
    low, middle, high = (found.observed(rng)[:, found.classes == at] for at in range(3))
    for lower, upper in [(low, middle), (middle, high)]:
        assert (upper.mean() - lower.mean()) / lower.std() == pytest.approx(1.5, abs=0.05)
    assert mean_r(low.T) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_both_structures_correlate_as_mixed_groups_do(structure):
    x = sample(models.SeveralClasses, structure, classes=2)
    assert mean_r(x) == pytest.approx(expected_correlation(**GROUPS), abs=0.02)


def test_factors_correlate_as_stated():
    r = np.corrcoef(sample(models.SeveralFactors, factor_r=0.4).T)
    assert r[0, 1] / r[0, 2] == pytest.approx(0.4, abs=0.04)


def test_binary_items_follow_the_logistic_curve():
    true = np.repeat([[-1.0, 0.5, 1.0]], 20_000, axis=1)
    given = latent.Latent(true, np.array([[0.8]]), None)
    answers = measurement.item_responses(np.random.default_rng(0), given, 2, 0.5, 0)
    wanted = stats.logistic(0.5, 0.8 * 3**0.5 / np.pi).cdf([-1, 0.5, 1])
    assert answers.reshape(3, -1).mean(axis=1) == pytest.approx(wanted, abs=0.015)


def test_scores_lie_on_their_scales():
    assert np.unique(sample(models.ItemResponse, categories=4)).tolist() == [0, 1, 2, 3]
    assert np.unique(sample(models.Parcels, items=3)).tolist() == [0, 1, 2, 3]
    counts = sample(models.Counts, typical_count=3, slope=0.5)
    assert counts.mean() == pytest.approx(3 * np.exp(0.5**2 / 2), rel=0.03)


def test_junk_replaces_its_share_of_cases():
    clean, dirty = (sample(models.SeveralFactors, n=1000, junk=junk) for junk in (0, 0.02))
    assert (clean != dirty).any(axis=1).sum() == 20


@pytest.mark.parametrize("kind", unseen.KINDS)
def test_unseen_kinds_give_both_structures_like_correlations(kind):
    taxon, dimension = (mean_r(sample(models.Unseen, each, 4000, kind=kind)) for each in STRUCTURES)
    assert taxon > 0.25
    assert dimension == pytest.approx(taxon, abs=0.2)


def test_parts_are_data_sets_of_their_own():
    x = sample(models.SeveralFactors, n=1003)

    def found(parts):
        block = RankStatistics(parts=parts)
        return block.analyze(x, {}, lambda _: np.random.default_rng(0))["rank_statistics"]

    assert found(1) == pytest.approx(statistics_of(x.T[None]), abs=1e-4)
    assert np.exp(found(4)[:, 0]) == pytest.approx([250] * 4)
    assert len(np.unique(found(4), axis=0)) == 4


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("parameters.categories", 1, "from 2 to 1,000, not 1"),
        ("parameters.categories", 2.5, "a whole number"),
        ("parameters.junk", "some", "a number from 0 to 0.5"),
    ],
)
def test_a_bad_parameter_is_named(key, value, message):
    with pytest.raises(taxosim.InputError, match=f"{key}.*{message}"):
        taxosim.load_study("verdict_items", overrides={key: value})


@pytest.mark.slow
def test_a_classifier_trained_on_a_run_tells_clear_structures_apart(tmp_path):
    small = {"parameters.n": 1200, "parameters.k": 5}
    taxosim.run("verdict_training", samples=1000, overrides=small, workers=1, out=tmp_path / "run")
    assert training.train(tmp_path / "run", tmp_path / "weights.npz") == 8000
    clear = [sample(models.SeveralClasses, each, 200, classes=2, validity=4) for each in STRUCTURES]
    found = statistics_of(np.array(clear).mT)
    taxon, dimension = Classifier.load(tmp_path / "weights.npz").probability(found)
    assert taxon > 0.5 > dimension
    with pytest.raises(taxosim.InputError, match="exists"):
        training.train(tmp_path / "run", tmp_path / "weights.npz")
