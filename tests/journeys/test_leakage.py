"""Target leakage in the bot and at its gates."""

import json

import pytest

from analysis.leakage.assess import PREFIX
from sandbox.slack import APPROVER, MEMBER
from sandbox.story.lending import Lending
from sandbox.story.records import dbt_model, entity, feature_model, model, save, table
from tests.commands import headwater, only_error
from tests.journeys.world import buttons, words

FEATURES = table("credit_features", "dbt")
LEAKY, REPAIRED = Lending(False, versions=2).catalog(), Lending(True, versions=3).catalog()


def verdicts(cards):
    return [card for card in cards if "settled by" in words(card)]


@pytest.fixture
def lender(make_world):
    world = make_world()
    assert verdicts(world.sweep(Lending(reads_repayments=False).catalog())) == []
    return world


def test_a_leak_is_filed_in_four_places_and_its_repair_closes_the_incident(lender):
    [card] = verdicts(lender.sweep(LEAKY))
    for said in (
        "credit_2 learns from the future, through worst_days_late",
        "Proven",
        "recorded_at <= a.decided_at",
    ):
        assert said in words(card)
    assert lender.our_writes == []
    lender.click(APPROVER, card, "Approve")
    [field] = lender.hub.aspect(FEATURES, "editableSchemaMetadata")["editableSchemaFieldInfo"]
    [document] = [lender.hub.aspect(urn, "documentInfo") for urn in lender.hub.urns("document")]
    assert (field["fieldPath"], field["globalTags"]["tags"]) == (
        "worst_days_late",
        [{"tag": "urn:li:tag:headwater_leakage", "context": '{"addedBy":"headwater"}'}],
    )
    assert document["status"]["state"] == "PUBLISHED" and APPROVER in document["contents"]["text"]
    assert [incident["customType"] for incident in lender.incidents] == ["Target leakage"]
    assert verdict_in_datahub(lender) == "confirmed" and "Not written" not in words(lender.current(card))
    assert {"tag", "incident", "document"} <= {
        entry["step"].get("urn", "::").split(":")[2] for entry in lender.entries("write_verified")
    }

    [cleared] = verdicts(lender.sweep(REPAIRED))
    assert "credit_3 is clear" in words(cleared) and verdict_in_datahub(lender) == "confirmed"
    lender.click(APPROVER, cleared, "Approve")
    assert verdict_in_datahub(lender) == "clear_for_release"
    assert lender.incidents[0]["status"]["state"] == "RESOLVED"
    assert verdicts(lender.sweep(entity("urn:li:tag:other", tagProperties={"name": "other"}))) == []


def verdict_in_datahub(world):
    held = world.hub.aspect(FEATURES, "structuredProperties")["properties"]
    return next(own["values"][0]["string"] for own in held if own["propertyUrn"] == PREFIX + "verdict")


def test_repairing_the_sql_does_not_clear_the_version_that_was_trained_on_the_leak(lender):
    [leak] = verdicts(lender.sweep(LEAKY))
    [doubt] = verdicts(lender.sweep(Lending(True, versions=2).catalog()))
    assert "does not retrain it" in words(doubt) and "Withdrawn" in words(lender.current(leak))
    assert headwater("audit", "credit_2", cwd=lender.folder).returncode == 2


def test_a_version_that_only_leaves_the_column_out_does_not_close_the_incident(lender):
    [leak] = verdicts(lender.sweep(LEAKY))
    lender.click(APPROVER, leak, "Approve")
    [cleared] = verdicts(
        lender.sweep(feature_model("credit_3", "staging", "credit_features", ["income"], 2**41))
    )
    assert "is clear" in words(cleared) and "Approve" not in buttons(cleared)


def test_an_edit_upstream_of_a_serving_model_is_critical_and_one_card_for_all_who_read_it(make_world):
    world = make_world()
    models = [
        r
        for n in range(4)
        for r in feature_model(f"m{n}_1", "production", "credit_features", ["worst_days_late"])
    ]
    assert verdicts(world.sweep([*Lending().catalog(), *models])) == []
    [card] = verdicts(world.sweep(Lending(False).catalog()))
    assert "Critical" in words(card) and "The same holds for m1_1, m2_1, m3_1" in words(card)
    [cleared] = verdicts(world.sweep(Lending().catalog()))
    assert "is clear" in words(cleared) and "Withdrawn" in words(world.current(card))


def test_the_evidence_is_read_in_plain_or_technical_words_and_downloaded(lender):
    [card] = verdicts(lender.sweep(LEAKY))
    plain = lender.command("audit credit", MEMBER)
    assert "score better in tests" in words(plain) and "Path:" not in words(plain)
    lender.click(MEMBER, plain, "In technical words")
    assert "raw_repayments → stg_repayments → credit_features" in lender.whispered(MEMBER)
    lender.click(MEMBER, lender.slack.ephemerals(MEMBER)[-1], "Download")
    lender.sweep(REPAIRED)
    lender.click(MEMBER, lender.current(card), "Download")
    asked, stored = (file.content.decode() for file in lender.slack.files)
    assert asked == stored and "## In plain words" in stored and "`confirmed`" in stored
    assert len([own for own in verdicts(lender.slack.messages()) if "credit_2" in words(own)]) == 1
    assert "is no model" in words(lender.command("audit credit_features"))


