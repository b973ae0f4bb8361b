"""An analysis as text for a paper. It states what was done, not what was asked for."""

from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any, NamedTuple

from taxosim.taxometrics.analysis.outcome import Outcome
from taxosim.taxometrics.analysis.reasons import reason
from taxosim.taxometrics.analysis.wording import (
    base_rate_sentence,
    fit_sentence,
    groups_phrase,
    rows_word,
    series,
)
from taxosim.taxometrics.method.classifier.evidence import BASE_RATES, ROUNDS, SEPARATIONS
from taxosim.taxometrics.method.classifier.lookalikes import BATCH
from taxosim.taxometrics.method.procedures import TITLES, chosen
from taxosim.text import short

REFERENCES = {
    "Grove & Meehl, 1993": "Grove, W. M., & Meehl, P. E. (1993). Simple regression-based "
    "procedures for taxometric investigations. Psychological Reports, 73, 707–737.",
    "Meehl, 1995": "Meehl, P. E. (1995). Bootstraps taxometrics: Solving the classification "
    "problem in psychopathology. American Psychologist, 50, 266–275.",
    "Meehl & Yonce, 1994": "Meehl, P. E., & Yonce, L. J. (1994). Taxometric analysis: I. Detecting "
    "taxonicity with two quantitative indicators using means above and below a sliding cut (MAMBAC "
    "procedure). Psychological Reports, 74, 1059–1274.",
    "Ruscio et al., 2018": "Ruscio, J., Carney, L. M., Dever, L., Pliskin, M., & Wang, S. B. "
    "(2018). Using the comparison curve fit index (CCFI) in taxometric analyses: Averaging curves, "
    "standard errors, and CCFI profiles. Psychological Assessment, 30(6), 744–754.",
    "Waller & Meehl, 1998": "Waller, N. G., & Meehl, P. E. (1998). Multivariate taxometric "
    "procedures: Distinguishing types from continua. Sage.",
}
"""By the words that cite each. Those that a text cites are listed below it."""
_SOURCES = {
    "mambac": "Meehl & Yonce, 1994",
    "maxeig": "Waller & Meehl, 1998",
    "lmode": "Waller & Meehl, 1998",
    "maxslope": "Grove & Meehl, 1993",
}


class Manuscript(NamedTuple):
    """The paragraphs of each section."""

    method: list[str]
    results: list[str]
    references: list[str]

    def text(self) -> str:
        sections = self._asdict().items()
        return "\n\n".join(part for name, own in sections for part in [name.capitalize(), *own])


def citation() -> str:
    """Of this software, in the style of the references."""
    return f"The taxosim developers. taxosim (Version {version('taxosim')}) [Computer software]."


def manuscript(result: Outcome) -> Manuscript:
    method = [" ".join(_data(result)), " ".join(_procedures(result))]
    results = [" ".join(_check(result)), " ".join(_findings(result))]
    cited = " ".join(method + results)
    return Manuscript(method, results, [own for key, own in REFERENCES.items() if key in cited])


def _range(values: Iterable[float], places: int = 3) -> str:
    return " to ".join(dict.fromkeys(short(end(values), places) for end in (min, max)))


def _quoted(words: list[str], word: str = "and") -> str:
    return series([f"“{each}”" for each in words], word)


def _data(result: Outcome) -> Iterator[str]:
    settings, history = result.settings, result.cases.history
    if settings["frequency"]:
        yield f"Each row of the table counted as often as its column {settings['frequency']} said."
    if steps := [f"{count:,} that {why}" for why, count in history.flow.items()]:
        yield f"Of {len(result.cases.complete):,} {rows_word(result)}, we left out {series(steps)}."
    names = ", ".join(result.cases.names)
    yield f"The data were {result.k} indicators ({names}) of {result.n:,} cases."
    for scale in settings["scale"]:
        if columns := [name for name, own in history.scales.items() if own == scale]:
            which = (
                "The answers" if len(settings["scale"]) == 1 else f"On {series(columns)}, answers"
            )
            yield f"{which} {_quoted(scale)} were scored 1 to {len(scale)}."
    if history.codes:
        yield f"We treated {_quoted(history.codes)} as missing."
    for low, high in dict.fromkeys(history.ends.values()):
        turned = [name for name in settings["reverse"] if history.ends.get(name) == (low, high)]
        yield f"Scores on {series(turned)} were reversed, on a scale from {low:g} to {high:g}."
    for name, items in settings["sums"].items():
        alpha = float(result.descriptives.alpha[name])
        reliability = f" (Cronbach's α = {short(alpha, 2)})" if alpha <= 1 else ""
        yield f"The indicator {name} was the sum of {series(items)}{reliability}."
    if history.prorated:
        counts = [
            f"{cases:,} in {name} ({needed} of {len(settings['sums'][name])})"
            for name, (needed, cases) in history.prorated.items()
        ]
        yield (
            "Skipped items of a sum counted as the mean of the case's answered ones. The cases "
            f"concerned (with the fewest answers accepted) were {series(counts)}."
        )
    if history.covariates:
        terms = [
            f"{name} ({f'{count} categories' if count else 'linear'})"
            for name, count in history.covariates.items()
        ]
        yield f"Each indicator was replaced by its least-squares residual on {series(terms)}."


