"""The manual's examples run, and show what the commands print."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.cli.commands import invoke

DOCS = Path(__file__).parents[3] / "docs"


def block(language, page="analyze.md"):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)[1]


def table(text):
    rows = re.findall(r"^(?:MAMBAC|MAXEIG|L-Mode|Overall) +(\d.*)", text, re.M)
    return [float(cell) for row in rows for cell in row.split() if cell != "±"]


def test_the_worked_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = block("console")
    *_, done = (invoke(*shlex.split(line)) for line in re.findall(r"\$ taxosim (.*)", shown))
    assert re.search(r"Verdict: \w+", done.out)[0] in shown
    assert len(table(shown)) == 16
    assert table(done.out) == pytest.approx(table(shown), abs=0.02)


@pytest.mark.slow
def test_the_survey_export_reaches_its_report_in_one_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DOCS / "examples" / "survey.csv", tmp_path)
    command, _, shown = block("console", "surveys.md").replace("\\\n", "").partition("\n...\n")
    done = invoke(*shlex.split(command)[2:])
    rows = [re.findall(r"^(C\w+) +(\d+) +(\S+) .* (\w+)$", out, re.M) for out in (shown, done.out)]
    assert len(rows[0]) == 2
    for (*names, ccfi, verdict), (*found, value, label) in zip(*rows, strict=True):
        assert (found, label) == (names, verdict)
        assert float(value) == pytest.approx(float(ccfi), abs=0.02)
    page = (tmp_path / "survey" / "2-clinic" / "report.html").read_text("utf-8")
    for words in ("Of 1,000 rows, we left out 30", "mood_4 and drive_2 were reversed", "(3 of 4)"):
        assert words in page


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(block("python"), {})
    assert (tmp_path / "curves.pdf").exists()
