import subprocess
import sys

import pytest

from taxosim.clusters import Where, usable_cores
from taxosim.errors import InputError


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "`workers` and `scheduler`"),
        ({"cluster": "a.toml", "client": object()}, "`cluster` and `client`"),
        ({"dashboard": True, "scheduler": "s"}, "has its own dashboard"),
        ({"workers": 0}, "from 1 to"),
        ({"workers": 1.5}, "whole number"),
        ({"workers": 2.0}, "whole number"),
        ({"workers": 100_000}, "from 1 to"),
        ({"cluster": "absent.toml"}, "cannot read the cluster profile absent.toml"),
        ({"tls_ca": __file__}, "go with `scheduler`"),
        ({"scheduler": "s", "tls_key": __file__}, "needs `tls_ca` and `tls_cert`"),
        ({"scheduler": "s", "tls_ca": __file__, "tls_cert": "x"}, "`tls_cert`: there is no file x"),
    ],
)
def test_a_bad_choice_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Where(**options)


def test_a_dashboard_without_its_library_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(InputError, match="pip install bokeh"):
        Where(dashboard=True)


@pytest.mark.parametrize(
    ("variables", "cores"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 4),
        ({"SLURM_CPUS_ON_NODE": "8"}, 8),
        ({"NSLOTS": "3"}, 3),
        ({"NSLOTS": "128"}, 64),
        ({"NSLOTS": "0", "NCPUS": "all"}, 64),
    ],
)
def test_a_job_uses_only_the_cores_that_it_was_given(monkeypatch, variables, cores):
    monkeypatch.setattr("dask.system.cpu_count", lambda: 64)
    monkeypatch.setattr("os.environ", variables)
    assert usable_cores() == cores


def test_choosing_imports_no_machinery():
    code = "import sys, taxosim.cli.app, taxosim.clusters as c; c.Where()"
    code += "; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dask", "distributed", "numpy", "pydantic"} & set(modules)
