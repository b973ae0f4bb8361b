"""Data files and scripts: declared ones travel with the study, and others cannot change unseen."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

import taxosim
from taxosim import InputError
from tests.clusters.watching import until
from tests.simulation.checks.test_trial import blocks, spec_of
from tests.simulation.support import counts, files, own_cluster

pytestmark = pytest.mark.slow


def population(path, start):
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, np.arange(start, start + 10))


def reading(path, where="draw"):
    return {
        "draw": blocks(draw=f"return rng.choice(np.loadtxt({str(path)!r}), n)"),
        "import": blocks(
            f"POP = np.loadtxt({str(path)!r})", "return rng.choice(POP if dist == 't' else 2, n)"
        ),
        "fit": blocks(fit=f"return {{'m': x[0] * np.loadtxt({str(path)!r})[0]}}"),
    }[where]


@pytest.mark.parametrize(
    "where", ["draw", *(pytest.param(x, marks=pytest.mark.slow) for x in ("import", "fit"))]
)
def test_a_run_does_not_continue_after_an_undeclared_file_has_changed(client, tmp_path, where):
    population(path := tmp_path / "pop.txt", 1)
    spec, out = spec_of(tmp_path, reading(path, where)), tmp_path / "run"
    taxosim.run(spec, out=out, client=client)
    before = files(out)
    population(path, 101)
    with pytest.raises(InputError, match=r"pop.txt has changed\nanalysis.fit gives other values"):
        taxosim.run(spec, samples=400, out=out, client=client)
    assert files(out) == before
    redone = taxosim.run(spec, redo="fit", out=out, client=client)
    assert redone.cube.identical(taxosim.run(spec, out=tmp_path / "fresh", client=client).cube)


def test_nor_after_a_file_has_come_that_a_block_looked_for(client, tmp_path):
    opened = f"open({str(tmp_path / 'shift.txt')!r})"
    top = f"def shift():\n try: return float({opened}.read())\n except OSError: return 0"
    spec = spec_of(tmp_path, blocks(top, fit="return {'m': x[0] + shift() * (x[0] > 1.8)}"))
    taxosim.run(spec, out=tmp_path / "run", client=client)
    taxosim.run(spec, out=tmp_path / "run", client=client)
    (tmp_path / "shift.txt").write_text("3")
    with pytest.raises(InputError, match=r"shift.txt is new"):
        taxosim.run(spec, out=tmp_path / "run", client=client)


def unseen(path):
    """The block reads the file in a way that Python does not see."""
    command = ["sh", "-c", f"cd {path.parent} && head -1 {path.name}"]
    return blocks(
        "import subprocess", f"return rng.random() + float(subprocess.check_output({command}))"
    )


def test_a_file_that_no_process_sees_is_noticed_in_the_stored_samples(client, tmp_path):
    population(path := tmp_path / "pop.txt", 1)
    run = taxosim.run(
        spec_of(tmp_path, unseen(path), replications=5), out=tmp_path / "run", client=client
    )
    population(path, 101)
    with pytest.raises(InputError, match=r"no longer come out as stored.*redo='data'"):
        taxosim.resume(run.path, samples=40, client=client)
    taxosim.resume(run.path, samples=40, allow_differences=True, client=client)
    assert run.provenance["legs"][-1]["allowed_differences"]


def test_a_file_that_changes_during_a_run_stops_it_with_nothing_mixed(client, tmp_path):
    def change():
        until(lambda: (out / "run.json").exists() and counts(out)[0])
        population(tmp_path / "new.txt", 101)
        (tmp_path / "new.txt").replace(path)

    population(path := tmp_path / "pop.txt", 1)
    text = reading(path, "draw").replace(
        "    return rng.choice", "    time.sleep(0.01)\n    return rng.choice"
    )
    spec, out = spec_of(tmp_path, text, replications=5000), tmp_path / "run"
    with ThreadPoolExecutor() as threads:
        threads.submit(change)
        with pytest.raises(taxosim.Stopped, match="changed"):
            taxosim.run(spec, out=out, client=client)
    assert taxosim.open(out).cube.m.max() <= 10


@pytest.mark.parametrize(
    ("how", "message"),
    [(reading, "pop.txt has changed"), (unseen, "was not computed as .*data gave other data")],
)
def test_shards_of_different_files_are_not_merged(client, tmp_path, how, message):
    spec = spec_of(tmp_path, how(path := tmp_path / "pop.txt"), replications=6)
    parts = []
    for number, start in enumerate((1, 1, 2), 1):
        population(path, start)
        out = tmp_path / f"part{number}"
        parts.append(taxosim.run(spec, shard=f"{number}/3", out=out, client=client))
    path.unlink()
    merged = taxosim.merge(parts[:2], tmp_path / "two")
    with pytest.raises(InputError, match=f"(?s)part3 .*{message}"):
        taxosim.merge([merged, parts[2]], tmp_path / "all")
    with pytest.raises(InputError, match="was not computed as"):
        taxosim.merge([merged, parts[2]], tmp_path / "all", keep_rest=True)
    taxosim.merge([merged, parts[2]], tmp_path / "all", keep_rest=True, allow_differences=True)


@pytest.mark.parametrize(
    ("there", "finding"), [(5, "data gives other data"), (None, "FileNotFoundError")]
)
def test_a_worker_with_another_file_computes_nothing(client, tmp_path, there, finding):
    """The workers' current folder is not the driver's."""
    population(tmp_path / "here" / "pop.txt", 1)
    draw = f"return rng.choice(np.loadtxt('pop.txt' if 'here' in os.getcwd() else {str(tmp_path / 'pop.txt')!r}), n)"  # noqa: E501
    if there:
        population(tmp_path / "pop.txt", there)
    spec = spec_of(tmp_path, blocks("import os", draw))
    with chdir(tmp_path / "here"), pytest.raises(InputError, match=f"A worker on .*{finding}"):
        taxosim.run(spec, out=tmp_path / "run", client=client)
    assert counts(tmp_path / "run") == (0, 0, 200)


DECLARED = blocks(
    "from pathlib import Path\nLOW = np.loadtxt(Path(__file__).parent / '../data/low.txt')",
    "return rng.choice(np.loadtxt('high.txt') if dist == 't' else LOW, n)",
)


@pytest.fixture
def declared(tmp_path, monkeypatch):
    population(tmp_path / "study" / "high.txt", 101)
    population(tmp_path / "data" / "low.txt", 1)
    monkeypatch.chdir(tmp_path / "study")
    uses = {"data": {"use": "b.py:draw"}, "analysis": [{"use": "b.py:fit"}]}
    return spec_of(tmp_path / "study", DECLARED, files=["high.txt", "../data"]) | uses


def test_declared_files_are_kept_and_sent_to_a_worker_that_sees_none(declared, tmp_path):
    with chdir(tmp_path), own_cluster(1) as client, chdir("study"):
        run = taxosim.run(declared, out=tmp_path / "run", client=client)
        population(tmp_path / "study" / "high.txt", 102)
        with pytest.raises(InputError, match=r"high.txt has changed"):
            taxosim.resume(run.path, client=client)
        shutil.rmtree(tmp_path / "data")
        (tmp_path / "study" / "high.txt").unlink()
        cube = taxosim.resume(run.path, samples=240, client=client).cube
    assert counts(run.path) == (240, 0, 0)
    assert ((cube.m > 100) == (cube.dist == "t")).all()


def test_what_blocks_write_is_kept_and_a_file_that_leaves_the_spec_leaves_the_run(client, declared):
    Path("b.py").write_text(
        DECLARED.replace("    return {'m'", "    np.savetxt(f'{x.sum()}.txt', x)\n    return {'m'")
    )
    Path("private.txt").write_text("names")
    run = taxosim.run(declared | {"files": [*declared["files"], "private.txt"]}, client=client)
    assert len({path.name for path in run.path.glob("written/*/*.txt")}) > 50
    assert list(run.path.rglob("private.txt"))
    taxosim.run(declared, client=client)
    assert not list(run.path.rglob("private.txt"))


def test_what_blocks_write_above_the_specs_folder_is_kept(client, declared):
    saving = "    Path('../../fits').mkdir(exist_ok=True)\n    np.save('../../fits/x', x)\n"
    Path("b.py").write_text(DECLARED.replace("    return {'m'", saving + "    return {'m'"))
    assert list(taxosim.run(declared, client=client).path.glob("written/*/_up/_up/fits/x.npy"))


@pytest.mark.parametrize(
    ("name", "message"), [("absent.csv", "there is no file"), ("/data.csv", "from the spec's")]
)
def test_a_file_that_cannot_be_sent_is_refused(declared, name, message):
    with pytest.raises(InputError, match=f"files: .*{message}"):
        taxosim.load_study(declared | {"files": [name]})