def _procedures(result: Outcome) -> Iterator[str]:
    settings, curves = result.settings, result.setup.settings
    procedures = [
        f"{each.title} ({_SOURCES[each.name]}; {each.wording(curves)})" for each in chosen(curves)
    ]
    yield (
        f"The taxometric analyses (Meehl, 1995) were run with taxosim {version('taxosim')} "
        f"(seed {settings['seed']})."
    )
    yield f"The {'procedures were' if procedures[1:] else 'procedure was'} {series(procedures)}."
    yield "Indicators were standardised, and each procedure's curves were averaged."
    yield (
        f"Curves were compared with those of {settings['comparison_samples']:,} samples from each "
        "population of dimensional and categorical comparison data by the Comparison Curve Fit "
        "Index (CCFI; Ruscio et al., 2018), which is ambiguous from .45 to .55."
    )
    by_total = "classified by their total of the standardised indicators"
    if settings["profile"]:
        yield (
            f"For a CCFI profile, cases were {by_total} at {settings['profile_points']} base rates "
            f"from {settings['profile_low']:g} to {settings['profile_high']:g}. Each profile was "
            "smoothed by a sixth-degree polynomial, and aggregated with triangular weights around "
            "that curve's highest point."
        )
    else:
        how = ""
        if settings["base_rate"] is not None:
            how = f", with cases {by_total} at a base rate of {short(result.base_rate)}"
        yield f"The putative groups came from {groups_phrase(result)}{how}."
    if power := result.power:
        yield "A skew-adjusted CCFI put a skewed latent dimension in the place of the normal one."
        yield (
            "The verdict came from the CCFIs together with the probability of a taxon, which a "
            "neural network, trained on simulated taxa and dimensions in equal numbers, computed "
            "from the indicators' ranks."
        )
        yield (
            f"The probability's errors were estimated from {ROUNDS * BATCH} dimensions of five "
            "shapes, and "
            f"{BATCH} taxa at each of {len(BASE_RATES) * len(SEPARATIONS)} combinations of base "
            f"rate and separation, simulated with {power['cases']:,} cases and the data's ties and "
            "rank correlations."
        )
        yield (
            "The skew-adjusted CCFI, the probability and the verdict's rule are taxosim's own, and "
            "have not been peer reviewed."
        )
    if result.ccfi_mcse:
        yield "Monte Carlo errors (MCSE) came from resampling the comparison samples."
    if settings["bootstrap"]:
        yield (
            f"Standard errors came from {settings['bootstrap']:,} bootstrap resamples of the "
            "cases, each put through the whole analysis, and 95% intervals span 1.96 of them to "
            "each side."
        )


def _check(result: Outcome) -> Iterator[str]:
    check, given = result.check, result.settings["base_rate"] or result.cases.taxon is not None
    if result.base_rate_source == "formula" and not given:
        yield (
            "The profile had no real peak, so the data were checked at a base rate of "
            f"{short(result.group_base_rate)}: the mean of the procedures' formulas, or as near "
            "to it as left both groups large enough."
        )
    validity = check.indicators["validity"]
    yield (
        f"The putative taxon had {check.sizes['taxon']:,} cases and its complement "
        f"{check.sizes['complement']:,}. Validities ran from d = {validity.min():.2f} to "
        f"{validity.max():.2f}, and skew from {check.indicators['skew'].min():z.2f} to "
        f"{check.indicators['skew'].max():z.2f}."
    )
    where = {"all": "in all cases", "taxon": "in the taxon", "complement": "in the complement"}
    means = {phrase: check.mean_correlation(cases) for cases, phrase in where.items()}
    defined = [f"{short(r, 2)} {phrase}" for phrase, r in means.items() if abs(r) <= 1]
    yield f"The mean correlation was {series(defined)}."
    if concerns := check.concerns():
        yield f"The data fell short of the usual requirements: {'; '.join(concerns)}."
    else:
        yield "The data met the usual requirements for size, validity, correlations and shape."


def _mean(
    ccfis: dict[str, float],
    errors: dict[str, float] | None,
    intervals: dict[str, tuple[float, float]] | None,
) -> str:
    notes = [f"MCSE {short(errors['mean'])}"] if errors else []
    notes += [f"95% interval {_range(intervals['mean'])}"] if intervals else []
    return short(ccfis["mean"]) + (f" ({'; '.join(notes)})" if notes else "")


def _power(power: dict[str, Any]) -> Iterator[str]:
    least = [
        f"{each['validity']:.1f} at {short(each['base_rate'], 2)}"
        for each in power["detectable"]
        if each["separation"]
    ]
    yield f"The false-taxon rate on simulated dimensions was {100 * power['false_taxon_rate']:g}%."
    if least:
        yield (
            "By base rate, the least Cohen's d at which 80% of simulated taxa were found was "
            f"{series(least)}."
        )
    else:
        yield "No kind of simulated taxon was found 80% of the time."


def _findings(result: Outcome) -> Iterator[str]:
    own = [f"{short(v)} for {TITLES[name]}" for name, v in result.ccfi.items() if name != "mean"]
    mean = _mean(result.ccfi, result.ccfi_mcse, result.ccfi_interval)
    yield f"The CCFI was {series(own)}, and {result.ccfi_definition} was {mean}."
    if adjusted := result.skew_adjusted_ccfi:
        mean = _mean(adjusted, result.skew_adjusted_ccfi_mcse, result.skew_adjusted_ccfi_interval)
        yield f"Its skew-adjusted counterpart was {mean}."
    yield f"The verdict was {result.verdict}. {reason(result)}"
    if power := result.power:
        yield from _power(power)
    if result.settings["profile"] and (base_rate := base_rate_sentence(result)):
        yield base_rate
    yield fit_sentence(result)
    if (table := result.sensitivity) is not None and len(others := table.iloc[1:]):
        changed = others[others.verdict != result.verdict]
        listed = series([f"“{row.choice}” ({row.verdict})" for row in changed.itertuples()] or [""])
        yield (
            f"Under {len(others)} other choices of groups, procedures and indicators, the "
            f"CCFI ran from {_range(others.ccfi)}, and the verdict was the same"
            + (f" except for {listed}." if listed else " throughout.")
        )
