"""Nothing that is not an answer is scored, and no honest answer is refused."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from taxosim import InputError
from taxosim.taxometrics.analysis.screening.answers import is_no_answer
from taxosim.taxometrics.analysis.screening.codes import screen_filled_rows
from tests.taxometrics.analysis.support import indicators, quick, warned, with_cells

N = 400
SCALE = ["Not at all", "A little", "Some, not much", "A lot", "Very much"]
RATINGS = indicators("dimensional", categories=5) + 1
WORDS = RATINGS.map(lambda score: SCALE[int(score) - 1])


@pytest.fixture(scope="module")
def clean():
    return quick(RATINGS).ccfi


def with_rows(frame, value, count):
    return pd.concat([frame, pd.DataFrame(value, range(count), frame.columns)], ignore_index=True)


def labelled(path, frame, meanings):
    write = pyreadstat.write_sav if path.suffix == ".sav" else pyreadstat.write_dta
    write(frame.astype("int32"), path, variable_value_labels=dict.fromkeys(frame, meanings))
    return path


@pytest.mark.parametrize(("name", "code"), [("a.sav", 6), ("a.dta", 0)])
def test_a_labelled_non_answer_is_refused_and_its_label_mends_it(tmp_path, clean, name, code):
    data = with_cells(with_rows(RATINGS, 3, 5)[::-1].reset_index(drop=True), "x2", [code] * 5)
    path = labelled(tmp_path / name, data, {**dict(enumerate(SCALE, 1)), code: "Don’t know"})
    with pytest.raises(InputError, match=f"'x2', 5 of .* code {code}.*missing='Don’t know'"):
        quick(path)
    for missing in ("don't know", code, "x*=Don't know"):
        assert quick(path, missing=missing).ccfi == clean
    assert quick(path, keep="x2").n == N + 5


def test_a_labelled_midpoint_is_scored_with_a_warning(tmp_path, clean):
    result = quick(labelled(tmp_path / "a.sav", RATINGS, {1: "No", 3: "Not sure", 5: "Yes"}))
    assert result.ccfi == clean
    assert warned(result, "'Not sure' lies between")


def test_which_labels_are_no_answers():
    for label in ["Refused", "DK/NA", "8 - Don't know", "Prefer not to say", "N/A", "Weiß nicht"]:
        assert is_no_answer(label, [label])
    for label in ["Did not apply to me at all", "Not at all", "No", "Never", "Trifft nicht zu"]:
        assert not is_no_answer(label, [label])
    assert not is_no_answer("Not sure", ["Not sure", "Very sure"])


def test_a_code_that_matches_nothing_is_reported_and_stays_out_of_the_methods():
    result = quick(with_cells(RATINGS, "x1", [99]).astype(str), missing="99,-9,dunno")
    assert warned(result, "no case's answer: 'dunno'.")
    assert "We treated “99” as missing" in result.methods()
    assert "missing" not in quick(RATINGS, missing="99,dunno").methods()


@pytest.mark.parametrize(("value", "data"), [(0, (RATINGS > 3) + 1), (0, RATINGS), (6, RATINGS)])
def test_a_value_that_fills_whole_rows_is_refused(value, data):
    filled = with_rows(data, value, 8)
    with pytest.raises(InputError, match=f"8 of the cases have {value} in all.*missing='{value}'"):
        quick(filled.assign(age=np.arange(N + 8) % 50 + 20.5))
    assert quick(filled, missing=value).ccfi == quick(data).ccfi
    assert quick(filled, keep="x*").n == N + 8


def test_a_skipped_block_of_items_is_refused():
    items = indicators(k=9, categories=4) + 1
    items.loc[:9, "x4":"x6"] = 0
    with pytest.raises(InputError, match="0 in all of 'x4', 'x5', 'x6'"):
        quick(items, sums={"a": "x1:x3", "b": "x4:x6", "c": "x7:x9"})


def test_floors_of_zeros_pass():
    rng, warnings = np.random.default_rng(0), []
    for _ in range(200):
        trait, spared = rng.normal(size=(300, 1)), rng.random((300, 1)) < rng.uniform(0, 0.5)
        counts = rng.poisson(np.exp(trait + rng.uniform(-2, 1)), (300, rng.integers(3, 9)))
        table = {str(j): column for j, column in enumerate((1.0 * counts * ~spared).T)}
        warnings += screen_filled_rows(table, [list(table)], [])
    assert len(warnings) < 10


def waves(name="record_id", occasion="redcap_event_name"):
    later = indicators("dimensional", categories=5, seed=2) + 1
    both = pd.concat({"baseline": RATINGS, "week 4": later}, names=[occasion, name]).reset_index()
    return both[[name, occasion, *RATINGS]]


@pytest.mark.parametrize("names", [("record_id", "redcap_event_name"), ("Kennung", "wave")])
def test_repeated_persons_are_refused_and_the_remedies_work(clean, names):
    data, occasion = waves(*names), names[1]
    with pytest.raises(InputError, match=f"400 of the 400 persons.*where=.*by='{occasion}'"):
        quick(data, columns="x*")
    assert quick(data, columns="x*", where=f"{occasion} == 'baseline'").ccfi == clean
    assert quick(data, columns="x*", by=occasion)["baseline"].ccfi == clean
    assert quick(data, columns="x*", keep=names[0]).n == 2 * N


def test_rows_without_scores_or_with_a_placeholder_are_no_repeats(clean):
    data = waves()
    data.loc[N:, "x1"] = np.nan
    assert quick(data).ccfi == clean
    anonymous = RATINGS.assign(email=[f"{n}@example.org" if n > 9 else "none" for n in range(N)])
    assert warned(quick(anonymous), "10 cases have 'none'")


def test_copies_without_an_id_are_refused_but_chance_repeats_are_not():
    scores = indicators()
    for data in (pd.concat([RATINGS, RATINGS]), pd.concat([scores, scores[:10]])):
        with pytest.raises(InputError, match="repeat another's scores"):
            quick(data)
    assert quick(indicators(n=3000, k=3, categories=3)).n == 3000


@pytest.mark.parametrize("scale", [SCALE, ",".join(SCALE).upper(), [SCALE, ["No", "Yes"]]])
def test_text_answers_are_scored_by_their_scale(clean, scale):
    result = quick(WORDS.assign(city="Bonn", tags=[["a"]] * N), scale=scale)
    assert result.ccfi == clean
    assert "were scored 1 to 5" in result.methods()
    assert quick(WORDS, **result.settings).ccfi == clean


@pytest.mark.parametrize("options", [{}, {"columns": "x*"}, {"sums": {"a": "x1:x2", "b": "x3:x4"}}])
def test_without_a_scale_the_answers_are_listed(options):
    with pytest.raises(InputError, match=r"'A little', 'A lot', 'Not at all'.*`scale="):
        quick(WORDS, **options)


def test_an_answer_outside_the_scale_is_refused(clean):
    data = with_rows(WORDS, "Sorry, no idea", 3)
    with pytest.raises(InputError, match=r"row 400, column 'x1'.*missing='Sorry, no idea'"):
        quick(data, scale=SCALE)
    assert quick(data, scale=SCALE, missing="Sorry, no idea,99").ccfi == clean
    with pytest.raises(InputError, match=r"not a number.*missing='Refused'"):
        quick(with_rows(RATINGS, "Refused", 3))


@pytest.mark.parametrize("word", ["9 = Refused, or skipped", "Don’t  Know"])
def test_a_word_is_declared_as_it_would_be_typed(clean, word):
    result = quick(with_rows(RATINGS, word, 3), missing=word.replace("’", "'").lower())
    assert result.ccfi == clean
    assert not warned(result, "no case's answer")


def test_a_non_answer_at_the_end_of_a_given_scale_is_named():
    data = WORDS.replace(SCALE[-1], "Don't know")
    assert warned(quick(data, scale=[*SCALE[:-1], "Don't know"]), "an end of the scale")


def test_each_column_gets_the_scale_that_has_its_answers():
    short = ["Not at all", "A lot"]
    data = WORDS.assign(x4=np.where(RATINGS.x4 > 3, *short[::-1]))
    result = quick(data, columns="x*", scale=[[*SCALE, "Unused"], short])
    assert result.cases.x.tolist() == RATINGS.assign(x4=1 + (RATINGS.x4 > 3)).to_numpy().tolist()
    assert warned(result, "'x4' fit several scales")
    assert warned(result, "no case's answer: 'Unused'")


def test_a_scale_puts_scrambled_codes_in_order(tmp_path, clean):
    codes = [1, 2, 9, 3, 4]
    scrambled = RATINGS.map(lambda score: codes[int(score) - 1])
    path = labelled(tmp_path / "a.sav", scrambled, dict(zip(codes, SCALE, strict=True)))
    assert quick(path, scale=SCALE).ccfi == clean


@pytest.mark.parametrize("stamp", ["2024-01-02 10:15:00", "1/2/2024 9:15 AM", "02.01.2024, 10:15"])
def test_an_export_with_time_stamps_needs_its_columns_named(clean, stamp):
    export = RATINGS.assign(began=stamp, seconds=60 + 9 * RATINGS.sum(axis=1) + np.arange(N) % 97)
    with pytest.raises(InputError, match=r"'began' has time stamps.*`columns`.*'x4', 'seconds'"):
        quick(export)
    assert quick(export, columns="x*").ccfi == clean
    assert quick(WORDS.assign(began=stamp), scale=SCALE).ccfi == clean
    assert quick(RATINGS.assign(born="1990-01-02 00:00:00")).ccfi == clean


@pytest.mark.parametrize(
    ("name", "real", "trial"),
    [("Status", "IP Address", "Survey Preview"), ("DistributionChannel", "anonymous", "test")],
)
def test_previews_and_tests_of_a_survey_are_no_cases(clean, name, real, trial):
    data = pd.concat([RATINGS, RATINGS[:30][::-1]], ignore_index=True)
    data[name] = [real] * N + [trial] * 30
    result = quick(data, columns="x*")
    assert result.ccfi == clean
    assert "30 that were previews or tests" in result.methods()
    assert quick(data, columns="x*", keep=name).n == N + 30
    assert quick(data.rename(columns={name: "phase"}), columns="x*").n == N + 30


def test_first_per_keeps_each_persons_first_row(clean):
    once = RATINGS.assign(ResponseId=["", ""] + [f"R_{n}" for n in range(2, N)])
    twice = pd.concat([once, once[5:7].assign(x1=1)], ignore_index=True)
    with pytest.raises(InputError, match="first_per='ResponseId'"):
        quick(twice)
    result = quick(twice, first_per="ResponseId")
    assert result.ccfi == clean
    assert result.group.isna().tolist() == [False] * N + [True] * 2
    assert "2 that repeated an earlier row's ResponseId" in result.methods()
    by_wave = quick(waves(), first_per="record_id", by="redcap_event_name")
    assert by_wave.table.n.tolist() == [N, N]


def test_patterns_are_seen_beside_a_group_or_an_id():
    cases = indicators(n=3000, k=7, categories=2)
    by_sex = cases.assign(sex=["F", "M"] * 1500).value_counts().rename("freq").reset_index()
    with pytest.raises(InputError, match="frequency='freq'"):
        quick(by_sex, columns="x*")
    patterns = cases.value_counts().rename("freq").reset_index()
    with pytest.raises(InputError, match="frequency='freq'"):
        quick(patterns.assign(id=range(len(patterns))))


def test_a_table_of_patterns_gives_the_result_of_its_cases():
    cases = indicators(n=1500, k=7, categories=2)
    patterns = cases.value_counts().rename("freq").reset_index()
    with pytest.raises(InputError, match="frequency='freq'"):
        quick(patterns)
    with pytest.raises(InputError, match="answer patterns"):
        quick(patterns, columns="x*")
    result = quick(patterns, frequency="freq")
    assert (result.n, result.ccfi) == (1500, quick(cases).ccfi)
    grouped = quick(patterns, frequency="freq", group=(patterns.x1 + patterns.x2 > 1).to_numpy())
    assert grouped.base_rate == (cases.x1 + cases.x2 > 1).mean()
    for count, message in [(0.5, "whole"), (-1, "whole"), (np.nan, "whole"), (1e30, "limit")]:
        with pytest.raises(InputError, match=message):
            quick(with_cells(patterns, "freq", [count]), frequency="freq")
