"""The data set and the clock that the benchmarks of the method share."""

import platform
import statistics
import time

import numpy as np

from taxosim.environment import processor
from taxosim.taxometrics.method import generation


def example(n=650, k=5, *, ratings=False):
    """A taxon in the middle of the usual conditions, and its members."""
    design = {"base_rate": 0.3, "validity": 1.6, "within_r": 0.15, "g": 0.15, "h": 0.075}
    rng = np.random.default_rng(0)
    x, taxon = generation.categorical(rng, n=n, k=k, variance_ratio=1, **design)
    return (generation.ratings(x, 5) if ratings else x), taxon


def seconds(work, budget=1.0):
    """The median processor time of a call with warm kernels, over at least three calls."""
    work()
    times = []
    while len(times) < 3 or sum(times) < budget:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return statistics.median(times)


def machine():
    return f"{processor()}, Python {platform.python_version()}"
