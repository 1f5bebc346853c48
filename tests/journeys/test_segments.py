"""One dip is one card and one decision, in however many segments or related metrics."""

from datetime import timedelta

import pytest

from analysis.metrics import Verdict
from analysis.recall import signals
from headwater.cli.commands.catalogs import CatalogSource
from headwater.cli.commands.why import inquire
from ledger.features import episodes
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER
from sandbox.story.records import dbt_model
from tests.journeys.test_metric_sources import CALM, watching
from tests.journeys.world import buttons, words

SALES = {"name": "Sales", "file": "m.csv", "segment_column": "place", "unit": "$"}


@pytest.fixture(autouse=True)
def _small_charts(monkeypatch):
    """Keeps what would be drawn, since drawing takes most of the time."""
    drawn = []
    monkeypatch.setattr("jobs.draw_charts.chart_png", lambda panels: drawn.extend(panels) or b"\x89PNG")
    return drawn


def sell(world, *days, places=4, name="m.csv"):
    """After a calm past, each day maps places to their level, 1 being normal. Place n sells about 100 n."""
    start = world.start = getattr(world, "start", world.now.replace(hour=0))
    rows = [
        f"{start + timedelta(days=n):%F},place {place},{place * CALM[n % 7] * levels.get(place, 1):.0f}"
        for n, levels in enumerate([*[{}] * len(CALM), *days])
        for place in range(1, places + 1)
    ]
    (world.folder / name).write_text("\n".join(["day,place,sales", *rows]))
    world.now = max(world.now, start + timedelta(days=len(CALM) + len(days), hours=8))
    return world.read_metrics()


def notes(world, card):
    return [words(note).strip() for note in world.slack.messages(thread_ts=card["ts"])]


def test_a_dip_in_120_segments_is_one_card_and_one_incident(make_world, _small_charts):
    world = watching(make_world, SALES)
    [card] = sell(world, dict.fromkeys(range(1, 121), 0.5), places=120)
    assert "Sales fell in 120 segments: total $359," in words(card) and "50% below expected" in words(card)
    assert "Largest moves\nplace 120 fell to $5,940" in words(card) and "117 more in Details" in words(card)
    assert _small_charts[-1].points[-1].value == pytest.approx(359_370, abs=60)
    world.click(APPROVER, card, "Details")
    assert words(world.slack.modal(APPROVER)).count("of the fall. z = ") == 120
    world.slack.close(APPROVER)
    for asked, answer in (("why sales", "place 120 fell"), ("why Sales (place 7)", "Sales (place 7) fell")):
        assert answer in words(world.command(asked))
    assert words(world.command("history orders")).count("Sales fell in 120 segments") == 1

    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    [incident], [case] = world.incidents, world.database.query(episodes.episodes, "Sales")
    assert "Largest: place 120 fell" in incident["description"]
    assert "place" not in " ".join(case.facts.briefing(case.finding.title))
    assert signals.propose(signals.of_cases([case])).period.start == case.facts.started_at


def test_segments_join_and_recover_one_by_one_on_the_same_card(make_world):
    world, days = watching(make_world, SALES), [{1: 0.5}]
    [card] = sell(world, *days)
    assert "Sales (place 1) fell to $50, expected $" in words(card)
    days.append({1: 0.5, 3: 0.5, 4: 0.5})
    assert sell(world, *days) == []
    assert "Sales fell in 3 of 4 segments" in words(world.current(card))
    [worse] = notes(world, card)
    assert "This has got worse. Sales fell in 3 of 4 segments" in worse
    days += [{4: 0.5}] * 3
    assert sell(world, *days) == []
    partly = words(world.current(card))
    assert "1 still outside the band, 2 back in the band" in partly and "Recovered" not in partly
    assert sell(world, *days, {}, {}, {}) == [] and "Recovered" in words(world.current(card))
    [_, back] = notes(world, card)
    assert back.startswith("Sales is back in its band, in all 3 segments, since")


def test_a_dip_after_a_decision_or_a_week_later_is_news(make_world):
    world, days = watching(make_world, SALES), [{1: 0.5, 2: 0.5}]
    [card] = sell(world, *days)
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    days += [{1: 0.5, 2: 0.5, 3: 0.5}] * 7
    [second] = sell(world, *days)
    [third] = sell(world, *days, {**days[-1], 4: 0.5})
    assert "Sales (place 3) fell" in words(second) and "Sales (place 4) fell" in words(third)


def test_a_segment_that_drifted_from_the_start_joins_when_it_leaves_its_band(make_world):
    world, days = watching(make_world, {**SALES, "min_effect_percent": 20}), [{1: 0.5, 2: 0.5, 3: 0.9}] * 5
    [card] = sell(world, *days)
    assert sell(world, *days, {1: 0.5, 2: 0.5, 3: 0.5}) == []
    assert "Sales fell in 3 of 4 segments" in words(world.current(card))


