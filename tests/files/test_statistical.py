import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from taxosim.errors import InputError
from taxosim.files import holds_numbers, labels, numbers, read_table

GROUPS = {"group": {1: "control", 2: "patient"}}


def test_spss_missing_values_and_value_labels(tmp_path):
    frame = pd.DataFrame({"x": [1.234, 99, -8, 4], "group": [1, 2, 9, 3], "site": list("abab")})
    pyreadstat.write_sav(
        frame,
        tmp_path / "a.sav",
        missing_ranges={"x": [{"lo": -9, "hi": -1}, 99], "group": [9]},
        variable_value_labels=GROUPS | {"site": {"a": "Århus"}},
    )
    table = read_table(tmp_path / "a.sav")
    assert_array_equal(numbers(table, "x"), [1.234, np.nan, np.nan, 4])
    assert_array_equal(numbers(table, "group"), [1, 2, np.nan, 3])
    assert labels(table, "group").tolist() == ["control", "patient", "", "3"]
    assert labels(table, "site").tolist() == ["Århus", "b"] * 2
    with pytest.raises(InputError, match=r"a\.sav, case 1, column 'site'"):
        numbers(table, "site")


def test_stata_missing_values_value_labels_and_dates(tmp_path):
    frame = pd.DataFrame({"x": [1.5, np.nan], "group": [1, 2], "day": pd.Timestamp("2024-01-02")})
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels=GROUPS)
    table = read_table(tmp_path / "a.dta")
    assert_array_equal(numbers(table, "x"), [1.5, np.nan])
    assert labels(table, "group").tolist() == ["control", "patient"]
    assert not holds_numbers(table, "day")


def test_a_large_file_shows_its_start_and_is_then_read_whole(tmp_path):
    frame = pd.DataFrame(np.ones((60_000, 10)), columns=list("abcdefghij"))
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    starts = []
    assert read_table(tmp_path / "a.dta", preview=starts.append).shape == frame.shape
    assert [start.shape for start in starts] == [(2000, 10)]
