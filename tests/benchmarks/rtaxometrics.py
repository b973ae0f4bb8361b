"""taxosim beside an installed RTaxometrics: processor time on one core, same data and settings.

    python -m tests.benchmarks.rtaxometrics [each triplets ratings profile]

R needs about a quarter of an hour for all four rows. Our time is that of the whole
``taxosim.analyze`` call, with warm kernels and the classic CCFI only. It includes the screening of
columns. Neither side computes its data check (R's ``CheckData``).
"""

import argparse
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import taxosim
from tests.benchmarks.timing import example, machine, seconds

# name: ratings, R's call, our options, target
ROWS = {
    "each": (False, "RunTaxometrics(x, assign.MAXEIG = 2)", {}, 2000),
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
library(RTaxometrics); pdf(NULL); set.seed(1); x <- as.matrix(read.table("x.txt"))
time <- system.time(capture.output(result <- {call}))
cat(time[["user.self"]] + time[["sys.self"]], result$CCFI.mean)
"""


def rscript(code, folder):
    single = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = ["Rscript", "-e", code.replace("\n", ";").strip(";")]
    return subprocess.run(command, cwd=folder, env=single, capture_output=True, text=True)


def r_versions(folder):
    code = 'cat(R.version.string, "with RTaxometrics", format(packageVersion("RTaxometrics")))'
    return rscript(code, folder).stdout if shutil.which("Rscript") else ""


def in_r(call, x, taxon, folder):
    """Seconds, and the mean CCFI."""
    np.savetxt(Path(folder) / "x.txt", np.column_stack([x, taxon + 1]))
    done = rscript(SCRIPT.format(call=call), folder)
    if done.returncode:
        raise SystemExit(f"R failed: {done.stderr}")
    return [float(word) for word in done.stdout.split()[-2:]]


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
            ours = seconds(work)
            line = f"{name:9} taxosim {ours * 1e3:6.2f} ms (mean CCFI {work().ccfi['mean']:.3f})"
            if versions:
                theirs, ccfi = in_r(call, x, taxon, folder)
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
