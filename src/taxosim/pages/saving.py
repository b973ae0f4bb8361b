"""Writing a report's files into a folder."""

import os
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from taxosim.pages.figures import save_figure
from taxosim.pages.folder import Files, replacing
from taxosim.pages.formats import defuse


def save_report(
    folder: str | os.PathLike[str],
    files: Files,
    texts: Mapping[str, str],
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[str, Figure | None],
) -> Path:
    """All of them or none. Returns the path of the first text, which is the page."""
    with replacing(folder, files) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8")
        for name, table in tables.items():
            defuse(table).to_csv(scratch / f"{name}.csv", index=False)
        for name, figure in figures.items():
            if figure is not None:
                save_figure(figure, scratch / f"{name}.pdf")
                save_figure(figure, scratch / f"{name}.png")
    return Path(folder).expanduser() / next(iter(texts))
