"""The forms that a parameter can take, and how each is drawn from a sample's random words."""

import json
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from taxosim.errors import InputError, unknown
from taxosim.simulation.spec.design import Design
from taxosim.simulation.variables import (
    MAX_INTEGER,
    Domain,
    Label,
    Output,
    check_name,
    label_array,
    label_dtype,
)
from taxosim.validation import validated

Words = NDArray[np.uint64]


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError(f"the range {list(ends)} is reversed; write the lower end first")
    return ends


Positive = Annotated[float, Field(gt=0)]
Whole = Annotated[int, Field(ge=-MAX_INTEGER, le=MAX_INTEGER)]


def _unit(words: Words, column: int = 0) -> NDArray[np.float64]:
    """Uniform numbers strictly between 0 and 1."""
    return ((words[:, column] >> np.uint64(12)) + 0.5) / 2.0**52


class Form(BaseModel):
    """A distribution. Draws go by its quantile function, so each takes a fixed number of words."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @abstractmethod
    def domain(self) -> Sequence[Label]:
        """Every choice, or the lowest and highest number."""

    @abstractmethod
    def draw(self, words: Words) -> NDArray[Any]:
        """One value for each row of words."""


class Integers(Form):
    integers: Annotated[tuple[Whole, Whole], AfterValidator(_ordered)]

    def domain(self) -> Sequence[Label]:
        return self.integers

    def draw(self, words: Words) -> NDArray[Any]:
        low, high = self.integers
        return low + (words[:, 0] % np.uint64(high - low + 1)).astype(np.int64)


class Uniform(Form):
    uniform: Annotated[tuple[float, float], AfterValidator(_ordered)]
    invert_chance: float = Field(default=0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _invertible(self) -> Self:
        if self.invert_chance and self.uniform[0] <= 0:
            raise ValueError("invert_chance needs a range above 0")
        return self

    def domain(self) -> Sequence[Label]:
        ends = [*self.uniform] if self.invert_chance < 1 else []
        ends += [1 / end for end in self.uniform if self.invert_chance]
        return min(ends), max(ends)

    def draw(self, words: Words) -> NDArray[Any]:
        low, high = self.uniform
        values = low + (high - low) * _unit(words)
        return np.divide(1, values, out=values, where=_unit(words, 1) < self.invert_chance)


class LogUniform(Form):
    log_uniform: Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]

    def domain(self) -> Sequence[Label]:
        return self.log_uniform

    def draw(self, words: Words) -> NDArray[Any]:
        low, high = self.log_uniform
        return np.clip(low * np.exp(math.log(high / low) * _unit(words)), low, high)


class Normal(Form):
    normal: tuple[float, Positive]

    def domain(self) -> Sequence[Label]:
        return -math.inf, math.inf

    def draw(self, words: Words) -> NDArray[Any]:
        from scipy.special import ndtri

        mean, sd = self.normal
        return np.asarray(mean + sd * ndtri(_unit(words)))


class Beta(Form):
    beta: tuple[Positive, Positive]

    def domain(self) -> Sequence[Label]:
        return 0.0, 1.0

    def draw(self, words: Words) -> NDArray[Any]:
        from scipy.special import betaincinv

        return np.asarray(betaincinv(*self.beta, _unit(words)))


class Choices(Form):
    """One of some values. A constant is a choice of one."""

    choices: list[Any] = Field(min_length=1)
    weights: list[Positive] | None = None

    @model_validator(mode="after")
    def _weighted(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.choices):
            raise ValueError(f"{len(self.choices)} choices need as many weights")
        return self

    def domain(self) -> Sequence[Label]:
        return self.choices

    def draw(self, words: Words) -> NDArray[Any]:
        edges = np.cumsum(self.weights or [1.0] * len(self.choices))
        values = label_array(self.choices, label_dtype(self.choices, "choices"))
        return values[np.searchsorted(edges / edges[-1], _unit(words))]


FORMS: dict[str, type[Form]] = {
    "integers": Integers,
    "uniform": Uniform,
    "log_uniform": LogUniform,
    "normal": Normal,
    "beta": Beta,
    "choices": Choices,
}


class _Cases(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: str
    cases: dict[str, Any]


@dataclass(frozen=True)
class Case:
    """The form that a parameter has in some cells of the design."""

    key: str
    form: Form
    cells: NDArray[np.bool_]
    factors: tuple[str, ...]
    """The factors whose levels select this case."""

    @property
    def distribution(self) -> str:
        """The form as text, with its defaults."""
        if isinstance(self.form, Choices) and len(self.form.choices) == 1:
            return json.dumps(self.form.choices[0])
        return json.dumps(self.form.model_dump())

    def describe(self) -> str:
        text = self.distribution
        return f"{text} by {', '.join(self.factors)}" if self.factors else text


@dataclass(frozen=True)
class Parameter:
    """A constant or a drawn value, whose form may depend on the cell."""

    variable: Output
    cases: tuple[Case, ...]

    def fingerprint(self) -> dict[str, str]:
        """Each case by its key."""
        return {case.key: case.describe() for case in self.cases}

    def domain(self, cell: int) -> Domain:
        """The values that the parameter can take in one cell."""
        case = next(case for case in self.cases if case.cells[cell])
        return Domain(case.key, case.form.domain())

    def draw(self, words: Words, cells: NDArray[np.int64]) -> NDArray[Any]:
        """One value for each sample, from its words and its cell."""
        values = self.variable.blank(len(cells))
        for case in self.cases:
            rows = case.cells[cells]
            values[rows] = case.form.draw(words[rows])
        return values


def parse_parameter(name: str, given: Any, design: Design) -> Parameter:
    """A parameter from its entry in a spec."""
    key = f"parameters.{name}"
    check_name(name, key)
    if name in design.factors:
        raise InputError(f"{key}: {name} is a factor of the design already")
    cases = _cases(given, key, design, np.ones(len(design.cells), dtype=bool), ())
    dtype = label_dtype([value for case in cases for value in case.form.domain()], key)
    return Parameter(Output(name, name.replace("_", " "), dtype=dtype), tuple(cases))


def _cases(
    given: Any, key: str, design: Design, cells: NDArray[np.bool_], factors: tuple[str, ...]
) -> list[Case]:
    if not (isinstance(given, Mapping) and {"by", "cases"} & set(given)):
        return [Case(key, _form(given, key), cells, factors)]
    split = validated(_Cases, given, key)
    if split.by not in design.factors:
        raise InputError(f"{key}.by: {unknown('factor', split.by, design.factors)}")
    positions = design.cells[:, list(design.factors).index(split.by)]
    found = []
    for position, level in enumerate(design.factors[split.by]):
        here = cells & (positions == position)
        if here.any():
            text = _case_of(level, split, key)
            where = f"{key}.cases.{text}"
            found += _cases(split.cases[text], where, design, here, (*factors, split.by))
    return found


def _case_of(level: Label, split: _Cases, key: str) -> str:
    """The key of a level's case. TOML keys are text, whatever the level is."""
    for text in split.cases:
        if isinstance(level, str | bool):
            label = level if isinstance(level, str) else str(level).lower()
            if text == label or (
                label[:1] == "[" and text.replace(" ", "") == label.replace(" ", "")
            ):
                return text
        elif _number(text) == level:
            return text
    hint = ' (quote a key with a decimal point: "0.5" = ...)' if isinstance(level, float) else ""
    raise InputError(f"{key}.cases: there is no case for {split.by} = {level!r}{hint}")


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _form(given: Any, key: str) -> Form:
    if isinstance(given, list):
        raise InputError(
            f"{key}: a list is no parameter. Write {{ choices = [...] }} or "
            "{ uniform = [low, high] } to draw a value, or move it to [design] to cross its levels"
        )
    if not isinstance(given, Mapping):
        return Choices(choices=[given])
    named = [name for name in given if name in FORMS]
    if len(named) > 1:
        raise InputError(f"{key}: choose one of {' and '.join(named)}")
    if not named:
        raise InputError(f"{key}: {unknown('form', next(iter(given), ''), [*FORMS, 'by'])}")
    return validated(FORMS[named[0]], given, key)
