"""A plain, slow search for model 2's maximum, sharing no code with the package."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import xlogy


def by_state(theta):
    """P(true state and cell) for positives and for negatives, each (..., k, 4)."""
    se_t, sp_t, se_r, sp_r = (theta[..., [i]] for i in range(4))
    prevalence = theta[..., 4:, None]

    def cells(r, t):
        return np.stack([r * t, r * (1 - t), (1 - r) * t, (1 - r) * (1 - t)], axis=-1)

    return prevalence * cells(se_r, se_t), (1 - prevalence) * cells(1 - sp_r, 1 - sp_t)


def g2(theta, counts):
    expected = sum(by_state(theta)) * counts.sum(axis=1, keepdims=True)
    return 2 * xlogy(counts, counts / np.maximum(expected, 1e-200)).sum(axis=(-2, -1))


def em(theta, counts, steps):
    for _ in range(steps):
        positive, negative = by_state(theta)
        ill = counts * positive / np.maximum(positive + negative, 1e-200)
        a, b = ill.sum(axis=-2), (counts - ill).sum(axis=-2)
        right = [a[:, 0] + a[:, 2], b[:, 1] + b[:, 3], a[:, 0] + a[:, 1], b[:, 2] + b[:, 3]]
        totals = np.maximum([a.sum(1), b.sum(1)] * 2, 1e-200)
        theta = np.hstack([(right / totals).T, ill.sum(-1) / counts.sum(-1)]).clip(0, 1)
    return theta


def polish(theta, counts, bounds=None):
    """The least G² that L-BFGS-B reaches from ``theta``."""
    steps = 1e-7 * np.eye(len(theta))

    def value_and_gradient(x):
        values = g2(np.vstack([x, x + steps, x - steps]), counts)
        return values[0], (values[1 : len(x) + 1] - values[len(x) + 1 :]) / 2e-7

    bounds = bounds or [(1e-7, 1 - 1e-7)] * len(theta)
    options = {"ftol": 1e-14, "gtol": 1e-9}
    return minimize(value_and_gradient, theta, jac=True, bounds=bounds, options=options).fun


def best_of_200(counts, rng):
    """The least G² of 200 random starts of EM, the best five polished."""
    found = em(rng.uniform(0.01, 0.99, (200, 4 + len(counts))), counts, 300)
    values = g2(found, counts)
    return min(values.min(), *(polish(found[i], counts) for i in values.argsort()[:5]))


def random_table(seed):
    """Tables of five kinds in turn: either model, no spread, unequal accuracies, and no model."""
    rng = np.random.default_rng([2013, seed])
    k, kind = rng.integers(3, 11), seed % 5
    sizes = np.exp(rng.uniform(np.log(15), np.log(3000), k)).astype(int)
    theta = np.concatenate([rng.uniform(0.55, 1, 4), rng.uniform(0.02, 0.8, k)])
    if kind == 0:
        theta[2:4] = 1
    if kind == 2:
        theta[4:] = theta[4]
    p = sum(by_state(theta))
    if kind == 3:
        p = p * np.exp(rng.normal(0, 0.5, p.shape))
    if kind == 4:
        p = rng.dirichlet(np.ones(4), k)
    return rng.multinomial(sizes, p / p.sum(axis=1, keepdims=True)).astype(float)
