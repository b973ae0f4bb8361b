"""Words and numbers in running text."""

from collections.abc import Iterable


def short(value: float, places: int = 3) -> str:
    """Without the leading zero, as journals print what cannot pass 1: .637."""
    text = f"{value:z.{places}f}".replace("-", "−")
    return text.replace("0.", ".", 1) if text.lstrip("−").startswith("0.") else text


def one_line(text: str) -> str:
    """Without line breaks and a terminal's control codes."""
    return "".join(char if char.isprintable() else " " for char in text)


def counted(count: int, noun: str) -> str:
    """Such as 1 cell, or 1,200 cells."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Iterable[str]) -> str:
    """Such as a, b and c."""
    *others, last = [*items] or [""]
    return " and ".join(filter(None, [", ".join(others), last]))


def first_few(items: Iterable[str], most: int, separator: str = ", ") -> str:
    """The first of the items, and how many more there are."""
    items = list(items)
    if len(items) <= most:
        return separator.join(items)
    gap = separator if "\n" in separator else " "
    return f"{separator.join(items[:most])}{gap}and {len(items) - most:,} more"
