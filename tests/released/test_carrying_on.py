"""After an upgrade the bot goes on where the release stopped, and the release's buttons still work."""

import json
import logging

from ledger import outbox
from sandbox.slack import APPROVER, MEMBER, ML_CHANNEL, SECOND_APPROVER
from sandbox.story.fleet import robot
from sandbox.story.records import dashboard, dbt_model, entity, table
from tests.commands import headwater
from tests.journeys.world import buttons, words
from tests.released.releases import query, tables_of

FLAG = "urn:li:tag:headwater_flagged"
HELD_ROBOTS = [2, 4, 5, 7, 8, 10, 11]  # DataHub has since lost the status of robot 4.


def incidents_on(world, name):
    """Their states."""
    on_table = (info for info in world.incidents if table(name, "dbt") in info["entities"])
    return sorted(info["status"]["state"] for info in on_table)


def marks_on(world, name):
    """The table's tags, and how many links it has."""
    tags = (world.hub.aspect(table(name, "dbt"), "globalTags") or {}).get("tags", [])
    links = (world.hub.aspect(table(name, "dbt"), "institutionalMemory") or {}).get("elements", [])
    return [tag["tag"] for tag in tags], len(links)


def robots_down(world):
    statuses = (world.hub.aspect(robot(n), "mlModelDeploymentProperties").get("status") for n in range(12))
    return [number for number, status in enumerate(statuses) if status == "OUT_OF_SERVICE"]


def rows(world, sql):
    with world.database.read() as connection:
        return connection.exec_driver_sql(sql).all()


def unfinished_writes(world):
    """The findings that have any."""
    joined = "writes join decisions on decisions.id = decision_id"
    return {number for (number,) in rows(world, f"select finding_id from {joined} where state <> 'verified'")}


def controls(message):
    elements = (block["elements"] for block in message["blocks"] if block["type"] == "actions")
    return {(button["action_id"], button.get("value")) for row in elements for button in row}


def test_waiting_work_is_finished_and_then_the_same_catalog_and_metrics_are_no_news(world):
    assert incidents_on(world, "payouts") == []
    world.deliver()
    assert incidents_on(world, "payouts") == ["ACTIVE"] and "read back" in words(world.card("pending write"))
    posted = world.new_messages()
    assert len(posted) == 2 and all(message["thread_ts"] != message["ts"] for message in posted)
    assert "Revenue overview" in words(posted[0]) and "Operations" in words(posted[1])
    # The first sweep files what the last one left, and rates what is undecided by today's rules.
    [risen] = world.sweep()
    assert "2 high" in words(risen) and "carts: column total was removed" in words(risen)
    for queue in ("inbox", "outbox"):
        assert rows(world, f"select * from {queue} where state <> 'done'") == []

    versions, written = rows(world, "select id, state, version from findings order by id"), world.our_writes
    # That release took the marks off a model that is still recalled.
    assert "no longer shows 2 writes" in words(world.new_messages()[2]) and len(world.new_messages()) == 4
    # A change that is no news, so that policy and leakage are checked afresh.
    for records in (None, entity("urn:li:tag:unused", tagProperties={"name": "unused"})):
        world.sweep(records)
        world.bot.reconciler.observe(world.bot.proxies)
        world.read_metrics()
        world.bot.reconciler.review()
        world.deliver()
    assert [message["text"] for message in world.new_messages()[4:]] == []
    assert rows(world, "select id, state, version from findings order by id") == versions
    assert world.our_writes == written


def test_every_card_is_drawn_again_with_its_buttons_and_opens_its_details(world, caplog):
    world.deliver()
    before = {message["ts"]: message for message in world.all_messages()}
    shown = rows(world, "select id, ts from findings where ts is not null")
    with world.database.write() as connection:
        for number, _ in shown:
            outbox.redraw(connection, number, world.now)
    world.deliver()
    after = {message["ts"]: message for message in world.all_messages()}
    assert after.keys() == before.keys()
    for ts in {ts for _, ts in shown}:
        assert after[ts]["edited"] != before[ts].get("edited")
        assert controls(after[ts]) >= controls(before[ts])
        if "Details" in buttons(before[ts]):
            assert world.slack.click(APPROVER, before[ts], "Details").ok
            assert words(world.slack.modal(APPROVER))
            world.slack.close(APPROVER)
    assert [record.message for record in caplog.records if record.levelno >= logging.WARNING] == []
    assert "which may affect churn_3" in words(world.card("worded card"))
    assert "Next week" in words(world.card("snoozed card"))
    assert any(block["type"] == "image" for block in world.card("open episode")["blocks"])
    assert world.card("open proxy")["channel"] == ML_CHANNEL


