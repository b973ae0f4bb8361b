"""Blocks that cost next to nothing, and misbehave on demand."""

import os
import signal
import time
import warnings

import numpy as np

import taxosim

OUTPUTS = [
    "mean",
    taxosim.Output("ends", "lowest and highest value", {"end": ["low", "high"]}),
    taxosim.Output("sign", "sign of the mean", dtype="str"),
]


@taxosim.block
def draw(rng, *, n, group):
    return rng.random(n) - (0.5 if group == "a" else 0.4)


@taxosim.block(outputs=OUTPUTS)
def describe(data, *, u, pause=0.0, fault="", below=0.0, switch="", journal=""):
    """Samples with ``u`` under ``below`` meet the fault, while the file ``switch`` exists."""
    if u < below and (not switch or os.path.exists(switch)):
        _misbehave(fault, switch)
    if pause:
        time.sleep(pause)
    if journal:
        with open(journal, "a") as file:
            file.write(f"{u!r} {time.time()}\n")
    values = data.tolist()
    mean = sum(values) / len(values)
    return {"mean": mean, "ends": [min(values), max(values)], "sign": "+" if mean > 0 else "−"}


def _misbehave(fault, switch):
    if fault == "raise":
        raise ArithmeticError("no convergence")
    if fault == "warn":
        warnings.warn("nearly singular", stacklevel=1)
    if fault == "dawdle":
        time.sleep(3.5)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "hog":
        hoard = np.ones(100_000_000)
        time.sleep(60)
        del hoard
    if fault == "cancel":
        _cancel_job(switch)


def _cancel_job(switch):
    """End the worker, as a batch system does, as many times as the switch has bytes."""
    import psutil

    worker = psutil.Process().parent()
    if worker.cmdline()[-1].endswith("local.worker") and (times := os.path.getsize(switch)):
        os.truncate(switch, times - 1)
        worker.kill()
        os.kill(os.getpid(), signal.SIGKILL)
