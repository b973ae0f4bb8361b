import re
from pathlib import Path

import pytest

from taxosim.clusters import Where, connect
from taxosim.clusters.queue.profile import load_profile
from taxosim.errors import InputError


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"walltime": None, "wall_time": "01:00:00"}, "did you mean 'walltime'"),
        ({"memory": None}, "memory is missing"),
        ({"system": "condor"}, "system: .*'slurm', 'pbs', 'sge' or 'lsf'"),
        ({"jobs": 0}, "jobs: "),
        ({"jobs": 10**6}, "jobs: .*1000"),
        ({"cores": "8"}, "cores: "),
        ({"memory": "plenty"}, "memory must be a size"),
        ({"memory": "1 GB", "cores": 16}, "memory is for a whole job"),
        ({"walltime": "2:00"}, "walltime: .*HH:MM:SS"),
        ({"walltime": 60}, "walltime: .*HH:MM:SS"),
        ({"walltime": "00:00:00"}, "walltime: "),
        ({"queue": "main\necho"}, "queue: "),
        ({"account": "a --qos=b"}, "account: "),
        ({"directives": ["--qos=a\necho"]}, "directives.0: .*one line"),
        ({"shared_folder": "$SCRATCH/keys"}, "shared_folder: .*start with /"),
        ({"shared_folder": "/scratch/%j"}, "shared_folder: "),
        ({"directives": ["--clusters=other"]}, "lose track of its jobs"),
        ({"interface": "lo"}, "give only one"),
        ({"system": "sge", "cores": 2}, "need a parallel_environment"),
        ({"parallel_environment": "smp"}, "only for"),
    ],
)
def test_a_bad_profile_is_refused_naming_the_key(profile, changes, message):
    with pytest.raises(InputError, match=message):
        Where(cluster=profile(**changes))


@pytest.mark.parametrize(("text", "seconds"), [("02:30:00", 9000), ('"1-02:00:05"', 93_605)])
def test_walltime(profile, text, seconds):
    path = profile(walltime=None)
    path.write_text(f"{path.read_text()}\nwalltime = {text}")
    assert load_profile(path).seconds == seconds


@pytest.mark.parametrize("system", ["slurm", "pbs", "sge", "lsf"])
def test_the_commented_lines_of_the_shipped_profiles_are_valid(system, tmp_path):
    text = (Path(__file__).parents[2] / f"cluster/{system}.toml").read_text()
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    profile = load_profile(tmp_path / "all.toml")
    assert (profile.system, profile.account) == (system, "my-project")


def test_a_machine_without_the_queue_is_told_so(profile, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    where = Where(cluster=profile(system="lsf"))
    with pytest.raises(InputError, match="bsub is not on this machine"), connect(where):
        pass
