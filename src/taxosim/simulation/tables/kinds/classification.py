"""Tables of how well a score or a verdict tells which class a sample belongs to."""
# ruff: noqa: RUF012 (pydantic copies the default of a field)

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from taxosim.simulation.tables import estimates
from taxosim.simulation.tables.estimates import Estimate, Flags, Floats, percentage
from taxosim.simulation.tables.inputs import Variables, declaration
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
    label_text,
)
from taxosim.simulation.variables import Label

Sizes = Annotated[list[Annotated[float, Field(ge=0)]], OneOrMore, Field(max_length=200)]


def _ordered(thresholds: tuple[float, float]) -> tuple[float, float]:
    if thresholds[0] > thresholds[1]:
        raise ValueError("must be the lower one, then the upper one")
    return thresholds


def _middles(each: Any) -> Any:
    """The thresholds of an option, with the middle in place of each pair."""
    if isinstance(each, dict):
        return {label: _middles(own) for label, own in each.items()}
    return list(map(_middles, each)) if isinstance(each, list) else float(np.mean(each))


class Classified(Table):
    """A table of a score that says, when it is high, that ``truth`` is one of ``above``."""

    text_inputs = ("truth",)

    truth: str = "structure"
    above: Annotated[list[Label | bool], OneOrMore, Field(min_length=1)] = ["categorical"]

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"truth": self.truth}

    def mismatches(self, variables: Variables) -> Iterator[str]:
        is_text = declaration(self.truth, variables).dtype == "str"
        if any(isinstance(level, str) != is_text for level in self.above):
            yield f"above: must be text if {self.truth} is, else a number"

    def named_levels(self) -> Iterator[tuple[str, str, Label]]:
        return (("above", self.truth, level) for level in self.above)

    def _right(self, values: Values, threshold: Floats) -> Flags:
        high = np.any([values["truth"] == level for level in self.above], axis=0)
        return np.asarray((values["of"] > threshold) == high)

    def _rule(self, threshold: str) -> str:
        levels = " or ".join(map(label_text, self.above))
        return f"above {threshold} says that {self.truth} is {levels}"

    def _score_charts(self, context: ChartContext, option: str) -> Iterator[Chart]:
        """The figures that describe a score as a whole are drawn once, for its first table."""
        from taxosim.simulation.tables.charts import decisions, plot

        if "distributions" in context.earlier:
            return
        source = context.source
        yield from decisions.distributions(source, self, self.truth, option)
        lines = self.narrowed(source.variables, decisions.MAX_LINES)
        yield from plot.along_parameters(source, lines, "correct", "Accuracy")
        if "tradeoff" not in context.kinds:
            shared = lines.model_dump(include={"of", "select", "where", "truth", "above", "labels"})
            middle = _middles(lines.inputs()[option])
            yield from Tradeoff(use="tradeoff", threshold=middle, **shared).charts(context)


class Accuracy(Classified, Paired):
    """The share of samples on the right side of ``threshold``, in all and for each truth."""

    columns_from = "truth"

    threshold: Each[float] = 0.5

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"threshold": self.threshold}

    def rows(self, given: RowInput) -> Iterator[Row]:
        truth = given.values["truth"]
        correct = self._right(given.values, given.values["threshold"])
        statistics: dict[str, Estimate | float] = {"correct": percentage(correct)}
        counts = {}
        for level in given.levels:
            statistics[f"correct_{label_text(level)}"] = percentage(correct, truth == level)
            counts[f"samples_{label_text(level)}"] = int((truth == level).sum())
        if given.pairs:
            both = (percentage(self._right(x, x["threshold"])) for x in given.pairs)
            statistics["difference"] = estimates.difference(*both)
        yield Row(statistics, counts)

    def meaning(self) -> Iterator[str]:
        yield f"Accuracy of {self.subject()}: {self._rule(each_text(self.threshold))}."
        yield from self.difference("accuracy in points")

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        return self._score_charts(context, "threshold")


class Ambiguity(Classified):
    """Correct, ambiguous and wrong decisions, if scores between ``thresholds`` are set aside."""

    thresholds: Each[Annotated[tuple[float, float], AfterValidator(_ordered)]] = (0.45, 0.55)

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"thresholds": self.thresholds}

    def rows(self, given: RowInput) -> Iterator[Row]:
        score, (low, high) = given.values["of"], given.values["thresholds"].T
        right = self._right(given.values, high)
        yield _decisions(right, clear=(score < low) | (score > high))

    def meaning(self) -> Iterator[str]:
        high = each_text(self.thresholds, lambda pair: f"{pair[1]:g}")
        between = each_text(self.thresholds, lambda pair: f"{pair[0]:g} to {pair[1]:g}")
        rule = f"{self._rule(high)}; {between} is ambiguous"
        yield f"Decisions by {self.subject()}: {rule}."

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts import decisions

        yield from decisions.outcomes(context.source, self)
        yield from self._score_charts(context, "thresholds")


