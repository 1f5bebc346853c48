import numpy as np
import pytest

from analysis.errors import HeadwaterError
from analysis.frames import Frame, NumericColumn
from analysis.proxies import ProtectedGroup
from analysis.proxies.study import study
from connectors.tables.columns import TableColumn
from connectors.tables.frames import read_frame, to_frame

ROWS = 2400
CENSUS = ["AGEP", "SCHL", "MAR", "SEX", "CIT", "MIG", "MIL"]
MEMBER = (np.arange(ROWS) % 5 < 2).astype(float)


def signal(strength, seed):
    return strength * MEMBER + np.random.default_rng(seed).normal(size=ROWS)


def frame(**columns):
    columns = {"group": MEMBER, "base": signal(0.5, 0), **columns}
    return to_frame(
        [TableColumn("people", n, np.asarray(c).tolist(), range(ROWS)) for n, c in columns.items()]
    )


def run(data, features, *earlier, protected=("group",), **options):
    version, recordings = str(len(earlier) + 1), [each.recording for each in earlier]
    return study(data, version=version, protected=protected, features=features, earlier=recordings, **options)


def confirmed(proxy):
    return sorted(cause.feature for cause in proxy.causes if cause.confirmed)


@pytest.fixture(scope="module")
def first():
    return run(frame(), ["base"])


def test_public_coverage_gives_away_disability_in_the_census_and_a_random_column_does_not(shared):
    census = read_frame(shared / "data/census/acs_public_coverage.csv.gz", [*CENSUS, "DIS", "PUBCOV"])
    noise = np.random.default_rng(0).random(len(census.column("DIS").values))
    census = Frame({**census.columns, "noise": NumericColumn(noise)})
    before = run(census, CENSUS, protected=["DIS"])
    assert before.proxies == run(census, [*CENSUS, "noise"], before, protected=["DIS"]).proxies == ()
    [proxy] = run(census, [*CENSUS, "PUBCOV"], before, protected=["DIS"]).proxies
    assert (proxy.auc_before, proxy.auc) == pytest.approx((0.750, 0.799), abs=0.006)
    assert (proxy.group, proxy.paired, confirmed(proxy)) == (
        ProtectedGroup("DIS", "1", "2"),
        True,
        ["PUBCOV"],
    )


def test_a_rise_names_its_cause_as_the_caller_spells_it_is_told_once_and_a_fall_is_quiet(first):
    data, steps = frame(FLAG=signal(1, 1), noise=signal(0, 2)), []
    second = run(data, ["Base", "flag", "noise"], first, progress=lambda *step: steps.append(step))
    [proxy] = second.proxies
    assert (proxy.since, proxy.paired) == ("1", True)
    assert 0 < proxy.low < proxy.auc - proxy.auc_before < proxy.high
    assert [(cause.feature, cause.confirmed) for cause in proxy.causes] == [("flag", True), ("noise", False)]
    assert steps == [(0, 2), (1, 2), (2, 2)]
    assert run(data, ["base", "flag"], first, second).proxies == ()
    assert run(data, ["base"], first, second).proxies == ()


def test_two_new_features_that_cover_for_each_other_are_both_confirmed(first):
    data = frame(a=signal(1, 1), b=2 * signal(1, 1), noise=signal(0, 2))
    [proxy] = run(data, ["base", "a", "b", "noise"], first).proxies
    assert confirmed(proxy) == ["a", "b"]
    assert proxy.causes[0].left_out_with == ("b", "noise")
    assert proxy.causes[0].auc_without == proxy.auc_before


def test_the_cause_is_found_among_many_new_features(first):
    new = {f"n{n}": np.round(signal(n == 17, n + 1)) for n in range(20)}
    found = run(frame(**new), ["base", *new], first)
    assert confirmed(found.proxies[0]) == ["n17"]
    assert "Of 20 new features" in found.remarks[0]


def test_a_changed_definition_shows_but_confirms_no_cause(first):
    found = run(frame(base=signal(1.5, 0), noise=signal(0, 2)), ["base", "noise"], first)
    [proxy] = found.proxies
    assert (proxy.paired, confirmed(proxy), proxy.causes[0].feature) == (False, [], "base")
    assert "a definition or the population has changed" in found.remarks[0]


def test_a_feature_that_only_takes_over_from_an_emptied_one_is_quiet(first):
    assert run(frame(base=[None] * ROWS, moved=signal(0.5, 0)), ["moved"], first).proxies == ()


