"""What taxometrics adds to a run's report: the comparison with the paper, and example profiles."""

from collections.abc import Iterator, Sequence

import numpy as np

from taxosim.pages.figures import COLORS, GREY, panels
from taxosim.simulation.report.page import Overview, Supplement
from taxosim.simulation.runs import Run
from taxosim.simulation.tables.charts.labels import add_legend, mark
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import Chart
from taxosim.taxometrics.method.profile import smooth_profile
from taxosim.taxometrics.published.comparison import compare_sources

EXAMPLES = 4
"""Of each structure: the first that are done, so that none is picked for its looks."""
_AXIS = "comparison_base_rate"


def beside_the_paper(sources: Sequence[tuple[Run, Source]]) -> Iterator[Overview]:
    comparison = compare_sources(sources)
    if tables := [frame for frame in (comparison.figures, comparison.claims) if len(frame)]:
        yield Overview("Comparison with the paper", comparison.warnings, tables)


def example_profiles(source: Source) -> Iterator[Chart]:
    variable = source.variables.get("profile")
    if variable is None or list(variable.dims) != ["procedure", _AXIS] or not source.done.any():
        return
    structures = np.full(source.done.size, "", dtype=object)
    if "structure" in source.variables:
        structures = source.read("structure", {})
    samples = [
        int(sample)
        for structure in sorted(set(structures[source.done]))[:3]
        for sample in np.flatnonzero(source.done & (structures == structure))[:EXAMPLES]
    ]
    procedures = list(variable.dims["procedure"])
    procedure = "mean" if "mean" in procedures else procedures[0]
    profiles = source.stored.read("profile", (procedures.index(procedure),))[samples]
    rates = np.array(variable.dims[_AXIS], dtype=float)
    figure, grid = panels(len(samples), columns=EXAMPLES, height=1.9, sharex=True, sharey=True)
    for axes, sample, profile in zip(grid, samples, profiles, strict=True):
        axes.plot(rates, profile, ".", color=GREY, label="CCFI")
        if np.isfinite(profile).all():
            x, y = smooth_profile(rates, profile)
            axes.plot(x, y, color=COLORS[0], label="smoothed")
            axes.plot(x[y.argmax()], y.max(), "v", color=COLORS[1], markersize=7, label="peak")
        if structures[sample] == "categorical" and "base_rate" in source.parameters:
            true_rate = source.read("base_rate", {})[sample]
            axes.axvline(true_rate, color=COLORS[2], linestyle="--", label="true base rate")
        mark(axes, y=0.5)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        axes.set(title=f"{structures[sample]} sample {sample}".strip(), xlim=(0, 1), ylim=(0, 1))
    figure.supxlabel("base rate of the categorical comparison data")
    figure.supylabel("CCFI")
    add_legend(figure, grid[0])
    caption = (
        f"The profiles (procedure = {procedure}) of the first samples of each structure. "
        "The peak of the smoothed profile estimates the base rate."
    )
    yield Chart("profiles", "Example CCFI profiles", caption, figure)


SUPPLEMENT = Supplement(beside_the_paper, example_profiles)
