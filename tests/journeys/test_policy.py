"""A restricted attribute on its way to a model: before the merge, in a sweep, and when it has gone."""

import json

import pytest

from sandbox.slack import APPROVER, MEMBER
from sandbox.story.hiring import Hiring
from sandbox.story.records import dbt_model, entity, feature_model, lineage, mlflow_model, save, table
from tests.commands import headwater, only_error
from tests.journeys.world import buttons, words

PEOPLE = dbt_model("people", {"id": "", "rac1p": "", "agep": ""}, tags={"rac1p": "race", "agep": "age"})


def features(*columns, table_name="features"):
    sources = {"id": "people.id", "segment": "people.rac1p", "years": "people.agep"}
    return dbt_model(table_name, {name: sources[name.rstrip("2")] for name in ("id", *columns)})


def version(number, *inputs, stage="production"):
    return feature_model(f"loans_{number}", stage, "features", ("id", *inputs), number)


def policy_cards(cards):
    return [card for card in cards if "Duty:" in words(card)]


@pytest.fixture
def lender(make_world):
    world = make_world(policy={"packs": ["ecoa"]})
    _, summary = world.sweep([*PEOPLE, *features("segment", "years"), *version(1)])
    assert "No restricted attribute" in words(summary) and buttons(summary) == []
    return world


def test_a_new_path_is_filed_on_the_feature_table_and_offered_for_resolving_when_it_goes(lender):
    [card] = policy_cards(lender.sweep(version(1, "years", "segment")))
    for said in (
        "Critical",
        "Race reaches loans_1 as segment",
        "Evidence: Proven",
        "1691",
        "rac1p → segment",
        "Conditional: Age",
    ):
        assert said in words(card)
    assert lender.our_writes == []
    lender.click(MEMBER, card, "Details")
    assert "no legal advice" in words(lender.slack.modal(MEMBER))
    lender.click(APPROVER, card, "Approve")
    [incident] = lender.incidents
    assert (incident["entities"], incident["priority"], incident["type"]) == (
        [table("features", "dbt")],
        0,
        "CUSTOM",
    )

    lender.sweep(version(1, "years"))
    assert lender.slack.messages(thread_ts=card["ts"]) == []
    lender.sweep(version(1))
    lender.sweep(entity("urn:li:tag:other", tagProperties={"name": "other"}))
    [offer] = lender.slack.messages(thread_ts=card["ts"])
    assert lender.incidents[0]["status"]["state"] == "ACTIVE"
    lender.click(APPROVER, offer, "Resolve")
    assert lender.incidents[0]["status"]["state"] == "RESOLVED"
    assert len(policy_cards(lender.sweep(version(1, "segment")))) == 1


def test_retraining_and_restarting_are_no_news_and_an_open_card_is_withdrawn(lender):
    [card] = policy_cards(lender.sweep(version(1, "years")))
    lender.restart()
    assert policy_cards(lender.sweep([*version(1, "years", stage="archived"), *version(2, "years")])) == []
    assert "High · Age reaches loans_2" in words(lender.current(card))
    lender.sweep(version(2))
    assert "Withdrawn" in words(lender.current(card))


def test_a_model_that_loses_its_lineage_has_not_lost_the_attribute(lender):
    [card] = policy_cards(lender.sweep(version(1, "segment")))
    lender.sweep(feature_model("loans_1", "production", "features", (), 1))
    assert "Approve" in buttons(lender.current(card))
    assert policy_cards(lender.sweep(version(1, "segment"))) == []


def test_a_possible_path_is_worded_so_and_told_again_once_it_is_proven(lender):
    [possible] = policy_cards(lender.sweep(version(1, "computed")))
    assert "Race possibly reaches loans_1" in words(possible) and "Proven" not in words(possible)
    [proven] = policy_cards(lender.sweep(version(1, "segment")))
    assert "Evidence: Proven" in words(proven) and "a later finding has replaced it" in words(
        lender.current(possible)
    )


