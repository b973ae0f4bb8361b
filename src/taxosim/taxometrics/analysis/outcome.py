"""The numbers of one analysis. The texts and the report read these, and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from taxosim.taxometrics.analysis.check import DataCheck, check_data, describe
from taxosim.taxometrics.analysis.screening.cases import Cases
from taxosim.taxometrics.method.assessment import Errors, Findings, Index, Setup
from taxosim.taxometrics.method.ccfi import DataCurves
from taxosim.taxometrics.method.classifier.evidence import SEPARATIONS
from taxosim.taxometrics.method.classifier.statistics import MOST_CASES
from taxosim.taxometrics.method.indicators import Floats, Group, Indicators, canonical_order
from taxosim.taxometrics.method.procedures import PROCEDURES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ByProcedure = dict[str, float]
"""A number for each procedure that ran, and under ``mean`` the one for all of them."""
Interval = tuple[float, float]

_Z_95 = 1.96


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Outcome:
    """In ``findings`` the taxon of a profile has the higher scores. All else describes the taxon
    that the user named, if any. ``notes`` are the warnings from before the analysis.
    """

    settings: dict[str, Any]
    cases: Cases
    setup: Setup
    findings: Findings
    errors: Errors | None
    checked_taxon: Group
    notes: list[str]
    other_choices: list[dict[str, Any]] | None = None

    @cached_property
    def check(self) -> DataCheck:
        """The data check, on the user's groups if any were given."""
        return check_data(self.cases.x, self.checked_taxon, self.cases.names)

    @cached_property
    def descriptives(self) -> pd.DataFrame:
        """Each indicator's mean and SD by group, its number of ``distinct`` scores, the shares at
        its ``floor`` and ``ceiling``, and a sum's ``alpha``. Covariates are not taken out.
        """
        cases = self.cases
        return describe(cases.scores, self.checked_taxon, cases.names, cases.items)

    @property
    def flow(self) -> pd.DataFrame:
        """From the data's rows to the cases: how many each ``step`` left out, and how many stay."""
        steps = {"Rows in the data": 0, **self.cases.history.flow}
        left_out = np.array(list(steps.values()))
        remaining = len(self.cases.complete) - left_out.cumsum()
        names = [step[0].upper() + step[1:] for step in steps]
        return pd.DataFrame({"step": names, "left_out": left_out, "remaining": remaining})

    @cached_property
    def fit(self) -> pd.DataFrame:
        """How well each population fits by itself, for each procedure.

        ``ratio`` is the data's distance from its mean curve, over the median of its own samples'.
        ``p`` is the share of curves that lie as far.
        """
        parts = {
            name: pd.DataFrame(misfit._asdict(), self.settings["procedures"])
            for name, misfit in sorted(self.findings.diagnostics.misfits.items())
        }
        return pd.concat(parts, names=["population", "procedure"])

    @property
    def sensitivity(self) -> pd.DataFrame | None:
        """With ``sensitivity=True``, the ``ccfi`` and the ``verdict`` for each ``choice``."""
        return None if self.other_choices is None else pd.DataFrame(self.other_choices)

    @property
    def verdict(self) -> str:
        """``categorical``, ``dimensional`` or ``ambiguous``."""
        return self.findings.verdict.label

    @property
    def taxon_probability(self) -> float | None:
        """From 0 to 1, where both structures are equally likely beforehand. No seed changes it.

        It is None with two indicators, and with ``skew_adjust=False``.
        """
        evidence = self.findings.verdict.evidence
        return None if evidence is None else evidence.probability

    @cached_property
    def power(self) -> dict[str, Any] | None:
        """The errors on simulated data with these data's size, ties and correlations.

        ``false_taxon_rate`` is the share of dimensions taken for taxa. For each ``base_rate``,
        ``detectable`` has the least ``separation`` that is found 80% of the time and the
        ``validity`` there, or None, and the shares ``found`` at the ``separations``.
        """
        if (evidence := self.findings.verdict.evidence) is None:
            return None
        return {
            "false_taxon_rate": evidence.false_taxon_rate,
            "detectable": [
                {**each._asdict(), "found": evidence.found(each.base_rate)}
                for each in evidence.detectable
            ],
            "separations": list(SEPARATIONS),
            "cases": min(self.n, MOST_CASES),
        }

    @property
    def n(self) -> int:
        """The number of complete cases."""
        return len(self.cases.x)

    @property
    def k(self) -> int:
        """The number of indicators."""
        return len(self.cases.names)

    @property
    def dropped(self) -> int:
        """The number of incomplete cases."""
        return self.cases.dropped

    @property
    def ccfi(self) -> ByProcedure:
        """The classic CCFIs; with a profile, its triangular aggregates. See ``ccfi_definition``."""
        return self._named(self.findings.classic.ccfi)

    @property
    def skew_adjusted_ccfi(self) -> ByProcedure | None:
        """The CCFIs with a skewed dimension in the normal one's place."""
        index = self.findings.skew_adjusted
        return None if index is None else self._named(index.ccfi)

    @property
    def ccfi_se(self) -> ByProcedure | None:
        """Bootstrap standard errors of the classic CCFIs, if ``bootstrap`` was given."""
        return None if self.errors is None else self._named(self.errors.ccfi[0])

    @property
    def skew_adjusted_ccfi_se(self) -> ByProcedure | None:
        """Bootstrap standard errors of the skew-adjusted CCFIs."""
        if self.errors is None or self.skew_adjusted_ccfi is None:
            return None
        return self._named(self.errors.ccfi[1])

    @property
    def ccfi_mcse(self) -> ByProcedure | None:
        """Monte Carlo errors of the classic CCFIs: their SD over seeds."""
        return self._monte_carlo("dimensional")

    @property
    def skew_adjusted_ccfi_mcse(self) -> ByProcedure | None:
        """Monte Carlo errors of the skew-adjusted CCFIs."""
        return self._monte_carlo("skewed")

    @property
    def ccfi_interval(self) -> dict[str, Interval] | None:
        """95% bootstrap intervals of the classic CCFIs: 1.96 standard errors to each side."""
        return _intervals(self.ccfi, self.ccfi_se)

    @property
    def skew_adjusted_ccfi_interval(self) -> dict[str, Interval] | None:
        """95% bootstrap intervals of the skew-adjusted CCFIs."""
        return _intervals(self.skew_adjusted_ccfi, self.skew_adjusted_ccfi_se)

    @property
    def ccfi_definition(self) -> str:
        """What the CCFIs under the key ``mean`` are. A profile's is no mean of the rest."""
        if self.setup.profile is None:
            return "the mean of the procedures' CCFIs"
        return "the triangular aggregate of the procedures' mean profile"

    @property
    def base_rate(self) -> float:
        """The taxon's share of the cases. It means something only if there is a taxon."""
        rate = self.findings.base_rate
        return round(1 - rate, 12) if self._mirrored else rate

    @property
    def base_rate_source(self) -> str:
        """``given``; the mean profile's ``peak``; where that is highest at an end, its base rates
        ``weighted`` by their fit; or, where it shows no taxon, the procedures' ``formula``.
        """
        return self.findings.source

    @property
    def base_rate_interval(self) -> Interval | None:
        """The 95% bootstrap interval of a base rate that a profile estimated."""
        if self.errors is None or self.base_rate_source in ("given", "formula"):
            return None
        return _interval(self.base_rate, self.errors.base_rate)

    @property
    def peakless(self) -> bool:
        """Whether a profile lacks a real peak."""
        return self.base_rate_source in ("weighted", "formula")

    @property
    def group_base_rate(self) -> float:
        """The taxon's share in ``group``, for which the comparison data are drawn."""
        return float(self._taxon.mean())

    @property
    def base_rate_estimates(self) -> dict[str, ByProcedure]:
        """By each procedure's ``formula``, NaN where undefined; by its ``profile``'s peak; and as
        the profile's base rates ``weighted`` by their fit. For these two, ``mean`` is the estimate
        from the procedures' joint profile.
        """
        found = {"formula": self.findings.formula_base_rates}
        if (peaks := self.findings.classic.peaks) is not None:
            found["profile"] = peaks
        if (weighted := self.findings.weighted_base_rates) is not None:
            found["weighted"] = weighted
        lower = self.cases.taxon_scores_lower
        return {name: self._named(1 - own if lower else own) for name, own in found.items()}

    @property
    def group(self) -> "pd.Series[int]":
        """For each row of the data 2 (taxon), 1 (complement), or missing if it was left out."""
        return self.cases.coded(self._taxon)

    @cached_property
    def _mirrored(self) -> bool:
        return self.setup.profile is not None and self.cases.taxon_scores_lower

    @property
    def _taxon(self) -> Group:
        return ~self.findings.taxon if self._mirrored else self.findings.taxon

    @cached_property
    def curves(self) -> dict[str, pd.DataFrame]:
        """Each procedure's averaged curve, and what each population's samples give there.

        The columns are ``x`` and ``data``, then ``categorical_x``, ``categorical_mean``, ...
        """
        tables = {}
        for key, curves in self.findings.observed.items():
            columns = {"x": curves.x, "data": curves.mean()}
            for structure, simulated in sorted(self.findings.simulated.items()):
                samples = simulated[key]
                own = {"x": samples.x, "mean": samples.mean(), **samples.band()}
                columns |= {f"{structure}_{name}": values for name, values in own.items()}
            points = pd.RangeIndex(1, len(curves.x) + 1, name="point")
            tables[PROCEDURES[key].name] = pd.DataFrame(columns, index=points)
        return tables

    @cached_property
    def panels(self) -> pd.DataFrame:
        """Every single curve of the data, with its input and output indicators.

        There is a row for each point. ``x`` is the average over the procedure's curves.
        """
        x, names, parts = self.cases.x, self.cases.names, []
        drawn = DataCurves(Indicators(x[canonical_order(x)]), self.setup.settings, panels=True)
        for key, curves in drawn.observed.items():
            roles, points = PROCEDURES[key].panel(self.k), len(curves.x)
            inputs = [" + ".join(names[j] for j in columns) for columns, _ in roles]
            outputs = [", ".join(names[j] for j in columns) for _, columns in roles]
            columns = {
                "procedure": PROCEDURES[key].name,
                "input": np.array(inputs, object).repeat(points),
                "output": np.array(outputs, object).repeat(points),
                "point": np.tile(np.arange(1, points + 1), len(roles)),
                "x": np.tile(curves.x, len(roles)),
                "y": curves.y[0].ravel(),
            }
            parts.append(pd.DataFrame(columns))
        return pd.concat(parts, ignore_index=True)

    @property
    def profile(self) -> pd.DataFrame | None:
        """The CCFIs by base rate. Its columns are (``classic`` or ``skew_adjusted``, procedure)."""
        if self.setup.profile is None:
            return None
        own = (1 - self.setup.profile).round(12) if self._mirrored else self.setup.profile
        rates = pd.Index(own, name="base_rate")
        parts = {
            name: pd.DataFrame(np.transpose(index.profile), rates, self._labels())
            for name, index in self.indices().items()
            if index.profile is not None
        }
        return pd.concat(parts, axis="columns").sort_index()

    def plot(self) -> "Figure":
        """The data's curves over those of the comparison samples."""
        from taxosim.taxometrics.figures import comparison_figure

        found = self.findings
        return comparison_figure(found.observed, found.simulated, self.group_base_rate)

    def plot_indicators(self) -> "Figure":
        """A histogram of each indicator, as analysed."""
        from taxosim.taxometrics.figures import histograms_figure

        return histograms_figure(self.cases.x, self.cases.names)

    def plot_panels(self) -> "Figure":
        """The data's single curves, before averaging."""
        from taxosim.taxometrics.figures import panels_figure

        return panels_figure(self.panels)

    def plot_power(self) -> "Figure | None":
        """How often taxa in data like these are found, if there is a ``taxon_probability``."""
        from taxosim.taxometrics.figures import power_figure

        return None if self.power is None else power_figure(self.power)

    def plot_sensitivity(self) -> "Figure | None":
        """The CCFIs and the verdict under each other choice, if those were tried."""
        from taxosim.taxometrics.figures import sensitivity_figure

        return None if (table := self.sensitivity) is None else sensitivity_figure(table)

    def plot_profile(self) -> "Figure | None":
        """The CCFI profiles, if any were computed."""
        from taxosim.taxometrics.figures import profile_figure

        if (profile := self.profile) is None:
            return None
        return profile_figure(profile, self.group_base_rate, peakless=self.peakless)

    def in_brief(self) -> dict[str, Any]:
        """A row for a table that compares analyses: the CCFIs, probability and verdict."""
        return {
            "ccfi": self.ccfi["mean"],
            "ccfi_mcse": (self.ccfi_mcse or {}).get("mean"),
            "skew_adjusted_ccfi": (self.skew_adjusted_ccfi or {}).get("mean"),
            "taxon_probability": self.taxon_probability,
            "verdict": self.verdict,
        }

    def indices(self) -> dict[str, Index]:
        both = {"classic": self.findings.classic, "skew_adjusted": self.findings.skew_adjusted}
        return {name: index for name, index in both.items() if index is not None}

    def _monte_carlo(self, dimension: str) -> ByProcedure | None:
        errors = self.findings.diagnostics.errors.get(dimension)
        return None if errors is None else self._named(errors)

    def _labels(self) -> list[str]:
        return [*self.settings["procedures"], "mean"]

    def _named(self, values: Floats) -> ByProcedure:
        return dict(zip(self._labels(), values.tolist(), strict=True))


def overview(outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    """A row for each subgroup."""
    rows = [{"n": outcome.n, **outcome.in_brief()} for outcome in outcomes.values()]
    return pd.DataFrame(rows, pd.Index(list(outcomes), name="subgroup"))


def _interval(value: float, error: float) -> Interval:
    return max(value - _Z_95 * error, 0.0), min(value + _Z_95 * error, 1.0)


def _intervals(
    values: ByProcedure | None, errors: ByProcedure | None
) -> dict[str, Interval] | None:
    if values is None or errors is None:
        return None
    return {name: _interval(value, errors[name]) for name, value in values.items()}
