"""Blocks for studying the procedure that judges a reference standard."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from taxosim.errors import InputError
from taxosim.reference_standard.api import reference
from taxosim.reference_standard.models.decision import decide
from taxosim.reference_standard.models.model import CELLS, Array, probabilities
from taxosim.reference_standard.models.verdict import compare
from taxosim.reference_standard.studies import MAX_COUNT, MAX_STUDIES
from taxosim.simulation.blocks.protocol import AnalysisBlock, GeneratorBlock, Parameters, Streams
from taxosim.simulation.variables import Domain, Output

_RANGES = {
    "studies": (3, MAX_STUDIES),
    "n": (10, MAX_COUNT),
    "prevalence": (0, 1),
    "spread": (0, 0.5),
    "sensitivity": (0, 1),
    "specificity": (0, 1),
    "reference_accuracy": (0, 1),
    "heterogeneity": (0, 10),
}
_ERRS = {"both": [True, True], "sensitivity": [True, False], "specificity": [False, True]}


class DiagnosticStudies(GeneratorBlock):
    """The 2 × 2 tables of ``studies`` independent studies of ``n`` cases each.

    Prevalences are evenly spaced over ``prevalence`` ± ``spread``. The test's logit sensitivity
    and specificity vary between studies, independently, with SD ``heterogeneity``.
    ``errs`` says which of the reference's accuracies are ``reference_accuracy``: ``both``, or
    only its ``sensitivity`` or its ``specificity``, the other being 1.
    """

    version: ClassVar[int] = 1

    def parameters(self) -> Mapping[str, bool]:
        return {name: name != "heterogeneity" for name in _RANGES} | {"errs": False}

    def check(self, domains: Mapping[str, Domain]) -> None:
        _check_ranges(domains)
        if "errs" in domains:
            _check_choice(domains["errs"], list(_ERRS))

    def generate(self, parameters: Parameters, streams: Streams) -> dict[str, Array]:
        rng, theta = streams("tables"), _truth(parameters)
        shift = parameters.get("heterogeneity", 0) * rng.standard_normal((len(theta), 2))
        theta[:, :2] = expit(logit(theta[:, :2]) + shift)
        return _columns(rng.multinomial(int(parameters["n"]), probabilities(theta)[:, 0]))


class PartitionedStudy(GeneratorBlock):
    """One study that samples ``studies`` sites of ``n`` cases, cut into as many parts again.

    The sites differ in prevalence, as in ``diagnostic_studies``. ``split`` is ``site``, which
    keeps them apart, or ``random``, which shuffles all cases and deals equal parts.
    """

    version: ClassVar[int] = 1

    def parameters(self) -> Mapping[str, bool]:
        return {name: True for name in [*_RANGES, "split"] if name != "heterogeneity"}

    def check(self, domains: Mapping[str, Domain]) -> None:
        _check_ranges(domains)
        _check_choice(domains["split"], ["site", "random"])
        # The limit of numpy's hypergeometric draws.
        if _span(domains["n"])[1] * _span(domains["studies"])[1] >= 10**9:
            raise InputError(f"{domains['n'].key}: all sites together must have under 10^9 cases")

    def generate(self, parameters: Parameters, streams: Streams) -> dict[str, Array]:
        rng, n = streams("tables"), int(parameters["n"])
        counts = rng.multinomial(n, probabilities(_truth(parameters))[:, 0])
        if parameters["split"] == "random":
            left = counts.sum(axis=0)
            for part in counts:
                part[:] = rng.multivariate_hypergeometric(left, n)
                left -= part
        return _columns(counts)


class ReferenceModels(AnalysisBlock):
    """The models and verdicts of ``taxosim reference``, on columns TP, FN, FP and TN."""

    version: ClassVar[int] = 3

    def outputs(self) -> Sequence[Output]:
        models = {"model": ["gold_standard", "imperfect_reference"]}
        return [
            Output("verdict", "verdict on the reference", dtype="str"),
            Output("random_effects_p", "p of the difference between the random-effects models"),
            Output("summary_sensitivity", "summary sensitivity of the test", models),
            Output("summary_specificity", "summary specificity of the test", models),
            Output("paper_verdict", "verdict from the paper's models", dtype="str"),
            Output("difference_p", "p of the difference", {"test": ["calibrated", "chi2"]}),
            Output("fit_p", "p of absolute fit", models),
            Output("estimated_power", "estimated power against a reference of accuracy .80"),
            Output("test_sensitivity", "estimated sensitivity of the test", models),
            Output("test_specificity", "estimated specificity of the test", models),
            Output("reference_sensitivity", "estimated sensitivity of the reference"),
            Output("reference_specificity", "estimated specificity of the reference"),
        ]

    def analyze(
        self, data: Any, parameters: Parameters, streams: Streams
    ) -> Mapping[str, ArrayLike]:
        decided = decide(np.column_stack([data[cell] for cell in CELLS]).astype(float))
        if decided.imperfect is None:
            raise InputError("reference_models needs at least three studies")
        fits, difference = (decided.gold, decided.imperfect.fit), decided.imperfect.difference
        compared = compare(decided)
        summaries = np.array([compared.gold.accuracies, compared.imperfect.accuracies])
        return {
            "verdict": compared.verdict,
            "random_effects_p": compared.p,
            "summary_sensitivity": summaries[:, 0],
            "summary_specificity": summaries[:, 1],
            "paper_verdict": decided.verdict,
            "difference_p": [difference.p, difference.p_chi2],
            "fit_p": [fit.p for fit in fits],
            "estimated_power": decided.imperfect.power,
            "test_sensitivity": [fit.theta[0] for fit in fits],
            "test_specificity": [fit.theta[1] for fit in fits],
            "reference_sensitivity": fits[1].theta[2],
            "reference_specificity": fits[1].theta[3],
        }

    def plot(self, data: Any, parameters: Parameters, streams: Streams) -> Any:
        return reference(pd.DataFrame({cell: data[cell] for cell in CELLS})).plot()


def _truth(parameters: Parameters) -> Array:
    """One parameter vector for each study, (studies, 5)."""
    offsets = np.linspace(-1, 1, int(parameters["studies"]))
    prevalence = (parameters["prevalence"] + parameters["spread"] * offsets).clip(0, 1)
    errs = _ERRS[str(parameters.get("errs", "both"))]
    test = [float(parameters[name]) for name in ("sensitivity", "specificity")]
    of_reference = np.where(errs, float(parameters["reference_accuracy"]), 1)
    accuracies = np.tile([*test, *of_reference], (len(offsets), 1))
    return np.column_stack([accuracies, prevalence])


def _columns(counts: ArrayLike) -> dict[str, Array]:
    return dict(zip(CELLS, np.transpose(counts), strict=True))


def _span(domain: Domain) -> tuple[float, float]:
    if any(isinstance(value, str) for value in domain.values):
        raise InputError(f"{domain.key}: must be a number")
    return min(map(float, domain.values)), max(map(float, domain.values))


def _check_choice(domain: Domain, choices: list[str]) -> None:
    if not set(domain.values) <= set(choices):
        listed = " or ".join(map(repr, choices))
        raise InputError(f"{domain.key}: must be {listed}, but is {domain.values}")


def _check_ranges(domains: Mapping[str, Domain]) -> None:
    for name in sorted(_RANGES.keys() & domains.keys()):
        (least, most), (low, high) = _RANGES[name], _span(domains[name])
        if low < least or high > most:
            raise InputError(f"{domains[name].key}: must be from {least} to {most:,}")
        if name in ("studies", "n") and not all(isinstance(v, int) for v in domains[name].values):
            raise InputError(f"{domains[name].key}: must be a whole number")
    (low, high), spread = _span(domains["prevalence"]), _span(domains["spread"])[1]
    if min(low, 1 - high) < spread - 1e-9:
        raise InputError(f"{domains['spread'].key}: prevalence ± spread must stay within 0 and 1")
