"""The words that a user wants to see for names and levels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

Labels = dict[str, str | dict[str, str]]
"""Words by name or level. A table under a variable's name holds for that variable alone."""

CROSSED = " × "
"""Joins the names in an interaction."""


@dataclass(frozen=True)
class Words:
    """An empty scope holds everywhere."""

    by_scope: Mapping[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def of(cls, *layers: Labels) -> "Words":
        """A later layer wins."""
        found: dict[tuple[str, str], str] = {}
        for labels in layers:
            found = {
                key: words
                for key, words in found.items()
                if not isinstance(labels.get(key[1]), str)
            }
            for name, given in labels.items():
                scope, own = (name, given) if isinstance(given, dict) else ("", {name: given})
                found |= {(scope, _plain(text)): words for text, words in own.items()}
        return cls(found)

    def name(self, name: str, default: str | None = None) -> str:
        return self._find(name, name, name if default is None else default)

    def level(self, name: str, text: str) -> str:
        """For a level of the variable, or a label of the dimension, with this name."""
        parts = CROSSED.join(map(self.name, text.split(CROSSED))) if CROSSED in text else None
        return self._find(name, text, parts or self.name(text))

    def _find(self, scope: str, text: str, default: str) -> str:
        text = _plain(text)
        return self.by_scope.get((scope, text), self.by_scope.get(("", text), default))


def speaks_for_itself(text: str) -> bool:
    """Words such as the names of methods do; 20, [0, 5) and true need their variable's name."""
    return not re.match(
        r"\[|(below |above |-?\d+ to )?-?(\d[-+\d.e]*|inf|true|false|undefined)$", text
    )


def _plain(text: str) -> str:
    """One spelling of each number and flag."""
    if re.fullmatch(r"-?\d*\.\d+", text):
        return f"{float(text):.12g}"
    return text.lower() if text in ("True", "False") else text
