"""Today's taxosim beside an earlier one, on the same work, in turns.

    python -m benchmarks.release PYTHON

PYTHON is the interpreter of an environment in which the earlier version is installed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import taxosim
from benchmarks.timing import example, machine

SERVER = """
import json, sys, time
import numpy as np, taxosim

def study(spec):
    loaded = taxosim.load_study(spec)
    loaded.compute(np.arange(1))
    return lambda: loaded.compute(np.arange(loaded.samples)), loaded.samples

def analysis(file, options):
    x = np.load(file)
    taxosim.analyze(x[:200, :3], comparison_samples=1, workers=1, progress=False)
    return lambda: taxosim.analyze(x, workers=1, progress=False, **options), 1

for line in sys.stdin:
    name, *arguments = json.loads(line)
    work, count = globals()[name](*arguments)
    start = time.process_time()
    work()
    print((time.process_time() - start) / count, flush=True)
"""
"""It uses only what both versions have."""
LATER_OPTIONS = ("keep_groups",)


def study(name):
    """The versions draw other sizes from one seed, so the sizes are laid out evenly instead."""
    spec = taxosim.load_study(name).spec
    sizes = {"n": [417, 650, 883], "k": [3, 4, 5, 6, 7, 8]}
    return "study", {
        "name": name,
        "seed": 1,
        "replications": 1,
        "design": spec["design"] | sizes,
        "parameters": {key: each for key, each in spec["parameters"].items() if key not in sizes},
        "data": spec["data"],
        "analysis": [
            {key: value for key, value in each.items() if key not in LATER_OPTIONS}
            for each in spec["analysis"]
        ],
    }


def analysis(folder, n, k, *, ratings=False, **options):
    np.save(file := f"{folder}/{n}-{k}-{ratings}.npy", example(n, k, ratings=ratings)[0])
    return "analysis", file, options


def first_analysis(python, folder):
    """Wall seconds for ``taxosim analyze`` where no kernel has been compiled."""
    with tempfile.TemporaryDirectory() as cache:
        empty = os.environ | {"TAXOSIM_CACHE": cache, "TMPDIR": cache}
        command, start = (
            [Path(python).with_name("taxosim"), "analyze", "x.csv"],
            time.perf_counter(),
        )
        subprocess.run(command, cwd=folder, env=empty, check=True, capture_output=True)
        return time.perf_counter() - start


def ask(server, work):
    print(json.dumps(work), file=server.stdin, flush=True)
    return float(server.stdout.readline())


def report(label, turns):
    earlier, today = map(statistics.median, zip(*turns, strict=True))
    ratios = sorted(before / after for before, after in turns)
    spread = f"{statistics.median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print(f"{label:42} {earlier:8.4f} s, today {today:8.4f} s: {spread}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python")
    parser.add_argument("--only", default="", help="the rows with this in their names")
    options = parser.parse_args()
    print(machine())
    pythons = options.python, sys.executable
    with tempfile.TemporaryDirectory() as folder:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
        servers = [subprocess.Popen([python, "-c", SERVER], **pipes) for python in pythons]
        classic = {"skew_adjust": False}
        rows = {
            "A sample of Study 3": (9, study("study3")),
            "A sample of Study 2": (9, study("study2")),
            "A profile, k = 20": (3, analysis(folder, 650, 20, **classic)),
            "A profile, k = 30": (3, analysis(folder, 650, 30, **classic)),
            "A profile, k = 30, ratings": (1, analysis(folder, 650, 30, ratings=True, **classic)),
            "A profile, N = 20,000": (3, analysis(folder, 20_000, 5, **classic)),
            "The default analysis, k = 5": (3, analysis(folder, 650, 5)),
            "The default analysis, k = 30": (1, analysis(folder, 650, 30)),
        }
        for label, (turns, work) in rows.items():
            if options.only in label:
                report(label, [[ask(server, work) for server in servers] for _ in range(turns)])
        for server in servers:
            server.communicate()
        if options.only in (label := "The first analysis, wall time"):
            np.savetxt(f"{folder}/x.csv", example()[0], "%f", ",", header="a,b,c,d,e", comments="")
            report(label, [[first_analysis(each, folder) for each in pythons] for _ in range(3)])


if __name__ == "__main__":
    main()
