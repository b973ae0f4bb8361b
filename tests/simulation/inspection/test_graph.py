import pytest
import xarray as xr

import taxosim
from taxosim import Output
from taxosim.errors import InputError
from tests.simulation.specs import describe, spec


@taxosim.block(
    outputs=[Output("ends", "range", {"end": [0, 1]}), Output("sign", "sign", {}, "str")]
)
def fragile(x, *, n):
    if n == 3:
        raise ValueError("too few")
    return {"ends": [x.min(), x.max()], "sign": "plus" if x.sum() > 0 else "minus"}


SPEC = spec(
    describe,
    fragile,
    design={"arm": ["a", "b"], "flag": [True, False]},
    parameters={"n": {"integers": [3, 6]}},
    samples=25,
)


def test_the_graph_equals_the_stored_cube_on_any_scheduler(client, tmp_path):
    stored = taxosim.run(SPEC, out=tmp_path, client=client, progress=False).cube.compute()
    assert set(stored["status"].values) == {1, 2}
    for batch, scheduler in [(None, "threads"), (7, "synchronous"), (10, client)]:
        computed = taxosim.graph(SPEC, batch=batch).compute(scheduler=scheduler)
        xr.testing.assert_identical(computed, stored)
        assert computed.dtypes == stored.dtypes


def test_only_the_batches_that_are_asked_for_are_computed_and_each_once(tmp_path):
    log = tmp_path / "calls"

    @taxosim.block(outputs=["a", "b"])
    def logged(x):
        with log.open("a") as file:
            file.write(".")
        return {"a": 1.0, "b": 2.0}

    lazy = taxosim.graph(spec(logged), samples=1000, batch=10)
    tried = len(log.read_text())
    assert tried <= 6, "the trial's few"
    lazy.isel(sample=slice(500, 515)).compute(scheduler="synchronous")
    assert len(log.read_text()) == tried + 20


def test_a_bad_batch_is_refused():
    with pytest.raises(InputError, match="batch must be"):
        taxosim.graph(SPEC, batch=0)
