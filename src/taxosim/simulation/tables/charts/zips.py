"""Morris, White and Crowther's zip plot: intervals, ranked by how nearly they miss the truth."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from taxosim.pages.tables import with_error
from taxosim.simulation.tables.charts.arrangement import PAGE_MM, Arrangement
from taxosim.simulation.tables.charts.labels import legend_of, mark, thin
from taxosim.simulation.tables.estimates import Floats

INTERVALS_DRAWN = 400
_MOST_ROWS, _MOST_ALONE = 6, 24
_LOOKS = {"covers": "#A9CFE8", "misses": "#A03E00"}


def zips(shown: Arrangement) -> tuple[Figure, str]:
    """A row for each condition, with all its methods. Each line's detail is from ``ranked``."""
    methods, keys = shown.choice.colour, [*shown.choice.panels, *shown.choice.x]
    conditions = shown.levels(keys)
    kept = set(thin(conditions, _MOST_ROWS if methods else _MOST_ALONE))
    lines = {shown.of(x, [*keys, *methods]): x for x in shown.lines if shown.of(x, keys) in kept}
    width = shown.choice.width or (PAGE_MM if len(lines) > 2 else None)
    choice = replace(shown.choice, panels=[*keys, *methods], colour=[], width=width)
    shown = replace(shown, lines=list(lines.values()), choice=choice)
    figure, panels, room = shown.grid(2.0, across=methods or None, sharey=True)
    firsts = {panel.levels[: len(keys)]: panel.axes for panel in panels}
    for axes, levels, *_ in panels:
        (lower, upper), coverage = lines[levels].detail, lines[levels].row.estimate("coverage")
        centiles, covers = (
            100 * (np.arange(lower.size) + 0.5) / lower.size,
            (lower <= 0) & (upper >= 0),
        )
        thickness = min(max(120 / (lower.size or 1), 0.5), 3)
        for which, color in zip((covers, ~covers), _LOOKS.values(), strict=True):
            axes.hlines(
                centiles[which],
                lower[which],
                upper[which],
                color=color,
                linewidth=thickness,
                rasterized=True,
            )
        mark(axes, x=0, y=shown.table.ideal("coverage"))
        words = with_error(coverage.value, coverage.mcse) or "no interval"
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
        axes.text(0.5, 0.04, words, ha="center", size="small", bbox=box, transform=axes.transAxes)
        axes.set_ylim(0, 100)
        axes.locator_params("x", nbins=max(2, min(int(room * 3), 5)))
        if axes is not (first := firsts[levels[: len(keys)]]):
            axes.sharex(first)
    some = f"{len(kept)} of {len(conditions):,} conditions" if len(kept) < len(conditions) else ""
    figure.supxlabel("interval − true value" + (f" ({some})" if some else ""))
    figure.supylabel("centile of the distance from the truth")
    legend_of(figure, list(_LOOKS), [{"color": color, "linewidth": 4} for color in _LOOKS.values()])
    return figure, (
        "Each line is a sample's interval, ranked by the distance of its middle from the truth "
        f"in half-widths; at most {INTERVALS_DRAWN} evenly spaced ranks are drawn. The numbers are "
        "the coverage in percent, ± its Monte Carlo error."
        + f" Only {some} are shown, evenly spread."
        * bool(some)
    )


def ranked(limits: Floats) -> Floats:
    """Some of the limits less the truth, (2, samples), from the safest to the worst miss."""
    # A one-sided interval is drawn a little beyond all finite limits.
    reach = 1.1 * np.abs(limits[np.isfinite(limits)]).max(initial=0) or 1.0
    lower, upper = limits = np.clip(limits, -reach, reach)
    with np.errstate(all="ignore"):
        order = np.argsort(np.nan_to_num(np.abs(upper + lower) / (upper - lower)))
    return limits[:, order[thin(range(order.size), INTERVALS_DRAWN)]]
