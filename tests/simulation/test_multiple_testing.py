"""The design of Benjamini and Hochberg (1995, section 4), against their theorem and plain numpy."""

import numpy as np
import pytest
from scipy.special import ndtr

import taxosim

TESTS = {"test": range(1, 17)}
METHODS = {"method": ["Bonferroni", "BH"]}


@taxosim.block(outputs=[taxosim.Output("null", "true null", TESTS, ragged=True)])
def draw(rng, *, m, nulls):
    null = np.arange(m) < nulls
    means = np.where(null, 0, 5 * (np.arange(m) % 4 + 1) / 4)
    return {"p": 2 * ndtr(-abs(rng.normal(means))), "null": null}


@taxosim.block(outputs=[taxosim.Output("found", "rejected", METHODS | TESTS, ragged=True)])
def decide(data, *, m):
    ordered = np.sort(data["p"])
    last = ordered[ordered <= 0.05 * np.arange(1, m + 1) / m].max(initial=-1)
    return {"found": [data["p"] <= 0.05 / m, data["p"] <= last]}


@pytest.mark.slow
def test_error_rates_and_power(client, tmp_path):
    rates = {
        "FDR": "sum(found and null, test) / max(sum(found, test), 1)",
        "FWER": "any(found and null, test)",
    }
    tables = {
        name: {"use": "summary", "of": of, "by": ["m", "share"], "measures": "mean"}
        for name, of in (rates | {"power": "found"}).items()
    }
    tables["power"] |= {"pool": "test", "where": "not null"}
    spec = {
        "name": "fdr",
        "seed": 1995,
        "replications": 5000,
        "design": {"m": [4, 8, 16], "share": [0.25, 0.5, 0.75]},
        "parameters": {"nulls": {"formula": "round(share * m)"}},
        "data": {"use": draw},
        "analysis": [{"use": decide}],
        "tables": tables,
    }
    run = taxosim.run(spec, out=tmp_path, client=client)
    fdr = run.table("FDR", where="method == 'BH'")
    assert (abs(fdr["mean"] - 0.05 * fdr["share"]) < 3.5 * fdr["mean_mcse"]).all()
    fwer = run.table("FWER", where="method == 'Bonferroni'")
    exact = 1 - (1 - 0.05 / fwer["m"]) ** (fwer["m"] * fwer["share"])
    assert (abs(fwer["mean"] - exact) < 3.5 * fwer["mean_mcse"]).all()
    assert len(fdr) == len(fwer) == 9

    cell = run.unstack().found.sel({"m": 8, "share": 0.5, "method": "BH"}).values[:, 4:8]
    power = run.table("power", where="m == 8 and share == 0.5 and method == 'BH'")
    assert power["mean"].item() == pytest.approx(cell.mean())
    assert power["mean_mcse"].item() == pytest.approx(cell.mean(axis=1).std(ddof=1) / 5000**0.5)
