"""The ranking counts what is live, and a repair does not raise it."""

from headwater.cli.commands import records
from queries.records import RiskQuery
from sandbox.slack import APPROVER
from sandbox.story.lending import Lending
from sandbox.story.records import dbt_model, entity, feature_model, model
from tests.journeys.asking import context_of
from tests.journeys.test_policy import PEOPLE, version
from tests.journeys.world import words

RAW = dbt_model("raw", dict.fromkeys("abc", ""))
LIVE = entity(model("credit_2"), globalTags={"tags": [{"tag": "urn:li:tag:mlflow_production"}]})


def test_a_change_that_was_replaced_or_reverted_does_not_count(world, capsys, monkeypatch):
    def risk_at(smallest_payment):
        world.shop.smallest_payment = smallest_payment
        return world.sweep(world.shop.catalog()), words(world.command("risk"))

    first = world.shop.smallest_payment
    _, once = risk_at(50)
    _, twice = risk_at(51)
    assert twice.count("became") == 1 and twice.splitlines()[2] == once.splitlines()[2]
    assert "No pending change reaches churn_3" in risk_at(first)[1]
    monkeypatch.chdir(world.folder)
    records.risk(None, as_json=False)
    assert "churn_3: 0%, since no pending change reaches it" in capsys.readouterr().out

    [card], _ = risk_at(60)
    world.click(APPROVER, card, "Dismiss")
    world.submit(APPROVER, {"reason": "It is meant"})
    assert risk_at(70)[1].count("became") == 1


def test_the_repair_of_a_leak_adds_no_chance(make_world):
    world = make_world()
    world.sweep([*Lending(False, versions=2).catalog(), *LIVE])
    assert "%" not in words(world.command("risk"))
    world.sweep([*Lending(True, versions=2).catalog(), *LIVE])
    repaired = words(world.command("risk"))
    assert "%" not in repaired and "may learn from the future" in repaired
    world.sweep([*Lending(False, versions=2).catalog(), *LIVE])
    assert "credit_2 learns from the future" in words(world.command("risk"))


def test_every_broken_model_is_at_100_percent_and_above_the_spared_one(make_world):

    world = make_world()
    readers = [r for n in range(22) for r in feature_model(f"m{n}_1", "production", "features", ["b"])]
    spared = feature_model("a_spared_1", "production", "features", ["a"])
    world.sweep([*RAW, *dbt_model("features", {"a": "raw.a", "b": "raw.b"}), *readers, *spared])
    world.sweep(dbt_model("features", {"a": "raw.a"}))
    ranked = RiskQuery().answer(context_of(world))
    assert [item.chance for item in ranked[:22]] == [1] * 22 and ranked[22].model.name == "a_spared_1"
    assert ranked[22].chance < 1


def test_an_edit_that_only_removes_a_restricted_attribute_adds_no_chance(make_world):
    def features(expression, sources):
        sql = f"select id, {expression} as segment from shop.main.people"
        return dbt_model("features", {"id": "people.id", "segment": sources}, sql)

    world = make_world(policy={"packs": ["ecoa"]})
    world.sweep([*PEOPLE, *features("id + rac1p", "people.id people.rac1p"), *version(1, "segment")])
    world.sweep(features("id", "people.id"))
    removed = words(world.command("risk"))
    assert "%" not in removed and "no longer comes from" in removed
    world.sweep(version(1))
    assert "% loans_1" in words(world.command("risk"))
