"""Late loads, short loads and failing tests, from DataHub's time series to one card and its decision."""

import json
import random
from datetime import UTC, date, datetime, timedelta

import pytest

from sandbox.datahub.access import AccessPolicy
from sandbox.slack import APPROVER, FINANCE_CHANNEL, MEMBER
from sandbox.story.records import dashboard, dbt_model, entity, operation, profile, table
from tests.commands import headwater
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.test_private_channels import BOT
from tests.journeys.world import buttons, words

DAY, HOUR, MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
NIGHT = datetime(2026, 3, 2, 3, tzinfo=UTC)  # The last before the world's present.
CHAIN = ("raw_payments", "stg_payments", "orders")


def millis(at):
    return int(at.timestamp() * 1000)


class Nights:
    """Nightly loads of the shop's payments, and of its customers an hour later."""

    def __init__(self):
        self.counts, self.dice = dict.fromkeys(CHAIN, 500_000), random.Random(1)

    def payments(self, at, share=1.0):
        records = []
        for place, name in enumerate(CHAIN):
            self.counts[name] += round(10_000 * share * self.dice.gauss(1, 0.002))
            then = at + 10 * place * MINUTE
            records += [*operation(name, then), *profile(name, then + MINUTE, self.counts[name])]
        return records

    def past(self):
        days = [NIGHT - ago * DAY for ago in range(21, -1, -1)]
        others = (operation("raw_customers", NIGHT + HOUR + n * DAY) for n in range(-21, 9))
        return [record for records in (*map(self.payments, days), *others) for record in records]


def loading(make_world, **settings):
    world, nights = make_world(**settings), Nights()
    world.sweep(world.shop.catalog())
    assert world.watch_health(nights.past()) == []
    return world, nights


def at(world, time, records=None):
    world.now = time
    return world.watch_health(records)


def last_reply(world, card):
    return words(world.slack.messages(card["channel"], card["ts"])[-1])


def test_a_late_source_has_one_card_that_is_confirmed_recovers_and_suggests_a_recall(make_world):
    world, nights = loading(make_world)
    assert at(world, NIGHT + DAY + 2 * HOUR) == []
    [card] = at(world, NIGHT + DAY + 5 * HOUR)
    assert "High · raw_payments is late" in words(card) and "churn_3" in words(card)
    assert "Stale because of it: stg_payments, orders" in words(card)
    assert buttons(card) == ["Confirm", "Expected", "False alarm", "Snooze", "Details"]
    world.restart()
    assert at(world, world.now + HOUR) == [] and world.our_writes == []

    world.click(APPROVER, card, "Confirm")
    world.submit(APPROVER, {})
    assert [(one["type"], one["title"]) for one in world.incidents] == [("FRESHNESS", "raw_payments is late")]
    at(world, world.now + HOUR, nights.payments(world.now))
    assert "Recovered: raw_payments loaded" in last_reply(world, card) and "Resolve" in last_reply(
        world, card
    )
    world.click(APPROVER, world.current(card), "Start a recall")
    form = json.dumps(world.slack.modal(APPROVER))
    assert '"initial_date": "2026-03-03"' in form and "raw_payments is late, at 2026-03-03 03:00" in form

    [again] = at(world, NIGHT + 2 * DAY + 14 * HOUR)
    assert "Earlier alerts of this kind on it: 1 confirmed incident" in words(again)


