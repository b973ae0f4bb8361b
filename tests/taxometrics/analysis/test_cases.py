"""What goes wrong in researchers' tables, and what must pass as honest."""

import numpy as np
import pandas as pd
import pytest

from taxosim import InputError
from taxosim.taxometrics.analysis.screening.codes import suspects
from taxosim.taxometrics.analysis.screening.relations import refuse_strangers
from tests.taxometrics.analysis.support import indicators, quick, warned, with_cells

N = 400


@pytest.fixture(scope="module")
def ratings():
    return indicators(categories=5) + 1


@pytest.fixture(scope="module")
def clean(ratings):
    return quick(ratings).ccfi


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("Vp", lambda data, rng: rng.permutation(N) + 1001, "an ID"),
        ("Vp", lambda data, rng: data.sum(axis=1).rank(method="first"), "an ID"),
        ("Lfd", lambda data, rng: np.arange(N).clip(1) + 1000 * (data.x1 > 3), "an ID"),
        ("token", lambda data, rng: rng.choice(10**7, N, replace=False), "an ID"),
        ("FamilyID", lambda data, rng: np.arange(N) // 3, "an ID"),
        ("female", lambda data, rng: rng.integers(2, size=N), "a group column"),
        ("ill", lambda data, rng: data.sum(axis=1) > 12, "a group column"),
        ("site", lambda data, rng: rng.integers(4, size=N), "a group column"),
        ("year", lambda data, rng: 2020, "constant"),
        ("copy", lambda data, rng: 2 * data.x2 + 1, "duplicates 'x2'"),
        ("log", lambda data, rng: np.log(data.x2), "duplicates 'x2'"),
        ("x2r", lambda data, rng: 6 - data.x2, "duplicates 'x2'"),
        ("total", lambda data, rng: data.sum(axis=1), "computed from"),
        ("mean", lambda data, rng: data.iloc[:, :3].mean(axis=1).round(2), "computed from"),
        ("remark", lambda data, rng: "none", "no numbers"),
    ],
)
def test_what_is_no_indicator_is_left_out_and_named(ratings, clean, rng, name, values, why):
    result = quick(ratings.assign(**{name: values(ratings, rng)}))
    assert result.ccfi == clean
    assert warned(result, repr(name), why, "`")


def test_gaps_in_a_column_that_is_left_out_cost_no_cases(ratings, clean):
    gappy = with_cells(ratings.assign(sex=np.arange(N) % 2, year=2020), "sex", [np.nan] * 9)
    assert quick(with_cells(gappy, "year", [np.nan] * 30)).ccfi == clean


def test_a_named_column_is_used_or_refused_but_never_left_out(ratings):
    data = ratings.assign(id=np.arange(N), year=2020, copy=ratings.x1)
    result = quick(data, columns="x1:id")
    assert result.k == 5
    assert warned(result, "'id' looks like an ID", "`columns`")
    with pytest.raises(InputError, match=r"'year' is constant.*`columns`"):
        quick(data, columns="x1,x2,year")
    with pytest.raises(InputError, match=r"'copy' duplicates 'x1'.*`columns`"):
        quick(data, columns="x1,x2,copy")


def test_keep_lets_a_binary_indicator_in(ratings):
    data = ratings.assign(x4=ratings.x4 > 3)
    assert (quick(data).k, quick(data, keep="x4").k) == (3, 4)
    assert not warned(quick(data, keep="x4"), "group column")


@pytest.mark.parametrize("cells", [[99], [9], [-9], [-1], [999] * 30, [8, 9, 9], [97, 98, 99]])
def test_an_undeclared_code_is_refused_and_the_remedy_works(ratings, cells):
    data, codes = with_cells(ratings, "x3", cells), ",".join(map(str, sorted(set(cells))))
    with pytest.raises(InputError, match=f"'x3'.*missing=.*{codes.replace(',', '.*')}.*keep='x3'"):
        quick(data)
    mended = quick(data, missing=codes)
    assert mended.ccfi == quick(ratings[len(cells) :]).ccfi
    assert (mended.n, mended.dropped) == (N - len(cells), len(cells))
    assert warned(mended, f"{len(cells)} of {N} cases", "in 'x3'")
    assert mended.group.isna().tolist() == (data.index < len(cells)).tolist()
    assert quick(data, keep="x3").n == N


@pytest.mark.parametrize("value", [-9, 99, -999])
def test_a_code_among_continuous_scores_is_refused(value):
    with pytest.raises(InputError, match=f"missing='{value}'"):
        quick(with_cells(indicators(), "x1", [value]))


def test_a_doubtful_code_or_a_slip_is_named(ratings):
    scores = indicators().mul(10).add(30).round()
    assert warned(quick(with_cells(scores, "x1", [99])), "missing='x1=99'")
    assert warned(quick(with_cells(ratings, "x2", [34])), "'x2'", "missing='x2=34'")


def test_a_code_can_be_confined_to_the_columns_where_it_is_no_score(ratings):
    data = with_cells(ratings.assign(x4=ratings.x4 + 96), "x1", [99])
    assert warned(quick(data, missing=99), "99 counts as missing", "'x4'")
    assert quick(data, missing="x1=99").n == quick(data, missing={"x1": 99}).n == N - 1


