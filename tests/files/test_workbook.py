import datetime

import openpyxl
import pandas as pd
import pytest
import xlwt

from taxosim.errors import InputError
from taxosim.files import numbers, read_table

DATA = [["a", "b"], [1.234, 10], [2, 1234.567], [7, 1e-20]]


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


@pytest.mark.parametrize("decimal", [None, "point", "comma"])
def test_stored_numbers_are_exact_whatever_the_decimal_mark(book, decimal):
    table = read_table(book(data=DATA), decimal=decimal)
    assert numbers(table, "a").tolist() == [1.234, 2, 7]
    assert numbers(table, "b").tolist() == [10, 1234.567, 1e-20]


def test_rows_keep_their_numbers_in_the_sheet(book):
    rows = [[], [], [None, "Title"], [], *([None, *row] for row in DATA), [], [None, "A note"]]
    table = read_table(book(data=rows))
    assert table.columns.tolist() == ["a", "b"]
    assert table.index.tolist() == [6, 7, 8]


def test_the_only_sheet_with_data_is_found(book):
    path = book(about=[["Read me"], ["Collected in spring"]], empty=[], data=DATA)
    assert read_table(path).shape == (3, 2)


def test_several_sheets_with_data_need_a_choice(book):
    path = book(first=DATA, Second=DATA[:3])
    with pytest.raises(InputError, match=r"several sheets: \['first', 'Second'\].*`sheet`"):
        read_table(path)
    assert len(read_table(path, sheet="second")) == len(read_table(path, sheet=2)) == 2
    with pytest.raises(InputError, match="no sheet 'third'"):
        read_table(path, sheet="third")


def test_a_faulty_sheet_is_not_passed_over_for_a_smaller_one(book):
    with pytest.raises(InputError, match="several sheets"):
        read_table(book(data=[["a", "a"], *DATA[1:]], codes=DATA[:3]))


def test_an_empty_workbook(book):
    with pytest.raises(InputError, match="is empty"):
        read_table(book(data=[]))


@pytest.mark.parametrize(
    ("cell", "message"),
    [(datetime.date(2024, 5, 1), "'2024-05-01' is not a number"), ("1.480", "or thousands")],
)
def test_a_date_or_an_ambiguous_text_is_no_number(book, cell, message):
    with pytest.raises(InputError, match=f"row 3, column 'a': .*{message}"):
        numbers(read_table(book(data=[["a", "b"], [1, 2], [cell, 3]])), "a")


def test_the_old_excel_format_and_opendocument(tmp_path):
    rows = [[*row, day] for row, day in zip(DATA, ["day", *[datetime.date.max] * 3], strict=True)]
    old = xlwt.Workbook()
    sheet, dated = old.add_sheet("data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for line, row in enumerate(rows):
        for place, cell in enumerate(row):
            sheet.write(line, place, cell, *[dated] * (place == 2))
    old.save(tmp_path / "a.xls")
    pd.DataFrame(rows[1:], columns=rows[0]).to_excel(tmp_path / "a.ods", index=False)
    for name in ("a.xls", "a.ods"):
        table = read_table(tmp_path / name)
        assert numbers(table, "a").tolist() == [1.234, 2, 7]
        assert numbers(table, "b").tolist() == [10, 1234.567, 1e-20]
        assert table.day.str.startswith("9999-12-31").all()


def with_time(book, value, shown):
    workbook = openpyxl.load_workbook(path := book(data=[["a", "took"], [1, value], [2, 0.5]]))
    workbook["data"]["B2"].number_format = shown
    workbook.save(path)
    return path


@pytest.mark.parametrize("value", [1.7e9, 1.7e12, -1e9, 1e300])
def test_an_impossible_date_in_another_column_changes_nothing(book, value):
    assert numbers(read_table(with_time(book, value, "yyyy-mm-dd")), "a").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("value", "shown"), [(-1e300, "yyyy-mm-dd"), (1.7e9, "[h]:mm:ss"), (-1e300, "[mm]:ss")]
)
def test_a_time_that_the_library_cannot_hold_gets_a_message(book, value, shown):
    with pytest.raises(InputError, match="millions of years: format it as a number"):
        read_table(with_time(book, value, shown))


def test_qualtrics_questions_and_no_header(book):
    rows = [["ResponseId", "Q1"], ["Response ID", "How often?"], ["R_1", 3], ["R_2", 1]]
    assert numbers(read_table(book(data=rows)), "Q1").tolist() == [3, 1]
    assert numbers(read_table(book(data=DATA[1:]), header=False), "x1").tolist() == [1.234, 2, 7]
