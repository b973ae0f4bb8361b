"""Columns with other names, the studies' names, chosen rows, and several tests in one table."""

from functools import cache

import pandas as pd
import pytest

import taxosim
from taxosim.reference_standard.options import ReferenceOptions
from taxosim.reference_standard.studies import read_studies

COUNTS = [[58, 47, 6, 150], [13, 4, 7, 104], [22, 3, 6, 148], [24, 5, 31, 205], [66, 16, 48, 153]]
COUNTS += [[40, 4, 138, 933]]
AUTHORS = ["Ames", "Bell", "Cole"]


def frame(**columns):
    return pd.DataFrame(COUNTS, columns=["TP", "FN", "FP", "TN"]).assign(**columns)


def read(table, **options):
    return read_studies(ReferenceOptions(table, **options))


def counts(table, **options):
    return {each.subgroup: each.counts.tolist() for each in read(table, **options)}


@cache
def stacked():
    return taxosim.reference(frame(study=AUTHORS * 2, test=["<b>"] * 3 + ["=A/.."] * 3))


@pytest.mark.parametrize(
    ("names", "columns"),
    [
        (["++", "-+", "+-", "a, b"], "tn=a, b, TP=++,FN=-+,FP=+-"),
        (["FN", "TP", "FP", "TN"], {"TP": "fn", "FN": "tp"}),
    ],
)
def test_columns_can_have_other_names(names, columns):
    assert counts(frame().set_axis(names, axis=1), columns=columns) == {None: COUNTS}


@pytest.mark.parametrize("absent", [["FN", "FP"], ["FN", "TN"], ["TP", "TN"], []])
def test_a_total_stands_for_either_of_its_counts(absent):
    table = frame(n1=lambda t: t.TP + t.FN, n2=lambda t: t.FP + t.TN).drop(columns=absent)
    assert counts(table, columns="diseased=n1,healthy=n2") == {None: COUNTS}


@pytest.mark.parametrize(
    ("absent", "options", "message"),
    [
        ([], {"columns": "TP,FN"}, "takes pairs such as"),
        ([], {"columns": "desease=n"}, "did you mean 'diseased'"),
        ([], {"columns": "TP=n,tp=n"}, "gives TP twice"),
        ([], {"columns": "TP=FN"}, "'FN' cannot be both TP and FN"),
        ([], {"columns": "TP=hits"}, "no column 'hits'"),
        ([], {"columns": "diseased=n"}, "row 0, column 'n': the total of TP and FN is not their"),
        (["FN"], {"columns": "diseased=n"}, "row 4, column 'n': .* is less than TP"),
        (["TP", "FN"], {"columns": "diseased=n"}, "no column 'FN'"),
        ([], {"where": "n > 99"}, "No row meets"),
        ([], {"where": "TP == 58"}, "is 1 study"),
        ([], {"by": "TP"}, "No subgroup can be analysed. Subgroup '13' is left out"),
    ],
)
def test_bad_options_get_a_message(absent, options, message):
    with pytest.raises(taxosim.InputError, match=message):
        read(frame(n=60).drop(columns=absent), **options)


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"notes": list("uvwxyz"), "Study_ID": range(11, 17)}, "11"),
        ({"setting": list("AAABBB"), "rank": [1, 2, 3] * 2}, "Study 1"),
        ({"Author": list("ABCDEF"), "year": 2001}, "A"),
        ({"Author": AUTHORS * 2, "Year": [2001] * 3 + [2005] * 3}, "Ames 2001"),
        ({"Author": AUTHORS * 2, "Age (years)": 61, "Pub. year": range(2001, 2007)}, "Ames 2001"),
        ({"Se": [f"8{i}% (70-90)" for i in range(6)], "paper": list("ABCDEF")}, "A"),
        ({"notes": ["x", None, "y", None, "z", None], "blind": [0, 1] * 3}, "Study 1"),
        ({"Test+": [1, 1, 1, 2, 2, 2], "Test (-)": range(6)}, "Study 1"),
        ({"country": ["UK", "US"] * 3, "Quelle": list("ABCDEF")}, "A"),
        ({"country": ["UK", "US"] * 3, "study design": ["cohort"] * 3 + ["other"] * 3}, "Study 1"),
    ],
)
def test_one_tests_studies_are_named_by_the_label_column(columns, first):
    [studies] = read(frame(**columns))
    assert (studies.names[0], studies.notes) == (first, [])


def test_the_label_column_can_be_given():
    assert read(frame(study=1, site=list("abcdef")), columns="study=site")[0].names[1] == "b"


@pytest.mark.parametrize(
    "columns",
    [
        {"Index test": list("AAaBBB")},
        {"Test type": list("AAABBB")},
        {"study": list("uvwuxy"), "test": list("AAABBB")},
    ],
)
def test_stacked_tests_are_analysed_apart_unless_pooling_is_asked_for(columns):
    assert counts(frame(**columns)) == {"A": COUNTS[:3], "B": COUNTS[3:]}
    assert "pool=True" in read(frame(**columns))[0].notes[0]
    assert counts(frame(**columns), pool=True) == {None: COUNTS}


def same_cases(**columns):
    second = frame().iloc[:3].add([2, -2, 9, -9])
    return pd.concat([frame().iloc[:3], second], ignore_index=True).assign(**columns)


