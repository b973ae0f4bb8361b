"""The toy study, and ways to run it and to compare its runs."""

import json
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask
import xarray as xr
from distributed import Client, LocalCluster

import taxosim
from taxosim.stopping import Stop

TOY = Path(__file__).with_name("toy.toml")
TAXOSIM = str(Path(sys.executable).with_name("taxosim"))


def toy(**options):
    """The toy spec with options for its analysis. Its blocks come from a module, which is quick."""
    spec = tomllib.loads(TOY.read_text())
    spec["data"] = {"use": "tests.simulation.toy:draw"}
    spec["analysis"] = [{"use": "tests.simulation.toy:describe", **options}]
    return spec


def settings(**options):
    """The same options for the command line."""
    return [f"--set=analysis.describe.{key}={value!r}" for key, value in options.items()]


def command(*words, **options):
    words = [TAXOSIM, *map(str, words)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **options)


def files(folder):
    """The bytes of every file, by relative path."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def cube_files(folder):
    return files(Path(folder, "cube.zarr"))


def counts(folder):
    status = taxosim.open(folder).status()
    return status["done"], status["failed"], status["pending"]


def assert_done_samples_equal(cube, reference):
    """Whatever counts as done has the numbers of an undisturbed run."""
    cube = cube.compute()
    done = cube.sample[cube.status == 1]
    xr.testing.assert_equal(cube.sel(sample=done), reference.sel(sample=done))


def assert_counted_equal(cube, reference):
    """So has each analysis wherever it counts, with the sample's conditions."""
    cube = cube.compute()
    outputs = json.loads(cube.attrs["outputs"])
    shared = set(cube) - {name for names in outputs.values() for name in names}
    for name in cube.analysis.values:
        counted = cube.sample[cube.analysis_status.sel(analysis=name) != 0].values
        names = [*shared - {"status"}, *outputs["data"], *outputs[f"analysis.{name}"]]
        ours, theirs = (x[names].sel(sample=counted, analysis=name) for x in (cube, reference))
        xr.testing.assert_equal(ours, theirs.compute())


def mix(source, target, rng):
    """Copy some of a run's files, as a sync does that stops half way."""
    share = rng.choice([0.5, 0.8, 0.95])
    for name, content in sorted(files(source).items()):
        if rng.random() < share:
            Path(target, name).parent.mkdir(parents=True, exist_ok=True)
            Path(target, name).write_bytes(content)


def delete(path, rng):
    path.unlink()


def cut(path, rng):
    content = path.read_bytes()
    path.write_bytes(content[: rng.randrange(len(content))])


def flip(path, rng):
    content = bytearray(path.read_bytes())
    content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    path.write_bytes(content)


@contextmanager
def own_cluster(workers, threads=1, **options):
    """A client of a cluster such as users start themselves, with nannies, all on loopback."""
    config = dask.config.set({"distributed.worker.profile.enabled": False})
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=60,
        **options,
    )
    with config, cluster, Client(cluster, set_as_default=False) as client:
        yield client


@contextmanager
def out_of_time_after_the_trial():
    """Runs reach their time limit once the folder is created or amended, before any sample."""
    defer = Stop.defer

    def expire(stop):
        defer(stop)
        stop._deadline = 0

    with mock.patch.object(Stop, "defer", expire):
        yield
