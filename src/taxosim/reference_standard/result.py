"""What ``taxosim.reference`` returns."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taxosim.reference_standard.record import Explained, as_dict
from taxosim.reference_standard.summary import summary, with_warnings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# The figures and the report are imported late, as they load matplotlib.
@dataclass(frozen=True, repr=False)
class ReferenceResult(Explained):
    """What ``taxosim.reference`` returns: the models, their comparison and the verdict.

    Printing it shows what the command prints. Two studies give the gold-standard models only.

    Attributes
    ----------
    verdict : str
        ``"gold_standard"``, ``"imperfect_reference"``, ``"neither_fits"`` or ``"undetermined"``.
        It allows for a test whose accuracy differs between studies.
    reason : str
        Why, in a few sentences.
    accuracy : dict or None
        The test's summary ``sensitivity`` and ``specificity``. They are corrected for the
        reference's errors only if the verdict is ``"imperfect_reference"``. None if neither
        model fits.
    ratios : dict or None
        At that accuracy, the ``positive_likelihood_ratio``, ``negative_likelihood_ratio`` and
        ``diagnostic_odds_ratio``, each with its ``estimate`` and 95% ``interval``.
    random_effects : RandomEffects
        The verdict's two models, ``gold_standard`` and ``imperfect_reference``: estimates, such
        as ``sensitivity`` and ``sd_sensitivity``, and 95% ``intervals``.
    random_effects_difference : RandomEffectsDifference or None
        The test between them: ``g2`` and its calibrated ``p``.
    mediocre_p : dict or None
        The one-sided p of a reference whose ``sensitivity``, or whose ``specificity``, is .90 or
        less. A gold standard needs both below .05.
    what_if : list of WhatIf
        The summary accuracy if the reference were 95% or 90% accurate.
    regions : Regions
        Outlines of the summary's ``confidence`` region and a new study's ``prediction`` region.
    paper_verdict, paper_reason, paper_accuracy
        From the paper's two models alone, in which all studies share their accuracies. The
        accuracy is None unless that verdict names a model.
    gold_standard : FittedModel
        The paper's model in which the reference never errs: estimates, such as ``sensitivity``,
        their 95% ``intervals``, and its fit, such as ``g2``, ``df`` and ``p``.
    imperfect_reference : FittedModel or None
        The paper's model in which the reference errs too. None with two studies.
    difference : Difference or None
        The test between these two: ``g2``, the calibrated ``p``, and the paper's ``p_chi2``.
    prevalence_p : float
        The p of the test that all studies have the same apparent prevalence.
    power : list of Power
        The chance that the paper's test would reveal references of several accuracies.
    detectable_accuracy : float or None
        The best reference that this test would have told from a gold standard with a power of .80.
    studies : list of DiagnosticStudy
        Each study's counts, and its accuracies if the reference is taken for the truth.
    source : str
        Where the counts came from.
    where, by, subgroup : str or None
        The condition that chose the rows, the column that split them, and its value here.
    warnings : list of str
        What to know before trusting the verdict.

    Examples
    --------
    >>> result = taxosim.reference("mmse")
    >>> sorted(result.accuracy)
    ['sensitivity', 'specificity']
    >>> round(result.random_effects.gold_standard.sd_specificity, 1)
    0.3
    >>> result.save("mmse").name
    'reference.html'
    """

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as ``taxosim reference --json`` prints them."""
        return as_dict(self)

    def plot(self) -> "Figure":
        """The studies in ROC space with their summary, and their accuracies against prevalence."""
        from taxosim.reference_standard.figures import summary_figure

        return summary_figure(self)

    def plot_forest(self) -> "Figure":
        """Paired forest plots of the studies' sensitivities and specificities."""
        from taxosim.reference_standard.figures import forest_figure

        return forest_figure(self)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the report, its figures and the JSON into a folder; return the report's path."""
        from taxosim.reference_standard.report import save_reference

        return save_reference(self, folder)

    def __repr__(self) -> str:
        return with_warnings(summary(self), self.warnings)
