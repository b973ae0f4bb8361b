"""Each analysis of each sample succeeds or fails alone, and is counted alone."""

import shutil
import warnings

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import taxosim
from taxosim.clusters import Where, connect
from taxosim.simulation.tables.source import Source
from taxosim.tables import compute_table
from tests.cli.commands import invoke
from tests.simulation.specs import describe, spec
from tests.simulation.support import counts, toy


@taxosim.block(outputs=["first"])
def draw(rng, *, n):
    x = rng.standard_normal(n)
    if x[0] > 1.5:
        raise ValueError("no data")
    return {"x": x, "first": x[0]}


@taxosim.block(outputs=["mean"])
def good(data):
    if data["first"] > 1:
        warnings.warn("high", stacklevel=1)
    return {"mean": data["x"].mean()}


@taxosim.block(outputs=["other"])
def fragile(data):
    if data["x"].mean() < -0.2:
        raise RuntimeError("did not converge")
    return {"other": data["x"].mean()}


SPEC = spec(fragile, good, data=draw, parameters={"n": 10}, samples=400)


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    return taxosim.run(SPEC, out=tmp_path_factory.mktemp("siblings"), client=client)


@pytest.fixture(scope="module")
def truth():
    """Each sample's mean, its first value, and whether it has data, from the generator alone."""
    study, found = taxosim.load_study(SPEC), np.full((400, 2), np.nan)
    for sample in range(400):
        try:
            data = study.data(sample)
        except ValueError:
            continue
        found[sample] = data["x"].mean(), data["first"]
    return *found.T, ~np.isnan(found[:, 0])


def test_a_table_takes_each_method_where_it_is_done(run, truth):
    mean, _, made = truth
    converged = made & (mean >= -0.2)
    assert 0 < converged.sum() < made.sum() < 400
    options = {"use": "summary", "of": ["mean", "other", "first"], "measures": ["mean"]}
    plain = xr.open_zarr(run.path / "cube.zarr")
    for table in (run.table(**options), compute_table(plain, {}, **options)):
        assert table["samples"].tolist() == [made.sum(), converged.sum(), made.sum()]
        assert (table["samples"] + table["failed"] == 400).all()
        assert table["mean"][:2].tolist() == pytest.approx(
            [mean[made].mean(), mean[converged].mean()]
        )
    assert (plain.status == np.where(converged, 1, 2)).all()
    assert (plain.analysis_status.sel(analysis="good") == np.where(made, 1, 2)).all()


def test_status_export_and_replay_go_by_analysis(run, truth, tmp_path):
    mean, _, made = truth
    analyses, failing = run.status()["analyses"], int(np.argmax(mean < -0.2))
    assert analyses["good"]["done"] == made.sum()
    assert [entry["cause"] for entry in analyses["good"]["failures"]] == ["ValueError: no data"]
    assert f"good: {made.sum()} done" in invoke("status", run.path).out
    assert run.failure(failing, "good") is None
    assert run.failure(failing, "fragile").cause == "RuntimeError: did not converge"

    taxosim.export(run, tmp_path / "all.csv")
    row = pd.read_csv(tmp_path / "all.csv").iloc[failing]
    assert row[["status", "analysis_status.good", "analysis_status.fragile"]].tolist() == [2, 1, 2]
    assert row["mean"] == pytest.approx(mean[failing])

    replayed = invoke("replay", run.path, failing)
    assert replayed.code == 0
    assert f"{mean[failing]:.6g}\nIt fails in analysis.fragile" in replayed.out


def test_warnings_belong_to_their_analysis(run, truth):
    source = Source(run.cube)
    assert source.warned().tolist() == source.warned(["mean"]).tolist() == (truth[1] > 1).tolist()
    assert not source.warned(["other"]).any()
    assert Source(run.cube.isel(sample=slice(50, 90))).warned().sum() == sum(truth[1][50:90] > 1)


def test_damage_to_one_analysis_costs_no_other(run, truth, client, tmp_path):
    copy = shutil.copytree(run.path, tmp_path / "run")
    (copy / "cube.zarr/other/c.0").unlink()
    analyses = taxosim.open(copy).status()["analyses"]
    assert (analyses["fragile"]["pending"], analyses["good"]["done"]) == (400, truth[2].sum())
    assert taxosim.resume(copy, client=client).cube.identical(run.cube)


def two_toys(**options):
    both = toy(**options)
    both["analysis"].insert(0, {**toy(journal=options["journal"])["analysis"][0], "prefix": "a_"})
    return both


def test_a_retry_computes_only_the_analysis_that_failed(client, tmp_path):
    (switch := tmp_path / "switch").touch()
    journal, out = tmp_path / "journal", tmp_path / "run"
    options = {"fault": "raise", "below": 1, "switch": str(switch), "journal": str(journal)}
    taxosim.run(two_toys(**options), out=out, client=client)
    assert counts(out) == (0, 200, 0), "one method that always fails stops no other"
    switch.unlink()
    journal.write_text("")
    taxosim.resume(out, retry_failed=True, client=client)
    assert counts(out) == (200, 0, 0)
    assert 200 <= len(journal.read_text().splitlines()) < 250, "with the trial's few"


@pytest.mark.slow
def test_an_analysis_that_kills_its_worker_fails_alone(tmp_path):
    u = taxosim.load_study(toy()).pipeline.conditions(np.arange(20))["u"]
    both = two_toys(fault="crash", below=float(np.sort(u)[1]), journal="")
    both["analysis"].append({**toy()["analysis"][0], "prefix": "z_"})
    config = dask.config.set({"distributed.scheduler.allowed-failures": 0})
    with config, connect(Where(workers=1)) as pool:
        run = taxosim.run(both, samples=20, out=tmp_path, client=pool.client)
    cube = run.cube.load()
    assert cube.analysis_status[u.argmin()].values.tolist() == [1, 2, 1]
    assert counts(tmp_path) == (19, 1, 0)
    assert cube.a_mean.notnull().all()
    assert (cube.a_mean == cube.z_mean).all()


def test_a_factor_may_be_called_analysis():
    cube = taxosim.graph(spec(describe, design={"analysis": ["itt", "pp"]})).compute()
    assert cube.analysis_status.dims == ("sample", "analysis_")
    table = compute_table(cube, {}, use="summary", of="mean", by="analysis")
    assert table["samples"].tolist() == [6, 6]


def test_a_row_counts_the_failures_of_its_own_analysis(run, truth):
    lacking = int(np.isnan(truth[0]).sum())
    row = run.table(use="summary", of="mean")
    assert row.loc[0, ["samples", "failed"]].tolist() == [400 - lacking, lacking]
