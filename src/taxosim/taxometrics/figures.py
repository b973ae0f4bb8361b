"""The usual figures of a taxometric analysis: curves, CCFI profiles, and other choices."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from taxosim.pages.figures import COLORS, GREY, WIDTH, figure_style, panels
from taxosim.taxometrics.method.curves import CurveSet
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.populations import STRUCTURES
from taxosim.taxometrics.method.procedures import PROCEDURES, TITLES
from taxosim.taxometrics.method.profile import smooth_profile
from taxosim.taxometrics.method.verdict import LOWER, UPPER

_COLORS = (COLORS[1], COLORS[0], *COLORS[2:])
"""Of the ``STRUCTURES``, in their order."""
_MOST_POINTS = 600
_MOST_COLORS = 6
_BINS = 25


@figure_style()
def comparison_figure(
    observed: CurveSet, simulated: Mapping[str, CurveSet], base_rate: float | None = None
) -> Figure:
    """A row for each procedure and a column for each population: ``categorical``,
    ``dimensional``, ``skewed``. The data's curve lies over the middle 50% and the extremes of
    that population's samples. Panels of curves are averaged. ``base_rate`` is the taxon's.
    """
    shown = {each: _COLORS[at] for at, each in enumerate(STRUCTURES) if each.name in simulated}
    figure = Figure(figsize=(WIDTH, 2.1 * len(observed) + 0.6))
    grid = figure.subplots(len(observed), len(shown), squeeze=False, sharex="row", sharey="row")
    titles = [PROCEDURES[key].title for key in observed]
    for row, (key, curves) in zip(grid, observed.items(), strict=True):
        procedure = PROCEDURES[key]
        for axes, (structure, color) in zip(row, shown.items(), strict=True):
            samples = simulated[structure.name][key]
            x = samples.x if procedure.own_x else curves.x
            _draw_population(axes, x, np.array([*samples.band().values()]), color)
            axes.plot(*_thinned(curves.x, curves.mean()), color="black", label="Data")
            axes.set_xlabel(procedure.axes[0])
            axes.locator_params(axis="x", nbins=5)
        variant = f" {procedure.variant}" if titles.count(procedure.title) > 1 else ""
        row[0].set_ylabel(f"{procedure.title}{variant}\n{procedure.axes[1]}")
    for axes, structure in zip(grid[0], shown, strict=True):
        stated = base_rate is not None and structure.name == "categorical"
        axes.set_title(
            f"{structure.title}\nbase rate {base_rate:.3f}" if stated else structure.title
        )
    legend = figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3
    )
    for handle in legend.legend_handles[:2]:
        handle.set(color=GREY)  # type: ignore[union-attr]
    return figure


def _draw_population(axes: Axes, x: Floats, band: Floats, color: str) -> None:
    x, (lowest, lower, upper, highest) = _thinned(x, band)
    label = "Middle 50% of the comparison samples"
    axes.fill_between(x, lower, upper, color=color, alpha=0.4, linewidth=0, label=label)
    axes.plot(x, lowest, color=color, linewidth=0.6, label="Their extremes")
    axes.plot(x, highest, color=color, linewidth=0.6)


def _thinned(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """MAXSLOPE has a point for each case, which would swell a vector file."""
    kept = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(int)
    return x[kept], y[..., kept]


@figure_style()
def profile_figure(profile: pd.DataFrame, base_rate: float, *, peakless: bool) -> Figure:
    """The points and smoothed curves of a result's ``profile``, classic beside skew-adjusted.

    A line marks the ``base_rate`` at which the cases were classified.
    """
    base_rates, indices = profile.index.to_numpy(), profile.columns.unique(0)
    figure, all_axes = panels(len(indices), height=3.0, sharey=True)
    for axes, index in zip(all_axes, indices, strict=True):
        axes.axhspan(LOWER, UPPER, color="#e8e8e8", linewidth=0, label="Ambiguous")
        for position, (name, ccfis) in enumerate(profile[index].items()):
            look: dict[str, Any] = {"color": COLORS[position], "marker": "s^v"[position % 3]}
            if name == "mean":
                look = {"color": "black", "marker": "o"}
            axes.plot(
                base_rates, ccfis, linewidth=0, markersize=2.5, label=TITLES[str(name)], **look
            )
            width = 1.8 if name == "mean" else 0.8
            axes.plot(*smooth_profile(base_rates, ccfis), color=look["color"], linewidth=width)
        axes.set(title=f"{index.replace('_', '-').capitalize()} CCFI", xlim=(0, 1), ylim=(0, 1))
        axes.set_xlabel("Base rate of the categorical comparison data")
    all_axes[0].set_ylabel("CCFI")
    all_axes[0].axvline(base_rate, color=GREY, linestyle=":", linewidth=1, ymin=0.1)
    note = f"{'No real peak; groups' if peakless else 'Peak; groups'} cut at {base_rate:.3f}"
    all_axes[0].text(base_rate, 0.04, note, ha=("left", "center", "right")[int(2.99 * base_rate)])
    handles, labels = all_axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), markerscale=2)
    return figure


@figure_style()
def histograms_figure(x: Floats, names: list[str]) -> Figure:
    """A histogram of each column. A few whole scores get a bar each."""
    figure, all_axes = panels(len(names), columns=4, height=1.6)
    for axes, name, scores in zip(all_axes, names, x.T, strict=True):
        edges = np.histogram_bin_edges(scores, _BINS)
        if (scores % 1 == 0).mean() > 0.5:
            # Bins of whole widths hold equally many possible scores.
            low, high = np.floor(scores.min() + 0.5), np.floor(scores.max() + 0.5)
            width = np.ceil((high - low + 1) / (2 * _BINS))
            edges = low - 0.5 + width * np.arange((high - low) // width + 2)
        axes.hist(scores, list(edges), color=GREY, edgecolor="white", linewidth=0.3)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set_title(_short(name, 26))
    figure.supylabel("Cases")
    return figure


@figure_style()
def panels_figure(curves: pd.DataFrame) -> Figure:
    """Every single curve of a result's ``panels``, coloured by its input where there are few."""
    own = {name: part for name, part in curves.groupby("procedure", sort=False) if name != "lmode"}
    own = own or {"lmode": curves}
    figure, all_axes = panels(len(own), height=3.0)
    inputs = pd.concat(own).input.unique().tolist()
    colors = dict(zip(inputs, COLORS, strict=False)) if len(inputs) <= _MOST_COLORS else {}
    for axes, (name, part) in zip(all_axes, own.items(), strict=True):
        points = int(part.point.max())
        x, y = _thinned(part.x.to_numpy()[:points], part.y.to_numpy().reshape(-1, points))
        lines = LineCollection(
            list(np.stack(np.broadcast_arrays(x, y), axis=-1)),
            colors=[colors.get(each, GREY) for each in part.input.iloc[::points]],
            linewidths=0.7,
            rasterized=len(y) > _MOST_POINTS,
        )
        axes.add_collection(lines)
        (mean,) = axes.plot(x, y.mean(axis=0), color="black", linewidth=2)
        procedure = next(each for each in PROCEDURES.values() if each.name == name)
        axes.set(title=f"{procedure.title}: {len(y):,} curves", xlabel=procedure.axes[0])
        axes.set_ylabel(procedure.axes[1])
    handles = [mean, *(Line2D([], [], color=color) for color in colors.values())]
    labels = ["Mean", *(f"Input: {_short(name)}" for name in colors)]
    figure.legend(handles, labels, loc="outside lower center", ncols=5 if len(labels) < 6 else 4)
    return figure