def test_a_short_load_is_the_suspect_of_a_metrics_drop_and_can_be_named_as_its_cause(make_world):
    world, nights = loading(make_world, metrics=[REVENUE])
    for days_ago in range(45, 0, -1):
        world.shop.trade(date(2026, 3, 2) - timedelta(days=days_ago))
    assert world.read_metrics() == []
    world.shop.smallest_payment = 50
    world.shop.trade(date(2026, 3, 2))
    world.now = NIGHT + DAY + 4 * HOUR
    [drop] = world.read_metrics()
    assert "Suspects: no recent change upstream" in words(drop)

    [card] = world.watch_health(nights.payments(NIGHT + DAY, 0.45))
    assert "raw_payments was 55% short" in words(card) and "Can move 1 metric: Revenue" in words(card)
    assert "Affected because of it: stg_payments (5" in words(card)
    assert "raw_payments was 55% short that day (2 hops upstream)" in words(world.current(drop))
    assert "Suspect: raw_payments was 55% short that day" in words(world.command("why Revenue"))

    world.click(APPROVER, world.current(drop), "Confirm")
    cause = next(block for block in world.slack.modal(APPROVER)["blocks"] if block.get("block_id") == "cause")
    world.submit(APPROVER, {"cause": cause["element"]["options"][0]["value"]})
    assert "Cause: raw_payments was 55% short that day" in world.incidents[0]["description"]
    assert world.entries("decision")[0]["cause_fault"].startswith("volume-")


def test_a_fault_that_went_to_a_private_channel_is_veiled_on_cards_and_in_why(make_world):
    world, nights = loading(make_world, routes=[{"channel": FINANCE_CHANNEL, "kinds": ["volume"]}])
    world.slack.make_private(FINANCE_CHANNEL, (APPROVER, BOT))
    at(world, NIGHT + DAY + HOUR, nights.payments(NIGHT + DAY, 0.45))
    [card] = world.slack.messages(FINANCE_CHANNEL)
    assert "55% short" in words(card)
    [late] = at(world, NIGHT + 2 * DAY + 5 * HOUR)
    assert "raw_payments is late" in words(late) and "55%" not in words(late)
    answer = words(world.command("why orders", MEMBER))
    assert "raw_payments: a fault that went to a private channel" in answer and "55%" not in answer


def test_a_false_alarm_teaches_the_table_its_delay_until_it_is_taken_back(make_world):
    world, nights = loading(make_world)
    [card] = at(world, NIGHT + DAY + 5 * HOUR)
    world.click(APPROVER, card, "False alarm")
    world.submit(APPROVER, {"reason": "It is slow on Tuesdays"})
    assert "A delay of this length will no longer alert" in words(world.current(card))
    at(world, world.now + HOUR, nights.payments(world.now))
    at(world, NIGHT + 2 * DAY + HOUR, nights.payments(NIGHT + 2 * DAY))
    assert at(world, NIGHT + 3 * DAY + 5 * HOUR) == []
    world.click(APPROVER, world.current(card), "Correct")
    world.submit(APPROVER, {"reason": "It was a fault after all"})
    assert any("raw_payments is late" in words(posted) for posted in world.watch_health())


def test_a_load_that_datahub_hears_of_late_withdraws_its_card(make_world):
    world, _ = loading(make_world, health={"checks": ["freshness"], "names": ["raw_*"]})
    [card] = at(world, NIGHT + DAY + 5 * HOUR)
    assert "Stale because" not in words(card)
    at(world, world.now + HOUR, operation("raw_payments", NIGHT + DAY, world.now))
    assert "Withdrawn: DataHub has since heard of the load" in words(world.current(card))


def test_an_ingestion_that_stops_is_one_notice_and_its_return_makes_no_card(make_world):
    world, names = make_world(), [f"source_{n}" for n in range(12)]
    tables = [record for name in names for record in dbt_model(name, {"id": ""})]
    world.sweep([*tables, *dashboard("All", {name: (name, ["id"]) for name in names})])

    def night(days):
        return [
            r for n, name in enumerate(names) for r in operation(name, NIGHT + days * DAY + 20 * n * MINUTE)
        ]

    assert world.watch_health([record for days in range(-10, 1) for record in night(days)]) == []
    [notice] = [post for hours in range(26, 40) for post in at(world, NIGHT + hours * HOUR)]
    assert "The ingestion from postgres seems to have stopped" in words(
        notice
    ) and "12 watched tables" in words(notice)
    assert "Not fully watched: The ingestion from postgres" in words(home(world))
    world.load(night(2))
    [back] = [post for hours in range(48, 60) for post in at(world, NIGHT + hours * HOUR)]
    assert "The ingestion from postgres is reporting again" in words(back)


