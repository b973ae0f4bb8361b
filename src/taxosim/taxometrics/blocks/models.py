"""Generators beyond the paper's: other ways to measure, several factors and several classes.

All take ``g_and_h``'s main parameters, which here describe the scores before they are measured.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taxosim.errors import InputError
from taxosim.simulation.blocks.protocol import GeneratorBlock, Parameters, Streams
from taxosim.simulation.variables import Domain
from taxosim.taxometrics.method.indicators import Floats
from taxosim.taxometrics.method.models import measurement, unseen
from taxosim.taxometrics.method.models.latent import Latent, class_shares, factors, latent, standard
from taxosim.taxometrics.method.settings import MOST_CASES, MOST_INDICATORS

Rng = np.random.Generator


class Allowed(NamedTuple):
    """A parameter's choices, or its limits (whole ones for a whole number), and its default."""

    values: tuple[Any, ...]
    default: Any = None

    def problem(self, value: Any) -> str | None:
        low, *_, high = self.values
        if isinstance(low, str):
            return None if value in self.values else f"must be one of {', '.join(self.values)}"
        if isinstance(value, str) or not low <= value <= high:
            return f"must be a number from {low:g} to {high:,}"
        if isinstance(low, int) and not isinstance(value, int):
            return "must be a whole number (draw it with integers = [low, high])"
        return None


_SIZE = {
    "structure": Allowed(("categorical", "dimensional")),
    "n": Allowed((20, MOST_CASES)),
    "k": Allowed((2, MOST_INDICATORS)),
}
_GROUPS = _SIZE | {
    "base_rate": Allowed((0.01, 0.99)),
    "validity": Allowed((0.0, 20)),
    "within_r": Allowed((0.0, 0.99)),
    "variance_ratio": Allowed((0.01, 100), 1),
}
_SHAPES = ("normal", "lognormal", "gamma", "half_normal", "uniform", "heavy_tailed")
_COMMON = _GROUPS | {"trait": Allowed(_SHAPES, "normal"), "junk": Allowed((0.0, 0.5), 0)}
_ITEMS = _COMMON | {
    "categories": Allowed((2, 1000), 2),
    "difficulty": Allowed((-4.0, 4), 0),
    "difficulty_spread": Allowed((0.0, 4), 0.75),
}


class _Declared(GeneratorBlock):
    version: ClassVar[int] = 1
    allowed: ClassVar[Mapping[str, Allowed]]

    def parameters(self) -> Mapping[str, bool]:
        return {name: each.default is None for name, each in self.allowed.items()}

    def check(self, domains: Mapping[str, Domain]) -> None:
        for name in self.allowed.keys() & domains.keys():
            for value in domains[name].values:
                if problem := self.allowed[name].problem(value):
                    raise InputError(f"{domains[name].key}: {problem}, not {value!r}")


class _Modelled(_Declared):
    def generate(self, parameters: Parameters, streams: Streams) -> dict[str, Any]:
        given = {name: parameters.get(name, each.default) for name, each in self.allowed.items()}
        rng, each = streams("data"), np.ones(int(given["k"]))
        found = latent(
            rng,
            self.trait(rng, given),
            categorical=given["structure"] == "categorical",
            shares=class_shares(given["base_rate"], int(given.get("classes", 2))),
            validity=given["validity"] * each,
            within_r=given["within_r"] * each,
            variance_ratio=given["variance_ratio"],
        )
        x = self.measure(rng, found, given)
        if given.get("junk"):
            x = measurement.with_junk(rng, x, given["junk"])
        return {"indicators": x.T}

    def trait(self, rng: Rng, given: Parameters) -> Floats:
        """The dimension, or the severity within groups."""
        from taxosim.taxometrics.method.generation import TRAITS

        return standard(TRAITS[given["trait"]](rng, int(given["n"])))

    @abstractmethod
    def measure(self, rng: Rng, found: Latent, given: Parameters) -> Floats:
        """The indicators, (k, n)."""


def _item_options(given: Parameters) -> tuple[int, float, float]:
    return int(given["categories"]), given["difficulty"], given["difficulty_spread"]


class ItemResponse(_Modelled):
    """Binary or graded items that differ in difficulty."""

    allowed = _ITEMS

    def measure(self, rng: Rng, found: Latent, given: Parameters) -> Floats:
        return measurement.item_responses(rng, found, *_item_options(given))


class Parcels(_Modelled):
    """Each indicator is the sum of several such items."""

    allowed = _ITEMS | {"items": Allowed((1, 100), 4)}

    def measure(self, rng: Rng, found: Latent, given: Parameters) -> Floats:
        return measurement.parcels(rng, found, int(given["items"]), *_item_options(given))


class Counts(_Modelled):
    """Counts of events, such as symptoms or days."""

    allowed = _COMMON | {"typical_count": Allowed((0.01, 1000), 3), "slope": Allowed((0.0, 2), 0.8)}

    def measure(self, rng: Rng, found: Latent, given: Parameters) -> Floats:
        return measurement.counts(rng, found.observed(rng), given["typical_count"], given["slope"])


class _Continuous(_Modelled):
    def measure(self, rng: Rng, found: Latent, given: Parameters) -> Floats:
        return found.observed(rng)


class SeveralFactors(_Continuous):
    """The indicators take turns in measuring correlated traits."""

    allowed = _COMMON | {"factors": Allowed((1, 32), 2), "factor_r": Allowed((0.0, 1), 0.5)}

    def trait(self, rng: Rng, given: Parameters) -> Floats:
        general = super().trait(rng, given)
        if given["factors"] == 1:
            return general
        specific = rng.standard_normal((int(given["factors"]), len(general)))
        return factors(general, specific, int(given["k"]), given["factor_r"])


class SeveralClasses(_Continuous):
    """Ordered classes, each ``validity`` above the last. The highest has the base rate."""

    allowed = _COMMON | {"classes": Allowed((2, 20), 3)}


class Unseen(_Modelled):
    """The kinds of data that are kept out of the verdict's training."""

    allowed = _GROUPS | {"kind": Allowed(tuple(unseen.KINDS))}

    def trait(self, rng: Rng, given: Parameters) -> Floats:
        return unseen.unseen_trait(rng, int(given["n"]))

    def measure(self, rng: Rng, found: Latent, given: Parameters) -> Floats:
        return unseen.KINDS[given["kind"]](rng, found)


class TrainingMixture(_Declared):
    """What the verdict was trained on. ``n`` is rounded, so that it may be drawn log-uniformly."""

    version: ClassVar[int] = 2
    allowed = _SIZE | {"n": Allowed((100.0, MOST_CASES)), "k": Allowed((3, MOST_INDICATORS))}

    def generate(self, parameters: Parameters, streams: Streams) -> dict[str, Any]:
        from taxosim.taxometrics.method.models.training import training_sample

        n, k = round(parameters["n"]), int(parameters["k"])
        categorical = parameters["structure"] == "categorical"
        return {"indicators": training_sample(streams("data"), n, k, categorical).T}