def _short(label: str, most: int = 30) -> str:
    """Questions of one form often differ only at their end."""
    return label if len(label) <= most else f"{label[: most // 2]}…{label[-most // 2 :]}"


@figure_style()
def sensitivity_figure(table: pd.DataFrame) -> Figure:
    """A row for each choice of a result's ``sensitivity``: its CCFIs, and its verdict."""
    figure = Figure(figsize=(WIDTH, 0.24 * len(table) + 1.1))
    axes, rows = figure.subplots(), np.arange(len(table))
    axes.axvspan(LOWER, UPPER, color="#e8e8e8", linewidth=0, label="Ambiguous CCFI")
    axes.axvline(table.ccfi.iloc[0], color=GREY, linestyle=":", linewidth=1)
    names = [name for name in TITLES if name in table]
    for position, name in enumerate(names):
        look: dict[str, Any] = {"color": COLORS[position], "marker": "s^vD"[position]}
        axes.plot(table[name], rows, linewidth=0, label=TITLES[name], **look)
    axes.plot(table.ccfi, rows, "o", color="black", markersize=5.5, label="Overall")
    axes.set_yticks(rows, [_short(choice, 44) for choice in table.choice])
    axes.set(xlim=(0, 1), ylim=(len(table) - 0.5, -0.5), xlabel="CCFI")
    verdicts = axes.secondary_yaxis("right")
    verdicts.set_ticks(rows, table.verdict)
    verdicts.set_ylabel("Verdict")
    figure.legend(loc="outside lower center", ncols=len(names) + 2)
    return figure


@figure_style()
def power_figure(power: Mapping[str, Any]) -> Figure:
    """A line for each base rate of a result's ``power``: the taxa found, by their separation."""
    figure = Figure(figsize=(WIDTH, 3.0))
    axes, separations = figure.subplots(), power["separations"]
    axes.axhline(80, color=GREY, linestyle=":", linewidth=1)
    for each, marker in zip(power["detectable"], "os^v", strict=True):
        label = f"Base rate {each['base_rate']:.2f}"
        axes.plot(separations, 100 * np.array(each["found"]), marker=marker, label=label)
    false = 100 * power["false_taxon_rate"]
    axes.axhline(false, color="black", linestyle="--", linewidth=1, label="Dimensions")
    axes.set(xticks=separations, ylim=(-2, 102), ylabel="Taken for a taxon (%)")
    axes.set_xlabel("Separation of the groups, in SDs of the common factor within them")
    figure.legend(loc="outside lower center", ncols=5)
    return figure


@figure_style()
def planning_figure(table: pd.DataFrame) -> Figure:
    """A panel for each structure of ``taxosim.power``'s table: the verdicts by sample size."""
    figure, all_axes = panels(2, height=2.6, sharey=True)
    looks = {"correct": (COLORS[0], "o"), "ambiguous": (GREY, "s"), "wrong": (COLORS[1], "^")}
    for axes, (structure, rows) in zip(all_axes, table.groupby("structure"), strict=True):
        for name, (color, marker) in looks.items():
            look: dict[str, Any] = {"color": color, "marker": marker, "label": name.capitalize()}
            axes.errorbar(rows["n"], rows[name], rows[f"{name}_mcse"], **look)
        axes.set(title=f"If the truth is {structure}", xlabel="Cases", xscale="log", ylim=(-2, 102))
        axes.set_xticks(rows["n"], rows["n"].map("{:,}".format))
        axes.minorticks_off()
    all_axes[0].set_ylabel("Verdicts (%)")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
