"""Taking an approval back: what goes, what returns, and what is left to others."""

import json

import pytest

from analysis.findings.plans import TAG
from analysis.leakage.assess import PREFIX
from ledger import chain, export
from ledger.tables import findings
from sandbox.slack import APPROVER, MEMBER
from sandbox.story.lending import Lending
from sandbox.story.records import entity, table
from tests.journeys.test_decisions import PAYMENTS, customers
from tests.journeys.test_leakage import FEATURES, LEAKY, REPAIRED, verdict_in_datahub, verdicts
from tests.journeys.world import buttons, words

CUSTOMERS = table("customers", "dbt")
PII = {"tag": "urn:li:tag:pii"}


def approve(world, card):
    world.wait(minutes=1)
    world.click(APPROVER, world.current(card), "Approve")


def undo(world, card):
    """Returns what the form said."""
    world.wait(minutes=1)
    world.click(APPROVER, world.current(card), "Undo")
    shown = words(world.slack.modal(APPROVER))
    world.submit(APPROVER, {"reason": "A wrong click"})
    return shown


def edit(world, urn, aspect, change):
    """As a person does in DataHub."""
    value = world.hub.aspect(urn, aspect)
    change(value)
    world.load(entity(urn, **{aspect: value}))
    return value


def marks(world, urn=PAYMENTS):
    """How many tags, on the table and its columns, and how many links."""
    tags = json.dumps([world.hub.aspect(urn, name) for name in ("globalTags", "editableSchemaMetadata")])
    return tags.count(TAG), len((world.hub.aspect(urn, "institutionalMemory") or {}).get("elements", []))


def states(world, kind="incident"):
    return [world.hub.aspect(urn, f"{kind}Info")["status"]["state"] for urn in world.hub.urns(kind)]


def properties(world):
    held = world.hub.aspect(FEATURES, "structuredProperties")["properties"]
    return {own["propertyUrn"].removeprefix(PREFIX): own["values"] for own in held}


def another_change(world):
    world.shop.smallest_payment += 10
    [card] = world.sweep(world.shop.catalog())
    return card


@pytest.fixture
def leak(make_world):
    world = make_world()
    world.sweep(Lending(reads_repayments=False).catalog())
    [card] = verdicts(world.sweep(LEAKY))
    approve(world, card)
    return world, card


def repair(world):
    [card] = verdicts(world.sweep(REPAIRED))
    approve(world, card)
    return card


def test_an_undo_is_a_decision_that_is_shown_written_read_back_and_can_be_followed_by_another(world, card):
    approve(world, card)
    world.click(MEMBER, world.current(card), "Undo")
    assert world.slack.modal(MEMBER) is None and marks(world) == (1, 1)

    plan = (
        "the closing of the incident on stg_payments, the removal of the tag headwater_flagged from "
        "stg_payments and the removal of the link to this card."
    )
    assert f"Undo writes to DataHub: {plan}" in undo(world, card)
    assert f"Written to DataHub and read back: {plan}" in words(world.current(card))
    assert (marks(world), states(world)) == ((0, 0), ["RESOLVED"])
    assert world.hub.aspect(TAG, "tagProperties")

    approve(world, card)
    assert (marks(world), states(world)) == ((1, 1), ["RESOLVED", "ACTIVE"])
    world.click(APPROVER, world.current(card), "Resolve")
    assert "closing" not in undo(world, card)
    assert marks(world) == (0, 0) and world.incidents[1]["status"]["stage"] == "FIXED"

    assert len(world.entries("decision")) == 5
    with world.database.read() as connection, (file := world.folder / "export.json").open("w") as out:
        export.write(chain.read(connection), out)
    assert export.verify_file(file, None).problem is None
    last = json.loads(file.read_text())["writes"][-1]
    assert (last["decision"]["outcome"], last["step"]["kind"]) == ("corrected", "take_back")


def test_what_people_added_to_the_same_aspects_stays(world):
    [card] = world.sweep(customers(world, "age", "city", "town"))
    approve(world, card)

    def describe(edits):
        age, city, _ = edits["editableSchemaFieldInfo"]
        age["description"] = "In years"
        city["globalTags"]["tags"].append(PII)

    runbook = {"url": "https://example.com/runbook", "description": "Runbook"}
    runbook["createStamp"] = {"time": 1, "actor": "urn:li:corpuser:analyst"}
    edit(world, CUSTOMERS, "editableSchemaMetadata", describe)
    edit(world, CUSTOMERS, "institutionalMemory", lambda memory: memory["elements"].append(runbook))
    undo(world, card)
    assert world.hub.aspect(CUSTOMERS, "editableSchemaMetadata")["editableSchemaFieldInfo"] == [
        {"fieldPath": "age", "description": "In years"},
        {"fieldPath": "city", "globalTags": {"tags": [PII]}},
    ]
    assert world.hub.aspect(CUSTOMERS, "institutionalMemory")["elements"] == [runbook]


