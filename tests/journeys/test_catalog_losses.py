"""A loss in DataHub hides no real change, and a busy catalog neither starts an outage nor prolongs one."""

import pytest

from analysis.findings import State
from headwater import problems
from headwater.doctor import datahub as doctor
from ledger import catalog_outages
from sandbox.slack import APPROVER
from sandbox.story.records import WAREHOUSE, dbt_model, entity, model, table
from tests.journeys.outages import examined, gauge, running, told
from tests.journeys.test_catalog_outage import (
    MODELS,
    ON_PURPOSE,
    RECOVERED,
    cases,
    deleted,
    deployments,
    flat,
    in_service,
    models_on,
    soft_deleted,
    urns_in,
    watch,
)
from tests.journeys.world import until, words

CRITICAL = "Critical · customers: column lifetime_value was removed"
IDLE = "urn:li:dataset:(urn:li:dataPlatform:s3,{},PROD)"


def runs(*numbers):
    return [f"urn:li:dataProcessInstance:run{n}" for n in numbers]


def started(*numbers):
    created = {"time": 1, "actor": "urn:li:corpuser:datahub"}
    properties = {"name": "load", "created": created, "customProperties": {}}
    return flat(entity(urn, dataProcessInstanceProperties=properties) for urn in runs(*numbers))


def files(*names):
    """Datasets on a platform of their own, which nothing reads."""
    owners = {"owners": [{"owner": "urn:li:corpuser:etl", "type": "TECHNICAL_OWNER"}]}
    return flat(entity(IDLE.format(name), ownership=owners) for name in names)


def without_lifetime_value(world):
    world.shop.has_lifetime_value = False
    return world.shop.catalog()


def is_in_outage(world):
    with world.database.read() as connection:
        return catalog_outages.current(connection) is not None


@pytest.fixture
def world(make_world):
    world = make_world(datahub={"settle_seconds": 0})
    world.sweep([*world.shop.catalog(), *files(*"abcdef"), *started(*range(30))])
    return world


@pytest.mark.parametrize("lose", [deleted, soft_deleted])
def test_a_few_tables_that_return_are_compared_with_how_they_were_last_seen(world, card, lose):
    world.wait(hours=1)
    lost = [
        table(name, platform) for name in ("stg_payments", "customers") for platform in ("dbt", WAREHOUSE)
    ]
    world.sweep(lose(lost))
    assert "Withdrawn" in words(world.current(card))
    [dropped] = world.sweep(without_lifetime_value(world) + soft_deleted(lost, removed=False))
    assert CRITICAL in words(dropped) and "Withdrawn" not in words(world.current(card))
    assert len(cases(world, State.OPEN)) == 2


def test_a_schema_that_returns_is_compared_with_how_it_was_last_seen(world):
    twins = {table("customers", platform) for platform in ("dbt", WAREHOUSE)}
    definition = [
        {**record, "changeType": "DELETE"}
        for record in world.shop.catalog()
        if record["entityUrn"] in twins and record["aspectName"] in ("schemaMetadata", "viewProperties")
    ]
    assert world.sweep(definition) == []
    world.restart()
    [dropped] = world.sweep(without_lifetime_value(world))
    assert CRITICAL in words(dropped)
    with world.database.read() as connection:
        assert catalog_outages.lost_definitions(connection) == []


def test_a_deleted_asset_is_forgotten_after_a_month_unless_lineage_still_names_it(world):
    idle, still_read = IDLE.format("a"), table("stg_payments", WAREHOUSE)
    world.sweep(deleted([idle, still_read]))
    world.wait(days=31)
    assert world.sweep(started(30)) == [] and idle in world.bot.mirror.snapshot().catalog.assets
    assert world.sweep(started(31)) == []
    world.restart()
    assets = world.bot.mirror.snapshot().catalog.assets
    assert idle not in assets and assets[still_read].removed


def test_a_model_whose_deployment_vanishes_is_not_said_to_have_stopped_serving(world):
    units = deployments(2)
    world.sweep(models_on(units) + in_service(units))
    world.sweep(deleted(units))
    titles = [case.finding.title for case in cases(world)]
    assert sum("may or may not be serving" in title for title in titles) == 2 and not is_in_outage(world)


def test_an_outage_of_one_platform_does_not_delay_a_change_elsewhere(world):
    [notice] = world.sweep(deleted(map(IDLE.format, "abcdef")))
    assert "6 of 6 s3 datasets" in words(notice) and "goes on reporting" in words(notice)
    [dropped] = world.sweep(without_lifetime_value(world))
    assert CRITICAL in words(dropped)
    assert "keeps the mirror from before" in words(world.command("reach orders.amount"))
    [recovered] = world.sweep(files(*"abcdef"))
    assert RECOVERED in words(recovered) and len(cases(world)) == 1


def test_a_change_reaches_the_models_that_an_outage_has_taken_away(world):
    models = flat(MODELS[:4])
    world.sweep(models)
    lost = [urn for urn in urns_in(world.shop.catalog() + models) if ":ml" in urn.replace("mlflow", "")]
    rest = [record for record in without_lifetime_value(world) if record["entityUrn"] not in lost]
    known = len(cases(world))
    notice, dropped = world.sweep(deleted(lost) + rest)
    assert "6 of 6 models" in words(notice) and CRITICAL in words(dropped) and "churn_3" in words(dropped)
    [recovered] = world.sweep(world.shop.catalog() + models)
    assert RECOVERED in words(recovered) and len(cases(world)) == known + 1


