"""The forms that a parameter can take, and how each is drawn from a sample's random words."""

import json
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from taxosim.errors import InputError, unknown
from taxosim.expressions import Expression, is_undefined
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
_TRIES = 32
_EXAMPLES: dict[str, Label] = {"str": "", "bool": True, "int64": 1, "float64": 0.5}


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


class Formula(BaseModel):
    """Computed from factors and other parameters. It is interpreted, and never executed."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    formula: str

    @cached_property
    def expression(self) -> Expression:
        return Expression(self.formula)

    def compute(self, values: Mapping[str, NDArray[Any]], key: str) -> Any:
        given = {name: values[name] for name in self.expression.names}
        numbers = {name: x if x.dtype == object else x.astype(float) for name, x in given.items()}
        found = self.expression.evaluate(numbers)
        if np.any(is_undefined(found)):
            at = int(np.argmax(is_undefined(found)))
            where = ", ".join(f"{name} = {x[at]}" for name, x in given.items())
            raise InputError(
                f"{key}: {self.formula} has no value{f' for {where}' if where else ''}"
            )
        return found


class _Cases(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: str
    cases: dict[str, Any]


@dataclass(frozen=True)
class Case:
    """The form that a parameter has in some cells of the design."""

    key: str
    form: Form | Formula
    cells: NDArray[np.bool_]
    factors: tuple[str, ...]
    """The factors whose levels select this case."""

    @property
    def distribution(self) -> str:
        """The form as text, with its defaults."""
        if isinstance(self.form, Choices) and len(self.form.choices) == 1:
            return json.dumps(self.form.choices[0])
        if isinstance(self.form, Formula):
            return json.dumps({"formula": self.form.expression.plain})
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

    @property
    def constant(self) -> Label | None:
        """Its value, if it has just one."""
        form, *others = (case.form for case in self.cases)
        single = isinstance(form, Choices) and len(form.choices) == 1 and not others
        return form.choices[0] if single and isinstance(form, Choices) else None

    @property
    def is_drawn(self) -> bool:
        return any(isinstance(x.form, Form) and len({*x.form.domain()}) > 1 for x in self.cases)

    @property
    def reads(self) -> list[str]:
        """The factors and parameters in its formulas."""
        forms = (case.form for case in self.cases if isinstance(case.form, Formula))
        return [name for form in forms for name in form.expression.names]

    def draw(
        self, words: Words, cells: NDArray[np.int64], others: Mapping[str, NDArray[Any]]
    ) -> NDArray[Any]:
        """One value for each sample, from its words, its cell and its other conditions."""
        values = self.variable.blank(len(cells))
        for case in self.cases:
            rows = case.cells[cells]
            if isinstance(form := case.form, Form):
                values[rows] = form.draw(words[rows])
            else:
                given = {name: others[name][rows] for name in form.expression.names}
                values[rows] = self._stored(np.asarray(form.compute(given, case.key)), case.key)
        return values

    def _stored(self, values: NDArray[Any], key: str) -> NDArray[Any]:
        if self.variable.dtype == "int64" and (np.abs(values) > MAX_INTEGER).any():
            raise InputError(f"{key}: it gives a whole number beyond 2^53")
        return values.astype(self.variable.blank(0).dtype)


def domains_in(
    design: Design, cell: int, parameters: Mapping[str, Parameter]
) -> tuple[dict[str, Domain], dict[str, Label]]:
    """The values that each condition can take in a cell, and the value of those that are fixed.

    Those of a formula are the values in some draws.
    """
    found = {name: Domain(f"design.{name}", [x]) for name, x in design.levels_in(cell).items()}
    fixed, cells = set(found), np.full(_TRIES, cell)
    formulas = any(isinstance(c.form, Formula) for x in parameters.values() for c in x.cases)
    values = {name: np.repeat(_array(x.values), _TRIES) for name, x in found.items() if formulas}
    for place, (name, parameter) in enumerate(parameters.items()):
        case = next(case for case in parameter.cases if case.cells[cell])
        if formulas:
            words = np.random.SFC64(place).random_raw((_TRIES, 4))
            values[name] = parameter.draw(words, cells, values)
        if isinstance(case.form, Form):
            found[name] = Domain(case.key, case.form.domain())
            is_fixed = len(found[name].values) == 1
        else:
            found[name] = Domain(case.key, sorted(set(values[name].tolist())))
            is_fixed = fixed.issuperset(case.form.expression.names)
        fixed |= {name} if is_fixed else set()
    return found, {name: found[name].values[0] for name in fixed}


def _array(labels: Sequence[Label]) -> NDArray[Any]:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def parse_parameters(given: Mapping[str, Any], design: Design) -> dict[str, Parameter]:
    """From a spec's ``parameters``, in its order, but each after those that its formulas read."""
    dtypes = {variable.name: variable.dtype for variable in design.variables()}
    found: dict[str, Parameter] = {}

    def parse(name: str, waiting: Sequence[str]) -> None:
        key = f"parameters.{name}"
        check_name(name, key)
        if name in design.factors:
            raise InputError(f"{key}: {name} is a factor of the design already")
        if name in waiting:
            raise InputError(
                f"{key}: its formula refers to itself ({' → '.join([*waiting, name])})"
            )
        cases = _cases(given[name], key, design, np.ones(len(design.cells), dtype=bool), ())
        for other in Parameter(Output(name, name), tuple(cases)).reads:
            if other not in (*dtypes, *given):
                choices = [*design.factors, *given]
                raise InputError(f"{key}.formula: {unknown('factor or parameter', other, choices)}")
            if other not in dtypes:
                parse(other, [*waiting, name])
        examples = [value for case in cases for value in _examples(case, dtypes)]
        dtypes[name] = label_dtype(examples, key)
        found[name] = Parameter(
            Output(name, name.replace("_", " "), dtype=dtypes[name]), tuple(cases)
        )

    for name in given:
        if name not in found:
            parse(name, [])
    return found


def _examples(case: Case, dtypes: Mapping[str, str]) -> Sequence[Label]:
    """Values of the kinds that the case gives."""
    if isinstance(case.form, Form):
        return case.form.domain()
    try:
        return [_EXAMPLES[case.form.expression.dtype(dtypes)]]
    except InputError as error:
        raise InputError(f"{case.key}.formula: {error}") from None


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


def _form(given: Any, key: str) -> Form | Formula:
    if isinstance(given, list):
        raise InputError(
            f"{key}: a list is no parameter. Write {{ choices = [...] }} or "
            "{ uniform = [low, high] } to draw a value, or move it to [design] to cross its levels"
        )
    if not isinstance(given, Mapping):
        return Choices(choices=[given])
    if "formula" in given:
        formula = validated(Formula, given, key)
        try:
            Expression(formula.formula)
        except InputError as error:
            raise InputError(f"{key}.formula: {error}") from None
        return formula
    named = [name for name in given if name in FORMS]
    if len(named) > 1:
        raise InputError(f"{key}: choose one of {' and '.join(named)}")
    if not named:
        raise InputError(
            f"{key}: {unknown('form', next(iter(given), ''), [*FORMS, 'formula', 'by'])}"
        )
    return validated(FORMS[named[0]], given, key)
