"""The report of ``taxosim reference``."""

import json
import os
from importlib.metadata import version
from pathlib import Path

from taxosim.reference_standard import summary
from taxosim.reference_standard.result import ReferenceResult
from taxosim.reference_standard.wording import short
from taxosim.reporting.folder import REFERENCE, replacing
from taxosim.reporting.html import render_page
from taxosim.reporting.style import save_figure


def save_reference(result: ReferenceResult, folder: str | os.PathLike[str]) -> Path:
    """Write the page, its figure and the JSON into the folder, and return the page's path."""
    figure = result.plot()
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
    with replacing(folder, REFERENCE) as scratch:
        for ending, text in [
            ("html", html),
            ("json", json.dumps(result.to_dict(), indent=2) + "\n"),
        ]:
            (scratch / f"reference.{ending}").write_text(text, encoding="utf-8")
        for ending in ("pdf", "png"):
            save_figure(figure, scratch / f"reference.{ending}")
    return Path(folder).expanduser() / "reference.html"
