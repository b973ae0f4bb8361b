"""A table as people read it: the roles of its columns, and numbers rounded by their errors."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_UP, Context
from itertools import compress, groupby
from statistics import median_high
from typing import Any

import pandas as pd

from taxosim.pages.wide import Across, gather
from taxosim.pages.words import Words, speaks_for_itself
from taxosim.text import listed


@dataclass(frozen=True)
class Coverage:
    """How much of a run a table covers."""

    target: int
    done: int
    failed: int

    @property
    def computed(self) -> int:
        return self.done + self.failed

    @property
    def pending(self) -> int:
        return self.target - self.done - self.failed

    def __str__(self) -> str:
        failed = f"; an analysis failed in {self.failed:,}" if self.failed else ""
        counts = f"{self.computed:,} of {self.target:,} samples"
        if self.pending:
            share = math.floor(100 * self.computed / self.target)
            return f"Unfinished run: {counts} ({share}%){failed}."
        return f"Finished run: {counts}{failed}."


@dataclass(frozen=True)
class Layout:
    """The roles of a table's columns. It travels in ``frame.attrs["layout"]``.

    ``statistics`` gives the unit of each; the error of ``x`` is the column ``x_mcse``, or
    ``errors[x]``. A column in no role is shown as it is. ``hidden`` ones are for CSV and JSON only.
    """

    name: str = ""
    title: str = ""
    keys: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    statistics: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    printed: Mapping[str, Mapping[float, str]] = field(default_factory=dict)
    """For a column of quoted numbers, how their source writes them."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Those of the notes that nobody should miss, even in a format without notes."""
    coverage: Coverage | None = None
    across: Across | None = None
    """In a wide table, ``counts`` and ``statistics`` keep the names that they have in the long."""
    words: Words = field(default_factory=Words)
    digits: Mapping[str, int] = field(default_factory=dict)
    """The decimals of those statistics that are not rounded by their errors."""
    show_errors: bool = True


OVERHANG = 1.15
"""How much wider than usual a piece may be, to keep the columns of one heading together."""
_NOISE = 1e-14
"""An error this small beside its value comes from the arithmetic, not from the samples."""
_HEADERS = {
    "correct_unambiguous": "correct of unambiguous",
    "closest_rival": "closest rival",
    "relative_bias": "relative bias",
    "empirical_se": "empirical SE",
    "median_bias": "median bias",
    "median_absolute_error": "median absolute error",
    "model_se": "model SE",
    "model_se_error": "model SE error",
    "relative_precision": "relative precision",
    "bias_eliminated_coverage": "bias-eliminated coverage",
    "eta_squared": "η²",
    "partial_eta_squared": "partial η²",
    "omega_squared": "ω²",
    "effect_sd": "effect SD",
    "sum_of_squares": "sum of squares",
    **{name: name.upper() for name in ("sd", "q1", "q3", "mse", "rmse")},
}


@dataclass(frozen=True)
class Column:
    """``kind`` is ``key`` for what names a row, ``number``, or ``text``."""

    header: str
    cells: list[str]
    kind: str
    over: tuple[str, ...] = ()
    """The headings above the header, from the top down. Neighbours share those that are equal."""

    @property
    def width(self) -> int:
        return max(map(len, [self.header, *self.cells]))


@dataclass(frozen=True)
class Display:
    """Plain strings, which each format escapes in its own way."""

    title: str
    columns: list[Column]
    notes: list[str]

    def pieces(self, width: int, overhang: float = OVERHANG) -> list["Display"]:
        """The table in pieces of about this many characters across, each with the keys.

        Columns under one heading stay together, unless they alone would be far too wide. A later
        piece leaves out the rows that it has nothing for.
        """
        keys = [column for column in self.columns if column.kind == "key"]
        rest = [column for column in self.columns if column.kind != "key"]

        def fits(columns: list[Column], room: float) -> bool:
            blocks = groupby(keys + columns, lambda column: "".join(column.over[:1]))
            return (
                sum(max(len(top) + 2, sum(c.width + 2 for c in own)) for top, own in blocks) <= room
            )

        pieces: list[list[Column]] = [[]]
        for _, under in groupby(rest, lambda column: column.over[:1] or id(column)):
            block = list(under)
            for unit in [block] if fits(block, overhang * width) else [[c] for c in block]:
                if (keys or unit[0].over) and pieces[-1] and not fits(pieces[-1] + unit, width):
                    pieces.append([])
                pieces[-1] += unit
        shown: list[Display] = []
        for piece in pieces:
            filled = [any(cells) for cells in zip(*(c.cells for c in piece), strict=True)]
            columns = keys + piece
            if shown:
                columns = [replace(c, cells=list(compress(c.cells, filled))) for c in columns]
            shown.append(replace(self, columns=columns))
        return shown

    @property
    def tiers(self) -> list[list[tuple[str, int]]]:
        """The lines above the headers: each heading, or none, with how many columns it spans."""
        depth = max((len(column.over) for column in self.columns), default=0)
        return [
            [
                ("".join(path[level:]), len(list(under)))
                for path, under in groupby(c.over[: level + 1] for c in self.columns)
            ]
            for level in range(depth)
        ]

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def spans(tier: Sequence[tuple[str, int]]) -> Iterator[tuple[str, range]]:
    """Each heading with the places of its columns."""
    start = 0
    for heading, count in tier:
        yield heading, range(start, start + count)
        start += count


