"""What the watch makes of a source whose past changes."""

import random
from datetime import timedelta

import pytest

from analysis.findings import State
from analysis.summaries.briefing import evidence
from jobs.prune import Prune
from tests.watched import HOUR, Watched

ALL = "70 closed days were restated: −40%"
SINCE = range(49, 999)


@pytest.fixture
def shop(tmp_path):
    return Watched(tmp_path).read()


@pytest.mark.parametrize(
    ("factor", "periods", "summary"),
    [
        (0.6, None, ALL),
        (0.95, None, "70 closed days were restated: −5%"),
        (0, None, "70 closed days were restated: −100%"),
        (0.6, SINCE, "21 closed days were restated: −40%"),
        (1.3, range(56, 999), "14 closed days were restated: +30%"),
        (0.6, range(30), "30 closed days were restated: −40%"),
        (0, range(65, 70), "5 closed days were restated: −100%"),
        (None, range(11, 69, 2), "29 closed days were restated: −100%"),
        (None, range(40), "40 closed days were restated: −100%"),
        (None, range(60, 999), "10 closed days were restated: −100%"),
    ],
)
def test_a_restatement_is_one_card_which_its_repair_closes(shop, factor, periods, summary):
    shop.rebuild(factor, periods).pass_periods(3)
    assert shop.told == [("open", summary)] and "no_data" not in shop.outages
    shop.rebuild().pass_periods(2)
    assert shop.told == [("withdrawn", summary)]


@pytest.mark.parametrize("periods", [None, SINCE])
def test_a_collapse_after_a_restatement_still_alerts(shop, periods):
    shop.rebuild(0.6, periods).pass_periods(2)
    shop.pass_periods(times=0.05)
    assert [state for state, _ in shop.told] == ["open", "open"] and len(shop.episodes) == 1


def test_a_step_that_the_detector_notices_late_is_no_second_card(tmp_path):
    shop = Watched(tmp_path, noise=0.15).read()
    shop.rebuild(0.6, range(67, 999)).pass_periods(8)
    assert shop.told == [("open", "3 closed days were restated: −40%")]


def test_new_days_at_the_accepted_level_are_no_episode(shop):
    shop.rebuild(0.6, range(70)).pass_periods(4)
    assert shop.told == [("open", ALL)]


def test_an_episode_that_was_open_before_keeps_its_card(shop):
    shop.pass_periods(times=0.3)
    shop.rebuild(0.6)
    assert shop.told == [("open", "71 closed days were restated: −40%"), ("open", "episode")]


def test_fixing_the_days_of_an_episode_is_no_restatement(shop):
    shop.rebuild(0.4, range(70, 999)).pass_periods(6)
    assert shop.rebuild().told == [("withdrawn", "episode")]


@pytest.mark.parametrize(("factor", "days"), [(0.6, 4), (0, 4), (0.6, 31)])
def test_a_rolling_window_makes_no_step_and_no_false_repair(shop, days, factor):
    shop.window = 30
    shop.options["definition"] = "the last 30 days"
    shop.read().rebuild(factor).pass_periods(days)
    [(state, summary)] = shop.told
    assert state == "open" and summary.startswith("30 closed days")
    shop.rebuild().pass_periods(2)
    assert [state for state, _ in shop.told] == ["withdrawn"]


def test_a_window_that_cuts_through_its_oldest_day_is_repaired_all_the_same(tmp_path):
    shop, factor = Watched(tmp_path), 1
    shop.window, shop.rule = 30, lambda n, value, _: value * factor * (0.3 if n == len(shop) - 30 else 1)
    shop.read().pass_periods(10)
    factor = 0.6
    shop.pass_periods(3)
    factor = 1
    shop.pass_periods(2)
    assert shop.told == [("withdrawn", "28 closed days were restated: −40%")]


LATE_CORRECTIONS = {
    "filling up": lambda age, n, dice: (0.5, 0.75, 0.9, 0.97, 1)[min(age, 4)],
    "attribution": lambda age, n, dice: 1 - 0.5 * 0.85**age,
    "refunds": lambda age, n, dice: 1 - 0.004 * min(age, 30),
    "cancellations": lambda age, n, dice: 1 + 0.06 * max(0, 7 - age),
    "sampling": lambda age, n, dice: dice.gauss(1, 0.03),
    "exchange rate": lambda age, n, dice: 1 + 0.02 * ((age + n) % 2),
    "one day backfilled": lambda age, n, dice: 0.1 if n == 30 and age < 32 else 1,
}


@pytest.mark.parametrize("name", LATE_CORRECTIONS)
def test_ordinary_late_corrections_are_no_restatement_and_hide_none(tmp_path, name):
    shop, dice, factor = Watched(tmp_path), random.Random(1), 1
    shop.rule = lambda n, value, _: value * factor * LATE_CORRECTIONS[name](len(shop) - 1 - n, n, dice)
    shop.read().pass_periods(4)
    shop.grow(6)  # The bot was down.
    shop.pass_periods(2)
    assert shop.restatements == []
    factor = 0.6
    shop.pass_periods(3)
    assert [case.state for case in shop.restatements] == [State.OPEN]
    factor = 1
    shop.pass_periods(2)
    assert [case.state for case in shop.restatements] == [State.WITHDRAWN]


