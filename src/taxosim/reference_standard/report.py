"""The report of ``taxosim reference``."""

import json
import os
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from taxosim.pages.folder import Files, check_folder
from taxosim.pages.html import render_page
from taxosim.pages.saving import save_report
from taxosim.reference_standard import summary
from taxosim.reference_standard.figures import forest_figure, summary_figure
from taxosim.reference_standard.record import Explained, as_dict
from taxosim.text import short

REFERENCE = Files(
    ".taxosim-reference.json",
    (
        *(f"reference.{end}" for end in ("html", "json", "pdf", "png")),
        *(f"reference-forest.{end}" for end in ("pdf", "png")),
        "reference-subgroups.csv",
    ),
)


def save_reference(result: Explained, folder: str | os.PathLike[str]) -> Path:
    """Write the page, its figures and the JSON into the folder, and return the page's path."""
    figures = {"reference": summary_figure(result), "reference-forest": forest_figure(result)}
    studies = summary.studies(result)
    for name in studies.select_dtypes("float"):
        studies[name] = studies[name].map(short, na_action="ignore").fillna("")
    studies.insert(0, "no.", range(1, len(studies) + 1))
    studies = studies.rename(columns=lambda name: name.replace("_", " "))
    texts = _texts(result, as_dict(result), studies=studies, figures=figures, subgroups=None)
    return save_report(folder, REFERENCE, texts, {}, figures)


def save_subgroups(
    results: Mapping[str, Explained],
    warnings: list[str],
    values: dict[str, Any],
    folder: str | os.PathLike[str],
) -> Path:
    """Write a page that compares the subgroups, and a numbered folder with the files of each."""
    links = {}
    for number, name in enumerate(results, 1):
        # A label may hold anything, so only its plain letters go into a folder's name.
        links[name] = re.sub("[^a-z0-9]+", "-", f"{number} {name.lower()}")[:40].rstrip("-")
    for part in ("", *links.values()):
        check_folder(Path(folder, part), REFERENCE)
    for name, result in results.items():
        save_reference(result, Path(folder, links[name]))
    first = next(iter(results.values()))
    texts = _texts(first, values, subgroups=results, links=links, warnings=warnings)
    table = summary.subgroups(results).reset_index()
    return save_report(folder, REFERENCE, texts, {"reference-subgroups": table}, {})


def _texts(result: Explained, values: dict[str, Any], **context: Any) -> dict[str, str]:
    page = render_page(
        "taxosim.reference_standard",
        title="Is the reference a gold standard?",
        result=result,
        source=Path(result.source).name,
        summary=summary,
        version=version("taxosim"),
        **context,
    )
    return {"reference.html": page, "reference.json": json.dumps(values, indent=2) + "\n"}
