"""The table of an estimator's, an interval's or a test's performance."""
# ruff: noqa: RUF012 (pydantic copies the default of a field)

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from statistics import NormalDist
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from taxosim.errors import InputError, unknown
from taxosim.simulation.tables import estimates, measures
from taxosim.simulation.tables.estimates import Estimate, Flags, Floats
from taxosim.simulation.tables.table import (
    USABLE,
    Chart,
    ChartContext,
    Each,
    LabelledNames,
    OneOrMore,
    Paired,
    Row,
    RowInput,
    Values,
    each_text,
    labelled,
)

Share = Annotated[float, Field(gt=0, lt=1)]
DIFFERENCE = "_difference"
PRECISION = "relative_precision"
MEDIANS = ("median_bias", "median_absolute_error")
"""They are shown only when they are asked for."""
_ROUNDING = 1e-9
"""A sum of probabilities may pass 1 by this much, and still be a p value."""


class Performance(Paired):
    """``se``, ``lower``, ``upper`` and ``p`` each name one variable per result, or none."""

    unbounded_inputs = ("lower", "upper", "df")
    # Bias or coverage pooled over the conditions of a design would describe none of them.
    by_factors = True

    of: LabelledNames = {}
    truth: Each[float | str] | None = None
    se: Each[str] = []
    df: Each[float | str] | None = None
    lower: Each[str] = []
    upper: Each[str] = []
    p: Each[str] = []
    level: Share = 0.95
    alpha: Annotated[list[Share], OneOrMore, Field(min_length=1, max_length=20)] = [0.05]

    def results(self) -> dict[str, str]:
        return self.of or labelled(self.lower or self.p)

    def inputs(self) -> dict[str, Any]:
        named = {option: names for option, names in self._named().items() if names}
        truth = 0.0 if self.truth is None else self.truth
        return named | {"truth": truth} | ({} if self.df is None else {"df": self.df})

    def _named(self) -> dict[str, Any]:
        return {"of": self.of, "se": self.se, "lower": self.lower, "upper": self.upper, "p": self.p}

    def possible(self) -> list[str]:
        """The measures that the named variables allow."""
        known = self.truth is not None
        errors, interval = known and bool(self.of), self.lower or (self.of and self.se)
        allowed = {
            "bias": errors,
            "relative_bias": errors and self.truth != 0,
            "empirical_se": self.of,
            PRECISION: self.of and self.against,
            "model_se": self.se,
            "model_se_error": self.of and self.se,
            "mse": errors,
            "rmse": errors,
            **dict.fromkeys(MEDIANS, errors),
            "coverage": known and interval,
            "bias_eliminated_coverage": self.of and interval,
            "width": interval,
            "rejection": self.p,
        }
        return [measure for measure, possible in allowed.items() if possible]

    def _with_differences(self, names: Sequence[str]) -> list[str]:
        return [
            name + ending
            for name in names
            for ending in (["", DIFFERENCE] if self.against and name != PRECISION else [""])
        ]

    def shown(self) -> list[str]:
        """Those asked for, or else all. Each brings its difference, unless some are named."""
        usual = [measure for measure in self.possible() if measure not in MEDIANS]
        asked = [measure for measure in self.measures or usual if measure != USABLE]
        named = any(measure.endswith(DIFFERENCE) for measure in asked)
        return asked if named else self._with_differences(asked)

    def picked(self) -> Sequence[str]:
        return ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.lower) != bool(self.upper):
            raise ValueError("an interval needs both lower and upper")
        if not self.results():
            raise ValueError("name an estimate (of), an interval (lower, upper) or p")
        if self.df is not None and (self.lower or not (self.of and self.se)):
            raise ValueError("df is for intervals made from of and se, without lower and upper")
        for option, names in self._named().items():
            count = 1 if isinstance(names, str) else len(names)
            if names and not isinstance(names, dict) and count != len(self.results()):
                raise ValueError(f"{option} must name one variable for each of the results")
        choices = [*self._with_differences(self.possible()), USABLE]
        for measure in self.measures:
            if measure not in choices:
                reason = unknown("measure", measure, choices)
                raise ValueError(f"the options given do not allow this measure: {reason}")
        return self

    def impossible(self, values: Values) -> dict[str, Flags]:
        found = super().impossible(values)
        if "lower" in values:
            found["a lower limit above the upper"] = values["lower"] > values["upper"]
        if "p" in values:
            found["a p value outside 0 to 1"] = np.abs(values["p"] - 0.5) > 0.5 + _ROUNDING
        if "df" in values:
            found["degrees of freedom of 0 or less"] = values["df"] <= 0
        return found

    def rows(self, given: RowInput) -> Iterator[Row]:
        own = self._measures(given.values)
        paired = [self._measures(values) for values in given.pairs or ()]
        statistics: dict[str, Estimate | float] = {}
        for name in self._columns(self.shown()):
            if name in own:
                statistics[name] = own[name]()
            elif given.pairs and name == PRECISION:
                errors = (values["of"] - values["truth"] for values in given.pairs)
                statistics[name] = measures.relative_precision(*errors)
            elif given.pairs:
                stem = name.removesuffix(DIFFERENCE)
                statistics[name] = estimates.difference(*(side[stem]() for side in paired))
            else:
                statistics[name] = Estimate(unit="%" if name == PRECISION else "")
        yield Row(statistics)

    def _measures(self, values: Values) -> dict[str, Callable[[], Estimate]]:
        """The empirical SE is the SD of the errors. That is the SD of the estimates where the truth
        is the same in all samples, and does not count the spread of a truth that varies.
        """
        errors = cache(lambda: values["of"] - values["truth"])
        limits = cache(lambda: self.limits(values))

        def rejection(alpha: float) -> Callable[[], Estimate]:
            return lambda: estimates.percentage(values["p"] <= alpha)

        def width() -> Estimate:
            with np.errstate(invalid="ignore"):
                return measures.mean(limits()[1] - limits()[0])

        return {
            "bias": lambda: measures.mean(errors()),
            "relative_bias": lambda: measures.relative_bias(errors(), values["truth"]),
            "empirical_se": lambda: estimates.standard_deviation(errors()),
            "model_se": lambda: estimates.root_mean_square(values["se"]),
            "model_se_error": lambda: measures.model_se_error(values["se"], errors()),
            "mse": lambda: measures.mean(errors() ** 2),
            "rmse": lambda: estimates.root_mean_square(errors()),
            "median_bias": lambda: estimates.quantile(errors(), 0.5),
            "median_absolute_error": lambda: estimates.quantile(np.abs(errors()), 0.5),
            "coverage": lambda: estimates.percentage((limits()[0] <= 0) & (limits()[1] >= 0)),
            "bias_eliminated_coverage": lambda: measures.bias_eliminated_coverage(
                errors(), *limits()
            ),
            "width": width,
        } | {name: rejection(alpha) for name, alpha in self._rejections().items()}

    def _rejections(self) -> dict[str, float]:
        if len(self.alpha) == 1:
            return {"rejection": self.alpha[0]}
        return {f"rejection_{alpha:.12g}": alpha for alpha in self.alpha}

    def _columns(self, names: Sequence[str]) -> list[str]:
        """The statistics of these measures: ``rejection`` is one for each alpha."""
        columns = [n.replace("rejection", each) for n in names for each in self._rejections()]
        return list(dict.fromkeys(columns))

    def limits(self, values: Values) -> Floats:
        """The limits less the truth, (2, samples): stored, or from the estimate and its SE."""
        if self.lower:
            return np.asarray([values["lower"], values["upper"]] - values["truth"])
        quantile = NormalDist().inv_cdf((1 + self.level) / 2)
        if self.df is not None:
            from scipy.special import stdtrit

            df, places = np.unique(values["df"], return_inverse=True)
            quantile = stdtrit(df, (1 + self.level) / 2)[places]
        reach = quantile * values["se"]
        return np.asarray([values["of"] - reach, values["of"] + reach] - values["truth"])

    def ideal(self, statistic: str) -> float | None:
        nominal = dict.fromkeys(["coverage", "bias_eliminated_coverage"], self.level)
        zero = dict.fromkeys(
            ["bias", "median_bias", "relative_bias", "model_se_error", PRECISION], 0.0
        )
        share = (zero | nominal | self._rejections()).get(statistic)
        return super().ideal(statistic) if share is None else 100 * share

    def showing(self, measures: Sequence[str]) -> Self:
        """Any that the named variables allow, whether the table shows it or not."""
        stems = [re.sub(r"^rejection_[\d.e-]+", "rejection", name) for name in measures]
        for stem in stems:
            if stem not in (choices := [*self._with_differences(self.possible()), USABLE]):
                raise InputError(unknown("measure", stem, choices))
        compared = any(stem == PRECISION or stem.endswith(DIFFERENCE) for stem in stems)
        # A factor's baseline is among the groupings, which must stay.
        return self.model_copy(
            update={"measures": stems}
            | ({} if compared or self.by is not None else {"against": {}})
        )

    def of_coverage(self) -> Self:
        return (
            self.showing(["coverage"]) if "coverage" in self.possible() else super().of_coverage()
        )

    def subject_names(self) -> list[str]:
        if self.of or not self.lower:
            return super().subject_names()
        lower = self.results()
        upper = (
            self.upper
            if isinstance(self.upper, dict)
            else dict(zip(lower, labelled(self.upper), strict=False))
        )
        return [f"[{name}, {upper.get(result, 'upper')}]" for result, name in lower.items()]

    def meaning(self) -> Iterator[str]:
        shown = {name.removesuffix(DIFFERENCE) for name in self.shown()}
        truth = "" if self.truth is None else f"; the true value is {each_text(self.truth)}"
        yield f"Performance of {self.subject()}{truth}."
        if shown & {"coverage", "bias_eliminated_coverage", "width"}:
            normal = f"normal, {100 * self.level:g}%, from {each_text(self.se)}"
            if self.lower:
                yield f"Intervals: from {each_text(self.lower)} to {each_text(self.upper)}."
            elif self.df is None:
                yield f"Intervals: {normal}."
            else:
                yield f"Intervals: t with {each_text(self.df)} df{normal.removeprefix('normal')}."
        if "model_se_error" in shown:
            yield "Model SE error: how far the model SE is above the empirical SE."
        if "rejection" in shown:
            yield f"Rejection: {each_text(self.p)} at most {each_text(self.alpha)}."
        if PRECISION in shown:
            yield f"Relative precision: the gain in 1/variance over {self.baseline_text()}, paired."
        if shown != set(self.shown()):
            yield from self.difference("the measure")

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts import plot

        source = context.source
        stems = [name.removesuffix(DIFFERENCE) for name in self.shown()]
        stems = [name if name != PRECISION else "empirical_se" for name in stems]
        # Unless they are asked for, these repeat what the others show.
        repeats = ["relative_bias", "mse", "model_se_error", "bias_eliminated_coverage"]
        shown = [name for name in stems if self.measures or name not in repeats]
        if not shown:
            return
        if source.factors or self.by:
            yield from plot.for_report(
                source,
                self,
                "nested_loop",
                "Nested-loop plot",
                kind="nested",
                measures=self._columns(shown),
            )
        if "coverage" in shown:
            yield from plot.for_report(source, self, "zip", "Zip plot", kind="zip")
        chief = [m for m in ("coverage", "rejection", "bias") if m in shown] or shown
        yield from plot.along_parameters(source, self, self._columns(chief)[0], "Performance")