def test_an_open_finding_is_revised_and_its_old_button_is_then_refused(world):
    world.sweep()
    old, version = world.old_card("undone change"), world.finding("undone change").version
    world.sweep(dashboard("Logistics of returns", {"Returned parcels": ("returns", ["total"])}))
    assert "Logistics of returns" in words(world.card("undone change"))
    assert world.finding("undone change").version == version + 1
    world.click(APPROVER, old, "Approve")
    assert "has changed" in world.whispered(APPROVER) and incidents_on(world, "returns") == ["RESOLVED"]
    world.click(APPROVER, world.card("undone change"), "Approve")
    assert incidents_on(world, "returns") == ["ACTIVE", "RESOLVED"]


def test_an_open_episode_recovers_from_the_stored_readings(world):
    world.deliver()
    with (world.folder / "signups.csv").open("a") as readings:
        readings.writelines(f"\n2026-03-{day:02},1000" for day in range(4, 9))
    world.wait(days=4)
    world.read_metrics()
    card = world.old_card("open episode")
    [note] = world.slack.messages(thread_ts=card["ts"])
    assert "Signups" in words(note) and "recovered" in words(world.card("open episode")).lower()


def test_open_findings_are_decided_with_the_buttons_that_the_release_posted(world):
    assert incidents_on(world, "credit_features") == incidents_on(world, "rates_features") == ["ACTIVE"]
    filed = len(incidents_on(world, "workforce_features"))
    approved = [f"open {kind}" for kind in ("change", "exposure", "proxy", "closing", "leakage", "backlog")]
    # No job runs between the clicks, since each decision may revise the other findings.
    for name in (*approved, "card in a thread"):
        assert world.slack.click(APPROVER, world.old_card(name), "Approve").ok
        assert world.finding(name).state == "approved", name
    for name in ("open episode", "open report"):
        assert world.slack.click(APPROVER, world.old_card(name), "Confirm").ok
        assert world.slack.submit(APPROVER, {"cause": "unknown"}).ok
        assert world.finding(name).state == "confirmed", name
    assert world.slack.click(APPROVER, world.old_card("surfaced change"), "Dismiss").ok
    world.submit(APPROVER, {"reason": "Planned"})

    assert world.finding("surfaced change").state == "dismissed" and incidents_on(world, "parcels") == []
    for name in ("stg_orders", "region_012", "raw_customers", "customers"):
        assert incidents_on(world, name) == ["ACTIVE"], name
    assert incidents_on(world, "workforce_features") == ["ACTIVE"] * (filed + 2)
    assert incidents_on(world, "credit_features") == incidents_on(world, "rates_features") == ["RESOLVED"]
    assert unfinished_writes(world) == {world.ids["failed write"]}


def test_a_deploy_is_approved_from_its_shared_card_and_a_digested_finding_gets_its_card(world):
    ts = world.finding("card in a thread").thread_ts
    shared = next(message for message in world.release.messages if message["ts"] == ts)
    world.click(APPROVER, shared, "Approve all 12")
    world.submit(APPROVER, {})
    world.wait(seconds=10)
    world.deliver()
    assert [incidents_on(world, f"region_{n:03}") for n in range(1, 13)] == [["ACTIVE"]] * 12

    [digest] = [message for message in world.release.messages if "1 low finding" in message["text"]]
    world.click(APPROVER, digest, "Post its card")
    assert "Approve" in buttons(world.card("digested change"))


