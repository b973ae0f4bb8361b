"""The user's words for columns, codes and answers, resolved against a table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.files import find_column, origin
from taxosim.files.columns import is_word, listing, plain, tidy
from taxosim.options import named
from taxosim.taxometrics.analysis.options import Codes, DataOptions, Names, Scales
from taxosim.taxometrics.method.indicators import Floats

Columns = dict[str, Floats]
"""Scores by name, NaN where missing. The checks take ten times as long on a DataFrame."""

_MOST_PIECES = 8
"""Into how many pieces its own commas may cut a name or an answer."""
_GLANCE = 5000


@dataclass(frozen=True, kw_only=True)
class Selection:
    """``columns`` is None where the user left the choice to us. ``missing[None]`` is for all."""

    columns: list[str] | None
    sums: dict[str, list[str]]
    reverse: list[str]
    range: tuple[float, float] | None
    keep: list[str]
    missing: dict[str | None, list[str]]
    scales: list[list[str]]
    prorate: float | None
    covariates: list[str]
    group: str | None
    by: str | None
    first_per: str | None
    frequency: str | None

    @property
    def roles(self) -> dict[str, str]:
        """What each column does that is no indicator, in words."""
        roles = {
            self.first_per: "names the persons",
            self.frequency: "counts the cases",
            self.by: "splits the data",
            self.group: "gives the groups",
        }
        named_ones = {name: role for name, role in roles.items() if name is not None}
        return dict.fromkeys(self.covariates, "is a covariate") | named_ones

    @property
    def items(self) -> list[str]:
        """The items of all sums."""
        return [item for own in self.sums.values() for item in own]

    def codes(self, column: str | None) -> list[str]:
        """The missing-value codes that hold in this column."""
        return list(dict.fromkeys([*self.missing.get(None, []), *self.missing.get(column, [])]))


def select(frame: pd.DataFrame, options: DataOptions) -> Selection:
    columns, sums, group = options.columns, options.sums, options.group
    if not isinstance(sums or {}, Mapping):
        raise InputError("sums maps names to items, as in {'worry': ['w1', 'w2', 'w3']}")
    summed = {tidy(name): _resolve(frame, items, ",+") for name, items in (sums or {}).items()}
    for name, items in summed.items():
        if not name or not items:
            raise InputError(f"{named('sums')} needs a name and items, such as worry = w1+w2+w3")
    chosen = _resolve(frame, columns, also=summed)
    vocabulary = cache(partial(_vocabulary, frame))

    def is_answer(text: str) -> bool:
        return any(map(is_word, text.split(","))) and plain(text) in vocabulary()

    def column(name: str | None) -> str | None:
        return None if name is None else find_column(frame, name)

    return Selection(
        columns=None
        if columns is None and not summed
        else [name for name in chosen if name not in summed],
        sums=summed,
        reverse=_resolve(frame, options.reverse, also=summed),
        range=_ends(options.range),
        keep=_resolve(frame, options.keep, also=summed),
        missing=_codes(frame, options.missing, is_answer),
        scales=_scales(options.scale, is_answer),
        prorate=options.prorate,
        covariates=_resolve(frame, options.covariates),
        group=find_column(frame, str(group)) if np.isscalar(group) else None,
        by=column(options.by),
        first_per=column(options.first_per),
        frequency=column(options.frequency),
    )


def _ends(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    with suppress(ValueError, TypeError):
        low, high = map(float, given.split(",") if isinstance(given, str) else given)
        if -np.inf < low < high < np.inf:
            return low, high
    raise InputError(
        f"{named('range')} takes the scale's lowest and highest score, as in "
        f"{named('range', 1, 5)}, not {given!r}."
    )


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _entries(given: Any) -> list[str]:
    return list(map(str, _listed(given)))


def _split(text: str, is_whole: Callable[[str], bool], separators: str = ",") -> Iterator[str]:
    """The parts of a list. A separator inside a name or an answer of the table does not split."""
    pieces = re.split(f"([{separators}])", text)
    while pieces:
        longest = min(len(pieces), 2 * _MOST_PIECES - 1)
        sizes = [len(pieces), *range(longest, 1, -2)]
        size = next((n for n in sizes if n > 1 and is_whole(tidy("".join(pieces[:n])))), 1)
        if part := tidy("".join(pieces[:size])):
            yield part
        del pieces[: size + 1]


def _resolve(
    frame: pd.DataFrame, names: Names, separators: str = ",", also: Iterable[str] = ()
) -> list[str]:
    order, found = frame.columns.tolist(), []
    known = {*order, *also}

    def is_whole(text: str) -> bool:
        return text in known or bool(_range(order, text) or _matching(order, text))

    for entry in map(tidy, _entries(names)):
        for part in _split(entry, is_whole, separators):
            if part in known:
                found.append(part)
            elif several := _range(order, part) or _matching(order, part):
                found += several
            elif "*" in part:
                raise InputError(f"No column matches {part!r}. There are {listing(order, 30)}.")
            elif part.count(":") == 1:
                found += _range(order, ":".join(find_column(frame, end) for end in part.split(":")))
            else:
                found.append(find_column(frame, part))
    if repeated := [name for at, name in enumerate(found) if name in found[:at]]:
        raise InputError(f"column {repeated[0]!r} is named twice in one list: name it once")
    return found


def _range(order: list[str], text: str) -> list[str]:
    """The columns from ``first:last``, if both are spelled exactly."""
    for colon in re.finditer(":", text):
        ends = text[: colon.start()].strip(), text[colon.end() :].strip()
        if all(end in order for end in ends):
            first, last = sorted(map(order.index, ends))
            return order[first : last + 1]
    return []


def _matching(order: list[str], text: str) -> list[str]:
    """``*`` stands for any text, and ``?`` for one character. Brackets are only brackets."""
    if not {"*", "?"} & set(text):
        return []
    pattern = plain(text).replace("[", "[[]")
    return [name for name in order if fnmatchcase(plain(name), pattern)]


def _vocabulary(frame: pd.DataFrame) -> set[str]:
    """The value labels and the first rows' cells that have a comma or an equals sign."""
    found = [label for own in origin(frame).value_labels.values() for label in own.values()]
    for _, column in frame.head(_GLANCE).select_dtypes(exclude="number").items():
        found += column.astype("string").dropna().unique().tolist()
    return {plain(text) for text in found if "," in text or "=" in text}


