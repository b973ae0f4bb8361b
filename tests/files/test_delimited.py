import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taxosim.errors import InputError
from taxosim.files import find_column, limits, numbers, origin, read_table

CLEAN = "name,Größe,b\nZoë,1.5,10\nAl,-2.25,20\nBo,3,40\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / name, **options)

    return read


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   "),
    "space after comma": CLEAN.replace(",", ", "),
    "quoted decimal commas": 'name,Größe,b\nZoë,"1,5",10\nAl,"-2,25",20\nBo,3,40',
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "excel's unicode text": CLEAN.replace(",", "\t").replace("-", "−").encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Wave 2, all sites, final\n\n" + SEMICOLONS,
    "padded title": "Wave 2,,\n,,\n" + CLEAN,
    "export details": "Exported,2024-01-02\nRecords,3\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "notes": CLEAN + "\nNote: in cm, rounded\nSource: ours,,\n",
    "totals and means": CLEAN + "Total,2.25,70\nMean,0.75,23.3\n",
    "header spelling": CLEAN.replace("Größe,b", " GRÖßE , B\u00a0"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "write.csv": '"","name","Größe","b"\n"1","Zoë",1.5,10\n"2","Al",-2.25,20\n"3","Bo",3,40\n',
    "write.table": '"name" "Größe" "b"\n"1" "Zoë" 1.5 10\n"2" "Al" -2.25 20\n"3" "Bo" 3 40\n',
    "write.table, last missing": "name Größe b c\n1 Zoë 1.5 10 NA\n2 Al -2.25 20 NA\n3 Bo 3 40 1\n",
}


@pytest.mark.parametrize("kind", SAME)
def test_ordinary_variants_give_the_same_table(read, kind):
    table = read(SAME[kind])
    assert [name.lower() for name in table.columns[:3]] == ["name", "größe", "b"]
    assert table["name"].tolist() == ["Zoë", "Al", "Bo"]
    assert numbers(table, find_column(table, "größe")).tolist() == [1.5, -2.25, 3]
    assert numbers(table, find_column(table, "b")).tolist() == [10, 20, 40]


def test_rows_are_indexed_by_line_and_what_is_left_out_is_noted(read):
    table = read('Title\n\nname,a\n"two\nlines",1\n\nx,2\nTotal,3\nThe end\n')
    assert table.index.tolist() == [4, 7]
    above, below = origin(table).notes
    assert "line 1 " in above
    assert "lines 8 to 9 " in below
    assert origin(read(CLEAN)).notes == ()


def test_text_row_names_are_kept(read):
    assert read(",a,b\nx,1,2\ny,3,5\n")["row name"].tolist() == ["x", "y"]


def test_last_rows_that_are_data_stay(read):
    assert len(read("name,a\nAl,1\nMax,2\n")) == 2
    assert len(read("group,a\ntotal,1\npart,2\ntotal,4\n")) == 3
    assert len(read("a,b,c,d\n1,2,3,4\nNA,,,\n")) == 2
    assert len(read("id,a,b\nx,1,2\ny,,\nz,3,4\n")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("a,b\n", "header on line 1 but no data"),
        ("1,2\n3,4\n", "has no header"),
        ("Bradley,58,47,6\nReid,22,3,6\n", "has no header"),
        ("x,NA,NA\ny,1,2\n", "has no header"),
        ("name  a  b\nAl\t1\t2\nBo\t3\t4\n", "has 3 fields. But line 1 above it has 1 field"),
        ("a,b,a \n1,2,3\n", "line 1: columns 1 and 3 are both named 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 fields, but the header has 2"),
        ("a,b,\n1,2,\n3,4,5,\n6,7,\n", "line 3 has 4 fields"),
        ("a,b,c\n1,2,3\n4,5", "line 3 has 2 fields"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quotation mark"),
        ("n,a,b\nx,1,2\ny,3,4\nz,5,6\nGesamt,9,12\n", "line 5 is the sum of the rows above"),
        (b"PK\x03\x04" + bytes(range(256)), "not a text file"),
    ],
)
def test_a_bad_file_gets_a_message(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_bad_path_or_option_gets_a_message(read, tmp_path):
    for call, message in [
        (lambda: read_table(tmp_path), "is a folder"),
        (lambda: read_table(tmp_path / "none.csv"), "There is no file"),
        (lambda: read_table(np.ones((3, 3))), "path or a DataFrame"),
        (lambda: read(CLEAN, "data.mat"), r"\.mat files cannot be read.*\.xlsx"),
        (lambda: read(CLEAN, "data.xlsx"), "cannot be read as a workbook"),
        (lambda: read(CLEAN, "data.sav"), "cannot be read as an SPSS file"),
        (lambda: read(CLEAN, "data.dta"), "cannot be read as a Stata file"),
        (lambda: read(CLEAN, "data.xpt"), "cannot be read as a SAS transport file"),
        (lambda: read(CLEAN, "data.sas7bdat"), "cannot be read as a SAS file"),
        (lambda: read(CLEAN, "data.rds"), "cannot be read as an R file"),
        (lambda: read(CLEAN, "data.parquet"), "cannot be read as a Parquet file"),
        (lambda: read(CLEAN, sheet="x"), "not a workbook"),
        (lambda: read(CLEAN, decimal="dot"), "'point' or 'comma'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_files_past_the_limits_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="more rows than the limit of 2,000,000"):
        read("a,b\n" + "1,2\n" * (limits.MAX_ROWS + 1))
    header = ",".join(f"x{i}" for i in range(1000))
    with pytest.raises(InputError, match="more cells than the limit"):
        read(header + "\n" + "1,2\n" * 130_000)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="more bytes than the limit"):
        read_table(tmp_path / "huge.csv")


def test_a_long_file_keeps_its_rows_in_order(read):
    values = np.random.default_rng(1).normal(size=(30_000, 4))
    table = read(pd.DataFrame(values, columns=list("abcd")).to_csv())
    assert np.array_equal(np.column_stack([numbers(table, name) for name in table]), values)
    assert table.index[-1] == 30_001


cells = st.one_of(st.integers(-5000, 5000), st.floats(-2000, 2000).map(lambda x: round(x, 3)))


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=3),
    st.sampled_from([",.", ";,", ";.", "\t,", "\t.", " ."]),
)
def test_numbers_are_read_right_or_called_ambiguous(tmp_path_factory, rows, marks):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    lines = [marks[0].join(map(str, row)).replace(".", marks[1]) for row in ["abc", *rows]]
    path.write_text("\n".join(lines))
    table = read_table(path)
    for position, name in enumerate("abc"):
        try:
            found = numbers(table, name)
        except InputError as error:
            if "decimals or thousands" not in str(error):
                raise
            found = numbers(read_table(path, decimal=marks[1]), name)
        assert found.tolist() == [row[position] for row in rows]