@pytest.mark.parametrize(
    "honest",
    [
        lambda x, rng: rng.poisson(np.exp(0.5 * x)),
        lambda x, rng: (x > 1).astype(int),
        lambda x, rng: np.round(np.exp(10 + 0.4 * x)),
        lambda x, rng: np.round(100 + 15 * x),
        lambda x, rng: np.round(x).clip(-3, 3),
        lambda x, rng: 3 * np.round(x + 1).clip(0, 3),
        lambda x, rng: pd.DataFrame(x).rank().to_numpy(),
    ],
    ids=["counts", "binary", "incomes", "iq", "bipolar", "steps", "ranks"],
)
def test_honest_data_pass_whole(honest, rng):
    result = quick(honest(indicators("dimensional", r=0.6).to_numpy(), rng))
    assert (result.n, result.k) == (N, 4)


def test_skewed_counts_are_seldom_taken_for_codes(rng):
    rates = [rng.gamma(rng.uniform(0.2, 2), rng.uniform(0.3, 3), 500) for _ in range(1000)]
    columns = [np.unique(1.0 * rng.poisson(rate), return_counts=True) for rate in rates]
    refused = [any(each.sure for each in suspects(*column)) for column in columns]
    assert np.mean(refused) < 0.01


@pytest.mark.parametrize("names", [["x1"], ["x3"], ["x3", "x4"]])
def test_reverse_scoring_is_refused_and_the_remedy_works(ratings, clean, names):
    data = ratings.assign(**{name: 6 - ratings[name] for name in names})
    with pytest.raises(InputError, match=f"reverse=.?'{'.*'.join(names)}'"):
        quick(data)
    assert quick(data, reverse=names).ccfi == clean
    assert quick(data, keep=names).ccfi != clean


def test_an_unrelated_column_is_never_chosen_unasked(ratings, rng):
    data = ratings.assign(age=rng.normal(40, 9, N))
    with pytest.raises(InputError, match=r"more than indicators.*: 'age'\..*`columns`"):
        quick(data)
    assert warned(quick(data, columns="x1:age"), "'age'", "hardly related")
    assert quick(data, keep="age").k == 5
    assert warned(quick(ratings.assign(x5=rng.integers(1, 6, N))), "'x5'", "hardly related")


def test_timings_that_go_together_are_no_indicators_either(ratings, rng):
    pace = rng.normal(size=(N, 1)) + rng.normal(size=(N, 5))
    with pytest.raises(InputError, match="more than indicators"):
        quick(ratings.join(pd.DataFrame(50 + 9 * pace).add_prefix("t")))


def test_weak_indicators_are_not_taken_for_strangers():
    for seed in range(200):
        x = indicators(n=150, k=6, validity=1.25, base_rate=0.2, weak=2, seed=seed).to_numpy()
        assert refuse_strangers(x, list("abcdef"), []) is None


@pytest.mark.parametrize("name", ["person", "IDS"])
def test_a_scale_that_is_named_like_an_id_is_an_indicator(name):
    scores = indicators().mul(4).add(20).round()
    result = quick(scores.rename(columns={"x2": name}))
    assert result.ccfi == quick(scores).ccfi
    assert not warned(result, "an ID")
    assert warned(quick(scores.assign(IDS=np.arange(N) // 8)), "'IDS' looks like an ID")


def test_sums_of_items_with_reversed_and_missing_ones():
    items = indicators(k=9, categories=4)
    totals = items.to_numpy().reshape(N, 3, 3).sum(axis=2)
    data = with_cells(items.assign(x5=3 - items.x5), "x9", [np.nan])
    sums = {"a": "x1+x2+x3", "b": "x4:x6", "c": ["x7", "x8", "x9"]}
    with pytest.raises(InputError, match=r"items of 'b'.*reverse='x5'"):
        quick(data, sums=sums)
    result = quick(data, sums=sums, reverse="x5")
    assert result.ccfi == quick(totals[1:]).ccfi
    assert "b was the sum of x4, x5 and x6" in result.methods()
    assert warned(quick(items, sums=sums | {"c": "x6:x9"}), "'x6'", "more than one indicator")


def test_cases_keep_their_ids_when_the_indicators_are_named(ratings):
    data = ratings.assign(age=np.arange(N), FamilyID=np.arange(N) // 3)
    data.insert(0, "Vp", np.arange(N) + 1001)
    ids = quick(data, columns="x1:x4").cases.ids
    assert [each.name for each in ids] == ["Vp", "FamilyID"]


@pytest.mark.parametrize(
    ("width", "options", "message"),
    [(65, {}, "limit of 64"), (5, {"columns": "x1,y"}, "no column 'y'"), (5, {}, "quotation")],
)
def test_a_large_file_is_refused_from_its_first_rows(tmp_path, width, options, message):
    """Only a reader that goes on to the last line can complain of its quotation mark."""
    header = ",".join(f"x{j}" for j in range(width))
    rows = (",".join(["1.23456789012345"] * width) + "\n") * (250_000 // width)
    (tmp_path / "a.csv").write_text(f'{header}\n{rows}"')
    with pytest.raises(InputError, match=message):
        quick(tmp_path / "a.csv", **options)
