"""An empty or shrunken catalog is an outage, and a real mass deletion lands as one card."""

import pytest

from analysis.catalog import urns
from analysis.changes.facts import ChangeFacts
from analysis.findings import State
from jobs.watches.policy import PolicyWatch
from ledger import findings
from sandbox.slack import APPROVER, MEMBER
from sandbox.story.records import dbt_model, entity, mlflow_model, model, table
from tests.journeys.world import buttons, words

ON_PURPOSE = "They were deleted on purpose"
RECOVERED = "DataHub’s catalog is back"
MODELS = [mlflow_model(f"m{n}_1", "production", "orders", ["amount"]) for n in range(12)]


def flat(groups):
    return [record for group in groups for record in group]


def urns_in(records, containing=""):
    return sorted({record["entityUrn"] for record in records if containing in record["entityUrn"]})


def deleted(assets):
    """Records that delete the entities outright, as if DataHub had never had them."""
    keys = (entity(urn, **{f"{urns.entity_type(urn)}Key": {}}) for urn in assets)
    return [{**record, "changeType": "DELETE"} for record in flat(keys)]


def soft_deleted(assets, removed=True):
    return flat(entity(urn, status={"removed": removed}) for urn in assets)


def everything(world):
    return [*world.shop.catalog(), *flat(MODELS)]


def cases(world, *states):
    with world.database.read() as connection:
        return findings.of_kind(connection, ChangeFacts, *states or State)


def watch(world, hours):
    """Sweeps every half hour for that long. Returns what was posted."""
    posted = []
    for _ in range(int(2 * hours)):
        world.wait(minutes=20)
        posted += world.sweep()
    return posted


def deployments(count, colour=""):
    return [
        f"urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,d{n}{colour},PROD)" for n in range(count)
    ]


def in_service(units):
    return flat(entity(urn, mlModelDeploymentProperties={"status": "IN_SERVICE"}) for urn in units)


def models_on(units):
    return flat(
        entity(model(f"d{n}_1"), mlModelProperties={"deployments": [urn]}) for n, urn in enumerate(units)
    )


@pytest.fixture
def world(make_world):
    """The shop with a dozen more serving models. Findings share no card unless they must."""
    world = make_world(datahub={"settle_seconds": 0})
    world.sweep(everything(world))
    return world


def test_an_empty_catalog_is_one_notice_and_what_changed_meanwhile_is_reported(world, card):
    world.wait(hours=1)
    [notice] = world.sweep(deleted(urns_in(everything(world))))
    assert "catalog is empty: 47 of 47 assets" in words(notice) and "keeps its mirror" in words(notice)
    answer = words(world.command("reach orders.amount"))
    assert "13 serving models" in answer and "keeps the mirror from before" in answer
    world.restart()
    world.wait(days=2)
    assert world.sweep() == [] and "Approve" in buttons(world.current(card))

    world.shop.has_lifetime_value = False
    recovered, dropped = world.sweep(everything(world))
    assert RECOVERED in words(recovered) and "lifetime_value was removed" in words(dropped)
    assert [case.state for case in cases(world)] == [State.OPEN, State.OPEN]
    assert world.sweep() == [] and "from before" not in words(world.command("reach orders.amount"))


@pytest.mark.parametrize(
    ("containing", "told"),
    [
        ("urn:li:mlModel:", "14 of 14 models"),
        ("dataPlatform:dbt", "7 of 7 dbt datasets"),
    ],
)
def test_one_type_or_platform_vanishing_is_an_outage(world, containing, told):
    [notice] = world.sweep(deleted(urns_in(everything(world), containing)))
    assert told in words(notice)
    [recovered] = world.sweep(everything(world))
    assert RECOVERED in words(recovered) and cases(world) == []


@pytest.mark.parametrize("is_backwards", [False, True])
def test_a_catalog_that_refills_an_aspect_at_a_time_is_one_outage(world, is_backwards):
    records = everything(world)
    assert len(world.sweep(deleted(urns_in(records)))) == 1
    assert world.sweep(soft_deleted(urns_in(records), removed=False)) == []
    last = "globalTags"
    for aspect in sorted({record["aspectName"] for record in records} - {last}, reverse=is_backwards):
        assert world.sweep([record for record in records if record["aspectName"] == aspect]) == []
    # Without their tags, all the models would seem to have stopped serving.
    assert [world.sweep() for _ in range(4)] == [[]] * 4
    *most, straggler = (record for record in records if record["aspectName"] == last)
    assert world.sweep(most) == []
    [recovered] = world.sweep([straggler])
    assert RECOVERED in words(recovered) and cases(world) == []