def test_a_private_metrics_segments_reach_neither_outsiders_nor_datahub_nor_an_agent(make_world):
    routes = [{"channel": FINANCE_CHANNEL, "kinds": ["metric"]}]
    world = make_world(metrics=[{**SALES, "asset": "orders"}], routes=routes)
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, world.slack.bot_user_id))
    world.sweep(world.shop.catalog())
    assert sell(world, {1: 0.5, 2: 0.5}) == []
    [card] = world.slack.messages(FINANCE_CHANNEL)
    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {"cause": "unknown"})
    for question in ("why Sales", "why Sales (place 1)", "history orders"):
        said = words(world.command(question, MEMBER))
        assert "private channel" in said and "fell" not in said
    assert len(world.incidents) == 1 and "place" not in str(world.incidents)
    with CatalogSource(world.configuration, []) as source:
        why = inquire(source, source.view(), "Sales", names_segments=False)
    assert "Sales fell in 2 of 4 segments" in why.moved[0] and "place" not in str(why.moved)


def test_a_verdict_reaches_every_segment_and_is_taken_back_from_each(make_world):
    world, dip = watching(make_world, SALES), {1: 0.5, 2: 0.5, 3: 0.5}
    names = [f"Sales (place {place})" for place in range(1, 5)]

    def verdicts():
        given = world.database.query(episodes.feedback_for, names)
        return [[one.verdict for one in given[name]] for name in names]

    [card] = sell(world, dip)
    world.click(APPROVER, card, "Expected")
    world.submit(APPROVER, {"verdict": "This is the new normal"})
    assert verdicts() == [[Verdict.NEW_NORMAL]] * 3 + [[]]
    assert sell(world, dip, dip) == notes(world, card) == []
    world.click(APPROVER, world.current(card), "Correct")
    world.submit(APPROVER, {"reason": "It was a bug"})
    assert verdicts() == [[]] * 4
    assert sell(world, dip, dip, dip) == [] and "Is it an incident?" in words(world.current(card))


def test_a_restated_segment_leaves_the_card_and_the_last_one_withdraws_it(make_world):
    world = watching(make_world, SALES)
    [card] = sell(world, {1: 0.5, 2: 0.5})
    assert sell(world, {1: 0.5}, {1: 0.5}) == [] and "Sales (place 1) fell" in words(world.current(card))
    assert sell(world, {}, {}, {}) == [] and buttons(world.current(card)) == ["Details"]


def test_the_snooze_of_a_segment_hides_no_other(make_world):
    world = watching(make_world, SALES)
    sell(world)
    for place in (1, 2):
        world.command(f"snooze *{place}) for 7d")
    assert sell(world, {1: 0.5, 2: 0.5}) == []
    [card] = sell(world, {1: 0.5, 2: 0.5}, {1: 0.5, 2: 0.5, 3: 0.5})
    assert "Sales fell in 3 of 4 segments" in words(card)


def test_a_card_that_is_snoozed_for_its_segment_takes_no_others(make_world):
    world = watching(make_world, SALES)
    [card] = sell(world, {1: 0.5})
    world.click(APPROVER, card, "Snooze")
    world.submit(APPROVER, {"covers": "The metric Sales (place 1)", "length": "168"})
    [second] = sell(world, {1: 0.5}, {1: 0.5, 2: 0.5, 3: 0.5})
    assert "Sales fell in 2 of 4 segments" in words(second)


def test_metrics_share_a_card_only_with_a_common_table_and_a_common_day(make_world):
    assets = {"Orders": "orders", "Parcels": "crates", "Tickets": "tickets", "Payments": "stg_payments"}
    metrics = [{"name": name, "asset": asset, "file": f"{name}.csv"} for name, asset in assets.items()]
    crates = dbt_model("crates", {"weight": "raw_orders.items"})
    world = make_world(metrics=metrics, quiet={"max_cards": 0})
    world.sweep([*world.shop.catalog(), *dbt_model("tickets", {"id": ""}), *crates])
    start = world.now.replace(hour=0)

    def save(name, *last):
        rows = (f"{start + timedelta(days=n):%F},{value}" for n, value in enumerate([*CALM, *last]))
        (world.folder / f"{name}.csv").write_text("\n".join(["day,value", *rows]))

    def read(name, *last, minutes):
        save(name, *last)
        world.wait(minutes=minutes)
        world.restart()
        return world.read_metrics()

    for name in assets:
        save(name, 100, 100)
    world.now = start + timedelta(days=len(CALM) + 2, hours=8)
    assert world.read_metrics() == []
    [card] = read("Orders", 100, 40, minutes=1)
    assert len(read("Tickets", 100, 40, minutes=1)) == len(read("Payments", 40, 40, minutes=1)) == 1
    assert read("Parcels", 100, 40, minutes=40) == []
    shared = words(world.current(card))
    assert "2 metrics moved together" in shared and "Parcels fell" in shared
    assert "Parcels fell" in notes(world, card)[0]
