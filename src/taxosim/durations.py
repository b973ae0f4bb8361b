"""Lengths of time, as people write and read them."""

import re

from taxosim.errors import InputError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?) *([dhms])(?:(?<=m)in)? *"


def parse_time_limit(limit: str | float, what: str = "The time limit") -> float:
    """Seconds, from a number of them or from text such as ``90m``, ``1h30m`` or ``01:30:00``."""
    text, seconds = str(limit).strip().lower(), 0.0
    if re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text)
    elif clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", text):
        seconds = 3600 * float(clock[1]) + 60 * float(clock[2]) + float(clock[3])
    elif re.fullmatch(f"(?:{_PART})+", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if seconds <= 0:
        raise InputError(
            f"{what} must be a positive time such as 45s, 90m, 1h30m, 2d or 01:30:00, "
            f"not {limit!r}."
        )
    return seconds


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours:,}h {minutes:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
