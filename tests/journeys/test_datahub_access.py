"""The policy that the docs give, what happens with less, and a DataHub that is old or asks to wait."""

import logging
import re
from pathlib import Path

import pytest
from sqlalchemy.exc import OperationalError

from analysis.catalog.assets import DESCRIPTIVE
from connectors.datahub import schemas
from connectors.datahub.aspects import ASPECTS
from connectors.datahub.client import UnavailableError
from connectors.datahub.policy import POLICIES, WRITTEN_TYPES
from connectors.datahub.release import DOCUMENTS_SINCE, EVENTS_SINCE, MINIMUM, dotted
from headwater.clients import build_datahub, build_shared_datahub
from headwater.doctor import datahub as doctor
from ledger import writes
from sandbox.datahub.access import ADMIN, DOCUMENTED, EDITOR, READER, AccessPolicy
from sandbox.slack import APPROVER
from sandbox.story.records import model
from tests.journeys.test_undo import approve, marks, undo
from tests.journeys.world import buttons, words

PAGE = (Path(__file__).parents[2] / "docs" / "reference" / "datahub.md").read_text()


def grant(world, policies):
    world.hub.add_token(world.hub.token, world.hub.actor, policies=policies)


def examine(world):
    world.load(world.shop.catalog())
    datahub = build_datahub(world.configuration)
    checks = doctor.examine(world.configuration, lambda: datahub)
    found = {check.name.removeprefix("DataHub "): f"{check.status}: {check.detail}" for check in checks}
    assert world.our_writes == []
    return found


def test_the_docs_give_the_policy_and_the_versions_that_the_code_checks():
    def names_after(field, text):
        return tuple(re.findall(r'"(\w+)"', "".join(re.findall(rf"{field}: \[(.*?)\]", text, re.DOTALL))))

    created = PAGE.split("createPolicy(input:")[1:]
    assert [
        AccessPolicy(names_after("privileges", text), names_after("values", text)) for text in created
    ] == list(DOCUMENTED)
    for text, policy in zip(created, POLICIES, strict=True):
        assert ("type: PLATFORM" in text) == policy.privileges[0].is_platform
        assert all(privilege.label in PAGE for privilege in policy.privileges)
    assert all(f"| {dotted(number)} |" in PAGE for number in (MINIMUM, EVENTS_SINCE, DOCUMENTS_SINCE))


def test_the_policy_covers_every_type_of_asset_that_can_take_a_link():
    linkable = {kind for kind in ASPECTS if "institutionalMemory" in schemas.aspect_names(kind)}
    assert linkable - DESCRIPTIVE <= set(WRITTEN_TYPES)


def test_with_the_editor_role_the_card_names_the_type_and_the_privilege(world, card):
    grant(world, EDITOR)
    approve(world, card)
    assert "Edit Entity (EDIT_ENTITY) on all of the type incident" in words(world.current(card))
    assert world.incidents == [] and marks(world) == (1, 1)
    grant(world, DOCUMENTED)
    world.click(APPROVER, world.current(card), "Retry")
    assert len(world.incidents) == 1


def test_the_doctor_says_what_each_role_lacks(make_world):
    world = make_world()
    assert all(text.startswith("ok") for text in examine(world).values())

    def writing(policies):
        grant(world, policies)
        return examine(world)["write privileges"]

    assert writing(ADMIN).startswith("ok")
    assert re.match(
        r"failed: .* lacks Edit Entity \(EDIT_ENTITY\) for incident, mlModel, .*whether .* mlModelDeployment",
        writing(EDITOR),
    )
    assert re.match("warning: .* is read-only. That is enough for --local-slack", writing(READER))
    assert re.match(
        r"failed: .*\(MANAGE_STRUCTURED_PROPERTIES\) for structuredProperty\.", writing(DOCUMENTED[:2])
    )
    others = tuple(kind for kind in WRITTEN_TYPES if kind != "mlModelDeployment")
    almost = [DOCUMENTED[0], AccessPolicy(("EDIT_ENTITY",), others), DOCUMENTED[2]]
    assert re.match("warning: .* does not say whether .* for mlModelDeployment", writing(almost))
    for skip in (0, 1):
        world.hub.fail("graphql", 404, skip=skip, times=100)
        assert writing(DOCUMENTED).startswith("unknown: DataHub does not say")
        world.hub.clear_faults()


def test_the_doctor_tells_too_old_from_lacking_a_feature_and_from_cannot_be_told(make_world):
    world = make_world()
    world.hub.switches.version = "v0.14.1"
    assert examine(world)["access"].startswith("failed: DataHub v0.14.1 is too old")
    world.hub.switches.version = "v1.2.0"
    found = examine(world)
    assert found["access"].startswith("ok") and found["write privileges"].startswith("ok")
    assert re.match("warning: .* no documents", found["version"])
    assert re.match(r"warning: .* Upgrade DataHub to 1\.3\.0", found["events"])
    world.hub.switches.server_env = "cloud"
    assert all(text.startswith("ok") for text in examine(world).values())


def test_one_process_keeps_to_the_wait_that_another_was_told(make_world):
    world = make_world()

    def new_process():
        return build_shared_datahub(world.configuration, world.database, lambda: world.now)

    def told_to_wait():
        world.hub.fail("scroll", 429, retry_after=3600)
        with pytest.raises(UnavailableError, match="answered 429"):
            new_process().check()

    told_to_wait()
    world.wait(minutes=59)
    with pytest.raises(UnavailableError, match="another 60 s"):
        new_process().check()
    world.wait(minutes=1)
    new_process().check()

    world.wait(days=365)  # A wrong clock, which is then put right.
    told_to_wait()
    world.wait(days=-365)
    new_process().check()


def test_a_busy_events_api_holds_up_no_write_sweep_or_interlock(world, card):
    world.hub.fail("events/poll", 429, retry_after=3600)
    world.bot.events.run()
    world.restart()
    approve(world, card)
    assert world.incidents and world.bot.interlock.ask(model("churn_3")).allowed
    world.shop.has_lifetime_value = False
    assert len(world.sweep(world.shop.catalog())) == 1
    with pytest.raises(UnavailableError, match="has asked to wait"):
        world.bot.datahub.poll_events(None, 0)


def test_an_undo_waits_out_an_empty_catalog_and_is_not_taken_for_done(world, card):
    approve(world, card)
    world.hub.switches.empty_catalog = True
    undo(world, card)
    assert "empty catalog" in words(world.current(card)) and "Skipped" not in words(world.current(card))
    world.hub.switches.empty_catalog = False
    world.wait(minutes=1)
    world.deliver()
    assert marks(world) == (0, 0)


@pytest.mark.parametrize("down", ["datahub", "database"])
def test_an_outage_under_a_write_is_logged_once_and_without_a_traceback(
    world, card, down, caplog, monkeypatch
):
    def refuse(*_):
        raise OperationalError("UPDATE writes", {"sent": "hunter2"}, OSError("connection refused"))

    if down == "datahub":
        world.hub.fail("async=false", 503, times=100)
    else:
        monkeypatch.setattr(writes, "intend", refuse)
    approve(world, card)
    for _ in range(3):
        world.wait(minutes=1)
        world.deliver()
    [record] = [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert not record.exc_info and "hunter2" not in record.getMessage()
    world.hub.clear_faults()
    monkeypatch.undo()
    world.wait(minutes=1)
    world.deliver()
    assert len(world.incidents) == 1 and "Retry" not in buttons(world.current(card))