def test_entities_that_have_only_their_key_are_missing(world):
    assets = urns_in(everything(world))
    [notice] = world.sweep([*deleted(assets), *soft_deleted(assets, removed=False)])
    assert "missing or incomplete" in words(notice) and cases(world) == []


def test_a_model_that_was_really_deleted_during_an_outage_is_reported_after_it(world):
    records = everything(world)
    world.sweep(deleted(urns_in(records)))
    assert world.sweep([r for r in records if r["entityUrn"] != model("churn_3")]) == []
    world.wait(minutes=20)
    recovered, card = world.sweep()
    assert RECOVERED in words(recovered) and "churn_3: removed from the catalog" in words(card)


def test_an_outage_that_ends_during_a_sweep_deletes_nothing(world, monkeypatch):
    scroll = world.bot.datahub.scroll_undecoded

    def recovering(kind, aspects):
        if kind == "dataJob":
            world.load(world.shop.catalog())
        return scroll(kind, aspects)

    monkeypatch.setattr(world.bot.datahub, "scroll_undecoded", recovering)
    assert world.sweep(deleted([table("stg_payments", "dbt")])) == [] and cases(world) == []


def test_an_outage_that_begins_late_in_a_sweep_is_seen_whole(world, monkeypatch):
    scroll = world.bot.datahub.scroll_undecoded

    def draining(kind, aspects):
        if kind == "corpGroup":
            world.load(deleted(urns_in(everything(world))))
        return scroll(kind, aspects)

    monkeypatch.setattr(world.bot.datahub, "scroll_undecoded", draining)
    [notice] = world.sweep()
    assert "catalog is empty" in words(notice) and cases(world) == []


def test_events_during_an_outage_delete_nothing_and_do_not_end_it(world):
    seen, orders = len(world.slack.messages()), table("orders", "dbt")
    world.load(deleted(urns_in(everything(world))))
    world.bot.lineage.run([orders])
    world.load([record for record in everything(world) if record["entityUrn"] == orders])
    world.bot.lineage.run([orders, model("churn_3")])
    world.deliver()
    [notice] = world.slack.messages()[seen:]
    assert "catalog is empty" in words(notice) and cases(world) == []


def test_no_audit_runs_on_an_empty_catalog(world, monkeypatch):
    audited = []
    monkeypatch.setattr(PolicyWatch, "observe", lambda *_: audited.append(world.now) or ())
    world.sweep(deleted(urns_in(everything(world))))
    world.sweep(everything(world))
    assert audited == [world.now]


def test_an_outage_that_follows_failed_sweeps_has_its_own_notice_and_one_recovery(world):
    world.hub.fail("scroll", 500, times=100, retry_after=0)
    assert len(world.sweep() + world.sweep()) == 1
    world.hub.clear_faults()
    [notice] = world.sweep(deleted(urns_in(everything(world))))
    assert buttons(notice) == [ON_PURPOSE] and len(world.sweep(everything(world))) == 1


def test_an_ingestion_that_soft_deletes_nearly_everything_is_an_outage(world, card):
    assets = [urn for urn in urns_in(everything(world)) if ":dashboard:" not in urn]
    [notice] = world.sweep(soft_deleted(assets))
    assert "45 of 47 assets are marked as deleted" in words(notice)
    world.wait(hours=3)
    assert world.sweep() == world.sweep(soft_deleted(assets[3:], removed=False)) == []
    [recovered] = world.sweep(soft_deleted(assets[:3], removed=False))
    assert RECOVERED in words(recovered) and [case.state for case in cases(world)] == [State.OPEN]


def test_a_soft_deletion_of_many_lands_at_once_and_of_a_whole_type_after_an_hour(world):
    models = urns_in(everything(world), "urn:li:mlModel:")
    [notice] = world.sweep(soft_deleted(models))
    assert "stay away for 1 hour" in words(notice)
    _, card = watch(world, hours=1)
    assert "13 assets changed together" in words(card)
    [back] = world.sweep(soft_deleted(models, removed=False))
    assert "are back in DataHub: 14" in words(back)
    [card] = world.sweep(soft_deleted(models[4:]))
    assert "10 assets changed together" in words(card)