def test_what_was_there_at_the_first_sweep_is_one_summary(make_world):
    world = make_world(policy={"packs": ["ecoa"]})
    models = [
        record
        for n in range(30)
        for record in feature_model(f"m{n}_1", "production", "features", ["segment"])
    ]
    _, summary = world.sweep([*PEOPLE, *features("segment"), *models])
    assert "30 paths from restricted attributes to 30 serving models" in words(summary)
    world.click(APPROVER, summary, "Approve")
    assert len(world.incidents) == 1 and world.sweep() == []


@pytest.mark.parametrize("place", ["edited", "field"])
def test_a_term_added_in_datahub_is_seen(make_world, place):
    world = make_world(policy={"packs": ["ecoa"]})
    world.sweep([*dbt_model("features", {"id": "", "c": ""}), *version(1, "c")])
    term, dbt = "urn:li:glossaryTerm:41d2", table("features", "dbt")
    terms = {"terms": [{"urn": term}], "auditStamp": {"time": 0, "actor": "urn:li:corpuser:datahub"}}
    marked = {
        "edited": entity(
            dbt,
            editableSchemaMetadata={"editableSchemaFieldInfo": [{"fieldPath": "c", "glossaryTerms": terms}]},
        ),
        "field": entity(f"urn:li:schemaField:({dbt},c)", glossaryTerms=terms),
    }[place]
    named = entity(term, glossaryTermInfo={"name": "Religion", "definition": "", "termSource": "INTERNAL"})
    [card] = world.sweep([*named, *marked])
    assert "marked by the term Religion" in words(card)


def test_a_question_in_slack_gets_the_verdict_of_the_pack_that_it_names(make_world):
    world = make_world()
    world.sweep(Hiring(True, 2, 2).catalog())
    eu = words(world.command("reach raw_person.pubcov policy eu_ai_act"))
    assert (
        "examine under" in eu
        and "Examine" in eu
        and "pubcov → has_public_coverage → public_coverage_flag" in eu
    )
    assert "no restricted attribute" in words(
        world.command("what would raw_person.pubcov reach under policy ECOA?")
    )
    assert "There is no pack ../x.yaml" in words(world.command("reach raw_person policy ../x.yaml"))


@pytest.mark.parametrize(
    ("model", "column", "checked", "reached"),
    [
        (version(1, "computed"), "segment", 3, 3),
        (version(1, "segment"), "segment", 3, 3),
        (version(1, "computed"), "years", 0, 0),
        (version(1, "segment", stage="staging"), "segment", 0, 0),
        (mlflow_model("loans_1", "production", "features", ["id"]), "segment", 2, 0),
    ],
)
def test_check_judges_what_an_edit_brings_in_as_reach_does(tmp_path, model, column, checked, reached):
    save([*PEOPLE, *features(), *model], tmp_path / "before.json")
    save([*PEOPLE, *features(column), *model], tmp_path / "after.json")
    check = headwater("check", "before.json", "after.json", "--policy", "ecoa", "--json", cwd=tmp_path)
    reach = headwater(
        "reach", f"features.{column}", "--policy", "ecoa", "--catalog", "after.json", "--json", cwd=tmp_path
    )
    assert (check.returncode, reach.returncode) == (checked, reached)
    told = [
        [(own["attribute"], own["tier"], own["route"]) for own in side["exposures"]]
        for side in (json.loads(check.stdout), json.loads(reach.stdout)["policy"])
    ]
    assert told[0] == told[1]


