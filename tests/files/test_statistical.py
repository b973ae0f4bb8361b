from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

from taxosim.errors import InputError
from taxosim.files import holds_numbers, labels, limits, numbers, read_table

# Written by R's saveRDS and save, and by ReadStat: Python has no writer for the last.
FILES = Path(__file__).parents[1] / "data" / "files"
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


@pytest.mark.parametrize(
    ("ending", "write", "shown", "stored"),
    [
        ("sav", pyreadstat.write_sav, "DATE11", 161_152 * 86_400),
        ("dta", pyreadstat.write_dta, "%td", 23_377),
        ("xpt", pyreadstat.write_xport, "DATE9.", 23_377),
    ],
)
def test_a_date_of_any_size_is_text(tmp_path, ending, write, shown, stored):
    frame = pd.DataFrame({"x": [1.5, np.nan, 0, 2], "day": [stored, np.nan, 1e18, -1e13]})
    write(frame, tmp_path / f"a.{ending}", variable_format={"day": shown})
    table = read_table(tmp_path / f"a.{ending}")
    assert_array_equal(numbers(table, "x"), frame.x)
    assert labels(table, "day")[:2].tolist() == ["2024-01-02", ""]
    assert not holds_numbers(table, "day")


def test_a_sas_data_set():
    table = read_table(FILES / "survey.sas7bdat")
    assert_array_equal(numbers(table, "x"), [1.5, np.nan, 0])
    assert labels(table, "word").tolist() == ["a", "", "b"]


def test_a_tibble_with_every_kind_of_column():
    table = read_table(FILES / "survey.rds")
    expected = {"x": [1.5, np.nan, 3], "count": [1, np.nan, 3], "flag": [1, np.nan, 0]}
    # A factor's numbers are its labels, and 9 is declared missing in the item from SPSS.
    expected |= {"grade": [10, 30, 20], "item": [1, 6, np.nan], "z": [-1, 0, 1]}
    assert [name for name in table if holds_numbers(table, name)] == list(expected)
    for name, values in expected.items():
        assert_array_equal(numbers(table, name), values)
    assert labels(table, "word").tolist() == ["Größe", "", "b"]
    assert labels(table, "answer").tolist() == ["Never", "Often", ""]
    assert labels(table, "item").tolist() == ["Never", "Don't know", ""]
    assert labels(table, "day")[0] == "2024-01-02"


def test_a_workspace_with_several_data_frames_needs_a_choice():
    with pytest.raises(InputError, match=r"'first', 'second'.*`sheet`"):
        read_table(FILES / "survey.RData")
    assert read_table(FILES / "survey.RData", sheet="Second").a.tolist() == [1, 2]


def test_a_frame_among_functions_tables_and_models():
    table = read_table(FILES / "workspace.RData")
    expected = {"m.q": [4, 5, 6], "n.2": [10, 11, 12], "big": [1, 2, np.nan]}
    for name, values in expected.items():
        assert_array_equal(numbers(table, name), values)
    assert labels(table, "s").tolist() == ["x", "", "y"]
    assert labels(table, "g").tolist() == ["Male", "", "Female"]
    for at, name in enumerate(["foreign", "sj", "plain"]):
        assert numbers(table, name)[at] == 6
        assert np.flatnonzero(np.isnan(numbers(table, name, missing=["Don't know"]))) == [at]


def test_a_matrix_is_a_table():
    for table in (
        read_table(FILES / "matrix.rds"),
        read_table(FILES / "workspace.RData", sheet="scores"),
    ):
        assert table.to_dict("list") == {"V1": [1.5, 2], "V2": [3, 4]}


def test_unnamed_columns_are_all_kept():
    assert list(read_table(FILES / "unnamed.rds")) == ["sad", "V2", "V3"]


def test_times_are_those_of_their_zone():
    days = labels(read_table(FILES / "zoned.rds"), "when").tolist()
    assert days == ["2024-03-01", "2024-07-01", ""]


def test_statas_whole_numbers_with_gaps_periods_and_single_precision(tmp_path):
    frame = pd.DataFrame(
        {
            "item": pd.array([1, None], "Int8"),
            "day": pd.array([23_377, None], "Int32"),
            "month": pd.array([747, None], "Int32"),
            "x": np.float32([99.9, 1.1]),
        }
    )
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    stored = (tmp_path / "a.dta").read_bytes()
    for shown in (b"%td\0\0\0", b"%tm\0\0\0"):
        stored = stored.replace(b"%12.0g", shown, 1)
    (tmp_path / "a.dta").write_bytes(stored)
    table = read_table(tmp_path / "a.dta")
    assert table.item.dtype == float
    assert [labels(table, name).tolist() for name in ("day", "month")] == [
        ["2024-01-02", ""],
        ["2022m4", ""],
    ]
    assert_array_equal(numbers(table, "x", missing=["99.9"]), [np.nan, 1.1])


def test_codes_stored_as_text_keep_their_labels(tmp_path):
    meanings = {"g": {"1": "M", "2": "F"}}
    frame = pd.DataFrame({"g": ["2", "1"]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=meanings)
    assert labels(read_table(tmp_path / "a.sav"), "g").tolist() == ["F", "M"]


def test_parquet_with_every_kind_of_column(tmp_path):
    columns = {
        "count": pa.array([1, None]),
        "flag": pa.array([True, None]),
        "price": pa.array([Decimal("1.25"), None]),
        "answer": pa.array(["Never", None]).dictionary_encode(),
        "day": pa.array([19_724, 2**31 - 1], pa.date32()),
        "time": pa.array([2**62, None], pa.timestamp("ms", "UTC")),
        "took": pa.array([-(2**62), 1], pa.duration("s")),
        "list": pa.array([[1], []]),
        "bytes": pa.array([b"\xff", b"1"]),
        "__index_level_0__": pa.array([7, 8]),
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    found = [numbers(table, name) for name in table if holds_numbers(table, name)]
    assert_array_equal(found, [[1, np.nan], [1, np.nan], [1.25, np.nan]])
    assert labels(table, "answer").tolist() == ["Never", ""]
    assert labels(table, "day")[0] == "2024-01-02"


def test_the_limits_hold_in_every_format(tmp_path, monkeypatch):
    frame = pd.DataFrame({"a": np.arange(1000.0), "b": 1.0})
    frame.to_parquet(tmp_path / "a.parquet")
    pyreadstat.write_xport(frame, tmp_path / "a.xpt")
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    for path in [*tmp_path.iterdir(), FILES / "survey.rds", FILES / "survey.sas7bdat"]:
        with pytest.raises(InputError, match="more rows than the limit"):
            read_table(path)
