"""Morris, White and Crowther's zip plot: intervals, ranked by how nearly they miss the truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from taxosim.pages.tables import with_error
from taxosim.simulation.tables.charts.arrangement import Arrangement, Levels
from taxosim.simulation.tables.charts.grid import grid
from taxosim.simulation.tables.charts.labels import legend_of, mark
from taxosim.simulation.tables.estimates import Floats

INTERVALS_DRAWN = 400
_MOST_ROWS, _MOST_ALONE = 6, 24
_LOOKS = {"covers": "#A9CFE8", "misses": "#A03E00"}
_BOX = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}


def zips(shown: Arrangement) -> tuple[Figure, str]:
    """A row for each condition, with all its methods. Each line's detail is from ``ranked``."""
    methods, keys = shown.choice.colour, [*shown.choice.panels, *shown.choice.x]
    conditions = shown.levels(keys)
    kept = _varied(conditions, _MOST_ROWS if methods else _MOST_ALONE)
    lines = {shown.of(x, [*keys, *methods]): x for x in shown.lines if shown.of(x, keys) in kept}
    choice = replace(shown.choice, panels=[*keys, *methods], colour=[])
    shown = replace(shown, lines=list(lines.values()), choice=choice)
    figure, panels, room = grid(shown, 1.8, across=methods or None, sharey=True)
    for axes, levels, *_ in panels:
        beside = [x.detail for own, x in lines.items() if own[: len(keys)] == levels[: len(keys)]]
        sizes = np.abs(np.hstack(beside)).ravel()
        # A few wild intervals must not squeeze all the others.
        reach = 1.15 * float(np.quantile([*sizes[np.isfinite(sizes)], 0], 0.99)) or 1.0
        lower, upper = lines[levels].detail
        centiles = 100 * (np.arange(lower.size) + 0.5) / lower.size
        covers, thickness = (lower <= 0) & (upper >= 0), min(max(90 / (lower.size or 1), 0.4), 3)
        for which, color in zip((covers, ~covers), _LOOKS.values(), strict=True):
            x = np.clip([lower, upper, centiles * np.nan], -2 * reach, 2 * reach).T[which].ravel()
            y = centiles[which].repeat(3)
            axes.plot(x, y, color=color, linewidth=thickness, solid_capstyle="butt")
        mark(axes, x=0, y=shown.table.ideal("coverage"))
        coverage = lines[levels].row.estimate("coverage")
        words = with_error(coverage.value, coverage.mcse) or "no interval"
        axes.text(0.5, 0.04, words, ha="center", size="small", bbox=_BOX, transform=axes.transAxes)
        tick = float(f"{0.6 * reach:.1g}")
        axes.set(xlim=(-reach, reach), ylim=(0, 100))
        axes.set_xticks(ticks := [-tick, 0, tick] if room > 1 else [-tick, tick])
        axes.set_xticklabels([f"{each:g}".replace("-", "−") for each in ticks])
    some = f"{len(kept)} of {len(conditions):,} conditions" if len(kept) < len(conditions) else ""
    figure.supxlabel(f"interval − true value ({some})" if some else "interval − true value")
    figure.supylabel("centile of the distance from the truth")
    legend_of(figure, list(_LOOKS), [{"color": color, "linewidth": 4} for color in _LOOKS.values()])
    return figure, (
        "Each line is a sample's interval, ranked by the distance of its middle from the truth "
        f"in half-widths; at most {INTERVALS_DRAWN} evenly spaced ranks are drawn, and the longest "
        "may pass the edge. The numbers are the coverage in percent, ± its Monte Carlo error."
        + (f" Only {some} are shown, chosen by their levels alone." if some else "")
    )


def ranked(limits: Floats) -> Floats:
    """Some of the limits less the truth, (2, samples), from the safest to the worst miss."""
    # A one-sided interval is ranked as if it ended a little beyond all finite limits.
    reach = 1.1 * np.abs(limits[np.isfinite(limits)]).max(initial=0) or 1.0
    lower, upper = np.clip(limits, -reach, reach)
    with np.errstate(all="ignore"):
        order = np.argsort(np.nan_to_num(np.abs(upper + lower) / (upper - lower)))
    places = np.linspace(0, order.size - 1, min(INTERVALS_DRAWN, order.size))
    return limits[:, order[places.round().astype(int)]]


def _varied(conditions: Sequence[Levels], most: int) -> set[Levels]:
    """Each next condition is the one whose levels have been shown least."""
    kept, seen = set[Levels](), Counter[object]()
    for _ in range(min(most, len(conditions))):
        others = (each for each in conditions if each not in kept)
        kept.add(best := min(others, key=lambda each: sum(seen[x] for x in enumerate(each))))
        seen.update(enumerate(best))
    return kept
