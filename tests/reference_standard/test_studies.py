import pandas as pd
import pytest

import taxosim

GOOD = "study,TP,FN,FP,TN\nA,58,47,6,150\nB,13,4,7,104\n"


@pytest.fixture
def assess(tmp_path):
    def assess(text):
        (tmp_path / "a.csv").write_text(text)
        return taxosim.reference(tmp_path / "a.csv")

    return assess


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TP,FN,FP,TN\n1,2,3,4\n", "is 1 study.*at least three"),
        (GOOD + "C,-1,3,6,148\n", "line 4, column 'TP': -1 is negative"),
        (GOOD + "C,22,0.5,6,148\n", "line 4, column 'FN': 0.5 is not a whole number"),
        (GOOD + "C,22,3,,148\n", "line 4, column 'FP': the count is missing"),
        (GOOD + "C,22,3,6,1e12\n", "line 4, column 'TN': .* above the limit"),
        (GOOD + "C,0,0,0,0\n", "line 4: the study is empty"),
        (GOOD.replace("FP", "FalseP"), "no column 'FP'.*needs a row with TP, FN, FP, TN"),
        ("TP,FN,FP,TN\n0,0,3,4\n0,0,5,6\n", "No study has a case that the reference calls pos"),
        (GOOD + "C,22,3,6,148\n" * 499, "limit of 500 studies"),
    ],
    ids=lambda value: value[-25:],
)
def test_bad_studies_get_a_message(assess, text, message):
    with pytest.raises(taxosim.InputError, match=message):
        assess(text)


def test_two_studies_give_model_1_only(assess):
    result = assess(GOOD)
    assert result.gold_standard.sensitivity == 71 / 122
    assert result.gold_standard.df == 2
    assert (result.imperfect_reference, result.difference) == (None, None)
    assert result.verdict == "undetermined"
    assert any("at least three studies" in warning for warning in result.warnings)
    assert result.random_effects.imperfect_reference is None
    differing = assess(GOOD.replace("13,4", "130,4"))
    assert (differing.verdict, differing.paper_verdict) == ("undetermined", "neither_fits")


def test_columns_are_found_by_name_and_the_readers_notes_are_passed_on(assess):
    result = assess("Table 2\ntn;fp;fn;tp\n150;6;47;58\n104;7;4;13\n")
    assert result.gold_standard == assess(GOOD).gold_standard
    assert [study.study for study in result.studies] == ["Study 1", "Study 2"]
    assert "line 1" in result.warnings[0]


def test_a_dataframe_names_its_studies_by_its_index_and_a_repeat_is_noticed():
    frame = pd.DataFrame({"TP": 58, "FN": 47, "FP": 6, "TN": 150}, index=["x", "y"])
    assert "twice: 'x' and 'y'" in taxosim.reference(frame).warnings[0]
