"""Run the bundled studies at full size and rewrite this folder: ``python results/make.py``.

With names of its folders, only those are made again. The runs go to ``runs/``, so the same command
continues after an interruption.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import taxosim
from taxosim.pages.tables import Layout
from taxosim.tables import render
from taxosim.taxometrics.published.comparison import claims_table, figures_table

RESULTS = Path(__file__).parent
PAPER = ["study1a", "study1b", "study2", "study2_hard", "study3"]
VERDICT = [
    "skewed_trait",
    *(f"verdict_{x}" for x in ("textbook", "unseen", "items", "junk", "sizes", "two")),
]
OTHERS = ["admixture", "reference_standard", "reference_partition"]
RUNS = [*PAPER, *VERDICT, *OTHERS, "mixture"]
WEIGHTED = "weighted_base_rate"
WEIGHTED_SEED = 8191
"""Not one of the seeds on which the weights' exponent was picked."""
WEIGHTED_TAXA = {"usual": ("study3", 1500), "hard": ("study2_hard", 1000)}


def command(*arguments, into=None):
    program = Path(sys.executable).with_name("taxosim")
    done = subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE)
    if into:
        into.write_bytes(done.stdout)


def emptied(name):
    shutil.rmtree(RESULTS / name, ignore_errors=True)
    (RESULTS / name).mkdir()
    return RESULTS / name


def record(run, into, **more):
    status = {key: run.status()[key] for key in ("target", "done", "failed", "warnings")}
    entries = {**more, **status, **run.provenance, "spec": run.spec}
    into.write_text(json.dumps(entries, indent=1) + "\n")


def make_study(name, workers):
    path = Path("runs", name)
    command("run", name, "--out", path, *(["--workers", str(workers)] if workers else []))
    run, folder = taxosim.open(path), emptied(name)
    command("table", path, "--format", "markdown", into=folder / "tables.md")
    for table in run.spec["tables"]:
        command("table", path, table, "--format", "csv", into=folder / f"{table}.csv")
    record(run, folder / "run.json", arguments=[name])
    if name in PAPER + OTHERS:
        with tempfile.TemporaryDirectory() as scratch:
            figures = "--figures", folder, "--figure-format", "png"
            command("report", path, "--out", Path(scratch, "report.html"), *figures)


def rmse_ratio(cube):
    """Both estimates' RMSE and their ratio. Errors are by the delta method, the ratio's paired."""
    found, influences = {}, {}
    for name, variable in {"peak": "base_rate_profile", "weighted": "base_rate_weighted"}.items():
        squares = (cube[variable].sel(procedure="mean") - cube["base_rate"]).to_numpy() ** 2
        found[name], influences[name] = np.sqrt(squares.mean()), squares / squares.mean() / 2
    found["ratio"] = found["weighted"] / found["peak"]
    influences["ratio"] = influences["weighted"] - influences["peak"]
    row = {}
    for name, each in influences.items():
        row[name] = found[name]
        row[f"{name}_mcse"] = found[name] * each.std(ddof=1) / np.sqrt(each.size)
    return row


def make_weighted(workers):
    """The weighted base rate beside the peak, on taxa alone, analysed as in Study 3."""
    three, runs = taxosim.load_study("study3").spec, {}
    for conditions, (study, taxa) in WEIGHTED_TAXA.items():
        spec = {
            **three,
            "name": WEIGHTED,
            "seed": WEIGHTED_SEED,
            "samples": taxa,
            "design": {"structure": ["categorical"]},
            "parameters": taxosim.load_study(study).spec["parameters"],
            "tables": {"base_rate": three["tables"]["base_rate"]},
        }
        runs[conditions] = taxosim.run(
            spec, out=Path("runs", WEIGHTED, conditions), workers=workers
        )
    table = pd.DataFrame(
        {"conditions": conditions, "samples": run.status()["done"], **rmse_ratio(run.cube)}
        for conditions, run in runs.items()
    )
    table.attrs["layout"] = Layout(
        title="RMSE of the base rate from the profile's peak and from its weighted mean",
        keys=("conditions",),
        counts=("samples",),
        statistics=dict.fromkeys(("peak", "weighted", "ratio"), ""),
        notes=("All samples are taxa, and both estimates pool the three procedures.",),
    )
    folder, pages = emptied(WEIGHTED), [render(table, "markdown")]
    write(folder / "rmse.csv", render(table, "csv"))
    for conditions, run in runs.items():
        record(run, folder / f"run_{conditions}.json")
        write(folder / f"{conditions}.csv", render(run.table("base_rate"), "csv"))
        pages += [f"## The {conditions} conditions\n", render(run.table("base_rate"), "markdown")]
    write(folder / "tables.md", "\n".join(pages))


def compare(name):
    """Judge this study's run afresh. The other studies keep their rows."""
    tables = []
    for file, table in {"compare.csv": figures_table, "claims.csv": claims_table}.items():
        stored = pd.read_csv(RESULTS / file)
        stored = stored.fillna({"note": "", "closest_rival": ""})
        fresh = taxosim.compare(Path("runs", name), claims=table is claims_table)
        rows = [*stored[stored["run"] != name].to_dict("records"), *fresh.to_dict("records")]
        tables.append(table(sorted(rows, key=lambda row: PAPER.index(row["run"]))))
        write(RESULTS / file, render(tables[-1], "csv"))
    write(RESULTS / "compare.md", render(tables, "markdown"))


def write(path, text):
    path.write_bytes(text.encode())


def main():
    folders = [*RUNS, WEIGHTED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=folders, help=", ".join(folders))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if unknown := set(options.names) - set(folders):
        parser.error(f"no such folder: {', '.join(sorted(unknown))}")
    for name in options.names:
        if name == WEIGHTED:
            make_weighted(options.workers)
        else:
            make_study(name, options.workers)
        if name in PAPER:
            compare(name)


if __name__ == "__main__":
    main()