@pytest.mark.parametrize(
    "table",
    [
        frame(StudyID=AUTHORS * 2),
        frame(paper=AUTHORS * 2, ref=list("uvwxyz")),
        frame(ID=[1, 2, 3] * 2),
        frame(study=["Ames", None, "Bell", None, "Cole", None]),
        same_cases(),
        same_cases(study=list("uvwxyz")),
    ],
)
def test_rows_that_share_their_studies_are_refused_until_the_user_says_how_to_take_them(table):
    with pytest.raises(taxosim.InputError, match=r"several tests, as .* repeat: .*`by`.*pool=True"):
        read(table.assign(assay=list("ABABAB")))
    assert len(read(table, pool=True)) == 1


def test_no_column_is_taken_for_the_test_unless_its_name_says_so():
    assert counts(frame(country=list("AABBCC"), year=[1, 2, 1, 3, 2, 3])) == {None: COUNTS}


def test_a_label_may_be_spelt_in_two_cases():
    assert counts(frame(g=list("aaabbb")), where="g == 'a' or (g == 'A' and TP > 1000)") == {
        None: COUNTS[:3]
    }


def test_a_few_equal_sizes_get_a_warning_unless_they_may_be_a_design():
    diluted = pd.concat([same_cases(), frame() + 1, frame() + 2], ignore_index=True)
    assert "same numbers of diseased and healthy" in read(diluted)[0].notes[0]
    assert read(same_cases(), pool=True)[0].notes == []
    balanced = frame(FN=lambda t: [70, 90] * 3 - t.TP, TN=lambda t: 200 - t.FP)
    balanced["site"] = list("AABBCC")
    assert read(balanced)[0].notes == []


def test_totals_under_their_own_names_need_no_option():
    table = frame(Diseased=lambda t: t.TP + t.FN, healthy=lambda t: t.FP + t.TN)
    assert counts(table.drop(columns=["FN", "FP"])) == {None: COUNTS}
    assert counts(frame(diseased="adults")) == {None: COUNTS}
    with pytest.raises(taxosim.InputError, match=r"total of TP and FN as in .*diseased=NAME"):
        read(frame().drop(columns="FN"))


def test_stacked_tests_that_no_split_separates_are_refused():
    with pytest.raises(taxosim.InputError, match=r"studies repeat: 'Ames'.*pool=True"):
        read(frame(study=AUTHORS * 2))
    with pytest.raises(taxosim.InputError, match=r"In subgroup 'UK': .*column 'test' tells"):
        read(frame(test=list("ABABAB"), country=["UK"] * 3 + ["US"] * 3), by="country")


def test_a_few_repeated_names_are_separate_studies_with_a_warning():
    [studies] = read(frame(study=list("AABCDE"), sex=list("fmffmm")))
    assert studies.notes == ["Rows with the same name count as separate studies of one test: 'A'."]


def test_where_chooses_rows_before_they_are_checked():
    table = frame(study=AUTHORS * 2, test=list("AAABBB"), year=[1999, 2001, 2002, 2003, 2004, None])
    assert counts(table.replace({"TP": {58: -1}}), where="test == 'b'") == {None: COUNTS[3:]}
    first, second = read(table, where="year > 2000 and test != 'C'")
    assert (first.counts.tolist(), second.counts.tolist()) == (COUNTS[1:3], COUNTS[3:5])
    assert "'C' is no value of column 'test', which has 'A', 'B'" in first.notes[0]
    assert first.notes[1].endswith("`where`: 1 row.")
    assert counts(frame(blind=["TRUE", "false"] * 3), where="blind") == {None: COUNTS[::2]}


def test_by_orders_numbers_and_says_what_it_leaves_out():
    nine, ten = read(frame(cutoff=[10, 10, 9, 9, 8, None]), by="Cutoff")
    assert (nine.subgroup, ten.subgroup, ten.counts.tolist()) == ("9", "10", COUNTS[:2])
    assert nine.notes[0].endswith("`by`: 1 row.")
    assert nine.notes[1].startswith("Subgroup '8' is left out. There is 1 study")


def test_the_limit_is_on_the_studies_of_one_analysis():
    table = pd.concat([frame(part=list("AAABBB"))] * 100, ignore_index=True)
    assert [len(each.counts) for each in read(table, by="part", pool=True)] == [300, 300]


def test_each_subgroup_is_analysed_as_it_would_be_alone():
    alone = taxosim.reference(frame().iloc[3:])
    assert stacked()["=A/.."].random_effects == alone.random_effects
    row = stacked().table.loc["=A/.."]
    assert (row.studies, row.sensitivity) == (3, alone.accuracy["sensitivity"])
    assert row.diagnostic_odds_ratio == alone.ratios["diagnostic_odds_ratio"].estimate
    assert str(stacked()).count("seems to tell several tests apart") == 1


def test_the_overview_leads_to_each_report_and_labels_stay_text(tmp_path):
    page = stacked().save(tmp_path).read_text("utf-8")
    assert '<a href="1-b/reference.html">test = &lt;b&gt;</a>' in page
    assert "<b>" not in page
    assert "test = =A/..: 3 studies" in (tmp_path / "2-a/reference.html").read_text("utf-8")
    assert "\n'=A/..,3," in (tmp_path / "reference-subgroups.csv").read_text()
