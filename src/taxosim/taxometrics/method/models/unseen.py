"""Kinds of data that test the classifier. None of them may ever enter its training.

Each turns a latent structure into (k, n) scores.
"""

from collections.abc import Callable

import numpy as np

from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.models.latent import Latent, standard

Rng = np.random.Generator

_SHAPES: list[Callable[[Rng, int], Floats]] = [
    lambda rng, n: rng.standard_normal(n),
    lambda rng, n: rng.logistic(size=n),
    lambda rng, n: rng.gumbel(size=n),
    lambda rng, n: rng.weibull(rng.uniform(1.5, 4), n),
    lambda rng, n: rng.triangular(0, rng.uniform(0.1, 0.5), 1, n),
]


def unseen_trait(rng: Rng, n: int) -> Floats:
    """A normal, logistic, Gumbel, Weibull or triangular trait. Training has only the first."""
    return standard(_SHAPES[rng.integers(len(_SHAPES))](rng, n))


def _chance(x: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-x))
    return chance


def _response_times(rng: Rng, latent: Latent) -> Floats:
    """Wald times of a diffusion whose drift falls with the score."""
    return 0.2 + rng.wald(np.exp(0.5 * latent.observed(rng)), 25)


def _sliders(rng: Rng, latent: Latent) -> Floats:
    """Beta-distributed marks from 0 to 100, which half of the people round to tens."""
    mean = _chance(1.2 * latent.true - 0.5).clip(0.01, 0.99)
    precision = 3 / latent.noise**2
    marks = 100 * rng.beta(mean * precision, (1 - mean) * precision)
    shown: Floats = np.where(rng.random(marks.shape[1]) < 0.5, marks.round(-1), marks.round())
    return shown


def _zero_inflated(rng: Rng, latent: Latent) -> Floats:
    """Negative binomial counts, a twentieth of which are lost and recorded as 0."""
    counts = rng.negative_binomial(10, 10 / (10 + 6 * np.exp(0.8 * latent.observed(rng))))
    return np.where(rng.random(counts.shape) < 0.05, 0.0, counts)


def _guessing(rng: Rng, latent: Latent) -> Floats:
    """Tests of 20 multiple-choice questions, where a guess is right one time in four."""
    scores = latent.observed(rng)
    known = _chance(1.7 * (scores - rng.uniform(-0.5, 0.5, (len(scores), 1))))
    return rng.binomial(20, 0.25 + 0.75 * known).astype(np.float64)


def _referred(rng: Rng, latent: Latent) -> Floats:
    """The 70% of the cases that a noisy look at their total refers to a clinic."""
    scores = latent.observed(rng)
    screen = standard(scores.sum(axis=0)) + 0.7 * rng.standard_normal(scores.shape[1])
    return scores[:, screen > np.quantile(screen, 0.3)]


def _sites(rng: Rng, latent: Latent) -> Floats:
    """Twelve sites, each with its own offset and unit for each indicator."""
    k, n = latent.true.shape
    site = rng.integers(12, size=n)
    offsets = 0.2 * (rng.standard_normal(12) + rng.standard_normal((k, 12)))
    return latent.observed(rng) * rng.lognormal(0, 0.1, (k, 12))[:, site] + offsets[:, site]


def _imputed(rng: Rng, latent: Latent) -> Floats:
    """A twentieth of the scores are missing, and filled in with the indicator's mean."""
    scores = latent.observed(rng)
    return np.where(rng.random(scores.shape) < 0.05, scores.mean(axis=1, keepdims=True), scores)


def _carry_over(rng: Rng, latent: Latent) -> Floats:
    """Seven-point ratings, where one answer in ten repeats the one before."""
    answers = np.rint(1.5 * latent.observed(rng) + 2.5).clip(0, 6)
    for j in range(1, len(answers)):
        answers[j] = np.where(rng.random(answers.shape[1]) < 0.1, answers[j - 1], answers[j])
    return answers


