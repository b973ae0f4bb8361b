"""The random generators that a runner holds between samples: numpy's global one, and users' own."""

import gc
import pickle
import random
from typing import Any

import numpy as np
from numpy.random import mtrand
from numpy.typing import NDArray

# ruff: noqa: NPY002

_MOST_REPORTS = 3
"""After so many, drawing from it has been shown to do no harm, as ``tempfile``'s does none."""


def seed_global(words: NDArray[np.uint64]) -> None:
    """Start the global generator from one sample's words."""
    np.random.seed(words.view(np.uint32))


def renew_global() -> bytes:
    """Start it from fresh entropy, so that any use will change the state that is returned."""
    mtrand.set_bit_generator(np.random.MT19937())
    return global_state()


def global_state() -> bytes:
    return _state(mtrand.get_bit_generator())


class KeptGenerators:
    """A draw from one of these in a rare sample would escape the trial, so they are watched."""

    def __init__(self) -> None:
        self._states: dict[Any, bytes] = {}
        self._looks = self._reports = 0

    def moved(self) -> bool:
        """Whether one was drawn from since the last call."""
        now = {generator: _state(generator) for generator in self._states}
        moved, self._states = now != self._states, now
        # Before and after the first samples, since a block may make one when it first needs it.
        if self._looks < 2:
            self._looks += 1
            kinds = np.random.BitGenerator, random.Random
            found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
            self._states = {each: _state(each) for each in (*found, vars(random)["_inst"])}
        self._reports += moved
        return moved and self._reports <= _MOST_REPORTS


def _state(generator: Any) -> bytes:
    if isinstance(generator, random.SystemRandom):
        return b""
    state = generator.getstate() if isinstance(generator, random.Random) else generator.state
    return pickle.dumps(state)
