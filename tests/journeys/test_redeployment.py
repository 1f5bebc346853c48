"""A recalled model stays recalled: no unit may come to run it, before a release or after."""

import pytest

from analysis.recall import RECALLED_TAG
from sandbox.slack import APPROVER, MEMBER
from sandbox.story.fleet import CAMERA, Fleet, robot
from sandbox.story.records import entity, lineage, mlflow_model, model, table
from tests.journeys.test_recall import BAD, LENIENT, approve, down, marks, propose, releases, take_back
from tests.journeys.world import buttons, words

HELD = [0, 1, 3, 6, 9]


@pytest.fixture
def world(make_world):
    world = make_world(recall=LENIENT)
    world.fleet = Fleet(world.now.date())
    world.sweep(world.fleet.catalog())
    return world


def recalled(world):
    approve(world, card := propose(world))
    assert world.sweep() == []
    return card


def rules(world, *numbers):
    return [world.bot.interlock.ask(robot(number)).rule for number in numbers]


def test_a_spared_unit_that_gets_the_model_is_refused_at_once_and_told_on_a_critical_card(world):
    recalled(world)
    world.load(world.fleet.version(2, [*HELD, 2]))
    assert str(world.bot.interlock.ask("robot-02")) == "Refused. It runs the recalled model picker_2."
    assert rules(world, 4) == ["clear"]
    [card] = world.sweep()
    assert "Critical · robot-02 runs the recalled model picker_2" in words(card) and down(world) == HELD
    assert "the model is recalled" in words(world.command("unposted picker_2"))
    approve(world, card)
    assert down(world) == sorted([*HELD, 2]) and world.sweep() == []
    [release] = releases(world.sweep(world.fleet.version(2, []) + world.fleet.version(3, [*HELD, 2])))
    approve(world, release)
    assert down(world) == [] and rules(world, 0, 2) == ["clear", "clear"]


def test_the_card_goes_when_the_model_does_and_a_dismissal_lets_nothing_arm(world):
    recalled(world)
    [card] = world.sweep(world.fleet.version(2, [*HELD, 2]))
    world.load(world.fleet.version(2, HELD))
    assert rules(world, 2) == ["clear"]
    world.sweep()
    assert "Withdrawn" in words(world.current(card))
    world.wait(minutes=1)
    [card] = [each for each in world.sweep(world.fleet.version(2, [*HELD, 2])) if "recalled" in words(each)]
    world.click(APPROVER, card, "Dismiss")
    world.submit(APPROVER, {"reason": "A test bench"})
    assert world.sweep() == [] and rules(world, 2) == ["recalled"]
    world.sweep(world.fleet.version(2, HELD))
    world.wait(days=31)
    assert any("runs the recalled model" in words(c) for c in world.sweep(world.fleet.version(2, [*HELD, 2])))


def test_a_released_unit_that_is_rolled_back_is_refused_until_the_recall_is_taken_back(world):
    recall = recalled(world)
    [release] = releases(world.sweep(world.fleet.retrained(HELD)))
    approve(world, release)
    world.sweep()
    assert marks(world)[0] == [RECALLED_TAG] and "Still recalled: picker_2" in words(world.current(recall))
    [card] = world.sweep(world.fleet.version(3, HELD[2:]) + world.fleet.version(2, HELD[:2]))
    assert "Critical · 2 deployments run the recalled model picker_2" in words(card)
    assert rules(world, 0, 3) == ["recalled", "clear"] and world.bot.interlock.ask(BAD).rule == "recalled"
    take_back(world, recall)
    assert rules(world, 0) == ["clear"] and marks(world) == ([], None)
    assert "Withdrawn" in words(world.current(card)) and "Propose a release" not in buttons(
        world.current(recall)
    )


def test_a_release_that_is_asked_for_keeps_the_marks_if_no_unit_runs_the_model_any_more(world):
    recall = recalled(world)
    no_lineage = entity(model("bought_1"), mlModelProperties={"deployments": list(map(robot, HELD))})
    assert releases(world.sweep(world.fleet.version(2, []) + no_lineage)) == []
    world.click(MEMBER, world.current(recall), "Propose a release")
    assert "Still recalled: picker_2" in approve(world, world.slack.messages()[-1])
    assert down(world) == [] and marks(world)[0] == [RECALLED_TAG]


