"""Shards as a job array of a real SLURM."""

import os
from pathlib import Path

import pytest

import taxosim
from tests.clusters.studies import TAXOSIM, assert_same_cube
from tests.clusters.watching import until
from tests.simulation.support import command, counts

pytestmark = pytest.mark.slow
SCRIPT = Path(__file__).parents[2] / "cluster/array.sbatch"


def test_an_array_with_a_cancelled_job_merges_into_the_undivided_cube(
    slurm, spec, local_cube, gate, tmp_path, monkeypatch
):
    def submit(tasks):
        words = ["sbatch", "--parsable", f"--array={tasks}", SCRIPT, "2", "my shards", spec]
        return slurm(*words, cwd=tmp_path).strip()

    monkeypatch.setenv("PATH", str(TAXOSIM.parent), prepend=os.pathsep)
    shards = [tmp_path / "my shards" / number for number in "12"]
    array = submit("1-2")
    until(lambda: len(list(tmp_path.glob("gate.*"))) == 2)
    slurm("scancel", f"{array}_2")
    until(lambda: f"{array}_2" not in slurm.jobs())
    gate.unlink()
    until(lambda: not slurm.jobs())
    assert counts(shards[0]) == (60, 0, 0)
    assert not (shards[1] / "run.json").exists() or counts(shards[1])[2] > 0

    submit("2")
    until(lambda: not slurm.jobs())
    merged = command("merge", *shards, "--out", tmp_path / "whole")
    assert merged.returncode == 0, merged.stderr
    assert_same_cube(tmp_path / "whole", local_cube)
    assert taxosim.open(tmp_path / "whole").status()["damaged"] == []
