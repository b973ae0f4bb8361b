"""Analyses that give CCFIs for one pair of putative groups: Studies 1a, 1b and 2."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from taxosim.errors import InputError
from taxosim.simulation.blocks.protocol import Parameters, Streams
from taxosim.simulation.variables import Domain, Output
from taxosim.taxometrics.blocks.data import unpack
from taxosim.taxometrics.blocks.generators import extremes
from taxosim.taxometrics.blocks.taxometric import Taxometric, putative
from taxosim.taxometrics.method.indicators import resampled_rows
from taxosim.taxometrics.method.procedures import PROCEDURES, check_indicators, chosen


class _Plotted(Taxometric):
    def plot(self, data: Any, parameters: Parameters, streams: Streams) -> Any:
        from taxosim.taxometrics.figures import comparison_figure

        x, taxon = unpack(data)
        drawn = self.curves_of(x)
        both = drawn.simulate_both(putative(drawn, taxon), streams("comparison"))
        simulated = {
            name: {key: curves.of(at) for key, curves in both.items()}
            for at, name in enumerate(["dimensional", "categorical"])
        }
        return comparison_figure(drawn.observed, simulated)


class CCFI(_Plotted):
    """The CCFI from averaged curves; with ``trims`` also trimmed means of each curve's CCFI."""

    trims: Sequence[Annotated[float, Field(ge=0, le=0.5)]] = []

    @model_validator(mode="after")
    def _panels_only(self) -> "CCFI":
        for each in chosen(self.settings):
            if self.trims and len(each.panel(each.fewest_indicators)) == 1:
                raise ValueError(f"trims need a panel of curves, and {each.key} has only one curve")
        return self

    def outputs(self) -> Sequence[Output]:
        declared = [self.output("ccfi", "CCFI from averaged curves")]
        if self.trims:
            declared += [
                self.output("curve_ccfi", "Trimmed mean of each curve's CCFI", trim=self.trims),
                self.output("curves", "Number of curves in the panel"),
            ]
        return declared

    def analyze(self, data: Any, parameters: Parameters, streams: Streams) -> Mapping[str, Any]:
        from taxosim.taxometrics.method.ccfi import curve_ccfis, trimmed_means

        x, taxon = unpack(data)
        if not self.trims:
            return {"ccfi": self.ccfis(x, taxon, streams("comparison"))}
        drawn = self.curves_of(x, panels=True)
        both = drawn.simulate_both(putative(drawn, taxon), streams("comparison"))
        each = [curve_ccfis(curves, both[key]) for key, curves in drawn.observed.items()]
        return {
            "ccfi": self.stored(drawn.ccfis(both)),
            "curve_ccfi": self.stored([trimmed_means(values, self.trims) for values in each]),
            "curves": self.stored([float(len(values)) for values in each]),
        }


class WeakIndicators(_Plotted):
    """The CCFI with the last ``weak`` indicators kept, and removed in two senses.

    ``valid_curves`` drops the curves that involve one and keeps the groups and comparison data;
    ``valid_only`` analyses the valid indicators afresh.
    """

    readings: ClassVar[tuple[str, ...]] = ("all", "valid_curves", "valid_only")

    procedures: Sequence[Literal["mambac_pairs", "maxeig_triplets"]] = [
        "mambac_pairs",
        "maxeig_triplets",
    ]

    def parameters(self) -> Mapping[str, bool]:
        return {"weak": True}

    def outputs(self) -> Sequence[Output]:
        return [self.output("ccfi", "CCFI from averaged curves", indicators=self.readings)]

    def check(self, domains: Mapping[str, Domain]) -> None:
        super().check(domains)
        if "k" in domains:
            valid = extremes(domains["k"])[0] - extremes(domains["weak"])[1]
            try:
                check_indicators(self.settings, valid)
            except InputError as error:
                raise InputError(f"{domains['k'].key}: without the weak ones, {error}") from None

    def analyze(self, data: Any, parameters: Parameters, streams: Streams) -> Mapping[str, Any]:
        from taxosim.taxometrics.method.ccfi import subset_ccfi

        x, taxon = unpack(data)
        valid = x.shape[1] - parameters["weak"]
        drawn = self.curves_of(x, panels=True)
        both = drawn.simulate_both(putative(drawn, taxon), streams("comparison"))
        without = []
        for key, curves in drawn.observed.items():
            roles = enumerate(PROCEDURES[key].panel(x.shape[1]))
            kept = [at for at, (inputs, outputs) in roles if max(inputs + outputs) < valid]
            without.append(subset_ccfi(curves, both[key], kept))
        readings = (
            self.stored(drawn.ccfis(both)),
            self.stored(without),
            self.ccfis(x[:, :valid], taxon, streams("valid_only")),
        )
        return {"ccfi": np.stack(readings, axis=1)}


class BootstrapSE(Taxometric):
    """The SD of the CCFI over resamples of the cases, each with comparison data of its own.

    Groups that are not given are estimated in each resample; with ``keep_groups`` they are
    estimated once, and each case takes its group along.
    """

    resamples: int = Field(25, ge=2, le=10_000)
    keep_groups: bool = False

    def outputs(self) -> Sequence[Output]:
        return [self.output("ccfi_se", "Bootstrap standard error of the CCFI")]

    def analyze(self, data: Any, parameters: Parameters, streams: Streams) -> Mapping[str, Any]:
        x, taxon = unpack(data)
        if self.keep_groups:
            taxon = putative(self.curves_of(x), taxon)
        cases, rng, found = streams("resamples"), streams("comparison"), []
        for _ in range(self.resamples):
            rows = resampled_rows(x, taxon, cases)
            found.append(self.ccfis(x[rows], None if taxon is None else taxon[rows], rng))
        return {"ccfi_se": np.std(found, axis=0, ddof=1)}
