"""Analyses that need no putative groups: base-rate formulas, CCFI profiles and the verdict."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import model_validator

from taxosim.simulation.blocks.protocol import Parameters, Streams
from taxosim.simulation.variables import Output
from taxosim.taxometrics.blocks.data import unpack
from taxosim.taxometrics.blocks.taxometric import Taxometric, putative
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.profile import (
    AGGREGATIONS,
    aggregates,
    peak,
    profile_base_rates,
    profile_parts,
    weighted_base_rate,
)
from taxosim.taxometrics.method.settings import ProfileOptions

if TYPE_CHECKING:
    from taxosim.taxometrics.method.assessment import Findings


class BaseRateFormula(Taxometric):
    """The base rate by each procedure's formula."""

    @property
    def estimates_groups(self) -> bool:
        return False

    def outputs(self) -> Sequence[Output]:
        return [self.output("base_rate_formula", "Base rate by formula")]

    def analyze(self, data: Any, parameters: Parameters, streams: Streams) -> Mapping[str, Any]:
        return {"base_rate_formula": self.stored(self.curves_of(unpack(data)[0]).base_rates())}


class _Profiled(Taxometric):
    lowest_base_rate: float = ProfileOptions.profile_low
    highest_base_rate: float = ProfileOptions.profile_high
    points: int = ProfileOptions.profile_points

    @cached_property
    def base_rates(self) -> Floats:
        return profile_base_rates(self.lowest_base_rate, self.highest_base_rate, self.points)

    @model_validator(mode="after")
    def _valid_base_rates(self) -> "_Profiled":
        _ = self.base_rates
        return self


class ProfileBlock(_Profiled):
    """The CCFI at each base rate, two estimates of the base rate and five aggregates."""

    @property
    def estimates_groups(self) -> bool:
        return False

    def outputs(self) -> Sequence[Output]:
        return [
            self.output("profile", "CCFI profile", comparison_base_rate=self.base_rates.tolist()),
            self.output("base_rate_profile", "Base rate at the profile's smoothed peak"),
            self.output("base_rate_weighted", "Base rate weighted by the profile's CCFIs"),
            self.output(
                "aggregate_ccfi", "CCFI aggregated over the profile", aggregation=AGGREGATIONS
            ),
        ]

    def analyze(self, data: Any, parameters: Parameters, streams: Streams) -> Mapping[str, Any]:
        from taxosim.taxometrics.method.ccfi import ccfi
        from taxosim.taxometrics.method.populations import dimensional

        drawn, rates = self.curves_of(unpack(data)[0]), self.base_rates
        seeds = drawn.seeds(streams("comparison"))
        fit = drawn.fit(drawn.simulate(dimensional(drawn.data), seeds))
        parts = profile_parts(rates, drawn.data.z.size * drawn.data.k, len(seeds))
        fits = np.vstack([drawn.fit_at(seeds, None, part) for part in parts])
        ccfis = ccfi(fit, fits).T
        profile = self.stored(ccfis)
        peaks = [peak(rates, row) for row in profile]
        weighed = [*ccfis, ccfis] if self.mean else ccfis
        point = int(streams("random_point").integers(len(rates)))
        return {
            "profile": profile,
            "base_rate_profile": peaks,
            "base_rate_weighted": [weighted_base_rate(rates, rows) for rows in weighed],
            "aggregate_ccfi": [
                aggregates(rates, *each, point) for each in zip(profile, peaks, strict=True)
            ],
        }


class VerdictBlock(_Profiled):
    """What ``taxosim analyze`` does: by default with a profile, else with putative groups.

    Without ``ccfi`` the CCFIs still enter the verdict, but are not stored.
    """

    version: ClassVar[int] = 4

    mean: bool = True
    profile: bool = True
    ccfi: bool = True

    @property
    def estimates_groups(self) -> bool:
        return not self.profile

    def outputs(self) -> Sequence[Output]:
        outputs = []
        if self.ccfi:
            outputs.append(self.output("ccfi", "Classic CCFI"))
            outputs.append(self.output("skew_adjusted_ccfi", "Skew-adjusted CCFI"))
            if self.profile:
                outputs.append(
                    Output("skew_adjusted_peak", "Height of the skew-adjusted mean profile")
                )
        return [
            *outputs,
            Output("taxon_probability", "Probability of a taxon"),
            Output("verdict", "Verdict", dtype="str"),
        ]

    def _assess(self, data: Any, streams: Streams, evidence: Any = None) -> "Findings":
        from taxosim.taxometrics.method.assessment import Setup, assess

        x, taxon = unpack(data)
        if self.profile:
            setup = Setup(x=x, settings=self.settings, profile=self.base_rates)
        else:
            setup = Setup(x=x, settings=self.settings, taxon=putative(self.curves_of(x), taxon))
        return assess(setup, streams("comparison"), evidence=evidence)

    def analyze(self, data: Any, parameters: Parameters, streams: Streams) -> Mapping[str, Any]:
        from taxosim.taxometrics.method.classifier.evidence import Evidence

        x = unpack(data)[0]
        evidence = Evidence(x, quick=True) if x.shape[1] > 2 else None
        found = self._assess(data, streams, evidence)
        results: dict[str, Any] = {
            "taxon_probability": evidence.probability if evidence else np.nan,
            "verdict": found.verdict.label,
        }
        if not self.ccfi:
            return results
        adjusted, count = found.skew_adjusted, len(self.procedures) + self.mean
        results |= {
            "ccfi": found.classic.ccfi[:count],
            "skew_adjusted_ccfi": adjusted.ccfi[:count] if adjusted else np.full(count, np.nan),
        }
        if self.profile:
            results["skew_adjusted_peak"] = adjusted.at_peak if adjusted else np.nan
        return results

    def plot(self, data: Any, parameters: Parameters, streams: Streams) -> Any:
        from taxosim.taxometrics.figures import comparison_figure

        found = self._assess(data, streams)
        return comparison_figure(found.observed, found.simulated)
