"""How far one driver scales: its memory, its cost per task, and how busy it keeps 64 slots.

python -m benchmarks.scaling [--only memory|slots]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import taxosim
from tests.simulation.support import own_cluster, toy

SLOTS, PAUSE = 64, 0.1
# The scheduler of a local cluster lives in the driver's process, so one peak covers both.
MEASURED = """
import sys, time, taxosim
from tests.simulation.support import toy
start = time.perf_counter()
taxosim.run(toy(), samples=int(sys.argv[1]), out=sys.argv[2], workers=2, progress=False)
with open("/proc/self/status") as status:
    peak = next(line.split()[1] for line in status if line.startswith("VmHWM"))
print(int(peak) / 1024, time.perf_counter() - start)
"""


def memory(options):
    peaks = []
    for samples in (options.samples // 10, options.samples):
        with tempfile.TemporaryDirectory() as out:
            words = [sys.executable, "-c", MEASURED, str(samples), out]
            peak, seconds = map(float, subprocess.check_output(words).split())
            assert taxosim.open(out).status()["done"] == samples
        peaks.append(peak)
        print(f"{samples:>10,} samples: {peak:.0f} MB in driver and scheduler, {seconds:.1f} s")
    print(f"Memory ratio: {peaks[1] / peaks[0]:.2f} (target: at most 1.5)")


def slots(options):
    """The scheduler is in this process too, so the cost per task is that of both."""
    samples = round(SLOTS * options.seconds / PAUSE)
    with tempfile.TemporaryDirectory() as folder, own_cluster(2, SLOTS // 2) as client:
        spec = toy(pause=PAUSE)
        taxosim.run(spec, samples=SLOTS, out=Path(folder, "warm"), client=client, progress=False)
        tasks, used, start = _tasks(client), _processor_seconds(), time.perf_counter()
        taxosim.run(spec, samples=samples, out=Path(folder, "run"), client=client, progress=False)
        seconds, used = time.perf_counter() - start, _processor_seconds() - used
        tasks = _tasks(client) - tasks
    print(
        f"{SLOTS} sleeping slots, {seconds:.1f} s from call to return: "
        f"{samples * PAUSE / (SLOTS * seconds):.1%} busy (target: at least 90%)"
    )
    print(
        f"{tasks:,} tasks at {1000 * used / tasks:.2f} ms of driver and scheduler each: with tasks "
        f"of a second, one driver can feed about {round(tasks / used, -1):,.0f} cores"
    )


def _tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def _processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def main():
    parts = {"memory": memory, "slots": slots}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--samples", type=int, default=1_000_000, help="of the larger run")
    parser.add_argument("--seconds", type=float, default=60, help="of sleep for each slot")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