def test_what_a_metric_usually_does_is_learnt(tmp_path):
    def told_after(usual):
        (folder := tmp_path / str(usual)).mkdir()
        shop = Watched(folder).read()
        for number, size in enumerate([usual] * 3 + [0.25]):
            for n in range(8 * number, 8 * number + 6):
                shop.values[""][n] *= 1 + size
            shop.read()
        return len(shop.restatements)

    assert (told_after(0), told_after(0.12)) == (1, 0)


def test_small_corrections_that_add_up_are_told_once(shop):
    for day in range(1, 16):
        shop.grow()
        shop.rebuild(0.99**day)
        assert len(shop.told) == (day >= 11)
    assert [state for state, _ in shop.rebuild().told] == ["withdrawn"]


def test_a_second_restatement_and_a_partial_repair_show_the_net_change(shop):
    shop.rebuild(0.6).pass_periods(2)
    assert shop.rebuild(0.3).told == [("open", "70 closed days were restated: −70%")]
    assert shop.rebuild(0.3, range(20)).told == [("open", "20 closed days were restated: −70%")]
    assert shop.rebuild(0.3, range(5, 7)).told == [("open", "2 closed days were restated: −70%")]
    assert [state for state, _ in shop.rebuild().told] == ["withdrawn"]


@pytest.mark.parametrize(("periods", "days"), [(None, 72), (SINCE, 23)])
def test_expected_accepts_the_new_history_and_the_old_one_is_then_news(shop, periods, days):
    shop.decide(shop.rebuild(0.6, periods).restatements[0], State.EXPECTED)
    shop.pass_periods(2)
    assert len(shop.told) == 1
    assert shop.rebuild().told[1:] == [("open", f"{days} closed days were restated: +67%")]


def test_after_an_undo_the_earlier_history_is_the_accepted_one_again(shop):
    [case] = shop.rebuild(0.6).restatements
    shop.decide(case, State.EXPECTED)
    shop.rebuild(0.3)
    shop.decide(case, State.CORRECTED)
    assert [state for state, _ in shop.read().told] == ["open", "withdrawn"]
    assert shop.told[0][1] == "70 closed days were restated: −70%"
    assert [state for state, _ in shop.rebuild().told] == ["withdrawn", "withdrawn"]


def test_a_false_alarm_quiets_restatements_of_its_size_only(shop):
    shop.decide(shop.rebuild(0.93).restatements[0], State.FALSE_ALARM)
    assert len(shop.rebuild().told) == 1
    assert shop.rebuild(0.6).told[1:] == [("open", ALL)]


def test_a_confirmed_restatement_that_gets_worse_is_news_and_one_repair_ends_both(shop):
    shop.decide(shop.rebuild(0.6).restatements[0], State.CONFIRMED)
    assert shop.rebuild(0.3).told == [("confirmed", ALL), ("open", "70 closed days were restated: −50%")]
    first, second = shop.rebuild().restatements
    assert first.facts.repaired_at and second.state is State.WITHDRAWN


def test_many_segments_are_one_card_that_ranks_them_and_tells_a_language_model_no_name(tmp_path):
    shop = Watched(tmp_path, 30, [f"Store {n}" for n in range(30)])
    shop.values["Store 7"] = [5 * value for value in shop.values["Store 7"]]
    [case] = shop.read().rebuild(0.6).restatements
    told = case.facts.restatement
    assert shop.told == [("open", "30 closed days were restated: −40%")] and told.segments_restated == 30
    assert (told.segments[0].name, round(told.segments[0].share, 2)) == ("Store 7", 0.15)
    assert "Store" not in evidence(case.finding) + case.finding.title and "−40%" in evidence(case.finding)


def test_a_segment_that_vanishes_is_restated(tmp_path):
    shop = Watched(tmp_path, 30, "abc").read()
    shop.rebuild(None, segments="b").pass_periods(2)
    assert shop.told == [("open", "30 closed days were restated in 1 of 3 segments: −100%")]
    assert [state for state, _ in shop.rebuild().told] == ["withdrawn"]


def test_a_renamed_segment_is_told_as_no_change_in_total(tmp_path):
    shop = Watched(tmp_path, 20, "ab").read()
    shop.values["c"] = shop.values.pop("b")
    assert shop.read().told[0][1].endswith("in 2 of 3 segments: up and down, with little change in total")


def test_orders_that_move_between_small_segments_are_no_restatement(tmp_path):
    shop, dice = Watched(tmp_path, 60, "abcdefgh"), random.Random(2)
    shop.values = {name: [float(dice.randint(0, 4)) for _ in range(60)] for name in shop.values}
    for _ in range(6):
        shop.read()
        source, target = dice.sample(sorted(shop.values), 2)
        for n in (n for n in dice.sample(range(60), 5) if shop.values[source][n]):
            shop.values[source][n] -= 1
            shop.values[target][n] += 1
    assert shop.read().restatements == []


