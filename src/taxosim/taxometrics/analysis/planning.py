"""``taxosim.power``: the verdict's error rates at planned sample sizes."""

import os
from dataclasses import asdict, replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxosim.clusters import Where
from taxosim.options import takes
from taxosim.pages.folder import Files, check_folder, replacing
from taxosim.pages.formats import render
from taxosim.pages.tables import Layout
from taxosim.simulation.tables.estimates import percentage
from taxosim.taxometrics.analysis.artificial import generate
from taxosim.taxometrics.analysis.options import GenerateOptions, PowerOptions
from taxosim.taxometrics.analysis.parallel import Workers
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
    where, cases = Where(workers=options.workers), max(options.sizes)
    prepare(settings, cores=where.local_workers)
    outcome, items = partial(_outcome, settings), list(product(kinds, seeds))
    with (
        Workers(where, cases=cases, indicators=kinds[0].k) as workers,
        workers.stage("Simulating", items=len(items), visible=options.progress) as run,
    ):
        found = np.reshape(list(run(outcome, items)), (len(kinds), -1))
    rows = [
        {"n": kind.n, "structure": kind.structure, **_percentages(own)}
        for kind, own in zip(kinds, found, strict=True)
    ]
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


def _outcome(settings: Settings, item: tuple[GenerateOptions, int]) -> str:
    kind, seed = item
    x = generate(**asdict(replace(kind, seed=seed))).drop(columns="group")
    label = _verdict(x.to_numpy(float), settings, seed)
    return {kind.structure: "correct", "ambiguous": label}.get(label, "wrong")


def _verdict(x: Floats, settings: Settings, seed: int) -> str:
    """That of ``analyze`` with its default profile."""
    usual = ProfileOptions()
    rates = profile_base_rates(usual.profile_low, usual.profile_high, usual.profile_points)
    # The data were drawn from this seed itself.
    rng = np.random.default_rng([seed, 1])
    setup = Setup(x=x, settings=settings, profile=rates)
    return assess(setup, rng, evidence=Evidence(x, quick=True)).verdict.label


def _percentages(outcomes: NDArray[np.str_]) -> dict[str, float]:
    found: dict[str, float] = {"samples": len(outcomes)}
    for name in _OUTCOMES:
        share = percentage(outcomes == name)
        found |= {name: share.value, f"{name}_mcse": share.mcse}
    return found


def _save(table: pd.DataFrame, folder: str | os.PathLike[str]) -> None:
    from taxosim.pages.figures import save_figure
    from taxosim.taxometrics.figures import planning_figure

    figure = planning_figure(table)
    with replacing(folder, _FILES) as scratch:
        (scratch / "sample_size.csv").write_bytes(render(table, "csv").encode())
        for ending in ("pdf", "png"):
            save_figure(figure, scratch / f"sample_size.{ending}")
