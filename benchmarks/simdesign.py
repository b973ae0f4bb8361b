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
        for _, code in code_blocks("own-studies.md")[:2]:
            (folder / code.split()[1]).write_text(code)
        (folder / "study.R").write_text(SIMDESIGN)
        (folder / "t_interval.R").write_text(FUNCTIONS)
        in_r = (folder / "t_interval.toml").read_text().replace(".py:", ".R:")
        outputs = 'outputs = ["estimate", "lower", "upper"]'
        (folder / "in_r.toml").write_text(in_r.replace("level = 0.95", outputs))
        ours(folder, 1)  # The first run after an install compiles Python's bytecode.
        start = ours(folder, 1).processor
        # Ours is run before, between and after the others, since a machine's speed drifts.
        runs = [ours(folder, count)]
        theirs = version and measure(options.rscript, "study.R", str(count), cwd=folder)
        if theirs:
            own_r = Path(shutil.which(options.rscript)).parent
            os.environ["PATH"] = f"{own_r}{os.pathsep}{os.environ['PATH']}"
            served = ours(folder, count, "in_r.toml").processor
        runs.append(ours(folder, count))
        loop = measure(sys.executable, "-c", LOOP, str(count), cwd=folder).processor
        runs.append(ours(folder, count))
    seconds, samples = statistics.median(run.processor for run in runs), CELLS * count
    print(runs[0].output, theirs.output if theirs else "", sep="\n")
    print(
        f"{samples:,} samples. taxosim: {seconds:.2f} s, the median of "
        f"{', '.join(f'{run.processor:.2f}' for run in runs)}; {start:.2f} s of it for start-up, "
        f"and {1e6 * (seconds - start) / samples:.1f} µs a sample"
    )
    print(f"A plain loop: {loop:.2f} s; taxosim takes {seconds / loop:.2f} times as long")
    if theirs:
        print(
            f"SimDesign {version}: {theirs.processor:.1f} s; taxosim is "
            f"{theirs.processor / seconds:.1f} times as fast (target: at least 5)"
        )
        print(
            f"Its functions under taxosim: {served:.1f} s, {theirs.processor / served:.1f} times "
            "as fast (target: at least 2.5)"
        )
    else:
        print(f"{options.rscript} is missing or lacks SimDesign, so that is not compared.")


if __name__ == "__main__":
    main()
