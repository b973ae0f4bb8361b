"""The tutorial's t-interval study on one worker, beside SimDesign and beside a plain loop.

    python -m benchmarks.simdesign [--replications N] [--rscript FILE]

Its SimDesign functions also run under taxosim as they are, on the same R.
Each is timed from a cold start to its printed table, in processor time of all its processes.
SimDesign is an R package, which conda-forge has as r-simdesign.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.usage import measure
from tests.simulation.support import TAXOSIM
from tests.simulation.test_docs import code_blocks

CELLS = 9
# At SimDesign's defaults: one core, and every replication's results kept, though only in memory.
FUNCTIONS = """
draw <- function(condition, fixed_objects) {
    rgamma(condition$n, condition$shape, rate = condition$shape)
}
interval <- function(condition, dat, fixed_objects) {
    centre <- mean(dat)
    half <- qt(0.975, length(dat) - 1) * sd(dat) / sqrt(length(dat))
    c(estimate = centre, lower = centre - half, upper = centre + half)
}
"""
SIMDESIGN = """
suppressMessages(library(SimDesign))
source("t_interval.R")
performance <- function(condition, results, fixed_objects) {
    c(bias = bias(results$estimate, 1), coverage = ECR(results[, c("lower", "upper")], 1))
}
design <- createDesign(n = c(10, 30, 100), shape = c(1, 4, 100))
table <- runSimulation(
    design, as.integer(commandArgs(TRUE)), draw, interval, performance,
    seed = seq_len(nrow(design)), verbose = FALSE
)
print(as.data.frame(table)[c("n", "shape", "bias", "coverage")], digits = 3)
"""
# What one would write without a framework: one generator, and the results in a list.
LOOP = """
import itertools, sys
import numpy as np
from t_interval import draw, interval
rng = np.random.default_rng(1)
for n, shape in itertools.product([10, 30, 100], [1, 4, 100]):
    results = [interval(draw(rng, n=n, shape=shape)) for _ in range(int(sys.argv[1]))]
    print(n, shape, np.mean([each["lower"] <= 1 <= each["upper"] for each in results]))
"""


def ours(folder, replications, spec="t_interval.toml"):
    shutil.rmtree(folder / "runs", ignore_errors=True)
    options = f"--samples={CELLS * replications}", "--workers=1"
    return measure(TAXOSIM, "run", spec, *options, cwd=folder)


def simdesign_version(rscript):
    """None if R or the package is missing."""
    if not shutil.which(rscript):
        return None
    asking = 'cat(format(packageVersion("SimDesign")), "on R", format(getRversion()))'
    return subprocess.run([rscript, "-e", asking], capture_output=True, text=True).stdout or None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=30_000, help="in each of 9 cells")
    parser.add_argument("--rscript", default="Rscript", help="of an R that has SimDesign")
    options = parser.parse_args()
    count, version = options.replications, simdesign_version(options.rscript)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for _, code in code_blocks("own-studies.md")[:2] + code_blocks("vectorised.md")[:2]:
            (folder / code.split()[1]).write_text(code)
        (folder / "study.R").write_text(SIMDESIGN)
        (folder / "t_interval.R").write_text(FUNCTIONS)
        in_r = (folder / "t_interval.toml").read_text().replace(".py:", ".R:")
        outputs = 'outputs = ["estimate", "lower", "upper"]'
        (folder / "in_r.toml").write_text(in_r.replace("level = 0.95", outputs))
        ours(folder, 1)  # The first run after an install compiles Python's bytecode.
        start = ours(folder, 1)
        theirs = version and measure(options.rscript, "study.R", str(count), cwd=folder)
        plain = sys.executable, "-c", LOOP, str(count)
        rows = {
            "A plain loop": lambda: measure(*plain, cwd=folder),
            "Ordinary blocks": lambda: ours(folder, count),
            "Vectorised blocks, ten times the samples": lambda: ours(
                folder, 10 * count, "tiled.toml"
            ),
        }
        if theirs:
            own_r = Path(shutil.which(options.rscript)).parent
            os.environ["PATH"] = f"{own_r}{os.pathsep}{os.environ['PATH']}"
            rows["SimDesign's functions"] = lambda: ours(folder, count, "in_r.toml")
        # In turns, since a machine's speed drifts.
        turns = [[row() for row in rows.values()] for _ in range(3)]
    print(turns[0][1].output, theirs.output if theirs else "", sep="\n")
    print(f"{CELLS * count:,} samples; wall and processor seconds, the medians of three turns")
    print(f"{'Start-up':42}{start.wall:7.2f}{start.processor:7.2f}")
    if theirs:
        print(f"{'SimDesign ' + version:42}{theirs.wall:7.2f}{theirs.processor:7.2f}")
    else:
        print(f"{options.rscript} is missing or lacks SimDesign, so that is not compared.")
    for label, runs in zip(rows, zip(*turns, strict=True), strict=True):
        wall, used = (statistics.median(run[at] for run in runs) for at in (0, 1))
        more = 10 if "ten times" in label else 1
        ratios = theirs and f"{more * theirs.wall / wall:7.1f}{more * theirs.processor / used:7.1f}"
        print(f"{label:42}{wall:7.2f}{used:7.2f}", f"{ratios} times SimDesign" if theirs else "")


if __name__ == "__main__":
    main()
