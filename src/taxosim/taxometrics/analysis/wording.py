"""An analysis in words: the short summary, its tables and its cautions."""

import textwrap
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.pages.formats import text_table
from taxosim.taxometrics.analysis.outcome import Outcome, overview
from taxosim.taxometrics.analysis.reasons import SAYS, reason
from taxosim.taxometrics.method.populations import STRUCTURES
from taxosim.taxometrics.method.procedures import TITLES
from taxosim.taxometrics.method.verdict import LOWER, UPPER, ccfi_label
from taxosim.text import counted, one_line, short

_WIDTH = 100
MISFIT = 0.01
"""A population does not fit if, for any procedure, at most this share of curves lie as far."""


def ccfi_sentence(result: Outcome) -> str:
    """The published index, and what it says by the published thresholds."""
    ccfi = result.ccfi["mean"]
    return (
        f"CCFI = {short(ccfi)}, which {SAYS[ccfi_label(ccfi)]} (below .45 dimensional, above .55 "
        "categorical)."
    )


def ccfi_note(result: Outcome) -> str:
    """What the numbers in ``ccfi_table`` are."""
    settings = result.settings
    errors = "After ± is the Monte Carlo error, from" if result.ccfi_mcse else "From"
    return (
        f"The last row is {result.ccfi_definition}. {errors} "
        f"{counted(settings['comparison_samples'], 'comparison sample')}; seed {settings['seed']}."
    )


def _titles(result: Outcome) -> dict[str, str]:
    """A profile's result for all procedures is not the mean of their results."""
    return TITLES | {"mean": "Overall"} if result.settings["profile"] else TITLES


def base_rate_sentence(result: Outcome) -> str | None:
    """The one base rate. A dimension has none."""
    if result.verdict == "dimensional" or result.base_rate_source == "formula":
        return None
    source = {
        "given": "as given",
        "peak": "by the peak of the procedures' mean profile",
        "weighted": "by the profile's base rates weighted by their fit, as it is highest at an end",
    }[result.base_rate_source]
    rate = short(result.base_rate)
    if interval := result.base_rate_interval:
        rate += f" (95% interval {short(interval[0])} to {short(interval[1])})"
    label, group = result.settings["taxon"], result.settings["group"]
    whose = f"The base rate of {label!r}" if group else "The base rate"
    if group and result.settings["profile"] and not result.cases.taxon_stands_apart:
        whose = f"The base rate of the higher-scoring group, which is not {label!r},"
    if result.verdict == "ambiguous":
        whose = f"If there is a taxon, {whose.replace('The', 'the', 1)}"
    return f"{whose} is {rate}, {source}."


def ccfi_table(result: Outcome) -> pd.DataFrame:
    """A row for each procedure and one for them all, as text. After ± is the Monte Carlo error."""
    columns = {}
    for name, ccfis, errors, sampling, intervals in (
        ("", result.ccfi, result.ccfi_mcse, result.ccfi_se, result.ccfi_interval),
        (
            "skew-adjusted ",
            result.skew_adjusted_ccfi,
            result.skew_adjusted_ccfi_mcse,
            result.skew_adjusted_ccfi_se,
            result.skew_adjusted_ccfi_interval,
        ),
    ):
        columns[f"{name}CCFI"] = {
            key: f"{value:.3f}" + (f" ± {errors[key]:.3f}" if errors else "")
            for key, value in (ccfis or {}).items()
        }
        its = "its " if name else ""
        columns[f"{its}SE"] = {key: f"{value:.3f}" for key, value in (sampling or {}).items()}
        columns[f"{its}95% interval"] = {key: span(ends) for key, ends in (intervals or {}).items()}
    table = pd.DataFrame({name: cells for name, cells in columns.items() if cells})
    return table.rename(index=_titles(result))


def span(ends: tuple[float, float]) -> str:
    return f"{ends[0]:.3f} to {ends[1]:.3f}"


def base_rate_table(result: Outcome) -> pd.DataFrame:
    """The estimates of the base rate, as text."""
    headers = {"profile": "peak", "weighted": "weighted", "formula": "formula"}
    estimates = result.base_rate_estimates
    columns = {header: estimates[name] for name, header in headers.items() if name in estimates}
    return rounded(pd.DataFrame(columns), 3).rename(index=_titles(result))


def power_table(power: dict[str, Any]) -> pd.DataFrame:
    """The least taxon that would be found at each base rate, as text."""
    table = pd.DataFrame(power["detectable"]).set_index("base_rate")
    least = rounded(table[["validity", "separation"]].T, 1)
    least = least.rename(columns="base rate {:.2f}".format)
    return least.rename(index={"validity": "Cohen's d"})


