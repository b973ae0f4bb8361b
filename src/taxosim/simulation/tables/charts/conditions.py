"""Figures of a table's statistics across its conditions. Each returns what its caption adds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxosim.pages.figures import GREY, style_of
from taxosim.pages.tables import Layout, largest_errors
from taxosim.simulation.tables.charts.arrangement import ALONG, Arrangement, Levels
from taxosim.simulation.tables.charts.grid import Panel, grid
from taxosim.simulation.tables.charts.labels import LETTERS, entry, legend_of, mark, wrapped
from taxosim.simulation.tables.estimates import REACH, Floats
from taxosim.text import first_few

_INTERVALS = "are 95% Monte Carlo intervals."
_MOST_TICKS = 12


def lines(shown: Arrangement) -> tuple[Figure, str]:
    figure, panels, room = grid(shown, 2.1 if len(shown.choice.measures) < 3 else 1.6, sharey=True)
    along = ALONG in shown.choice.panels
    for panel, places, values, errors in _values(shown, panels):
        keys = [str(panel.levels[-1].label)] if along else shown.choice.x
        x = _positions(shown, panel, keys, places, room, labelled=along or panel.bottom)
        step = np.diff(x).min() if len(x) > 1 else 1
        for at, offset in enumerate(_offsets(len(values), min(0.05 * len(values), 0.3) * step)):
            small = {} if room > 1.2 else {"markersize": 2.2, "linewidth": 0.7}
            look = style_of(at, **small)
            panel.axes.plot(x + offset, values[at], **look)
            reach = values[at] - REACH * errors[at], values[at] + REACH * errors[at]
            panel.axes.vlines(x + offset, *reach, color=look["color"], linewidth=0.6)
        mark(panel.axes, y=shown.table.ideal(panel.measure))
        if along:
            panel.axes.set_xlabel(wrapped(shown.name(keys[0]), room))
    _label(shown, figure, panels, "" if along else _names(shown, shown.choice.x))
    pooled = " Each panel pools the variables of the others." if along else ""
    return figure, f"Bars {_INTERVALS}{pooled}"


def lollipop(shown: Arrangement) -> tuple[Figure, str]:
    choice = shown.choice
    marks = len(shown.levels(choice.x)) * (len(shown.levels(choice.colour)) + 0.6)
    figure, panels, room = grid(shown, 0.9 + 0.1 * marks, sharex=True)
    for panel, places, values, errors in _values(shown, panels):
        axes, y, ideal = panel.axes, np.arange(len(places)), shown.table.ideal(panel.measure)
        size = float(
            np.clip(
                55 * axes.get_position().height * figure.get_figheight() / marks,
                1.8,
                min(4, 4.5 * room),
            )
        )
        for at, offset in enumerate(_offsets(len(values), 0.8)):
            look = style_of(at, linestyle="", markersize=size)
            reach = values[at] - REACH * errors[at], values[at] + REACH * errors[at]
            axes.hlines(y + offset, ideal or 0, values[at], color=look["color"], linewidth=0.4)
            axes.hlines(y + offset, *reach, color=look["color"], linewidth=size / 2.5, alpha=0.6)
            axes.plot(values[at], y + offset, **look)
        axes.set_yticks(y, [wrapped(shown.text(choice.x, each, bare=True), 1.6) for each in places])
        axes.set_ylim(len(places) - 0.5, -0.5)
        axes.tick_params(labelbottom=panel.bottom, left=False)
        axes.locator_params("x", nbins=max(2, min(int(room * 2.5), 6)))
        mark(axes, x=ideal or 0)
        if panel.bottom and choice.measures[1:]:
            axes.set_xlabel(wrapped(shown.heading(panel.measure), room))
    if not choice.measures[1:]:
        figure.supxlabel(wrapped(shown.heading(choice.measures[0]), figure.get_figwidth()))
    figure.supylabel(_names(shown, choice.x))
    _legend(shown, figure, linestyle="")
    return figure, f"Thick lines {_INTERVALS}"


def nested(shown: Arrangement) -> tuple[Figure, str]:
    """All conditions along one axis, the last variable changing fastest."""
    keys = shown.choice.x
    height = 2.2 if len(shown.choice.measures) < 3 else 1.3
    figure, panels, room = grid(shown, height, below=0.3 * len(keys) + 0.05, across=(), sharey=True)
    for panel, places, values, errors in _values(shown, panels):
        edges = np.repeat(np.arange(len(places) + 1), 2)[1:-1]
        for at, offset in enumerate(_offsets(len(values), 0.8)):
            look, (y, reach) = style_of(at), np.repeat([values[at], REACH * errors[at]], 2, axis=1)
            panel.axes.plot(
                edges, y, **style_of(at, marker="", linewidth=0.9 if len(places) < 60 else 0.6)
            )
            panel.axes.fill_between(
                edges, y - reach, y + reach, color=look["color"], alpha=0.15, linewidth=0
            )
            every = -(-len(places) // 16)
            some = np.arange(at * every // len(values), len(places), every)
            panel.axes.plot(some + 0.5 + offset, values[at][some], **style_of(at, linestyle=""))
        panel.axes.set(xlim=(0, len(places)), xticks=[])
        mark(panel.axes, y=shown.table.ideal(panel.measure))
    _loops(shown, figure.add_subplot(panels[0].axes.get_gridspec()[-1, :]), room)  # type: ignore[index]
    _label(shown, figure, panels, "")
    figure.align_ylabels()
    return figure, f"The lowest panel spells out the {len(places):,} conditions. Bands {_INTERVALS}"


def _loops(shown: Arrangement, axes: Axes, room: float) -> None:
    """One staircase for each variable, under a list of its levels."""
    keys = shown.choice.x
    places = shown.levels(keys)
    for depth, key in enumerate(keys):
        levels = {level: rank for rank, (level,) in enumerate(shown.levels([key]))}
        ranks = np.array([levels[place[depth]] for place in places])
        axes.stairs(0.45 * ranks / max(len(levels) - 1, 1) - depth, baseline=None, color=GREY)
        texts = [shown.text([key], (level,), bare=True) for level in levels]
        most = max(int(LETTERS * room - len(shown.name(key)) - 16) // (max(map(len, texts)) + 2), 2)
        words = ": ".join(filter(None, [shown.name(key), first_few(texts, most)]))
        axes.text(0, 0.52 - depth, words, fontsize="small", va="bottom", clip_on=True)
    axes.set(xlim=(0, len(places)), ylim=(0.9 - len(keys), 1))
    axes.set_axis_off()


def heat(shown: Arrangement) -> tuple[Figure, str]:
    """The shades go one way only, so that they read in grey."""
    choice, rows = shown.choice, shown.levels(shown.choice.colour)
    figure, panels, room = grid(shown, 0.9 + 0.24 * len(rows))
    drawn, largest = list(_values(shown, panels)), {}
    for measure in choice.measures:
        own = [each for each in drawn if each[0].measure == measure]
        ideal = shown.table.ideal(measure)
        seen = pd.Series(
            np.concatenate(
                [*(values.ravel() for *_, values, _ in own), [] if ideal is None else [ideal]]
            )
        )
        margin = 0.02 * (seen.max() - seen.min())
        largest[measure] = pd.Series(np.concatenate([errors.ravel() for *_, errors in own]))
        # Three digits of the range, but none that the errors do not bear out.
        step = np.nanmax([(seen.max() - seen.min()) / 200, largest[measure].median() / 2, 1e-9])
        digits = max(0, -int(np.floor(np.log10(step))))
        for panel, places, values, _ in own:
            axes = panel.axes
            mesh = axes.pcolormesh(
                np.arange(len(places) + 1) - 0.5,
                np.arange(len(rows) + 1) - 0.5,
                values,
                cmap="cividis",
                vmin=seen.min() - margin,
                vmax=seen.max() + margin,
            )
            texts = {
                at: f"{x:z.{digits}f}".replace("-", "−")
                for at, x in np.ndenumerate(values)
                if x == x
            }
            longest = max(map(len, texts.values()), default=0)
            tall = axes.get_position().height * figure.get_figheight() / len(rows) > 0.1
            if tall and (longest + 0.5) * len(places) < 1.1 * LETTERS * (
                room - 1 / len(own) ** 0.5
            ):
                for (row, column), text in texts.items():
                    shade = (
                        "white"
                        if values[row, column] < 0.45 * seen.min() + 0.55 * seen.max()
                        else "black"
                    )
                    axes.text(
                        column,
                        row,
                        text,
                        ha="center",
                        va="center",
                        color=shade,
                        size="small",
                        in_layout=False,
                    )
            _ticks(
                axes,
                [shown.text(choice.x, each, bare=True) for each in places],
                room,
                labelled=panel.bottom,
            )
            axes.set_yticks(
                range(len(rows)),
                [wrapped(shown.text(choice.colour, x, bare=True), 1.5) for x in rows],
            )
            axes.set_ylim(len(rows) - 0.5, -0.5)
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        bar = figure.colorbar(
            mesh, ax=[each[0].axes for each in own], location="top", aspect=30, shrink=0.8, pad=0.04
        )
        bar.set_label(wrapped(shown.heading(measure), 0.7 * figure.get_figwidth()))
        if ideal is not None:
            bar.ax.axvline(ideal, color="white", linewidth=3)
            bar.ax.axvline(ideal, color="black", linewidth=1, linestyle=":")
    figure.supxlabel(_names(shown, choice.x))
    figure.supylabel(_names(shown, choice.colour))
    units = {measure: shown.unit(measure) for measure in largest}
    return figure, largest_errors(largest, Layout(statistics=units, words=shown.words))


def _values(
    shown: Arrangement, panels: Sequence[Panel]
) -> Iterator[tuple[Panel, list[Levels], Floats, Floats]]:
    """For each panel: the levels of its axis, and the values and errors, (colours, levels)."""
    choice, own, places = shown.choice, defaultdict(list), defaultdict(set)
    colours = {levels: at for at, levels in enumerate(shown.levels(choice.colour))}
    for line in shown.lines:
        own[shown.of(line, choice.panels)].append(line)
        places[line.keys.get(ALONG)].add(shown.of(line, choice.x))
    for panel in panels:
        axis = sorted(places[own[panel.levels][0].keys.get(ALONG)])
        columns = {levels: at for at, levels in enumerate(axis)}
        found = np.full((2, len(colours), len(axis)), np.nan)
        for line in (line for line in own[panel.levels] if panel.measure in line.row.statistics):
            estimate, row = line.row.estimate(panel.measure), colours[shown.of(line, choice.colour)]
            found[:, row, columns[shown.of(line, choice.x)]] = estimate.value, estimate.mcse
        found[np.isinf(found)] = np.nan
        yield panel, axis, found[0], found[1]


def _offsets(count: int, span: float) -> Floats:
    """Methods stand beside each other, so that none hides another."""
    return (np.arange(count) - (count - 1) / 2) * span / count


def _positions(
    shown: Arrangement,
    panel: Panel,
    keys: Sequence[str],
    places: Sequence[Levels],
    room: float,
    *,
    labelled: bool,
) -> Floats:
    """Levels are evenly spaced, unless they are too many numbers to name each."""
    labels = [level.label for levels in places for level in levels]
    numbers = np.array([np.nan if isinstance(x, str) else x for x in labels], dtype=float)
    if (
        len(places) == numbers.size > _MOST_TICKS
        and np.isfinite(numbers).all()
        and (np.diff(numbers) > 0).all()
    ):
        panel.axes.tick_params(labelbottom=labelled)
        return numbers
    _ticks(
        panel.axes, [shown.text(keys, each, bare=True) for each in places], room, labelled=labelled
    )
    return np.arange(len(places), dtype=float)


def _ticks(axes: Axes, texts: Sequence[str], room: float, *, labelled: bool) -> None:
    look: dict[str, Any] = {}
    each = 0.9 * room / len(texts)
    parts = [wrapped(text, each).split("\n") for text in texts]
    if any(own[2:] or max(map(len, own)) + 1 > LETTERS * each for own in parts):
        look, each = (
            {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            if each > 0.2
            else {"rotation": 90},
            1.3,
        )
    axes.set_xticks(range(len(texts)), [wrapped(text, each) for text in texts], **look)
    axes.set_xlim(-0.5, len(texts) - 0.5)
    axes.tick_params(labelbottom=labelled)


def _names(shown: Arrangement, keys: Sequence[str]) -> str:
    return wrapped(", ".join(filter(None, map(shown.name, keys))), 3)


def _label(shown: Arrangement, figure: Figure, panels: Sequence[Panel], below: str) -> None:
    """The measures at the left, and the legend. No axis follows an interval past 100%."""
    lefts = [panel for panel in panels if panel.left]
    alone = len(lefts) > 1 and not shown.choice.measures[1:]
    for panel in lefts:
        heading, (low, high) = shown.heading(panel.measure), panel.axes.get_ylim()
        if not alone:
            panel.axes.set_ylabel(wrapped(heading, 0.75 * figure.get_figheight() / len(lefts)))
        if shown.unit(panel.measure) == "%" and shown.table.ideal(panel.measure) != 0:
            panel.axes.set_ylim(max(low, -(high - low) / 30), min(high, 100 + (high - low) / 30))
    if alone:
        figure.supylabel(heading)
    if below:
        (panels[-1].axes.set_xlabel if len(lefts) == len(panels) else figure.supxlabel)(below)
    _legend(shown, figure)


def _legend(shown: Arrangement, figure: Figure, **look: Any) -> None:
    keys = shown.choice.colour
    texts = [entry(shown.text(keys, levels)) for levels in shown.levels(keys)]
    if texts[1:]:
        legend_of(figure, texts, [style_of(at, **look) for at in range(len(texts))])