def home(world):
    assert world.slack.open_home(APPROVER).ok
    world.deliver()
    return world.slack.home(APPROVER)


def result(name, when, passed):
    urn, subject = f"urn:li:assertion:{name}", table("orders", "dbt")
    info = {"type": "CUSTOM", "customAssertion": {"type": "dbt", "entity": subject}}
    info["customProperties"] = {"dbt_unique_id": f"test.shop.{name}.1a2b"}
    event = {"timestampMillis": millis(when), "runId": "1", "asserteeUrn": subject, "assertionUrn": urn}
    event |= {"status": "COMPLETE", "result": {"type": "SUCCESS" if passed else "FAILURE"}}
    return entity(urn, assertionInfo=info, assertionRunEvent=event)


def test_a_test_that_starts_to_fail_is_news_though_it_is_ingested_hours_later(make_world):
    world = make_world()
    past = [
        result(name, NIGHT - n * DAY, name == "unique_id")
        for n in range(7)
        for name in ("unique_id", "known")
    ]
    world.sweep([*world.shop.catalog(), *(record for records in past for record in records)])
    assert world.watch_health() == []
    # Another tool's results come at once, and move the reading past the time of dbt's.
    for hours in (28, 29, 30):
        assert at(world, NIGHT + hours * HOUR, result("prompt", NIGHT + hours * HOUR, True)) == []
    failures = [*result("unique_id", NIGHT + DAY, False), *result("known", NIGHT + DAY, False)]
    [card] = at(world, world.now + HOUR, failures)
    assert "1 test on orders started to fail" in words(card) and "has failed unique_id since" in words(card)
    at(world, NIGHT + 2 * DAY, result("unique_id", NIGHT + 2 * DAY, True))
    assert "Recovered: orders passed again" in last_reply(world, card)


def test_a_test_that_fails_after_a_short_load_is_told_on_the_loads_card(make_world):
    world, nights = loading(make_world)
    world.watch_health([record for n in range(7) for record in result("unique_id", NIGHT - n * DAY, True)])
    [card] = at(world, NIGHT + DAY + HOUR, nights.payments(NIGHT + DAY, 0.45))
    assert at(world, world.now + HOUR, result("unique_id", world.now, False)) == []
    assert "orders (55% short, failing tests)" in words(world.current(card))


def test_home_doctor_and_the_command_agree_on_what_is_covered(make_world):
    world = make_world()
    world.now = datetime.now(UTC) - 20 * MINUTE
    world.sweep(world.shop.catalog())
    world.watch_health([r for n in range(1, 12) for r in operation("orders", world.now - n * DAY - 6 * HOUR)])
    shown = words(home(world))
    assert "Freshness: 1 of" in shown and "set profiling.enabled" in shown and "run_results_paths" in shown

    environment = {"DATAHUB_GMS_URL": world.hub_url, "DATAHUB_GMS_TOKEN": world.hub.token}
    said = json.loads(headwater("health", "orders", "--json", cwd=world.folder, env=environment).stdout)
    assert [check["state"] for check in said["assets"][0]["checks"]] == ["failing", "unknown", "unknown"]
    earlier = ("health", "orders", "--json", "--at", (world.now - DAY).isoformat())
    said = json.loads(headwater(*earlier, cwd=world.folder, env=environment).stdout)
    assert said["assets"][0]["checks"][0]["state"] == "ok"

    from headwater.doctor import health

    [check] = health.examine(world.configuration)
    assert check.status == "warning" and "Freshness: 1 of" in check.detail


def test_a_token_that_may_not_read_time_series_fails_the_job_and_names_the_privilege(world):
    world.hub.add_token(world.hub.token, world.hub.actor, policies=[AccessPolicy(("VIEW_ENTITY_PAGE",))])
    with pytest.raises(Exception, match="Get Timeseries Aspect API"):
        world.watch_health()
