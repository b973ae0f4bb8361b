"""Runs beside the figures and claims of Ruscio, Carney, Dever, Pliskin and Wang (2018)."""

import math
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from taxosim.errors import InputError
from taxosim.pages.tables import Layout, layout_of
from taxosim.simulation.runs import Run, Runs, open_sources
from taxosim.simulation.tables.compute import tabulate
from taxosim.simulation.tables.lines import EmptySelection
from taxosim.simulation.tables.source import Source
from taxosim.simulation.tables.table import label_text
from taxosim.taxometrics.published.judging import judge_claim, judge_figure, match_study

MIN_SAMPLES = 20
"""From fewer samples the Monte Carlo error is itself too uncertain to judge by."""

_FIGURES = ["id", "figure", "published", "ours", "mcse", "tolerance", "reproduced", "samples"]
_CLAIMS = ["id", "claim", "advantage", "mcse", "margin", "reproduced", "samples", "closest_rival"]
_TOO_FEW = "too few samples to tell"
_FIGURE_RULE = (
    "Reproduced: yes if ours is within the tolerance and two errors are too; no if it lies more "
    "than two errors beyond the tolerance; else unclear."
)
_CLAIM_RULE = (
    "Advantage: the paired lead of the paper's choice over its closest rival, in points of "
    "accuracy or in base rate. Reproduced: no if some rival is clearly better; yes if every lead, "
    "less two errors, is above minus the margin; else unclear."
)


@dataclass(frozen=True)
class PaperComparison:
    """``warnings`` name the runs that were left out, and those whose design was changed."""

    figures: pd.DataFrame
    claims: pd.DataFrame
    warnings: list[str]


def compare(runs: Runs, *, claims: bool = False) -> pd.DataFrame:
    """Set runs of the bundled studies beside the results that the paper published.

    The paper is Ruscio, Carney, Dever, Pliskin and Wang (2018). Unfinished runs count as far as
    they have come.

    Parameters
    ----------
    runs : Run, str, path, or a list of them
        The runs, or their folders.
    claims : bool, default False
        Judge the paper's claims, such as that one method beats the others, and not its numbers.

    Returns
    -------
    pandas.DataFrame
        A row for each published number or claim. ``reproduced`` is ``"yes"``, ``"no"`` or
        ``"unclear"``, and ``note`` says if a run's design is not the paper's.

    Raises
    ------
    InputError
        If no run is of one of the paper's studies.

    Examples
    --------
    >>> figures = taxosim.compare("runs/example")
    >>> list(figures.columns[1:7])
    ['figure', 'published', 'ours', 'mcse', 'tolerance', 'reproduced']
    """
    comparison = compare_runs(runs)
    return comparison.claims if claims else comparison.figures


def compare_runs(runs: Runs) -> PaperComparison:
    comparison = compare_sources(open_sources(runs))
    if comparison.claims.empty:
        raise InputError(f"nothing to compare: figures are published for {', '.join(_paper())}")
    return comparison


def compare_sources(sources: Sequence[tuple[Run, Source]]) -> PaperComparison:
    paper = _paper()
    figures, claims, warnings, coverages = [], [], [], []
    for run, source in sources:
        match = match_study(source.spec, paper)
        name = run.path.absolute().name
        if match is None:
            warnings.append(f"{name} is none of the paper's studies, and is not compared.")
            continue
        changed = f"not the paper's design: {', '.join(match.changes)}" if match.changes else ""
        if changed:
            warnings.append(f"{name} is {changed} changed.")
        if source.coverage.done < source.coverage.target:
            coverages.append(f"{name}: {source.coverage}")
        origin = {
            "run": name,
            "run_done": source.coverage.done,
            "run_target": source.coverage.target,
        }
        judge = _Judge(source, paper[match.study], changed)
        figures += [row | origin for row in judge.figures()]
        claims += [row | origin for row in judge.claims()]
    notes = [*warnings, *coverages]
    return PaperComparison(figures_table(figures, notes), claims_table(claims, notes), warnings)


def figures_table(rows: list[dict[str, Any]], notes: Sequence[str] = ()) -> pd.DataFrame:
    """Judged figures, laid out for printing."""
    return _frame(rows, _FIGURES, "figures", "ours", [_FIGURE_RULE, *notes])


def claims_table(rows: list[dict[str, Any]], notes: Sequence[str] = ()) -> pd.DataFrame:
    """Judged claims, laid out for printing."""
    return _frame(rows, _CLAIMS, "claims", "advantage", [_CLAIM_RULE, *notes])


