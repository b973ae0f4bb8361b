from itertools import product

import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image

import taxosim
from tests.cli.commands import invoke
from tests.simulation.tables.cubes import make_cube
from tests.simulation.tables.stored import store

ODD = "_$\\frac$ <b>"
KINDS = ["lines", "nested", "zip", "lollipop", "heat"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    rng, cells = np.random.default_rng(0), [*product([10, 20, 40], ["flat", "steep"])][1:] * 60
    n, shape = zip(*cells, strict=True)
    spec = {
        "design": {"n": [20, 40, 10], "shape": ["flat", "steep"]},
        "parameters": {"u": {"uniform": [0, 1]}},
        "labels": {"n": "Sample size", "a": ODD, "coverage": "Covered"},
        "tables": {"t": {"use": "performance", "of": "est", "se": "se", "truth": 0}},
    }
    cube = make_cube(
        spec=spec,
        coords={"method": ["a", "b", "c"]},
        n=list(n),
        shape=np.array(shape, dtype=object),
        u=rng.random(300),
        est=(["method"], rng.normal([0, 1, 2], 1, (300, 3))),
        se=np.ones(300),
    )
    return store(cube, tmp_path_factory.mktemp("plots") / "run")


def texts(figure):
    return " ".join(" ".join(each.get_text().split()) for each in figure.findobj(Text))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_shows_the_users_words_at_the_width_asked(run, kind, tmp_path):
    figure = run.plot(kind=kind, measure="coverage", width=127, out=tmp_path / "f.png")
    assert all(words in texts(figure) for words in (ODD, "Sample size", "flat", "steep"))
    assert figure.get_label().startswith("Covered %.")
    assert Image.open(tmp_path / "f.png").width == 3000


def test_every_point_is_its_row_of_the_table(run):
    table = run.table().set_index(["shape", "method", "n"]).sort_index()
    figure = run.plot(measure="coverage")
    for axes, shape in zip(figure.axes, ["flat", "steep"], strict=True):
        assert axes.get_title() == shape
        assert axes.get_ylim() == figure.axes[0].get_ylim()
        *lines, nominal = axes.lines
        assert list(nominal.get_ydata()) == [95, 95]
        assert len({(line.get_marker(), line.get_linestyle()) for line in lines}) == 3
        for line, bars, method in zip(lines, axes.collections, "abc", strict=True):
            own = table.loc[shape, method].reindex([10, 20, 40])
            np.testing.assert_allclose(line.get_ydata(), own["coverage"])
            lengths = [np.ptp(bar[:, 1]) for bar in bars.get_segments() if len(bar)]
            np.testing.assert_allclose(lengths, 3.92 * own["coverage_mcse"].dropna())


def test_the_heat_map_and_the_lollipops_have_the_same_numbers(run):
    options = {"measure": "bias", "x": "method", "colour": "n", "where": "shape == 'steep'"}
    table = run.table(where=options["where"]).pivot(index="n", columns="method", values="bias")
    heat, pops = (run.plot(kind=kind, **options).axes[0] for kind in ("heat", "lollipop"))
    np.testing.assert_allclose(heat.collections[0].get_array(), table)
    np.testing.assert_allclose([line.get_xdata() for line in pops.lines[:3]], table)


def test_the_axis_can_group_the_table(run):
    figure = run.plot(x="u:2", by=[], select={"method": "c"})
    table = run.table(by="u:2", select={"method": "c"})
    assert figure.axes[0].lines[0].get_ydata().tolist() == table["bias"].tolist()
    both = run.plot(x=["u:2", "n"], by=[], select={"method": "c"})
    assert both.axes[0].lines[0].get_ydata().tolist() == table["bias"].tolist()
    assert both.axes[1].get_xlabel() == "Sample size"


def test_listed_factors_share_the_axis_and_a_labelled_number_keeps_its_name(tmp_path):
    spec = {"rows": [{"a": 1, "b": 2}, {"a": 3, "b": 4}], "design": {"k": [0, 1]}}
    spec["labels"] = {"k": {"k": "Robust", "0": "no", "1": "yes"}}
    cube = make_cube(spec=spec, a=[1, 3] * 4, b=[2, 4] * 4, k=[0, 0, 1, 1] * 2, y=np.arange(8.0))
    figure = store(cube, tmp_path).plot()
    assert [each.get_text() for each in figure.axes[0].get_xticklabels()] == ["1, 2", "3, 4"]
    assert "Robust = no" in texts(figure)


def test_a_zip_plot_has_all_methods_of_a_condition_on_one_scale(run):
    axes = run.plot(kind="zip").axes
    assert len(axes) == 15
    assert [each.get_title() for each in axes[:3]] == [ODD, "b", "c"]
    assert len({each.get_xlim() for each in axes[:3]}) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--kind", "pie"], "--kind: unknown kind of figure"),
        (["--x", "size"], "unknown variable 'size'"),
        (["--x", "n", "--panels", "n"], "only one place"),
        (["--measure", "power"], "unknown measure 'power'"),
        (["--colour", "u:50"], "cannot be told apart"),
        (["--kind", "zip", "--set", "use=summary", "--set", "of=se"], "a zip plot needs"),
    ],
)
def test_refusals(run, tmp_path, words, message):
    result = invoke("plot", run.path, "--out", tmp_path / "f.pdf", *words)
    assert (result.code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.err


def test_a_file_of_the_users_is_not_replaced(run, tmp_path):
    (tmp_path / "f.svg").write_text("mine")
    with pytest.raises(taxosim.InputError, match="not written by taxosim"):
        run.plot(out=tmp_path / "f.svg")