def layout_of(frame: pd.DataFrame) -> Layout:
    """The layout of a computed table; an empty one for any other frame."""
    layout: Layout = frame.attrs.get("layout", Layout())
    return layout


def display(frame: pd.DataFrame) -> Display:
    layout = layout_of(frame)
    if not layout.across:
        return _display(frame, layout)
    long = gather(frame, layout.across)
    shown = _display(long, layout)
    columns = [
        spread
        for column in shown.columns
        for spread in _spread(column, long.index, layout.across, layout)
    ]
    return replace(shown, columns=columns)


def _spread(
    column: Column, index: "pd.Index[Any]", across: Across, layout: Layout
) -> Iterator[Column]:
    """A column for each label that has figures; just one for a count that all labels share."""
    cells = pd.Series(column.cells, index).unstack(0)
    shared = column.kind != "number" or column.header in map(layout.words.name, layout.counts)
    if shared and (cells.nunique(axis=1) <= 1).all():
        yield replace(column, cells=cells.bfill(axis=1).iloc[:, 0].tolist())
        return
    level = layout.words.level
    shown = [tuple(map(level, across.keys, labels)) for labels in across.names]
    unclear = [
        layout.words.name(key)
        for key, labels in zip(across.keys, zip(*across.names, strict=True), strict=True)
        if not all(map(speaks_for_itself, labels))
    ]
    heading = " by ".join(filter(None, [column.header, ", ".join(unclear)]))
    for place, (*upper, last) in enumerate(shown):
        if place in cells and any(own := cells[place].fillna("").tolist()):
            yield Column(last, own, column.kind, (heading, *upper))


def _display(frame: pd.DataFrame, layout: Layout) -> Display:
    errors = {name: layout.errors.get(name, f"{name}_mcse") for name in layout.statistics}
    counts, constant = _counts(frame, [name for name in layout.counts if name in frame])
    columns = []
    for name in (name for name in frame.columns if name not in layout.hidden):
        if name in layout.statistics:
            columns.append(_statistic(frame, name, errors[name], layout))
        elif name in counts:
            columns.append(replace(counts[name], header=layout.words.name(name)))
        elif name not in layout.counts and name not in errors.values():
            columns.append(_plain(frame[name], layout))
    columns = [column for column in columns if column.kind != "text" or any(column.cells)]
    notes = list(layout.notes)
    if present := {name: frame[error] for name, error in errors.items() if error in frame}:
        shown = "Errors (±) are Monte Carlo standard errors."
        notes.append(shown if layout.show_errors else largest_errors(present, layout))
    if constant:
        notes.append(f"Each {'cell' if layout.across else 'row'}: {', '.join(constant)}.")
    if layout.coverage:
        notes.append(str(layout.coverage))
    return Display(layout.title, columns, notes)


def largest_errors(errors: Mapping[str, "pd.Series[float]"], layout: Layout) -> str:
    """A sentence on the errors of these statistics, each rounded up to two digits."""
    limits = []
    for name, own in errors.items():
        if (largest := own.max()) >= 0:
            rounded = Context(2, ROUND_UP).create_decimal(f"{largest:.10g}").normalize()
            unit = " points" if layout.statistics[name] == "%" else ""
            limits.append(f"{rounded:f}{unit} for {header(name, '', layout.words)}")
    return f"Monte Carlo standard errors are at most {listed(limits)}." if limits else ""


