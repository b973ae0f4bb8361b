import inspect
import shlex
from types import SimpleNamespace

import psutil
import pytest

import taxosim
from taxosim import options
from taxosim.options import named, on_command_line, shell_line
from tests.cli.commands import invoke


def test_python_is_told_the_keyword_and_a_command_the_option(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(taxosim.InputError, match="Choose another with `out`"):
        taxosim.run("study1a", out=tmp_path)
    assert "Choose another with --out" in invoke("run", "study1a", "--out", tmp_path).err


@pytest.mark.parametrize(
    ("values", "keyword", "flag"),
    [
        (["99"], "`missing='99'`", "--missing 99"),
        (["9", "n a"], "`missing=['9', 'n a']`", "--missing '9,n a'"),
        (["a,b"], "`missing='a,b'`", "--missing a,b"),
        (["Don't"], '`missing="Don\'t"`', '--missing "Don\'t"'),
        (["'$x"], '`missing="\'$x"`', "--missing " + shlex.quote("'$x")),
        ([0], "`missing=0`", "--missing 0"),
        ([False], "`missing=False`", "--no-missing"),
    ],
)
def test_values_are_ready_to_paste(values, keyword, flag):
    assert named("missing", *values) == keyword
    with on_command_line({"missing": "--missing"}):
        assert named("missing", *values) == flag


@pytest.mark.parametrize(
    ("parents", "line"),
    [
        (["taxosim.exe", "pwsh.exe", "cmd.exe"], """a "b c" '$x' '`n a`' 'it''s $1'"""),
        (["PowerShell.exe"], """a "b c" '$x' '`n a`' 'it''s $1'"""),
        (["taxosim.exe", "cmd.exe", "pwsh.exe"], 'a "b c" "$x" "`n a`" "it\'s $1"'),
    ],
)
def test_on_windows_words_are_quoted_for_the_nearest_shell(monkeypatch, parents, line):
    processes = [SimpleNamespace(name=lambda name=name: name) for name in parents]
    monkeypatch.setattr(psutil.Process, "parents", lambda _: processes)
    monkeypatch.setattr(options, "os", SimpleNamespace(name="nt"))
    assert shell_line(["a", "b c", "$x", "`n a`", "it's $1"]) == line


def test_a_misspelt_keyword_gets_the_nearest():
    with pytest.raises(taxosim.InputError, match="'worker'; did you mean 'workers'"):
        taxosim.run("study1a", worker=2)


def test_no_public_function_hides_its_keywords():
    functions = filter(inspect.isfunction, (getattr(taxosim, name) for name in taxosim.__all__))
    for function in functions:
        kinds = {parameter.kind for parameter in inspect.signature(function).parameters.values()}
        assert inspect.Parameter.VAR_KEYWORD not in kinds, function