def test_an_asset_that_only_loses_its_link_to_a_missing_one_is_not_reported(world):
    units = deployments(5)
    world.sweep(models_on(units) + in_service(units))
    unlinked = entity(model("d0_1"), mlModelProperties={"deployments": []})
    known = len(cases(world))
    [notice] = world.sweep(deleted(units) + unlinked)
    [recovered] = world.sweep(models_on(units) + in_service(units))
    assert "missing" in words(notice) and RECOVERED in words(recovered) and len(cases(world)) == known


def test_an_outage_that_spreads_to_most_of_the_catalog_says_so_once(world):
    world.sweep(deleted(map(IDLE.format, "abcdef")))
    world.hub.switches.empty_catalog = True
    [notice] = world.sweep()
    assert "catalog is empty" in words(notice) and world.sweep() == []


def churn(number):
    """Replaces a run, and a file on the platform that has fallen short."""
    old = deleted([*runs(number), IDLE.format(f"tmp{number}")])
    return old + started(100 + number) + files(f"tmp{number + 1}")


def test_routine_replacement_does_not_prolong_an_outage(world):
    world.sweep(files("tmp0"))
    assert len(world.sweep(deleted(map(IDLE.format, "abcdef")))) == 1
    for number in range(11):
        world.wait(minutes=20)
        assert world.sweep(churn(number)) == []
    [taken] = watch(world, hours=0.5)
    assert "not changed for 6 hours" in words(taken)


def test_routine_replacement_does_not_void_an_approvers_click(world):
    world.sweep(files("tmp0"))
    [notice] = world.sweep(deleted(map(IDLE.format, "abcdef")))
    world.click(APPROVER, notice, ON_PURPOSE)
    [taken] = world.sweep(churn(0))
    assert "said that this was on purpose" in words(taken)


def test_a_run_that_was_cleaned_up_meanwhile_does_not_prolong_an_outage(world):
    world.hub.switches.empty_catalog = True
    world.sweep()
    world.hub.switches.empty_catalog = False
    recovered, dropped = world.sweep(without_lifetime_value(world) + deleted(runs(0)))
    assert RECOVERED in words(recovered) and CRITICAL in words(dropped)


def test_entities_that_others_replace_are_no_outage(world):
    blue, green = deployments(6, "blue"), deployments(6, "green")
    old, new = ([dbt_model(f"{prefix}{n}", {"a": ""}) for n in range(12)] for prefix in "tu")
    world.sweep(models_on(blue) + in_service(blue) + flat(old))
    for replacement in (
        deleted(blue) + models_on(green) + in_service(green),
        deleted(urns_in(flat(old))) + flat(new),
        soft_deleted(map(IDLE.format, "abcdef")) + files(*"uvwxyz"),
        deleted(world.hub.urns("dataProcessInstance")) + started(*range(100, 125)),
        deleted(world.hub.urns("chart")),
    ):
        world.sweep(replacement)
        assert not is_in_outage(world)


def test_a_few_new_entities_or_mere_keys_do_not_hide_an_outage(world):
    keys = soft_deleted(map(IDLE.format, "uvwxyz"), removed=False)
    lost = [*map(IDLE.format, "abcdef"), *world.hub.urns("dataProcessInstance")]
    [notice] = world.sweep(deleted(lost) + keys + started(100))
    assert "6 of 6 s3 datasets" in words(notice) and " runs" in words(notice)


def test_a_jump_of_the_clock_does_not_end_an_outage(world):
    world.sweep(deleted(map(IDLE.format, "abcdef")))
    for days in (0, 0, 0, 365, -365, 365, 0):
        world.wait(days=days)
        assert world.sweep() == []


def test_sweeps_that_are_hours_apart_end_an_outage_too(world):
    world.sweep(deleted(map(IDLE.format, "abcdef")))
    for posts in (0, 1):
        world.wait(hours=12)
        assert len(world.sweep()) == posts


def test_a_catalog_that_is_empty_from_the_start_is_told_once(make_world):
    world = make_world()
    [notice] = world.sweep() + world.sweep() + world.sweep()
    assert "catalog is empty" in words(notice)
    assert "catalog is empty" in words(world.command("reach orders"))
    recovered, baseline = world.sweep(world.shop.catalog())
    assert "being read again" in words(recovered) and "7 tables" in words(baseline)


def privileges(world):
    checks = doctor.examine(world.configuration, lambda: world.bot.datahub)
    return next(f"{check.status}: {check.detail}" for check in checks if check.name == "DataHub privileges")


def test_a_catalog_that_is_empty_from_the_start_does_not_look_healthy(make_world):
    world = make_world(datahub={"settle_seconds": 0, "events": False}, schedule={"lineage_minutes": 0.005})
    with running(world) as vitals:
        assert "catalog is empty" in told(world, 1)[0]
        assert not vitals.readiness().is_ready and gauge(vitals, "sweep_failing") == 1
        assert "catalog is empty" in examined(world)["Jobs"]
        assert privileges(world).startswith("failed: The token sees no table")
        world.load(world.shop.catalog())
        until(lambda: vitals.readiness().is_ready)
        assert len(told(world, 2)) == 2 and privileges(world).startswith("ok")


def test_a_team_that_watches_only_metrics_hears_once_of_its_empty_catalog(make_world):
    world = make_world(metrics=[{"name": "Rows", "asset": "orders", "datahub": "row_count"}])
    [notice] = world.sweep() + world.sweep() + world.sweep()
    assert "only metrics are being watched" in words(notice) and privileges(world).startswith("warning")
    with world.database.read() as connection:
        [problem] = problems.stored(connection, world.now)
    assert problem.is_minor and world.bot.mirror.snapshot().error is None
    recovered, _ = world.sweep(world.shop.catalog())
    assert "has a catalog now" in words(recovered)
