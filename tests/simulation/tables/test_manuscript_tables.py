import docx
import numpy as np
import pytest

import taxosim
from taxosim.tables import compute_table, render
from tests.cli.commands import invoke
from tests.simulation.tables.cubes import make_cube
from tests.simulation.tables.stored import store

ODD = "</w:t>&{\x0b=1"
TABLE = {"use": "performance", "of": "est", "truth": 0, "measures": ["bias", "empirical_se"]}


def cube(**labels):
    return make_cube(
        spec={"design": {"rho": [0.0, 0.5], "k": [0, 1]}, "labels": labels, "tables": {"t": TABLE}},
        coords={"method": ["ols", "gls"]},
        rho=[0.0, 0.5] * 4,
        k=[0, 0, 1, 1] * 2,
        est=(["method"], np.arange(16).reshape(8, 2) / [-3, 3000]),
    )


def lines(source, **options):
    return render(compute_table(source, {"t": TABLE}, **options), "markdown").splitlines()


def test_labels_change_what_people_read_and_no_name_in_the_data():
    labelled = cube(ols="OLS", bias="Bias", rho={"rho": "Correlation", "0.0": "none"}, k="Items")
    shown = lines(labelled, digits=1, errors=False)
    assert shown[2] == "| method | Correlation | Items | Bias | empirical SE |"
    assert shown[4] == "| OLS | none | 0 | -1.3 | 1.9 |"
    assert lines(labelled, labels={"ols": "Plain"})[4].startswith("| Plain |")
    tables = (compute_table(each, {"t": TABLE}) for each in (labelled, cube()))
    assert len({render(table, "csv") for table in tables}) == 1


def test_digits_hide_no_error():
    shown = lines(cube(), digits={"bias": 2}, measures="bias")
    assert shown[4].endswith("| -1.33 ± 1.33 |")
    assert shown[8].endswith("| 0.00 ± \\<0.01 |")
    assert "at most 1.4 for bias" in lines(cube(), errors=False)[-1]


def test_labels_of_a_variable_that_there_is_not():
    with pytest.raises(taxosim.InputError, match="Quote a key with a decimal point"):
        lines(cube(), labels={"0": {"5": "medium"}})


def test_a_word_table_has_spanning_headings(tmp_path):
    run = store(cube(ols=ODD), tmp_path / "run")
    words = ["table", run.path, "--columns", "method", "--set", "digits=2"]
    assert invoke(*words, "--format", "docx", "--out", tmp_path / "t.docx").code == 0
    document = docx.Document(tmp_path / "t.docx")
    (table,) = document.tables
    top, header, first, *_ = ([cell.text for cell in row.cells] for row in table.rows)
    assert top == ["", "", "bias", "bias", "empirical SE", "empirical SE"]
    assert table.rows[0].cells[2].grid_span == 2
    assert header[:4] == ["rho", "k", "</w:t>&{ =1", "gls"]
    assert first[2] == "−1.33 ± 1.33"
    assert document.paragraphs[-1].text.startswith("Note. Performance of est")
    assert "--out tables.docx" in invoke(*words, "--format", "docx").err
    assert "or name a format" in invoke(*words, "--out", tmp_path / "t.xlsx").err
    assert invoke(*words, "--out", tmp_path / "t.tex").code == 0
    assert (tmp_path / "t.tex").read_text() == invoke(*words, "--format", "latex").out
