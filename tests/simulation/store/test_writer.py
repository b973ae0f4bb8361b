"""The order of writes: wherever a writer dies, whatever counts as done is right."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import taxosim
from taxosim.simulation.store.folder import Folder
from taxosim.simulation.store.verification import check_chunks
from taxosim.simulation.store.writer import Writer
from tests.simulation.support import assert_done_samples_equal, cube_files, toy

STUDY = taxosim.load_study(toy(), samples=6)
MANIFEST = replace(STUDY.manifest(), chunk_length=4)


class Died(BaseException):
    pass


def fill(path):
    """Chunks get their samples out of order, over several flushes."""
    MANIFEST.save(Folder(path))
    writer = Writer(Folder(path), MANIFEST, STUDY.samples)
    writer.mend()
    pending = np.concatenate(list(writer.pending()))
    for samples in (pending[1::2], pending[::2]):
        if len(samples):
            writer.add(STUDY.compute(samples))
            writer.flush()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    fill(path := tmp_path_factory.mktemp("whole"))
    return taxosim.open(path)


@pytest.mark.slow
def test_a_death_before_any_rename_loses_only_what_was_being_written(whole, tmp_path, monkeypatch):
    rename, reference = Path.replace, whole.cube.load()
    for last in itertools.count(1):
        path, steps = tmp_path / str(last), itertools.count()

        def dying(source, target, steps=steps, last=last):
            if next(steps) == last:
                raise Died
            return rename(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                fill(path)
                break
            except Died:
                pass
        assert not any(state.damaged for state in check_chunks(Folder(path), MANIFEST))
        assert_done_samples_equal(taxosim.open(path).cube, reference)
        fill(path)
        assert cube_files(path) == cube_files(whole.path)
    assert last > 30


def test_a_chunk_damaged_under_the_writer_does_not_keep_its_marks(whole, tmp_path):
    MANIFEST.save(Folder(tmp_path))
    writer = Writer(Folder(tmp_path), MANIFEST, STUDY.samples)
    writer.mend()
    writer.add(STUDY.compute([0, 1]))
    writer.flush()
    writer.flush()  # Now it is forgotten, and will be read again.
    (tmp_path / "cube.zarr/mean/c.0").unlink()
    writer.add(STUDY.compute([2]))
    writer.flush()
    cube = taxosim.open(tmp_path).cube
    assert cube.status.values.tolist() == [0, 0, 1, 0, 0, 0]
    assert_done_samples_equal(cube, whole.cube)
