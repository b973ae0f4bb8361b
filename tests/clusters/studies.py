"""A small study of a user's own blocks, to be run on each kind of cluster."""

import sys
from pathlib import Path

import xarray as xr

TAXOSIM = Path(sys.executable).with_name("taxosim")
SAMPLES = 120

SPEC = f"""
name = "means"
seed = 4
samples = {SAMPLES}

[parameters]
n = {{ integers = [5, 50] }}

[data]
use = "mine.py:normal"

[[analysis]]
use = "mine.py:mean"
"""

# While a file named `gate` exists, a job's samples wait, so a test can act in the middle of a run.
BLOCKS = """
import os
import time

import taxosim


@taxosim.block
def normal(rng, *, n):
    return rng.normal(size=n)


@taxosim.block(outputs=["mean"])
def mean(data, rng):
    gate = os.environ.get("GATE")
    if gate and "SLURM_JOB_ID" in os.environ and rng.random() < 0.1:
        while os.path.exists(gate):
            open(f"{gate}.{os.environ['SLURM_JOB_ID']}", "a").close()
            time.sleep(0.1)
    return {"mean": data.mean()}
"""


def write_study(folder):
    (folder / "mine.py").write_text(BLOCKS)
    (folder / "means.toml").write_text(SPEC)
    return folder / "means.toml"


def assert_same_cube(run, expected):
    cube = xr.open_zarr(run / "cube.zarr").load()
    assert cube["status"].values.tolist() == [1] * SAMPLES
    assert len(set(cube["mean"].values)) == SAMPLES
    xr.testing.assert_equal(cube, expected)
