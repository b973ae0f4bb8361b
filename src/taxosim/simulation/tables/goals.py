"""Goals for every row of a table: an error, as in ``bias=0.005``, or ``samples=1000``."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.options import named
from taxosim.pages.tables import layout_of
from taxosim.simulation.tables.compute import tabulate
from taxosim.simulation.tables.inputs import Variables
from taxosim.simulation.tables.lines import EmptySelection
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.spec import parse_table, require_measure, statistics_of
from taxosim.simulation.variables import MAX_SAMPLES
from taxosim.text import first_few

FEWEST = 100
"""The samples that a row needs before its error is believed."""
STEPS = 4
"""A percentage also needs so many samples that this many of them make up its goal. Or a run would
stop just because a rare event has not happened yet, and the share would come out too low."""
SAMPLES = "samples"
_NO_ERROR = ("min", "max")
_FAMILIES = ("rejection", "share")


@dataclass(frozen=True)
class Goal:
    text: str
    table: str
    declared: Mapping[str, Any]
    measure: str
    mcse: float


@dataclass(frozen=True)
class Standing:
    """How near some samples come to a goal."""

    goal: Goal
    largest: float
    """The largest error of any row; NaN if no row has one."""
    fewest: int
    """The samples of the smallest row that has any."""
    enough: int = FEWEST
    unusable: Mapping[str, int] = field(default_factory=dict)
    """The rows without a usable sample, in words, with the samples that were tried for each."""

    @property
    def known(self) -> bool:
        """Whether it can be told how far the goal is."""
        return bool(self.fewest) if self.goal.measure == SAMPLES else not math.isnan(self.largest)

    @property
    def factor(self) -> float:
        """How many times as many samples the goal takes. At most 1 where it is met, or hopeless."""
        if not self.known:
            return math.inf
        ratio = (
            0 if self.goal.measure == SAMPLES else min(self.largest / self.goal.mcse, MAX_SAMPLES)
        )
        tried = min(self.unusable.values(), default=FEWEST)
        return max(ratio * ratio, self.enough / self.fewest, FEWEST / tried)

    def __str__(self) -> str:
        goal, rows = self.goal, first_few(self.unusable, 3, "; ")
        hopeless = f", but table {goal.table} has no usable sample for {rows}" if rows else ""
        if not self.known:
            lacking = (
                "a usable sample" if goal.measure == SAMPLES else f"an error of {goal.measure}"
            )
            return f"no row of table {goal.table} has {lacking}"
        if goal.measure == SAMPLES:
            return (
                f"the smallest row has {self.fewest:,} usable ones (goal {self.enough:,}){hopeless}"
            )
        text = f"the largest error of {goal.measure} is {self.largest:.3g} (goal {goal.mcse:g})"
        if self.fewest < self.enough:
            text += (
                f", and a row has only {self.fewest:,} of the {self.enough:,} samples that it needs"
            )
        return text + hopeless


def parse_goals(
    texts: Sequence[str], tables: Mapping[str, Any], variables: Variables
) -> list[Goal]:
    """Each text is ``MEASURE=MCSE`` for the first table, or ``TABLE.MEASURE=MCSE``."""
    goals = []
    for text in texts:
        key = named("until", text)
        measure, _, number = (part.strip() for part in text.rpartition("="))
        try:
            mcse = float(number)
        except ValueError:
            mcse = math.nan
        if not (measure and 0 < mcse < math.inf):
            raise InputError(f"{key}: give a measure and an error above 0, such as bias=0.005")
        name = next((name for name in tables if measure.startswith(f"{name}.")), None)
        measure = measure.removeprefix(f"{name}.") if name else measure
        name = name or next(iter(tables))
        table = parse_table(name, tables[name], variables)
        known = [s for s in table.picked() or statistics_of(table, variables) if s not in _NO_ERROR]
        if measure == SAMPLES and not (mcse.is_integer() and mcse <= MAX_SAMPLES):
            raise InputError(f"{key}: give a whole number of samples, up to {MAX_SAMPLES:,}")
        if measure != SAMPLES and not _meant(measure, known):
            try:
                require_measure(key, measure, known)
            except InputError as error:
                others = (
                    f" For another table than {name}, write TABLE.MEASURE: {', '.join(tables)}."
                )
                raise InputError(f"{error}.{others if len(tables) > 1 else ''}") from None
        goals.append(Goal(text, name, tables[name], measure, mcse))
    return goals


def standing(source: Source, goal: Goal) -> Standing:
    """Rows that lack the measure, as a baseline lacks a difference, are passed over."""
    try:
        frame = tabulate(source, goal.table, goal.declared, wide=False, lenient=True)
    except EmptySelection:
        return Standing(goal, math.nan, 0)
    units = layout_of(frame).statistics
    names = _meant(goal.measure, [name for name in units if f"{name}_mcse" in frame])
    errors = frame[[f"{name}_mcse" for name in names]].to_numpy(float)
    enough = min(100 * STEPS / goal.mcse, MAX_SAMPLES) if any(units[n] == "%" for n in names) else 0
    largest = float(np.fmax.reduce(errors, axis=None, initial=math.nan))
    fewest = min(filter(None, frame["samples"]), default=0)
    empty = frame[frame["samples"] == 0]
    labels = empty[list(layout_of(frame).keys)].to_dict("records") or [{}] * len(empty)
    tried = empty.filter(["undefined", "failed", "excluded"]).sum(axis=1)
    unusable = {
        ", ".join(f"{key} = {label}" for key, label in own.items() if pd.notna(label)): int(count)
        for own, count in zip(labels, tried, strict=True)
    }
    enough = goal.mcse if goal.measure == SAMPLES else max(enough, FEWEST)
    return Standing(goal, largest, fewest, math.ceil(enough), unusable)


def _meant(measure: str, statistics: Sequence[str]) -> list[str]:
    """The statistic of this name; or else its family, as ``rejection`` with several alphas."""
    if measure in statistics:
        return [measure]
    return [name for name in statistics if measure in _FAMILIES and name.startswith(f"{measure}_")]
