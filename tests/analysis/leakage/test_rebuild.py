from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.frames import CategoricalColumn, NumericColumn
from analysis.leakage.rebuild.inputs import (
    CollapseThresholds,
    Decisions,
    FeatureHistory,
    FeatureRecords,
    Unreadable,
    pick,
    recorded_later,
)
from analysis.leakage.rebuild.learner import split
from analysis.leakage.rebuild.retest import retest

SIZE = 600
LABELS = np.arange(SIZE) % 2
NOISE, OTHER_NOISE = np.random.default_rng(1).normal(size=(2, SIZE))
TELLING = 5.0 * LABELS + OTHER_NOISE
DECISIONS = Decisions(np.arange(SIZE), np.full(SIZE, 10), LABELS)


def history(at_times, name="f", trained_on=None):
    """One record for each entity at each of the times."""
    size = len(next(iter(at_times.values())))
    records = FeatureRecords(np.repeat(np.arange(size), len(at_times)), np.tile(list(at_times), size))
    values = NumericColumn(np.column_stack(list(at_times.values())).ravel())
    return FeatureHistory(name, records, values, None if trained_on is None else NumericColumn(trained_on))


def rebuilt(feature, decisions=DECISIONS, rule=CollapseThresholds()):  # noqa: B008
    return retest(decisions, [feature], rule).features[0]


PAIRS = st.tuples(st.integers(0, 3), st.integers(-3, 3))


@settings(deadline=None)
@given(st.lists(st.tuples(PAIRS, st.integers(0, 2)), min_size=1), st.dictionaries(PAIRS, st.integers(0, 2)))
def test_the_picks_agree_with_a_search_row_by_row(decided, recorded):
    rows = sorted(recorded)
    decisions = Decisions(*np.array([pair for pair, _ in decided]).T, np.zeros(len(decided)))
    records = FeatureRecords(*np.array(rows, dtype=np.int64).reshape(-1, 2).T)
    picks = pick(decisions, records)
    values = NumericColumn(np.array([recorded[row] for row in rows], dtype=float))
    asked = NumericColumn(np.array([value for _, value in decided], dtype=float))
    later = recorded_later(decisions, FeatureHistory("f", records, values), asked)
    excluded = set()
    for index, ((entity, time), value) in enumerate(decided):
        own = [at for at, row in enumerate(rows) if row[0] == entity]
        future = [at for at in own if rows[at][1] > time]
        assert picks.known[index] == max(set(own) - set(future), default=-1)
        assert picks.latest[index] == max(own, default=-1)
        assert later[index] == any(recorded[rows[at]] == value for at in future)
        excluded.update(future)
    assert picks.excluded == len(excluded)


def test_a_leak_is_confirmed_and_ranked_first():
    features = [
        Unreadable("broken", "Why."),
        history({5: NOISE}, "idle"),
        history({5: NOISE, 11: TELLING}, "leak"),
    ]
    steps = []
    leak, idle, broken = retest(
        DECISIONS, features, CollapseThresholds(), lambda *step: steps.append(step)
    ).features
    assert (leak.name, leak.verdict, leak.changed_values) == ("leak", "confirmed", SIZE)
    assert 0 < leak.lost[1] < leak.lost[0] < leak.lost[2]
    assert (idle.verdict, idle.lost) == ("clear_for_release", (0, 0, 0))
    assert (broken.verdict, broken.observed_auc) == ("insufficient_metadata", None)
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]


def test_a_perfect_feature_recorded_at_the_very_decision_is_clear():
    rebuild = retest(DECISIONS, [history({5: NOISE, 10: 1.0 * LABELS})], CollapseThresholds())
    assert (rebuild.features[0].verdict, rebuild.features[0].observed_auc) == ("clear_for_release", 1)
    assert "Check those times" in rebuild.remarks[-1]


@pytest.mark.parametrize(("before", "after"), [(TELLING + NOISE / 9, TELLING), (NOISE, NOISE + 1)])
def test_values_that_change_without_a_collapse_need_review(before, after):
    assert rebuilt(history({5: before, 11: after})).verdict == "needs_review"


def test_a_collapse_within_chance_confirms_nothing():
    found = rebuilt(
        history({5: OTHER_NOISE + LABELS / 2, 11: NOISE + LABELS / 1.4}), rule=CollapseThresholds(0, 1)
    )
    assert found.lost[1] < 0 < found.lost[0]
    assert (found.verdict, "chance" in found.reason) == ("needs_review", True)