def test_a_tag_that_a_person_put_there_stays_even_where_ours_once_was(world, card):
    approve(world, card)
    undo(world, card)
    world.load(entity(PAYMENTS, globalTags={"tags": [{"tag": TAG}]}))
    approve(world, card)
    undo(world, card)
    assert marks(world) == (1, 0)
    assert "Skipped: the removal of the tag" in words(world.current(card))


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_tag_and_link_go_with_the_last_approval(world, card, order):
    approve(world, card)
    other = another_change(world)
    with world.database.write() as connection:
        [link] = world.hub.aspect(PAYMENTS, "institutionalMemory")["elements"]
        connection.execute(findings.update().where(findings.c.ts == other["ts"]).values(url=link["url"]))
    approve(world, other)
    first, last = [card, other][::order]
    undo(world, first)
    assert marks(world) == (1, 1)
    undo(world, last)
    assert marks(world) == (0, 0)


def test_another_cards_link_does_not_keep_this_one(world, card):
    approve(world, card)
    approve(world, other := another_change(world))
    undo(world, card)
    [link] = world.hub.aspect(PAYMENTS, "institutionalMemory")["elements"]
    assert other["ts"].replace(".", "") in link["url"]


def test_a_write_that_failed_after_it_was_sent_is_taken_back(world, card):
    world.hub.fail("entity/incident?async", 400)
    world.hub.fail("entity/dataset?async", 400, after_commit=True)
    approve(world, card)
    assert "Not written" in words(world.current(card)) and marks(world) == (1, 1)
    undo(world, card)
    assert marks(world) == (0, 0) and world.incidents == []
    assert "Retry" not in buttons(world.current(card))


def test_a_failed_undo_is_retried_and_spares_a_later_approval(world, card):
    approve(world, card)
    world.hub.add_token(world.hub.token, world.hub.actor, read_only=True)
    undo(world, card)
    assert "Not written: the closing" in words(world.current(card))
    world.hub.add_token(world.hub.token, world.hub.actor)
    approve(world, card)
    world.click(APPROVER, world.current(card), "Retry")
    assert (marks(world), states(world)) == ((1, 1), ["RESOLVED", "ACTIVE"])
    undo(world, card)
    assert marks(world) == (0, 0)


def test_a_retry_under_an_open_form_outdates_it(world, card):
    world.hub.fail("entity/dataset?async", 400)
    approve(world, card)
    world.click(APPROVER, world.current(card), "Undo")
    world.click(APPROVER, world.current(card), "Retry")
    assert "view" in world.submit(APPROVER, {"reason": "A wrong click"})
    assert len(world.entries("decision")) == 1


def test_a_deleted_table_does_not_block_the_rest(world, card):
    approve(world, card)
    world.load(entity(PAYMENTS, status={"removed": True}))
    undo(world, card)
    assert states(world) == ["RESOLVED"] and "Not written" not in words(world.current(card))
    assert world.hub.aspect(PAYMENTS, "status")["removed"]


def test_a_decision_that_wrote_nothing_is_corrected(world, card):
    world.click(APPROVER, card, "Dismiss")
    world.submit(APPROVER, {"reason": "Planned"})
    assert buttons(world.current(card)) == ["Correct", "Details"]


def test_undoing_a_repair_reopens_the_incident_and_restores_the_verdict(leak):
    world, _ = leak
    before = properties(world)
    cleared = repair(world)
    assert "the reopening of the incident on credit_features" in undo(world, cleared)
    assert properties(world) == before and states(world) == ["ACTIVE"]
    assert sorted(states(world, "document")) == ["PUBLISHED", "UNPUBLISHED"]

    approve(world, cleared)
    assert verdict_in_datahub(world) == "clear_for_release" and states(world) == ["RESOLVED"]
    assert sorted(states(world, "document")) == ["PUBLISHED", "PUBLISHED", "UNPUBLISHED"]


def test_undoing_two_in_the_order_made_brings_neither_back(leak):
    world, card = leak
    cleared = repair(world)
    later = properties(world)
    undo(world, card)
    assert properties(world) == later
    undo(world, cleared)
    assert properties(world) == {} and states(world) == ["RESOLVED"]


def test_a_property_a_document_and_a_status_that_people_changed_stay(leak):
    world, _ = leak
    before, [first] = properties(world), world.hub.urns("document")
    cleared = repair(world)
    [document], [incident] = set(world.hub.urns("document")) - {first}, world.hub.urns("incident")
    theirs = [{"string": "under review"}]
    edit(world, FEATURES, "structuredProperties", lambda held: held["properties"][0].update(values=theirs))
    edit(world, document, "documentInfo", lambda info: info["contents"].update(text="Rewritten"))
    edit(world, incident, "incidentInfo", lambda info: info["status"].update(message="Checked, it is fixed"))
    undo(world, cleared)
    assert properties(world) == before | {"verdict": theirs}
    assert states(world, "document") == ["PUBLISHED"] * 2 and states(world) == ["RESOLVED"]
