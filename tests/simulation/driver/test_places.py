"""Short runs need no cluster, long ones get one, and an adaptive cluster follows the work."""

import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster

import taxosim
from tests.simulation.support import TOY, cube_files, toy


def test_a_short_run_and_its_table_import_no_cluster(client, tmp_path):
    script = (
        f"import sys, taxosim; taxosim.run({str(TOY)!r}, samples=20, out='near').table();"
        "print(sorted({'distributed', 'xarray'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"[]"]
    far = taxosim.run(toy(), samples=20, out=tmp_path / "far", client=client)
    assert taxosim.open(tmp_path / "near").cube.equals(far.cube)
    assert cube_files(tmp_path / "near").keys() == cube_files(far.path).keys()


def napping(replications):
    @taxosim.block(outputs=["process"], repeatable=False)
    def nap(_):
        import os

        time.sleep(0.1)
        print("napped")
        return {"process": os.getpid()}

    draw = taxosim.block(lambda rng: rng.random())
    entries = {"data": {"use": draw}, "analysis": [{"use": nap}]}
    return {"name": "naps", "seed": 1, "replications": replications, **entries}


def test_a_longer_run_moves_to_its_workers(tmp_path, capfd):
    run = taxosim.run(napping(60), out=tmp_path, workers=2, progress=False)
    processes = run.cube["process"].values
    assert run.status()["done"] == 60
    assert processes[0] != processes[-1]
    assert "napped" not in capfd.readouterr().err
    assert "napped" in (tmp_path / "logs/cluster.log").read_text()


@pytest.mark.slow
def test_an_adaptive_cluster_grows_and_shrinks(tmp_path):
    options = {"threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=6)
        run = taxosim.run(napping(900), out=tmp_path, client=client, progress=False)
        assert len({*run.cube["process"].values}) >= 4
        deadline = time.monotonic() + 60
        while cluster.scheduler.workers and time.monotonic() < deadline:
            time.sleep(0.2)
        assert not cluster.scheduler.workers