def test_a_version_loses_its_marks_only_once_it_is_trained_again_on_clean_data(world):
    recalled(world)
    clean = [record | {"entityUrn": BAD} for record in world.fleet.version(3, HELD)]
    assert releases(world.sweep(clean)) == []
    world.wait(days=1)
    run, ended = "urn:li:dataProcessInstance:again", {"end_time": world.now.isoformat()}
    stamp = {"time": 0, "actor": "urn:li:corpuser:ml"}
    properties = {"name": "again", "created": stamp, "customProperties": ended}
    again = entity(run, dataProcessInstanceProperties=properties)
    again += entity(BAD, mlModelProperties={"deployments": list(map(robot, HELD)), "trainingJobs": [run]})
    [release] = releases(world.sweep(again))
    assert "Trained again, and clean. picker_2" in approve(world, release)
    assert marks(world) == ([], None) and rules(world, 0) == ["clear"] and world.sweep() == []


def test_a_model_that_is_built_on_the_recalled_one_afterwards_is_refused_too(world):
    recall, run = recalled(world), "urn:li:dataProcessInstance:tune"
    tuned = entity(run, dataProcessInstanceInput={"inputs": [BAD]})
    tuned += entity(model("tuned_1"), mlModelProperties={"deployments": [robot(2)], "trainingJobs": [run]})
    assert any("Critical · robot-02 runs the recalled model tuned_1" in words(c) for c in world.sweep(tuned))
    assert rules(world, 2, 4) == ["recalled", "clear"] and "Affected since: tuned_1" in words(
        world.current(recall)
    )


def test_deleting_a_recalled_model_frees_no_unit_unless_a_later_version_has_replaced_it(world):
    recalled(world)
    world.sweep(world.fleet.version(2, [*HELD, 2]))
    navigator = entity(model("nav_1"), mlModelProperties={"deployments": [robot(2)]})
    world.sweep(navigator + entity(BAD, status={"removed": True}))
    assert rules(world, 2) == ["cannot_tell"]
    world.sweep(world.fleet.version(3, [2]))
    assert rules(world, 2) == ["clear"]


def vertex(world, number, learned_from, endpoint):
    urn = f"urn:li:mlModel:(urn:li:dataPlatform:vertexai,grip_{number},PROD)"
    group = "urn:li:mlModelGroup:(urn:li:dataPlatform:vertexai,grip,PROD)"
    [_, data] = world.fleet.version(learned_from, [])
    return [
        *entity(urn, mlModelProperties={"deployments": [endpoint], "groups": [group]}),
        data | {"entityUrn": urn},
    ]


def test_an_endpoint_that_every_version_lists_is_released_without_taking_the_recall_back(world):
    world.sweep(world.fleet.version(2, []) + world.fleet.version(1, []) + vertex(world, 2, 2, robot(0)))
    recall = recalled(world)
    assert releases(world.sweep(vertex(world, 3, 3, robot(0)))) == []
    world.click(MEMBER, world.current(recall), "Propose a release")
    assert "Still recalled" in approve(world, world.slack.messages()[-1])
    assert rules(world, 0) == ["clear"] and RECALLED_TAG in marks(world)[0]
    world.sweep(vertex(world, 2, 2, robot(5)) + vertex(world, 3, 3, robot(5)))
    assert rules(world, 5) == ["cannot_tell"]


def test_an_unknown_model_that_nothing_runs_is_put_to_the_approver(world):
    undated = entity(model("undated_1"), mlModelTrainingData={"trainingData": [{"dataset": CAMERA}]})
    world.sweep(undated)
    card = propose(world)
    assert "undated_1 has no training time" in words(card)
    approve(world, card, label="Recall the unknown models too")
    world.load(entity(model("undated_1"), mlModelProperties={"deployments": [robot(2)]}))
    assert rules(world, 2) == ["recalled"]


def test_a_model_that_nothing_runs_yet_can_be_recalled_before_it_is_promoted(make_world):
    world = make_world()
    dated = {"customProperties": {"data_start": "2026-02-10", "data_end": "2026-02-11"}}
    batch = entity(table("batch"), datasetProperties=dated, upstreamLineage=lineage("", [CAMERA], "COPY", {}))
    camera = entity(CAMERA, datasetProperties={"name": "dock_camera"})
    world.sweep([*camera, *batch, *mlflow_model("picker_2", "staging", "batch", ["x"])])
    assert "Released" not in approve(world, propose(world)) and RECALLED_TAG in marks(world)[0]
    cards = world.sweep(mlflow_model("picker_2", "production", "batch", ["x"]))
    assert [words(card).split("\n")[0].strip() for card in cards] == [
        "Critical · The recalled model picker_2 is serving"
    ]
    assert world.bot.interlock.ask("picker_2").rule == "recalled"
    approve(world, cards[0])
    world.sweep(mlflow_model("picker_2", "archived", "batch", ["x"]))
    world.wait(days=31)
    cards = world.sweep(mlflow_model("picker_2", "production", "batch", ["x"]))
    assert ["The recalled model picker_2 is serving" in words(card) for card in cards] == [True]
