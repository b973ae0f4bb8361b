"""Samples of one normal trait, with and without extra cases recruited for their diagnosis."""

import numpy as np
from scipy.special import ndtri

import taxosim


@taxosim.block
def recruit(rng, *, unselected, clinical, prevalence, slope, k):
    """Cases from the whole population, then cases from above the diagnostic threshold."""
    threshold = ndtri(1 - prevalence)
    # The normal's upper tail is drawn through its quantiles, so no population need be built.
    patients = -ndtri(prevalence * (1 - rng.random(clinical)))
    trait = np.concatenate([rng.standard_normal(unselected), patients])
    indicators = slope * trait[:, None] + rng.standard_normal((len(trait), k))
    return {"indicators": indicators, "taxon": trait >= threshold}
