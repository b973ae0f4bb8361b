"""The figures of a diagnostic meta-analysis: the summary in ROC space, and paired forest plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxosim.pages.figures import COLORS, GREY, WIDTH, figure_style
from taxosim.reference_standard import summary
from taxosim.reference_standard.models.model import ACCURACIES, CELLS, probabilities
from taxosim.reference_standard.models.uncertainty import exact_interval
from taxosim.reference_standard.record import RandomEffectsModel, Record

_APPARENT, _CORRECTED = COLORS[:2]
_HITS_AND_MISSES = {"sensitivity": ["TP", "FN"], "specificity": ["TN", "FP"]}
_NUMBERED = 15
_LONGEST_NAME = 34
_ROW_INCHES = 0.18


def _corrected(result: Record) -> RandomEffectsModel | None:
    """The imperfect-reference model is drawn only where it fits and is the verdict."""
    chosen = result.verdict == "imperfect_reference"
    return result.random_effects.imperfect_reference if chosen else None


@figure_style()
def summary_figure(result: Record) -> Figure:
    """The studies and their summary in ROC space, and each accuracy against prevalence."""
    figure = Figure(figsize=(WIDTH, 4.8))
    layout: Any = [["roc", "sensitivity"], ["roc", "specificity"]]
    axes = figure.subplot_mosaic(layout, width_ratios=[1.2, 1])
    table = summary.studies(result)
    sizes = table[list(CELLS)].sum(axis=1)
    areas = 12 + 130 * sizes / max(sizes.max(), sizes.sum() / 10)
    circles = {"s": areas, "facecolor": "none", "edgecolor": GREY}
    _roc(axes["roc"], result, table, circles)
    for name in _HITS_AND_MISSES:
        axes[name].scatter(table["prevalence"], table[name], clip_on=False, **circles)
        axes[name].axhline(getattr(result.random_effects.gold_standard, name), color=_APPARENT)
        axes[name].set(ylabel=name.capitalize(), ymargin=0.12)
    if model := _corrected(result):
        _expected(axes, model, table["prevalence"])
    for name in _HITS_AND_MISSES:
        low, high = axes[name].get_ylim()
        axes[name].set_ylim(max(0, low - 0.02), min(1, high + 0.02))
    axes["sensitivity"].set_title("Accuracy and prevalence", pad=12)
    axes["specificity"].set(xlabel="Prevalence by the reference")
    figure.legend(loc="outside lower center", ncols=3 if model else 4)
    return figure


def _roc(axes: Axes, result: Record, table: pd.DataFrame, circles: dict[str, Any]) -> None:
    x, y = 1 - table["specificity"], table["sensitivity"]
    axes.scatter(x, y, label="Studies", clip_on=False, **circles)
    if len(table) <= _NUMBERED:
        for row in (x + y).dropna().index:
            axes.annotate(
                str(row + 1), (x[row], y[row]), (6, -2), textcoords="offset points", size=7
            )
    mark: dict[str, Any] = {"ls": "", "markersize": 6, "clip_on": False, "zorder": 3}
    gold = result.random_effects.gold_standard
    label = "Summary" + ("" if result.accuracy else " (neither model fits)")
    axes.plot(1 - gold.specificity, gold.sensitivity, "s", color=_APPARENT, label=label, **mark)
    for (name, outline), dashes in zip(vars(result.regions).items(), ["-", "--"], strict=True):
        se, sp = np.transpose(outline)
        axes.plot(1 - sp, se, dashes, color=_APPARENT, linewidth=1, label=f"95% {name} region")
    if model := _corrected(result):
        at, height = 1 - model.specificity, model.sensitivity
        axes.plot(at, height, "D", color=_CORRECTED, label="Corrected, with 95% intervals", **mark)
        axes.plot([at, at], model.intervals["sensitivity"], color=_CORRECTED)
        axes.plot(1 - np.array(model.intervals["specificity"]), [height] * 2, color=_CORRECTED)
    # Good tests crowd into the upper left corner, so show no more of the square than is used.
    reach = min(1, 1.1 * max(axes.dataLim.x1, 1 - axes.dataLim.y0, 0.1))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
    axes.set(xlim=(0, reach), ylim=(1 - reach, 1), xlabel="1 − specificity", ylabel="Sensitivity")
    axes.set_aspect("equal")
    axes.set_title("The studies in ROC space", pad=12)


def _expected(axes: dict[str, Axes], model: RandomEffectsModel, apparent: pd.Series) -> None:
    """How the median study would appear against the imperfect reference, at each prevalence."""
    accuracies = [getattr(model, name) for name in ACCURACIES]
    tp, fn, fp, tn = probabilities(np.append(accuracies, np.linspace(0.001, 0.999, 500))).T
    seen = np.where((tp + fn >= apparent.min()) & (tp + fn <= apparent.max()), tp + fn, np.nan)
    label = "Expected with this reference"
    axes["sensitivity"].plot(seen, tp / (tp + fn), color=_CORRECTED, label=label)
    axes["specificity"].plot(seen, tn / (fp + tn), color=_CORRECTED)


@figure_style()
def forest_figure(result: Record) -> Figure:
    """Each study's sensitivity and specificity with exact intervals, above their summary."""
    table = summary.studies(result)
    models = [("Summary", result.random_effects.gold_standard, _APPARENT)]
    if corrected := _corrected(result):
        models.append(("Corrected for the reference", corrected, _CORRECTED))
    rows = np.array([*table.index, *(len(table) + 0.5 + np.arange(len(models)))])
    names = [_label(number, name) for number, name in enumerate(table["study"], 1)]
    height = _ROW_INCHES * len(rows) + 0.8
    # Fixed margins: an automatic layout would measure every line of text, at every saving.
    figure = Figure(figsize=(WIDTH, height))
    figure.set_layout_engine("none")
    margins = {"left": 0.32, "right": 0.86, "bottom": 0.3 / height, "top": 1 - 0.3 / height}
    panes = figure.subplots(1, 2, gridspec_kw=margins | {"wspace": 0.8})
    for axes, (name, cells) in zip(panes, _HITS_AND_MISSES.items(), strict=True):
        ends = exact_interval(*table[cells].to_numpy(float).T)
        known = table[name].notna()
        axes.hlines(table.index[known], *ends[known].T, color=GREY, linewidth=1)
        axes.plot(table[name], table.index, "s", color="black", clip_on=False)
        texts = [
            summary.with_interval(value, end, 2) if shown else "no cases"
            for value, end, shown in zip(table[name], ends, known, strict=True)
        ]
        for row, (_, model, color) in zip(rows[len(table) :], models, strict=True):
            value, (low, high) = getattr(model, name), model.intervals[name]
            axes.fill([low, value, high, value], row + np.array([0, 0.4, 0, -0.4]), color=color)
            axes.axvline(value, color=color, linewidth=0.7, linestyle=":")
            texts.append(summary.with_interval(value, (low, high), 2))
        axes.set(xlim=(0, 1), ylim=(rows[-1] + 0.8, -0.8), yticks=[], title=name.capitalize())
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", ".25", ".50", ".75", "1"])
        axes.spines["left"].set_visible(False)
        _column(axes, 1.06, "left", rows, texts)
    _column(panes[0], -0.04, "right", rows, names + [title for title, *_ in models])
    return figure


def _column(axes: Axes, x: float, side: str, rows: Any, texts: list[str]) -> None:
    for row, text in zip(rows, texts, strict=True):
        axes.text(x, row, text, ha=side, va="center", size=8, transform=axes.get_yaxis_transform())


def _label(number: int, name: str) -> str:
    """One line, cut in the middle: a name usually ends with its year."""
    name = " ".join(name.split())
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME - 11]}…{name[-10:]}"
    return name if name == f"Study {number}" else f"{number}. {name}"