def test_check_uses_the_configured_packs_and_does_not_block_for_what_was_there(tmp_path):
    (tmp_path / "headwater.toml").write_text('[policy]\npacks = ["ecoa"]')
    for name, columns in (("clean", ()), ("race", ("segment",)), ("more", ("segment", "years"))):
        save([*PEOPLE, *features(*columns), *version(1, "computed")], tmp_path / f"{name}.json")
    blocked = headwater("check", "clean.json", "race.json", cwd=tmp_path)
    assert blocked.returncode == 3 and "prohibited under" in blocked.stdout
    assert headwater("check", "race.json", "more.json", cwd=tmp_path).returncode == 0
    assert "ecoa" in only_error(
        headwater("check", "clean.json", "race.json", "--policy", "ekoa", cwd=tmp_path)
    )


@pytest.fixture
def filed(lender):
    [card] = policy_cards(lender.sweep(version(1, "segment")))
    lender.click(APPROVER, card, "Approve")
    return card


def test_a_rename_or_lost_column_lineage_is_neither_news_nor_a_repair(lender, filed):
    blind = entity(
        table("features", "dbt"), upstreamLineage=lineage("", [table("people")], "TRANSFORMED", {})
    )
    for records in ([*features("segment2"), *version(1, "segment2")], blind, features("segment2")):
        assert [card for card in policy_cards(lender.sweep(records)) if "Race" in words(card)] == []
    assert lender.slack.messages(thread_ts=filed["ts"]) == []


def test_an_offer_to_resolve_is_taken_back_when_the_next_version_serves(lender, filed):
    lender.sweep(version(1, "segment", stage="archived"))
    assert policy_cards(lender.sweep(version(2, "segment"))) == []
    offer, back = lender.slack.messages(thread_ts=filed["ts"])
    lender.click(APPROVER, offer, "Resolve")
    assert "path is back" in words(back) and lender.incidents[0]["status"]["state"] == "ACTIVE"


def test_a_dismissal_outlasts_a_gap_between_versions(lender):
    [card] = policy_cards(lender.sweep(version(1, "years")))
    lender.click(APPROVER, card, "Dismiss")
    lender.submit(APPROVER, {"reason": "Our scoring system may use age"})
    lender.sweep(version(1, "years", stage="archived"))
    assert policy_cards(lender.sweep(version(2, "years"))) == []


def test_one_table_is_one_card_however_many_models_read_it(lender):
    models = [
        record for n in range(8) for record in feature_model(f"m{n}_1", "production", "features", ["segment"])
    ]
    [card] = policy_cards(lender.sweep(models))
    assert "and 7 more" in words(card)


def test_each_incident_of_a_summary_is_offered_for_resolving_on_its_own(make_world):
    world = make_world(policy={"packs": ["ecoa"]})
    other = [
        *features("segment", table_name="more"),
        *feature_model("rates_1", "production", "more", ["segment"]),
    ]
    _, summary = world.sweep([*PEOPLE, *features("segment"), *version(1, "segment"), *other])
    world.click(APPROVER, summary, "Approve")
    [offer] = [card for card in world.sweep(version(1)) if "any more" in words(card)]
    world.click(APPROVER, offer, "Approve")
    states = {incident["entities"][0]: incident["status"]["state"] for incident in world.incidents}
    assert states == {table("features", "dbt"): "RESOLVED", table("more", "dbt"): "ACTIVE"}
    assert len(policy_cards(world.sweep(version(1, "segment")))) == 1


def test_check_lets_a_rename_pass_and_refuses_a_mistyped_attribute(tmp_path):
    for name in ("segment", "segment2"):
        save([*PEOPLE, *features(name), *version(1, "computed")], tmp_path / f"{name}.json")
    arguments = ("check", "segment.json", "segment2.json", "--policy", "ecoa", "--json")
    assert json.loads(headwater(*arguments, cwd=tmp_path).stdout)["exposures"] == []
    (tmp_path / "headwater.toml").write_text('[policy.attributes]\ndisability = ["x"]\nrase = ["people.id"]')
    assert "'rase'" in only_error(headwater(*arguments, cwd=tmp_path))


