"""Samples that take far longer than the others: set aside, named, and tried again at the end."""

import math
from collections import deque
from typing import Any

import numpy as np

from taxosim.simulation.batch import step_name
from taxosim.simulation.checks.trial import patience_after
from taxosim.simulation.runner.runner import Outcome
from taxosim.text import first_few

_GROWTH = 8
_NAMED = 20


class Stragglers:
    """The samples that were set aside and have not finished since."""

    def __init__(self, slowest: float, timeout: float) -> None:
        self._slowest, self._timeout = slowest, timeout
        self._known: dict[int, tuple[str, float]] = {}
        self._waiting: deque[int] = deque()
        self._probe_at = _GROWTH

    def __len__(self) -> int:
        return len(self._known)

    @property
    def patience(self) -> float:
        """How long a step of any other sample may take."""
        return patience_after(self._slowest)

    def note(self, outcome: Outcome, patience: float) -> None:
        """Learn from a task that had this patience."""
        self._slowest = max(self._slowest, outcome.slowest)
        if self._known:
            for sample in np.intersect1d(outcome.batch.samples, list(self._known)).tolist():
                del self._known[sample]
        for sample, column in dict(outcome.overdue).items():
            self._known[sample] = list(outcome.batch.steps)[column], patience
            self._waiting.append(sample)

    def retry(self, slots: int, *, others_done: bool) -> tuple[int, float] | None:
        """A sample to try again now, and the patience that it gets."""
        # Where they are many, the trial has missed what is usual. One that finishes will tell.
        probing = len(self._known) >= self._probe_at
        if not self._waiting or not (others_done or probing):
            return None
        sample = self._waiting.popleft()
        if not others_done:
            self._probe_at *= _GROWTH
            return sample, len(self._known) * self.patience
        if len(self._known) <= slots or self._timeout < math.inf:
            return sample, math.inf
        return sample, max(_GROWTH * self._known[sample][1], self.patience)

    def listed(self) -> list[dict[str, Any]]:
        """The first few, as ``status`` shows them."""
        return [
            {"sample": sample, "block": step_name(key), "seconds": seconds}
            for sample, (key, seconds) in sorted(self._known.items())[:_NAMED]
        ]

    def describe(self) -> str | None:
        """For the progress display."""
        if not self._known:
            return None
        named = (f"sample {s} in {step_name(key)}" for s, (key, _) in sorted(self._known.items()))
        return f"slow: {first_few(named, 1)}"
