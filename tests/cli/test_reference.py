import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import taxosim


def run(folder, *arguments):
    command = [Path(sys.executable).with_name("taxosim"), "reference", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_an_example_gives_json_and_a_report_in_any_folder(tmp_path):
    done = run(tmp_path, "mmse", "--json", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == taxosim.reference("mmse").to_dict()
    assert "Warning: " in done.stderr
    assert (tmp_path / "out/reference.json").read_text() == done.stdout
    assert (tmp_path / "out/reference.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "out/reference-forest.png").read_bytes().startswith(b"\x89PNG")
    page = (tmp_path / "out/reference.html").read_text("utf-8")
    for part in [
        "Verdict: undetermined",
        "one accuracy: imperfect ref",
        ".876 [.798, .956]",
        "Cullen",
    ]:
        assert part in page
    assert page.count("data:image") == 2


def test_one_command_chooses_renames_and_splits(tmp_path):
    rows = ["a,1,24,29,31,205", "a,1,66,82,48,153", "b,1,58,105,6,150", "b,1,13,17,7,104"]
    (tmp_path / "a.csv").write_text("\n".join(["kit,ok,hits,ill,FP,TN", *rows, "b,0,1,1,1,1"]))
    options = ["--columns", "TP=hits,diseased=ill", "--where", "ok == 1", "--by", "kit"]
    found = json.loads(run(tmp_path, "a.csv", *options, "--json").stdout)["subgroups"]
    assert [each["gold_standard"]["sensitivity"] for each in found.values()] == [90 / 111, 71 / 122]
    printed = run(tmp_path, "a.csv", *options).stdout
    assert "== kit = b ==\nVerdict: undetermined (2 studies, 389 cases, where ok == 1)" in printed


def test_bad_input_is_one_line_and_writes_nothing(tmp_path):
    done = run(tmp_path, "none.csv", "--out", "out")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "taxosim: There is no file none.csv.\n"
    assert not list(tmp_path.iterdir())


def test_names_stay_text_in_a_report_of_two_studies(tmp_path):
    names = ["<script>alert(1)</script>", r"$\frac{$"]
    frame = pd.DataFrame({"study": names, "TP": [9, 0], "FN": [2, 0], "FP": 3, "TN": 30})
    page = taxosim.reference(frame).save(tmp_path).read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert names[1] in page


def test_a_users_file_is_not_replaced_by_the_report(tmp_path):
    (tmp_path / "reference.pdf").write_text("a paper")
    with pytest.raises(taxosim.InputError, match=r"reference\.pdf was not written by taxosim"):
        taxosim.reference("mmse").save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["a paper"]


def test_a_printed_result_shows_its_warnings():
    assert "Warning: Accuracies that differ" in str(taxosim.reference("mmse"))