PICKED = "select id, 0 as flag from people where rac1p = 1"
FLAGGED = (
    "with picked as (select id, 1 as one from people where rac1p = 1)"
    " select p.id, coalesce(k.one, 0) as flag from people p left join picked k on k.id = p.id"
)
POOLED = "select id, count(*) as flag from people where rac1p = 1 group by id"


def features_by(sql):
    return dbt_model("features", {"id": "people.id", "flag": ""}, sql)


@pytest.fixture
def flagging(make_world):
    world = make_world(policy={"packs": ["ecoa"]})
    world.sweep([*PEOPLE, *features_by("select id, 0 as flag from people"), *version(1, "flag")])
    return world


def test_picking_the_training_rows_is_a_low_card_of_its_own(flagging):
    [card] = policy_cards(flagging.sweep(features_by(PICKED)))
    for said in ("Low", "Race picks the rows that loans_1 learns from", "no proof", "would be prohibited"):
        assert said in words(card)
    flagging.click(MEMBER, card, "Details")
    assert "Record why" in words(flagging.slack.modal(MEMBER))
    flagging.restart()
    assert policy_cards(flagging.sweep(entity("urn:li:tag:other", tagProperties={"name": "other"}))) == []


def test_a_filter_that_may_decide_an_aggregate_is_possible(flagging):
    [card] = policy_cards(flagging.sweep(features_by(POOLED)))
    assert "it may decide flag" in words(card) and "Evidence: Possible" in words(card)
    assert "Medium · Race possibly reaches" in words(card)
    [proven] = policy_cards(flagging.sweep(features_by(FLAGGED)))
    assert "Critical" in words(proven)


def test_a_filter_that_becomes_a_flag_is_news_and_proven(flagging):
    [picked] = policy_cards(flagging.sweep(features_by(PICKED)))
    [card] = policy_cards(flagging.sweep(features_by(FLAGGED)))
    for said in (
        "Critical",
        "Race reaches loans_1 by deciding flag",
        "Evidence: Proven",
        "a join in features",
    ):
        assert said in words(card)
    assert "Renamed" not in words(card) and "Withdrawn" in words(flagging.current(picked))


def test_a_join_that_was_told_as_possible_is_not_posted_again_as_proven(flagging):
    paired = "select a.id, a.id as flag from people a join people b on b.rac1p = a.id"
    [card] = policy_cards(flagging.sweep(features_by(paired)))
    assert "Evidence: Possible" in words(card)
    assert policy_cards(flagging.sweep(features_by(FLAGGED))) == []
    assert "Evidence: Proven" in words(flagging.current(card))


@pytest.mark.parametrize(
    ("sql", "code", "route", "tier", "rule"),
    [
        (PICKED, 0, "selects_rows", "examine", "attribute_selects_rows"),
        (POOLED, 2, "may_decide", "prohibited", "prohibited_attribute"),
        (FLAGGED, 3, "decides", "prohibited", "prohibited_attribute"),
    ],
)
def test_check_tells_picked_rows_from_decided_values(tmp_path, sql, code, route, tier, rule):
    for name, text in (("before", "select id, 0 as flag from people"), ("after", sql)):
        save([*PEOPLE, *features_by(text), *version(1, "flag")], tmp_path / f"{name}.json")
    check = headwater("check", "before.json", "after.json", "--policy", "ecoa", "--json", cwd=tmp_path)
    told = json.loads(check.stdout)
    assert (check.returncode, told["reasons"][0]["rule"]) == (code, rule)
    assert [told["exposures"][0][key] for key in ("route", "tier", "tier_as_input")] == [
        route,
        tier,
        "prohibited",
    ]


def test_risk_names_a_restricted_attribute_while_it_reaches_the_model(lender):
    policy_cards(lender.sweep(version(1, "segment")))
    assert "Race reaches loans_1" in words(lender.command("risk"))
    lender.sweep(version(1))
    assert "Race reaches" not in words(lender.command("risk"))
