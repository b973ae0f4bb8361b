"""Writes tables as text, CSV, JSON, Markdown, LaTeX or Word. Users' text stays text in each."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from taxosim.errors import InputError, unknown
from taxosim.options import named
from taxosim.pages.folder import replacing_file
from taxosim.pages.tables import Column, Display, display, layout_of, spans
from taxosim.text import one_line

FORMATS = {
    "text": ".txt",
    "csv": ".csv",
    "json": ".json",
    "markdown": ".md",
    "latex": ".tex",
    "docx": ".docx",
}
FORMULA = r"^([=+\-@\t\r])"
"""How text begins that a spreadsheet would take for a formula."""
TEXT_WIDTH = 120
LATEX_PAGE_ROWS = 45
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After \\ or a rule, a bare [ or * would be read as that command's argument.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "η": r"$\eta$",
    "ω": r"$\omega$",
    "²": r"\textsuperscript{2}",
}


def render(
    tables: pd.DataFrame | Sequence[pd.DataFrame],
    format: str | None = None,
    *,
    out: str | PathLike[str] | None = None,
) -> str:
    """Write tables as ``taxosim table`` prints them.

    Parameters
    ----------
    tables : pandas.DataFrame or a list of them
        From ``Run.table``, ``compute_table`` or ``compare``, or any other frame.
    format : str, optional
        ``"text"``, ``"markdown"``, ``"latex"`` or ``"docx"``, which round each number by its Monte
        Carlo error; or ``"csv"`` or ``"json"``, which do not round. By default it goes by the
        ending of ``out``, or is text.
    out : str or path, optional
        A file to write, which ``"docx"`` needs. It replaces no file that you have changed.

    Returns
    -------
    str
        The text, ending in a newline. For a Word file, that of ``"text"``.

    Examples
    --------
    >>> table = taxosim.open("runs/example").table(use="summary", of="k", measures="min")
    >>> print(taxosim.tables.render(table, "markdown"))
    ### Summary
    | min |
    | ---: |
    | ... |
    Summary of k. Each row: 20 samples, 0 undefined, 0 failed. Finished run: 20 of 20 samples.
    """
    format = format_for(format, out)
    frames = [tables] if isinstance(tables, pd.DataFrame) else list(tables)
    text = _written(frames, format, single=isinstance(tables, pd.DataFrame))
    if out is not None:
        with replacing_file(out) as file:
            if format == "docx":
                from taxosim.pages.word import word_file

                file.write_bytes(word_file([*map(display, frames)]))
            else:
                file.write_text(text, encoding="utf-8", newline="")
    return text


def format_for(format: str | None, out: str | PathLike[str] | None) -> str:
    """The one that is asked for, or that the file's ending stands for."""
    ending = Path(out or "").suffix.lower()
    if out is not None and format is None:
        format = next((name for name, own in FORMATS.items() if own == ending), None)
        if format is None:
            raise InputError(f"{out}: end it in {', '.join(FORMATS.values())}, or name a format")
    if (format := format or "text") not in FORMATS:
        raise InputError(unknown("format", format, FORMATS))
    if (format == "docx") != (ending == ".docx"):
        raise InputError(f"a Word table needs the format docx, and {named('out', 'tables.docx')}")
    return format


def _written(frames: Sequence[pd.DataFrame], format: str, *, single: bool) -> str:
    if format == "csv":
        return _csv(frames, several=not single)
    if format == "json":
        objects = [_json(frame) for frame in frames]
        return json.dumps(objects[0] if single else objects, indent=2, allow_nan=False) + "\n"
    write = _WRITERS[format]
    return "\n".join("".join(f"{line}\n" for line in write(display(frame))) for frame in frames)


