"""taxosim beside an installed RTaxometrics: processor time on one core, same data and settings.

    python -m benchmarks.rtaxometrics [each triplets ratings profile]

R needs about a quarter of an hour for all four rows. Our time is that of the whole
``taxosim.analyze`` call, with warm kernels and the classic CCFI only. It includes the screening of
columns. Neither side computes its data check (R's ``CheckData``), and we do not ask for the Monte
Carlo errors or the absolute fit, which R lacks. A profile prepares those errors all the same.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import taxosim
from benchmarks.timing import example, machine, seconds

# name: ratings, R's call, our options, target
ROWS = {
    "each": (False, "RunTaxometrics(x, assign.MAXEIG = 2)", {}, 4000),
    "triplets": (False, "RunTaxometrics(x)", {"maxeig": "triplets"}, 5000),
    "ratings": (True, "RunTaxometrics(x, assign.MAXEIG = 2)", {}, 5000),
    "profile": (
        False,
        "RunCCFIProfile(x[, -ncol(x)], n.samples = 10)",
        {"maxeig": "triplets", "profile": True, "comparison_samples": 10},
        5000,
    ),
}
SCRIPT = """
library(RTaxometrics); options(device = function(...) pdf(NULL)); set.seed(1)
x <- as.matrix(read.table("x.txt"))
time <- system.time(capture.output(result <- {call}))
cat(time[["user.self"]] + time[["sys.self"]], result$CCFI.mean)
"""


def rscript(code, folder):
    single = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = ["Rscript", "-e", code.replace("\n", ";").strip(";")]
    return subprocess.Popen(command, cwd=folder, env=single, stdout=subprocess.PIPE, text=True)


def r_versions(folder):
    code = 'cat(R.version.string, "with RTaxometrics", format(packageVersion("RTaxometrics")))'
    code = f'if (requireNamespace("RTaxometrics", quietly = TRUE)) {code}'
    return rscript(code, folder).communicate()[0] if shutil.which("Rscript") else ""


def beside_r(work, call, x, taxon, folder):
    """Our seconds, R's seconds, and R's mean CCFI.

    A machine's speed drifts, so ours is the mean of timings spread over all of R's run.
    """
    np.savetxt(Path(folder) / "x.txt", np.column_stack([x, taxon + 1]))
    process, ours = rscript(SCRIPT.format(call=call), folder), []
    while process.poll() is None:
        ours.append(seconds(work, budget=0.05))
        time.sleep(2)
    if process.returncode:
        raise SystemExit("R failed")
    return np.mean(ours), *map(float, process.communicate()[0].split()[-2:])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    analyze = partial(taxosim.analyze, workers=1, progress=False)
    with tempfile.TemporaryDirectory() as folder:
        versions = r_versions(folder)
        print(
            machine(), "|", versions or "RTaxometrics is not installed: no ratios, our times only"
        )
        for name in parser.parse_args().rows:
            ratings, call, options, target = ROWS[name]
            x, taxon = example(ratings=ratings)
            group = None if "profile" in options else taxon
            work = partial(analyze, x, group=group, skew_adjust=False, **options)
            if versions:
                ours, theirs, ccfi = beside_r(work, call, x, taxon, folder)
            else:
                ours = seconds(work)
            line = f"{name:9} taxosim {ours * 1e3:6.2f} ms (mean CCFI {work().ccfi['mean']:.3f})"
            if versions:
                line += f", R {theirs:6.1f} s ({ccfi:.3f}): {theirs / ours:,.0f} times"
                line += f" (target {target:,})"
            print(line, flush=True)
            if name == "triplets":
                whole = seconds(partial(analyze, x))
                share = f": 1/{theirs / whole:.0f} of that R run (target 1/20)" if versions else ""
                print(
                    f"          our default analysis, a whole profile: {whole * 1e3:.0f} ms{share}"
                )


if __name__ == "__main__":
    main()
