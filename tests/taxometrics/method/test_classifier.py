import io
import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from taxosim.taxometrics.method import generation
from taxosim.taxometrics.method.classifier import evidence, fitting, lookalikes, network
from taxosim.taxometrics.method.classifier import statistics as ranks
from taxosim.taxometrics.method.classifier.evidence import Evidence
from taxosim.taxometrics.method.models.training import training_sample
from taxosim.taxometrics.method.verdict import Verdict


def taxon(n=600, k=5, validity=2.0, seed=0):
    plain = {"base_rate": 0.3, "within_r": 0.05, "g": 0, "h": 0, "variance_ratio": 1}
    rng = np.random.default_rng(seed)
    return generation.categorical(rng, n=n, k=k, validity=validity, **plain)[0]


def dimension(n=800, k=5, r=0.5, trait="normal", seed=0):
    return generation.shaped_dimension(np.random.default_rng(seed), n=n, k=k, r=r, trait=trait)


def beside_a_low_ccfi(x):
    return Verdict(0.42, 0.42, Evidence(x))


def probability(x):
    return Evidence(x).probability


@pytest.mark.parametrize("seed", range(8))
def test_only_ranks_count_and_no_order_or_direction(seed):
    rng = np.random.default_rng(seed)
    x = training_sample(rng, 300, 3 + seed, seed % 2 == 1)
    changed = np.arcsinh(x)[rng.permutation(len(x))][:, rng.permutation(300)]
    changed[::2] *= -1
    first, second = ranks.statistics_of(np.array([x, changed]))
    assert first.shape == (ranks.COUNT,)
    assert second == pytest.approx(first, abs=2e-4)
    assert ranks.statistics_of(x[None])[0] == pytest.approx(first, abs=2e-4)


def test_scores_are_orthonormal_on_their_ties_and_vanish_where_there_are_too_few_values():
    x = np.sort([np.arange(600) % 2, np.arange(600) % 7, np.arange(600)])
    margins = ranks.Margins.of(x[None])
    binary, rated, untied = margins.scores[:4, margins.places[0]].transpose(1, 0, 2)
    assert binary @ binary.T / 600 == pytest.approx(np.diag([1, 0, 0, 0]), abs=1e-4)
    for scores in (rated, untied):
        assert scores @ scores.T / 600 == pytest.approx(np.eye(4), abs=0.01)
    assert rated[0] == pytest.approx(stats.zscore(stats.rankdata(x[1])), abs=1e-5)


def test_products_of_distinct_indicators_equal_the_plain_sums():
    rng = np.random.default_rng(0)
    weights = rng.dirichlet(np.full(5, 9))
    scores = (rng.gamma(2, size=(5, 5, 40)) * weights[:, None]).astype(np.float32)

    def plain(kinds):
        sets = list(map(list, permutations(range(5), len(kinds))))
        total = sum(scores[list(kinds), each].prod(axis=0).mean() for each in sets)
        return total / sum(weights[each].prod() for each in sets)

    own = scores[ranks._TRIPLES].prod(axis=0).mean(axis=2).sum(axis=1)
    products, fourth = ranks._distinct_products(scores[:, None], weights[None], own[None])
    wanted = [plain(kinds) for kinds in [*ranks._PAIRS.T, *ranks._TRIPLES.T]]
    assert products[0] == pytest.approx(wanted, rel=1e-4)
    assert fourth[0] == pytest.approx(plain([0] * 4), rel=1e-4)


def test_gradients_are_the_slopes_of_the_loss():
    rng = np.random.default_rng(0)
    inputs, truth = rng.standard_normal((1, 9, 3)), rng.integers(2, size=(1, 9))
    layers = [rng.standard_normal((1, *shape)) for shape in [(4, 5), (6, 2), (3, 1)]]

    def loss():
        return np.logaddexp(0, network.forward(inputs, layers)[0] * (1 - 2 * truth)).mean()

    before = loss()
    for layer, slopes in zip(layers, fitting.gradients(inputs, truth, layers), strict=True):
        for at in np.ndindex(layer.shape):
            layer[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slopes[at], abs=1e-5)
            layer[at] -= 1e-7


def test_a_fit_learns_a_curved_boundary_and_survives_saving():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((9000, 3), np.float32)
    truth, file = x[:, 0] * x[:, 1] > 0, io.BytesIO()
    fitting.fit(x[:8000], truth[:8000], rng).save(file)
    file.seek(0)
    fitted = network.Classifier.load(file)
    assert ((fitted.probability(x[8000:]) > 0.5) == truth[8000:]).mean() > 0.9
    assert fitted.is_unfamiliar(np.array([[0, 0, 0], [50, 50, 50]])).tolist() == [False, True]