def test_a_leak_through_the_mere_presence_of_a_record_is_confirmed():
    positive = np.flatnonzero(LABELS)
    found = rebuilt(
        FeatureHistory("f", FeatureRecords(positive, np.full(300, 11)), NumericColumn(np.ones(300)))
    )
    assert (found.verdict, found.changed_values, found.rebuilt_auc) == ("confirmed", 300, 0.5)
    assert "600 decisions had no record yet" in found.reason


def test_categories_are_not_taken_for_an_order():
    codes = np.column_stack([np.zeros(SIZE, int), np.where(LABELS, 1, 2 * (NOISE > 0))]).ravel()
    found = rebuilt(replace(history({5: NOISE, 11: NOISE}), values=CategoricalColumn(codes, ("a", "b", "c"))))
    assert (found.verdict, found.observed_auc) == ("confirmed", 1)


def test_a_feature_is_not_hidden_by_its_own_copy_among_the_base_features():
    decisions = replace(DECISIONS, base={"F": NumericColumn(TELLING)})
    assert rebuilt(history({5: NOISE, 11: TELLING}), decisions).verdict == "confirmed"


@pytest.mark.parametrize(
    ("trained_on", "verdict"),
    [
        (NOISE.astype(np.float32).astype(float), "clear_for_release"),
        (TELLING.astype(np.float32).astype(float), "confirmed"),
        (TELLING + 100, "needs_review"),
    ],
)
def test_the_values_trained_on_confirm_only_if_they_come_from_later_records(trained_on, verdict):
    assert rebuilt(history({5: NOISE, 11: TELLING, 12: NOISE}, trained_on=trained_on)).verdict == verdict


@pytest.mark.parametrize(
    ("control", "verdict"),
    [(1.0 - LABELS, "needs_review"), (TELLING, "needs_review"), (LABELS + NOISE, "clear_for_release")],
)
def test_a_control_that_is_really_the_label_is_not_cleared(control, verdict):
    decisions = replace(DECISIONS, control=("c", NumericColumn(control)))
    assert retest(decisions, [], CollapseThresholds()).features[0].verdict == verdict


def test_repeating_each_entitys_decision_does_not_narrow_the_interval():
    feature = history({5: NOISE, 99: TELLING})
    test = np.arange(SIZE) < 200
    once = rebuilt(feature, replace(DECISIONS, split=(~test, test)))
    entities = np.repeat(np.arange(SIZE), 9)
    nine = Decisions(
        entities, np.tile(np.arange(10, 19), SIZE), LABELS[entities], (~test[entities], test[entities])
    )
    assert rebuilt(feature, nine).lost == pytest.approx(once.lost, abs=1e-4)
    assert rebuilt(feature, nine).excluded_records == SIZE


def test_our_split_keeps_an_entity_on_one_side_and_a_rare_outcome_on_both():
    entities = np.arange(SIZE) // 3
    labels = (entities % 25 == 0).astype(int)
    train, test = split(Decisions(entities, np.arange(SIZE), labels))
    assert not set(entities[train]) & set(entities[test])
    assert (len(test), labels[test].sum(), labels[train].sum()) == (150, 6, 18)


def test_too_few_decisions_still_clear_a_feature_but_confirm_none():
    few = Decisions(np.arange(8), np.full(8, 10), LABELS[:8])
    assert rebuilt(history({5: NOISE[:8]}), few).verdict == "clear_for_release"
    assert rebuilt(history({5: NOISE[:8], 11: TELLING[:8]}), few).verdict == "insufficient_metadata"


def test_an_empty_feature_is_not_cleared():
    assert rebuilt(history({5: np.full(SIZE, np.nan)})).verdict == "insufficient_metadata"


@pytest.mark.filterwarnings("error")
def test_huge_numbers_do_not_overflow():
    huge = history({5: NOISE * 1e300, 11: TELLING * 1e300}, trained_on=TELLING * 1e300)
    assert rebuilt(huge).verdict == "confirmed"


@pytest.mark.parametrize(("between", "verdict"), [(0, "clear_for_release"), (1, "needs_review")])
def test_a_value_that_changes_after_the_decision_and_back_is_not_cleared_unseen(between, verdict):
    decisions = Decisions(np.array([0, 1]), np.array([10, 10]), np.array([0, 1]))
    records = FeatureRecords(np.array([0, 0, 0, 1]), np.array([5, 15, 25, 5]))
    feature = FeatureHistory("f", records, NumericColumn(np.array([0.0, between, 0.0, 7.0]), False))
    assert rebuilt(feature, decisions).verdict == verdict
    assert (
        rebuilt(replace(feature, trained_on=NumericColumn(np.array([0.0, 7.0]), False)), decisions).verdict
        == "clear_for_release"
    )
