"""Blocks for a study of regression with fixed predictors, and models that vary in size."""

import numpy as np
import pandas as pd

import taxosim

TERMS = {"term": ["x1", "x2", "x3", "x4"]}


def predictors(rng, *, n, k):
    return rng.standard_normal((n, k))


@taxosim.block(outputs=["corner", "noise"])
def respond(rng, *, setup, sd):
    corner, noise = setup[0, 0], sd * rng.standard_normal(len(setup))
    y = setup.sum(axis=1) + noise
    setup[0, 0] = 99
    return {"y": y, "corner": corner, "noise": noise[0]}


@taxosim.block(outputs=[taxosim.Output("b", "slope", TERMS, ragged=True)])
def ridge(data, *, setup, penalty=0.0):
    inner = setup.T @ setup + penalty * np.eye(setup.shape[1])
    return {"b": np.linalg.solve(inner, setup.T @ data["y"])}


@taxosim.block(outputs=[taxosim.Output("b", "slope", TERMS, ragged=True)])
def backwards(data, *, k):
    return {"b": pd.Series(range(k), TERMS["term"][::-1][:k])}


@taxosim.block(outputs=["top"])
def fragile(data):
    if data["noise"] > 0.5:
        raise ArithmeticError("no convergence")
    return {"top": data["y"].max()}