def test_the_probability_needs_numpy_only():
    code = (
        "import sys, numpy as np\n"
        "from taxosim.taxometrics.method.classifier import network, statistics\n"
        "x = np.random.default_rng(0).random((1, 3, 100))\n"
        "assert 0 < network.bundled().probability(statistics.statistics_of(x))[0] < 1\n"
        "assert not {'scipy', 'numba', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("n", "k"), [(600, 5), (100_000, 4), (1000, 64)])
def test_clear_structures_get_their_verdict_at_any_size(n, k):
    assert Verdict(0.7, 0.7, Evidence(taxon(n, k, 2.5), quick=True)).label == "categorical"
    for trait in ("normal", "lognormal"):
        assert beside_a_low_ccfi(dimension(n, k, 0.6, trait)).label == "dimensional"


def test_junk_rows_make_no_taxon():
    for seed in range(10):
        x = dimension(seed=seed)
        x[:8] = 99
        assert probability(x) < 0.5


@pytest.mark.parametrize("categories", [0, 2, 5])
def test_lookalikes_have_the_rank_correlations_of_the_data(categories):
    x = dimension(2000, 6, 0.4)
    x[:, :2] += np.random.default_rng(1).standard_normal((2000, 1)) * 0.7
    x[:, 5] *= -1
    x = generation.ratings(x, categories, 0.3 * (categories - 1)) if categories else x
    like = lookalikes.Lookalikes(np.ascontiguousarray(x.T))
    trait = stats.zscore(np.random.default_rng(2).lognormal(0, 0.5, (40, 2000)), axis=1)
    places = like._margins.given_to(like._matched(trait, like._errors)[0])
    shown = lookalikes._correlations(like._margins, places)
    assert shown == pytest.approx(stats.spearmanr(x).statistic, abs=0.07)


def test_more_cases_find_closer_groups():
    few, many = (Evidence(dimension(n)).detectable[2] for n in (250, 2000))
    assert few.base_rate == 0.25
    assert many.separation < few.separation
    assert many.validity < few.validity


def test_a_stated_separation_is_found_as_often_as_stated():
    rate, separation, validity = Evidence(dimension(r=0.45)).detectable[2]
    rng, found = np.random.default_rng(5), []
    for _ in range(100):
        x, _ = generation.categorical(
            rng,
            **{"n": 800, "k": 5, "base_rate": rate, "g": 0, "h": 0, "variance_ratio": 1},
            validity=validity,
            within_r=(validity / separation) ** 2,
        )
        found.append(probability(x) > evidence.TAXON_ABOVE)
    assert np.mean(found) == pytest.approx(0.8, abs=0.18)


def test_data_that_could_show_no_taxon_are_never_dimensional(monkeypatch):
    weak = [beside_a_low_ccfi(dimension(400, 3, 0.1, seed=seed)) for seed in range(8)]
    assert {verdict.label for verdict in weak} == {"ambiguous"}
    assert beside_a_low_ccfi(dimension(1500)).label == "dimensional"
    monkeypatch.setattr(evidence, "SEPARATIONS", (0.5, 1.0))
    assert beside_a_low_ccfi(dimension(1500)).ground == "no_power"


def test_a_taxon_is_doubted_where_dimensions_pass_for_one(monkeypatch):
    monkeypatch.setattr(lookalikes, "_SHAPES", [lambda rng, size: 1.0 * (rng.random(size) < 0.3)])
    found = Verdict(0.7, 0.7, Evidence(taxon(), quick=True))
    assert (found.ground, found.label) == ("false_taxa", "ambiguous")
    assert found.evidence.false_taxon_rate > 0.9


def test_data_unlike_the_training_data_get_no_verdict():
    assert Verdict(0.7, 0.7, Evidence(taxon(n=80, validity=4))).ground == "few_cases"
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, (2000, 1)) + np.linspace(0, np.pi, 6, endpoint=False)
    circumplex = Evidence(np.cos(angle) + 0.02 * rng.standard_normal((2000, 6)))
    assert Verdict(0.7, 0.7, circumplex).ground == "unfamiliar"
    assert 0 <= circumplex.false_taxon_rate <= 1


@pytest.mark.filterwarnings("error")
def test_constant_and_repeated_indicators_break_nothing():
    x = dimension(k=3)
    for odd in (np.column_stack([x, np.ones(800)]), x[:, [0, 0, 0]], np.ones((200, 3))):
        found = Evidence(odd, quick=True)
        assert 0 <= found.probability <= 1
        assert 0 <= found.false_taxon_rate <= 1
