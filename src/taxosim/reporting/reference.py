"""The report of ``taxosim reference``."""

import json
from importlib.metadata import version
from pathlib import Path

from taxosim.reference_standard import summary
from taxosim.reference_standard.result import ReferenceResult
from taxosim.reference_standard.wording import short
from taxosim.reporting.html import render_page, write_page
from taxosim.reporting.style import save_figure


def write_report(result: ReferenceResult, folder: Path) -> Path:
    """Write the page, its figure and the JSON into the folder, and return the page's path."""
    figure, page = result.plot(), folder / "reference.html"
    studies = summary.studies(result)
    for name in studies.select_dtypes("float"):
        studies[name] = studies[name].map(short, na_action="ignore").fillna("")
    studies.insert(0, "no.", range(1, len(studies) + 1))
    html = render_page(
        "reference.html",
        title="Is the reference a gold standard?",
        result=result,
        source=Path(result.source).name,
        summary=summary,
        studies=studies.rename(columns=lambda name: name.replace("_", " ")),
        drawing=figure,
        version=version("taxosim"),
    )
    write_page(page, html)
    write_page(page.with_suffix(".json"), json.dumps(result.to_dict(), indent=2) + "\n")
    for ending in (".pdf", ".png"):
        save_figure(figure, page.with_suffix(ending))
    return page