def power_sentence(power: dict[str, Any]) -> str:
    """What stands above ``power_table``."""
    return (
        f"In simulated data like these, {100 * power['false_taxon_rate']:g}% of dimensions were "
        "taken for taxa. The weakest taxa found 80% of the time (separation is in SDs of the "
        "common factor within groups; – for none):"
    )


def fit_table(result: Outcome) -> pd.DataFrame:
    """A row for each population, as text."""
    fit = result.fit
    cells = [f"{ratio:.1f} (p = {p:.3f})" for ratio, p in zip(fit.ratio, fit.p, strict=True)]
    table = pd.Series(cells, fit.index).unstack(sort=False).rename(columns=TITLES)
    return table.rename(index={each.name: each.title for each in STRUCTURES})


def fitting(result: Outcome) -> list[str] | None:
    """The populations that fit by themselves. None where too few samples were drawn to tell."""
    if MISFIT * (result.settings["comparison_samples"] + 1) < 1:
        return None
    lowest = result.fit.p.groupby("population").min()
    return [str(name) for name, p in lowest.items() if p > MISFIT]


def fit_sentence(result: Outcome) -> str:
    """The absolute fit, in the past tense."""
    if (fits := fitting(result)) is None:
        return "There were too few comparison samples to judge any population's fit by itself."
    if not fits:
        return (
            "No population of comparison data fitted: for each, a curve of the data lay farther "
            f"from its mean curve than {1 - MISFIT:.0%} of its own samples' did. The CCFI says "
            "only which came closer."
        )
    others = [name for name in result.fit.index.unique("population") if name not in fits]
    but = f", but not with the {series(others, 'or')} ones" if others else ""
    return f"The data's curves were consistent with the {series(fits)} comparison data{but}."


def warnings(result: Outcome) -> list[str]:
    """Those from reading the data, and then those about the result."""
    found = list(result.notes)
    if concerns := result.check.concerns():
        found.append(f"Data check: {'; '.join(concerns)}.")
    if fitting(result) == []:
        found.append(fit_sentence(result))
    if (fragile := _within_chance(result)) is not None:
        found.append(
            f"{fragile}. Four times the {named('comparison_samples')} about halve that error."
        )
    return found


def _within_chance(result: Outcome) -> str | None:
    verdict = result.findings.verdict
    error = 2 * (result.ccfi_mcse or {}).get("mean", 0)
    adjusted_error = 2 * (result.skew_adjusted_ccfi_mcse or {}).get("mean", 0)
    for sign in (-1, 1):
        other = replace(verdict, classic=verdict.classic + sign * error)
        if verdict.skew_adjusted is not None:
            other = replace(other, skew_adjusted=verdict.skew_adjusted + sign * adjusted_error)
        if other.label != verdict.label:
            return (
                "A CCFI is within two Monte Carlo errors of a limit, so another seed may change "
                "the verdict"
            )
    if near := [short(end, 2) for end in (LOWER, UPPER) if abs(verdict.classic - end) < error]:
        return (
            f"The CCFI is within two Monte Carlo errors of {series(near)}, so another seed may put "
            "it on the other side"
        )
    return None


def subgroup_warnings(results: Mapping[str, Outcome], left_out: list[str]) -> list[str]:
    """Those of the subgroups that are ``left_out``, of all others, and of single ones."""
    found = {name: warnings(result) for name, result in results.items()}
    first, *others = found.values()
    shared = [line for line in first if all(line in lines for lines in others)]
    own = [
        f"Subgroup {name!r}: {line}"
        for name, lines in found.items()
        for line in lines
        if line not in shared
    ]
    return [*left_out, *shared, *own]


def comparison_table(table: pd.DataFrame) -> pd.DataFrame:
    """Rows that are results ``in_brief``, as text."""
    headers = {
        **TITLES,
        "ccfi": "overall CCFI",
        "ccfi_mcse": "±",
        "skew_adjusted_ccfi": "skew-adjusted",
        "taxon_probability": "P(taxon)",
    }
    shown = table[[name for name in headers if name in table]].dropna(axis="columns", how="all")
    cells = rounded(shown, 3).rename(columns=headers).assign(verdict=table.verdict)
    if "n" in table:
        cells.insert(0, "cases", table.n.map("{:,}".format))
    return cells


def series(phrases: list[str], word: str = "and") -> str:
    """``a, b and c``."""
    return f" {word} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def groups_phrase(result: Outcome) -> str:
    """Where the putative groups came from, and their sizes."""
    settings, size = result.settings, int((result.group == 2).sum())
    if settings["profile"] or settings["base_rate"] is not None:
        lower = result.cases.taxon_scores_lower
        source = f"the {'lowest' if lower else 'highest'} totals"
    else:
        column = f"column {settings['group']!r}" if settings["group"] else "the given labels"
        source = f"{column}, where {settings['taxon']!r} marks the taxon"
    sizes = f"{size:,} cases against {result.n - size:,}"
    if result.base_rate_source == "formula":
        return f"{source} ({sizes}; a working split, as the profile has no real peak)"
    return f"{source} ({sizes})"


