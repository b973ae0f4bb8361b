import warnings

import numpy as np
import pandas as pd
import pytest

import taxosim
from tests.simulation.specs import spec
from tests.simulation.tables.cubes import make_cube
from tests.simulation.tables.stored import store

SEED = 2**62 + 1


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cube = make_cube(
        spec={"design": {"arm": ["=1+1", "b"]}, "parameters": {"seed": {}}},
        coords={"method": ["u", "v"], "trim": [0.0, 0.5]},
        status=[0, 0, 1, 2, 1],
        arm=np.array(["b", "b", "=1+1", "b", "b"], dtype=object),
        seed=[SEED] * 5,
        x=(["method", "trim"], -np.arange(20).reshape(5, 2, 2) / 3),
    )
    return store(cube, tmp_path_factory.mktemp("export") / "run")


@pytest.mark.parametrize(("ending", "formula"), [("csv", "'=1+1"), ("parquet", "=1+1")])
def test_one_row_per_sample(run, tmp_path, ending, formula):
    path = tmp_path / f"out.{ending}"
    assert taxosim.export(run.path, path).pending == 2
    frame = getattr(pd, f"read_{ending}")(path, dtype_backend="numpy_nullable")
    assert list(frame) == [
        "sample",
        "status",
        "arm",
        "seed",
        "x.u.0",
        "x.u.0.5",
        "x.v.0",
        "x.v.0.5",
    ]
    assert frame["sample"].tolist() == [0, 1, 2, 3, 4]
    assert frame["arm"].fillna("").tolist() == ["", "", formula, "b", "b"]
    assert frame["seed"].fillna(0).tolist() == [0, 0, SEED, SEED, SEED]
    assert frame["x.v.0"].fillna(0).tolist() == pytest.approx([0, 0, -10 / 3, 0, -6], abs=1e-15)
    assert {each.name for each in tmp_path.iterdir()} == {path.name, f".{path.name}.taxosim"}


def test_a_bad_file_name_is_refused(run, tmp_path):
    with pytest.raises(taxosim.InputError, match=r"\.csv or \.parquet"):
        taxosim.export(run, tmp_path / "out.xlsx")
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(taxosim.InputError, match="is a folder"):
        taxosim.export(run, tmp_path / "folder.csv")


@taxosim.block(outputs=["est", "se"])
def mean(x, *, limit=np.inf):
    if x[0] > limit:
        raise ValueError("=too far")
    if x[1] > limit:
        warnings.warn("odd", stacklevel=1)
    return {"est": x.mean(), "se": x.std(ddof=1) / x.size**0.5}


@taxosim.block(outputs=[taxosim.Output("p", "p value", {"test": ["t", "sign"]}), "n_used"])
def both(x):
    return {"p": [x[0], x[1]], "n_used": x.size}


def long(run, tmp_path, **options):
    taxosim.export(run, tmp_path / "long.csv", long=True, **options)
    return pd.read_csv(tmp_path / "long.csv")


def test_one_row_per_sample_and_method(tmp_path, client):
    analyses = (
        {"use": mean, "name": "plain", "prefix": "a_"},
        {"use": mean, "name": "picky", "prefix": "b_", "limit": 0.5, "where": "n > 5"},
    )
    table = {"use": "performance", "of": {"plain": "a_est", "picky": "b_est"}, "truth": 0}
    study = spec(*analyses, design={"n": [5, 9, 20]}, replications=40, tables={"t": table})
    run = taxosim.run(study, out=tmp_path / "run", client=client, progress=False)
    frame, ours = long(run, tmp_path), run.table()
    assert list(frame) == [
        *("sample", "replication", "n", "method", "est", "se", "est_"),
        *("status", "warning", "failure"),
    ]
    found = frame.groupby(["n", "method"], sort=False)["est"].agg(["mean", "count", "size"])
    found = found.loc[list(zip(ours["n"], ours["result"], strict=True))]
    assert len(frame) == 200
    assert found["mean"].tolist() == pytest.approx(ours["bias"].tolist())
    assert (found["size"] - found["count"]).tolist() == ours["failed"].tolist()
    assert set(frame["replication"]) == set(range(40))
    assert set(frame["failure"][frame["status"] == 2]) == {"ValueError: =too far"}
    assert frame["failure"][frame["status"] == 1].isna().all()
    assert set(frame["method"][frame["warning"].notna()]) == {"picky"}


def test_no_value_is_repeated_unless_a_dimension_is_named(tmp_path, client):
    run = taxosim.run(spec(both), out=tmp_path / "run", client=client, progress=False)
    across, down = long(run, tmp_path), long(run, tmp_path, method="test")
    assert (len(across), set(across["method"])) == (12, {"both"})
    assert down["method"].tolist() == ["t", "sign"] * 12
    assert down["p"].tolist() == across[["p.t", "p.sign"]].to_numpy().ravel().tolist()
    with pytest.raises(taxosim.InputError, match="unknown dimension 'tests'"):
        long(run, tmp_path, method="tests")


def test_the_labels_of_all_outputs_are_methods(run, tmp_path):
    frame = long(run, tmp_path)
    assert frame["method_"][:3].tolist() == ["u, trim = 0", "u, trim = 0.5", "v, trim = 0"]
    assert frame["x"][:4].tolist() == pytest.approx(-np.arange(8, 12) / 3)
    assert frame["status"].tolist() == [1] * 4 + [2] * 4 + [1] * 4
