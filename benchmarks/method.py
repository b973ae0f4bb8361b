"""How the method's cost grows, where it goes, and whether the kernels use vector instructions.

python -m benchmarks.method

With NUMBA_CPU_NAME=haswell and an empty NUMBA_CPU_FEATURES, an AVX-512 machine shows AVX2.
"""

import re
from functools import partial

import numba
import numpy as np

from benchmarks.timing import example, machine, seconds
from taxosim.taxometrics.method import populations
from taxosim.taxometrics.method.ccfi import DataCurves
from taxosim.taxometrics.method.indicators import Indicators
from taxosim.taxometrics.method.kernels import copula, lmode, nearest, sampling, sorted_curves
from taxosim.taxometrics.method.procedures import all_curves
from taxosim.taxometrics.method.settings import Settings

BLOCK = 20
KERNELS = (
    sampling.draw_mixtures,
    sorted_curves.single_input_curves,
    lmode.lmode_curves,
    nearest.nearest_fits,
    copula.fit_mixtures,
)
REGISTERS = {
    "AVX-512": r"v(?:add|sub|mul|div|fn?m)\w*ps.*zmm",
    "AVX2": r"v(?:add|sub|mul|div|fn?m)\w*ps.*ymm",
    "NEON": r"f(?:add|sub|mul|div|ml[as]).*\.4s",
}


def three_ccfis(n=650, k=5, samples=100):
    x, taxon = example(n, k)
    settings, rng = Settings(comparison_samples=samples), np.random.default_rng(0)

    def work():
        drawn = DataCurves(Indicators(x), settings)
        return drawn.ccfis(drawn.simulate_both(taxon, rng))

    return seconds(work)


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
        return partial(all_curves, samples, data, Settings(procedures=procedures))

    def microseconds(work, count=1):
        return seconds(lambda: [work() for _ in range(20)], budget=0.5) * 1e6 / (20 * count)

    pairs = microseconds(curves("mambac_pairs", "maxeig_triplets"), BLOCK)
    each = microseconds(curves("mambac_pairs", "maxeig_each"), BLOCK)
    print("Microseconds for one comparison sample")
    print(f"  draws {microseconds(partial(population.draw, seeds), BLOCK):.1f}")
    print(f"  ordering, products and running sums {pairs:.1f}; eigenvalues {each - pairs:.1f}")
    print(f"  L-Mode's scores and density {microseconds(curves('lmode'), BLOCK):.1f}")
    comparison = DataCurves(data, Settings())
    simulated = comparison.simulate(population, seeds)
    taxa = data.classify(np.linspace(0.025, 0.975, 39))
    print("Microseconds for one categorical population")
    print(f"  fitting it {microseconds(partial(populations.categorical, data, taxa), 39):.0f}")
    print(f"  the three fits to its curves {microseconds(partial(comparison.fit, simulated)):.0f}")
    ranked = microseconds(lambda: DataCurves(Indicators(x), Settings()))
    print(f"Microseconds for the data's ranks and curves: {ranked:.0f}")


def instructions():
    print("Arithmetic instructions on whole vector registers")
    for kernel in KERNELS:
        # Code from the cache cannot be inspected, so compile it again.
        compiled = numba.njit(kernel.signature, error_model="numpy")(kernel.__wrapped__)
        assembly = compiled.inspect_asm(compiled.signatures[0])
        counts = {name: len(re.findall(pattern, assembly)) for name, pattern in REGISTERS.items()}
        print(f"  {kernel.__name__}:", ", ".join(f"{n} {name}" for name, n in counts.items() if n))


def main():
    print(machine())
    growth()
    stages()
    instructions()


if __name__ == "__main__":
    main()
