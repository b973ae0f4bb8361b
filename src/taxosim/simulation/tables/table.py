"""What a kind of table declares: its options, its rows, its caption and its figures.

Checking a spec imports every kind, so none may import pandas, xarray or matplotlib at its top.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, product
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeAlias, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from taxosim.errors import InputError
from taxosim.pages.words import Labels
from taxosim.simulation.tables.estimates import Estimate, Flags, Floats
from taxosim.simulation.tables.inputs import (
    Input,
    Variables,
    declaration,
    dimensions,
    variables_read,
)
from taxosim.simulation.variables import Label
from taxosim.text import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from taxosim.simulation.tables.selection import Conditions
    from taxosim.simulation.tables.source import Source


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def labelled(value: Any) -> dict[str, Any]:
    """One name, or a list of names, stands for variables labelled by their own names."""
    return value if isinstance(value, dict) else {str(name): name for name in _listed(value)}


OneOrMore = BeforeValidator(_listed)
"""Lets a spec write one value where an option takes a list."""
Names = Annotated[list[str], OneOrMore]
LabelledNames = Annotated[dict[str, str], BeforeValidator(labelled)]
Digits = Annotated[int, Field(ge=0, le=15)]
T = TypeVar("T")
Each: TypeAlias = T | list[T] | dict[str, T]
"""One value for all series; or one for each result, in order; or one for each label."""
Values = Mapping[str, NDArray[Any]]

RESULT = "result"
"""The column that names each row's variable, where a table is of several."""
USABLE = "usable"
"""The measure, of every kind, that says how many of a row's computed samples count."""
OTHERS = "*"
"""Among filters by label: the one for all labels that have none of their own."""


@dataclass(frozen=True)
class Series:
    """One value per sample: a result at one label of each of its dimensions."""

    result: str
    inputs: Mapping[str, Input]
    labels: Mapping[str, Label]
    where: str = ""


@dataclass(frozen=True)
class RowInput:
    """The usable samples of one series in one group."""

    values: Values
    """By the option that names each variable: ``of``, ``truth``, ``se`` and so on."""
    pairs: tuple[Values, Values] | None = None
    """Where a row has a baseline: its own values and the baseline's, of the samples of both."""
    levels: Sequence[Label] = ()
    """The labels that get a column, in every row alike."""
    conditions: "Conditions | None" = None


@dataclass(frozen=True)
class Row:
    """Columns of a row: labels that the kind adds, counts beyond ``samples``, and statistics."""

    statistics: dict[str, Estimate | float]
    counts: dict[str, int] = field(default_factory=dict)
    keys: dict[str, Label] = field(default_factory=dict)
    rank: int = 0
    """Rows of one rank stand together, whatever their other labels."""

    def estimate(self, name: str) -> Estimate:
        statistic = self.statistics[name]
        return statistic if isinstance(statistic, Estimate) else Estimate(statistic)


@dataclass(frozen=True)
class Chart:
    """A figure with its words. ``name`` is the last part of the file's name."""

    name: str
    title: str
    caption: str
    figure: "Figure | None"
    """None if the caption says why there is none."""


@dataclass(frozen=True)
class ChartContext:
    """The run that a report is of, and what else the report shows, so that no figure repeats."""

    source: "Source"
    earlier: Collection[str] = ()
    """The names of the charts of earlier tables."""
    kinds: Collection[str] = ()
    """The kinds of all the study's tables."""


