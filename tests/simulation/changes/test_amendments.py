"""A run that changes: it ends as a fresh run of its last spec, and computes only what is new."""

import itertools
import shutil
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import xarray as xr

import taxosim
from taxosim.errors import InputError
from taxosim.simulation.changes.amendment import plan_amendment
from taxosim.simulation.driver.bookkeeping import Bookkeeper
from taxosim.simulation.store.folder import Folder, driving
from taxosim.simulation.store.loading import load_manifest
from taxosim.simulation.store.rebuilding import rebuild
from tests.cli.commands import invoke
from tests.simulation.support import (
    assert_counted_equal,
    counts,
    cube_files,
    files,
    out_of_time_after_the_trial,
)

BLOCKS = """
import traceback

import numpy as np
import taxosim


def note(name):
    work = next(f.f_locals["work"] for f, _ in traceback.walk_stack(None) if "work" in f.f_locals)
    if not work.checking:
        with open(JOURNAL, "a") as file:
            file.write(name + " ")


@taxosim.block(outputs=["first"])
def draw(rng, *, n, mu=0.0):
    x = rng.normal(mu, 1, int(n))
    return {"x": x, "first": x[0]}


@taxosim.block(outputs=[taxosim.Output("ends", "ends", {"q": [0.25, 0.75]})])
def quartiles(data, rng):
    note("quartiles")
    if data["first"] > 1:
        raise ArithmeticError("too high")
    return {"ends": np.quantile(data["x"], [0.25, 0.75]) + rng.random()}


@taxosim.block(outputs=[taxosim.Output("middle", "middle", {"q": [0.5]})])
def median(data, *, shift=0.0):
    note("median")
    return {"middle": [np.median(data["x"]) + shift + 100]}
"""


class Project:
    """A user's folder, whose spec and code change."""

    def __init__(self, folder, client):
        self.client, self.out = client, folder / "run"
        self.code, self.journal = folder / "blocks.py", folder / "journal"
        self.code.write_text(f"JOURNAL = {str(self.journal)!r}\n{BLOCKS}")

    def spec(self, *analyses, n=(5, 9), **keys):
        size = {} if "samples" in keys else {"replications": 20}
        return {
            "name": "changing", "seed": 3, **size, "design": {"n": list(n)},
            "data": {"use": f"{self.code}:draw"},
            "analysis": [{"use": f"{self.code}:{name}"} for name in analyses], **keys,
        }  # fmt: skip

    def run(self, spec, **options):
        """How often each analysis was computed."""
        self.journal.write_text("")
        taxosim.run(spec, **{"out": self.out, "client": self.client} | options)
        return Counter(self.journal.read_text().split())

    def edit(self, old, new):
        assert old in self.code.read_text()
        self.code.write_text(self.code.read_text().replace(old, new))

    def assert_as_fresh(self, spec):
        self.run(spec, out=(fresh := self.out.with_name("fresh")))
        ours, theirs = taxosim.open(self.out), taxosim.open(fresh)
        xr.testing.assert_identical(ours.unstack().load(), theirs.unstack().load())
        assert cube_files(self.out) == cube_files(fresh)
        assert ours.status()["analyses"] == theirs.status()["analyses"]


