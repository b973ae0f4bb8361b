"""Text files as survey tools save them."""

import csv

import pytest

from taxosim.errors import InputError
from taxosim.files import labels, numbers, origin, read_table

HEADER = ["Timestamp", "In the last 2 weeks, were you sad?", "Tired, for 1 day or more?", "Why?"]
ANSWERS = [["2020/01/01 10:00 AM", "Yes, often", "No", f"a;{n};b for 3 days"] for n in range(5)]


@pytest.fixture
def read(tmp_path):
    def read(rows, *, header=True, encoding="utf-8", delimiter=","):
        with (tmp_path / "a.csv").open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return read_table(tmp_path / "a.csv", header=header)

    return read


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_table_of_words_is_split_at_its_separator(read, delimiter):
    table = read([HEADER, *ANSWERS], delimiter=delimiter)
    assert [list(table), *table.to_numpy().tolist()] == [HEADER, *ANSWERS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ids", [[], [['{"ImportId":"_recordId"}', '{"ImportId":"QID1"}']]])
def test_the_further_headers_of_qualtrics(read, ids, encoding):
    rows = [["ResponseId", "Q1"], ["Response ID", "How\noften?"], *ids, ["R_1", 3], ["R_2", 1]]
    table = read(rows, encoding=encoding)
    assert numbers(table, "Q1").tolist() == [3, 1]
    assert table.index[0] == 4 + len(ids)
    assert "further headers" in origin(table).notes[0]


@pytest.mark.parametrize(
    ("header", "second", "names"),
    [
        (["V1", "Q1", "Q2"], ["Antwort-ID", "Traurig?", "Müde?"], ["V1", "Q1", "Q2"]),
        (["ID", "How often ...", ""], ["", "sad", "tired"], ["ID", "sad", "tired"]),
        (["id", "height", "weight"], ["", "cm", "kg"], ["id", "height", "weight"]),
    ],
)
def test_any_second_header(read, header, second, names):
    table = read([header, second, ["R_1", 3, 2], ["R_2", 1, 5]])
    assert list(table) == names
    assert numbers(table, names[2]).tolist() == [2, 5]


def test_a_first_case_with_words_only_is_no_second_header(read):
    rows = [["age", "sad"], ["twenty", "Often"], [31, "Never"], [45, "Often"]]
    assert len(read(rows)) == 3


def test_someone_who_broke_off_is_a_case_but_a_note_is_not(read):
    table = read([HEADER, *ANSWERS, ["", "Yes, often", "", ""], ["Exported in May", "", "", ""]])
    assert labels(table, HEADER[1]).tolist() == ["Yes, often"] * 6


def test_a_question_that_is_repeated_gets_its_place(read):
    table = read([["a", "Complete?", "b", "Complete?"], [1, "Yes", 2, "No"], [3, "No", 4, "No"]])
    assert list(table) == ["a", "Complete? (column 2)", "b", "Complete? (column 4)"]


def test_a_very_long_answer_changes_nothing(read):
    table = read([["a", "essay", "b"], [1, "so, 1 2\n" * 100_000, 2], [3, "no", 5]])
    assert numbers(table, "b").tolist() == [2, 5]


def test_without_a_header_the_first_line_is_a_case(read):
    table = read([[1, 2], [3, 5]], header=False)
    assert (list(table), table.index.tolist()) == (["x1", "x2"], [1, 2])
    assert numbers(table, "x2").tolist() == [2, 5]
    assert read([["A title"], [1, 2], [3, 5]], header=False).index.tolist() == [2, 3]
    with pytest.raises(InputError, match="has no header"):
        read([[1, 2], [3, 5]])


def test_a_first_case_with_one_word_for_a_number_is_no_second_header(tmp_path):
    lines = ["id,age,a,b", "P1,unknown,Always,Always", "P2,31,Never,Often", "P3,40,Often,Never"]
    (tmp_path / "d.csv").write_text("\n".join(lines))
    assert len(read_table(tmp_path / "d.csv")) == 3
