"""Tables as a Word file, ruled as psychology's journals want them."""

import io
from collections.abc import Sequence
from typing import Any

import docx
from docx.enum.section import WD_ORIENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Pt

from taxosim.pages.tables import Display, spans
from taxosim.text import one_line

_UPRIGHT, _SIDEWAYS = 81, 112
"""The characters that fit across a page."""
_CHARACTER = Inches(0.08)
_ALIGNMENTS = {
    "text": WD_ALIGN_PARAGRAPH.LEFT,
    "number": WD_ALIGN_PARAGRAPH.RIGHT,
    "heading": WD_ALIGN_PARAGRAPH.CENTER,
}


def word_file(tables: Sequence[Display]) -> bytes:
    """Each table begins a page. The pages lie sideways if any table needs that."""
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page, normal = document.sections[0], document.styles["Normal"]
    page.left_margin = page.right_margin = Inches(1)
    width = _UPRIGHT
    if any(len(table.pieces(_UPRIGHT, overhang=1)) > 1 for table in tables):
        width, page.orientation = _SIDEWAYS, WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    normal.font.name, normal.font.size = "Times New Roman", Pt(11)
    styles = {kind: _style(document, kind) for kind in _ALIGNMENTS}
    for number, table in enumerate(tables, 1):
        label, title = document.add_paragraph(), document.add_paragraph()
        label.add_run(f"Table {number}").bold = True
        title.add_run(one_line(table.title)).italic = True
        label.paragraph_format.page_break_before = number > 1
        label.paragraph_format.keep_with_next = title.paragraph_format.keep_with_next = True
        for piece in table.pieces(width, overhang=1):
            _add(document, piece, styles, width)
            after = document.add_paragraph()  # Or Word would join the pieces.
        if table.notes:
            after.paragraph_format.space_before = Pt(6)
            after.add_run("Note. ").italic = True
            after.add_run(one_line(" ".join(table.notes)))
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _style(document: Any, kind: str) -> str:
    style = document.styles.add_style(f"Table {kind}", 1)
    style.base_style, style.font.size = document.styles["Normal"], Pt(9)
    layout = style.paragraph_format
    layout.alignment, layout.line_spacing = _ALIGNMENTS[kind], 1
    layout.space_before = layout.space_after = Pt(1.5)
    layout.keep_with_next = kind == "heading"
    return str(style.style_id)


def _add(document: Any, piece: Display, styles: dict[str, str], room: int) -> None:
    table = document.add_table(0, len(piece.columns))
    table.autofit = False
    # A header may wrap, and a number may not.
    widths = [max(map(len, [*c.header.split(), *c.cells, ""])) + 2 for c in piece.columns]
    for column, width in zip(table.columns, widths, strict=True):
        column.width = int(_CHARACTER * width * room / max(sum(widths), room * 0.9))
    kinds = ["number" if column.kind == "number" else "text" for column in piece.columns]

    def write(cell: Any, text: str, kind: str) -> None:
        paragraph = cell.paragraphs[0]
        paragraph._p.style = styles[kind]  # By name, each cell would search all styles.
        paragraph.add_run(one_line(text))

    for tier in piece.tiers:
        cells = table.add_row().cells
        for heading, under in spans(tier):
            write(cell := cells[under.start].merge(cells[under.stop - 1]), heading, "heading")
            if heading:
                _rule(cell._tc.get_or_add_tcPr(), "tcBorders", "bottom")
    headers = table.add_row().cells
    for cell, column, kind in zip(headers, piece.columns, kinds, strict=True):
        write(cell, column.header, kind)
        _rule(cell._tc.get_or_add_tcPr(), "tcBorders", "bottom")
    for row in table.rows:
        row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
    for texts in piece.rows:
        for cell, text, kind in zip(table.add_row().cells, texts, kinds, strict=True):
            if kind == "number":
                text = "−" + text[1:] if text.startswith("-") else text
            write(cell, text, kind)
    rules = _rule(table._tbl.tblPr, "tblBorders", "top", "bottom")
    table._tbl.tblPr.find(qn("w:tblLayout")).addprevious(rules)  # The schema fixes the order.


def _rule(properties: Any, kind: str, *sides: str) -> Any:
    """The library has no call for borders."""
    properties.append(borders := OxmlElement(f"w:{kind}"))
    for side in sides:
        borders.append(OxmlElement(f"w:{side}", {qn("w:val"): "single", qn("w:sz"): "6"}))
    return borders