def _chain(rng: Rng, latent: Latent) -> Floats:
    """Each error correlates .25 with the one before, as in repeated measures."""
    errors = rng.standard_normal(latent.true.shape)
    for j in range(1, len(errors)):
        errors[j] = 0.25 * errors[j - 1] + (1 - 0.25**2) ** 0.5 * errors[j]
    return latent.true + latent.noise * errors


def _curved(rng: Rng, latent: Latent) -> Floats:
    """Each true score levels off, at a place of its own, before its error is added."""
    size = latent.true.std(axis=1, keepdims=True)
    bent = np.tanh(0.5 * (latent.true / size - rng.uniform(-1, 1, size.shape)))
    return latent._replace(true=size * standard(bent)).observed(rng)


def _acquiescence(rng: Rng, latent: Latent) -> Floats:
    """Five-point items, every second one reversed, answered by people who tend to agree or not."""
    scores = latent.observed(rng)
    keys = (-1.0) ** np.arange(len(scores))[:, None]
    answers: Floats = np.rint(1.1 * (scores + keys * 0.3 * rng.standard_normal(len(scores.T))) + 2)
    return answers.clip(0, 4)


def _detection_limit(rng: Rng, latent: Latent) -> Floats:
    """Concentrations with an assay's own noise, too low to detect in 10% to 30% of the cases."""
    levels = np.exp(0.7 * latent.observed(rng)) + 0.1 * rng.standard_normal(latent.true.shape)
    return np.array([row.clip(np.quantile(row, rng.uniform(0.1, 0.3))) for row in levels])


def _siblings(rng: Rng, latent: Latent) -> Floats:
    """Families of three, whose errors correlate .5."""
    k, n = latent.true.shape
    shared = rng.standard_normal((k, n))[:, np.arange(n) // 3]
    return latent.true + latent.noise * (shared + rng.standard_normal((k, n))) / 2**0.5


def _partial_credit(rng: Rng, latent: Latent) -> Floats:
    """Masters's partial credit model with six categories, whose steps differ between items."""
    steps = np.sort(rng.uniform(-1.5, 2, (5, len(latent.true), 1)), axis=0)
    log_odds = np.cumsum(0.7 * (latent.true - steps) / latent.noise**2, axis=0)
    log_odds = np.concatenate([np.zeros_like(log_odds[:1]), log_odds])
    chosen: Floats = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=0).astype(np.float64)
    return chosen


def _typos(rng: Rng, latent: Latent) -> Floats:
    """Two-digit T scores, one in fifty of which has its digits swapped."""
    scores = np.rint(50 + 10 * latent.observed(rng)).clip(10, 99)
    return np.where(rng.random(scores.shape) < 0.02, scores % 10 * 10 + scores // 10, scores)


def _age(rng: Rng, latent: Latent) -> Floats:
    """A wide range of ages, with which each indicator rises or falls at a rate of its own."""
    k, n = map(int, latent.true.shape)
    return latent.observed(rng) + rng.uniform(-0.2, 0.4, (k, 1)) * standard(rng.random(n))


def _fatigue(rng: Rng, latent: Latent) -> Floats:
    """One person in ten tires at some point, and from there on answers as a stranger would."""
    scores = latent.observed(rng)
    k, n = scores.shape
    tired = (rng.random(n) < 0.1) & (np.arange(k)[:, None] >= rng.integers(1, k, n))
    return np.where(tired, rng.permuted(scores, axis=1), scores)


def _days(rng: Rng, latent: Latent) -> Floats:
    """On how many of the last 30 days, with answers above ten heaped on multiples of five."""
    days = rng.binomial(30, _chance(1.3 * latent.observed(rng) - 1.2))
    return np.where(days > 10, 5 * np.rint(days / 5), days)


KINDS: dict[str, Callable[[Rng, Latent], Floats]] = {
    each.__name__[1:]: each
    for each in (
        *(_response_times, _sliders, _zero_inflated, _guessing, _referred, _sites, _imputed),
        *(_carry_over, _chain, _curved, _acquiescence, _detection_limit, _siblings),
        *(_partial_credit, _typos, _age, _fatigue, _days),
    )
}
