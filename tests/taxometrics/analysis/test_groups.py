import pyreadstat
import pytest

import taxosim
from taxosim import InputError
from tests.taxometrics.analysis.support import quick, warned, with_cells


@pytest.fixture(scope="module")
def data():
    return taxosim.generate("categorical", n=400, base_rate=0.3)


@pytest.fixture(scope="module")
def expected(data):
    return quick(data, group="group").ccfi


@pytest.mark.parametrize(
    ("complement", "members", "taxon"),
    [
        (0, 1, None),
        (9, 10, None),
        (False, True, None),
        (2, 1, 1),
        (2.0, 1.0, "1.0"),
        ("control", "Patient", "patient"),
    ],
)
def test_codings(data, expected, complement, members, taxon):
    coded = data.assign(group=data.group.map({1: complement, 2: members}))
    result = quick(coded, group="group", taxon=taxon)
    assert (result.ccfi, result.base_rate) == (expected, 0.3)


def test_arrays_go_by_position_and_series_by_label(data, expected):
    x = data.drop(columns="group")
    for group in (data.group.tolist(), data.group.to_numpy() == 2, data.group[::-1]):
        assert quick(x, group=group).ccfi == expected
    with pytest.raises(InputError, match="each of the 400"):
        quick(x, group=[1, 2])


def test_labels_and_a_third_value_need_a_choice(data):
    labelled = data.assign(group=data.group.map({1: "no", 2: "yes"}))
    for frame, options, message in [
        (labelled, {}, "'no', 'yes'.*`taxon"),
        (labelled, {"taxon": "ja"}, "'ja' is not among them"),
        (with_cells(data, "group", [9]), {}, "`taxon.*`missing"),
        (data.assign(group=1), {}, "two groups"),
        (data, {"columns": "x1:group"}, "cannot be an indicator"),
    ]:
        with pytest.raises(InputError, match=message):
            quick(frame, group="group", **options)
    three = with_cells(data, "group", [9])
    assert warned(quick(three, group="group", taxon=2), "complement joins", "'9'")
    assert warned(quick(three, group="group", missing=9), "1 in the groups")


def test_a_taxon_that_scores_low_is_pointed_out(data):
    assert warned(quick(data, group="group", taxon=1), "scores lower")


@pytest.mark.parametrize("profile", [False, True])
def test_base_rates_and_groups_describe_a_named_taxon_that_scores_low(data, profile):
    mirrored = data.assign(**-data.filter(like="x"))
    result = quick(mirrored, group="group", profile=profile, comparison_samples=20)
    estimates = [own["mean"] for own in result.base_rate_estimates.values()]
    assert [result.base_rate, *estimates] == pytest.approx([0.3] * (1 + len(estimates)), abs=0.07)
    assert (result.group == data.group).mean() > 0.9
    if profile:
        assert result.profile["classic", "mean"].idxmax() == pytest.approx(0.3, abs=0.07)


def test_a_profiles_range_is_that_of_a_named_taxon_that_scores_low(data):
    mirrored, limits = data.assign(**-data.filter(like="x")), {"profile_high": 0.5}
    result = quick(mirrored, group="group", profile=True, comparison_samples=20, **limits)
    assert (result.profile.index.min(), result.profile.index.max()) == (0.025, 0.5)
    assert result.base_rate == pytest.approx(0.3, abs=0.07)


@pytest.mark.parametrize("sex", ["F", "M"])
def test_a_profiles_base_rate_is_not_that_of_an_unrelated_group(data, sex):
    table = data.drop(columns="group").assign(sex=["F", "M"] * (len(data) // 2))
    result = quick(table, group="sex", taxon=sex, profile=True, comparison_samples=20)
    assert result.base_rate == pytest.approx(0.3, abs=0.07)
    assert f"which is not {sex!r}" in " ".join(str(result).split())


def test_spss_labels_and_declared_missing_values(data, tmp_path):
    pyreadstat.write_sav(
        with_cells(data, "x1", [99, 99]),
        str(tmp_path / "a.sav"),
        missing_ranges={"x1": [99]},
        variable_value_labels={"group": {1: "well", 2: "ill"}},
    )
    for taxon in (None, "ill", 2):
        result = quick(tmp_path / "a.sav", group="group", taxon=taxon)
        assert result.ccfi == quick(data[2:], group="group").ccfi
        assert result.settings["taxon"] == "ill"