@pytest.fixture(scope="module")
def begun(client, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"), client)
    project.run(project.spec("quartiles"), out=project.out.with_name("begun"))
    return project.out.parent


@pytest.fixture
def project(begun, client):
    """With a finished run of one analysis in two cells."""
    project = Project(begun, client)
    for name in ("run", "fresh"):
        shutil.rmtree(begun / name, ignore_errors=True)
    shutil.copytree(begun / "begun", project.out)
    return project


def test_a_method_a_level_and_a_redo_give_the_fresh_run(project, capsys):
    assert counts(project.out)[1] > 0
    assert project.run(project.spec("quartiles", "median")) == {"median": 40}
    said = capsys.readouterr().err
    assert "add the analysis median" in said
    assert "quartiles: keeping 40 samples, computing 0" in said
    assert "median: keeping 0 samples, computing 40" in said

    final = project.spec("quartiles", "median", n=[5, 7.5, 9])
    assert project.run(final) == {"quartiles": 20, "median": 20}
    assert "add 1 cell (n = 7.5)" in capsys.readouterr().err

    project.edit(" + 100", "")
    before = files(project.out)
    refused = invoke("resume", project.out)
    assert (refused.code, files(project.out)) == (2, before)
    assert "--redo median" in refused.err
    assert project.run(final, redo="median") == {"median": 60}

    project.assert_as_fresh(final)
    amendments = taxosim.open(project.out).provenance["amendments"]
    assert [entry["changes"][0][:8] for entry in amendments] == ["add the ", "add 1 ce", "redo the"]


def test_comments_and_other_functions_change_nothing(project):
    project.edit('    note("quartiles")', '    """Two of them."""\n    note("quartiles")  # sic')
    project.edit(" + 100", " + 5")
    assert not project.run(project.spec("quartiles"))
    assert taxosim.open(project.out).provenance["amendments"] == []
    assert "# sic" in next((project.out / "sources").rglob("blocks.py")).read_text()


def test_nothing_is_deleted_unasked(project):
    spec, before = project.spec("median", n=[9]), files(project.out)
    with pytest.raises(InputError, match=r"analysis quartiles\n  1 cell \(n = 5\)\n.*discard"):
        project.run(spec)
    assert files(project.out) == before
    assert project.run(spec, discard=True) == {"median": 20}
    project.assert_as_fresh(spec)


@pytest.mark.slow
def test_another_order_computes_nothing(project):
    spec = project.spec("quartiles", n=[9, 5])
    assert not project.run(spec)
    project.assert_as_fresh(spec)


@pytest.mark.slow
def test_a_new_level_takes_no_replications_from_a_run_of_so_many_samples(project):
    assert project.run(project.spec("quartiles", n=[5, 9, 4], samples=40)) == {"quartiles": 20}
    project.assert_as_fresh(project.spec("quartiles", n=[5, 9, 4]))


@pytest.mark.parametrize("grown", [{"samples": 100}, {"until": "mean=0.09"}])
def test_what_is_new_gets_the_replications_that_the_run_has_however_it_grew(project, grown):
    tables = {"tables": {"t": {"use": "summary", "of": "first"}}}
    project.run(project.spec("quartiles", **tables), **grown)
    each = taxosim.open(project.out).status()["target"] // 2
    assert each > 20
    spec = project.spec("quartiles", "median", n=[5, 9, 4], **tables)
    with pytest.raises(taxosim.Stopped), out_of_time_after_the_trial():
        project.run(spec)
    assert project.run(spec) == {"quartiles": each, "median": 3 * each}


def test_a_constant_that_becomes_a_factor_is_refused_for_the_true_reason(project):
    project.run(project.spec("quartiles", parameters={"mu": 1.0}), redo="data")
    with pytest.raises(InputError, match=r"(?s)^(?!.*generator).*factors cannot change.*`out`"):
        project.run(project.spec("quartiles", design={"n": [5, 9], "mu": [1.0, 2.0]}))


@pytest.mark.slow
def test_an_analysis_may_bring_a_parameter_and_a_level_its_case(project):
    cases = {"5": 1.0, "9": 1.0, "4": {"uniform": [0, 1]}}
    project.run(project.spec("quartiles", "median", parameters={"shift": 1.0}))
    spec = project.spec(
        "quartiles", "median", n=[5, 9, 4], parameters={"shift": {"by": "n", "cases": cases}}
    )
    assert project.run(spec) == {"quartiles": 20, "median": 20}
    project.assert_as_fresh(spec)
    cases["9"] = 2.0
    with pytest.raises(InputError, match=r"parameters.shift.cases.9: 1.0 in the run, 2.0 now"):
        project.run(spec)


@pytest.mark.slow
def test_a_lifted_exclusion_adds_its_cells(project):
    assert not project.run(project.spec("quartiles", n=[5, 7, 9], exclude=[{"n": 7}]))
    spec = project.spec("quartiles", n=[5, 7, 9])
    assert project.run(spec) == {"quartiles": 20}
    project.assert_as_fresh(spec)


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({"parameters": {"mu": 1.0}}, {}, "The generator has changed"),
        ({"design": {"n": [5, 9], "mu": [0.0]}}, {}, "its factors cannot change"),
        ({}, {"redo": "quartile"}, "did you mean 'quartiles'"),
        ({}, {"shard": "1/2"}, "holds a whole run, not shard 1/2"),
    ],
)
def test_what_cannot_be_amended_is_refused(project, keys, options, message):
    before = files(project.out)
    with pytest.raises(InputError, match=message):
        project.run(project.spec("quartiles", **keys), discard=True, **options)
    assert files(project.out) == before