def _codes(
    frame: pd.DataFrame, missing: Codes, is_answer: Callable[[str], bool]
) -> dict[str | None, list[str]]:
    codes: dict[str | None, list[str]] = {}
    if isinstance(missing, Mapping):
        pairs = [(str(name), code) for name, own in missing.items() for code in _entries(own)]
    else:
        pairs = [
            ("", part) if "=" in part and is_answer(part) else part.rpartition("=")[::2]
            for entry in _entries(missing)
            for part in _split(
                entry, lambda text: is_answer(text) or is_answer(text.split("=")[-1])
            )
        ]
    for columns, code in pairs:
        for column in _resolve(frame, columns) if columns else (None,):
            codes.setdefault(column, []).append(code.strip())
    return codes


def _scales(given: Scales, is_answer: Callable[[str], bool]) -> list[list[str]]:
    entries = _listed(given)
    scales = [
        list(_split(each, is_answer) if isinstance(each, str) else map(tidy, _listed(each)))
        for each in entries
    ]
    if len(scales) > 1 and min(map(len, scales)) == 1:  # one scale, given answer by answer
        scales = [list(map(tidy, entries))]
    for scale in scales:
        if len(set(map(plain, scale))) < max(len(scale), 2):
            raise InputError(
                f"{named('scale')} needs two or more different answers from lowest to highest, "
                f"such as Never,Sometimes,Often, not {listing(scale) or 'none'}."
            )
    return scales