def test_old_decisions_are_undone_resolved_and_retried(world):
    assert marks_on(world, "stock") == ([], 0)
    world.click(APPROVER, world.old_card("failed write"), "Retry")
    assert incidents_on(world, "stock") == ["ACTIVE"] and marks_on(world, "stock") == ([FLAG], 1)
    world.click(APPROVER, world.old_card("approved exposure"), "Resolve")
    assert incidents_on(world, "workforce_features") == ["ACTIVE", "RESOLVED"]

    assert marks_on(world, "refunds") == ([FLAG], 1)
    assert incidents_on(world, "loans_features") == ["RESOLVED"]
    undone = {
        "Undo": (
            *("resolved change", "approved change", "confirmed episode", "confirmed report"),
            *("approved proxy", "approved leakage", "approved closing"),
        ),
        "Correct": ("dismissed change", "false alarm", "expected episode", "approved backlog"),
    }
    for label, names in undone.items():
        for name in names:
            if (
                name == "confirmed episode"
            ):  # Its undo now also corrects a risk pattern, so it is a new version.
                world.click(APPROVER, world.old_card(name), label)
                assert "would now correct other risk patterns" in world.whispered(APPROVER)
                world.click(APPROVER, world.card(name), label)
            else:
                world.click(APPROVER, world.old_card(name), label)
            world.submit(APPROVER, {"reason": "A mistake"})
            assert world.finding(name).state == "open", name
    for name in ("refunds", "stg_payments", "orders", "credit_features"):
        assert set(incidents_on(world, name)) == {"RESOLVED"} and marks_on(world, name) == ([], 0), name
    # The exposure was resolved and not undone, so its link stays.
    assert marks_on(world, "workforce_features") == ([], 1)
    assert incidents_on(world, "workforce_features") == ["RESOLVED"] * 2
    assert incidents_on(world, "loans_features") == ["ACTIVE"]
    assert unfinished_writes(world) == set()


def test_an_old_recall_still_holds_and_is_written_again_and_released(world):
    assert [n for n in range(12) if not world.bot.interlock.ask(robot(n)).allowed] == HELD_ROBOTS
    assert 4 not in robots_down(world)
    world.click(APPROVER, world.old_card("open rewrite"), "Approve")
    assert robots_down(world) == HELD_ROBOTS
    for user in (APPROVER, SECOND_APPROVER):
        world.click(user, world.card("open release"), "Approve")
    assert robots_down(world) == [] and all(world.bot.interlock.ask(robot(n)).allowed for n in range(12))


def test_a_first_approval_from_before_the_upgrade_counts(world):
    world.click(APPROVER, world.old_card("open recall"), "Approve")
    assert world.finding("open recall").state == "endorsed"
    world.click(APPROVER, world.old_card("endorsed recall"), "Approve")
    assert "someone else’s" in world.whispered(APPROVER)
    world.click(SECOND_APPROVER, world.old_card("endorsed recall"), "Approve")
    assert robots_down(world) == list(range(12))


def test_old_snoozes_still_cover_and_can_be_ended(world):
    listing = world.command("snoozes", MEMBER)
    assert buttons(listing) == ["End snooze 3", "End snooze 4"]
    world.sweep()
    assert world.sweep(dbt_model("vouchers", {"code": "raw_sales.id"})) == []
    assert world.finding("held by a snooze").ts is None

    world.command("unmute vouchers")
    assert "vouchers" in words(world.card("held by a snooze"))
    assert "Snooze" not in buttons(world.card("snoozed card"))
    world.click(APPROVER, world.command("snoozes"), "End snooze 3")
    assert "Snooze" in buttons(world.card("snoozed card"))


def test_the_database_is_copied_to_postgresql_and_goes_on_there(
    release, migrated, empty_postgres, make_upgraded, tmp_path
):
    url = empty_postgres.render_as_string(hide_password=False)
    done = headwater("copy-database", migrated, "--json", cwd=tmp_path, env={"DATABASE_URL": url})
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["head"] == release.summary["head"]
    world = make_upgraded(database_url=url)
    for name in set(tables_of(migrated)) - {"leases"}:
        count = f"select count(*) from {name}"
        assert rows(world, count) == query(migrated, count), name

    world.click(APPROVER, world.old_card("open change"), "Approve")
    world.click(APPROVER, world.old_card("resolved change"), "Undo")
    world.submit(APPROVER, {"reason": "A mistake"})
    assert incidents_on(world, "stg_orders") == incidents_on(world, "payouts") == ["ACTIVE"]
    assert marks_on(world, "refunds") == ([], 0)
    [risen] = world.sweep()
    assert "High · carts" in words(risen) and world.sweep() == []