class _Judge:
    """One run against one study's part of the published file."""

    def __init__(self, source: Source, entry: Mapping[str, Any], changed: str) -> None:
        self._entry = entry
        self._changed = changed
        self._tables: dict[str, pd.DataFrame] = {}
        for name, declared in entry["tables"].items():
            try:
                self._tables[name] = tabulate(source, name, declared)
            except InputError as error:
                # A changed design may lack a variable or a label; the paper's own may not.
                if not (changed or isinstance(error, EmptySelection)):
                    raise

    def figures(self) -> Iterator[dict[str, Any]]:
        for id, figure in self._entry.get("figures", {}).items():
            rows, column = self._rows(figure["ours"]), figure["ours"]["column"]
            ours, mcse, samples = math.nan, math.nan, 0
            if len(rows) == 1 and column in rows:
                row = rows.iloc[0]
                ours, samples = row[column], int(row[_count_of(column)])
                mcse = row[f"{column}_mcse"] if samples >= MIN_SAMPLES else math.nan
            verdict = judge_figure(ours - figure["published"], mcse, figure["tolerance"])
            found = {"ours": ours, "mcse": mcse, "reproduced": verdict, "samples": samples}
            yield {"id": id, **figure, **found, "note": self._note(rows, verdict)}

    def claims(self) -> Iterator[dict[str, Any]]:
        for id, claim in self._entry["claims"].items():
            rows = self._rows(claim["rivals"])
            rows = rows[rows["difference"].notna()] if "difference" in rows else pd.DataFrame()
            found: dict[str, Any] = {"reproduced": "unclear", "samples": 0}
            if len(rows):
                found = _test_claim(rows, claim)
            yield {"id": id, **claim, **found, "note": self._note(rows, found["reproduced"])}

    def _rows(self, place: Mapping[str, Any]) -> pd.DataFrame:
        rows = self._tables.get(place["table"], pd.DataFrame())
        for key, label in place.get("row", {}).items():
            rows = rows[rows[key] == label] if key in rows else pd.DataFrame()
        return rows

    def _note(self, rows: pd.DataFrame, verdict: str) -> str:
        notes = [self._changed]
        if verdict == "unclear":
            notes.append(_TOO_FEW if len(rows) else "no results")
        for kind in ("undefined", "failed") if len(rows) else ():
            notes.append(f"{rows[kind].max():,} {kind}" if rows[kind].any() else "")
        return "; ".join(filter(None, notes))


def _test_claim(rows: pd.DataFrame, claim: Mapping[str, Any]) -> dict[str, Any]:
    advantages = rows["difference"].to_numpy(float) * (1 if claim.get("lower_is_better") else -1)
    counts = rows["pairs" if "pairs" in rows else "unambiguous"].to_numpy(int)
    errors = np.where(counts >= MIN_SAMPLES, rows["difference_mcse"], math.nan)
    verdict, closest = judge_claim(advantages, errors, claim["margin"])
    keys = [key for key in layout_of(rows).keys if rows[key].nunique() > 1]
    labels = {key: rows[key].iloc[closest] for key in keys}
    rival = [x if isinstance(x, str) else f"{key} {label_text(x)}" for key, x in labels.items()]
    return {
        "advantage": advantages[closest] + 0.0,
        "mcse": errors[closest],
        "reproduced": verdict,
        "samples": counts[closest],
        "closest_rival": ", ".join(rival),
    }


def _count_of(column: str) -> str:
    """The column that counts the samples behind a statistic."""
    if column == "correct_unambiguous":
        return "unambiguous"
    return column.replace("correct_", "samples_") if column.startswith("correct_") else "samples"


def _frame(
    rows: list[dict[str, Any]], columns: list[str], name: str, ours: str, notes: list[str]
) -> pd.DataFrame:
    origin = ["run", "run_done", "run_target"]
    frame = pd.DataFrame(rows, columns=[*columns, "note", *origin])
    repeated = frame["id"].duplicated().any()
    hidden = ["id", *(origin[1:] if repeated else origin)]
    if frame["note"].isin(["", _TOO_FEW]).all():
        hidden.append("note")
    if (frame["reproduced"] == "unclear").any():
        notes = [notes[0], f"Unclear means {_TOO_FEW}.", *notes[1:]]
    frame.attrs["layout"] = Layout(
        name=name,
        title=f"The {name} of Ruscio, Carney, Dever, Pliskin and Wang (2018)",
        keys=("run", columns[1]) if repeated else (columns[1],),
        counts=("samples",),
        statistics={ours: ""},
        errors={ours: "mcse"},
        printed={"published": _printed()},
        hidden=tuple(hidden),
        notes=tuple(notes),
    )
    return frame


def _printed() -> dict[float, str]:
    """The published figures with their trailing zeros, as the paper prints them."""
    figures = [f for study in _paper(str).values() for f in study.get("figures", {}).values()]
    return {float(figure["published"]): figure["published"] for figure in figures}


def _paper(parse_float: Callable[[str], Any] = float) -> dict[str, Any]:
    text = (files(__package__) / "ruscio2018.toml").read_text(encoding="utf-8")
    return tomllib.loads(text, parse_float=parse_float)
