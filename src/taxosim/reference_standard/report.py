"""The report of ``taxosim reference``."""

from __future__ import annotations

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from taxosim.pages.folder import Files
from taxosim.pages.html import render_page
from taxosim.pages.saving import save_report
from taxosim.reference_standard import summary
from taxosim.text import short

if TYPE_CHECKING:
    from taxosim.reference_standard.result import ReferenceResult

REFERENCE = Files(
    ".taxosim-reference.json",
    (
        *(f"reference.{end}" for end in ("html", "json", "pdf", "png")),
        *(f"reference-forest.{end}" for end in ("pdf", "png")),
    ),
)


def save_reference(result: ReferenceResult, folder: str | os.PathLike[str]) -> Path:
    """Write the page, its figures and the JSON into the folder, and return the page's path."""
    figures = {"reference": result.plot(), "reference-forest": result.plot_forest()}
    studies = summary.studies(result)
    for name in studies.select_dtypes("float"):
        studies[name] = studies[name].map(short, na_action="ignore").fillna("")
    studies.insert(0, "no.", range(1, len(studies) + 1))
    html = render_page(
        "taxosim.reference_standard",
        title="Is the reference a gold standard?",
        result=result,
        source=Path(result.source).name,
        summary=summary,
        studies=studies.rename(columns=lambda name: name.replace("_", " ")),
        figures=figures,
        version=version("taxosim"),
    )
    texts = {
        "reference.html": html,
        "reference.json": json.dumps(result.to_dict(), indent=2) + "\n",
    }
    return save_report(folder, REFERENCE, texts, {}, figures)