def test_no_path_and_a_catalog_that_cannot_be_reached_are_different_answers(lender):
    live = {"DATAHUB_GMS_URL": lender.hub_url, "DATAHUB_GMS_TOKEN": lender.hub.token}

    def gate(**environment):
        done = headwater("audit", "credit_1", "--json", cwd=lender.folder, env=environment)
        return done.returncode, json.loads(done.stdout)["verdict"], json.loads(done.stdout)["route"]

    assert gate(**live) == gate() == (0, "clear_for_release", "no_path")
    lender.hub.fail("/openapi", 503, times=100)
    lender.sweep()
    assert gate(**live) == gate() == (2, "insufficient_metadata", "catalog_unreachable")
    assert "could not be reached" in words(lender.command("audit credit_1"))


def test_check_blocks_the_edit_that_drops_the_guard_and_no_later_one(tmp_path):
    serving = feature_model("risk_1", "production", "credit_features", ["worst_days_late"])
    other = entity(table("raw_applications", "dbt"), ownership={"owners": []})
    states = {
        "guarded": Lending().catalog(),
        "leaky": Lending(False).catalog(),
        "later": [*Lending(False).catalog(), *other],
    }
    for name, records in states.items():
        save([*records, *serving], tmp_path / f"{name}.json")
    blocked = headwater("check", "guarded.json", "leaky.json", "--json", cwd=tmp_path)
    assert blocked.returncode == 3 and [own["rule"] for own in json.loads(blocked.stdout)["reasons"]] == [
        "target_leakage"
    ]
    assert headwater("check", "leaky.json", "later.json", cwd=tmp_path).returncode == 0
    assert headwater("audit", "risk", "--catalog", "leaky.json", cwd=tmp_path).returncode == 3
    assert "Did you mean" in only_error(headwater("audit", "risk_2", "--catalog", "leaky.json", cwd=tmp_path))


def test_a_scenario_confirms_what_the_catalog_has_no_sql_for(make_world, shared):
    scenario = str(shared / "data/hindsight/adapter/scenario_wide.json")
    world = make_world(
        leakage={"post_outcome": {"plan_changes": "recorded_at"}, "scenarios": {"churn": scenario}}
    )
    columns = {
        "prediction_time": "",
        "plan_changes_to_date": "plan_changes.n",
        "logins_30d": "plan_changes.n",
    }
    tables = [*dbt_model("plan_changes", {"n": "", "recorded_at": ""}), *dbt_model("features", columns)]
    [card] = verdicts(
        world.sweep([*tables, *feature_model("churn_1", "staging", "features", list(columns)[1:])])
    )
    for said in ("through plan_changes_to_date", "Evidence: Measured", "0.993 as observed, 0.826 rebuilt"):
        assert said in words(card)
    assert "logins_30d" not in words(card)
    assert "Evidence: Measured" in words(world.command("audit churn"))


def test_a_leak_that_is_proved_only_once_the_tables_are_tagged_still_holds_its_version(lender):
    untagged = dbt_model("raw_repayments", dict.fromkeys(("loan_id", "days_late", "recorded_at"), ""))
    lender.sweep([*LEAKY, *untagged])
    lender.sweep(LEAKY)
    lender.sweep(Lending(True, versions=2).catalog())
    assert "earlier audit" in words(lender.command("audit credit_2"))


def test_a_version_that_is_superseded_between_sweeps_is_audited_and_its_card_goes_with_the_leak(lender):
    [card] = verdicts(lender.sweep(Lending(False, versions=3).catalog()))
    assert "The same holds for credit_2" in words(card)
    lender.sweep(Lending(True, versions=4).catalog())
    assert "its table is repaired" in words(lender.current(card))
    assert "earlier audit" in words(lender.command("audit credit_2"))


def test_the_offer_to_close_the_incident_comes_again_with_the_next_repair(lender):
    [card] = verdicts(lender.sweep(LEAKY))
    lender.click(APPROVER, card, "Approve")
    for is_guarded in (True, False):
        lender.sweep(Lending(is_guarded, versions=3).catalog())
    [cleared] = verdicts(lender.sweep(REPAIRED))
    assert "the closing of the incident" in words(cleared)


def test_check_notices_an_edit_that_takes_the_declaration_away(tmp_path):
    save(Lending(versions=2).catalog(), tmp_path / "before.json")
    save([*LEAKY, *entity(table("raw_repayments", "dbt"), globalTags={"tags": []})], tmp_path / "after.json")
    assert headwater("check", "before.json", "after.json", cwd=tmp_path).returncode == 2


def test_risk_and_why_name_a_leak_until_it_is_dismissed(lender):
    live = entity(model("credit_2"), globalTags={"tags": [{"tag": "urn:li:tag:mlflow_production"}]})
    [card] = verdicts(lender.sweep([*LEAKY, *live]))
    for question in ("risk", "why credit_2", "history credit"):
        assert "credit_2 learns from the future" in words(lender.command(question)), question
    [first, *_] = json.loads(headwater("risk", "--json", cwd=lender.folder).stdout)["models"]
    assert [one["severity"] for one in first["concerns"]].count("critical") == 1
    lender.click(APPROVER, card, "Dismiss")
    lender.submit(APPROVER, {"reason": "It is a backtest"})
    assert "learns from the future" not in words(lender.command("risk"))