def defuse(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a quote before any text that a spreadsheet would take for a formula."""

    def quoted(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell

    safe = frame.copy()
    for name in frame.columns:
        if frame[name].dtype.kind not in "biuf":
            safe[name] = pd.Series(map(quoted, frame[name]), index=frame.index, dtype=object)
    return safe.rename(columns=quoted)


def _csv(frames: Sequence[pd.DataFrame], *, several: bool) -> str:
    parts = []
    for frame in frames:
        layout, part = layout_of(frame), frame.astype(object)
        if several:
            part.insert(0, "table", layout.name)
        if layout.coverage:
            part = part.assign(run_done=layout.coverage.computed, run_target=layout.coverage.target)
        parts.append(part)
    return defuse(pd.concat(parts, ignore_index=True)).to_csv(index=False, lineterminator="\n")


def _json(frame: pd.DataFrame) -> dict[str, Any]:
    layout = layout_of(frame)
    result: dict[str, Any] = {"name": layout.name, "title": layout.title, "notes": layout.notes}
    if layout.coverage:
        result["coverage"] = asdict(layout.coverage) | {"pending": layout.coverage.pending}
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    infinite = math.inf, -math.inf  # A level may be, but no number in JSON.
    return result | {
        "rows": [{k: str(x) if x in infinite else x for k, x in r.items()} for r in rows]
    }


def _text(table: Display) -> Iterator[str]:
    if table.title:
        yield from (one_line(table.title), "")
    for piece in table.pieces(TEXT_WIDTH):
        yield from (*_lines(piece), "")
    yield from textwrap.wrap(one_line(" ".join(table.notes)), 100)


def text_table(frame: pd.DataFrame) -> str:
    """Formatted cells in aligned columns, the first naming the rows. No newline at the end."""
    columns = [
        Column(str(name), list(map(str, cells)), "number" if position else "key")
        for position, (name, cells) in enumerate(frame.items())
    ]
    return "\n".join(_lines(Display("", columns, [])))


def _lines(table: Display) -> Iterator[str]:
    widths = [len(_aligned(column)[0]) for column in table.columns]
    for tier in table.tiers:
        for heading, under in spans(tier):
            lacking = len(heading) + 2 - sum(widths[place] + 2 for place in under)
            for place in under if lacking > 0 else []:
                widths[place] += math.ceil(lacking / len(under))
    for tier in table.tiers:
        wide = [(one_line(h), sum(widths[p] + 2 for p in under) - 2) for h, under in spans(tier)]
        yield "  ".join(heading.center(width) for heading, width in wide).rstrip()
        yield "  ".join(("-" if heading else " ") * width for heading, width in wide).rstrip()
    for cells in zip(*map(_aligned, table.columns, widths), strict=True):
        yield "  ".join(cells).rstrip()


def _aligned(column: Column, least: int = 0) -> list[str]:
    """The header, a rule and the cells at one width; numbers line up at their ±."""
    header, *cells = map(one_line, [column.header, *column.cells])
    if column.kind == "number":
        parts = [cell.partition(" ± ") for cell in cells]
        tail = max((len(sign + error) for _, sign, error in parts), default=0)
        cells = [value + (sign + error).ljust(tail) for value, sign, error in parts]
    width = max(least, *map(len, [header, *cells]))
    pad = str.rjust if column.kind == "number" else str.ljust
    return [pad(cell, width) for cell in [header, "-" * width, *cells]]


def _markdown(table: Display) -> Iterator[str]:
    def escape(text: str) -> str:
        # An underscore inside a word is no markup, and names are full of them.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escape, cells))} |"

    if table.title:
        yield from (f"### {escape(table.title)}", "")
    # Markdown has one line of headers. A heading that all share stands above the table.
    tops = {column.over[0] for column in table.columns if column.over}
    if lifted := len(tops) == 1:
        yield from (f"*{escape(tops.pop())}*", "")
    yield line([": ".join(filter(None, [*c.over[lifted:], c.header])) for c in table.columns])
    yield line(["---:" if column.kind == "number" else "---" for column in table.columns])
    yield from map(line, table.rows)
    if table.notes:
        yield from ("", escape(" ".join(table.notes)))


def _latex(table: Display) -> Iterator[str]:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(char, char) for char in one_line(text))

    def number(cell: str) -> str:
        # Thin spaces keep a value nearer to its own error than to the next column.
        return re.sub(r"^-(?=\d)", "$-$", escape(cell)).replace(r" $\pm$ ", r"\,$\pm$\,")

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(number, cells)) + r" \\"

    def headings(piece: Display) -> Iterator[str]:
        for tier in piece.tiers:
            yield " & ".join(rf"\multicolumn{{{n}}}{{c}}{{{escape(h)}}}" for h, n in tier) + r" \\"
            ruled = [under for heading, under in spans(tier) if heading]
            yield "".join(rf"\cmidrule(lr){{{under.start + 1}-{under.stop}}}" for under in ruled)
        yield line([column.header for column in piece.columns])

    pieces = table.pieces(TEXT_WIDTH)
    # A float cannot break across pages: the rows past the first page would be lost.
    long = sum(len(piece.rows) + len(piece.tiers) + 3 for piece in pieces) > LATEX_PAGE_ROWS
    outer, inner = ("center", "longtable") if long else ("table", "tabular")
    caption = rf"\caption{{{escape(table.title)}}}"
    if long:
        yield r"\clearpage"  # Or it would overtake the floats before it.
    yield from (rf"\begin{{{outer}}}", r"\centering\footnotesize\setlength{\tabcolsep}{3.5pt}")
    if not long:
        yield caption
    for piece in pieces:
        alignment = "".join("r" if column.kind == "number" else "l" for column in piece.columns)
        head = [r"\toprule", *headings(piece), r"\midrule"]
        yield rf"\begin{{{inner}}}{{{alignment}}}"
        if long and piece is pieces[0]:
            yield from (rf"{caption} \\", *head, r"\endfirsthead")
        yield from (*head, r"\endhead") if long else head
        yield from map(line, piece.rows)
        yield from (r"\bottomrule", rf"\end{{{inner}}}\par\medskip")
        if long and piece is not pieces[0]:
            yield r"\addtocounter{table}{-1}"  # Each longtable takes a number.
    yield from (escape(" ".join(table.notes)), rf"\end{{{outer}}}")


_WRITERS: dict[str, Callable[[Display], Iterator[str]]] = {
    "text": _text,
    "markdown": _markdown,
    "latex": _latex,
    "docx": _text,
}