def rows_word(result: Outcome) -> str:
    """After the number of all cases, which are rows unless each row has a frequency."""
    return "in all" if result.settings["frequency"] else "rows"


def summary(result: Outcome) -> str:
    rows, check = len(result.cases.complete), result.check
    steps = "; ".join(f"{count:,} {why}" for why, count in result.cases.history.flow.items())
    flow = f" of {rows:,} {rows_word(result)} ({steps})" if steps else ""
    has_groups = result.cases.taxon is not None or result.settings["base_rate"]
    mean = "In the given groups, mean" if has_groups and result.settings["profile"] else "Mean"
    base_rate = base_rate_sentence(result)
    lines = [
        ccfi_sentence(result),
        "",
        as_text(ccfi_table(result)),
        wrapped(ccfi_note(result)),
        "",
        wrapped(f"Verdict: {result.verdict}. {reason(result)}"),
        *([wrapped(base_rate)] if base_rate else []),
        "",
        wrapped(f"{result.n:,} cases{flow}, {result.k} indicators: {listing(result.cases.names)}"),
        wrapped(f"Putative groups from {groups_phrase(result)}"),
        f"{mean} validity d = {check.indicators['validity'].mean():.2f}; mean r = "
        f"{check.mean_correlation('taxon'):z.2f} in the putative taxon, "
        f"{check.mean_correlation('complement'):z.2f} in its complement",
    ]
    if (table := result.sensitivity) is not None:
        lines += ["", "Under other choices", as_text(comparison_table(table.set_index("choice")))]
    return "\n".join(lines)


def subgroups_summary(
    results: Mapping[str, Outcome], text: Callable[[Outcome], str] = summary
) -> str:
    """Each subgroup's ``text`` under a heading, and then a table of them all."""
    parts = [
        one_line(f"== {result.settings['by']} = {name} ==") + f"\n{text(result)}"
        for name, result in results.items()
    ]
    table = as_text(comparison_table(overview(results)))
    return "\n\n".join([*parts, f"== All subgroups ==\n{table}"])


def check_tables(result: Outcome) -> dict[str, pd.DataFrame]:
    """The data check's tables as text, by title."""
    check, described = result.check, result.descriptives
    residual = bool(result.cases.history.covariates)
    by_group = described.filter(regex="^(taxon|complement)_")
    headers = {name: name.replace("_", " ").replace("sd", "SD") for name in by_group.columns}
    spread = {
        "different scores": described.distinct.map("{:,}".format),
        "at the lowest": described.floor.map("{:.1%}".format),
        "at the highest": described.ceiling.map("{:.1%}".format),
    }
    if described.alpha.notna().any():
        spread["Cronbach's α"] = rounded(described, 2).alpha
    indicators = check.indicators.rename(columns={"sd": "SD", "validity": "validity (d)"})
    before = ", before covariates were taken out" if residual else ""
    return {
        "Indicators, as residuals" if residual else "Indicators": rounded(indicators, 2),
        f"Scores by group{before}": rounded(by_group, 2).rename(columns=headers),
        f"Floors, ceilings and reliability{before}": pd.DataFrame(spread),
        f"Correlations in all {result.n:,} cases": rounded(check.correlations["all"], 2),
        **{
            f"Correlations in the {group} ({size:,} cases)": rounded(check.correlations[group], 2)
            for group, size in check.sizes.items()
        },
    }


def check_text(result: Outcome) -> str:
    tables = check_tables(result)
    tables["Distance from each population, in multiples of its own samples'"] = fit_table(result)
    if (power := result.power) is not None:
        tables[wrapped(power_sentence(power))] = power_table(power)
    return "\n\n".join(f"{title}\n{as_text(table)}" for title, table in tables.items())


def rounded(table: pd.DataFrame, places: int) -> pd.DataFrame:
    """The numbers as text, with a dash where one is undefined."""
    return table.map(lambda value: "–" if pd.isna(value) else f"{value:z.{places}f}")


def as_text(table: pd.DataFrame) -> str:
    """A table of texts in aligned columns."""
    cells = table.rename(index=one_line, columns=one_line)
    return text_table(cells.rename_axis(index=None).reset_index(names="", allow_duplicates=True))


def wrapped(text: str) -> str:
    return textwrap.fill(one_line(text), _WIDTH)
