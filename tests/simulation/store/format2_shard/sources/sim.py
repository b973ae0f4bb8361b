import warnings

import numpy as np
from common import centre

import taxosim

POPULATION = np.loadtxt("population.txt")


@taxosim.block(outputs=["first"])
def draw(rng, *, n, mu):
    x = mu + rng.choice(POPULATION, n) + np.random.normal(size=n)
    return {"x": x, "first": x[0]}


@taxosim.block(outputs=["mean", "noise"])
def describe(data, rng):
    if data["first"] > 6:
        warnings.warn("a high start", stacklevel=1)
    return {"mean": centre(data["x"]), "noise": rng.random()}


@taxosim.block(outputs=["ratio"])
def fragile(data, *, mean):
    if data["first"] < 2:
        raise ArithmeticError("no convergence")
    return {"ratio": mean / data["first"]}
