"""When a figure or a claim counts as reproduced. An error of NaN leaves either unclear."""

from statistics import NormalDist

import numpy as np

from taxosim.tables.estimates import Floats


def judge_figure(difference: float, mcse: float, tolerance: float) -> str:
    # Rounded, so that 96.4 − 94.4 is within a tolerance of 2.
    excess = round(abs(difference) - tolerance, 12)
    if excess > 2 * mcse:
        return "no"
    return "yes" if excess <= 0 and 2 * mcse <= tolerance else "unclear"


def judge_claim(advantages: Floats, errors: Floats, margin: float) -> tuple[str, int]:
    """Whether a baseline holds against all its rivals, and which of them decides that.

    One rival that is clearly better refutes the claim; with many, one may be so by chance, so
    the 2 errors that a single rival needs grow by Bonferroni's rule. The claim stands if even
    2 errors below its advantage the baseline leads every rival, or trails by under the margin.
    """
    normal = NormalDist()
    upper = advantages - normal.inv_cdf(normal.cdf(-2) / advantages.size) * errors
    if np.any(upper < 0):
        return "no", int(np.nanargmin(upper))
    lower = np.nan_to_num(advantages - 2 * errors, nan=-np.inf)
    return "yes" if lower.min() > -margin else "unclear", int(lower.argmin())
