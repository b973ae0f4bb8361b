"""What the taxometric analyses of a study share: their options, checks and plain CCFI."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import create_model, model_serializer, model_validator

from taxosim.clusters import usable_cores
from taxosim.errors import InputError
from taxosim.options import declared
from taxosim.simulation.blocks.protocol import AnalysisBlock
from taxosim.simulation.variables import Domain, Label, Output
from taxosim.taxometrics.blocks.generators import extremes
from taxosim.taxometrics.method.indicators import Floats, Group, Indicators
from taxosim.taxometrics.method.procedures import (
    PROCEDURES,
    check_cases,
    check_indicators,
    for_estimating_groups,
)
from taxosim.taxometrics.method.settings import CurveOptions, Settings

if TYPE_CHECKING:
    from taxosim.taxometrics.method.ccfi import DataCurves

    _Key = str
    _WithCurveOptions = AnalysisBlock
else:
    _Key = Literal[*PROCEDURES]
    _WithCurveOptions = create_model(
        "_WithCurveOptions",
        __base__=AnalysisBlock,
        **{each.name: (each.annotation, each.default) for each, _ in declared(CurveOptions)},
    )

_LATER_OPTIONS = ("left_mode", "right_mode", "keep_groups")
"""Stored runs may lack these in their fingerprints. Each counts only when it is not at its default,
so that a new option leaves those runs resumable."""


class Taxometric(_WithCurveOptions):
    """An analysis by some procedures; ``mean`` adds the mean over them as one more."""

    version: ClassVar[int] = 1

    procedures: Sequence[_Key] = list(Settings.procedures)
    mean: bool = False

    @cached_property
    def settings(self) -> Settings:
        return Settings.of(self, tuple(self.procedures))

    @model_serializer(mode="wrap")
    def _dump(self, dump: Any) -> dict[str, Any]:
        usual = {
            name: field.default
            for name, field in type(self).model_fields.items()
            if name in _LATER_OPTIONS
        }
        return {
            name: value for name, value in dump(self).items() if (name, value) not in usual.items()
        }

    @model_validator(mode="after")
    def _valid_settings(self) -> "Taxometric":
        if not self.procedures or len(set(self.procedures)) < len(self.procedures):
            raise InputError(
                f"procedures must be chosen, without repeats, from {', '.join(PROCEDURES)}; "
                f"got {', '.join(self.procedures) or 'none'}"
            )
        _ = self.settings
        return self

    @property
    def estimates_groups(self) -> bool:
        """Whether it needs putative groups, and so MAMBAC and MAXEIG where none are given."""
        return True

    def output(self, name: str, long_name: str, **dims: Sequence[Label]) -> Output:
        """A variable along ``procedure`` and these further dimensions."""
        labels = [*self.procedures, "mean"] if self.mean else list(self.procedures)
        return Output(name, long_name, {"procedure": labels, **dims})

    def stored(self, values: Any) -> Floats:
        """Values along the procedures, with their mean where that is asked for."""
        from taxosim.taxometrics.method.ccfi import with_mean

        return with_mean(np.asarray(values)) if self.mean else np.asarray(values)

    def check(self, domains: Mapping[str, Domain]) -> None:
        checks = [("k", check_indicators, self.settings), ("n", check_cases, self.settings)]
        if self.estimates_groups:
            checks.append(("n", check_cases, for_estimating_groups(self.settings, 3)))
        for name, check, settings in checks:
            if name in domains and not any(isinstance(v, str) for v in domains[name].values):
                try:
                    for value in extremes(domains[name]):
                        check(settings, value)
                except InputError as error:
                    raise InputError(f"{domains[name].key}: {error}") from None

    def prepare(self) -> None:
        import taxosim.taxometrics.method.assessment  # noqa: F401  (so that no sample waits for it)
        from taxosim.taxometrics.method.ccfi import prepare

        # Groups are estimated from the fewest indicators that the procedures allow, or from more.
        fewest = max(PROCEDURES[key].fewest_indicators for key in self.procedures)
        counts = (fewest, 3) if self.estimates_groups else ()
        estimating = [for_estimating_groups(self.settings, k) for k in counts]
        prepare(self.settings, *estimating, cores=usable_cores())

    def curves_of(self, x: Floats, *, panels: bool = False) -> "DataCurves":
        """The curves of these indicators."""
        from taxosim.taxometrics.method.ccfi import DataCurves

        return DataCurves(Indicators(x), self.settings, panels=panels)

    def ccfis(self, x: Floats, taxon: Group | None, rng: np.random.Generator) -> Floats:
        """The plain analysis, with the putative groups estimated unless they are given."""
        drawn = self.curves_of(x)
        return self.stored(drawn.ccfis(drawn.simulate_both(putative(drawn, taxon), rng)))


def putative(drawn: "DataCurves", taxon: Group | None) -> Group:
    """The given taxon, or else the estimated one."""
    return drawn.estimated_taxon() if taxon is None else taxon
