"""Starting points for model 2. They depend on the counts alone, so a fit is repeatable."""

from itertools import combinations, product

import numpy as np

from taxosim.reference_standard.model import Array, em_step

_CELL = np.eye(4)
_DIRECTIONS = np.array(
    [*_CELL, *(_CELL[0] + _CELL[1:]), *(a - b for a, b in combinations(_CELL, 2))]
)
# The chances of T+ and R+ in a state whose cases nearly all fall in one cell.
_PURE = np.array(list(product([0.99, 0.01], repeat=2)))
_SCATTERED = np.random.default_rng(0).beta(0.5, 0.5, (128, 4)).clip(0.001, 0.999)


def aimed(counts: Array) -> Array:
    """Starts where the maxima usually are, (starts, k + 4).

    Under model 2 the studies' proportions lie on a line between the two true states, and the
    local maxima are the ways in which a line can run through them. So the states start as the
    two extreme studies along each of several directions, and as one cell against the rest.
    """
    observed = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    positive = observed[:, :1] + observed[:, [2, 1]]  # T+ and R+ in each study
    along = _DIRECTIONS @ observed.T
    high, low = positive[along.argmax(axis=1)], positive[along.argmin(axis=1)]
    typical = np.tile(np.median(positive, axis=0), (4, 1))
    first = np.vstack([high, _PURE, _PURE])
    second = np.vstack([low, typical, 0.25 * (1 - _PURE) + 0.75 * typical])
    accuracies = np.column_stack([first[:, 0], 1 - second[:, 0], first[:, 1], 1 - second[:, 1]])
    return _settle(np.vstack([accuracies, _SCATTERED[:8]]), counts)


def scattered(counts: Array) -> Array:
    """Many more starts, dense near the boundary."""
    return _settle(_SCATTERED[8:], counts)


def _settle(accuracies: Array, counts: Array) -> Array:
    """Adds prevalences, and takes the first steps by EM, which is safe far from a maximum."""
    theta = np.hstack([accuracies, np.full((len(accuracies), len(counts)), 0.5)])
    for _ in range(5):
        theta = em_step(theta, counts)
    return theta
