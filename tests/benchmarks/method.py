"""How the method's cost grows, where it goes, and whether the kernels use vector instructions.

    python -m tests.benchmarks.method

Set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES= (empty) to see the same for AVX2.
"""

import re
from functools import partial

import numba
import numpy as np

from taxosim.taxometrics import populations
from taxosim.taxometrics.ccfi import Comparison
from taxosim.taxometrics.curves import Procedures
from taxosim.taxometrics.indicators import Indicators
from taxosim.taxometrics.kernels import copula, lmode, nearest, sampling, sorted_curves
from taxosim.taxometrics.settings import Settings
from tests.benchmarks.timing import example, machine, seconds

BLOCK = 20


def three_ccfis(n=650, k=5, samples=100):
    x, taxon = example(n, k)
    settings, rng = Settings(comparison_samples=samples), np.random.default_rng(0)
    return seconds(lambda: Comparison(Indicators(x), settings).ccfis(taxon, rng))


def growth():
    usual = three_ccfis()
    print(f"Three CCFIs at N = 650, k = 5, B = 100: {usual * 1e3:.2f} ms")
    for name, base in ("n", 650), ("k", 5), ("samples", 100):
        ratios = [f"{f}×: {three_ccfis(**{name: base * f}) / usual:.1f}" for f in (2, 5, 10)]
        print(f"  {name} at {', '.join(ratios)}")


def stages():
    x, taxon = example()
    data = Indicators(x)
    population = populations.categorical(data, taxon)
    seeds = populations.comparison_seeds(np.random.default_rng(0), BLOCK)
    samples = population.draw(seeds)

    def curves(*procedures):
        return partial(Procedures(data, Settings(procedures=procedures)).curves, samples)

    def microseconds(work, count=1):
        return seconds(lambda: [work() for _ in range(20)], budget=0.5) * 1e6 / (20 * count)

    pairs = microseconds(curves("mambac_pairs", "maxeig_triplets"), BLOCK)
    each = microseconds(curves("mambac_pairs", "maxeig_each"), BLOCK)
    print("Microseconds for one comparison sample")
    print(f"  draws {microseconds(partial(population.draw, seeds), BLOCK):.1f}")
    print(f"  ordering, products and running sums {pairs:.1f}; eigenvalues {each - pairs:.1f}")
    print(f"  L-Mode's scores and density {microseconds(curves('lmode'), BLOCK):.1f}")
    comparison = Comparison(data, Settings())
    simulated = comparison.simulate(population, seeds)
    print("Microseconds for one categorical population")
    print(f"  fitting it {microseconds(partial(populations.categorical, data, taxon)):.0f}")
    print(f"  the three fits to its curves {microseconds(partial(comparison.fit, simulated)):.0f}")
    ranked = microseconds(lambda: Comparison(Indicators(x), Settings()))
    print(f"Microseconds for the data's ranks and curves: {ranked:.0f}")


def instructions():
    print("Instructions on vector registers (x86: zmm or ymm; Arm: .4s)")
    kernels = (
        sampling.draw_mixture,
        sorted_curves.single_input_curves,
        lmode.lmode_curves,
        nearest.nearest_fit,
        copula.fit_copula,
    )
    for kernel in kernels:
        # Code from the cache cannot be inspected, so compile it again.
        compiled = numba.njit(kernel.signature, error_model="numpy")(kernel.__wrapped__)
        assembly = compiled.inspect_asm(compiled.signatures[0])
        counts = {
            kind: len(re.findall(f"{kind}.*\n", assembly)) for kind in ("zmm", "ymm", r"\.4s")
        }
        print(f"  {kernel.__name__}:", ", ".join(f"{n} {kind}" for kind, n in counts.items() if n))


def main():
    print(machine())
    growth()
    stages()
    instructions()


if __name__ == "__main__":
    main()
