"""A small study of users' blocks, for tests to vary."""

import numpy as np

import taxosim
from taxosim.simulation.batch import Work
from taxosim.simulation.checks.trial import checking, try_study


@taxosim.block
def normal(rng, *, n=5, mu=0.0, **_):
    return rng.normal(mu, 1, n)


@taxosim.block(outputs=["mean", "noise"])
def describe(x, rng, *, shift=0.0):
    return {"mean": x.mean() + shift, "noise": rng.random()}


def spec(*analyses, data=normal, **keys):
    """A spec of these analyses: functions or whole entries."""
    entries = [entry if isinstance(entry, dict) else {"use": entry} for entry in analyses]
    base = {"name": "test", "seed": 7, "data": {"use": data}}
    size = {} if "replications" in keys else {"samples": 12}
    return {**base, **size, "analysis": entries or [{"use": describe}], **keys}


def study(*analyses, **keys):
    return taxosim.load_study(spec(*analyses, **keys))


def values(*analyses, **keys):
    """The variables of all samples, none of which may fail."""
    loaded = study(*analyses, **keys)
    batch = loaded.compute(np.arange(loaded.samples))
    assert not batch.failures, next(iter(batch.failures.values())).traceback
    return batch.values


def computed(loaded, samples, **options):
    """As a runner computes them with these options of ``Work``."""
    with checking(loaded) as runner:
        return runner.compute(Work.of(samples, [True] * len(loaded.packed.steps), **options)).batch


def tried(loaded):
    with checking(loaded) as runner:
        return try_study(loaded, runner)


def in_notebook(text):
    names = {"__name__": "__main__"}
    exec(compile(text, f"<cell {len(text)}>", "exec"), names)
    return names


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def assert_same(first, second, names=None):
    for name in names or first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)
