"""Who may decide, and what two clicks, old clicks and failed writes come to."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from analysis.catalog import urns
from sandbox.slack import APPROVER, EXTERNAL, MEMBER, SECOND_APPROVER
from sandbox.story.records import entity, table
from tests.commands import headwater
from tests.journeys.world import buttons, words

PAYMENTS = table("stg_payments", "dbt")


def customers(world, *extra):
    """The shop's catalog with more columns in the table that the models read."""
    records = world.shop.catalog()
    for record in records:
        if (record["entityUrn"], record["aspectName"]) == (table("customers", "dbt"), "schemaMetadata"):
            fields = record["aspect"]["json"]["fields"]
            fields += [{**fields[0], "fieldPath": path} for path in extra]
    return records


def test_a_double_click_is_one_decision_and_one_incident(world, card):
    world.click(APPROVER, card, "Approve")
    world.click(APPROVER, card, "Approve")
    assert len(world.entries("decision")) == 1
    assert [write.aspect for write in world.our_writes].count("incidentInfo") == 1
    assert f"already approved by {APPROVER}" in world.whispered(APPROVER)
    assert "Approved by" in words(world.current(card))


def test_two_people_clicking_at_once_make_one_decision(world, card):
    with ThreadPoolExecutor() as pool:
        acks = list(
            pool.map(lambda user: world.slack.click(user, card, "Approve"), [APPROVER, SECOND_APPROVER] * 2)
        )
    world.deliver()
    assert all(ack.ok for ack in acks)
    assert len(world.entries("decision")) == len(world.incidents) == 1


@pytest.mark.parametrize("user", [MEMBER, EXTERNAL])
@pytest.mark.parametrize("label", ["Approve", "Dismiss"])
def test_an_outsiders_click_records_nothing(world, card, user, label):
    world.click(user, card, label)
    assert ("not an approver" if user == MEMBER else "another organisation") in world.whispered(user)
    assert world.slack.modal(user) is None
    assert world.entries("decision") == world.our_writes == []
    assert buttons(world.current(card)) == ["Approve", "Dismiss", "Snooze", "Details"]


def test_with_no_approvers_nobody_may_and_the_refusal_says_how_to_fix_it(make_world):
    world = make_world(approvers=())
    world.sweep(world.shop.catalog())
    [card] = world.sweep(customers(world, "age"))
    world.click(APPROVER, card, "Approve")
    assert "No approvers are configured" in world.whispered(APPROVER)
    assert f"add your member id {APPROVER} to approvers under [slack]" in world.whispered(APPROVER)
    assert world.our_writes == []


