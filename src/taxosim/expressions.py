"""Expressions such as ``upper - lower``, and filters such as ``n < 500 and k >= 4``.

They may come from a run that someone sent, so they are never run as code: Python's parser
makes a tree, and the functions here interpret the few kinds of node that it may hold.
"""

import ast
import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np

from taxosim.errors import InputError

MAX_LENGTH = 500
MAX_OPERATORS = 50
UNKNOWN = 0.5
"""Between false and true, so that *and* is the minimum, *or* the maximum, *not* 1 − x."""
_SYNTAX = (
    "it compares variables, numbers and 'quoted labels' with < <= > >= == != in, "
    "computes with + - * / ** abs() sqrt() log() exp() round() floor() ceil() defined(), "
    "min() and max(), and combines with and, or, not; a name with spaces or signs goes in "
    "`backticks`. A table can also pick x['label'], or reduce as in any(x > 0, dimension), with "
    "all, min, max, mean or sum"
)
_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
# A product such as 0.29 * 100 misses its whole number by a rounding error.
_ROUNDING: dict[str, Callable[[Any], Any]] = {
    "round": lambda x: np.round(np.round(x, 9)),
    "floor": lambda x: np.floor(np.round(x, 9)),
    "ceil": lambda x: np.ceil(np.round(x, 9)),
}
_FUNCTIONS = {"abs": np.abs, "sqrt": np.sqrt, "log": np.log, "exp": np.exp} | _ROUNDING
_EXTREMES = {"min": np.minimum, "max": np.maximum}
_REDUCTIONS = {
    "any": (np.maximum, 0.0),
    "all": (np.minimum, 1.0),
    "min": (np.minimum, np.inf),
    "max": (np.maximum, -np.inf),
    "sum": (np.add, 0.0),
    "mean": (np.add, 0.0),
}
"""How each joins two terms, and what stands for a term that is absent."""
_BOOLEANS = {"true": True, "false": False}
_QUOTED = re.compile(r"""`([^`]+)`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")


class Labelled(ABC):
    """Values for expressions, among which some have dimensions with labels."""

    blind: bool
    """Whether it is not yet known which values are defined."""

    @abstractmethod
    def __getitem__(self, name: str) -> Any: ...

    @abstractmethod
    def is_dimension(self, name: str) -> bool: ...

    @abstractmethod
    def along(self, dim: str, names: Sequence[str]) -> Iterator["Labelled"]:
        """The values at each label."""

    @abstractmethod
    def picking(self, name: str, labels: Sequence[Any]) -> "Labelled":
        """The values at these labels of a variable."""

    @abstractmethod
    def absent(self, name: str) -> Any:
        """The samples in which a variable has no such label, which is no failure."""

    @abstractmethod
    def varies(self, names: Sequence[str], but: str) -> bool:
        """Whether these are read at a label of another dimension."""


Values = Mapping[str, Any] | Labelled
"""For each name a float or object array, or one label."""


class Expression:
    """A parsed expression. ``names`` are the variables and dimensions that it reads."""

    _noun = "expression"

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"the {self._noun} may have {MAX_LENGTH} characters, not {len(text)}")
        self.text = text
        try:
            self._tree = _parse(text)
        except (SyntaxError, ValueError):
            raise InputError(f"cannot read the {self._noun} {text!r}: {_SYNTAX}") from None
        self.names, self.needed = _names(self._tree), _names(self._tree, within_defined=False)

    @property
    def plain(self) -> str:
        """The same, however it was spaced."""
        return ast.unparse(self._tree)

    def evaluate(self, values: Values) -> Any:
        """The value for each sample. A condition is 1 or 0, or NaN where it cannot be told."""
        with np.errstate(all="ignore"):
            return self._value(self._tree, values)

    def absent(self, values: Labelled) -> Any:
        """The samples that lack a label which it reads."""
        return self._absent(self._tree, values)

    def gives_text(self, examples: Values) -> bool:
        """Given text or a number for each name; what cannot be computed is refused."""
        return _is_text(self.evaluate(examples))

    def dtype(self, dtypes: Mapping[str, str]) -> str:
        """Of its values, given those of its names. Whole numbers stay whole where they must."""
        if self.gives_text(_examples({name: dtypes[name] == "str" for name in self.names})):
            return "str"
        match self._tree:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                return "bool"
        return "int64" if _is_whole(self._tree, dtypes) else "float64"

    def with_labels(self, respell: Callable[[str], str]) -> Self:
        """The same, with each quoted label respelt."""
        other = type(self)(self.text)
        for node in ast.walk(other._tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = respell(node.value)
        return other

    def labels(self) -> Iterator[tuple[str, str]]:
        """Each name with a quoted label that it is compared to."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                parts = list(ast.walk(node))
                names = [part.id for part in parts if isinstance(part, ast.Name)]
                for part in parts if len(names) == 1 else []:
                    if isinstance(part, ast.Constant) and isinstance(part.value, str):
                        yield names[0], part.value

    def _condition(self, node: ast.expr, values: Values) -> Any:
        match node:
            case ast.BoolOp(op=op, values=parts):
                join = np.minimum if isinstance(op, ast.And) else np.maximum
                return reduce(join, [self._condition(part, values) for part in parts])
            case ast.UnaryOp(op=ast.Not(), operand=part):
                return 1 - self._condition(part, values)
            case ast.Compare(left=first, ops=ops, comparators=rest):
                steps = zip(ops, pairwise([first, *rest]), strict=True)
                tests = [self._compare(op, left, right, values) for op, (left, right) in steps]
                return reduce(np.minimum, tests)
            case (
                ast.Name()
                | ast.Subscript()
                | ast.Constant(value=bool())
                | ast.Call(func=ast.Name(id="any" | "all" | "defined"))
            ):
                flag = self._number(node, values)
                return np.where(is_undefined(flag), UNKNOWN, flag != 0)
        raise self._refusal(node, f"is not a condition; {_SYNTAX}")

    def _compare(self, op: ast.cmpop, left: ast.expr, right: ast.expr, values: Values) -> Any:
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right, ast.List | ast.Tuple | ast.Set) or not right.elts:
                raise self._refusal(right, "is not a list such as [3, 4]")
            tests = [self._compare(ast.Eq(), left, item, values) for item in right.elts]
            found = reduce(np.maximum, tests)
            return found if isinstance(op, ast.In) else 1 - found
        if type(op) not in _OPERATORS:
            raise self._refusal(left, f"needs another comparison; {_SYNTAX}")
        a, b = self._value(left, values), self._value(right, values)
        if _is_text(a) != _is_text(b):
            raise self._refusal(left, f"and {ast.unparse(right)} mix text with numbers")
        if _is_text(a) and not isinstance(op, ast.Eq | ast.NotEq):
            raise self._refusal(left, "is text, which only ==, != and in can compare")
        return np.where(is_undefined(a) | is_undefined(b), UNKNOWN, _OPERATORS[type(op)](a, b))

    def _value(self, node: ast.expr, values: Values) -> Any:
        match node:
            case ast.Name(id=name):
                return values[name]
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e300:
                return float(number)
            case ast.UnaryOp(op=ast.USub(), operand=part):
                return -self._number(part, values)
            case ast.BinOp(left=a, op=op, right=b) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._number(a, values), self._number(b, values))
            case ast.Call(func=ast.Name(id=name), args=[part], keywords=[]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](self._number(part, values))
            case ast.Call(func=ast.Name(id="defined"), args=[part], keywords=[]):
                value = self._value(part, values)
                if isinstance(values, Labelled) and values.blind:
                    return np.nan
                return np.asarray(value != "" if _is_text(value) else np.isfinite(value), float)
            case ast.Call(func=ast.Name(id=name), args=[part, ast.Name(id=dim)], keywords=[]) if (
                name in _REDUCTIONS and isinstance(values, Labelled) and values.is_dimension(dim)
            ):
                return self._reduced(name, part, dim, values)
            case ast.Call(func=ast.Name(id=name), args=[a, b], keywords=[]) if name in _EXTREMES:
                return _EXTREMES[name](self._number(a, values), self._number(b, values))
            case ast.Subscript(value=ast.Name(id=name), slice=given) if isinstance(
                values, Labelled
            ) and not _names(given):
                return self._picking(name, given, values)[name]
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                holds = self._condition(node, values)
                return np.where(holds == UNKNOWN, np.nan, holds)
        raise self._refusal(node, f"is not allowed; {_SYNTAX}")

    def _picking(self, name: str, given: ast.expr, values: Labelled) -> Labelled:
        parts = given.elts if isinstance(given, ast.Tuple) else [given]
        return values.picking(name, [self._value(part, values) for part in parts])

    def _absent(self, node: ast.AST, values: Labelled) -> Any:
        parts: Any = ast.iter_child_nodes(node)
        match node:
            case ast.Name(id=name):
                return values.absent(name)
            case ast.Subscript(value=ast.Name(id=name), slice=given):
                return self._picking(name, given, values).absent(name)
            case ast.Call(args=[part, ast.Name(id=dim)]) if values.is_dimension(dim):
                # With no dimension left, a sum of no terms is a result.
                names = _names(part)
                terms = (self._absent(part, scope) for scope in values.along(dim, names))
                return reduce(np.logical_and, terms) if values.varies(names, dim) else np.False_
            case ast.Call(args=arguments):
                parts = arguments
        return reduce(np.logical_or, (self._absent(part, values) for part in parts), np.False_)

    def _reduced(self, name: str, part: ast.expr, dim: str, values: Labelled) -> Any:
        join, nothing = _REDUCTIONS[name]
        term = self._condition if name in ("any", "all") else self._number
        total: Any = nothing
        count: Any = 0
        for scope in values.along(dim, _names(part)):
            absent = self._absent(part, scope)
            total = join(total, np.where(absent, nothing, term(part, scope)))
            count = count + ~absent
        if name in ("any", "all"):
            return np.where(total == UNKNOWN, np.nan, total)
        if name == "sum":
            return total
        return total / count if name == "mean" else np.where(count, total, np.nan)

    def _number(self, node: ast.expr, values: Values) -> Any:
        value = self._value(node, values)
        if _is_text(value):
            raise self._refusal(node, "is text, where a number is needed")
        return value

    def _refusal(self, node: ast.expr, problem: str) -> InputError:
        return InputError(f"in the {self._noun} {self.text!r}, {ast.unparse(node)} {problem}")


