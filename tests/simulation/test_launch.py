"""Runs through the Python calls: their numbers, their continuation and their refusals."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr

import taxosim
from taxosim import environment
from taxosim.errors import InputError
from tests.clusters.watching import until
from tests.simulation.support import TOY, counts, cube_files, files, toy


@pytest.fixture(scope="module")
def finished(client, tmp_path_factory):
    return taxosim.run(toy(), out=tmp_path_factory.mktemp("finished"), client=client)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "copy")


def test_the_cube_holds_what_a_plain_loop_computes(finished):
    study = taxosim.load_study(toy())
    batches = [study.compute([sample]) for sample in range(200)]
    cube = xr.open_zarr(finished.path / "cube.zarr").load()
    assert (cube.status == 1).all()
    for variable in study.variables:
        expected = np.concatenate([batch.values[variable.name] for batch in batches])
        assert cube[variable.name].values.tolist() == expected.tolist()


def test_one_worker_gives_the_bytes_of_two(finished, tmp_path):
    taxosim.run(toy(), out=tmp_path, workers=1)
    assert cube_files(tmp_path) == cube_files(finished.path)


@pytest.mark.parametrize(("first", "then"), [(100, 200), (32_000, 33_000), (32_768, 32_769)])
def test_an_extended_run_equals_one_made_at_once(client, tmp_path, first, then):
    taxosim.run(toy(), samples=first, out=tmp_path / "grown", client=client)
    grown = taxosim.resume(tmp_path / "grown", samples=then, client=client)
    taxosim.run(toy(), samples=then, out=tmp_path / "whole", client=client)
    assert cube_files(grown.path) == cube_files(tmp_path / "whole")
    assert [leg["samples"] for leg in grown.provenance["legs"]] == [first, then - first]


def test_a_smaller_size_deletes_nothing(copy, capsys):
    before = files(copy)
    taxosim.run(toy(), samples=50, out=copy)
    assert files(copy) == before
    assert "keeps its size of 200" in capsys.readouterr().err


def test_a_smaller_size_limits_the_work(client, copy):
    (copy / "cube.zarr/mean/c.0").unlink()
    taxosim.resume(copy, samples=50, client=client)
    assert counts(copy) == (50, 0, 150)


def test_new_tables_and_titles_are_adopted_without_computing(copy):
    changes = {"title": "Renamed", "tables.sizes": {"use": "summary", "of": "n"}}
    run = taxosim.run(toy(), out=copy, overrides=changes)
    assert len(run.table("sizes"))
    assert json.loads(xr.open_zarr(copy / "cube.zarr").attrs["spec"])["title"] == "Renamed"
    assert len(run.provenance["legs"]) == 1


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 8}, "seed: 7 in the run, 8 now"),
        ({"overrides": {"parameters.n": {"integers": [3, 10]}}}, "parameters.n"),
        ({"overrides": {"design.group": ["b", "c"]}}, r"1 cell \(group = a\)"),
        ({"overrides": {"analysis.describe.below": 0.5}}, "analysis.describe.below"),
    ],
)
def test_other_numbers_are_refused_and_nothing_is_touched(copy, change, named):
    before = files(copy), {path: path.stat().st_mtime_ns for path in copy.rglob("*")}
    with pytest.raises(InputError, match=named):
        taxosim.run(toy(), samples=400, out=copy, **change)
    assert (files(copy), {path: path.stat().st_mtime_ns for path in copy.rglob("*")}) == before


def test_a_users_file_is_kept_and_a_change_to_it_is_refused(client, tmp_path):
    spec, code = (shutil.copy(path, tmp_path) for path in (TOY, TOY.with_suffix(".py")))
    run = taxosim.run(spec, samples=10, out=tmp_path / "run", client=client)
    original = TOY.with_suffix(".py").read_text()
    assert (run.path / "sources/toy.py").read_text() == original
    (tmp_path / "toy.py").write_text(original.replace("0.4", "0.3"))
    with pytest.raises(InputError, match="changed"):
        taxosim.resume(run.path, samples=20, client=client)
    shutil.move(code, tmp_path / "elsewhere.py")
    taxosim.resume(run.path, samples=20, client=client)
    assert counts(run.path) == (20, 0, 0)


def test_a_wrong_output_is_refused_before_anything_is_created(tmp_path):
    spec = shutil.copy(TOY, tmp_path)
    code = TOY.with_suffix(".py").read_text().replace("[min(values), max(values)]", "[1, 2, 3]")
    (tmp_path / "toy.py").write_text(code)
    with pytest.raises(InputError, match="ends"):
        taxosim.run(spec, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["thesis.docx", "run.json"])
@pytest.mark.parametrize("out", [".", "{}", "{}/below"])
def test_what_is_not_a_run_is_never_written_to(tmp_path, name, out):
    (tmp_path / name).write_text('{"mine": true}')
    with pytest.raises(InputError, match=tmp_path.name):
        taxosim.run(toy(), out=tmp_path / out.format(name))
    assert files(tmp_path) == {name: b'{"mine": true}'}


def test_provenance_tells_what_produced_the_run(finished):
    provenance = finished.provenance
    assert provenance["versions"]["numpy"] == np.__version__
    assert provenance["seed"] == 7
    assert all(provenance["processors"])
    assert provenance["processor_seconds"] > 0
    if (TOY.parents[2] / ".git").exists():
        assert len(provenance["commit"].removesuffix("-dirty")) == 40


def test_a_stopped_run_leaves_the_cluster_clean(client, tmp_path):
    def state(dask_scheduler):
        return len(dask_scheduler.tasks), set(dask_scheduler.plugins)

    plugins = client.run_on_scheduler(state)[1]
    with pytest.raises(taxosim.Stopped, match="time limit"):
        taxosim.run(toy(pause=0.01), samples=10_000, out=tmp_path, time_limit=2, client=client)
    until(lambda: client.run_on_scheduler(state) == (0, plugins), 10)
    until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()), 10)


def test_continuing_with_other_libraries_is_said_and_recorded(client, copy, capsys, monkeypatch):
    monkeypatch.setitem(environment.versions(), "numpy", "9.0")
    legs = taxosim.resume(copy, samples=210, client=client).provenance["legs"]
    assert f"numpy {np.__version__}, now 9.0" in capsys.readouterr().err
    assert [leg["versions"]["numpy"] for leg in legs] == [np.__version__, "9.0"]
