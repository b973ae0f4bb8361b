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
from pathlib import Path

import numpy as np

import taxosim
from benchmarks.timing import example, machine
from benchmarks.usage import measure
from tests.simulation.test_docs import code_blocks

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
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2"}
LIGHT = """
import taxosim

@taxosim.block
def draw(rng, *, n, shape):
    return rng.gamma(shape, 1 / shape)

@taxosim.block(outputs=["estimate", "lower", "upper"])
def interval(x, *, level):
    return {"estimate": x, "lower": x - level, "upper": x + level}
"""
DRIVER = """
import sys, time, taxosim
start = time.process_time()
taxosim.run("t_interval.toml", samples=int(sys.argv[1]), out=sys.argv[2], progress=False)
print((time.process_time() - start) / int(sys.argv[1]))
"""


def study(name):
    """The same sizes for both versions, laid out evenly."""
    spec = taxosim.load_study(name).spec
    sizes = {"n": [417, 650, 883], "k": [3, 4, 5, 6, 7, 8]}
    parameters = {key: each for key, each in spec["parameters"].items() if key not in sizes}
    changed = {"replications": 1, "design": spec["design"] | sizes, "parameters": parameters}
    return "study", {key: spec[key] for key in ("name", "seed", "data", "analysis")} | changed


def profile(folder, k):
    np.save(file := f"{folder}/x.npy", example(650, k)[0])
    return "analysis", file, {"skew_adjust": False}


def ask(server, work):
    print(json.dumps(work), file=server.stdin, flush=True)
    return float(server.stdout.readline())


def report(label, turns):
    earlier, today = map(statistics.median, zip(*turns, strict=True))
    ratios = sorted(before / after for before, after in turns)
    spread = f"{statistics.median(ratios):.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print(f"{label:42} {earlier:9.3g} s, today {today:9.3g} s: {spread}", flush=True)


def kernels(pythons, folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
    rows = {"A sample of Study 3": study("study3"), "A profile, k = 20": profile(folder, 20)}
    for target, variables in {"this processor": {}, "AVX2": AVX2}.items():
        env = os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"}
        servers = [subprocess.Popen([each, "-c", SERVER], env=env, **pipes) for each in pythons]
        for label, work in rows.items():
            turns = [[ask(server, work) for server in servers] for _ in range(6)]
            report(f"{label}, for {target}", turns[1:])
        for server in servers:
            server.communicate()


def engine(pythons, folder):
    def command(python, *words):
        return measure(Path(python).with_name("taxosim"), *words, cwd=folder)

    for _, code in code_blocks("own-studies.md")[:2]:
        Path(folder, code.split()[1]).write_text(code)
    small = "run", "t_interval.toml", "--samples=90"
    turns = [
        [command(each, *small, f"--out={turn}-{at}").wall for at, each in enumerate(pythons)]
        for turn in range(6)
    ]
    report("90 samples to their table, wall time", turns[1:])

    Path(folder, "t_interval.py").write_text(LIGHT)
    runs = list(zip(pythons, ("earlier", "today"), strict=True))
    drivers = [measure(each, "-c", DRIVER, "10000000", out, cwd=folder) for each, out in runs]
    report("The driver, for each light sample", [[float(each.output) for each in drivers]])
    tables = [[command(each, "table", out) for each, out in runs] for _ in range(3)]
    report("A table of 10 million samples, wall time", [[x.wall for x in t] for t in tables])
    print("  in {:.0f} MB, today {:.0f} MB".format(*(each.megabytes for each in tables[0])))


def main():
    parts = {"kernels": kernels, "engine": engine}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    print(machine())
    for name in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name]((options.python, sys.executable), folder)


if __name__ == "__main__":
    main()