class Table(BaseModel):
    """What all kinds share. Each label of each dimension of ``of`` makes a row.

    A kind adds its options as fields, and defines ``rows`` and ``meaning``. The class variables
    and the methods from ``charts`` to ``ideal`` have defaults that it may replace.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    text_inputs: ClassVar[tuple[str, ...]] = ()
    """The options that may name a variable of labels; all others need numbers."""
    unbounded_inputs: ClassVar[tuple[str, ...]] = ()
    """The options whose variable may be infinite; in all others that counts as undefined."""
    columns_from: ClassVar[str | None] = None
    """The option whose variable's values get a column each, as ``RowInput.levels``."""
    by_factors: ClassVar[bool] = False
    """Whether a table without ``by`` is grouped by the study's factors, and not pooled."""
    row_keys: ClassVar[tuple[str, ...]] = ()
    """The key columns that its rows add."""
    apart: ClassVar[tuple[str, ...]] = ()
    """Those of them whose rows are different quantities, and so get panels of their own."""
    figure: ClassVar[str] = "lines"
    """The kind of figure that ``plot`` draws by default."""

    use: str
    title: str = ""
    of: LabelledNames = Field(min_length=1)
    select: dict[str, Annotated[list[Label], OneOrMore, Field(min_length=1)]] = {}
    where: Each[str] | None = None
    pool: Names = []
    complete: bool = False
    by: Names | None = None
    columns: Names = []
    measures: Annotated[Sequence[str], OneOrMore] = ()
    labels: Labels = {}
    digits: Digits | dict[str, Digits] = {}
    errors: bool = True

    @abstractmethod
    def rows(self, given: RowInput) -> Iterator[Row]:
        """The rows of one series in one group, which may have no samples."""

    @abstractmethod
    def meaning(self) -> Iterator[str]:
        """The sentences that say what the numbers are, with the options in force."""

    def charts(self, context: ChartContext) -> Iterator[Chart]:
        """The figures that follow the table in a report."""
        yield from ()

    def results(self) -> dict[str, str]:
        """The variables that make the rows, by their labels."""
        return self.of

    def inputs(self) -> dict[str, Any]:
        """The options that give the rows their values. Each is an ``Each[Input]``."""
        return {"of": self.of}

    def impossible(self, values: Values) -> dict[str, Flags]:
        """The samples whose values cannot be right, by what they have. They count as undefined."""
        return {"a negative SE": values["se"] < 0} if "se" in values else {}

    def picked(self) -> Sequence[str]:
        """The statistics of the rows that get a column. None means all."""
        return self.measures

    def dims(self, variables: Variables) -> dict[str, Sequence[Label]]:
        """The dimensions that any result has."""
        return dimensions(declaration(text, variables) for text in self.results().values())

    def spread_variables(self, variables: Variables) -> list[str]:
        """The entries of ``columns`` that group the samples, unlike dimensions and row keys."""
        own = [key for key in (RESULT, *self.row_keys) if key not in variables]
        return [text for text in self.columns if text not in [*own, *self.dims(variables)]]

    def baseline(self) -> dict[str, Label]:
        """The labels of the row that other rows are compared with."""
        return {}

    def mismatches(self, variables: Variables) -> Iterator[str]:
        """What is wrong with the variables named, which exist, each as ``option: problem``."""
        yield from ()

    def named_levels(self) -> Iterator[tuple[str, str, Label]]:
        """Each option that names a level of a variable, with that variable and the level."""
        yield from ()

    def subject_names(self) -> list[str]:
        """What captions call the results."""
        return list(self.results().values())

    def ideal(self, statistic: str) -> float | None:
        """The value that a statistic should have, which figures mark."""
        return 0.0 if statistic.endswith("difference") else None

    def showing(self, measures: Sequence[str]) -> Self:
        """The table for a figure of these of its statistics."""
        return self

    def of_coverage(self) -> Self:
        """The table for a figure of its intervals, which ``limits`` gives."""
        raise InputError(
            "a zip plot needs a table of the kind performance, with intervals and truth"
        )

    def limits(self, values: Values) -> Floats:
        """The limits of the intervals less the truth, (2, samples)."""
        raise NotImplementedError

    def digits_of(self, statistic: str) -> int | None:
        """A measure's decimals hold for its columns, such as ``rejection_0.05``, too."""
        if isinstance(self.digits, int):
            return self.digits
        stems = [
            name
            for name in self.digits
            if re.fullmatch(rf"{re.escape(name)}(_(?!error).*)?", statistic)
        ]
        return self.digits[max(stems, key=len)] if stems else None

    def subject(self) -> str:
        """The results in words, with the labels that are the same in all rows."""
        single = {dim: labels[0] for dim, labels in self.select.items() if len(labels) == 1}
        return listed(self.subject_names()) + (f" ({_assignments(single)})" if single else "")

    def caption(self) -> Iterator[str]:
        """The sentences under the table."""
        yield from self.meaning()
        if self.pool:
            yield f"Pooled over {' and '.join(self.pool)}."
        if self.where_text():
            yield f"Where {self.where_text()}."
        if self.complete:
            yield "Only the samples that every method can use."
        if USABLE in self.measures:
            yield "Usable: the share of a row's computed samples that count."

    def where_text(self) -> str:
        """The filters in words."""
        where = self.where or {}
        if isinstance(where, str):
            return where
        each = dict(zip(self.results(), where, strict=False)) if isinstance(where, list) else where
        named = {"the others" if label == OTHERS else label: x for label, x in each.items() if x}
        return each_text(named)

    def series(self, variables: Variables) -> list[Series]:
        """The selected series of the table."""
        found = []
        for result, text in self.results().items():
            own = declaration(text, variables).dims
            dims = {dim: self.select.get(dim, labels) for dim, labels in own.items()}
            for labels in product(*dims.values()):
                found.append(self._series(result, dict(zip(dims, labels, strict=True))))
        return found

    def variables_read(self, variables: Variables) -> list[str]:
        """The variables from which its numbers are computed."""
        inputs = (each for series in self.series(variables) for each in series.inputs.values())
        return variables_read(inputs, variables)

    def baseline_of(self, series: Series, variables: Variables) -> Series | None:
        """The series with the labels of ``against`` in place of its own, unless that is itself."""
        against = self.baseline()
        result = str(against.get(RESULT, series.result))
        labels = {**series.labels, **against}
        dims = declaration(self.results()[result], variables).dims
        baseline = self._series(result, {dim: labels[dim] for dim in dims})
        return None if baseline == series else baseline

    def _series(self, result: str, labels: Mapping[str, Label]) -> Series:
        results = list(self.results())
        names = [result, *map(label_text, labels.values())]

        def own(option: str, each: Any, default: str | None = None) -> Any:
            if isinstance(each, list):
                if len(each) != len(results):
                    raise InputError(f"{option}: a list needs one entry for each of {results}")
                return each[results.index(result)]
            if not isinstance(each, dict):
                return each
            # The labels of a dimension may be those of the results too.
            keys = [result] if each.keys() == set(results) else names
            found = {each[name] for name in keys if name in each}
            if not found and default is not None:
                return default
            if len(found) != 1:
                raise InputError(f"{option}: needs exactly one entry for {', '.join(names)}")
            return found.pop()

        inputs = {option: own(option, each) for option, each in self.inputs().items()}
        others = self.where.get(OTHERS, "") if isinstance(self.where, dict) else ""
        return Series(result, inputs, labels, own("where", self.where or "", others))

    def shared_dims(self, variables: Variables) -> dict[str, Sequence[Label]]:
        """The dimensions that every result has."""
        first, *rest = (declaration(text, variables).dims for text in self.results().values())
        return {dim: labels for dim, labels in first.items() if all(dim in dims for dims in rest)}

    def only(self, results: Collection[str]) -> Self:
        """The table of some of its results."""
        kept = [result in results for result in self.results()]
        lists = {
            option: list(compress(each, kept))
            for option, each in (self.inputs() | {"where": self.where}).items()
            if isinstance(each, list)
        }
        return self.model_copy(update=lists | {"of": {r: self.of[r] for r in results}})

    def narrowed(self, variables: Variables, most: int) -> Self:
        """The table; or, if it has too many series for one figure, those of its baseline."""
        if len(self.series(variables)) <= most or not (against := self.baseline()):
            return self
        table = self.only([r for r in self.of if r == against.get(RESULT, r)])
        dims = table.dims(variables)
        chosen = self.select | {dim: [label] for dim, label in against.items()}
        select = {dim: labels for dim, labels in chosen.items() if dim in dims}
        return table.model_copy(update={"select": select, "against": {}})


class Paired(Table):
    """A table whose rows can be compared with a baseline, on the same samples or replications."""

    against: dict[str, Label] = {}

    def baseline(self) -> dict[str, Label]:
        return self.against

    def baseline_text(self) -> str:
        return _assignments(self.against)

    def difference(self, what: str) -> Iterator[str]:
        """The sentence for ``meaning`` that says what is compared, if anything is."""
        if self.against:
            yield f"Difference: {what}, less that of {self.baseline_text()}, paired."


def label_text(label: Label) -> str:
    """A label as a spec would write it: 2, not 2.0."""
    if isinstance(label, bool):
        return str(label).lower()
    return label if isinstance(label, str) else f"{label:.12g}"


def each_text(each: Any, words: Callable[[Any], str] = label_text) -> str:
    """An option that may differ between the series, for a caption."""
    if isinstance(each, dict):
        return ", ".join(f"{words(value)} for {label}" for label, value in each.items())
    return ", ".join(map(words, each)) if isinstance(each, list) else words(each)


def _assignments(labels: Mapping[str, Label]) -> str:
    return ", ".join(f"{dim} = {label_text(label)}" for dim, label in labels.items())