class Tradeoff(Classified):
    """Accuracy against ambiguity, as the ambiguous region around ``threshold`` widens."""

    row_keys = ("region", "size")

    threshold: Each[float] = 0.5
    widths: Sizes = Field(default=[step / 100 for step in range(11)], min_length=1)
    se: Each[str] | None = None
    multiples: Sizes = [step / 4 for step in range(13)]

    def inputs(self) -> dict[str, Any]:
        se = {"se": self.se} if self.se else {}
        return super().inputs() | {"threshold": self.threshold} | se

    def rows(self, given: RowInput) -> Iterator[Row]:
        score, middle = given.values["of"], given.values["threshold"]
        right = self._right(given.values, middle)
        regions: list[tuple[str, float, Any]] = [("fixed", width, width) for width in self.widths]
        if self.se:
            regions += [("se", times, times * given.values["se"]) for times in self.multiples]
        clearest_first = np.argsort(-np.abs(score - middle), kind="stable")
        for region, size, reach in regions:
            clear = (score < middle - reach) | (score > middle + reach) | (size == 0)
            row = _decisions(right, clear)
            statistics = {
                name: row.statistics[name] for name in ("ambiguous", "correct_unambiguous")
            }
            if region == "se":
                statistics["difference"] = _against_fixed(right, clear, clearest_first)
            yield Row(statistics, row.counts, {"region": region, "size": size})

    def meaning(self) -> Iterator[str]:
        region = f"{each_text(self.threshold)} ± size"
        times = f", or {region} × {each_text(self.se)} (se)" if self.se else ""
        yield f"Decisions by {self.subject()}: the ambiguous region is {region} (fixed){times}."
        if self.se:
            yield "Difference: points of accuracy over the fixed width that sets aside as many."

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts import decisions

        return decisions.tradeoff(
            context.source, self, each_text(self.threshold), with_se=bool(self.se)
        )


class Shares(Table):
    """How often a verdict takes each of its values, and how often it equals ``truth``."""

    text_inputs = ("of", "truth")
    columns_from = "of"

    truth: str | None = None
    ambiguous: Annotated[list[Label], OneOrMore] = []

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | ({"truth": self.truth} if self.truth else {})

    def mismatches(self, variables: Variables) -> Iterator[str]:
        names = [*self.of.values(), self.truth] if self.truth else []
        if len({declaration(name, variables).dtype == "str" for name in names}) > 1:
            yield f"of: must be text if {self.truth} is, else a number"

    def rows(self, given: RowInput) -> Iterator[Row]:
        verdict = given.values["of"]
        statistics: dict[str, Estimate | float] = {}
        for level in given.levels:
            name = self.labels.get(label_text(level), label_text(level))
            name = name if isinstance(name, str) else label_text(level)
            statistics[f"share_{name}"] = percentage(verdict == level)
        if not self.truth:
            yield Row(statistics)
            return
        clear = np.ones(verdict.size, dtype=bool)
        for label in self.ambiguous:
            clear &= verdict != label
        row = _decisions(verdict == given.values["truth"], clear)
        if self.ambiguous:
            yield Row(statistics | row.statistics, row.counts)
        else:
            yield Row(statistics | {"correct": row.statistics["correct"]})

    def meaning(self) -> Iterator[str]:
        judged = f", judged against {self.truth}" if self.truth else ""
        yield f"Values of {self.subject()}{judged}."

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        from taxosim.simulation.tables.charts import decisions

        return decisions.outcomes(context.source, self)


def _decisions(right: Flags, clear: Flags) -> Row:
    statistics: dict[str, Estimate | float] = {
        "correct": percentage(right & clear),
        "ambiguous": percentage(~clear),
        "wrong": percentage(~right & clear),
        "correct_unambiguous": percentage(right, clear),
    }
    return Row(statistics, {"unambiguous": int(clear.sum())})


def _against_fixed(right: Flags, clear: Flags, clearest_first: Any) -> Estimate:
    """Accuracy of the clear samples, less that under the fixed width which keeps as many.

    The matching width is itself estimated:
    a sample that enters pushes out one at the edge, so it counts by how much more right it is
    than the samples there.
    """
    right, clear = right[clearest_first], clear[clearest_first]
    n, kept = right.size, int(clear.sum())
    if kept < 2:
        return Estimate()
    near = math.isqrt(n)
    at_edge = right[max(kept - near, 0) : kept + near].mean()
    gains = (right - at_edge) * (clear.astype(float) - (np.arange(n) < kept))
    mcse = max(estimates.mean(gains).mcse * n, 1) / kept
    value, influence = right[clear].mean() - right[:kept].mean(), gains[np.argsort(clearest_first)]
    return Estimate(100 * float(value), 100 * mcse, "", 100 * influence * n / kept, 100 / kept)