@pytest.mark.parametrize(("tables", "dropped"), [(2, 1), (12, 3)])
def test_deleting_a_few_tables_of_a_tiny_catalog_is_no_outage(make_world, tables, dropped):
    world, records = make_world(), [dbt_model(f"t{n}", {"a": ""}) for n in range(tables)]
    world.sweep(flat(records))
    assert world.sweep(deleted(urns_in(flat(records[:dropped])))) == []
    assert {case.finding.title for case in cases(world)} == {
        f"t{n}: removed from the catalog" for n in range(dropped)
    }


def test_a_gradual_loss_adds_up_to_an_outage(world):
    models = urns_in(flat(MODELS), "urn:li:mlModel:")
    world.sweep(deleted(models[:3]))
    world.sweep(deleted(models[3:6]))
    [notice] = world.sweep(deleted(models[6:9]))
    assert "9 of 14 models" in words(notice)
    assert world.sweep(deleted(models[9:])) == [] and len(cases(world)) == 6


def test_an_approver_lands_a_mass_deletion_as_one_card_and_its_return_is_one_notice(world):
    [notice] = world.sweep(deleted(urns_in(everything(world))))
    world.click(MEMBER, notice, ON_PURPOSE)
    assert "not an approver" in world.whispered(MEMBER) and world.sweep() == []
    world.click(APPROVER, notice, ON_PURPOSE)
    taken, card = world.sweep()
    assert f"{APPROVER} said that this was on purpose" in words(taken)
    assert "assets changed together" in words(
        card
    ) and "churn_3: removed from the catalog while serving" in words(card)
    assert world.sweep() == []
    world.click(APPROVER, notice, ON_PURPOSE)
    assert "out of date" in world.whispered(APPROVER)

    world.wait(days=1)
    world.shop.has_lifetime_value = False
    back, dropped = world.sweep(everything(world))
    assert "are back in DataHub" in words(back)
    assert "Critical · customers: column lifetime_value was removed" in words(dropped)
    assert len(cases(world, State.OPEN)) == 1
    assert not any("is now serving" in case.finding.title for case in cases(world))


def test_a_finding_that_a_mass_deletion_withdrew_is_open_again_when_its_asset_returns(world, card):
    world.wait(hours=1)
    [notice] = world.sweep(deleted(urns_in(everything(world), "urn:li:dataset:")))
    world.click(APPROVER, notice, ON_PURPOSE)
    _, deletion = world.sweep()
    assert "Withdrawn" in words(world.current(card))
    world.click(APPROVER, deletion, "Approve")
    [back] = world.sweep(everything(world))
    world.click(APPROVER, world.current(card), "Approve")
    assert "are back" in words(back) and "read back" in words(world.current(card))
    assert any("back in the catalog" in entry["note"] for entry in world.entries("finding_revised"))


def test_models_that_lost_their_deployments_serve_again_without_a_card(make_world):
    world = make_world(quiet={})
    units = deployments(5)
    deployed = in_service(units)
    world.sweep(models_on(units) + deployed)
    world.sweep(deleted(units))
    _, card = watch(world, hours=6)
    assert "is no longer serving" in words(card)
    [back] = world.sweep(deployed)
    assert "are back" in words(back) and "5 withdrawn" in words(world.current(card))


def test_a_click_does_not_cover_a_loss_larger_than_its_notice_told_of(world):
    [notice] = world.sweep(deleted(urns_in(everything(world), "urn:li:mlModel:")))
    world.click(APPROVER, notice, ON_PURPOSE)
    [again] = world.sweep(deleted(urns_in(everything(world))))
    assert "47 of 47" in words(again) and world.sweep() == [] and cases(world) == []


def test_a_loss_that_holds_steady_is_taken_as_deleted_and_may_return_in_pieces(world):
    [notice] = world.sweep(deleted(urns_in(flat(MODELS), "_1")))
    assert "stay away for 6 hours" in words(notice)
    assert watch(world, hours=1) == world.sweep(MODELS[0]) == watch(world, hours=5.5) == []
    taken, card = watch(world, hours=0.5)
    assert "not changed for 6 hours" in words(taken) and "11 assets changed together" in words(card)

    [back] = world.sweep(flat(MODELS[:4]))
    assert "are back" in words(back) and world.sweep(flat(MODELS)) == []
    assert cases(world, State.OPEN) == []