class Filter(Expression):
    """An expression that is a condition."""

    _noun = "filter"

    def check(self, is_text: Mapping[str, bool]) -> None:
        """Refuse anything but a condition, given which names hold text and which numbers."""
        self.matches(_examples(is_text))

    def gives_text(self, examples: Values) -> bool:
        return _is_text(self.matches(examples))

    def matches(self, values: Values) -> Any:
        """1 for a sample that passes, 0 for one that does not, ``UNKNOWN`` where that hangs on
        an undefined value.
        """
        with np.errstate(all="ignore"):
            return self._condition(self._tree, values)


def _examples(is_text: Mapping[str, bool]) -> dict[str, Any]:
    return {name: "" if text else 1.0 for name, text in is_text.items()}


def _names(node: ast.AST, *, within_defined: bool = True) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    parts: Any = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "defined" and not within_defined:
        parts = []
    found = (name for part in parts for name in _names(part, within_defined=within_defined))
    return list(dict.fromkeys(found))


def _is_whole(node: ast.expr, dtypes: Mapping[str, str]) -> bool:
    match node:
        case ast.Name(id=name):
            return dtypes[name] != "float64"
        case ast.Constant(value=value):
            return isinstance(value, int)
        case ast.BinOp(left=base, op=ast.Pow(), right=power):
            return _is_whole(base, dtypes) and ast.unparse(power).isdigit()
        case ast.BinOp(left=a, op=op, right=b):
            return not isinstance(op, ast.Div) and _is_whole(a, dtypes) and _is_whole(b, dtypes)
        case ast.UnaryOp(op=ast.USub(), operand=part):
            return _is_whole(part, dtypes)
        case ast.Call(func=ast.Name(id=name), args=parts) if name not in (*_ROUNDING, "defined"):
            return name in ("abs", *_EXTREMES) and all(_is_whole(part, dtypes) for part in parts)
    return True


def _parse(text: str) -> ast.expr:
    """Python's tree of the text, in which a name in backticks is a name like any other."""
    quoted: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        # Longer than the text, so no name of the text's own.
        name = f"q{len(quoted)}".ljust(len(text) + 1, "_")
        quoted[name] = found[1]
        return f" {name} "

    class Names(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id in _BOOLEANS:
                return ast.Constant(_BOOLEANS[node.id])
            return ast.Name(quoted.get(node.id, node.id))

    tree = ast.parse(_QUOTED.sub(stand_in, text).strip(), mode="eval").body
    if (
        sum(isinstance(n, ast.UnaryOp | ast.BinOp | ast.Call) for n in ast.walk(tree))
        > MAX_OPERATORS
    ):
        raise InputError(f"an expression or filter may have {MAX_OPERATORS} operators at most")
    named: ast.expr = Names().visit(tree)
    return named


def is_undefined(values: Any) -> Any:
    """A number that was not computed is NaN, and such a label is empty."""
    return values == "" if _is_text(values) else np.isnan(values)


def _is_text(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "OU"
