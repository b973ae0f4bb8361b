"""The files of ``taxosim analyze --out``."""

import json
import os
from pathlib import Path

import pandas as pd

from taxosim.analysis import check, wording
from taxosim.analysis.result import Analysis
from taxosim.reporting.folder import ANALYSIS, replacing
from taxosim.reporting.html import render_page
from taxosim.reporting.style import save_figure
from taxosim.tables.formats import defuse


def save_analysis(result: Analysis, folder: str | os.PathLike[str]) -> Path:
    """Write ``folder.ANALYSIS``, and return the page's path."""
    figures = {"curves": result.plot(), "profile": result.plot_profile()}
    tables = {"CCFIs": wording.ccfi_table(result), **wording.check_tables(result.check)}
    page = render_page(
        "analysis.html",
        title=f"Taxometric analysis of {Path(result.cases.source.name).name}",
        result=result,
        figures=figures,
        groups=wording.groups_phrase(result),
        tables={
            title: wording.rounded(table, 3 if title == "CCFIs" else 2)
            for title, table in tables.items()
        },
        thresholds=check,
    )
    texts = {
        "report.html": page,
        "result.json": json.dumps(result.to_dict(), indent=2) + "\n",
        "methods.txt": result.methods() + "\n",
    }
    with replacing(folder, ANALYSIS) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8")
        for name, table in _data_tables(result).items():
            defuse(table).to_csv(scratch / f"{name}.csv", index=False)
        for name, figure in figures.items():
            if figure is not None:
                save_figure(figure, scratch / f"{name}.pdf")
                save_figure(figure, scratch / f"{name}.png")
    return Path(folder).expanduser() / "report.html"


def _data_tables(result: Analysis) -> dict[str, pd.DataFrame]:
    tables = {
        "curves": pd.concat(result.curves, names=["procedure"]).reset_index(),
        "panels": result.panels,
        "cases": _cases(result),
    }
    if (profile := result.profile) is not None:
        names = ["_".join(column) for column in profile.columns]
        tables["profile"] = profile.set_axis(names, axis="columns").reset_index()
    return tables


def _cases(result: Analysis) -> pd.DataFrame:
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
