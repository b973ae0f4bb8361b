"""Tables that describe how a number, or its distance from the truth, varies over samples."""

import math
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from taxosim.simulation.tables import estimates
from taxosim.simulation.tables.estimates import Estimate, Floats
from taxosim.simulation.tables.table import (
    Chart,
    ChartContext,
    Each,
    OneOrMore,
    Paired,
    Row,
    RowInput,
    Table,
    Values,
    each_text,
)

Statistic = Literal["mean", "sd", "median", "q1", "q3", "min", "max", "usable"]
_STATISTICS: dict[str, Callable[[Floats], Estimate | float]] = {
    "mean": estimates.mean,
    "sd": estimates.standard_deviation,
    "median": lambda x: estimates.quantile(x, 0.5),
    "q1": lambda x: estimates.quantile(x, 0.25),
    "q3": lambda x: estimates.quantile(x, 0.75),
    "min": lambda x: float(x.min()) if x.size else math.nan,
    "max": lambda x: float(x.max()) if x.size else math.nan,
}


class Summary(Table):
    """Means, SDs and quantiles."""

    measures: Annotated[list[Statistic], OneOrMore] = Field(
        default=["mean", "sd", "median", "q1", "q3"], min_length=1
    )

    def rows(self, given: RowInput) -> Iterator[Row]:
        names = [name for name in self.measures if name in _STATISTICS]
        yield Row({name: _STATISTICS[name](given.values["of"]) for name in names})

    def meaning(self) -> Iterator[str]:
        yield f"Summary of {self.subject()}."

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts import samples

        return samples.summary_boxes(context.source, self)


class Residuals(Paired):
    """Estimates less ``truth``, with their signs for bias and without for precision."""

    row_keys = apart = ("residual",)

    truth: Each[float | str]

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"truth": self.truth}

    def rows(self, given: RowInput) -> Iterator[Row]:
        def residuals(values: Values) -> Floats:
            return np.asarray(values["of"] - values["truth"])

        forms: dict[str, Callable[[Floats], Floats]] = {"signed": np.positive, "absolute": np.abs}
        for rank, (form, transform) in enumerate(forms.items()):
            x = transform(residuals(given.values))
            statistics = {name: _STATISTICS[name](x) for name in ("median", "q1", "q3", "mean")}
            if form == "signed":
                statistics["rmse"] = estimates.root_mean_square(x)
            if given.pairs:
                both = (transform(residuals(values)) for values in given.pairs)
                statistics["difference"] = estimates.median_size_difference(*both)
            yield Row(statistics, {}, {"residual": form}, rank)

    def meaning(self) -> Iterator[str]:
        yield f"Residuals of {self.subject()} from {each_text(self.truth)}."
        yield from self.difference("size of the median")

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts import samples

        truth = "truth" if isinstance(self.truth, list | dict) else each_text(self.truth)
        return samples.residual_boxes(context.source, self, truth)
