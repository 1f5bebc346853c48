"""A damaged mirror is rebuilt, says once what it could not see, and gives no all-clear meanwhile."""

from datetime import date, timedelta

import msgspec
import pytest
from sqlalchemy import select

from analysis.findings import State
from headwater import wiring
from headwater.doctor import sources
from ledger import mirror, outbox, tables
from ledger.mirror_parts import bucket_of
from sandbox.story.records import entity, model, table
from tests.commands import headwater
from tests.journeys.test_catalog_outage import cases, deleted, urns_in
from tests.journeys.test_metric_episode import REVENUE
from tests.journeys.world import words
from tests.ledger.damage import damage_part, drop_checksums, flipped, rewrite, truncated

PAYMENTS = table("stg_payments", "dbt")


def part_of(world, urn):
    return world.bot.mirror.snapshot().manifest.assets[bucket_of(urn)]


def stored_damage(world):
    with world.database.read() as connection:
        return mirror.stored_damage(connection)


def test_lost_assets_are_read_again_and_changes_to_the_others_are_still_reported(world, card):
    for part in (part_of(world, PAYMENTS), part_of(world, model("churn_3"))):
        damage_part(world.database, part, truncated)
    world.restart()
    with world.database.write() as connection:
        outbox.refresh(connection, world.now)
    assert "mirror of DataHub is damaged" in words(world.command("reach raw_payments.amount"))
    refused = headwater("reach", "raw_payments.amount", cwd=world.folder)
    assert refused.returncode == 1 and "is damaged" in refused.stderr and "Traceback" not in refused.stderr
    assert "is damaged" in str(world.bot.interlock.ask("churn_4"))
    [check] = (check for check in sources.examine(world.configuration) if check.name == "Mirror")
    assert check.status == "failed" and "2 parts of its catalog" in check.detail
    world.bot.lineage.run([PAYMENTS])

    world.shop.has_lifetime_value = False
    notice, dropped = world.sweep(world.shop.catalog())
    assert "could not be seen for 2 assets: stg_payments and churn_3" in words(notice)
    assert "lifetime_value was removed" in words(dropped) and "churn_3" in words(dropped)
    assert [case.state for case in cases(world)] == [State.OPEN, State.OPEN]
    world.restart()
    assert world.sweep() == [] and stored_damage(world) == ""
    assert "churn_3" in words(world.command("reach raw_payments.amount"))


@pytest.mark.parametrize("row", ["assets", "graph", "manifest", "reading"])
def test_what_memory_or_other_rows_still_hold_is_repaired_with_nothing_lost(world, row):
    if row == "assets":
        damage_part(world.database, part_of(world, PAYMENTS), flipped)
    else:
        if row == "graph":
            damage_part(world.database, world.bot.mirror.snapshot().manifest.graph[0], truncated)
        else:
            rewrite(
                world.database,
                tables.mirror.c.manifest if row == "manifest" else tables.sql_readings.c.body,
                truncated,
            )
        world.restart()
    assert stored_damage(world) and "churn_3" in words(world.command("reach raw_payments.amount"))
    world.shop.smallest_payment = 50
    notice, card = world.sweep(world.shop.catalog())
    assert "Nothing was lost" in words(notice) and "amount >= 50" in words(card)
    world.restart()
    assert stored_damage(world) == "" and world.sweep() == []


def test_a_large_catalog_is_repaired_from_memory_before_another_process_sweeps_it(world, monkeypatch):
    monkeypatch.setattr(wiring, "_SMALL_CATALOG", 5)
    world.bot.sweeps_in_subprocess, seen = True, len(world.slack.messages())
    damage_part(world.database, part_of(world, PAYMENTS), flipped)
    world.bot.sweep()
    world.deliver()
    [notice] = world.slack.messages()[seen:]
    assert "Nothing was lost" in words(notice) and stored_damage(world) == ""


def test_a_mirror_that_is_wholly_lost_is_not_rebuilt_from_an_empty_datahub(world, card):
    rewrite(world.database, tables.mirror_parts.c.body, truncated)
    world.restart()
    assert world.sweep(deleted(urns_in(world.shop.catalog()))) == []
    [notice] = world.sweep(world.shop.catalog())
    assert "could not be seen for 18 assets" in words(notice)
    assert [case.state for case in cases(world)] == [State.OPEN]


def test_metrics_are_read_and_alert_while_the_mirror_is_damaged(make_world):
    world = make_world(metrics=[REVENUE])
    for age in range(40, 0, -1):
        world.shop.trade(date(2026, 3, 2) - timedelta(days=age))
    world.sweep(world.shop.catalog())
    assert world.read_metrics() == []
    damage_part(world.database, part_of(world, model("churn_3")), truncated)
    world.restart()
    world.shop.smallest_payment = 50
    world.shop.trade(date(2026, 3, 2))
    world.wait(days=1)
    [alert] = world.read_metrics()
    assert "Revenue fell" in words(alert) and "is damaged" in words(alert)
    world.sweep()
    assert "churn_3" in words(world.current(alert)) and "is damaged" not in words(world.current(alert))


def test_rows_without_checksums_get_them_and_a_garbled_asset_is_put_right(world):
    before = world.bot.mirror.snapshot().catalog.assets
    part = part_of(world, PAYMENTS)
    damage_part(world.database, part, lambda body: body.replace(b"amount >= 1", b"amount >= 3"))
    drop_checksums(world.database)
    world.restart()
    assert world.sweep() == [] and cases(world) == []
    world.restart()
    after = world.bot.mirror.snapshot()
    assert after.catalog.assets == before and not after.manifest.without_checksum
    with world.database.read() as connection:
        assert not any(
            body.startswith("{") for body in connection.scalars(select(tables.sql_readings.c.body))
        )


def test_half_a_surrogate_pair_in_the_last_releases_mirror_is_no_change(world):
    urn = table("notes", "dbt")
    view = {"materialized": False, "viewLanguage": "SQL", "viewLogic": "select 'cut \ud83d' as note"}
    world.sweep(entity(urn, viewProperties=view))
    before = cases(world)

    def as_released(body):
        text, *packed = msgspec.msgpack.decode(body)
        rows = [row | {"digest": 1} for row in msgspec.json.decode(text)]
        text = msgspec.json.encode(rows).replace("\ufffd".encode(), rb"\ud83d")
        assert rb"\ud83d" in text
        return msgspec.msgpack.encode([text, *packed])

    damage_part(world.database, part_of(world, urn), as_released)
    drop_checksums(world.database)
    world.restart()
    assert world.sweep() == [] and cases(world) == before