def with_error(value: float, mcse: float, usual: int = 0) -> str:
    """A value to the last digit of its error, which has one digit, or two if it starts with 1.

    The ``usual`` decimal places of a column stand where they are just one more or less.
    """
    if math.isnan(value):
        return ""
    if not mcse > _NOISE * abs(value):
        return f"{value:z.6g}" + ("" if math.isnan(mcse) else " ± 0")
    places = _places(mcse)
    if usual and abs(usual - places) == 1 and round(mcse, usual):
        places = usual
    if places > 8 or places < -6:
        digits = max(math.floor(math.log10(max(abs(value), mcse))) + places, 0)
        return f"{value:z.{min(digits, 15)}e} ± {mcse:.1e}"
    return " ± ".join(f"{round(x, places):z.{max(places, 0)}f}" for x in (value, mcse))


def _places(mcse: float) -> int:
    # Percentages are customarily given to one decimal, so errors from 2 to 10 keep it.
    return 1 if 1 < mcse < 10 else -math.floor(math.log10(mcse / 1.95))


def _counts(frame: pd.DataFrame, names: list[str]) -> tuple[dict[str, Column], list[str]]:
    """Columns for the counts that vary, and phrases for those that are the same in all rows."""
    parts = {name: name.removeprefix("samples_") for name in names if name.startswith("samples_")}
    columns, constant = {}, []
    for name in names:
        if name in parts or (name == "pairs" and _all_paired(frame)):
            continue
        own = parts if name == "samples" else {}
        cells = [
            f"{total:,}{_brackets([f'{n:,}' for n in rest], ' + ')}"
            for total, *rest in frame[[name, *own]].itertuples(index=False)
        ]
        if len(set(cells)) == 1:
            split = [f"{frame[part].iloc[0]:,} {level}" for part, level in own.items()]
            constant.append(f"{frame[name].iloc[0]:,} {name}{_brackets(split, ', ')}")
        else:
            columns[name] = Column(name, cells, "number")
    return columns, constant


def _all_paired(frame: pd.DataFrame) -> bool:
    """Whether every difference is of all the samples of its row. A baseline has no pairs."""
    return bool(((frame["pairs"] == frame.get("samples")) | (frame["pairs"] == 0)).all())


def _brackets(parts: list[str], separator: str) -> str:
    return f" ({separator.join(parts)})" if parts else ""


def _statistic(frame: pd.DataFrame, name: str, error: str, layout: Layout) -> Column:
    mcse = frame[error] if error in frame else [math.nan] * len(frame)
    places = [_places(error) for error in mcse if error > 0]
    usual = median_high(places) if places else 0
    digits = layout.digits.get(name)
    cells = [
        with_error(x, error, usual) if digits is None else _fixed(x, error, digits)
        for x, error in zip(frame[name], mcse, strict=True)
    ]
    cells = cells if layout.show_errors else [cell.partition(" ± ")[0] for cell in cells]
    return Column(header(name, layout.statistics[name], layout.words), cells, "number")


def _fixed(value: float, mcse: float, digits: int) -> str:
    """An error that would round to 0 is not shown as if there were none."""
    if math.isnan(value) or math.isnan(mcse):
        return "" if math.isnan(value) else f"{value:z.{digits}f}"
    hidden = mcse > 0 and not round(mcse, digits)
    error = f"<{10.0**-digits:.{digits}f}" if hidden else f"{mcse:.{digits}f}"
    return f"{value:z.{digits}f} ± {error}"


def header(name: str, unit: str, words: Words) -> str:
    """A statistic's column name in words."""
    if (stem := name.removesuffix("_difference")) != name and not unit:
        return words.name(name, f"{header(stem, '', words)} difference")
    text = _HEADERS.get(name) or words.name(re.sub(r"^(share|correct)_(?![-\d])", "", name))
    text = re.sub(r"^rejection_(?=\d)", lambda _: f"{words.name('rejection')} at ", text)
    text = words.name(name, text)
    return f"{text} %" if unit == "%" and "%" not in text else text


def _plain(values: "pd.Series[Any]", layout: Layout) -> Column:
    name = str(values.name)
    if name in layout.printed:
        return Column(name, [layout.printed[name][x] for x in values], "number")
    form = "{:.12g}" if name in layout.keys else "{:.6g}"
    cells = [
        "" if pd.isna(x) else form.format(x) if isinstance(x, float) else str(x) for x in values
    ]
    if name in layout.keys:
        return Column(layout.words.name(name), [layout.words.level(name, x) for x in cells], "key")
    return Column(
        _HEADERS.get(name, name), cells, "number" if values.dtype.kind in "iuf" else "text"
    )
