"""Blocks that another installed package offers."""

import os

import pytest

from tests.simulation.support import command

CODE = """
import taxosim

@taxosim.block(outputs=["widest"])
def widest(data):
    return {"widest": data["indicators"].std(axis=0).max()}
"""
SPEC = """
seed = 1
samples = 4
data = { use = "g_and_h" }
analysis = [{ use = "NAME" }]
parameters = { structure = "dimensional", n = 50, k = 3, base_rate = 0.5, validity = 2, within_r = 0 }
"""  # noqa: E501


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [("lab_spread", 0, "results    widest"), ("ccfi", 2, "offered both as lab:widest and as")],
)
def test_a_spec_names_it_unless_the_name_is_taken(tmp_path, name, code, message):
    (info := tmp_path / "site" / "lab-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[taxosim.blocks]\n{name} = lab:widest\n")
    (info.parent / "lab.py").write_text(CODE)
    (tmp_path / "s.toml").write_text(SPEC.replace("NAME", name))
    done = command("plan", tmp_path / "s.toml", env=os.environ | {"PYTHONPATH": str(info.parent)})
    assert done.returncode == code, done.stderr
    assert message in done.stdout + done.stderr
