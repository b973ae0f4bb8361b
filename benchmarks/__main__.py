"""Every benchmark in turn, each in a process of its own.

python -m benchmarks [--release PYTHON] [--simdesign RSCRIPT]
"""

import argparse
import subprocess
import sys

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--release", metavar="PYTHON", help="an interpreter with an earlier version")
parser.add_argument("--simdesign", metavar="RSCRIPT", default="Rscript", help="one with SimDesign")
options = parser.parse_args()

COMMANDS = [
    *[["release", options.release]] * bool(options.release),
    ["rtaxometrics"],
    ["simdesign", "--rscript", options.simdesign],
    *([name] for name in ("method", "analysis", "overhead", "scaling", "tables", "rebuilding")),
    *([name] for name in ("commands", "cores", "reading", "startup")),
]
for name, *arguments in COMMANDS:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