@pytest.mark.slow
def test_an_interrupted_redo_goes_on_where_it_stopped(project):
    spec = project.spec("quartiles")
    with pytest.raises(taxosim.Stopped), out_of_time_after_the_trial():
        project.run(spec, redo="quartiles")
    assert counts(project.out) == (0, 0, 40)
    assert project.run(spec, redo="quartiles") == {"quartiles": 40}
    assert len(taxosim.open(project.out).provenance["amendments"]) == 1
    assert project.run(spec, redo="quartiles") == {"quartiles": 40}


def test_a_cube_opened_before_an_amendment_never_shows_the_new_rows(project):
    cube = taxosim.open(project.out).cube
    project.run(project.spec("quartiles", n=[9, 5]))
    with pytest.raises(taxosim.TaxosimError, match="amended after the cube was opened"):
        cube["ends"].load()


def test_an_amendment_cut_off_at_any_rename_leaves_the_old_run_or_the_new(
    project, tmp_path, monkeypatch
):
    def amend(path):
        with driving(Folder(path)) as folder:
            amendment = plan_amendment(folder, load_manifest(folder), study, [], discard=False)
            if amendment.changes:
                rebuild(
                    folder, amendment.manifest(study.manifest(), sized=False), [amendment.stored]
                )

    def copying(rename):
        def call(source, target):
            # What a kill at this moment would leave.
            shutil.copytree(project.out, tmp_path / str(next(moments)))
            return rename(source, target)

        return call

    study = taxosim.load_study(project.spec("quartiles", "median", n=[4, 5, 9]))
    old, moments = taxosim.open(project.out).cube.load(), itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "rename", copying(Path.rename))
        amend(project.out)
    new, sizes = taxosim.open(project.out).cube.load(), []
    assert np.count_nonzero(new.analysis_status) == 40
    # The first moments are all alike, so a few of them will do.
    for moment in range(last := next(moments)):
        if moment % 6 == 0 or moment > last - 10:
            cube = taxosim.open(left := tmp_path / str(moment)).cube.load()
            sizes.append(cube.sizes["sample"])
            xr.testing.assert_identical(cube, old if sizes[-1] == 40 else new)
            amend(left)
            assert cube_files(left) == cube_files(project.out)
            assert not (left / "taxosim.next").exists()
    assert sizes == sorted(sizes)
    assert sizes.count(60) == 7


def test_files_from_before_an_amendment_count_for_nothing(project, tmp_path):
    older = shutil.copytree(project.out, tmp_path / "older")
    project.run(project.spec("quartiles", n=[9, 5]))
    shutil.copy(project.out / "run.json", older)
    assert counts(older) == (0, 0, 40)
    shutil.copytree(project.out / "seals", older / "seals", dirs_exist_ok=True)
    assert_counted_equal(taxosim.open(older).cube, taxosim.open(project.out).cube)
    assert counts(older) == (0, 0, 40)


@pytest.mark.slow
def test_an_unfinished_redo_starts_afresh_if_what_it_reads_has_changed_again(client, tmp_path):
    (file := tmp_path / "shift.txt").write_text("0")
    path = str(file)

    @taxosim.block
    def draw(rng):
        return rng.random()

    @taxosim.block(outputs=["y"])
    def shifted(x):
        with open(path) as opened:
            return {"y": x + float(opened.read())}

    spec = {"name": "s", "seed": 1, "samples": 8, "data": {"use": draw}}
    spec["analysis"] = [{"use": shifted}]
    options = {"out": tmp_path / "run", "client": client, "progress": False}
    taxosim.run(spec, **options)
    file.write_text("10")
    with pytest.raises(taxosim.Stopped), mock.patch.object(Bookkeeper, "finish", stop):
        taxosim.run(spec, redo="shifted", **options)
    file.write_text("20")
    assert taxosim.run(spec, redo="shifted", **options).cube["y"].min() > 20


def stop(books):
    raise taxosim.Stopped("Stopped before the redo was marked as finished.")
