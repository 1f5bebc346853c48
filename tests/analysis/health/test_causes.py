"""One cause makes one card, and a feed that stops makes one notice."""

from itertools import accumulate

import pytest

from analysis.health import DAY, HOUR, MINUTE
from tests.analysis.health.tables import counts, loads, results, states, time, titles

NIGHT = time("2026-04-06T03:00")
PAST = [NIGHT - n * DAY for n in range(21, 0, -1)]
ALL = [*PAST, NIGHT, NIGHT + DAY, NIGHT + 2 * DAY]
ALIVE = loads("other", range(PAST[0], ALL[-1] + DAY, 6 * HOUR))


def after(times, minutes):
    return [at + minutes * MINUTE for at in times]


def told(observed, days=1, **options):
    return titles(observed, NIGHT - HOUR, NIGHT + days * DAY - HOUR, **options)


def test_forty_tables_that_wait_for_a_source_are_on_its_card_though_they_are_overdue_first():
    # The source's times vary, so it is allowed longer than the tables that follow by the clock.
    source = loads("t", [at + (n * 37 % 5) * 30 * MINUTE for n, at in enumerate(PAST)])
    followers = [each for n in range(40) for each in loads(f"f{n}", after(PAST, 150))]
    edges = [("t" if n < 3 else f"f{n // 3}", f"f{n}") for n in range(40)]
    assert told([*source, *followers, *ALIVE], edges=edges) == ["t is late"]
    summary = states([*source, *followers, *ALIVE], NIGHT + 20 * HOUR, "f39", edges=edges)[
        "freshness"
    ].summary
    assert summary.endswith("The cause: t is late.")


def test_a_follower_that_stays_late_after_its_source_is_back_gets_its_own_card():
    observed = [*loads("t", [*PAST, NIGHT + 6 * HOUR, *ALL[-2:]]), *loads("f", after(PAST, 30)), *ALIVE]
    assert told(observed, 1, edges=[("t", "f")]) == ["t is late"]
    assert told(observed, 3, edges=[("t", "f")]) == ["t is late", "f is late"]


def test_a_table_that_has_loaded_since_its_source_stopped_is_its_own_cause():
    observed = [*loads("t", PAST), *loads("f", after(ALL[:-1], 30)), *ALIVE]
    assert told(observed, 3, edges=[("t", "f")]) == ["t is late", "f is late"]


def test_late_tables_in_a_cycle_have_one_card():
    observed = [*loads("t", PAST), *loads("f", after(PAST, 30)), *ALIVE]
    assert told(observed, edges=[("t", "f"), ("f", "t")]) == ["t is late"]


def growing(name, last_share, minutes, spread=0.0):
    sizes = [10_000 * (1 + spread * (n * 7 % 5 - 2)) for n in range(len(PAST))] + [10_000 * last_share]
    return counts(name, zip(after([*PAST, NIGHT], minutes), accumulate(sizes), strict=True))


def test_a_source_too_noisy_to_alert_is_still_named_when_the_tables_built_from_it_are_short():
    source, edges = growing("t", 0.6, 0, spread=0.12), [("t", "f"), ("t", "g")]
    assert told(source) == []
    [title] = told([*source, *growing("f", 0.6, 10), *growing("g", 0.6, 10)], edges=edges)
    assert title.startswith("t was")


def test_a_source_that_is_a_little_short_is_not_blamed_for_an_empty_load():
    source, follower = growing("t", 0.7, 0, spread=0.12), growing("f", 0.01, 10)
    assert told([*source, *follower], edges=[("t", "f")]) == ["f was 99% short"]


def test_a_source_that_is_further_off_than_its_followers_is_named_though_it_is_inside_its_band():
    source, edges = growing("t", 0.3, 0, spread=0.25), [("t", "f"), ("t", "g")]
    assert told(source) == []
    [title] = told([*source, *growing("f", 0.6, 10), *growing("g", 0.6, 10)], edges=edges)
    assert title == "t was 70% short"  # The night before, it was 50% short by chance.


def test_a_source_that_stays_dead_for_weeks_gives_its_empty_followers_no_cards():
    times = after([*PAST, *(NIGHT + n * DAY for n in range(20))], 30)
    sizes = accumulate([10_000] * len(PAST) + [0] * 20)
    follower = [*loads("f", times), *counts("f", zip(times, sizes, strict=True))]
    assert told([*loads("t", PAST), *follower], 18, edges=[("t", "f")]) == ["t is late"]


