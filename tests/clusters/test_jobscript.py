import json
import subprocess
import sys
from pathlib import Path

import pytest

from taxosim.clusters import job_script
from taxosim.clusters.queue.jobscript import write_script
from taxosim.clusters.queue.profile import load_profile

PROFILES = Path(__file__).parents[2] / "cluster"

DIRECTIVES = {
    "slurm": ("#SBATCH", ["-J taxosimRUN", "--cpus-per-task=8", "--mem=8G", "-t 01:00:00"]),
    "pbs": ("#PBS", ["-N taxosimRUN", "-l select=1:ncpus=8:mem=8192MB", "-l walltime=01:00:00"]),
    "sge": ("#$", ["-N taxosimRUN", "-pe smp 8", "-l mem_free=1024M", "-l h_rt=01:00:00"]),
    "lsf": ("#BSUB", ["-J taxosimRUN", "-n 8", '-R "span[hosts=1]"', "-M 8590", "-W 01:00"]),
}


@pytest.mark.parametrize("system", DIRECTIVES)
def test_the_shipped_profiles_ask_for_their_resources(system, tmp_path, monkeypatch):
    (tmp_path / "lsf.conf").write_text("LSF_UNIT_FOR_LIMITS=MB\n")
    monkeypatch.setenv("LSF_ENVDIR", str(tmp_path))
    _, header, body = job_script(PROFILES / f"{system}.toml").split("\n\n")
    prefix, wanted = DIRECTIVES[system]
    assert {f"{prefix} {line}" for line in wanted} <= set(header.splitlines())
    assert "--workers 8 --lifetime $((3480 - SECONDS))" in body


@pytest.mark.parametrize(
    ("system", "queue", "account"),
    [("slurm", "-p", "-A"), ("pbs", "-q", "-A"), ("sge", "-q", "-P"), ("lsf", "-q", "-P")],
)
def test_queue_account_and_own_directives(profile, system, queue, account):
    options = {"queue": "long", "account": "lab", "directives": ["-x 1"], "omit": ["taxosim"]}
    header = job_script(profile(system=system, **options)).split("\n\n")[1].replace('"', "")
    lines = [line.partition(" ")[2] for line in header.splitlines()]
    assert {f"{queue} long", f"{account} lab", "-x 1"} <= set(lines)
    assert "taxosim" not in header


@pytest.mark.parametrize("system", DIRECTIVES)
def test_the_script_runs_and_paths_stay_text(profile, shared, tmp_path, system):
    python = tmp_path / "my python; `id` $HOME"
    python.write_text(f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]))")
    python.chmod(0o700)
    shared.mkdir()
    setup = ["echo set up", "SECONDS=100"]
    loaded = load_profile(profile(system=system, python=str(python), setup=setup))
    script = write_script(loaded, scheduler="tls://127.0.0.1:1", folder=shared, name="job-7")

    subprocess.run(["bash"], input=script, text=True, check=True)

    first, second = (shared / "job-7.log").read_text().splitlines()
    *arguments, lifetime = json.loads(second)
    assert first == "set up"
    assert arguments[3:8] == ["tls://127.0.0.1:1", "--keys", str(shared), "--name", "job-7"]
    # Ten minutes, less the margin and the time that the setup took.
    assert int(lifetime) == pytest.approx(600 - 120 - 100, abs=2)