def test_an_empty_feature_is_remarked_on():
    assert "blank is empty" in run(frame(blank=[None] * ROWS), ["blank"]).remarks[0]


def test_where_the_old_features_are_gone_the_recorded_auc_stands_in(first):
    data = Frame({"group": NumericColumn(MEMBER), "flag": NumericColumn(signal(1.5, 1))})
    found = run(data, ["flag", "gone"], first)
    [proxy] = found.proxies
    assert (proxy.paired, proxy.auc_before) == (False, first.recording.measurements[0].auc)
    assert confirmed(proxy) == ["flag"]
    assert "lacks gone" in found.remarks[0]


def test_a_proxy_that_is_strong_from_the_start_is_reported_but_the_attribute_itself_is_left_out():
    found = run(frame(copy=MEMBER + 3), ["base", "copy", "GROUP"])
    [proxy] = found.proxies
    assert (proxy.since, proxy.auc, confirmed(proxy)) == (None, 1, ["copy"])
    assert "itself a feature" in found.remarks[0]
    assert run(frame(copy=MEMBER + 3), ["base", "copy"], found).proxies == ()
    assert run(frame(), ["group"]).recording.measurements[0].auc == 0.5


@pytest.mark.parametrize("spell", [int, "area {}".format])
def test_a_postcode_is_a_proxy_though_its_order_means_nothing(spell):
    random = np.random.default_rng(1)
    areas = random.permutation(300)[(random.integers(0, 150, ROWS) + 150 * MEMBER).astype(int)]
    assert run(frame(area=[spell(area) for area in areas]), ["area"]).proxies[0].auc > 0.95
    assert run(frame(area=[spell(area) for area in random.permutation(areas)]), ["area"]).proxies == ()


def test_the_order_of_rows_and_features_changes_nothing():
    columns = {"group": MEMBER, "base": signal(1, 0), "kind": np.where(signal(1, 1) > 0, "a", "b")}
    order = np.random.default_rng(0).permutation(ROWS)
    shuffled = frame(**{name: cells[order] for name, cells in columns.items()})
    one, other = run(frame(**columns), ["base", "kind"]), run(shuffled, ["kind", "base"])
    assert one.recording.measurements == other.recording.measurements


def test_bands_and_the_reference_group_stay_as_they_were_first_recorded():
    ages = 18 + np.arange(ROWS) % 60
    young = run(frame(age=ages), ["base"], protected=["age"])
    older = run(frame(age=ages + 9), ["base"], young, protected=["AGE"])
    groups = [each.group for each in young.recording.measurements]
    assert {"under 33", "62 and over"} <= {groups[0].against, *(group.name for group in groups)}
    assert [each.group for each in older.recording.measurements] == groups


def test_small_groups_are_named_and_a_rare_value_is_not():
    data = frame(faith=["Jedi of Elm Street"] + ["Small"] * 20 + ["None"] * 379 + ["Large"] * 2000)
    found = run(data, ["base"], protected=["faith"], reference={"FAITH": "none"})
    assert [each.group for each in found.recording.measurements] == [ProtectedGroup("faith", "Large", "None")]
    assert [group.name for group in found.recording.too_small] == ["Small", "rare values"]
    assert "Jedi" not in repr(found)


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        ([f"secret{n}@example.com" for n in range(ROWS)], "an id or free text"),
        ([f"secret {n % 100}" for n in range(ROWS)], "an id or free text"),
        (range(77000, 77000 + ROWS), "an id or free text"),
        (["1977-01-31"] * ROWS, "holds dates"),
        ([""] * ROWS, "is empty"),
        (["77 kg", "77 km"] * (ROWS // 2), "mixes units"),
    ],
)
def test_a_protected_column_that_holds_no_groups_is_refused_without_quoting_it(cells, problem):
    with pytest.raises(HeadwaterError, match=problem) as refusal:
        run(frame(group=cells), ["base"])
    assert "secret" not in str(refusal.value) and "77" not in str(refusal.value)


@pytest.mark.parametrize(
    ("features", "options", "problem"),
    [
        (["gone"], {}, "none of the features"),
        (["base"], {"protected": ["gruop"]}, "Did you mean 'group'"),
        (["base"], {"reference": {"group": "7"}}, "is absent"),
        (["base"], {"reference": {"base": "1"}}, "is not protected"),
    ],
)
def test_a_request_that_does_not_fit_the_data_is_refused(features, options, problem):
    with pytest.raises(HeadwaterError, match=problem):
        run(frame(), features, **options)