def test_a_late_load_that_then_comes_short_is_a_second_card():
    times = [*PAST, NIGHT + 6 * HOUR]
    sizes = accumulate([10_000] * len(PAST) + [4_000])
    observed = [*loads("t", times), *counts("t", zip(times, sizes, strict=True)), *ALIVE]
    assert told(observed) == ["t is late", "t was 60% short"]


def sources(number, times, reported=lambda at: at):
    return [each for n in range(number) for each in loads(f"s{n}", after(times, 7 * n), reported)]


@pytest.mark.parametrize("number", [6, 40])
def test_a_feed_that_stops_and_loses_a_night_is_one_notice(number):
    observed = sources(number, [*PAST, *ALL[-2:]])
    assert told(observed, 3) == ["notice"]
    check = states(observed, NIGHT + 20 * HOUR, "s0")["freshness"]
    assert check.state == "unknown" and "No operations came from snowflake since" in check.summary


def test_a_lost_fridays_load_is_not_late_after_a_holiday_monday():
    friday = time("2026-05-22T22:00")  # Memorial Day follows.
    days = [friday + n * DAY for n in range(-35, 7) if (4 + n) % 7 < 5 and n not in (0, 3)]
    other = loads("other", [at for at in range(days[0], days[-1], HOUR) if not 0 <= at - friday < 9 * HOUR])
    assert titles([*sources(6, days), *other], friday - DAY, friday + 5 * DAY) == ["notice"]


def test_hourly_tables_wait_for_a_third_to_show_that_their_feed_has_stopped():
    hours = range(PAST[0], NIGHT, HOUR)
    assert told([*sources(2, hours), *loads("t", after(PAST, 100))]) == ["notice"]


def test_a_feed_that_catches_up_shows_the_one_load_that_really_did_not_happen():
    back = NIGHT + 14 * HOUR
    observed = sources(12, [*PAST, NIGHT], lambda at: back if at >= NIGHT else at) + loads("t", PAST)
    assert told(observed) == ["notice", "t is late"]


def test_sources_that_are_late_while_their_feed_reports_are_cards():
    assert sorted(told(sources(3, PAST) + loads("other", range(PAST[0], ALL[-1], HOUR)))) == [
        f"s{n} is late" for n in range(3)
    ]


def runs(pattern):
    return results(
        "t", "unique", [(NIGHT + (n + 1 - len(pattern)) * DAY, c == ".") for n, c in enumerate(pattern)]
    )


@pytest.mark.parametrize(
    ("pattern", "state", "is_news"),
    [
        ("......", "ok", False),
        (".....x", "failing", True),
        ("xxxxxx", "ok", False),
        ("x", "failing", False),
        ("xxx..x", "failing", True),
        (".x.x..x..x", "failing", False),
        (".x.x..x..xxx", "failing", True),
    ],
)
def test_a_test_is_news_when_it_starts_to_fail_unless_it_always_or_often_does(pattern, state, is_news):
    assert states(runs(pattern), NIGHT + HOUR)["tests"].state == state
    assert titles(runs(pattern), NIGHT, NIGHT + HOUR) == ["1 test on t started to fail"] * is_news


def test_tests_that_no_longer_run_are_unknown():
    assert states(runs("......"), NIGHT + 9 * DAY)["tests"].state == "unknown"


def test_the_tests_of_one_run_share_a_card_with_the_models_that_the_build_skipped():
    other = results("t", "not_null", [(at + MINUTE, at < NIGHT) for at in [*PAST, NIGHT]])
    observed = [*runs(".....x"), *other, *loads("f", after(PAST, 5)), *ALIVE]
    assert titles(observed, NIGHT + 5 * MINUTE, NIGHT + 20 * HOUR, edges=[("t", "f")]) == [
        "2 tests on t started to fail"
    ]


def test_the_sources_of_one_loader_get_cards_once_the_feed_shows_that_it_works():
    observed = sources(8, PAST) + loads("mart", after(ALL, 300))
    assert sorted(told(observed)) == ["notice", *(f"s{n} is late" for n in range(8))]


def test_a_failing_test_does_not_explain_a_table_whose_own_upstream_was_built():
    observed = [*runs(".....x"), *loads("middle", after(ALL, 5)), *loads("f", after(PAST, 10)), *ALIVE]
    assert told(observed, edges=[("t", "middle"), ("middle", "f")])[1:] == ["f is late"]


def test_a_test_that_can_no_longer_be_run_is_unknown():
    check = states(runs(".....") + results("t", "unique", [(NIGHT + DAY, None)]), NIGHT + DAY)["tests"]
    assert check.state == "unknown" and "could not be run" in check.summary
