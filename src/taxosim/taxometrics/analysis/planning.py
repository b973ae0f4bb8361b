"""``taxosim.power``: the verdict's error rates at planned sample sizes."""

import os
from collections import Counter
from contextlib import closing
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from taxosim.clusters import usable_cores
from taxosim.options import takes
from taxosim.pages.folder import Files, check_folder, replacing
from taxosim.pages.formats import render
from taxosim.pages.tables import Layout
from taxosim.progress import Progress
from taxosim.taxometrics.analysis.artificial import generate
from taxosim.taxometrics.analysis.options import PowerOptions
from taxosim.taxometrics.method.assessment import Setup, assess
from taxosim.taxometrics.method.ccfi import prepare
from taxosim.taxometrics.method.classifier.evidence import Evidence
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.profile import profile_base_rates
from taxosim.taxometrics.method.settings import ProfileOptions, Settings

_OUTCOMES = ("correct", "ambiguous", "wrong")
_FILES = Files(".taxosim-power.json", ("sample_size.csv", "sample_size.pdf", "sample_size.png"))


@takes(PowerOptions)
def power(options: PowerOptions) -> pd.DataFrame:
    """How often would the verdict be right, at the sample sizes that you plan?

    It simulates the taxon that the options describe, and a dimension with the same correlations.

    Returns
    -------
    pandas.DataFrame
        A row for each ``n`` and ``structure``, with the percentages of verdicts that are
        ``correct``, ``ambiguous`` and ``wrong``, and their Monte Carlo errors.

    Raises
    ------
    InputError
        If an option is out of range.

    Examples
    --------
    >>> table = taxosim.power(n=[600], validity=2.5, samples=10)
    >>> table.structure.tolist(), table.wrong.tolist()
    (['categorical', 'dimensional'], [0.0, 0.0])
    """
    if options.out is not None:
        check_folder(options.out, _FILES)
    kinds = [options.of(*each) for each in product(("categorical", "dimensional"), options.sizes)]
    for kind in kinds:
        generate(**asdict(kind))  # what cannot be generated is refused before the long work
    seeds = np.random.default_rng(options.seed).integers(2**63, size=options.samples).tolist()
    settings = Settings(comparison_samples=options.comparison_samples)
    prepare(settings, cores=usable_cores())
    rows: list[dict[str, Any]] = []
    total = len(kinds) * len(seeds)
    with closing(Progress("Simulating", visible=options.progress, delay=2)) as progress:
        for kind in kinds:
            counts: Counter[str] = Counter()
            for seed in seeds:
                x = generate(**asdict(kind) | {"seed": seed}).drop(columns="group")
                label = _verdict(x.to_numpy(float), settings, seed)
                counts[{kind.structure: "correct", "ambiguous": label}.get(label, "wrong")] += 1
                progress.update(len(rows) * len(seeds) + counts.total(), total)
            rows.append({"n": kind.n, "structure": kind.structure, **_percentages(counts)})
        progress.finish(total, total)
    table = pd.DataFrame(rows).sort_values(["n", "structure"], ignore_index=True)
    table.attrs["layout"] = Layout(
        title="The verdicts to expect",
        keys=("n", "structure"),
        counts=("samples",),
        statistics=dict.fromkeys(_OUTCOMES, "%"),
    )
    if options.out is not None:
        _save(table, options.out)
    return table


def _verdict(x: Floats, settings: Settings, seed: int) -> str:
    """That of ``analyze`` with its default profile."""
    usual = ProfileOptions()
    rates = profile_base_rates(usual.profile_low, usual.profile_high, usual.profile_points)
    # The data were drawn from this seed itself.
    rng = np.random.default_rng([seed, 1])
    setup = Setup(x=x, settings=settings, profile=rates)
    return assess(setup, rng, evidence=Evidence(x, quick=True)).verdict.label


def _percentages(counts: Counter[str]) -> dict[str, float]:
    found: dict[str, float] = {"samples": counts.total()}
    for name in _OUTCOMES:
        found[name] = share = 100 * counts[name] / counts.total()
        found[f"{name}_mcse"] = (share * (100 - share) / counts.total()) ** 0.5
    return found


def _save(table: pd.DataFrame, folder: str | os.PathLike[str]) -> None:
    from taxosim.pages.figures import save_figure
    from taxosim.taxometrics.figures import planning_figure

    figure = planning_figure(table)
    with replacing(folder, _FILES) as scratch:
        (scratch / "sample_size.csv").write_bytes(render(table, "csv").encode())
        for ending in ("pdf", "png"):
            save_figure(figure, scratch / f"sample_size.{ending}")
