"""Run every bundled study at full size and rewrite this folder: ``uv run python results/make.py``.

The runs go to ``runs/``, so the same command continues after an interruption.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import taxosim

RESULTS = Path(__file__).parent
PAPER = ["study1a", "study1b", "study2", "study2_hard", "study3"]
OTHERS = ["skewed_trait", "admixture", "reference_standard", "reference_partition"]
RUNS = {name: [name] for name in PAPER + OTHERS} | {
    "skewed_trait_fresh_seed": ["skewed_trait", "--seed", "2024"],
    "skewed_trait_100": [
        *("skewed_trait", "--seed", "2025", "--samples", "1600"),
        *("--set", "analysis.verdict.comparison_samples=100"),
    ],
}


def command(*arguments, into=None):
    program = Path(sys.executable).with_name("taxosim")
    done = subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE)
    if into:
        into.write_bytes(done.stdout)


def publish(name):
    path, folder = Path("runs", name), RESULTS / name
    run = taxosim.open(path)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    command("table", path, "--format", "markdown", into=folder / "tables.md")
    for table in run.spec["tables"]:
        command("table", path, table, "--format", "csv", into=folder / f"{table}.csv")
    status = {key: run.status()[key] for key in ("target", "done", "failed", "warnings")}
    record = {"arguments": RUNS[name], **status, **run.provenance, "spec": run.spec}
    (folder / "run.json").write_text(json.dumps(record, indent=1) + "\n")
    if name in PAPER + OTHERS:
        with tempfile.TemporaryDirectory() as scratch:
            figures = "--figures", folder, "--figure-format", "png"
            command("report", path, "--out", Path(scratch, "report.html"), *figures)


def main():
    for name, arguments in RUNS.items():
        command("run", *arguments, "--out", Path("runs", name))
        publish(name)
    paper = [Path("runs", name) for name in PAPER]
    command("compare", *paper, "--format", "markdown", into=RESULTS / "compare.md")
    command("compare", *paper, "--format", "csv", into=RESULTS / "compare.csv")
    command("compare", *paper, "--claims", "--format", "csv", into=RESULTS / "claims.csv")


if __name__ == "__main__":
    main()
