"""Learning from incidents: tiers, corrections, imports, the ranking, money, and the pattern in DataHub."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from analysis.evidence.risk_pattern import PREFIX
from headwater.cli.commands.records import propose_file
from sandbox.slack import APPROVER, MEMBER
from sandbox.story.records import entity, mlflow_model, table
from tests.commands import headwater
from tests.journeys.test_metric_episode import cause, drop, trading
from tests.journeys.world import buttons, words

PAYMENTS = table("stg_payments", "dbt")


def report(world, text="orders: totals are too low"):
    world.command(f"incident {text}", MEMBER)
    return world.slack.messages()[-1]


def confirm(world, card, number=0):
    world.click(APPROVER, world.current(card), "Confirm")
    world.submit(APPROVER, {"cause": cause(world, number)})


def import_rows(world, rows):
    (world.folder / "past.csv").write_text("\n".join(["date,asset,kind,incident_date", *rows]))
    propose_file(world.configuration, world.folder / "past.csv", None, world.now)
    world.deliver()
    return world.slack.messages()[-1]


def harmless(world, number):
    return [f"{(world.now - timedelta(days=20 + n)).date()},customers,threshold," for n in range(number)]


def test_a_missed_incident_is_recorded_by_approval_and_updates_the_open_cards_at_once(world, card):
    world.shop.most_items = 20
    [other] = world.sweep(world.shop.catalog())
    world.wait(days=2)
    reported = report(world, "stg_payments yesterday: small payments are missing")
    assert f"Reported by {MEMBER}" in words(reported) and world.entries("incident_confirmed") == []
    assert "reported already" in words(
        world.command("incident stg_payments yesterday: small payments are missing")
    )
    confirm(world, reported)
    assert "This asset · This change is the confirmed cause" in words(world.current(card))
    assert "Organisation · 1 of 1 similar change was followed" in words(world.current(other))
    assert reported["ts"].replace(".", "") in json.dumps(world.current(other)["blocks"])


def test_a_wrong_click_is_corrected_by_a_new_entry_and_the_counts_follow(world, card):
    world.shop.most_items = 20
    [other] = world.sweep(world.shop.catalog())
    reported = report(world, "stg_payments")
    confirm(world, reported)
    world.click(APPROVER, world.current(reported), "Undo")
    world.submit(APPROVER, {"reason": "It was the payment provider"})
    assert "Evidence: Baseline" in words(world.current(other))
    assert [incident["status"]["stage"] for incident in world.incidents] == ["NO_ACTION_REQUIRED"]

    confirm(world, reported, -1)
    assert [incident["status"]["state"] for incident in world.incidents] == ["RESOLVED", "ACTIVE"]
    assert [entry["outcome"] for entry in world.entries("decision")] == [
        "confirmed",
        "corrected",
        "confirmed",
    ]
    assert "Evidence: Baseline" in words(world.current(other))


def test_an_import_counts_once_approved_and_lowers_an_open_card_with_its_reason(world, card):
    backlog = import_rows(world, harmless(world, 30))
    assert "30 past changes and 0 incidents" in words(backlog) and "High" in words(world.current(card))
    world.click(APPROVER, backlog, "Approve")
    lowered = words(world.current(card))
    assert (
        lowered.startswith(" Low")
        and "0 of 30 similar changes" in lowered
        and "Lowered from high: about" in lowered
    )
    assert [(entry["from"], entry["to"]) for entry in world.entries("severity_downgraded")] == [
        ("high", "low")
    ]
    assert world.our_writes == []
    assert import_rows(world, harmless(world, 30))["ts"] == backlog["ts"]

    world.click(APPROVER, world.current(backlog), "Correct")
    world.submit(APPROVER, {"reason": "The wrong file"})
    assert words(world.current(card)).startswith(" High")


def test_one_imported_incident_in_twenty_stays_one_in_twenty(world, card):
    rows = harmless(world, 20)
    rows[-1] += str((world.now - timedelta(days=30)).date())
    world.click(APPROVER, import_rows(world, rows), "Approve")
    for _ in range(3):
        world.sweep()
        assert "1 of 20 similar changes" in words(world.current(card)) and "about 9 days later" in words(
            world.current(card)
        )
    world.click(MEMBER, world.current(card), "Details")
    assert "Baseline: 30.0%, an assumption" in words(world.slack.modal(MEMBER))


def test_the_first_start_offers_what_datahub_remembers(make_world):
    world = make_world()
    world.load(world.shop.catalog())
    world.shop.smallest_payment = 50
    world.load(world.shop.catalog())
    world.now = datetime.now(UTC)
    stamp = {"time": int(world.now.timestamp() * 1000) + 5000, "actor": "urn:li:corpuser:datahub"}
    info = {"type": "SQL", "title": "Totals fell", "entities": [table("orders")], "created": stamp}
    world.sweep(
        entity(
            "urn:li:incident:theirs",
            incidentInfo={**info, "status": {"state": "ACTIVE", "lastUpdated": stamp}},
        )
    )
    for _ in range(2):
        world.bot.backfill.run()
        world.deliver()
    [_, backlog] = world.slack.messages()
    assert "1 past change and 1 incident" in words(backlog) and "(a guess)" in words(backlog)
    assert "1 change, 0 findings and 0 incidents" in words(world.command("history stg_payments"))
    world.click(APPROVER, backlog, "Approve")
    assert "Totals fell. Cause: stg_payments" in words(world.command("history stg_payments"))


def test_models_are_ranked_with_the_changes_behind_each_figure(make_world):
    world = make_world()
    world.now = datetime.now(UTC) - timedelta(hours=1)
    others = [
        *mlflow_model("fraud_1", "production", "stg_orders", ["order_id"]),
        *mlflow_model("calm_1", "production", "raw_customers", ["id"]),
    ]
    world.sweep([*world.shop.catalog(), *others])
    for world.shop.smallest_payment, world.shop.most_items in ((50, 500), (50, 20)):
        world.sweep(world.shop.catalog())
    answer = words(world.command("risk"))
    assert (
        answer.index("churn_3") < answer.index("fraud_1") < answer.index("No pending change reaches calm_1")
    )
    churn, fraud, calm = json.loads(headwater("risk", "--json", cwd=world.folder).stdout)["models"]
    first, second = (change["chance"] for change in churn["changes"])
    assert churn["chance"] == pytest.approx(1 - (1 - first) * (1 - second))
    assert (fraud["changes"][0]["evidence"]["tier"], calm["chance"]) == ("Baseline", 0)


@pytest.mark.parametrize(
    ("properties", "settings", "expected"),
    [
        ({}, {}, None),
        ({}, {"orders": 50_000}, "about $15,000 of $50,000 a month (the settings)"),
        (
            {"monthly_arr": "€200,000"},
            {"orders": 50_000},
            "about €60,000 of €200,000 a month (DataHub’s monthly_arr on customers)",
        ),
        ({"monthly_arr": "1.200,50"}, {}, None),
    ],
)
def test_an_amount_is_shown_only_with_a_baseline_and_its_source(make_world, properties, settings, expected):
    world = make_world(money={"monthly": settings})
    declared = entity(table("customers"), datasetProperties={"customProperties": properties})
    world.sweep([*world.shop.catalog(), *declared])
    world.shop.smallest_payment = 50
    [card] = world.sweep(world.shop.catalog())
    assert f"At risk: {expected}" in words(card) if expected else "At risk" not in words(card)


def test_a_monetary_metric_gives_the_baseline(make_world):
    assert "At risk: about $11,000 of $24,000 a day (the median of Revenue)" in words(
        drop(trading(make_world))
    )


def test_a_confirmation_writes_the_pattern_where_others_can_read_it(world, card):
    theirs = {"propertyUrn": "urn:li:structuredProperty:team", "values": [{"string": "finance"}]}
    definition = {"qualifiedName": "team", "valueType": "urn:li:dataType:datahub.string", "entityTypes": []}
    world.load(
        [
            *entity(theirs["propertyUrn"], propertyDefinition=definition),
            *entity(PAYMENTS, structuredProperties={"properties": [theirs]}),
        ]
    )
    world.wait(days=3)
    reported = report(world)
    confirm(world, reported)
    kept, *ours = world.hub.aspect(PAYMENTS, "structuredProperties")["properties"]
    fields = {own["propertyUrn"].removeprefix(PREFIX): next(iter(own["values"][0].values())) for own in ours}
    assert kept == theirs and len(fields) == 9
    assert (
        fields.items()
        >= {
            "scopeKey": "org_wide",
            "timesObserved": 1,
            "timesPrecededIncident": 1,
            "avgDetectionLagDays": 3,
        }.items()
    )
    assert len(world.hub.aspect(PAYMENTS, "institutionalMemory")["elements"]) == 1
    assert "the risk pattern on stg_payments" in words(world.current(reported)) and "Retry" not in buttons(
        world.current(reported)
    )

    world.click(APPROVER, world.current(card), "Approve")
    assert len(world.hub.aspect(PAYMENTS, "structuredProperties")["properties"]) == 10
    assert [write.aspect for write in world.our_writes].count("propertyDefinition") == 9


def test_an_owner_who_has_left_changes_the_pattern(world):
    owner = "urn:li:corpuser:made-up"
    world.shop.smallest_payment = 50
    owned = entity(PAYMENTS, ownership={"owners": [{"owner": owner, "type": "TECHNICAL_OWNER"}]})
    [card] = world.sweep([*world.shop.catalog(), *owned, *entity(owner, corpUserInfo={"active": True})])
    assert "Assumed: 30%" in words(card)
    world.sweep(entity(owner, corpUserInfo={"active": False}))
    assert "Assumed: 40%" in words(world.current(card))


def test_a_tag_raises_severity_and_the_ledger_says_so(world):
    world.shop.smallest_payment = 50
    [card] = world.sweep(
        [*world.shop.catalog(), *entity(PAYMENTS, globalTags={"tags": [{"tag": "urn:li:tag:Tier1"}]})]
    )
    assert "Critical" in words(card) and "Raised one level: stg_payments is marked Tier1" in words(card)
    assert (
        world.entries("severity_tag_adjusted")[0]["to"]
        == world.entries("severity_resolved")[0]["severity"]
        == "critical"
    )
    assert world.entries("routed")[-1]["channel"] == card["channel"]


@pytest.mark.parametrize("first_card", ["Approve", "Dismiss"])
def test_a_corrected_file_counts_each_row_once_whatever_became_of_the_first(world, card, first_card):
    rows = harmless(world, 20)
    first = import_rows(world, rows)
    rows[-1] += str((world.now - timedelta(days=30)).date())
    second = import_rows(world, rows)
    world.click(APPROVER, first, first_card)
    if first_card == "Dismiss":
        world.submit(APPROVER, {"reason": "There is a better file"})
    world.click(APPROVER, second, "Approve")
    assert "1 of 20 similar changes" in words(world.current(card))


def test_an_import_can_name_the_cause_of_an_incident_that_had_none(world, card):
    day = (world.now - timedelta(days=18)).date()
    confirm(world, report(world, f"customers on {day}"), -1)
    rows = harmless(world, 4)
    rows[0] += str(day)
    world.click(APPROVER, import_rows(world, rows), "Approve")
    assert "1 of 4 similar changes" in words(world.current(card))


def test_an_import_is_no_evidence_and_no_suspect_without_a_decision(world, card):
    import_rows(world, [*harmless(world, 30), f"{(world.now - timedelta(days=1)).date()},stg_orders,join,"])
    assert "Suspects: no recent change" in words(report(world, "stg_orders"))
    with world.database.write() as connection:
        connection.exec_driver_sql("UPDATE findings SET state = 'approved' WHERE kind = 'backlog'")
    world.sweep()
    assert "Evidence: Baseline" in words(world.current(card))


def test_a_correction_takes_the_pattern_back_unless_a_later_approval_replaced_it(world, card):
    def correct(message):
        world.click(APPROVER, world.current(message), "Undo")
        world.submit(APPROVER, {"reason": "A wrong click"})
        return len(world.hub.aspect(PAYMENTS, "structuredProperties")["properties"])

    first, second = report(world), report(world, "orders: it happened again")
    for reported in (first, second):
        world.wait(minutes=1)
        confirm(world, reported)
    assert (correct(first), correct(second)) == (9, 0)
    assert "the removal of the risk pattern from stg_payments" in words(world.current(second))


def test_one_incident_blamed_on_two_deploys_counts_once(world, card):
    rows = harmless(world, 6)
    rows[:2] = [row + str((world.now - timedelta(days=18)).date()) for row in rows[:2]]
    world.click(APPROVER, import_rows(world, rows), "Approve")
    assert "1 of 5 similar changes" in words(world.current(card))


def test_the_ranking_shows_a_confirmed_incident_until_it_is_resolved(world, card):
    reported = report(world)
    confirm(world, reported)
    assert "Open incident: orders" in words(world.command("risk"))
    [model] = json.loads(headwater("risk", "--json", cwd=world.folder).stdout)["models"]
    assert len(model["open_incidents"]) == 1
    world.click(APPROVER, world.current(reported), "Resolve")
    assert "Open incident" not in words(world.command("risk"))


def test_a_structured_property_gives_the_baseline(world):
    urn = "urn:li:structuredProperty:com.example.monthly_arr"
    definition = {
        "qualifiedName": "com.example.monthly_arr",
        "valueType": "urn:li:dataType:datahub.number",
        "entityTypes": [],
    }
    assigned = {"properties": [{"propertyUrn": urn, "values": [{"double": 80_000.0}]}]}
    world.shop.smallest_payment = 50
    declared = [*entity(urn, propertyDefinition=definition), *entity(PAYMENTS, structuredProperties=assigned)]
    [card] = world.sweep([*world.shop.catalog(), *declared])
    assert "about $24,000 of $80,000 a month" in words(card)


def test_an_owner_who_is_deactivated_in_slack_has_left(world):
    owner = "urn:li:corpuser:analyst"
    world.shop.smallest_payment = 50
    owned = entity(PAYMENTS, ownership={"owners": [{"owner": owner, "type": "TECHNICAL_OWNER"}]})
    user = entity(owner, corpUserInfo={"active": True, "email": "analyst@example.com"})
    [card] = world.sweep([*world.shop.catalog(), *owned, *user])
    assert "Assumed: 30%" in words(card)
    world.slack.deactivate(MEMBER)
    world.wait(days=1)
    world.bot.directory.run()
    world.deliver()
    assert "Assumed: 40%" in words(world.current(card))


def test_an_imported_author_goes_by_a_configured_alias(make_world):
    user = "urn:li:corpuser:analyst"
    world = make_world(authors={"night owl": [user]})
    world.sweep([*world.shop.catalog(), *entity(user, corpUserInfo={"active": True})])
    (world.folder / "past.csv").write_text("date,asset,kind,author\n2026-01-05,orders,join,Night Owl")
    _, backlog = propose_file(world.configuration, world.folder / "past.csv", None, world.now)
    assert backlog.changes[0].author == user
