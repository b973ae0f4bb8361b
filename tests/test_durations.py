import pytest

from taxosim.durations import format_duration, parse_time_limit
from taxosim.errors import InputError


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2h", 7200),
        ("1h30m", 5400),
        ("1.5 H", 5400),
        ("10min", 600),
        ("2d", 172800),
        ("45s", 45),
        (2.5, 2.5),
        ("48:00:30", 172830),
    ],
)
def test_time_limits(text, seconds):
    assert parse_time_limit(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-5m", "soon", "10:30", "1h30", "500ms", "nan"])
def test_an_unclear_time_limit_is_refused(text):
    with pytest.raises(InputError, match="1h30m"):
        parse_time_limit(text)


def test_durations_read_as_time_limits_do():
    assert [format_duration(s) for s in (4.4, 59.7, 3725)] == ["4s", "1m 00s", "1h 02m"]
