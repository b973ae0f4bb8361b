import numpy as np
import pytest
from scipy import stats

from tests.simulation.specs import study

COUNT = 20_000


def draws(form, **keys):
    return study(parameters={"p": form}, **keys).pipeline.conditions(np.arange(COUNT))


@pytest.mark.parametrize(
    ("form", "theory"),
    [
        ({"uniform": [2, 5]}, stats.uniform(2, 3)),
        ({"log_uniform": [0.01, 10]}, stats.loguniform(0.01, 10)),
        ({"normal": [3, 2]}, stats.norm(3, 2)),
        ({"beta": [2, 5]}, stats.beta(2, 5)),
    ],
)
def test_continuous_forms_follow_their_distribution(form, theory):
    assert stats.kstest(draws(form)["p"], theory.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("form", "shares"),
    [
        ({"integers": [-1, 2]}, {-1: 0.25, 0: 0.25, 1: 0.25, 2: 0.25}),
        ({"choices": ["a", "b"]}, {"a": 0.5, "b": 0.5}),
        ({"choices": [0.5, 2], "weights": [3, 1]}, {0.5: 0.75, 2.0: 0.25}),
    ],
)
def test_discrete_forms_have_their_chances(form, shares):
    found, counts = np.unique(draws(form)["p"], return_counts=True)
    assert found.tolist() == list(shares)
    assert stats.chisquare(counts, [COUNT * share for share in shares.values()]).pvalue > 0.001


def test_inversion_has_its_chance_whatever_the_value():
    drawn = draws({"uniform": [1, 4], "invert_chance": 0.3})["p"]
    assert stats.binomtest(int((drawn < 1).sum()), COUNT, 0.3).pvalue > 0.001
    for part in (1 / drawn[drawn < 1], drawn[drawn > 1]):
        assert stats.kstest(part, stats.uniform(1, 3).cdf).pvalue > 0.001


@pytest.mark.parametrize("constant", [3, 0.25, "text", True])
def test_a_constant_keeps_its_type(constant):
    (value,) = set(draws(constant)["p"].tolist())
    assert (value, type(value)) == (constant, type(constant))


def test_cases_follow_their_factors():
    inner = {"by": "flag", "cases": {True: 20, False: 30}}
    form = {"by": "weak", "cases": {1: {"integers": [4, 8]}, "2": {"integers": [5, 8]}, 2.5: inner}}
    drawn = draws(form, design={"weak": [1, 2, 2.5], "flag": [True, False]})
    found = {level: set(drawn["p"][drawn["weak"] == level]) for level in (1, 2, 2.5)}
    assert found == {1: {4, 5, 6, 7, 8}, 2: {5, 6, 7, 8}, 2.5: {20, 30}}
    assert drawn["flag"][drawn["p"] == 20].all()


def test_parameters_of_the_same_form_are_independent():
    form = {"uniform": [0, 1]}
    drawn = study(parameters={"a": form, "b": form}).pipeline.conditions(np.arange(COUNT))
    assert abs(np.corrcoef(drawn["a"], drawn["b"])[0, 1]) < 4 / COUNT**0.5
