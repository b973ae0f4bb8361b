"""Every command of a study, on a small and a large run of the vectorised t-interval.

python -m benchmarks.commands [SAMPLES ...]
"""

import argparse
import shlex
import tempfile
from pathlib import Path

from benchmarks.usage import measure
from tests.simulation.support import TAXOSIM
from tests.simulation.test_docs import code_blocks

COMMANDS = """
plan tiled.toml --samples {samples}
run tiled.toml --samples {samples} --out run
resume run
status run
replay run 7
table run
table run --out table.docx
table run --set use=effects --set of=estimate
plot run --out plot.pdf
plot run --kind zip --out zip.png
report run
describe run
export run wide.csv
export run long.csv --long
archive run run.zip
table run.zip
merge run --out merged
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", type=int, nargs="*", default=[900, 1_000_000])
    for samples in parser.parse_args().samples:
        print(f"{samples:,} samples, in wall time")
        with tempfile.TemporaryDirectory() as folder:
            for _, code in code_blocks("vectorised.md")[:2]:
                Path(folder, code.split()[1]).write_text(code)
            for line in COMMANDS.format(samples=samples).strip().splitlines():
                used = measure(TAXOSIM, *shlex.split(line), cwd=folder)
                print(f"  {line:50}{used.wall:6.1f} s{used.megabytes:7,.0f} MB", flush=True)


if __name__ == "__main__":
    main()
