"""Indicators that cannot serve as they are: constant, redundant, reverse-scored or unrelated."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from taxosim.errors import InputError
from taxosim.files.columns import listing
from taxosim.options import named
from taxosim.taxometrics.method.indicators import Floats

_UNEXPLAINED = 2e-4
"""Rounding leaves a stored mean of items about this much variance of its own."""
_NEAR_COPY = 0.98
_UNRELATED = 0.1
_SIGNIFICANT_Z = 3.0
_WIDEST_RATINGS = 10
_PLAIN_GAP, _PLAIN_GAP_Z = 0.25, 3.5
"""Between two correlations, as such and in standard errors. Weak indicators differ by less."""


def first_redundant(x: Floats, names: list[str], keep: list[str]) -> tuple[str, str] | None:
    """A column of complete cases that adds nothing to the others, and why."""
    if (constant := np.ptp(x, axis=0) == 0).any():
        return names[constant.argmax()], "is constant"
    r = np.atleast_2d(np.corrcoef(x.T))
    for later, earlier in np.argwhere(np.abs(r) > 0.5).tolist():
        if earlier < later and names[later] not in keep and _same_order(x[:, earlier], x[:, later]):
            return names[later], f"duplicates {names[earlier]!r}"
    inverse = np.linalg.inv(r + 1e-9 * np.eye(len(r)))
    # A total is determined by its parts more closely than any part by the rest.
    most = int(inverse.diagonal().argmax())
    if len(x) > 2 * len(r) and 1 / inverse[most, most] < _UNEXPLAINED:
        weights = np.abs(inverse[most] / inverse[most, most])
        involved = [name for name, weight in zip(names, weights, strict=True) if weight > 0.01]
        if not set(involved) & set(keep):
            involved.remove(names[most])
            return names[most], f"is computed from {listing(involved)}"
    return None


def _same_order(first: Floats, second: Floats) -> bool:
    """Whether one column is the other, perhaps recoded, rescaled or reversed."""
    # Nearly every pair differs within its first rows, which saves sorting long columns.
    for rows in (200, len(first)):
        order = first[:rows].argsort()
        one, other = (np.sign(np.diff(column[order])) for column in (first, second))
        if (one != other).any() and (one != -other).any():
            return False
    return True


def refuse_strangers(x: Floats, names: list[str], keep: list[str]) -> None:
    """Refuse to choose among columns that plainly measure different things: three go together,
    others are hardly related to most of the rest, and they are not all on one rating scale.
    """
    if len(names) < 4 or (np.ptp(x) <= _WIDEST_RATINGS and (x % 1 == 0).all()):
        return
    r = np.abs(np.corrcoef(x.T))[~np.eye(len(names), dtype=bool)].reshape(len(names), -1)
    together = np.sort(r, axis=1)[:, -2].max()
    limit = min(_UNRELATED, together - max(_PLAIN_GAP, _PLAIN_GAP_Z / np.sqrt(len(x))))
    if strangers := [n for n in compress(names, np.median(r, axis=1) < limit) if n not in keep]:
        raise InputError(
            "The data seem to hold more than indicators. Hardly related to most other columns: "
            f"{listing(strangers)}. Name the indicators with {named('columns')}, among "
            f"{listing(names, 30)}."
        )


class Directions(NamedTuple):
    """The columns that clearly run ``against`` the majority, with their correlations."""

    against: dict[str, float]
    warnings: list[str]


def directions(x: Floats, names: list[str], keep: list[str], *, within: str = "") -> Directions:
    """``x`` holds complete cases of the indicators, or of the items of the sum named ``within``."""
    varies = (x != x[:1]).any(axis=0)
    names, n = list(compress(names, varies)), len(x)
    if len(names) < 2:
        return Directions({}, [])
    r = np.atleast_2d(np.corrcoef(x.T[varies]))
    with_rest = _with_aligned_rest(r)
    clearly = max(_SIGNIFICANT_Z / np.sqrt(n), _UNRELATED)
    doubted = {
        name: value for name, value in zip(names, with_rest, strict=True) if name not in keep
    }
    warnings = [
        f"Column {name!r} is hardly related to {_others(within)} (r = {value:z.2f}). Check that it "
        f"belongs in {named('sums' if within else 'columns')}, and whether it needs "
        f"{named('reverse', name)}."
        for name, value in doubted.items()
        if value < _UNRELATED
    ]
    against = {name: value for name, value in doubted.items() if value < -clearly}
    return Directions(against, [*warnings, *_near_copies(r, names, keep)])


def _others(within: str) -> str:
    return f"the other items of {within!r}" if within else "the other indicators"


def refuse_reversed(
    against: dict[str, dict[str, float]], sums: dict[str, list[str]], reverse: list[str]
) -> None:
    """Name at once all that needs reversing, given what runs ``against`` in each sum and, under
    ``""``, among the indicators once their items are turned.
    """
    found, flagged = [], []
    for name, value in against[""].items():
        if against.get(name):  # Most of its items are reversed, so the few were the right ones.
            flagged += (own := [item for item in sums[name] if item not in against[name]])
            found.append(f"{listing(own)} (their sum has r = {value:.2f} with {_others('')})")
    for within, own_r in against.items():
        own = [name for name in own_r if within or not against.get(name)]
        if own and within not in against[""]:
            values = ", ".join(f"{own_r[name]:.2f}" for name in own[:8])
            found.append(f"{listing(own)} (r = {values} with {_others(within)})")
            flagged += own
    if not (flagged := list(dict.fromkeys(flagged))):
        return
    wanted = [name for name in [*reverse, *flagged] if (name in reverse) != (name in flagged)]
    remedy = f"use {named('reverse', *wanted)}" if wanted else f"drop {named('reverse')}"
    raise InputError(
        f"Reverse-scored, it seems: {'; '.join(found)}. High scores must point the same way: "
        f"{remedy}, leave out what does not belong in {named('sums' if sums else 'columns')}, "
        f"or insist with {named('keep', *flagged)}."
    )


def _with_aligned_rest(r: Floats) -> Floats:
    """Each column's correlation with the sum of the others, turned the way that most point."""
    loadings = np.linalg.eigh(r)[1][:, -1]
    signs = np.where(loadings < 0, -1.0, 1.0)
    # Unrelated columns get no vote, and in a tie the first column decides.
    votes = signs[np.abs(loadings) > np.abs(loadings).max() / 3]
    signs *= np.sign(votes.sum()) or votes[0]
    covariances = r @ signs - signs
    variances = signs @ r @ signs - 2 * signs * covariances - 1
    correlations: Floats = covariances / np.sqrt(np.maximum(variances, 1e-12))
    return correlations


def _near_copies(r: Floats, names: list[str], keep: list[str]) -> Iterator[str]:
    for later, row in enumerate(r.tolist()):
        closest = max(row[:later], default=0)
        if closest > _NEAR_COPY and names[later] not in keep:
            yield (
                f"Column {names[later]!r} nearly duplicates {names[row.index(closest)]!r} "
                f"(r = {closest:.3f}). If both measure the same, leave one out with "
                f"{named('columns')}."
            )
