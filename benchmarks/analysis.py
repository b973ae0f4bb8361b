"""``taxosim.analyze``: ties, growth in N, memory, and two cores against one. Needs two idle cores.

python -m benchmarks.analysis [--largest 100000] [--resamples 25]
"""

import argparse
import resource
import time

import taxosim


def seconds(data, *, clock=time.process_time, **options):
    start = clock()
    taxosim.analyze(data, progress=False, **{"workers": 1, **options})
    return clock() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=100_000)
    parser.add_argument("--resamples", type=int, default=25)
    options = parser.parse_args()

    def data(n=650, **parameters):
        return taxosim.generate("categorical", n=n, k=5, base_rate=0.3, **parameters)

    untied, tied = (min(seconds(d) for _ in range(3)) for d in (data(), data(categories=5)))
    print(f"The default profile, N = 650, k = 5: {untied:.3f} s; ratings {tied / untied:.2f} times")

    wall = {"clock": time.perf_counter, "bootstrap": options.resamples}
    one, two = (seconds(data(), workers=workers, **wall) for workers in (1, 2))
    print(f"With {options.resamples} resamples: {one:.1f} s; two cores give {one / two:.2f} times")

    small, large = (seconds(data(n), workers=2) for n in (options.largest // 10, options.largest))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"N = {options.largest:,}: {large:.1f} s, {large / small:.1f} times a tenth of the cases")
    print(f"Peak memory: {peak:.0f} MB")


if __name__ == "__main__":
    main()
