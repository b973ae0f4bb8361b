"""Words and numbers in running text."""

from collections.abc import Iterable


def short(value: float, places: int = 3) -> str:
    """Without the leading zero, as journals print what cannot pass 1: .637."""
    text = f"{value:z.{places}f}".replace("-", "−")
    return text.replace("0.", ".", 1) if text.lstrip("−").startswith("0.") else text


def counted(count: int, noun: str) -> str:
    """Such as 1 cell, or 1,200 cells."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Iterable[str], most: int, separator: str = ", ") -> str:
    """The first of the items, and how many more there are."""
    listed = list(items)
    if len(listed) <= most:
        return separator.join(listed)
    gap = separator if "\n" in separator else " "
    return f"{separator.join(listed[:most])}{gap}and {len(listed) - most:,} more"
