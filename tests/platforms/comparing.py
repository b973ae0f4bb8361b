"""Running the same commands here and in another installation, and comparing their results."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
import xarray as xr

import taxosim
from tests.clusters.watching import running

MAIN = "from taxosim.cli.app import main; main()"


@dataclass
class Installation:
    command: list
    variables: dict = field(default_factory=dict)

    def start(self, code, *arguments):
        """Its output is redirected, as into a file."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*self.command, "-c", code, *map(str, arguments)]
        return running(command, env=os.environ | self.variables, encoding="utf-8", **pipes)

    def python(self, code, *arguments):
        with self.start(code, *arguments) as process:
            printed, errors = process.communicate()
        assert process.returncode == 0, printed + errors
        return printed

    def taxosim(self, *arguments):
        return self.python(MAIN, *arguments)


HERE = Installation([sys.executable])


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, f"{path}/{key}")
    elif "version" not in path:
        yield path, value


def assert_same_report(other, folder, *command):
    """The command prints the same, and writes the same files and numbers. Returns the print."""
    printed = HERE.taxosim(*command, "--out", "here")
    assert other.taxosim(*command, "--out", "there") == printed
    names = [sorted(os.listdir(folder / out)) for out in ("here", "there")]
    assert names[0] == names[1]
    assert any(name.endswith(".html") for name in names[0])
    ours, theirs = (
        dict(leaves(json.loads(next((folder / out).glob("[!.]*.json")).read_bytes())))
        for out in ("here", "there")
    )
    numbers = {key: pytest.approx(x, abs=1e-6) for key, x in ours.items() if isinstance(x, float)}
    assert theirs == ours | numbers
    return printed


def assert_same_analysis(other, folder):
    data = taxosim.generate("categorical", n=300, base_rate=0.3).drop(columns="group")
    data.rename(columns={"x1": "тревога"}).to_csv(folder / "data.csv", index=False)
    printed = assert_same_report(other, folder, "analyze", "data.csv", "--workers", 1)
    assert "тревога" in printed


def assert_same_study(path, samples):
    """The first samples of this run of study1a are those that are computed here."""
    HERE.taxosim("run", "study1a", "--samples", samples, "--workers", 1, "--out", "here")
    ours, theirs = (taxosim.open(run).cube.isel(sample=slice(samples)) for run in ("here", path))
    assert (theirs["status"] == 1).all()
    xr.testing.assert_allclose(ours.load(), theirs.load(), rtol=0, atol=1e-6)
