"""The likelihood ratios and the diagnostic odds ratio at a random-effects model's summary point."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from taxosim.reference_standard.models.model import Array
from taxosim.reference_standard.models.quadrature import REFERENCE, TEST
from taxosim.reference_standard.models.random_effects import RandomFit, holding
from taxosim.reference_standard.models.regions import correlation

# Each ratio's logarithm is a term in Se plus a term in Sp. Both rise, or both fall.
_TERMS: dict[str, Callable[[Array, Array], list[Array]]] = {
    "positive_likelihood_ratio": lambda se, sp: [np.log(se), -np.log(1 - sp)],
    "negative_likelihood_ratio": lambda se, sp: [np.log(1 - se), -np.log(sp)],
    "diagnostic_odds_ratio": lambda se, sp: [logit(se), logit(sp)],
}
# Where a test made no error, the search for its logit stops somewhere beyond this.
_NEARLY_ONE = 0.9999


def ratios(fit: RandomFit, ends: Array) -> dict[str, Array]:
    """Each ratio's estimate and the ends of its 95% interval. They may be infinite.

    The two terms' errors are read from the accuracies' intervals ``ends``, on each side apart,
    and added as correlated errors are. So the interval is as lopsided as those are.
    """
    accuracies, ends = fit.accuracies[TEST], ends[TEST]
    flawless = (accuracies > _NEARLY_ONE) & (ends[:, 1] == 1)
    estimated = holding(TEST, REFERENCE) & ~fit.held
    covariance = np.linalg.pinv(fit.information[np.ix_(estimated, estimated)]).astype(float)
    shared = correlation(covariance[TEST, TEST])
    found = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, terms in _TERMS.items():
            centre = np.array(terms(*accuracies))
            a, b = np.array(terms(*ends)) - centre[:, None]
            reach = np.where(np.isinf(a + b), np.inf, np.sqrt(a**2 + b**2 + 2 * shared * a * b))
            interval = np.sort(centre.sum() + np.copysign(reach, a + b))
            if flawless.all() and name == "diagnostic_odds_ratio":
                # Both errors would be measured from wherever the search stopped.
                interval = np.sum(terms(*ends), axis=0)
            found[name] = np.exp([np.sum(terms(*np.where(flawless, 1, accuracies))), *interval])
    return found
