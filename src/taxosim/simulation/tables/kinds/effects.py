"""The table of how much of a result's variation each factor and interaction explains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from taxosim.errors import InputError, unknown
from taxosim.pages.words import CROSSED
from taxosim.simulation.tables.anova import MAX_TERMS, LinearModel
from taxosim.simulation.tables.estimates import Estimate, Floats
from taxosim.simulation.tables.grouping import parse_grouping
from taxosim.simulation.tables.inputs import Variables
from taxosim.simulation.tables.table import (
    USABLE,
    Chart,
    ChartContext,
    Each,
    Names,
    OneOrMore,
    Row,
    RowInput,
    Table,
    each_text,
)
from taxosim.text import listed

Size = Literal[
    "eta_squared", "partial_eta_squared", "omega_squared", "effect_sd", "sum_of_squares", "usable"
]
_FEWEST_IN_A_CELL = 10
_ROUNDING = 1e-12


class Effects(Table):
    """An analysis of variance of the samples' values, or of their distances from ``truth``."""

    row_keys = ("term",)
    figure = "lollipop"

    truth: Each[float | str] | None = None
    factors: Names | None = None
    order: int = Field(default=2, ge=1)
    measures: Annotated[list[Size], OneOrMore] = Field(
        default=["omega_squared", "eta_squared", "partial_eta_squared", "effect_sd"], min_length=1
    )

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"truth": 0.0 if self.truth is None else self.truth}

    def mismatches(self, variables: Variables) -> Iterator[str]:
        known = [*(name for name, each in variables.items() if not each.dims), *self.pool]
        for grouping in map(parse_grouping, self.factors or ()):
            if grouping.name not in known:
                yield f"factors: {unknown('variable', grouping.name, known)}"
            elif grouping.bins and (
                grouping.name in self.pool or variables[grouping.name].dtype == "str"
            ):
                yield f"factors: {grouping.name} has labels, which cannot be binned"

    def rows(self, given: RowInput) -> Iterator[Row]:
        y = given.values["of"] - given.values["truth"]
        if given.conditions is None or y.size < 2:
            yield Row(dict.fromkeys(self.measures, Estimate()), {"df": 0}, {"term": "none"})
            return
        codes = given.conditions.coded(self.factors)
        if not codes:
            raise InputError("effects needs a factor or drawn parameter that varies within a row")
        names, order = list(codes), min(self.order, len(codes))
        if sum(math.comb(len(names), size + 1) for size in range(order)) > MAX_TERMS:
            raise InputError(
                f"effects takes {MAX_TERMS} terms at most: lower order, or name factors"
            )
        terms = [t for size in range(order) for t in combinations(range(len(names)), size + 1)]
        model, y = LinearModel(list(codes.values()), terms, y - y.mean()), y - y.mean()
        whole, cells = model.fit(terms), given.conditions.cells()
        residuals, residual_df = y - model.fitted(whole), y.size - whole.rank or math.nan
        model.learn_noise(residuals, residual_df, given.conditions.draws())
        sums, steps = _Sums(y**2, residuals**2, residual_df, cells), {}
        for term in terms:
            others = [each for each in terms if not set(term) <= set(each)]
            steps[CROSSED.join(names[at] for at in term)] = (
                model.fit(others),
                model.fit([*others, term]),
            )

        def standing(name: str) -> tuple[bool, float]:
            without, within = steps[name]
            chance = np.nan_to_num(within.chance - without.chance)
            return within.rank > without.rank, within.explained - without.explained - chance

        for name in sorted(steps, key=standing, reverse=True):
            without, within = steps[name]
            gains = (y - model.fitted(without)) ** 2 - (y - model.fitted(within)) ** 2
            df, chance = within.rank - without.rank, within.chance - without.chance
            if gains.sum() + np.nan_to_num(chance) < _ROUNDING * sums.total.sum():
                gains, chance = np.zeros_like(gains), 0.0
            sizes: dict[str, Estimate | float] = {
                measure: sums.size(measure, gains, chance) if df else Estimate()
                for measure in self.measures
                if measure != USABLE
            }
            yield Row(sizes, {"df": df}, {"term": name})

    def meaning(self) -> Iterator[str]:
        less = "" if self.truth is None else f" less {each_text(self.truth)}"
        of = listed(self.factors) if self.factors else "the factors and drawn parameters"
        more = f", with interactions of up to {self.order}" if self.order > 1 else ""
        yield f"Analysis of variance of {self.subject()}{less} by {of}{more}."
        yield "Each term is adjusted for all that do not contain it (type II), and is blank"
        yield "if they determine it."
        yield "Numbers with over 30 values are binned."
        if "omega_squared" in self.measures:
            yield "ω² is the share of the variance, less what chance would give; η² includes that."
        if "effect_sd" in self.measures:
            yield "Effect SD: the typical size of the term's effects, in the units of the result."

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts.plot import for_report

        return for_report(
            context.source, self, "effects", "What matters", kind="lollipop", x=["term"]
        )


@dataclass(frozen=True)
class _Sums:
    """Each sample's share in the total and in the residual sum of squares, and its cell."""

    total: Floats
    left: Floats
    residual_df: float
    cells: NDArray[np.intp]

    def size(self, measure: str, gains: Floats, chance: float) -> Estimate:
        """From the samples' shares in a term's sum of squares, and what noise would give."""
        excess = gains - chance / (self.left.sum() or 1) * self.left
        if measure == "sum_of_squares":
            return self._estimate(gains.sum(), gains.size * gains)
        if measure == "effect_sd":
            value = math.sqrt(max(excess.mean(), 0))
            # Near 0 the root is too steep for its slope to tell its error.
            flattest = math.sqrt(excess.std() / excess.size**0.5)
            return self._estimate(value, excess / (max(2 * value, flattest) or 1))
        top, bottom = gains, gains + self.left if measure == "partial_eta_squared" else self.total
        if measure == "omega_squared":
            top, bottom = excess, self.total + self.left / self.residual_df
        if not bottom.mean() > _ROUNDING * self.total.mean():
            return Estimate()
        value = top.mean() / bottom.mean()
        return self._estimate(value, (top - value * bottom) / bottom.mean())

    def _estimate(self, value: float, influence: Floats) -> Estimate:
        """The design fixes the samples of each cell, so differences between cells are no chance."""
        cells, counts = self.cells, np.bincount(self.cells)
        if counts.min() < _FEWEST_IN_A_CELL:
            cells, counts = np.zeros_like(cells), np.array([cells.size])
        influence = influence - (np.bincount(cells, influence) / counts)[cells]
        variance = float(influence @ influence) / (cells.size - counts.size)
        return Estimate(float(value), math.sqrt(variance / cells.size), influence=influence)
