import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import taxosim
from taxosim.simulation.spec.design import parse_design
from taxosim.tables import compute_table
from tests.simulation.tables.cubes import make_cube
from tests.systems import require_r

DESIGN = {"a": ["x", "y", "z"], "b": [1, 2], "c": [0.0, 0.5]}
MEASURES = ["sum_of_squares", "eta_squared", "partial_eta_squared", "omega_squared", "effect_sd"]


def cube_of(size, seed=0, **spec):
    rng, cell = np.random.default_rng(seed), np.arange(size) % 12
    a, b, c, u = cell % 3, cell // 3 % 2 + 1, cell // 6 / 2, rng.random(size)
    return make_cube(
        spec={"design": DESIGN, **spec},
        a=np.array(DESIGN["a"], dtype=object)[a],
        b=b,
        c=c,
        u=u,
        y=a * b + 2 * c + 3 * (u > 0.5) + rng.normal(0, 1 + a, size),
    )


def effects(cube, **options):
    return compute_table(cube, {}, use="effects", of="y", measures=MEASURES, **options)


def in_r(cube, script, tmp_path):
    require_r("stats")
    cube.to_dataframe().to_csv(tmp_path / "d.csv")
    start = "d <- read.csv('d.csv'); d[c('a', 'b', 'c')] <- lapply(d[c('a', 'b', 'c')], factor); "
    text = subprocess.check_output(["Rscript", "-e", start + script], cwd=tmp_path, text=True)
    return pd.read_csv(io.StringIO(text), index_col=0).rename(
        lambda x: x.strip().replace(":", " × ")
    )


def test_it_agrees_with_aov_on_a_balanced_design(tmp_path):
    cube = cube_of(240)
    theirs = in_r(cube, "write.csv(summary(aov(y ~ a * b * c, d))[[1]])", tmp_path)
    ours, (df, squares, mean) = effects(cube, order=3).set_index("term"), theirs.iloc[-1, :3]
    total, theirs = theirs["Sum Sq"].sum(), theirs.loc[ours.index]
    own = theirs["Sum Sq"].to_numpy()
    assert len(ours) == 7
    assert (df, *ours["df"]) == (228, *theirs["Df"])
    assert ours["sum_of_squares"].tolist() == pytest.approx(own)
    assert ours["eta_squared"].tolist() == pytest.approx(own / total)
    assert ours["partial_eta_squared"].tolist() == pytest.approx(own / (own + squares))
    omega = (own - theirs["Df"].to_numpy() * mean) / (total + mean)
    assert ours["omega_squared"].tolist() == pytest.approx(sorted(omega, reverse=True))


def test_it_agrees_with_lm_where_cells_are_unequal_or_empty(tmp_path):
    script = """d <- subset(d, y > 2 & !(a == 'x' & b == 2)); main <- c('a', 'b', 'c')
    pairs <- combn(main, 2, paste, collapse = ':'); all <- c(main, pairs)
    write.csv(t(sapply(all, function(term) {
      others <- all[!grepl(term, all, fixed = TRUE)]
      fit <- function(terms) lm(reformulate(terms, 'y'), d)
      unlist(anova(fit(others), fit(c(others, term)))[2, 3:4]) })))"""
    theirs = in_r(cube := cube_of(600), script, tmp_path)
    ours = effects(cube, where="y > 2 and not (a == 'x' and b == 2)").set_index("term")
    assert ours["df"].tolist() == theirs.loc[ours.index, "Df"].tolist()
    assert ours["sum_of_squares"].tolist() == pytest.approx([*theirs.loc[ours.index, "Sum of Sq"]])


def test_drawn_parameters_count_and_formulas_do_not():
    cube = cube_of(6000, parameters={"u": {"uniform": [0, 1]}, "twice": {"formula": "2 * b"}})
    table = effects(cube.assign(twice=2 * cube["b"]), order=1)
    assert (table["term"][0], *sorted(table["term"][1:])) == ("u", "a", "b", "c")
    assert table["effect_sd"][0] == pytest.approx(1.5, abs=3 * table["effect_sd_mcse"][0])
    flags = compute_table(cube, {}, use="effects", of="u > 0.5", factors=["u:2", "a"], order=1)
    assert flags["eta_squared"].tolist() == pytest.approx([1, 0], abs=0.001)


def test_its_errors_are_the_spread_between_runs():
    tables = pd.concat(effects(cube_of(1200, seed)).set_index("term") for seed in range(150))
    for term in ("a", "c", "a × b"):
        for measure in MEASURES:
            own = tables.loc[term]
            assert own[f"{measure}_mcse"].mean() / own[measure].std() == pytest.approx(1, abs=0.2)


def test_methods_can_be_a_factor():
    cube = cube_of(1200)
    cube["y"] = cube["y"] + make_cube(coords={"m": ["p", "q"]}, d=(["m"], [[0, 2]] * 1200))["d"]
    table = effects(cube, pool="m", factors=["m", "a"]).set_index("term")
    assert table["sum_of_squares"][["m", "m × a"]].tolist() == pytest.approx([2400, 0], abs=1e-6)


def test_chance_allows_for_paired_cells():
    """A paired factor shifts the values by a little, and another factor does nothing."""
    design, tables = {"g": list(range(25)), "shift": [0, 0.02]}, []
    cells = parse_design({"design": design}).values(np.arange(500))
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(size=(10, 25))[np.arange(500) // 50, cells["g"]]
        cube = make_cube(
            spec={"design": design, "paired": ["shift"]}, y=noise + cells["shift"], **cells
        )
        tables.append(effects(cube).set_index("term"))
    found = pd.concat(tables)
    assert found["effect_sd"]["shift"].tolist() == pytest.approx([0.01] * 40)
    assert (found["omega_squared"]["g × shift"] == 0).all()
    idle = found["omega_squared"]["g"]
    assert abs(idle.mean()) < 3 * idle.sem()


def test_listed_rows_count_as_one_factor():
    rows = [{"b": 1, "c": 0.0}, {"b": 2, "c": 0.5}]
    cube = cube_of(240, design={"a": DESIGN["a"]}, rows=rows)
    table = effects(cube, where="b == 1 + 2 * c").set_index("term")
    assert table["df"].to_dict() == {"b, c": 1, "a": 2, "b, c × a": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"factors": ["d"]}, "unknown variable"), ({"by": ["a", "b", "c"]}, "that varies")],
)
def test_refusals(options, message):
    with pytest.raises(taxosim.InputError, match=message):
        effects(cube_of(48), **options)
