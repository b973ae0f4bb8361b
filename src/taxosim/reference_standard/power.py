"""The power of the test between the models, as the paper computes it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, chndtr

from taxosim.reference_standard.fit import Fit, fit_gold_standard


@dataclass(frozen=True)
class Alternative:
    """A reference with some Se_R = Sp_R, all else as model 2 estimates it."""

    noncentrality: float
    """λ: model 1's G² on the expected counts."""
    w: float
    """Cohen's effect size, √(λ / N)."""

    def power(self, alpha: float) -> float:
        """The chance that the difference exceeds the critical value of χ²(2)."""
        # Beyond this the power is 1 to every digit, and the series for it is slow.
        return float(1 - chndtr(chdtri(2, alpha), 2, min(self.noncentrality, 1e3)))


def alternative(fit: Fit, accuracy: float) -> Alternative:
    """How far from a gold standard these studies would look with a reference of this accuracy."""
    theta = fit.theta.copy()
    theta[2:4] = accuracy
    noncentrality = fit_gold_standard(replace(fit, theta=theta).expected).g2
    return Alternative(noncentrality, float(np.sqrt(noncentrality / fit.counts.sum())))


def detectable_accuracy(fit: Fit, *, worst: float, alpha: float, power: float) -> float | None:
    """The highest accuracy, in steps of .001 from ``worst``, down from which all have the power."""
    detected = None
    for thousandths in range(round(1000 * worst), 1000):
        if alternative(fit, thousandths / 1000).power(alpha) < power:
            break
        detected = thousandths / 1000
    return detected