def test_a_stale_click_is_refused_with_what_changed_and_the_refreshed_card_works(world):
    [card] = world.sweep(customers(world, "age", "city"))
    world.sweep(customers(world, "age"))
    world.click(APPROVER, card, "Approve")
    assert "this no longer holds: customers: column city was added" in world.whispered(APPROVER)
    assert world.entries("decision") == world.our_writes == []

    world.click(APPROVER, world.current(card), "Approve")
    tagged = world.hub.aspect(table("customers", "dbt"), "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert [field["fieldPath"] for field in tagged] == ["age"]
    assert world.entries("decision")[0]["plan_hash"] == world.entries("finding_revised")[0]["plan_hash"]


def test_a_change_that_is_undone_withdraws_its_card_even_from_an_open_form(world, card):
    world.click(APPROVER, card, "Dismiss")
    world.shop.smallest_payment = 1
    world.sweep(world.shop.catalog())
    assert "Withdrawn: the change was undone" in words(world.current(card))
    assert "was withdrawn" in words(world.submit(APPROVER, {"reason": "planned"})["view"])
    assert world.entries("decision") == []


def test_dismissal_needs_a_reason_and_writes_nothing(world, card):
    world.click(APPROVER, card, "Dismiss")
    assert "reason" in world.submit(APPROVER, {"reason": "  "})["errors"]
    world.submit(APPROVER, {"reason": "Planned <!channel> @here"})
    assert "Reason: Planned <!channel> @here" in words(world.current(card))
    assert world.entries("decision")[0]["outcome"] == "dismissed"
    assert world.our_writes == []
    assert set(world.slack.pings) <= {APPROVER}


def test_writes_merge_with_what_people_wrote_and_use_the_stored_field_path(world):
    path, urn = "[version=2.0].[type=string].city", table("customers", "dbt")
    theirs = {"fieldPath": path, "description": "Where", "globalTags": {"tags": [{"tag": "urn:li:tag:pii"}]}}
    [card] = world.sweep(customers(world, path))
    world.load(entity(urn, editableSchemaMetadata={"editableSchemaFieldInfo": [theirs]}))
    world.click(APPROVER, card, "Approve")
    [field] = world.hub.aspect(urn, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    assert (field["fieldPath"], field["description"]) == (path, "Where")
    assert [urns.qualified_name(tag["tag"]) for tag in field["globalTags"]["tags"]] == [
        "pii",
        "headwater_flagged",
    ]
    assert world.entries("write_verified")[2]["replaced"]["editableSchemaFieldInfo"] == [theirs]


def test_a_write_that_landed_behind_a_503_is_not_sent_again(world, card):
    world.hub.fail("entity/incident?async", 503, after_commit=True)
    world.click(APPROVER, card, "Approve")
    assert "write pending" in words(world.current(card)) and "503" in words(world.current(card))
    world.wait(minutes=1)
    world.deliver()
    assert [write.aspect for write in world.our_writes].count("incidentInfo") == 1
    assert "write pending" not in words(world.current(card))


def test_a_write_that_datahub_accepts_and_drops_is_not_called_written(world, card):
    world.hub.fail("entity/incident?async", 200)
    world.click(APPROVER, card, "Approve")
    assert "Not written: an incident" in words(world.current(card))
    assert world.incidents == []


def test_a_refused_write_shows_on_the_card_and_an_approver_can_retry(world, card):
    world.hub.add_token(world.hub.token, world.hub.actor, read_only=True)
    world.click(APPROVER, card, "Approve")
    assert "Not written" in words(world.current(card)) and "lacks a privilege" in words(world.current(card))
    world.hub.add_token(world.hub.token, world.hub.actor)
    world.click(MEMBER, world.current(card), "Retry")
    assert world.incidents == []
    world.click(APPROVER, world.current(card), "Retry")
    assert len(world.incidents) == 1
    assert buttons(world.current(card)) == ["Resolve", "Undo", "Details"]


def test_nothing_is_written_to_a_table_deleted_since_the_last_sweep(world, card):
    world.load(entity(PAYMENTS, status={"removed": True}))
    world.click(APPROVER, card, "Approve")
    assert "stg_payments has been deleted from DataHub" in words(world.current(card))
    assert world.incidents == [] and world.hub.aspect(PAYMENTS, "globalTags") is None


def test_anyone_may_open_the_details(world, card):
    world.click(MEMBER, card, "Details")
    shown = words(world.slack.modal(MEMBER))
    assert "+where amount >= 50" in shown and "run train-churn_3 → churn_3" in shown


def test_nothing_is_written_for_a_column_that_has_gone_since_the_last_sweep(world):
    [card] = world.sweep(customers(world, "age"))
    world.load(customers(world))
    world.click(APPROVER, card, "Approve")
    assert "no longer has the column age" in words(world.current(card))
    assert world.our_writes == []


def test_verify_notices_a_decision_that_was_rewritten_outside_the_chain(world, card):
    world.click(APPROVER, card, "Approve")
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE decisions SET user_id = 'U0OTHER'")
    result = headwater("ledger", "verify", cwd=world.folder)
    assert result.returncode == 3 and ": the stored decision" in result.stdout


def test_after_a_restore_a_lost_card_cannot_decide_the_finding_that_took_its_number(world):
    with (
        closing(sqlite3.connect(world.folder / "headwater.db")) as live,
        closing(sqlite3.connect("")) as backup,
    ):
        live.backup(backup)
        world.shop.smallest_payment = 50
        [lost] = world.sweep(world.shop.catalog())
        backup.backup(live)
    world.restart()
    world.shop.smallest_payment = 9000
    [new] = world.sweep(world.shop.catalog())
    for label in ("Approve", "Details"):
        world.click(APPROVER, lost, label)
    assert len(world.slack.ephemerals(APPROVER)) == 2
    assert world.entries("decision") == world.our_writes == []
    assert "amount >= 50" in words(world.current(lost)) and "Approve" in buttons(world.current(new))


def test_markdown_in_a_column_name_adds_no_link_or_image_to_the_incident(world):
    [card] = world.sweep(customers(world, "age", "![a](http://x/y)", "<img src=x>", "[b]: http://x"))
    world.click(APPROVER, card, "Approve")
    html = MarkdownIt().render(world.incidents[0]["description"])
    assert "http://x/" in html and "src=x" in html and "<img" not in html and "<a " not in html
