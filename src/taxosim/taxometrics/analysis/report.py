"""The files of ``taxosim analyze --out``."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from taxosim.pages.folder import Files, check_folder
from taxosim.pages.html import render_page
from taxosim.pages.saving import save_report
from taxosim.taxometrics.analysis import check, reasons, record, wording
from taxosim.taxometrics.analysis.manuscript import citation, manuscript
from taxosim.taxometrics.analysis.outcome import Outcome, overview


def save_analysis(result: Outcome, folder: str | os.PathLike[str]) -> Path:
    """Write ``ANALYSIS``, and return the page's path."""
    figures = {
        "indicators": result.plot_indicators(),
        "curves": result.plot(),
        "panels": result.plot_panels(),
        "profile": result.plot_profile(),
        "power": result.plot_power(),
        "sensitivity": result.plot_sensitivity(),
    }
    subgroup = result.cases.history.subgroup
    part = "" if subgroup is None else f": {result.settings['by']} = {subgroup}"
    paper = manuscript(result)
    page = render_page(
        "taxosim.taxometrics.analysis",
        title=_title(result) + part,
        subgroups=None,
        result=result,
        figures=figures,
        paper=paper,
        wording=wording,
        reasons=reasons,
        citation=citation(),
        thresholds=check,
    )
    texts = {
        "report.html": page,
        "result.json": _json(record.as_dict(result)),
        "methods.txt": paper.text() + "\n",
    }
    return save_report(folder, ANALYSIS, texts, _data_tables(result), figures)


def check_folders(folder: str | os.PathLike[str], subgroups: Iterable[str]) -> list[Path]:
    """Refuse the folder, or a subgroup's in it, unless it can be written. Gives the subgroups'.

    Users' labels may hold anything, so a folder has a number and their plain letters only.
    """
    folders = [
        Path(folder, "-".join([str(number), *re.findall("[a-z0-9]+", name.lower())])[:40])
        for number, name in enumerate(subgroups, 1)
    ]
    for each in (folder, *folders):
        check_folder(each, ANALYSIS)
    return folders


def save_subgroups(
    results: Mapping[str, Outcome], left_out: list[str], folder: str | os.PathLike[str]
) -> Path:
    """A page that compares the subgroups, and a folder with all files of each."""
    folders = check_folders(folder, results)
    for result, own in zip(results.values(), folders, strict=True):
        save_analysis(result, own)
    first = next(iter(results.values()))
    page = render_page(
        "taxosim.taxometrics.analysis",
        title=f"{_title(first)}, by {first.settings['by']}",
        subgroups=results,
        overview=overview(results),
        left_out=left_out,
        reasons=reasons,
        folders=[own.name for own in folders],
        wording=wording,
    )
    texts = {"report.html": page, "result.json": _json(record.subgroups_as_dict(results, left_out))}
    return save_report(
        folder,
        ANALYSIS,
        texts,
        {"subgroups": overview(results).reset_index(allow_duplicates=True)},
        {},
    )


def _title(result: Outcome) -> str:
    return f"Taxometric analysis of {Path(result.cases.source.name).name}"


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2) + "\n"


def _data_tables(result: Outcome) -> dict[str, pd.DataFrame]:
    tables = {
        "curves": pd.concat(result.curves, names=["procedure"]).reset_index(),
        "panels": result.panels,
        "cases": _cases(result),
        "indicators": result.check.indicators.join(result.descriptives).reset_index(),
    }
    if (power := result.power) is not None:
        table = pd.DataFrame(power["detectable"])[["base_rate", "found"]].explode("found")
        table.insert(1, "separation", power["separations"] * len(power["detectable"]))
        tables["power"] = table
    if (sensitivity := result.sensitivity) is not None:
        tables["sensitivity"] = sensitivity
    if (profile := result.profile) is not None:
        names = ["_".join(column) for column in profile.columns]
        tables["profile"] = profile.set_axis(names, axis="columns").reset_index()
    return tables


def _cases(result: Outcome) -> pd.DataFrame:
    """Each row's place in the file, its IDs and its group."""
    cases = result.cases
    columns = {"group": result.group.array}
    if cases.taxon is not None and result.settings["profile"]:
        columns["given_group"] = cases.coded(cases.taxon).array
    table = pd.DataFrame(columns)
    levels = map(cases.index.get_level_values, range(cases.index.nlevels))
    for values in reversed([*levels, *map(pd.Index, cases.ids)]):
        name = str(values.name or cases.source.unit)
        while name in table:  # our columns keep their names, whatever the user's are called
            name = f"{name}_"
        table.insert(0, name, values.array)
    return table


ANALYSIS = Files(
    ".taxosim-analysis.json",
    (
        *("report.html", "result.json", "methods.txt", "cases.csv", "subgroups.csv"),
        *(
            f"{name}.{end}"
            for name in ("indicators", "curves", "panels", "profile", "power", "sensitivity")
            for end in ("csv", "pdf", "png")
        ),
    ),
)
