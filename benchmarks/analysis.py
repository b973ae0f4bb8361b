"""``taxosim.analyze``: ties, growth in N, and memory.

python -m benchmarks.analysis [--largest 100000]
"""

import argparse
import resource
import time

import taxosim


def seconds(data, **options):
    start = time.process_time()
    taxosim.analyze(data, progress=False, **{"workers": 1, **options})
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=100_000)
    options = parser.parse_args()

    def data(n=650, **parameters):
        return taxosim.generate("categorical", n=n, k=5, base_rate=0.3, **parameters)

    untied, tied = (min(seconds(d) for _ in range(3)) for d in (data(), data(categories=5)))
    print(f"The default profile, N = 650, k = 5: {untied:.3f} s; ratings {tied / untied:.2f} times")

    small, large = (seconds(data(n), workers=2) for n in (options.largest // 10, options.largest))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"N = {options.largest:,}: {large:.1f} s, {large / small:.1f} times a tenth of the cases")
    print(f"Peak memory: {peak:.0f} MB")


if __name__ == "__main__":
    main()