@pytest.mark.parametrize(
    ("step", "periods", "summary"),
    [(HOUR, 240, "240 closed hours"), (timedelta(weeks=1), 30, "30 closed weeks")],
)
def test_other_periods_are_restated_too_but_not_by_one_backfill(tmp_path, step, periods, summary):
    shop = Watched(tmp_path, periods, step=step).read()
    assert shop.rebuild(3, range(10, 34) if step == HOUR else [10]).restatements == []
    assert shop.rebuild().rebuild(0.6).told == [("open", f"{summary} were restated: −40%")]


def test_a_change_of_the_metrics_own_definition_is_none_and_closes_an_open_card(shop):
    shop.options["definition"] = "net of tax"
    assert shop.rebuild(0.8).told == []
    shop.rebuild(0.4).options["definition"] = "in cents"
    shop.rebuild(100).pass_periods(2)
    assert [state for state, _ in shop.told] == ["withdrawn"]


def test_measurements_are_never_restated(tmp_path):
    assert Watched(tmp_path, can_be_restated=False).read().rebuild(0.6).told == []


def test_pruned_days_are_not_counted_and_leave_no_step(tmp_path):
    shop = Watched(tmp_path, 160).read()
    prune = Prune(shop.database, [shop.metric], 1, 14, lambda: shop.now, pause_seconds=0)
    prune.run()
    shop.rebuild(0.6).pass_periods(2)
    prune.run()
    assert shop.read().told == [("open", "100 closed days were restated: −40%")]
    assert [state for state, _ in shop.rebuild().told] == ["withdrawn"]


@pytest.mark.parametrize("days", [1, 2, 3])
@pytest.mark.parametrize("factor", [0, 0.5])
def test_the_newest_days_cut_after_they_were_scored_are_one_card(shop, days, factor):
    shop.rebuild(factor, range(70 - days, 999)).pass_periods(2)
    assert [state for state, _ in shop.told] == ["open"]


@pytest.mark.parametrize("later", [1.35, 1.5])
def test_a_rise_that_the_detector_notices_late_is_no_second_card(tmp_path, later):
    shop = Watched(tmp_path, noise=0.15)
    shop.values[""][-3:] = [19_000] * 3
    shop.read().rebuild(1.5, range(67, 999))
    shop.values[""] += [24_000 * later, 16_000, 16_000]
    assert shop.read().told == [("open", "3 closed days were restated: +50%")]


@pytest.mark.parametrize(("segments", "restated"), [("a", "a"), ("ab", "b")])
def test_a_collapse_that_comes_with_a_smaller_restatement_has_its_own_card(tmp_path, segments, restated):
    shop = Watched(tmp_path, segments=segments).read()
    shop.values["a"][-1] = 0
    shop.rebuild(0.9, segments=restated)
    assert len(shop.restatements) == 1 and [case.facts.episode.value for case in shop.episodes] == [0]


@pytest.mark.parametrize("outcome", [State.OPEN, State.CONFIRMED])
def test_a_fault_that_spreads_to_the_history_has_not_recovered_until_that_is_accepted(shop, outcome):
    shop.rebuild(0.5, range(70, 999)).pass_periods(2)
    if outcome is State.CONFIRMED:
        shop.decide(shop.episodes[0], outcome)
    shop.rebuild(0.5).pass_periods(1)
    assert [(case.state, case.facts.ended_at) for case in shop.episodes] == [(outcome, None)]
    shop.decide(shop.restatements[0], State.EXPECTED)
    [case] = shop.read().episodes
    assert case.state is State.WITHDRAWN if outcome is State.OPEN else case.facts.retracted


def test_fixing_the_days_of_an_episode_that_has_settled_is_no_restatement(shop):
    shop.rebuild(0.6, range(70, 999)).pass_periods(2)
    shop.grow(55)
    assert shop.read().episodes[0].facts.episode.settled
    assert shop.rebuild().told == [("withdrawn", "episode")]


@pytest.mark.parametrize(("factor", "days"), [(0, [30]), (0, [40, 41]), (None, [65, 66])])
def test_days_that_are_wiped_out_and_get_no_episode_are_a_restatement(shop, factor, days):
    [(state, summary)] = shop.rebuild(factor, days).told
    assert state == "open" and summary.startswith(f"{len(days)} closed day")
    assert shop.rebuild().told == [("withdrawn", summary)]


@pytest.mark.parametrize("counts", [(0, 0, 1), (None, None, 1), (1, 1, 1, 2), (1, 2, 3, 4)])
def test_a_small_count_may_lose_a_day(tmp_path, counts):
    shop, dice = Watched(tmp_path), random.Random(1)
    shop.values[""] = [2 if n == 30 else dice.choice(counts) for n in range(70)]
    assert shop.read().rebuild(None, [30]).restatements == []


@pytest.mark.parametrize(("dismissed", "then"), [(1.3, 0.65), (0.15, 0)])
def test_a_false_alarm_quiets_no_deeper_fall(shop, dismissed, then):
    shop.decide(shop.rebuild(dismissed).restatements[0], State.FALSE_ALARM)
    assert [case.state for case in shop.rebuild(dismissed * then).restatements][1:] == [State.OPEN]
